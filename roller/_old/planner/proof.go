package planner

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// maxReplacements bounds how many instances one node's pods may be spread over.
const maxReplacements = 8

// placement returns the model that all proofs of this pass share, so that room is reserved across them.
func (p *pass) placement() *placement.Model {
	if p.model != nil {
		return p.model
	}
	p.model = placement.New(p.snapshot.Cluster)
	for _, s := range p.steps() {
		if s.Phase.Cordons() && s.old != nil && s.old.node != nil {
			p.model.Cordon(s.Node)
		}
	}
	for move, pod := range p.workloads.Unplaced() {
		if pod == nil && p.snapshot.Cluster.Node(move.To) != nil {
			p.model.Reserve(move.To, move.Requests)
		}
	}
	p.model.SeatPending(p.workloads.OnItsWay)
	return p.model
}

// modelFor returns the node that one launched for old would be like, or nil. old may be nil, or another group's.
func (g *group) modelFor(old *member) *cluster.Node {
	if old == nil || old.group == g {
		return lo.FromPtr(old).node
	}
	return g.standIn(old)
}

// predict makes the node no larger than the group's instance type, where there is just one.
func (g *group) predict(n int, like *cluster.Node, zone cluster.Zone) *cluster.Node {
	node := placement.Predict(types.NodeName(fmt.Sprintf("new-node-%d", n+1)), like, zone, g.Template)
	if size := g.Template.Capacity; size.MilliCPU > 0 && g.Template.Labels[corev1.LabelInstanceTypeStable] != "" {
		node.Allocatable.MilliCPU = min(node.Allocatable.MilliCPU, size.MilliCPU)
		node.Allocatable.Memory = min(node.Allocatable.Memory, size.Memory)
	}
	return node
}

// drain describes the node's drain as it would be if it began now.
func (m *member) drain() placement.Drain {
	g := m.group
	d := placement.Drain{
		Node: m.node, Rank: g.pass.rank,
		Pods:        lo.Filter(m.load().pods, func(pod *cluster.Pod, _ int) bool { return !g.consent.Awaited(pod) && g.needsDestination(pod) }),
		StartsFirst: func(pod *cluster.Pod) bool { return pod.Release != nil || m.startsFirst(pod) },
		MayMove: func(pod *cluster.Pod) bool {
			return pod.Movable() && g.needsDestination(pod) && !g.consent.Awaited(pod) && !g.consent.Objection(pod).Holds()
		},
	}
	d.Pods = append(d.Pods, m.dependents()...)
	if m.purpose == journal.Transfer {
		d.Rank = g.pass.rankWithout(m.unready())
	} else if m.purpose == journal.Remove || g.receives() && !m.faulty {
		d.Rank = g.pass.rankStaying
	}
	return d
}

// needsDestination leaves out pods that are going anyway, those that belong to their node, and those whose local data has been given up.
func (g *group) needsDestination(pod *cluster.Pod) bool {
	return !pod.Terminating() && pod.Release == nil && !pod.Pinned && placement.LocalVolume(g.cluster, pod) == nil
}

// drain describes what is left of the step's drain, with the pods that are on their way.
func (s *step) drain() placement.Drain {
	d := s.old.drain()
	d.Pods = lo.Filter(s.toEvict(), func(pod *cluster.Pod, _ int) bool { return s.group.needsDestination(pod) })
	for _, move := range s.Moves {
		if pod, _ := s.group.pass.workloads.Successor(move); pod != nil {
			d.Pods = append(d.Pods, pod)
		}
	}
	d.Pods = lo.Union(d.Pods, s.old.dependents())
	for _, m := range s.replacements() {
		if m.node != nil {
			d.Prefer = append(d.Prefer, m.node.Name)
		}
	}
	return d
}

// rank counts on no node that is about to go, and on an outdated one only when nothing else will do.
func (p *pass) rank(node *cluster.Node) placement.Rank {
	switch m := p.members[node.Name]; {
	case m == nil:
		return placement.Welcome
	case !m.Live(), m.inFlight(), m.faulty:
		return placement.Excluded
	case m.outdated != "":
		return placement.LastResort
	}
	return placement.Welcome
}

