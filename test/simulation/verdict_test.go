package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// groupStatus is what `zoneroller status` says of a group.
type groupStatus struct {
	Group    string
	Reason   reason
	Warnings []reason
	Nodes    []nodeStatus
}

type nodeStatus struct {
	Instance, Node, State string
	Reason                reason
}

type reason struct{ Code, Message, Remedy string }

// ending is what it took to accept the state that was last looked at.
type ending struct {
	blockers, growth []string
	pardons          []pardon
}

// machine is an instance or a claim.
type machine struct{ id, node, zone string }

// conclude waits until every outdated node is gone or truly blocked, and nothing is left behind.
func (r *roll) conclude(object func() string) {
	const limit, quiet = 12 * time.Minute, 21 * time.Second // longer than the roller's interval
	objection := "the roller never comes to rest"
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		for _, g := range r.groups {
			if g.order != "" {
				r.order(g, "resume")
			}
		}
		writes := r.Writes
		if r.Until(quiet, func() bool { return r.Writes > writes }) {
			continue
		}
		objection = object()
		if objection == "" {
			// A late scale-in or AZRebalance would show now.
			r.Until(r.Timing.Rebalance+time.Second, func() bool { return false })
			return
		}
	}
	r.Fault("%s after the faults stopped, %s", limit, objection)
}

// objection says why the present state is no acceptable end. It also does what the status asks of an operator.
func (r *roll) objection() string {
	r.end = ending{}
	var shown struct{ Groups []groupStatus }
	surplus := slices.ContainsFunc(r.groups, func(g *group) bool { return g.Capacity() > g.Desired })
	if !r.Rolled() || !r.Healthy() || len(r.poolOutdated()) > 0 || surplus || r.Logged("NotRecovered") {
		if err := json.Unmarshal([]byte(r.Command("status", "-o", "json").Stdout), &shown); err != nil {
			return fmt.Sprint("the status cannot be read: ", err)
		}
	}
	for _, cure := range r.cures {
		if cured, why := cure(shown.Groups); cured || why != "" {
			return cmp.Or(why, "a trouble needs a cure again")
		}
	}
	statusOf := func(name string) groupStatus {
		status, _ := lo.Find(shown.Groups, func(s groupStatus) bool { return strings.HasSuffix(s.Group, "/"+name) })
		return status
	}
	var objections []string
	for _, g := range r.groups {
		outdated := lo.Map(g.Outdated(), func(i *account.Instance, _ int) machine { return machine{i.ID, i.Node, i.Zone} })
		objections = append(objections, r.coverSurplus(g, statusOf(g.Name)), r.unexplained(g.Name, g, outdated, statusOf(g.Name)))
	}
	if r.pool != nil {
		objections = append(objections, r.unexplained(r.pool.Name, nil, r.poolOutdated(), statusOf(r.pool.Name)))
	}
	if why := cmp.Or(objections...); why != "" {
		return why
	}
	if why := cmp.Or(r.repairBadNodes(), r.dropBadNode(), r.unhealthy()); why != "" {
		return why
	}
	if left := r.leftBehind(); left != "" {
		return "something is left behind: " + left
	}
	return ""
}

func (r *roll) unhealthy() string {
	for app, missing := range r.Missing() {
		if !r.robbedOf(app, missing) {
			return fmt.Sprintf("%s lacks %d Ready pods", app, missing)
		}
		r.end.pardons = append(r.end.pardons, r.lossOf(app))
	}
	return ""
}

// coverSurplus raises desired capacity for an owner who has set it below what the pods need, and has been told so.
func (r *roll) coverSurplus(g *group, status groupStatus) string {
	told := slices.ContainsFunc(status.Warnings, func(why reason) bool { return why.Code == "Surplus" })
	surplus := g.Capacity() - g.Desired
	if !told || surplus <= 0 || slices.ContainsFunc(g.returnable(), r.dispensable) {
		return ""
	}
	g.Scale(surplus)
	g.Max, g.Want.Max = max(g.Max, g.Desired), max(g.Want.Max, g.Desired)
	r.tally.Faults["owner-covers-surplus"]++
	return "it has a surplus again"
}

