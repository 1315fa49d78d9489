package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// draining lasts until the node's pods are gone, and their successors have nodes.
func (s *step) draining() outcome {
	if node := s.old.node; node != nil && !node.Cordoned() {
		return waitFor(reason.Evicting.Because("%s is being cordoned", s))
	}
	if o := firstOutcome(s.successorsPlaced, s.nodeMayEnd, s.secondPodsAdmitted); o.decided() {
		return o
	}
	g := s.group
	due, turn := g.consent.Due(s.old.load().pods)
	pods := lo.Intersect(due, s.toEvict())
	pod, returning := g.pass.pacer.Returning(s.Step, pods)
	switch {
	case len(pods) == 0, turn != eviction.Ordinary && s.unplacedMove() != nil:
		return s.awaitEmpty(due)
	case turn == eviction.ByOwner:
		return s.awaitOwner(pods[0])
	case turn == eviction.Last && s.unmounting(pods):
		return blockedBy(reason.Evicting.Because("pod %s goes last, once the volumes of %s are unmounted", pods[0].Key(), s))
	case returning.Holds():
		return s.setBack(journal.Setback{Reason: returning, Pod: pod.UID}, rarely*g.settings.DrainTimeout)
	case s.timedOut():
		return s.drainTimeout(reason.DrainTimeout.
			Because("%s was not drained within ROLLER_DRAIN_TIMEOUT (%s)", s, reason.Span(g.settings.DrainTimeout)))
	case g.pass.pacer.Crowded():
		return waitFor(reason.Evicting.Because("the pods of %s wait for those of other nodes to land", s))
	}
	emptyNodesGone := func() reason.Wait { return s.emptyNodesGone(pods) }
	if wait := reason.First(s.calm, g.newNodesProtected, s.shareOfDrains, emptyNodesGone); wait.Holds() {
		return outcome{wait: wait}
	}
	return act(func() outcome { return s.evict(pods) })
}

// toEvict leaves out the pods that may finish, unless they have had their time and nothing objects.
func (s *step) toEvict() []*cluster.Pod {
	g := s.group
	jobsOverdue := s.Phase == journal.Draining && g.lasted(s.Since, g.settings.JobTimeout)
	return lo.Filter(s.old.load().pods, func(pod *cluster.Pod, _ int) bool {
		return !pod.Terminating() && (!g.consent.Awaited(pod) || jobsOverdue && !g.consent.Objection(pod).Holds())
	})
}

// timedOut is false beside an eviction that may well be accepted, since giving up would move that pod in vain.
func (s *step) timedOut() bool {
	g := s.group
	tried := g.caughtUp() && g.lasted(g.pass.snapshot.Watched[g.ID], min(g.lag(), g.settings.DrainTimeout))
	return g.lasted(s.Progress, g.settings.DrainTimeout) && tried &&
		(!s.evictionInDoubt() || g.failure().Reason.Holds() || g.lasted(s.Progress, 2*g.settings.DrainTimeout))
}

// mayStillEvict reports whether a step that was given up has sent an eviction, which may count on any of the group's nodes.
func (g *group) mayStillEvict() bool {
	return slices.ContainsFunc(g.pass.steps(), func(s *step) bool { return s.source == g && s.Abandoned && s.evictionInDoubt() })
}

func (s *step) evictionInDoubt() bool {
	return slices.ContainsFunc(s.Moves, func(m *journal.Move) bool { return m.Standing() && !m.HasLeft() })
}

// rarely stretches the setback of a drain that would only fail in the same way again, at the cost of a launch.
const rarely = 24

func (s *step) drainTimeout(why reason.Reason) outcome {
	why.Message += ": " + s.Waits.Message
	why.Remedy = cmp.Or(s.Waits.Remedy, "the node is uncordoned, and tried again later")
	g, first := s.group, s.group.settings.DrainTimeout
	due, _ := g.consent.Due(s.old.load().pods)
	refused, _ := lo.Find(s.Moves, func(m *journal.Move) bool { return !m.Standing() })
	setback := journal.Setback{
		Reason: why, Pod: lo.FromPtr(refused).UID, ReleaseDenied: s.ReleaseDenied || len(s.EvictFirst) > 0,
		StayedShut: g.pass.pacer.StayedShut(s.evictions(nil), due),
	}
	if pod, objects := lo.Find(s.toEvict(), func(pod *cluster.Pod) bool { return g.consent.Objection(pod).Holds() }); objects && refused == nil {
		setback.Pod = pod.UID
	}
	setback.ByBudget = len(setback.StayedShut) > 0 || slices.ContainsFunc(due, s.old.shutOut)
	if setback.ByBudget {
		first = rarely * max(first, time.Minute)
	}
	return s.setBack(setback, first)
}

