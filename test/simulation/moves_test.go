package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// exodus is a run in which nodes are ordered out of a group: all of them for a successor, or some for nothing.
type exodus struct {
	*roll
	old *group
	// successor is nil for a removal, and where the pool is the successor.
	successor *group
	// removed is nil for a move.
	removed []*account.Instance
	// had is how many nodes the successor was given by its owners, and used holds the others that have run a pod, or kept a volume within reach.
	had  int
	used map[string]bool
}

// Terraform would take back what the successor gains, and an autoscaler is only let at the old group.
var (
	notInAnExodus = []string{"terraform", "template-change", "template-revert", "scale-up", "scale-down", "autoscaler", "pool-template-change"}
	exodusFaults  = []string{"scale-up", "scale-down"}
)

func (r *roll) playExodus(w *world.World) {
	r.World, r.hasFieldCase, r.noSurge = w, false, false
	e := &exodus{roll: r, used: map[string]bool{}}
	r.setPace()
	r.Env["ROLLER_MAX_SURGE"] = oneOf(r.dice, "1", "2", "3", "100%")
	r.addGroup("general", r.between(1, 5))
	e.old = r.groups[0]
	r.buildWorkloads()
	r.Settle()
	kind := oneOf(r.dice, "move", "move", "move", "move-to-nodepool", "removal", "removal")
	r.tally.Cases[kind]++
	r.isHandover = r.isHandover && kind == "move"
	switch kind {
	case "move":
		e.addSuccessor()
	case "move-to-nodepool":
		e.addPool()
	default:
		e.pickRemoved()
	}
	r.setControls()
	for _, g := range r.groups {
		g.priority = 0
		delete(g.Tags, "zoneroller/priority")
	}
	r.Note("settings: %v", r.Env)
	r.Settle()
	r.watch()
	e.watch()
	r.replicas = append(r.replicas, r.Start())
	e.order()
	r.storm(e.faults())
	r.calm()
	if !r.isHandover {
		r.conclude(e.objection)
		return
	}
	r.conclude(e.objectToHandover)
	e.cancelHandover()
}

// addSuccessor mostly gives its nodes the label that the old group's pods may select.
func (e *exodus) addSuccessor() {
	e.addGroup("successor", 0)
	g := e.groups[1]
	if e.chance(85) {
		g.Template.Versions[0].Labels = map[string]string{"pool": e.old.Name}
	}
	g.Template.Versions[0].InstanceType = oneOf(e.dice, "m6i.xlarge", "m6i.xlarge", "m6i.large", "m6i.2xlarge")
	g.Grow(zones[:oneOf(e.dice, 0, 0, 1, 2, 3)]...)
	g.Min, g.Max = 0, g.Desired+oneOf(e.dice, 1, 3, 20, 20)
	e.successor, e.had, g.Most = g, g.Desired, g.Desired+20
}

func (e *exodus) addPool() {
	k := e.Karpenter()
	e.pool = &pool{k.NodePool("nodepool", zones[:e.between(0, 1)]...), k}
	e.had, e.pool.Size = e.pool.Size, 10
}

func (e *exodus) pickRemoved() {
	g := e.old
	if g.skew(nil) == 0 || g.Suspended[azRebalance] {
		g.Grow(zones[:e.between(0, 3)]...)
		g.Max = max(g.Max, g.Desired)
	}
	e.removed = lo.Map(e.Perm(len(g.Instances))[:e.between(1, min(3, len(g.Instances)))], func(n, _ int) *account.Instance { return g.Instances[n] })
}

func (e *exodus) ordered(i *account.Instance) bool {
	return i.Group == e.old.Group.Group && (e.removed == nil || slices.Contains(e.removed, i))
}

func (e *exodus) order() {
	e.old.Sheds(e.ordered)
	e.Until(e.seconds(2, 4), func() bool { return false })
	switch successor := lo.Ternary(e.pool != nil, "nodepool", "successor"); {
	case e.removed != nil:
		e.Expect(e.Command(append([]string{"remove"}, nodesOf(e.removed)...)...).Code == 0, "the removal is ordered")
	case e.isHandover:
		e.handOver()
	case e.chance(50):
		e.old.Tag("zoneroller/replace-with", successor)
	default:
		e.Expect(e.Command("replace", "--group", e.old.Name, "--with", successor).Code == 0, "the move is ordered")
	}
}

