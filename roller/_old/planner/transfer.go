package planner

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// need is what a successor has to launch for one node's pods: an instance in each of zones. It is zero when there is room.
type need struct {
	zones []cluster.Zone
	// Blocker says why no launch would help, or why none can be had.
	Blocker
}

// need looks for the fewest launches that prove the drain, on top of the model's outlook.
func (m *member) need(d placement.Drain, counts zoneCounts) need {
	g, like := m.source(), m.source().modelFor(m)
	// The zone of a bound volume keeps a node, whether or not the pods need it.
	anchor := m.anchor()
	if !anchor.Holds() || counts[m.Zone] > 0 {
		return m.needForPods(d, like, counts, nil)
	}
	if !g.allows(m.Zone) {
		anchor.Remedy = "give the successor a subnet in that zone, " + anchor.Remedy
		return need{Blocker: cmp.Or(m.needForPods(d, like, counts, nil).Blocker, Blocker{Reason: anchor})}
	}
	if why := g.shortage(m.Zone); why.Holds() {
		return need{Blocker: Blocker{Reason: why}}
	}
	kept := []cluster.Zone{m.Zone}
	n := m.needForPods(d, like, counts, kept)
	if !n.Holds() {
		n.zones = slices.Concat(kept, n.zones)
	}
	return n
}

// needForPods counts on new nodes in the zones that are kept, and returns the launches beyond those.
func (m *member) needForPods(d placement.Drain, like *cluster.Node, counts zoneCounts, kept []cluster.Zone) need {
	if len(d.Pods) == 0 {
		return need{}
	}
	g := m.source()
	try := func(zones []cluster.Zone) *placement.Refusal {
		d.Predicted = g.predictIn(slices.Concat(kept, zones), like)
		_, refusal := g.pass.placement().Try(d)
		return refusal
	}
	refusal := try(nil)
	if refusal == nil {
		return need{}
	}
	var short reason.Reason
	for i, zones := range m.layouts(counts) {
		if still := try(zones); still != nil {
			refusal = lo.Ternary(i == 0, still, refusal)
			continue
		}
		n := 1
		for n < len(zones) && try(zones[:n]) != nil {
			n++
		}
		why := cmp.Or(lo.Map(zones[:n], func(zone cluster.Zone, _ int) reason.Reason { return g.shortage(zone) })...)
		if !why.Holds() {
			return need{zones: zones[:n]}
		}
		short = cmp.Or(short, why)
	}
	if short.Holds() {
		return need{Blocker: Blocker{Reason: short}}
	}
	return need{Blocker: m.cannotMove(refusal, like)}
}

// layouts lists the ways to launch up to maxReplacements instances, best first. Filling the emptiest zone each time
// keeps the successor even. A volume needs its own zone, and a NodePool has no balance to keep.
func (m *member) layouts(counts zoneCounts) (all [][]cluster.Zone) {
	g := m.source()
	zones := slices.SortedStableFunc(slices.Values(g.emptiestFirst()), func(a, b cluster.Zone) int { return compareBools(a != m.Zone, b != m.Zone) })
	if len(zones) == 0 {
		return nil
	}
	for _, zone := range zones {
		all = append(all, slices.Repeat([]cluster.Zone{zone}, maxReplacements))
	}
	counts = lo.Assign(counts)
	even := lo.Times(maxReplacements, func(int) cluster.Zone {
		zone := lo.MinBy(zones, func(a, b cluster.Zone) bool { return counts[a] < counts[b] })
		counts[zone]++
		return zone
	})
	return slices.Insert(all, count(m.load().zonal || !g.Backfills()), even)
}

func (g *group) predictIn(zones []cluster.Zone, like *cluster.Node) []*cluster.Node {
	return lo.Map(zones, func(zone cluster.Zone, i int) *cluster.Node {
		return g.predict(g.pass.placement().Expected()+i, like, zone)
	})
}

// arriving lists the zones of the instances that are on their way into the group, whoever asked for them.
func (g *group) arriving(unready []*member) []cluster.Zone {
	zones := lo.FilterMap(g.journal.Extras, func(e *journal.Extra, _ int) (cluster.Zone, bool) {
		return e.Zone, g.byID[e.Instance] == nil && e.State != journal.Faulty
	})
	return lo.Compact(append(zones, lo.Map(unready, func(m *member, _ int) cluster.Zone { return m.Zone })...))
}

// unready returns the successor's new instances that cannot take the node's pods yet.
func (m *member) unready() []*member {
	if m.awaited == nil {
		m.awaited = lo.Filter(m.source().members, func(other *member, _ int) bool {
			return other.outdated == "" && !other.faulty && other.step == nil && other.young() && other.unusable(m) != ""
		})
	}
	return m.awaited
}

// rankWithout is rankStaying, but counts on none of those instances.
func (p *pass) rankWithout(unready []*member) func(*cluster.Node) placement.Rank {
	return func(node *cluster.Node) placement.Rank {
		return lo.Ternary(slices.Contains(unready, p.members[node.Name]), placement.Excluded, p.rankStaying(node))
	}
}