// rankStaying counts on no node that is to go without a replacement.
func (p *pass) rankStaying(node *cluster.Node) placement.Rank {
	if m := p.members[node.Name]; m != nil && m.purpose.Shrinks() {
		return placement.Excluded
	}
	return p.rank(node)
}

func (p *pass) rankUpToDate(node *cluster.Node) placement.Rank {
	if p.rank(node) == placement.Welcome {
		return placement.Welcome
	}
	return placement.Excluded
}

// rankUnclaimed keeps a spare's pods off the nodes that are about to go, and off their replacements.
func (p *pass) rankUnclaimed(node *cluster.Node) placement.Rank {
	if m := p.members[node.Name]; m != nil && lo.FromPtr(m.extra()).For != "" {
		return placement.Excluded
	}
	return p.rankUpToDate(node)
}

// replacements are the instances of the step's extras.
func (s *step) replacements() []*member {
	return lo.FilterMap(s.extras(), func(e *journal.Extra, _ int) (*member, bool) {
		m := s.source.byID[e.Instance]
		return m, m != nil && m != s.old
	})
}

// fitsNow returns nil when the node's pods could move without a launch.
func (m *member) fitsNow() *placement.Refusal {
	if len(m.load().pods)+len(m.dependents()) == 0 {
		return nil
	}
	_, refusal := m.group.pass.placement().Try(m.drain())
	return refusal
}

// wouldFit returns nil when they could move once nodes had been launched in the zone.
func (m *member) wouldFit(zone cluster.Zone) *placement.Refusal {
	if len(m.load().pods) == 0 {
		return nil
	}
	g := m.source()
	d, like := m.drain(), g.modelFor(m)
	// A pod that is too large for the new type would be passed from one outdated node to the next, and block the last.
	if room := g.predict(0, like, zone).Allocatable; m.group == g && slices.ContainsFunc(d.Pods, func(pod *cluster.Pod) bool {
		return pod.Requests.MilliCPU > room.MilliCPU || pod.Requests.Memory > room.Memory
	}) {
		rank := d.Rank
		d.Rank = func(node *cluster.Node) placement.Rank {
			other := g.pass.members[node.Name]
			return lo.Ternary(other != nil && other.group == g && other.outdated != "", placement.Excluded, rank(node))
		}
	}
	_, refusal := g.nodesNeeded(d, like, zone, maxReplacements)
	return refusal
}

// nodesNeeded finds the fewest new nodes, from one up to the limit, with which the drain is proved.
func (g *group) nodesNeeded(d placement.Drain, like *cluster.Node, zone cluster.Zone, limit int) (int, *placement.Refusal) {
	try := func(n int) *placement.Refusal {
		d.Predicted = lo.Times(n, func(i int) *cluster.Node { return g.predict(i, like, zone) })
		_, refusal := g.pass.placement().Try(d)
		return refusal
	}
	first := try(1)
	if first == nil || first.Hopeless || try(limit) != nil {
		return 1, first
	}
	n := 2
	for n < limit && try(n) != nil {
		n++
	}
	return n, nil
}

// backlog says why a node launched for this one would not help: Pending pods would take it first,
// or take those that a raise puts in other zones, which then could not be returned.
func (m *member) backlog(zone cluster.Zone) Blocker {
	g := m.source()
	if len(g.cluster.Pending) == 0 || m.node == nil {
		return Blocker{}
	}
	pod := g.pass.placement().Backlog(g.predict(0, g.modelFor(m), zone), g.pass.workloads.OnItsWay)
	var why reason.Reason
	switch {
	case pod == nil:
		return Blocker{}
	case m.fitsNow() != nil:
		why = reason.NoDestination.
			Because("the pods of %s have no room, and Pending pods such as %s would take any node launched for them", m, pod.Key())
	case g.raises() && g.raisesToReach(zone) > 1 && g.spareIn(zone) == nil:
		why = reason.NoDestination.
			Because("%s may launch in other zones before %s, and Pending pods such as %s would keep those nodes", g.ID, zone, pod.Key())
	default:
		return Blocker{}
	}
	return Blocker{why.Fix("give those pods capacity, a negative priority, or fewer replicas"), pod}
}

