package planner

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
)

// slow reports whether it waits for something that may take hours, and so should hold up no other node.
func (s *step) slow() bool {
	switch s.Waits.Code {
	case reason.PodStuck:
		return true
	case reason.LongShutdown:
		return !slices.ContainsFunc(s.Moves, func(m *journal.Move) bool { return m.Missing() && !m.Gone.IsZero() })
	case reason.Detaching, reason.Deregistering:
		return s.Waits.Remedy != ""
	case reason.JobsRunning:
		return !slices.ContainsFunc(s.Moves, (*journal.Move).Missing)
	default:
		return false
	}
}

// behindSlowPeer blocks a node whose member would wait for such a step, so that it holds no place and no capacity meanwhile.
func (m *member) behindSlowPeer() Blocker {
	for _, w := range m.load().quorums {
		for _, pod := range w.Members {
			if peer := m.group.pass.members[pod.Node]; peer != nil && peer != m && peer.inFlight() && peer.step.slow() {
				return Blocker{Reason: reason.MemberDown.Because("the member of %s on %s has to stay up until pod %s has left %s", w.ID, m, pod.Key(), peer).
					Fix("see to what that node waits for")}
			}
		}
	}
	return Blocker{}
}

func (s *step) stuckPod() *cluster.Pod {
	pod, _ := lo.Find(s.old.load().pods, s.group.stuck)
	return pod
}

// stuck reports whether the pod is past its grace period, or has been using it for long.
func (g *group) stuck(pod *cluster.Pod) bool {
	if !pod.Terminating() {
		return false
	}
	began := pod.DeletionTimestamp.Add(-time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second)
	return g.pastGrace(pod) || g.lasted(began, min(eviction.LongShutdown, g.settings.DrainTimeout))
}

// pastGrace goes by the deletion timestamp, which is the end of the pod's own grace period.
func (g *group) pastGrace(pod *cluster.Pod) bool {
	return pod.Terminating() && g.lasted(pod.DeletionTimestamp.Time, min(g.lag(), g.settings.DrainTimeout))
}

func (s *step) podStuck(pod *cluster.Pod) reason.Reason {
	why := reason.PodStuck.Because("pod %s is still on %s, after its grace period", pod.Key(), s)
	switch {
	case !s.group.pastGrace(pod):
		return reason.LongShutdown.
			Because("pod %s is still shutting down on %s, and its grace period lasts until %s", pod.Key(), s, pod.DeletionTimestamp.UTC().Format(time.RFC3339)).
			Fix("if it should have ended, check its preStop hook and its logs; the roller never forces it")
	case !s.old.node.Ready:
		return why.Fix("the node is not Ready; if it is dead, terminate the instance")
	case len(pod.Finalizers) > 0:
		return why.Fix("see to the controller behind its finalizer %s", pod.Finalizers[0])
	}
	return why.Fix("check its finalizers and the kubelet; if the node is dead, terminate the instance")
}

// longJob is how long a node waits for a job before that is reported.
const longJob = time.Hour

func (s *step) jobsRunning(pod *cluster.Pod) reason.Reason {
	g := s.group
	if !g.lasted(s.Since, longJob) {
		return g.leftToFinish(pod)
	}
	return reason.JobsRunning.Because("pod %s has kept %s cordoned for over an hour, and is left to finish", pod.Key(), s).
		Fix("wait, or delete the pod if its work may be lost")
}

func (g *group) leftToFinish(pod *cluster.Pod) reason.Reason {
	if g.consent.Objection(pod).Holds() {
		return reason.JobsRunning.Because("pod %s is left to finish, however long that takes", pod.Key())
	}
	return reason.JobsRunning.Because("pod %s is left to finish, for up to ROLLER_JOB_TIMEOUT (%s)", pod.Key(), reason.Span(g.settings.JobTimeout))
}
