package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const azRebalance = "AZRebalance"

// leftBehind says what the roller has not given back, or nothing.
func (r *roll) leftBehind() string {
	r.end.growth, r.end.pardons = append(r.end.growth, r.settled.growth...), append(r.end.pardons, r.settled.pardons...)
	for _, g := range r.groups {
		before := r.end
		if why := r.wrongSize(g); why != "" {
			return why
		}
		if r.keptSuspended(g) && !r.isExodus {
			r.settled.growth = append(r.settled.growth, r.end.growth[len(before.growth):]...)
			r.settled.pardons = append(r.settled.pardons, r.end.pardons[len(before.pardons):]...)
			r.evenOut(g)
			return "AZRebalance stays suspended on " + g.Name + ", although its owner has added capacity"
		}
		want := g.Want
		defer func() { g.Want = want }()
		g.Want.Desired = g.Desired
		if r.keptSuspended(g) { // which an order for uneven zones has to end in
			g.Want.Suspended = maps.Clone(g.Want.Suspended)
			g.Want.Suspended[azRebalance] = true
		}
	}
	return cmp.Or(lo.FirstOrEmpty(r.Leftovers()), r.poolLeftBehind())
}

// liftMaximum does what the roller asks of an owner whose group others have grown past its maximum.
func (r *roll) liftMaximum(shown []groupStatus) (cured bool, _ string) {
	for _, g := range r.groups {
		asks := slices.ContainsFunc(shown, func(s groupStatus) bool {
			return s.Group == "asg/"+g.Name && slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool {
				return n.Reason.Code == "AtMaximum" && strings.Contains(n.Reason.Remedy, "past its own maximum")
			})
		})
		if asks && g.Desired > g.Want.Max {
			g.Limit(g.Min, g.Max+1)
			r.tally.Faults["owner-lifts-maximum"]++
			return true, ""
		}
	}
	return false, ""
}

// evenOut does what the warning about uneven zones asks of an owner, after which the roller has to resume AZRebalance.
func (r *roll) evenOut(g *group) {
	fullest := lo.Max(lo.Map(zones, func(zone string, _ int) int { return g.InZone(zone) }))
	size := lo.SumBy(zones, func(zone string) int { return max(g.InZone(zone), fullest-1) })
	g.Limit(g.Min, max(g.Max, size))
	g.Set(size)
	g.slack, g.returned, g.buried = 0, 0, nil
	r.tally.Faults["owner-evens-zones"]++
}

func (r *roll) wrongSize(g *group) string {
	off := g.Desired - g.Want.Desired
	if off >= 0 && off <= g.returned {
		return ""
	}
	why := fmt.Sprintf("%s has desired capacity %d, not %d", g.Name, g.Desired, g.Want.Desired)
	if off > 0 && g.slack > 0 && r.Logged(g.Name, `"Resized"`) {
		r.end.growth = append(r.end.growth, "a change that reads two ways")
		if off -= g.slack; off <= 0 {
			return ""
		}
	}
	if off > 0 {
		// A later version may have outdated the node that the group kept.
		launched := lo.Filter(g.Live(), func(i *account.Instance, _ int) bool { return !i.Founding || !i.Outdated() })
		needless := r.needless(g.Name, off, nodesOf(launched), g.returnable())
		if needless == "" {
			return ""
		}
		why += ", " + needless
	}
	if !g.overwrote(off) {
		return why + g.cancelled(off)
	}
	r.end.pardons = append(r.end.pardons, overwritten)
	return ""
}

// cancelled points at a likely cause of a group that ends too small. It excuses nothing.
func (g *group) cancelled(off int) string {
	for i := 1; i < len(g.changes) && off < 0; i++ {
		if first, second := g.changes[i-1], g.changes[i]; first.delta+second.delta == 0 {
			return fmt.Sprintf(", after two writes of others that cancel each other, %s apart", second.at.Sub(first.at).Round(100*time.Millisecond))
		}
	}
	return ""
}

func nodesOf(instances []*account.Instance) []string {
	return lo.Map(instances, func(i *account.Instance, _ int) string { return i.Node })
}

// skew is how far apart the fullest and the emptiest zone are, without an instance unless that is nil.
func (g *group) skew(without *account.Instance) int {
	sizes := lo.Map(zones, func(zone string, _ int) int {
		return lo.CountBy(g.Live(), func(i *account.Instance) bool { return i.Zone == zone && i != without })
	})
	return lo.Max(sizes) - lo.Min(sizes)
}

// returnable lists the up-to-date nodes that could go without setting AZRebalance off.
func (g *group) returnable() []string {
	return nodesOf(lo.Filter(g.Current(), func(i *account.Instance, _ int) bool {
		return g.Want.Suspended[azRebalance] || g.skew(i) <= max(g.skew(nil), 1)
	}))
}

// needless says why a group or pool should not have ended with extra nodes, or nothing if its pods need them and it has said so.
func (r *roll) needless(name string, extra int, launched, returnable []string) string {
	if spare, found := lo.Find(returnable, func(node string) bool { return r.dispensable(node) && !r.runsMember(node) }); found {
		return "although it could do without " + spare
	}
	if !r.Logged(name, "GroupGrew") {
		return "and nothing reports that"
	}
	carrying := func(match func(*core.Pod) bool) int {
		return lo.CountBy(launched, func(node string) bool { return slices.ContainsFunc(r.podsOn(node), match) })
	}
	moved := func(p *core.Pod) bool {
		return slices.ContainsFunc(r.Moves, func(m world.Move) bool { return r.tookOver(p, m) })
	}
	switch {
	case extra <= carrying(moved):
		r.end.growth = append(r.end.growth, "moved pods")
	case extra <= carrying(moved)+lo.CountBy(launched, func(node string) bool { return r.anchors(node) || r.runsMember(node) }):
		r.end.growth = append(r.end.growth, "a volume")
	case extra <= carrying(func(p *core.Pod) bool { return moved(p) || appOf(p) == backlog }) && extra <= len(zones):
		// No new node can be kept from a backlog, nor emptied of it without an eviction that has no destination.
		r.end.growth = append(r.end.growth, "a backlog")
	case extra <= carrying(func(p *core.Pod) bool { return moved(p) || r.troubled[appOf(p)] }):
		r.end.pardons = append(r.end.pardons, takenByOthers)
	default:
		return "although too few of its nodes carry a pod that was moved"
	}
	return ""
}