// unexplained judges a group, or a pool if g is nil.
func (r *roll) unexplained(name string, g *group, outdated []machine, status groupStatus) string {
	switch hold := status.Reason; {
	case hold.Code == "NotRecovered":
		return r.judgeHalt(name, g, hold)
	case len(outdated) == 0:
		return ""
	case hold.Code == "NeedsApproval" && r.manual && g == nil:
		r.Command("approve", name)
		return "it needs approval again"
	case hold.Code == "NeedsApproval" && r.manual:
		r.approve(g)
		return "it needs approval again"
	case r.holds(g, hold):
		// A node with a near deadline needs a blocker of its own.
		outdated = lo.Filter(outdated, func(m machine, _ int) bool { return r.yields(m.node, hold) })
		r.end.blockers = append(r.end.blockers, hold.Code)
	}
	for _, m := range outdated {
		node, _ := lo.Find(status.Nodes, func(n nodeStatus) bool { return n.Instance == m.id || n.Node == m.node })
		// While a group has a node with a near deadline, the others wait for the soft rules by themselves.
		if node.Reason.Code != "NeverUsable" && r.holds(g, node.Reason) && !r.yields(m.node, node.Reason) {
			r.end.blockers = append(r.end.blockers, node.Reason.Code)
			continue
		}
		if node.State != "blocked" || node.Reason.Remedy == "" || !r.blocks(g, m, node.Reason) {
			why := cmp.Or(node.Reason, status.Reason)
			return fmt.Sprintf("%s is %s with no true blocker: %s: %s", m.node, node.State, why.Code, why.Message)
		}
		r.end.blockers = append(r.end.blockers, node.Reason.Code)
	}
	return ""
}

// judgeHalt accepts a halt only over a workload that had a trouble of its own, and resumes once that is over.
func (r *roll) judgeHalt(name string, g *group, why reason) string {
	suspects := slices.Concat(lo.Keys(r.troubled), lo.Keys(lo.OmitByValues(r.strayed, []*group{g})))
	named := lo.Filter(suspects, func(app string, _ int) bool { return strings.Contains(why.Message, "/"+app) })
	missing := r.Missing()
	switch {
	case len(named) == 0:
		return fmt.Sprintf("%s is halted with no true cause: %s", name, why.Message)
	case slices.ContainsFunc(named, func(app string) bool { return missing[app] > 0 }):
		r.end.blockers = append(r.end.blockers, why.Code)
		return ""
	}
	r.resumed = true
	r.Command("resume", name)
	return "it halts again: " + why.Message
}

// holds confirms a reason for which a whole group, or a pool if g is nil, stands still.
func (r *roll) holds(g *group, why reason) bool {
	switch why.Code {
	case "NeverUsable":
		return g != nil && g.target().Broken
	case "OutsideWindow":
		return r.neverOpen
	case "LowerPriority":
		return slices.ContainsFunc(r.groups, func(other *group) bool { return other != g && other.priority > 0 && r.unfinished(other) })
	}
	return false
}

// unfinished counts a group that has halted on its last node.
func (r *roll) unfinished(g *group) bool {
	return len(g.Outdated()) > 0 || !r.Healthy() && r.Logged(g.Name, "NotRecovered")
}