func (e *exodus) faults() []fault {
	all := lo.Reject(e.roll.faults(), func(f fault, _ int) bool { return slices.Contains(notInAnExodus, f.name) })
	for _, f := range faults {
		if slices.Contains(exodusFaults, f.name) {
			all = append(all, fault{f.name, f.weight, func(r *roll, _ *group) bool { return f.inject(r, e.old) }})
		}
	}
	return all
}

func (e *exodus) watch() {
	e.OnWrite(func(q world.Request) {
		launches := q.Action == "LaunchInstances" || q.Action == "SetDesiredCapacity"
		e.Expect(!launches || !strings.Contains(q.Object, "="+e.old.Name+" "), "nothing is launched in the group that shrinks")
	})
	e.OnTermination(func(i *account.Instance, by account.Actor) {
		switch {
		case by != account.Caller:
		case e.ordered(i):
			e.tally.Replaced++
		case i.Group == e.old.Group.Group:
			e.Fault("%s was terminated, but not ordered out", i.Node)
		}
	})
	first := lo.Keyify(lo.Map(kube.Nodes.List(e), func(n *core.Node, _ int) string { return n.Name }))
	e.Control(func(*alarm.Clock) {
		for _, p := range kube.Pods.Where(e, kube.Workload) {
			if node := p.Spec.NodeName; node != "" && !lo.HasKey(first, node) && !e.inOld(node) {
				e.used[node] = true
			}
		}
		// A volume needs a node in its zone too, whether or not its pod moves.
		for _, n := range kube.Nodes.List(e) {
			if !lo.HasKey(first, n.Name) && !e.inOld(n.Name) && e.inherits(n) {
				e.used[n.Name] = true
			}
		}
	})
}

// inherits reports whether the node is the only one outside the old group in the zone of a volume.
func (e *exodus) inherits(n *core.Node) bool {
	zone := n.Labels[core.LabelTopologyZone]
	return len(kube.Nodes.Where(e, func(other *core.Node) bool {
		return other.Labels[core.LabelTopologyZone] == zone && !e.inOld(other.Name)
	})) == 1 &&
		slices.ContainsFunc(kube.Volumes.List(e), func(v *core.PersistentVolume) bool {
			return v.Spec.NodeAffinity != nil && slices.Contains(v.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values, zone)
		})
}

func (e *exodus) inOld(node string) bool {
	i := e.AWS.Instance(node)
	return i != nil && i.Group == e.old.Group.Group
}

// objection accepts an end in which each ordered node that stays is truly blocked, and the successor has only grown for pods.
func (e *exodus) objection() string {
	var shown struct{ Groups []groupStatus }
	if err := json.Unmarshal([]byte(e.Command("status", e.old.Name, "-o", "json").Stdout), &shown); err != nil {
		return fmt.Sprint("the status cannot be read: ", err)
	}
	status, size := lo.FirstOrEmpty(shown.Groups), e.had
	var blockers []string
	for _, i := range e.old.Live() {
		node, _ := lo.Find(status.Nodes, func(n nodeStatus) bool { return n.Instance == i.ID })
		if !e.ordered(i) || status.Reason.Code == "NotRecovered" {
			continue
		}
		if e.follow(i, node.Reason) {
			return "it needs a remedy again: " + node.Reason.Message
		}
		if node.State != "blocked" || node.Reason.Remedy == "" || !e.blocks(i, node.Reason) {
			why := cmp.Or(node.Reason, status.Reason)
			return fmt.Sprintf("%s is %s with no true blocker: %s: %s", i.Node, node.State, why.Code, why.Message)
		}
		blockers = append(blockers, node.Reason.Code)
	}
	if g := e.successor; g != nil {
		size, g.Want.Desired = g.Desired, g.Desired
	} else if e.pool != nil {
		most := e.pool.Size
		defer func() { e.pool.Size = most }()
		size, e.pool.Size = len(e.pool.Claims()), len(e.pool.Claims())
	}
	if size > e.had+len(e.used) {
		return fmt.Sprintf("the successor has grown from %d to %d, but only %d new nodes have run a pod", e.had, size, len(e.used))
	}
	why := e.roll.objection()
	e.end.blockers = append(e.end.blockers, blockers...)
	return why
}

