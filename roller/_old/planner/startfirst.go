package planner

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// Restore hands a released pod back to its ReplicaSet.
type Restore struct {
	Pod *cluster.Pod
	// Evict is set when no ReplicaSet wants the pod any more, so that nothing else would collect it.
	Evict bool
}

// restoreReleased undoes every release that no drain stands behind, whatever became of its step or its journal.
// A pod that its owners no longer want ends even while its step stands still, since nothing else would end it.
func (p *pass) restoreReleased() {
	state := p.snapshot.Cluster
	for _, pod := range state.Released {
		node := state.Node(pod.Node)
		if pod.Release.Owner != p.snapshot.Settings.Namespace || node == nil {
			continue
		}
		s, draining := lo.Find(p.steps(), func(s *step) bool {
			return s.Node == pod.Node && s.Phase == journal.Draining && !slices.Contains(s.EvictFirst, pod.UID)
		})
		switch {
		case !draining && p.mayMark(node):
			p.plan.Restores = append(p.plan.Restores, Restore{Pod: pod, Evict: state.Unwanted(pod)})
		case (!draining || !s.group.planned() || s.standsStill()) && eviction.Superfluous(state, p.workloads, pod):
			p.plan.Restores = append(p.plan.Restores, Restore{Pod: pod, Evict: true})
		}
	}
}

// startsFirst is false for a pod that is fetched from another node, and once the node's drain has found that the roller may not patch pods.
func (m *member) startsFirst(pod *cluster.Pod) bool {
	return pod.Node == m.nodeName() && (m.step == nil || !m.step.ReleaseDenied) && m.group.consent.StartsFirst(pod) && !m.evictsFirst(pod)
}

// evictsFirst reports whether the pod's successor has been found unable to run beside it. A step finds that for itself.
func (m *member) evictsFirst(pod *cluster.Pod) bool {
	if m.step != nil && !m.group.pass.snapshot.Thorough {
		return slices.Contains(m.step.EvictFirst, pod.UID)
	}
	return slices.Contains(m.load().evictFirst, pod.UID) || m.step != nil && slices.Contains(m.step.EvictFirst, pod.UID)
}

// roomAtAll is roomBlocker, but gives up starting first for each pod that only that leaves without room.
func (m *member) roomAtAll() Blocker {
	l, blocker := m.load(), m.roomBlocker()
	for blocker.Pod != nil && m.startsFirst(blocker.Pod) {
		pod := blocker.Pod
		l.evictFirst = append(l.evictFirst, pod.UID)
		if blocker = m.roomBlocker(); blocker.Pod == pod {
			l.evictFirst = lo.Without(l.evictFirst, pod.UID)
			break
		}
	}
	return blocker
}

// onlySecondPodLacksRoom reports whether the refused pod would have a destination if it were evicted first.
func (s *step) onlySecondPodLacksRoom(d placement.Drain, refusal *placement.Refusal) bool {
	pod, others := refusal.Pod, d.StartsFirst
	if !s.old.startsFirst(pod) {
		return false
	}
	d.StartsFirst = func(other *cluster.Pod) bool { return other != pod && others(other) }
	_, still := s.group.pass.placement().Try(d)
	return still == nil || still.Pod != pod
}

// secondPodsAdmitted falls back to an eviction for a released pod whose successor a quota refuses.
func (s *step) secondPodsAdmitted() outcome {
	for _, pod := range s.old.load().pods {
		if pod.Release == nil || pod.Terminating() || slices.Contains(s.EvictFirst, pod.UID) {
			continue
		}
		if refusal := eviction.OverQuota(s.group.pass.workloads, pod); refusal != "" {
			return s.evictFirst(pod, "a second pod is refused: "+refusal)
		}
	}
	return outcome{}
}

// evictFirst has the pod go in the ordinary way. If it has been released, it is handed back first.
func (s *step) evictFirst(pod *cluster.Pod, cause string) outcome {
	return act(func() outcome {
		s.EvictFirst = lo.Union(s.EvictFirst, []types.UID{pod.UID})
		s.dropMoves(func(move *journal.Move) bool { return move.UID == pod.UID })
		s.report(Warning(reason.Downtime.Because("pod %s is evicted before its successor starts, because %s", pod.Key(), cause).
			Fix("to keep it up, make room for a second pod")))
		return outcome{}
	})
}

func (s *step) takeAnswers() {
	known := s.ReleaseDenied
	eviction.TakeAnswers(s.Step, s.group.pass.snapshot.Answers)
	s.recordLosses()
	if s.ReleaseDenied && !known {
		s.report(Warning(reason.MissingRight.Because("the roller may not patch pods, so those of %s are evicted before their successors start", s).
			Fix("upgrade the chart, or add that to its ClusterRole")))
	}
}
