package step

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/news"
	"zoneroller/roller/placement"
	"zoneroller/roller/setback"
)

// draining lasts until the node's pods are gone, and their successors have nodes.
type draining struct{ mover }

func (m draining) decide() Outcome {
	if node := m.old.Node; node != nil && !node.Cordoned() {
		return Outcome{wait: m.beingCordoned()}
	}
	if o := first(m.successorsPlaced, m.mayGoOn, m.secondPodsAdmitted); o.decided() {
		return o
	}
	g := m.group
	due, wave := g.Consent.Due(m.old.Load().Pods)
	pods := lo.Intersect(due, m.work.ToEvict())
	switch pod, returning := m.turns.Pacer.Returning(new(m.drain(nil)), pods); {
	case len(pods) == 0, wave != consent.Ordinary && m.unplaced() != nil:
		return m.awaitEmpty(due)
	case wave == consent.ByOwner:
		return m.awaitOwner(pods[0])
	case wave == consent.Last && m.unmounting(pods):
		return blockedBy(reason.Evicting.Because("pod %s goes last, once the volumes of %s are unmounted", pods[0].Key(), m))
	case returning.Holds():
		return m.setBack(setback.Setback{Reason: returning, Pod: pod.UID}, rarely*g.Settings.DrainTimeout)
	case m.timedOut():
		return m.timeout(due)
	}
	if wait := m.turns.MayEvict(m.work, pods); wait.Holds() {
		return Outcome{wait: wait}
	}
	return m.evict(pods)
}

// mayGoOn gives up a drain whose node has gained something that may not end with it, or whose pods' window has closed.
func (m draining) mayGoOn() Outcome {
	why := m.checks.Node(m.old).Reason
	if !why.Holds() && !m.room.Recovery.Suspect(m.old) {
		_, held := m.old.Held(m.old.Load().Pods)
		why = held.Reason
	}
	return m.endure(why, m.group.Lag())
}

// secondPodsAdmitted falls back to an eviction for a released pod whose successor a quota refuses.
func (m draining) secondPodsAdmitted() Outcome {
	for _, pod := range m.old.Load().Pods {
		if pod.Release == nil || pod.Terminating() || slices.Contains(m.Drain.EvictFirst, pod.UID) {
			continue
		}
		if refusal := eviction.OverQuota(m.group.Workloads, pod); refusal != "" {
			return m.evictFirst(pod, "a second pod is refused: "+refusal)
		}
	}
	return Outcome{}
}

// timedOut is false beside an eviction that may well be accepted, since giving up would move that pod in vain.
func (m draining) timedOut() bool {
	g, timeout := m.group, m.group.Settings.DrainTimeout
	tried := g.CaughtUp() && g.Lasted(m.watched, min(g.Lag(), timeout))
	return g.Lasted(m.Progress, timeout) && tried && (!m.Drain.Any((*health.Trip).InDoubt) || g.Failure.Reason.Holds() || g.Lasted(m.Progress, 2*timeout))
}

// rarely stretches the setback of a drain that would only fail in the same way again, at the cost of a launch.
const rarely = 24

func (m draining) timeout(due []*cluster.Pod) Outcome {
	g, long := m.group, m.group.Settings.DrainTimeout
	why := reason.DrainTimeout.Because("%s was not drained within ROLLER_DRAIN_TIMEOUT (%s): %s", m, reason.Span(long), m.Waits.Message).
		Fix("%s", cmp.Or(m.Waits.Remedy, "the node is uncordoned, and tried again later"))
	objecting, _ := lo.Find(m.work.ToEvict(), func(pod *cluster.Pod) bool { return g.Consent.Objection(pod).Holds() })
	stayedShut := m.turns.Pacer.StayedShut(new(m.drain(nil)), due)
	byBudget := len(stayedShut) > 0 || slices.ContainsFunc(due, func(pod *cluster.Pod) bool { return m.checks.ShutOut(m.old, pod) })
	return m.setBack(setback.Setback{
		Reason: why, Pod: cmp.Or(lo.FromPtr(m.Drain.Refused()).UID, lo.FromPtr(objecting).UID),
		ReleaseDenied: len(m.Drain.EvictFirst) > 0, StayedShut: stayedShut, ByBudget: byBudget,
	}, lo.Ternary(byBudget, rarely*max(long, time.Minute), long))
}

// awaitOwner gives an operator a moment to remove a pinned replica, now that its neighbours have left.
func (m draining) awaitOwner(pod *cluster.Pod) Outcome {
	if g := m.group; g.Lasted(m.BlockedSince, g.Lag()) && g.CaughtUp() {
		return m.setBack(setback.Setback{Reason: consent.StillWanted(pod), Pod: pod.UID}, untilItGoes)
	}
	return blockedBy(reason.Evicting.Because("pod %s is pinned to %s, and its owner is given a moment to remove it", pod.Key(), m))
}

