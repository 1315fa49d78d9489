package planner

import (
	"slices"

	"github.com/samber/lo"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// hasTurn says what else in the cluster a node's cordon waits for. Nothing that a node has broken holds it up.
func (s *step) hasTurn() outcome {
	switch {
	case s.disturbsNothing():
		return outcome{}
	case s.group.pass.pacer.Crowded():
		return waitFor(reason.Queued.Because("the pods of other nodes have yet to land"))
	case s.group.now.Before(s.RetryAt):
		return outcome{wait: reason.Queued.Because("the drain of %s is tried again after a pause", s).Till(s.RetryAt)}
	case s.old.suspect():
		return s.withinMaxDraining()
	}
	return firstOutcome(s.revisionHolds, s.inOrder, s.quorumFree, s.zoneFree, s.emptyHostsGone, s.recoveryKeepsUp, s.withinMaxDraining)
}

// revisionHolds waits for what the watch has found, for the canary, and for a workload's own canary.
func (s *step) revisionHolds() outcome {
	g := s.group
	if s.Purpose == journal.Return {
		return outcome{}
	}
	wait := reason.First(s.calm, func() reason.Wait { return g.watch().Bystander }, func() reason.Wait {
		return s.old.awaitsCanary(func(other *step) bool { return other.Phase != journal.Launching })
	})
	// Stateless pods wait on the cordoned node, so that their neighbours can go. A member would hold its zone's turn.
	for _, pod := range s.old.load().pods {
		if !wait.Holds() && g.cluster.Stateful(pod) {
			wait = g.pass.lastStays(pod)
		}
	}
	return outcome{wait: wait}
}

// emptyHostsGone launches nothing for a pod that lacks room only while a hard spread counts a kept node as an empty host.
func (s *step) emptyHostsGone() outcome { return outcome{wait: s.spreadsOverKept(s.old.load().pods)} }

func (s *step) spreadsOverKept(pods []*cluster.Pod) reason.Wait {
	pod, spreads := lo.Find(pods, func(pod *cluster.Pod) bool {
		return slices.ContainsFunc(pod.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == corev1.LabelHostname })
	})
	other, found := lo.Find(s.group.pass.steps(), func(other *step) bool {
		return spreads && other.Phase.Cordons() && other.Phase != journal.Draining && !other.slow() && !other.group.frozen()
	})
	if !found || s.old.fitsNow() == nil {
		return reason.Wait{}
	}
	return reason.Queued.Because("pod %s spreads by host, and %s counts as an empty one until it has gone", pod.Key(), other).Wait()
}

func (s *step) disturbsNothing() bool {
	return s.Purpose == journal.Return && len(s.old.load().pods) == 0
}

// inOrder does not wait for a peer without a step, which may be waiting for this step's slot.
func (s *step) inOrder() outcome {
	return waitFor(s.old.goesAfter(func(peer *member) bool { return peer.inFlight() && !peer.step.slow() }))
}

// zoneFree drains nodes with zonal volumes in one zone at a time.
func (s *step) zoneFree() outcome {
	for _, other := range s.group.pass.steps() {
		if s.old.load().zonal && other.Zone != s.Zone && other.movesVolumes() {
			return waitFor(reason.Queued.Because("volumes are being moved in %s, from %s, and one zone goes at a time", other.Zone, other))
		}
	}
	return outcome{}
}

func (s *step) movesVolumes() bool {
	moving := func(m *journal.Move) bool {
		pod := s.group.pass.workloads.PodOf(m)
		return m.Zonal && m.Standing() && m.Back.IsZero() && (pod == nil || !s.group.stuck(pod))
	}
	return slices.ContainsFunc(s.Moves, moving) ||
		s.Phase == journal.Draining && s.old != nil && s.old.load().zonal && !s.slow() && s.group.hold.effect != freeze
}