// follow does what a blocker asks of the groups' owners, if it is true, and reports whether it did.
func (e *exodus) follow(i *account.Instance, why reason) bool {
	var size int
	_, _ = fmt.Sscan(why.Remedy[strings.LastIndex(why.Remedy, " ")+1:], &size)
	switch old, g := e.old, e.successor; {
	case why.Code == "AtMinimum" && !e.isHandover && old.Desired <= old.Min && size < old.Min:
		old.Limit(size, old.Max)
	case g == nil:
		return false
	case why.Code == "AtMaximum" && g.Desired+launchesFor(g, i.Zone, len(e.podsOn(i.Node))) > g.Max && size > g.Max:
		g.Limit(g.Min, size)
	case (why.Code == "NoDestination" || outlasted(why)) && len(g.Live()) == 0 && strings.Contains(why.Remedy, "has no node"):
		g.Scale(1)
		e.had++
	default:
		return false
	}
	e.tally.Faults["owner-follows-remedy"]++
	return true
}

// outlasted is said of a job that was given its time to finish, and only then was found to have no destination.
func outlasted(why reason) bool {
	return why.Code == "DrainTimeout" && strings.Contains(why.Message, "pod default/job-") && strings.Contains(why.Message, "would have no node")
}

func (e *exodus) blocks(i *account.Instance, why reason) bool {
	pods := e.podsOn(i.Node)
	if why.Code != "NoDestination" && !outlasted(why) {
		return why.Code != "AtMaximum" && e.roll.blocks(e.old, machine{i.ID, i.Node, i.Zone}, why)
	}
	// Pods that an outsider has left Pending take what is launched.
	if named := func(p *core.Pod) bool { return world.Names(why.Message, p.Name) }; !slices.ContainsFunc(pods, named) {
		return slices.ContainsFunc(kube.Pods.Where(e, kube.Unschedulable), named)
	}
	return !e.fitsElsewhere(i, pods)
}

// fitsElsewhere reports whether the pods fit on the nodes that stay, with a new one of the successor's for each.
func (e *exodus) fitsElsewhere(i *account.Instance, pods []*core.Pod) bool {
	trial := e.trial()
	staying := kube.Nodes.Where(e, func(n *core.Node) bool {
		other := e.AWS.Instance(n.Name)
		return other == nil || !e.ordered(other)
	})
	daemons := kube.Pods.Where(e, func(p *core.Pod) bool { return p.Spec.NodeName == i.Node && kube.Owner(p).Kind == "DaemonSet" })
	for n := 0; e.removed == nil && n < len(pods); n++ {
		twin := kube.Nodes.Named(e, i.Node).DeepCopy()
		twin.Name, twin.Spec = fmt.Sprint("twin-", n), core.NodeSpec{}
		twin.Labels[core.LabelHostname], twin.Labels["pool"] = twin.Name, "successor"
		if g := e.successor; g != nil {
			twin.Labels, twin.Status.Allocatable = lo.Assign(twin.Labels, g.target().Labels), world.SizeOf(g.target().InstanceType)
		}
		trial.Put(kube.Nodes.Kind, twin)
		for _, daemon := range daemons {
			daemon = daemon.DeepCopy()
			daemon.Name, daemon.Spec.NodeName = daemon.Name+twin.Name, twin.Name
			trial.Put(kube.Pods.Kind, daemon)
		}
		staying = append(staying, twin)
	}
	// The largest go first, and one that must be beside another follows it.
	return allFit(trial, pods, staying)
}