// untilItGoes is a setback that in effect only the pod's end, a new revision or an order to resume lifts.
const untilItGoes = 30 * 24 * time.Hour

// awaitOwner gives an operator a moment to remove a pinned replica, now that its neighbours have left.
func (s *step) awaitOwner(pod *cluster.Pod) outcome {
	if g := s.group; g.lasted(s.BlockedSince, g.lag()) && g.caughtUp() {
		return s.setBack(journal.Setback{Reason: eviction.StillWanted(pod), Pod: pod.UID}, untilItGoes)
	}
	return blockedBy(reason.Evicting.Because("pod %s is pinned to %s, and its owner is given a moment to remove it", pod.Key(), s))
}

// unmounting keeps the node's own pods for a moment while a volume is in use, since one of them may serve it.
func (s *step) unmounting(last []*cluster.Pod) bool {
	_, mounted := s.attached()
	return mounted && !s.group.lasted(s.BlockedSince, s.group.lag()) &&
		!slices.ContainsFunc(last, func(pod *cluster.Pod) bool { return s.Move(pod.UID) != nil })
}

// evictions describes the drain to the pacer. An order to resume wipes out what earlier drains have taught.
func (s *step) evictions(moves []placement.Route) eviction.Drain {
	g := s.group
	d := eviction.Drain{
		Step: s.Step, Moves: moves, Awaited: g.consent.Expendable, Warmup: g.settings.DeregisterDelay, StartsFirst: s.old.startsFirst, Harmed: g.journal.Roll.Harmed,
		Full: lo.SumBy(g.steps, func(s *step) int { return len(s.Moves) }) >= maxMoves,
	}
	for _, id := range slices.Sorted(maps.Keys(g.journal.Setbacks)) {
		switch setback := g.journal.Setbacks[id]; {
		case setback.Resumes != g.order.Resumes:
		case len(setback.StayedShut) > 0:
			d.StayedShut = append(d.StayedShut, setback.StayedShut)
		case id == s.Instance && !setback.ByBudget:
			d.Refused = setback.Pod
		}
	}
	return d
}

// evict proves the drain once more, and sends the evictions that are safe now.
func (s *step) evict(pods []*cluster.Pod) outcome {
	g := s.group
	for _, pod := range pods {
		if pod.Controller.Kind == "" && slices.Contains(s.EvictFirst, pod.UID) {
			return s.stalled(eviction.HandingBack(pod).Wait())
		}
		if why := g.consent.Objection(pod); why.Holds() {
			return s.stalled(why.Wait())
		}
	}
	d := s.drain()
	proof, refusal := g.pass.placement().Prove(d)
	if refusal != nil {
		o := s.makeRoom(d, refusal)
		if o.action != nil || o.wait.Code == reason.Booting {
			return o
		}
		return s.stalled(o.wait)
	}
	moves := lo.Filter(proof.Routes, func(m placement.Route, _ int) bool {
		return m.Pod.Node != "" && !m.Pod.Terminating() && (m.Pod.Node != s.Node || slices.Contains(pods, m.Pod))
	})
	for _, pod := range pods {
		if !g.needsDestination(pod) {
			moves = append(moves, placement.Route{Pod: pod})
		}
	}
	batch := g.pass.pacer.Evict(s.evictions(moves))
	if len(batch.Evictions) > 0 {
		g.out.Evictions = append(g.out.Evictions, Evictions{Node: s.Node, Judged: s.old.node.Pods, Pods: batch.Evictions})
		s.noteLosses(batch.Evictions)
	} else if pod := s.stuckPod(); pod != nil && batch.Wait.Remedy == "" {
		batch.Wait.Reason = s.podStuck(pod)
	}
	if batch.Moving && !s.overstayed() {
		return outcome{wait: batch.Wait}
	}
	return s.stalled(batch.Wait)
}

