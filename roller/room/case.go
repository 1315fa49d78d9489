package room

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/placement"
	"zoneroller/roller/supply"
)

// Case is one node's pods, with what has been worked out about them in this pass.
type Case struct {
	*fleet.Member
	room *Room
	// Foreseen are the zones in which a receiver has to launch for them.
	Foreseen []cluster.Zone
	// evictFirst holds the pods whose successors have been found to have no room beside them.
	evictFirst []types.UID
	// The rest is what the methods of those names have answered.
	zonal   *bool
	wanted  []*cluster.Pod
	unready []*fleet.Member
}

// Of returns the same case throughout a pass.
func (r *Room) Of(m *fleet.Member) *Case {
	if r.cases[m.Index] == nil {
		r.cases[m.Index] = &Case{Member: m, room: r}
	}
	return r.cases[m.Index]
}

// stock is that of the group which makes room for its pods.
func (c *Case) stock() *supply.Stock { return c.room.Stocks[c.Supplier()] }

// Like is the node that one launched for it would be like, or nil.
func (c *Case) Like() *cluster.Node { return c.room.Like(c.Supplier(), c.Member) }

// Zonal is true when a volume ties one of its pods to the zone, or has no other node there.
func (c *Case) Zonal() bool {
	if c.zonal == nil {
		c.zonal = new(c.Load().Zonal || c.Goal.Replaces() && c.Anchor().Holds())
	}
	return *c.zonal
}

// Drain describes the node's drain as it would be if it began now.
func (c *Case) Drain() placement.Drain {
	r, g := c.room, c.Group
	moves := func(pod *cluster.Pod) bool { return !g.Consent.Awaited(pod) && r.NeedsDestination(pod) }
	d := placement.Drain{
		Node: c.Node, Rank: r.Rank,
		Pods:        append(lo.Filter(c.Load().Pods, func(pod *cluster.Pod, _ int) bool { return moves(pod) }), c.Dependents()...),
		StartsFirst: func(pod *cluster.Pod) bool { return pod.Release != nil || c.StartsFirst(pod) },
		MayMove:     func(pod *cluster.Pod) bool { return pod.Movable() && moves(pod) && c.mayFetch(pod) },
	}
	if c.Goal.Moves() {
		d.Rank = r.withoutUnready(c.receiver().unready())
	} else if c.Goal.Shrinks() || g.Receives() && !r.Recovery.Bad(c.Member) {
		d.Rank = r.Excluding(shrinks)
	}
	return d
}

// mayFetch reports whether a pod of any node may be evicted for this drain's sake.
func (c *Case) mayFetch(pod *cluster.Pod) bool {
	held, _ := c.Held([]*cluster.Pod{pod})
	return (held == nil || pod.Node == c.NodeName()) && !c.Group.Consent.Objection(pod).Holds()
}

// Rest describes what is left of its step's drain, with the pods that are on their way.
func (c *Case) Rest() placement.Drain {
	d, w := c.Drain(), c.Work
	d.Pods = lo.Filter(w.ToEvict(), func(pod *cluster.Pod, _ int) bool { return c.room.NeedsDestination(pod) })
	for _, trip := range w.Drain.Trips {
		if pod, _ := c.Group.Workloads.Successor(trip); pod != nil {
			d.Pods = append(d.Pods, pod)
		}
	}
	d.Pods = lo.Union(d.Pods, c.Dependents())
	d.Prefer = lo.Map(fleet.NodesOf(c.room.Stocks.Replacements(w)), func(node *cluster.Node, _ int) types.NodeName { return node.Name })
	return d
}

// StartsFirst is false for a pod that is fetched from another node.
func (c *Case) StartsFirst(pod *cluster.Pod) bool {
	rules := c.Group.Consent
	return pod.Node == c.NodeName() && (rules.StartsFirst(pod) || rules.HealsByStartingFirst(pod) && c.room.Recovery.Hurt(pod)) && !c.EvictsFirst(pod)
}

// EvictsFirst reports whether the pod's successor has been found unable to run beside it. A step finds that for itself.
func (c *Case) EvictsFirst(pod *cluster.Pod) bool {
	return c.Work != nil && slices.Contains(c.Work.Drain.EvictFirst, pod.UID) ||
		(c.Work == nil || c.Group.Thorough) && slices.Contains(c.evictFirst, pod.UID)
}

// FitsNow returns nil when the pods could move without a launch.
func (c *Case) FitsNow() *placement.Refusal {
	if c.Empty() && len(c.Dependents()) == 0 {
		return nil
	}
	return c.room.Refuses(c.Drain())
}

// WouldFit returns nil when they could move once nodes had been launched in the zone.
func (c *Case) WouldFit(zone cluster.Zone) *placement.Refusal {
	if c.Empty() {
		return nil
	}
	g, d, like := c.Supplier(), c.Drain(), c.Like()
	// A pod that is too large for the new type would be passed from one outdated node to the next, and block the last.
	if room := likeness.Predict(g, 0, like, zone).Allocatable; c.Group == g && slices.ContainsFunc(d.Pods, func(pod *cluster.Pod) bool {
		return pod.Requests.MilliCPU > room.MilliCPU || pod.Requests.Memory > room.Memory
	}) {
		d.Rank = c.room.Excluding(func(m *fleet.Member) bool { return m.Group == g && m.Outdated() || g.Receives() && shrinks(m) })
	}
	_, refusal := c.room.nodesNeeded(g, d, like, zone, MaxReplacements)
	return refusal
}

// MaxReplacements bounds how many instances one node's pods may be spread over.
const MaxReplacements = 8