// recoveryKeepsUp frees a slot for the next launch at termination, but for the next drain only at recovery.
// Otherwise a revision on which pods do not start would take the whole group before the first timeout.
func (s *step) recoveryKeepsUp() outcome {
	ahead := lo.Filter(s.group.steps, func(other *step, _ int) bool {
		return other.Phase != journal.Launching && other.Purpose != journal.Return && !other.slow()
	})
	if s.Purpose == journal.Return || len(ahead) < max(s.group.surge(), 1) {
		return outcome{}
	}
	return waitFor(reason.Queued.Because("%s is still %s", ahead[0], ahead[0].Phase))
}

// withinMaxDraining lets through a node that is down already, since its drain takes nothing more away.
func (s *step) withinMaxDraining() outcome {
	g, limit := s.group, s.group.settings.MaxDraining
	if limit == 0 || s.old.down() {
		return outcome{}
	}
	var taken []string
	for _, other := range g.pass.steps() {
		if !other.slow() && (other.Phase.Cordons() || other.old != nil && other.old.down()) {
			taken = append(taken, other.String())
		}
	}
	for _, other := range g.pass.groups {
		for _, m := range other.members {
			if m.step == nil && m.down() {
				taken = append(taken, m.String())
			}
		}
	}
	if len(taken) < limit {
		return outcome{}
	}
	full := waitFor(reason.Queued.Because("ROLLER_MAX_DRAINING is %d, and %s is draining or down", limit, taken[0]).
		Fix("repair or uncordon the nodes that are down, or raise the limit"))
	stuck, found := lo.Find(g.pass.steps(), func(other *step) bool {
		return other.group != g && other.group.planned() && other.old != nil && g.lasted(other.Progress, g.settings.StallTimeout) &&
			!slices.ContainsFunc(other.Moves, (*journal.Move).Standing)
	})
	if !found {
		return full
	}
	return act(func() outcome {
		stuck.follow(stuck.drainTimeout(reason.DrainTimeout.Because("its drain made way for %s under ROLLER_MAX_DRAINING", g.ID)))
		stuck.group.out.Evictions = lo.Reject(stuck.group.out.Evictions, func(e Evictions, _ int) bool { return e.Node == stuck.Node })
		return full
	})
}

// shareOfDrains holds the evictions of a node that did not count toward ROLLER_MAX_DRAINING at its cordon, or since.
func (s *step) shareOfDrains() reason.Wait {
	limit := s.group.settings.MaxDraining
	if limit == 0 {
		return reason.Wait{}
	}
	draining := lo.Filter(s.group.pass.steps(), func(other *step, _ int) bool {
		return other != s && other.Phase == journal.Draining && other.old != nil && other.stuckPod() == nil &&
			slices.ContainsFunc(other.old.load().pods, func(pod *cluster.Pod) bool {
				move := other.Move(pod.UID)
				return pod.Terminating() || move != nil && move.Standing()
			})
	})
	if len(draining) < limit {
		return reason.Wait{}
	}
	return reason.Queued.Because("ROLLER_MAX_DRAINING is %d, and %s is draining", limit, draining[0]).Wait()
}

// emptyNodesGone holds a pod that tolerates the cordon for a while, since the scheduler would favour an emptied node.
func (s *step) emptyNodesGone(pods []*cluster.Pod) reason.Wait {
	if wait := s.spreadsOverKept(pods); wait.Holds() {
		return wait
	}
	until := s.Cordoned.Add(s.group.lag())
	pod, tolerant := lo.Find(pods, func(pod *cluster.Pod) bool { return !pod.Pinned && placement.ToleratesCordon(pod) })
	if !tolerant || !s.group.now.Before(until) {
		return reason.Wait{}
	}
	for _, other := range s.group.pass.steps() {
		if other.Phase.Cordons() && other.old != nil && len(other.old.load().pods) == 0 {
			return reason.Evicting.Because("pod %s tolerates the cordon, and could land on %s, which is about to go", pod.Key(), other).Till(until)
		}
	}
	return reason.Wait{}
}

func (m *member) down() bool {
	return m.group.Selected && m.State == cloud.InService && m.node != nil && (!m.node.Ready || m.node.Cordoned()) && m.extra() == nil
}