// hasRoom decides nothing when every pod has a destination, and otherwise sets about making one.
func (s *step) hasRoom() outcome {
	if s.old.node == nil {
		return outcome{}
	}
	g, d := s.group, s.drain()
	proof, refusal := g.pass.placement().Try(d)
	if refusal == nil && s.Purpose == journal.Transfer && s.old.anchor().Holds() {
		return s.keepZone()
	}
	if refusal == nil {
		// Pods that a smaller replacement cannot hold would only be moved twice.
		if proof.UsesLastResort && s.shrinksTo(s.replacements()) {
			d.Rank = g.pass.rankUpToDate
			if o := s.addCapacity(d); !s.outOfReach(o.wait.Reason) {
				return o
			}
		}
		return outcome{}
	}
	o := s.makeRoom(d, refusal)
	// Labels and devices can reach a node well after it is Ready.
	young := o.wait.Code == reason.NoDestination && slices.ContainsFunc(s.extras(), func(e *journal.Extra) bool {
		return e.Instance != s.Instance && !g.lasted(e.Since, g.settings.ReadyTimeout)
	})
	switch {
	case o.clock != obstacleClock || o.wait.Code == reason.Booting || young || !g.lasted(s.BlockedSince, g.lag()):
		return o
	case s.Purpose == journal.Return, s.blockedAnyway(o.wait.Code):
		return s.giveUp(o.wait.Message)
	}
	if why := s.missingLabel(refusal.Pod); why.Holds() {
		return s.setBack(journal.Setback{Reason: why, Pod: refusal.Pod.UID}, untilItGoes)
	}
	return s.setBack(journal.Setback{Reason: o.wait.Reason}, g.settings.StallTimeout)
}

// makeRoom answers a refused proof: wait for nodes on their way, or launch more, or give the refusal.
func (s *step) makeRoom(d placement.Drain, refusal *placement.Refusal) outcome {
	g := s.source
	if wait := s.booting(); wait.Holds() {
		return outcome{wait: wait}
	}
	with := d
	with.Predicted = s.othersComing()
	if len(with.Predicted) > 0 && !g.lasted(s.BlockedSince, g.settings.ReadyTimeout) {
		if _, still := g.pass.placement().Try(with); still == nil {
			return blockedBy(reason.Booting.Because("pod %s needs room on a node that %s is already launching", refusal.Pod.Key(), g.ID))
		}
	}
	o := s.addCapacity(d)
	switch why := o.wait.Reason; {
	case (!o.decided() || s.outOfReach(why)) && s.onlySecondPodLacksRoom(d, refusal):
		return s.evictFirst(refusal.Pod, "a second pod would have no node: "+refusal.String())
	case !o.decided() && s.Purpose == journal.Transfer:
		return blockedBy(s.old.cannotMove(refusal, g.modelFor(s.old)).Reason)
	case !o.decided():
		return blockedBy(noDestination(refusal).Reason)
	case s.outOfReach(why):
		why.Message = fmt.Sprintf("pod %s needs the room of another node, but %s", refusal.Pod.Key(), why.Message)
		return blockedBy(why)
	}
	return o
}

// othersComing predicts the nodes of instances that someone else has launched.
func (s *step) othersComing() (coming []*cluster.Node) {
	g := s.source
	if g != s.group {
		return g.predictIn(g.arriving(s.old.unready()), g.modelFor(s.old))
	}
	for _, m := range g.members {
		if m.outdated == "" && (m.State == cloud.Pending || m.unusable(s.old) != "") && m.extra() == nil {
			coming = append(coming, g.predict(len(coming), g.modelFor(s.old), m.Zone))
		}
	}
	return coming
}

// addCapacity launches as many more instances as prove the drain. It decides nothing when more would not help.
func (s *step) addCapacity(d placement.Drain) outcome {
	left := maxReplacements - len(s.extras())
	if s.Purpose == journal.Return || s.Purpose == journal.Remove || left <= 0 {
		return outcome{}
	}
	like := s.source.modelFor(s.old)
	if m := lo.FirstOrEmpty(s.replacements()); m != nil && m.node != nil {
		like = m.node
	}
	zone, _ := s.old.launchZone()
	n, refusal := s.source.nodesNeeded(d, like, zone, left)
	if refusal != nil {
		return outcome{}
	}
	if why := s.old.backlog(zone); why.Holds() {
		return waitFor(why.Reason)
	}
	return s.launch(n)
}