// young reports whether the instance may still be booting.
func (m *member) young() bool {
	return m.node == nil || !m.group.lasted(m.node.Object.CreationTimestamp.Time, m.group.settings.ReadyTimeout)
}

// foresee returns what each of the nodes needs, once the successor's launches have arrived and those before it have moved.
func (g *group) foresee(olds ...*member) (needs []need) {
	g.pass.placement().Foresee(func(outlook placement.Outlook) {
		unready := lo.Uniq(lo.FlatMap(olds, func(m *member, _ int) []*member { return m.unready() }))
		outlook.Expect(g.predictIn(g.arriving(unready), g.modelFor(olds[0]))...)
		counts := g.countsToBe()
		for i, m := range olds {
			d := m.drain()
			d.Rank = g.pass.rankWithout(unready)
			n := m.need(d, counts)
			if needs = append(needs, n); i == len(olds)-1 || len(d.Pods) == 0 {
				continue
			}
			d.Predicted = g.predictIn(n.zones, g.modelFor(m))
			outlook.Drain(d)
			for _, zone := range n.zones {
				counts[zone]++
			}
		}
	})
	return needs
}

// countsToBe is how a successor is spread once its launches have arrived.
func (g *group) countsToBe() zoneCounts {
	counts := g.zoneCounts()
	for _, extra := range g.journal.Extras {
		if g.byID[extra.Instance] == nil {
			counts[extra.Zone]++
		}
	}
	return counts
}

// shareRoom deals the successor's room out among the nodes that are about to move, so that each launches for what is
// left over, and all side by side. A thorough plan goes on to the end of the queue.
func (g *group) shareRoom() {
	var olds []*member
	for _, s := range g.served() {
		if s.Purpose == journal.Transfer && s.Phase == journal.Launching && s.old != nil {
			olds = append(olds, s.old)
		}
	}
	for _, old := range g.predecessors() {
		olds = append(olds, lo.Filter(old.queue, func(m *member, _ int) bool {
			return g.pass.snapshot.Thorough && m.willMove()
		})...)
	}
	g.endsWith = lo.Sum(lo.Values(g.countsToBe()))
	if len(olds) == 0 {
		return
	}
	for i, n := range g.foresee(olds...) {
		olds[i].foreseen = n.zones
		g.endsWith += len(n.zones)
	}
}

// willMove disregards the groups' limits, since who asks how large the successor ends will lift them.
func (m *member) willMove() bool {
	return m.purpose == journal.Transfer && (!m.blocker.Holds() || m.blocker.Code == reason.AtMaximum || m.blocker.Code == reason.AtMinimum)
}

// roomInSuccessor launches one instance a pass. If none can be had, the step may yet find room when its turn comes.
func (s *step) roomInSuccessor() outcome {
	if zones := s.old.foreseen; len(zones) > 0 && len(s.extras()) < maxReplacements && !s.old.backlog(zones[0]).Holds() {
		if o := s.launch(1); !s.outOfReach(o.wait.Reason) {
			return o
		}
	}
	return outcome{wait: reason.First(s.booting, s.awaitsPending)}
}

// awaitsPending leaves a new node to the pods that it was launched for, or an autoscaler would launch another, for ever.
func (s *step) awaitsPending() reason.Wait {
	g, m := s.group, s.old
	if m.node == nil || !m.young() || len(g.cluster.Pending) == 0 {
		return reason.Wait{}
	}
	like := m.node
	if peer, found := lo.Find(g.members, func(peer *member) bool { return peer.node != nil && len(peer.node.Drivers) > len(like.Drivers) }); found {
		like = peer.node
	}
	if pod := g.pass.placement().Backlog(g.predict(0, like, m.Zone), g.pass.workloads.OnItsWay); pod != nil && len(m.load().pods) == 0 {
		return reason.Booting.Because("%s is new, and goes once the Pending pod %s has a node", s, pod.Key()).Wait()
	}
	return reason.Wait{}
}

// successorZone is the zone of the next launch for the node's pods.
func (m *member) successorZone() (cluster.Zone, reason.Reason) {
	if len(m.foreseen) > 0 {
		return m.foreseen[0], reason.Reason{}
	}
	d := m.drain()
	if m.step != nil {
		d = m.step.drain() // with the jobs whose time is up
	}
	n := m.need(d, m.source().countsToBe())
	return lo.FirstOr(n.zones, m.Zone), n.Reason
}

// successorBlocker says why the successor could not make room for the node's pods.
func (m *member) successorBlocker() Blocker {
	g := m.source()
	n := g.foresee(m)[0]
	if len(n.zones) == 0 {
		return n.Blocker
	}
	if why := g.overLimit(m, n.zones[0], len(n.zones)); why.Holds() && !g.roomWillFree(m) {
		return Blocker{Reason: why}
	}
	return m.backlog(n.zones[0])
}