// stalled runs the drain timeout, unless a pod is on its way: its grace period or the ready timeout runs then.
func (s *step) stalled(wait reason.Wait) outcome {
	wait.Reason = cmp.Or(s.group.failure().Reason, wait.Reason)
	if !s.overstayed() && slices.ContainsFunc(s.Moves, func(m *journal.Move) bool { return m.HasLeft() && m.From == s.Node }) {
		return outcome{wait: wait}
	}
	return outcome{wait: wait, clock: drainClock}
}

func (s *step) overstayed() bool { return slices.ContainsFunc(s.old.load().pods, s.group.pastGrace) }

func (s *step) unplacedMove() *journal.Move {
	move, _ := lo.Find(s.Moves, func(move *journal.Move) bool {
		_, unplaced := s.group.pass.workloads.Successor(move)
		return unplaced
	})
	return move
}

// awaitEmpty waits, with nothing to evict, until the pods whose turn it is are gone, and all successors are bound.
func (s *step) awaitEmpty(pods []*cluster.Pod) outcome {
	g := s.group
	if pod := s.stuckPod(); pod != nil {
		return waitFor(s.podStuck(pod))
	}
	if move := s.unplacedMove(); move != nil {
		return act(func() outcome {
			if s.old.node != nil {
				g.pass.placement().Prove(s.drain()) // keeps its room
			}
			if pod := g.pass.workloads.PodOf(move); pod != nil && pod.Terminating() {
				return waitFor(shuttingDown(pod))
			}
			return waitFor(reason.Evicting.Because("the successor of pod %s has no node yet", move.Key()))
		})
	}
	if pod, found := lo.Find(pods, (*cluster.Pod).Terminating); found {
		return waitFor(shuttingDown(pod))
	}
	if len(pods) > 0 {
		return waitFor(s.jobsRunning(pods[0]))
	}
	return next(drained, "%s is drained", s)
}

func shuttingDown(pod *cluster.Pod) reason.Reason {
	return reason.Evicting.Because("pod %s is shutting down", pod.Key())
}

// successorsPlaced lifts the cordon when the scheduler cannot place a successor after all, since the old node
// is the one place known to suit it. The step then proves its drain again, and launches more if that helps.
func (s *step) successorsPlaced() outcome {
	g, pod := s.group, cmp.Or(s.strandedSuccessor(), s.strandedSince())
	if pod == nil {
		return outcome{}
	}
	why := reason.NoDestination.Because("the scheduler finds no node for pod %s, which may need %s", pod.Key(), s).Fix("see the pod's events")
	long := g.lag()
	if _, refusal := g.pass.placement().Try(s.drain()); refusal != nil {
		long /= 8
	}
	switch {
	case !g.lasted(s.BlockedSince, long):
		return outcome{wait: why.Till(cmp.Or(s.BlockedSince, g.now).Add(long)), clock: obstacleClock}
	case s.Stalls > 0:
		return s.setBack(journal.Setback{Reason: why}, g.settings.StallTimeout)
	}
	return act(func() outcome {
		s.Stalls, s.RetryAt = 1, g.now.Add(launchBackoff(1, g.settings))
		return s.uncordon(why.Fix("the node is uncordoned, and its drain proved again"))
	})
}

func (s *step) strandedSuccessor() *cluster.Pod {
	for _, move := range s.Moves {
		pod, _ := s.group.pass.workloads.Successor(move)
		// A successor may rightly wait for its predecessor to vacate a port, a zone or a volume.
		if pod != nil && pod.Node == "" && pod.Unschedulable && s.old.node != nil && (move.Release || s.group.pass.workloads.PodOf(move) == nil) {
			return pod
		}
	}
	return nil
}

// strandedSince returns a pod that has lost its node while this one was kept, and whose volume no other node can reach.
func (s *step) strandedSince() *cluster.Pod {
	if s.Phase != journal.Watching || s.Purpose != journal.Replace || s.old == nil {
		return nil
	}
	pod, _ := lo.Find(s.old.wantedBy(), func(pod *cluster.Pod) bool {
		return pod.Unschedulable && len(pod.Claims) > 0 && pod.CreationTimestamp.After(s.Since) && s.old.strands([]*cluster.Pod{pod}).Holds()
	})
	return pod
}