// unmounting keeps the node's own pods for a moment while a volume is in use, since one of them may serve it.
func (m draining) unmounting(last []*cluster.Pod) bool {
	_, mounted := m.old.Attached()
	return mounted && !m.group.Lasted(m.BlockedSince, m.group.Lag()) &&
		!slices.ContainsFunc(last, func(pod *cluster.Pod) bool { return m.Drain.Trip(pod.UID) != nil })
}

// maxTrips bounds a group's journal.
const maxTrips = 1000

// drain describes the drain to the pacer.
func (m draining) drain(routes []placement.Route) eviction.Drain {
	g := m.group
	stayedShut, refused := m.room.Setbacks[g.ID].Lessons(m.Instance, g.Order.Resumes)
	return eviction.Drain{
		State: m.Drain, Node: m.Node, Zone: m.Zone, Routes: routes, Consent: g.Consent, StartsFirst: m.at().StartsFirst, Down: m.verdict.Down(),
		StayedShut: stayedShut, Refused: refused, Full: lo.SumBy(g.Steps, func(w *fleet.Work) int { return len(w.Drain.Trips) }) >= maxTrips,
	}
}

// evict proves the drain once more, and wants the evictions that are safe now.
func (m draining) evict(pods []*cluster.Pod) Outcome {
	for _, pod := range pods {
		if pod.Controller.Kind == "" && slices.Contains(m.Drain.EvictFirst, pod.UID) {
			return m.stalled(eviction.HandingBack(pod).Wait())
		}
		if why := m.group.Consent.Objection(pod); why.Holds() {
			return m.stalled(why.Wait())
		}
	}
	d := m.at().Rest()
	proof, refusal := m.room.Model().Prove(d)
	if refusal != nil {
		o := m.makeRoom(d, refusal)
		if o.Again || o.Want != nil || o.wait.Code == reason.Booting {
			return o
		}
		return m.stalled(o.wait)
	}
	routes := lo.Filter(proof.Routes, func(r placement.Route, _ int) bool {
		return r.Pod.Node != "" && !r.Pod.Terminating() && (r.Pod.Node != m.Node || slices.Contains(pods, r.Pod))
	})
	for _, pod := range pods {
		if !m.room.NeedsDestination(pod) {
			routes = append(routes, placement.Route{Pod: pod})
		}
	}
	var batch eviction.Batch
	m.Drain, batch = m.turns.Pacer.Evict(m.drain(routes))
	for _, e := range batch.Evictions {
		if why := consent.BadStartFirst(e.Pod); why.Holds() && e.First {
			m.warn(why)
		}
	}
	if len(batch.Evictions) == 0 && batch.Wait.Remedy == "" {
		batch.Wait.Reason = cmp.Or(m.old.StuckPod(), batch.Wait.Reason)
	}
	o := lo.Ternary(batch.Moving && !m.overstayed(), Outcome{wait: batch.Wait}, m.stalled(batch.Wait))
	o.Evictions = batch.Evictions
	return o
}

// stalled runs the drain timeout, unless a pod is on its way: its grace period or the ready timeout runs then.
func (m draining) stalled(wait reason.Wait) Outcome {
	wait.Reason = cmp.Or(m.group.Failure.Reason, wait.Reason)
	if !m.overstayed() && m.Drain.Any(func(t *health.Trip) bool { return t.HasLeft() && t.From == m.Node }) {
		return Outcome{wait: wait}
	}
	return Outcome{wait: wait, clock: drainClock}
}

func (m draining) overstayed() bool { return slices.ContainsFunc(m.old.Load().Pods, m.group.PastGrace) }

// unplaced returns a trip whose successor has no node, or nil.
func (m draining) unplaced() *health.Trip {
	trip, _ := lo.Find(m.Drain.Trips, func(t *health.Trip) bool {
		_, unplaced := m.group.Workloads.Successor(t)
		return unplaced
	})
	return trip
}

// longJob is how long a node waits for a job before that is reported.
const longJob = time.Hour

// awaitEmpty waits, with nothing to evict, until the pods whose wave has come are gone, and all successors are bound.
func (m draining) awaitEmpty(pods []*cluster.Pod) Outcome {
	g, trip := m.group, m.unplaced()
	if stuck := m.old.StuckPod(); stuck.Holds() {
		return waitFor(stuck)
	}
	if trip != nil {
		if pods = lo.Compact([]*cluster.Pod{g.Workloads.PodOf(trip)}); m.old.Node != nil {
			m.room.Model().Prove(m.at().Rest()) // keeps its room
		}
	}
	switch leaving, found := lo.Find(pods, (*cluster.Pod).Terminating); {
	case found:
		return waitFor(reason.Evicting.Because("pod %s is shutting down", leaving.Key()))
	case trip != nil:
		return waitFor(reason.Evicting.Because("the successor of pod %s has no node yet", trip.Key()))
	case len(pods) == 0:
		return next(news.Drained, "%s is drained", m)
	case g.Lasted(m.Since, longJob):
		return waitFor(reason.JobsRunning.Because("pod %s has kept %s cordoned for over an hour, and is left to finish", pods[0].Key(), m).
			Fix("wait, or delete the pod if its work may be lost"))
	}
	return waitFor(g.Consent.LeftToFinish(pods[0]))
}