// dispensable reports whether all the pods of a node may be evicted, and fit on the other up-to-date nodes together.
func (r *roll) dispensable(node string) bool {
	pods := r.podsOn(node)
	if slices.ContainsFunc(pods, r.pinned) || r.anchors(node) {
		return false
	}
	others := kube.Nodes.Where(r, func(n *core.Node) bool { return n.Name != node && !r.outdated(n.Name) })
	return allFit(r.trial(), pods, others)
}

// trial is a copy of the cluster, in which pods may be tried on other nodes.
func (r *roll) trial() *kube.Store {
	trial := &kube.Store{}
	for _, kind := range kube.Builtin {
		for _, o := range r.Cache().All(kind) {
			trial.Put(kind, o)
		}
	}
	return trial
}

// runsMember reports whether a node has a healthy stateful pod, which is not restarted only to return the node.
func (r *roll) runsMember(node string) bool {
	return slices.ContainsFunc(r.podsOn(node), func(p *core.Pod) bool {
		return kube.Ready(p) && (kube.Owner(p).Kind == "StatefulSet" || len(kube.ClaimNames(p)) > 0)
	})
}

// anchors reports whether a volume can be mounted on the node, and on no other.
func (r *roll) anchors(node string) bool { return len(r.onlyOn(node)) > 0 }

// allFit places the pods on the nodes of a trial cluster, largest first.
func allFit(trial *kube.Store, pods []*core.Pod, nodes []*core.Node) bool {
	slices.SortStableFunc(pods, func(a, b *core.Pod) int {
		return cmp.Compare(fit.Request(b, core.ResourceCPU), fit.Request(a, core.ResourceCPU))
	})
	// A pod that must be beside another follows it.
	leaders, followers := lo.FilterReject(pods, func(p *core.Pod, _ int) bool { return p.Spec.Affinity.PodAffinity == nil })
	for _, p := range slices.Concat(leaders, followers) {
		f := fit.For(trial, p)
		to, found := lo.Find(nodes, func(n *core.Node) bool { return f.Refusal(n) == "" })
		if !found {
			return false
		}
		p = p.DeepCopy()
		p.Spec.NodeName = to.Name
		trial.Put(kube.Pods.Kind, p)
	}
	return true
}

// pinned reports whether something other than room keeps a pod on its node.
func (r *roll) pinned(p *core.Pod) bool {
	return kube.Owner(p).UID == "" || r.immovable[appOf(p)] || r.keepsData(p) || appOf(p) == hostPath || r.peerDown(p) || r.returns(p) ||
		r.keptForGood(p) || !r.outdated(p.Spec.NodeName) && r.Wished(p) // ROLLER_MAX_HOLD runs only on an outdated node
}

func (r *roll) outdated(node string) bool {
	if i := r.AWS.Instance(node); i != nil {
		return i.Outdated()
	}
	return slices.ContainsFunc(r.poolOutdated(), func(m machine) bool { return m.node == node })
}

// tendZones plays the owner of a group that outsiders have left uneven while no roll had it in hand, and that no roll
// has made worse. Like the owners of the groups that begin uneven, that one suspends AZRebalance in time. Any other
// termination by AZRebalance is the roller's fault.
func (r *roll) tendZones(g *group) {
	var unevenSince time.Time
	var involved, suspended bool
	var found int // the skew that outsiders had left when the roller suspended the process
	r.OnWrite(func(q world.Request) {
		if q.Action == "SuspendProcesses" && !involved && strings.Contains(q.Object, "="+g.Name+" ") {
			found = g.skew(nil)
		}
		// The roller may resume the process on a read that does not show the outsider's move yet, or after Terraform has.
		blameless := q.Action == "ResumeProcesses" && (unevenSince.IsZero() || r.hidden(unevenSince) || !suspended)
		resized := slices.Contains([]string{"LaunchInstances", "SetDesiredCapacity", "ResumeProcesses"}, q.Action)
		involved = involved || resized && !blameless && strings.Contains(q.Object, "="+g.Name+" ")
	})
	r.OnTermination(func(i *account.Instance, by account.Actor) {
		involved = involved || by == account.Caller && i.Group == g.Group.Group
	})
	r.Control(func(clock *alarm.Clock) {
		suspended = g.Suspended[azRebalance]
		if g.skew(nil) <= 1 {
			unevenSince, involved = time.Time{}, involved && g.Capacity() != g.Desired
			return
		}
		unevenSince = cmp.Or(unevenSince, time.Now())
		if (!involved || g.skew(nil) <= found) && !suspended && clock.Held("neglected", g.Name, r.Timing.Rebalance-time.Second) {
			r.Note("the owner of %s suspends AZRebalance", g.Name)
			g.Suspended[azRebalance], g.Want.Suspended[azRebalance] = true, true
			r.tally.Faults["owner-suspends-rebalance"]++
		}
	})
}