// nodesNeeded finds the fewest new nodes, from one up to most, with which the drain is proved.
func (r *Room) nodesNeeded(g *fleet.Group, d placement.Drain, like *cluster.Node, zone cluster.Zone, most int) (int, *placement.Refusal) {
	try := func(n int) *placement.Refusal {
		d.Predicted = lo.Times(n, func(i int) *cluster.Node { return likeness.Predict(g, i, like, zone) })
		return r.Refuses(d)
	}
	first := try(1)
	if first == nil || first.Hopeless || try(most) != nil {
		return 1, first
	}
	n := 2
	for n < most && try(n) != nil {
		n++
	}
	return n, nil
}

// More returns how many more instances would prove its step's drain, or zero if none would.
// Pending pods may take them all the same, which the reason then says.
func (c *Case) More(d placement.Drain) (int, reason.Reason) {
	w, stocks := c.Work, c.room.Stocks
	left, like := MaxReplacements-len(stocks.For(w)), c.Like()
	if !w.Goal.Launches() || left <= 0 {
		return 0, reason.Reason{}
	}
	if m := lo.FirstOrEmpty(stocks.Replacements(w)); m != nil && m.Node != nil {
		like = m.Node
	}
	zone, _ := c.LaunchZone()
	n, refusal := c.room.nodesNeeded(w.Supplier, d, like, zone, left)
	if refusal != nil {
		return 0, reason.Reason{}
	}
	return n, c.backlog(zone, func() bool { return true }).Reason
}

// OthersWouldDo reports whether the drain is proved with the instances that someone else has launched.
func (c *Case) OthersWouldDo(d placement.Drain) bool {
	g := c.Work.Supplier
	stock := c.room.Stocks[g]
	if g != c.Group {
		d.Predicted = c.room.predictIn(g, arriving(stock, c.receiver().unready()), c.Like())
	} else {
		d.Predicted = lo.Map(g.Where(func(m *fleet.Member) bool {
			return !m.Outdated() && (m.State == cloud.Pending || stock.Unusable(m, c.Member) != "") && stock.Extra(m.ID) == nil
		}), func(m *fleet.Member, i int) *cluster.Node { return likeness.Predict(g, i, c.Node, m.Zone) })
	}
	return len(d.Predicted) > 0 && c.room.Refuses(d) == nil
}

// OnlySecondPodLacksRoom reports whether the refused pod would have a destination if it were evicted first.
func (c *Case) OnlySecondPodLacksRoom(d placement.Drain, pod *cluster.Pod) bool {
	others := d.StartsFirst
	if !c.StartsFirst(pod) {
		return false
	}
	d.StartsFirst = func(other *cluster.Pod) bool { return other != pod && others(other) }
	still := c.room.Refuses(d)
	return still == nil || still.Pod != pod
}

// LaunchZone is the zone of the node's replacement: its own, unless that fails and its pods can do without.
func (c *Case) LaunchZone() (cluster.Zone, reason.Reason) {
	g, stock := c.Supplier(), c.stock()
	switch {
	case c.Goal.Moves():
		return c.receiver().zone()
	case c.Work != nil && c.Work.Goal.Then == fleet.Even:
		zone := stock.EmptiestFirst()[0]
		return zone, stock.Shortage(zone)
	}
	why := stock.Shortage(c.Zone)
	if !g.Allows(c.Zone) {
		why = reason.ZoneNotAllowed.Because("%s does not launch in %s, where the pods of %s have to stay", g.ID, c.Zone, c).
			Fix("allow that zone, or move the volumes")
	}
	if !why.Holds() || c.Zonal() {
		return c.Zone, why
	}
	for _, zone := range lo.Without(stock.EmptiestFirst(), c.Zone) {
		if !stock.Shortage(zone).Holds() && (!g.Allows(c.Zone) || stock.StaysEven(stock.FinalCounts(), c.Zone, zone)) && c.WouldFit(zone) == nil {
			return zone, reason.Reason{}
		}
	}
	return c.Zone, why
}

// Want asks for instances in the node's place.
func (c *Case) Want(zone cluster.Zone, count int) supply.Want {
	return supply.Want{Zone: zone, Count: count, Like: c.Member, For: c.ID}
}

// Backlog says why a node launched for this one would not help: Pending pods would take it first,
// or take those that a raise puts in other zones, which then could not be returned.
func (c *Case) Backlog(zone cluster.Zone) Blocker {
	return c.backlog(zone, func() bool { return c.FitsNow() != nil })
}

func (c *Case) backlog(zone cluster.Zone, lacksRoom func() bool) Blocker {
	g, stock := c.Supplier(), c.stock()
	if len(g.Cluster.Pending) == 0 || c.Node == nil {
		return Blocker{}
	}
	pod := c.room.Model().Backlog(likeness.Predict(g, 0, c.Like(), zone), g.Workloads.OnItsWay)
	var why reason.Reason
	switch {
	case pod == nil:
		return Blocker{}
	case lacksRoom():
		why = reason.NoDestination.
			Because("the pods of %s have no room, and Pending pods such as %s would take any node launched for them", c, pod.Key())
	case stock.Raises() && g.RaisesToReach(zone) > 1 && stock.SpareIn(zone) == nil:
		why = reason.NoDestination.
			Because("%s may launch in other zones before %s, and Pending pods such as %s would keep those nodes", g.ID, zone, pod.Key())
	default:
		return Blocker{}
	}
	return Blocker{why.Fix("give those pods capacity, a negative priority, or fewer replicas"), pod}
}
