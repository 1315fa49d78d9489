package room

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/limit"
	"zoneroller/roller/placement"
	"zoneroller/roller/supply"
)

// receiver answers for the group that takes one node's pods in a move.
type receiver struct {
	old   *Case
	group *fleet.Group
	stock *supply.Stock
	room  *Room
}

func (c *Case) receiver() receiver { return receiver{c, c.Supplier(), c.stock(), c.room} }

// need is what a receiver has to launch for one node's pods: an instance in each of zones. It is zero when there is room.
type need struct {
	zones []cluster.Zone
	// Blocker says why no launch would help, or why none can be had.
	Blocker
}

// need looks for the fewest launches that prove the drain, on top of the model's outlook.
func (to receiver) need(d placement.Drain, counts fleet.Counts) need {
	// The zone of a bound volume keeps a node, whether or not the pods need it.
	zone, anchor := to.old.Zone, to.old.Anchor()
	switch short := to.stock.Shortage(zone); {
	case !anchor.Holds() || counts[zone] > 0:
		return to.needForPods(d, counts)
	case !to.group.Allows(zone):
		anchor.Remedy = "give " + string(to.group.ID) + " a subnet in that zone, " + anchor.Remedy
		return need{Blocker: cmp.Or(to.needForPods(d, counts).Blocker, Blocker{Reason: anchor})}
	case short.Holds():
		return need{Blocker: Blocker{Reason: short}}
	}
	n := to.needForPods(d, counts, zone)
	if !n.Holds() {
		n.zones = slices.Insert(n.zones, 0, zone)
	}
	return n
}

// needForPods counts on new nodes in the zones that are kept, and returns the launches beyond those.
func (to receiver) needForPods(d placement.Drain, counts fleet.Counts, kept ...cluster.Zone) need {
	if len(d.Pods) == 0 {
		return need{}
	}
	like := to.old.Like()
	try := func(zones []cluster.Zone) *placement.Refusal {
		d.Predicted = to.room.predictIn(to.group, slices.Concat(kept, zones), like)
		return to.room.Refuses(d)
	}
	refusal := try(nil)
	if refusal == nil {
		return need{}
	}
	var short reason.Reason
	for i, zones := range to.layouts(counts) {
		if still := try(zones); still != nil {
			refusal = lo.Ternary(i == 0, still, refusal)
			continue
		}
		n := 1
		for n < len(zones) && try(zones[:n]) != nil {
			n++
		}
		why := cmp.Or(lo.Map(zones[:n], func(zone cluster.Zone, _ int) reason.Reason { return to.stock.Shortage(zone) })...)
		if !why.Holds() {
			return need{zones: zones[:n]}
		}
		short = cmp.Or(short, why)
	}
	if short.Holds() {
		return need{Blocker: Blocker{Reason: short}}
	}
	return need{Blocker: to.cannotTake(refusal, like)}
}

// layouts lists the ways to launch up to MaxReplacements instances, best first. Filling the emptiest zone each time
// keeps the receiver even. A volume needs its own zone, and a NodePool has no balance to keep.
func (to receiver) layouts(counts fleet.Counts) (all [][]cluster.Zone) {
	own, zones := to.old.Zone, to.stock.EmptiestFirst()
	if len(zones) == 0 {
		return nil
	}
	slices.SortStableFunc(zones, func(a, b cluster.Zone) int { return fleet.Compare(a != own, b != own) })
	for _, zone := range zones {
		all = append(all, slices.Repeat([]cluster.Zone{zone}, MaxReplacements))
	}
	counts = lo.Assign(counts)
	even := lo.Times(MaxReplacements, func(int) cluster.Zone {
		zone := lo.MinBy(zones, func(a, b cluster.Zone) bool { return counts[a] < counts[b] })
		counts[zone]++
		return zone
	})
	return slices.Insert(all, lo.Ternary(to.old.Zonal() || !to.group.Backfills(), 1, 0), even)
}

// cannotTake says what it is about the receiver that keeps the pod out. like is the node that it would launch.
func (to receiver) cannotTake(refusal *placement.Refusal, like *cluster.Node) Blocker {
	g, old, pod, blocker := to.group, to.old, refusal.Pod, NoDestination(refusal)
	if _, zonal := placement.Zones(g.Cluster, pod); zonal && !g.Allows(old.Zone) {
		return Blocker{Pod: pod, Reason: reason.ZoneNotAllowed.Because("%s does not launch in %s, where pod %s has its volume", g.ID, old.Zone, pod.Key()).
			Fix("give %s a subnet in that zone, or move the volume", g.ID)}
	}
	node := to.room.predictIn(g, []cluster.Zone{old.Zone}, like)[0]
	if to.room.Model().TooSmall(node, pod) {
		blocker.Message += fmt.Sprintf("; a new node of %s is too small for it", g.ID)
		blocker.Remedy = fmt.Sprintf("give %s a larger instance type, or lower the pod's requests", g.ID)
	}
	for _, key := range likeness.SelectedKeys(pod) {
		if here, there := old.Node.Object.Labels[key], node.Object.Labels[key]; here != there {
			blocker.Message += fmt.Sprintf("; it selects on %s, which is %q here and %q in %s", key, here, there, g.ID)
		}
	}
	if likeness.Sample(g) == nil && !g.SizesLaunches() {
		blocker.Remedy += fmt.Sprintf("; %s has no node to show what it launches, so giving it one may do", g.ID)
	}
	return blocker
}