// blocks confirms a node's blocker from the world alone. The pod at fault must be one that the message names.
func (r *roll) blocks(g *group, m machine, why reason) bool {
	if r.Allowed(m.node) && slices.Contains(setAside, why.Code) {
		return false
	}
	if r.noSurge && (why.Code == "NoDestination" || outlasted(why)) && r.lacksRoom(m.node) {
		return true
	}
	if why.Code == "AtMaximum" && !r.noSurge {
		// Pods that must spread may need a node each.
		spread, nodes := lo.Filter(r.podsOn(m.node), func(p *core.Pod, _ int) bool { return appOf(p) == "spread" }), 1
		if slices.ContainsFunc(spread, func(p *core.Pod) bool { return strings.Contains(why.Message, p.Name) }) {
			nodes = max(len(spread), 2)
		}
		return g != nil && r.Env["ROLLER_CAN_INCREASE_MAX"] == "false" && g.Desired+launchesFor(g, m.zone, nodes) > g.Max
	}
	named := slices.ContainsFunc(r.onlyOn(m.node), func(v *core.PersistentVolume) bool { return world.Names(why.Message, v.Name) })
	if named && (why.Code == "LastInZone" || why.Code == "LocalVolume" && r.hasLocalVolume(m.node)) {
		return true
	}
	waiting := lo.Filter(r.Pods(backlog), func(p *core.Pod, _ int) bool { return kube.Unschedulable(p) })
	if why.Code == "NoDestination" && slices.ContainsFunc(waiting, func(p *core.Pod) bool { return world.Names(why.Message, p.Name) }) {
		return r.crowdedOut(g, m)
	}
	return slices.ContainsFunc(r.podsOn(m.node), func(p *core.Pod) bool {
		if !strings.Contains(why.Message, p.Name) {
			return false
		}
		switch why.Code {
		case "LocalData":
			return r.keepsData(p)
		case "LocalVolume":
			return appOf(p) == hostPath
		case "DoNotDisrupt":
			return appOf(p) == protected
		case "BudgetNeverOpen":
			return appOf(p) == "locked" && (r.immovable["locked"] || !r.dispensable(m.node))
		case "OwnerHold":
			return r.keptForGood(p)
		case "NoController":
			return kube.Owner(p).UID == ""
		case "MemberDown":
			return r.peerDown(p) && appOf(p) != backlog
		case "DrainTimeout":
			return r.immovable[appOf(p)] || appOf(p) == "web" && r.peerDown(p)
		case "NoDestination":
			return r.homeless(p) || r.returns(p) || len(waiting) > 0 && r.crowdedOut(g, m)
		}
		return false
	})
}

func (r *roll) keepsData(p *core.Pod) bool {
	return appOf(p) == "cache" && r.Env["ROLLER_DELETE_LOCAL_DATA"] == "false"
}

// returns reports whether a pod tolerates the cordon, and has been seen to come back to its node.
func (r *roll) returns(p *core.Pod) bool {
	return appOf(p) == tolerant && slices.ContainsFunc(r.Moves, func(m world.Move) bool {
		return appOf(m.Pod) == tolerant && m.Pod.Spec.NodeName == p.Spec.NodeName
	})
}

// crowdedOut reports whether the backlog would take a node's replacement, and either the node's pods have no other room
// or raises would hand it more nodes than that one.
func (r *roll) crowdedOut(g *group, m machine) bool {
	n, overshoots := kube.Nodes.Named(r, m.node), g != nil && launchesFor(g, m.zone, 1) > 1
	return n != nil && fit.Selects(&r.Pods(backlog)[0].Spec, n) && (overshoots || !r.dispensable(m.node))
}

func (r *roll) peerDown(p *core.Pod) bool {
	return slices.ContainsFunc(r.Pods(appOf(p)), func(peer *core.Pod) bool { return peer.UID != p.UID && !kube.Ready(peer) })
}

// launchesFor is the most launches that it takes to get n instances in a zone, given that AWS fills the emptiest first.
func launchesFor(g *group, zone string, n int) int {
	if !g.raises() {
		return n
	}
	return n + lo.SumBy(lo.Without(zones, zone), func(other string) int { return max(g.InZone(zone)+n-g.InZone(other), 0) })
}

// homeless reports whether a pod would fit neither another node, nor an empty twin of its own.
func (r *roll) homeless(p *core.Pod) bool {
	twin := kube.Nodes.Named(r, p.Spec.NodeName).DeepCopy()
	twin.Name, twin.Labels[core.LabelHostname], twin.Spec = "twin", "twin", core.NodeSpec{}
	f := fit.For(r, p)
	return !slices.ContainsFunc(append(slices.Clone(kube.Nodes.List(r)), twin), func(n *core.Node) bool {
		return n.Name != p.Spec.NodeName && f.Refusal(n) == ""
	})
}