// unready returns the receiver's new instances that cannot take the node's pods yet.
func (to receiver) unready() []*fleet.Member {
	if to.old.unready == nil {
		to.old.unready = to.group.Where(func(m *fleet.Member) bool {
			return !m.Outdated() && !to.room.Recovery.Bad(m) && m.Work == nil && m.Young() && to.stock.Unusable(m, to.old.Member) != ""
		})
	}
	return to.old.unready
}

// zone is that of the next launch for the node's pods.
func (to receiver) zone() (cluster.Zone, reason.Reason) {
	c := to.old
	if len(c.Foreseen) > 0 {
		return c.Foreseen[0], reason.Reason{}
	}
	drain := lo.Ternary(c.Work != nil, c.Rest, c.Drain) // a step's has the jobs whose time is up
	n := to.need(drain(), CountsToBe(to.stock))
	return lo.FirstOr(n.zones, c.Zone), n.Reason
}

func (to receiver) blocker() Blocker {
	n := to.room.foresee(to.stock, to.old)[0]
	if len(n.zones) == 0 {
		return n.Blocker
	}
	if why := limit.Over(to.stock, to.old.Want(n.zones[0], len(n.zones))); why.Holds() && !limit.WillFree(to.stock, to.old.Member) {
		return Blocker{Reason: why}
	}
	return to.old.Backlog(n.zones[0])
}

func (r *Room) withoutUnready(unready []*fleet.Member) func(*cluster.Node) placement.Rank {
	return r.Excluding(func(m *fleet.Member) bool { return shrinks(m) || slices.Contains(unready, m) })
}

func (r *Room) predictIn(g *fleet.Group, zones []cluster.Zone, like *cluster.Node) []*cluster.Node {
	return lo.Map(zones, func(zone cluster.Zone, i int) *cluster.Node {
		return likeness.Predict(g, r.Model().Expected()+i, like, zone)
	})
}

// arriving lists the zones of the instances that are on their way into a group, whoever asked for them.
func arriving(stock *supply.Stock, unready []*fleet.Member) []cluster.Zone {
	zones := lo.FilterMap(stock.Extras, func(e *supply.Extra, _ int) (cluster.Zone, bool) {
		return e.Zone, !stock.Group.Lists(e.Instance) && e.Stage != supply.Faulty
	})
	return lo.Compact(append(zones, lo.Map(unready, func(m *fleet.Member, _ int) cluster.Zone { return m.Zone })...))
}

// foresee returns what each of the nodes needs, once the receiver's launches have arrived and those before it have moved.
func (r *Room) foresee(stock *supply.Stock, olds ...*Case) (needs []need) {
	g := stock.Group
	r.Model().Foresee(func(outlook placement.Outlook) {
		unready := lo.Uniq(lo.FlatMap(olds, func(c *Case, _ int) []*fleet.Member { return c.receiver().unready() }))
		outlook.Expect(r.predictIn(g, arriving(stock, unready), olds[0].Like())...)
		counts := CountsToBe(stock)
		for i, c := range olds {
			d := c.Drain()
			d.Rank = r.withoutUnready(unready)
			n := c.receiver().need(d, counts)
			if needs = append(needs, n); i == len(olds)-1 || len(d.Pods) == 0 {
				continue
			}
			d.Predicted = r.predictIn(g, n.zones, c.Like())
			outlook.Drain(d)
			for _, zone := range n.zones {
				counts[zone]++
			}
		}
	})
	return needs
}

// Share deals a receiver's room out among the nodes that are about to move, and then those that are queued.
// So each launches for what is left over, and all side by side.
func (r *Room) Share(g *fleet.Group, queued []*fleet.Member) {
	moving := lo.FilterMap(g.Served(), func(w *fleet.Work, _ int) (*fleet.Member, bool) {
		return w.Old, w.Goal.Moves() && w.Phase == fleet.Launching && w.Old != nil
	})
	olds := lo.Map(slices.Concat(moving, queued), func(m *fleet.Member, _ int) *Case { return r.Of(m) })
	if len(olds) == 0 {
		return
	}
	for i, n := range r.foresee(r.Stocks[g], olds...) {
		olds[i].Foreseen = n.zones
	}
	r.endsWith[g] = lo.Sum(lo.Values(CountsToBe(r.Stocks[g]))) + lo.SumBy(olds, func(c *Case) int { return len(c.Foreseen) })
}

// EndsWith is how many nodes a receiver has, once it has launched for all that Share was given.
func (r *Room) EndsWith(g *fleet.Group) int { return cmp.Or(r.endsWith[g], len(g.Members)) }

// CountsToBe is how a receiver is spread once its launches have arrived.
func CountsToBe(s *supply.Stock) fleet.Counts {
	counts := s.Group.Counts()
	for _, extra := range s.Extras {
		if !s.Group.Lists(extra.Instance) {
			counts[extra.Zone]++
		}
	}
	return counts
}
