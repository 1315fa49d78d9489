package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
)

// A change of template can block thousands of nodes in the same way, and a pass examines them all. This file refuses
// such a drain without a search, by a pod that has nowhere to go whatever becomes of its neighbours.

// surveys holds, by workload, the last survey that was made of the model as it is at one checkpoint.
type surveys struct {
	at checkpoint
	of map[workload]*survey
}

type workload struct {
	namespace string
	cluster.Controller
}

// survey is every real node's verdict on one more pod like a given one.
type survey struct {
	*fit
	// counts is nil when some node would take the pod.
	counts map[verdict]int
}

// hopeless returns nil unless one of the drain's pods suits neither the predicted nodes nor any other.
func (m *Model) hopeless(d Drain) *Refusal {
	drained := m.host(d.Node.Name)
	if drained == nil || len(d.Predicted) == 0 || len(d.Prefer) > 0 || len(m.predicted) > 0 {
		return nil
	}
	var suspects []*resident
	newcomer := &host{Node: d.Predicted[0]}
	for _, pod := range d.Pods {
		r := m.resident(pod)
		// A pod that is elsewhere gives up room there, and one with affinity may have others moved for it.
		if r.host != drained || len(affinityTerms(pod)) > 0 {
			return nil
		}
		if m.successor(pod) == pod && pod.Unjudged == "" && !m.mightTake(newcomer, r) {
			suspects = append(suspects, r)
		}
	}
	slices.SortStableFunc(suspects, byConstraint)
	for _, r := range suspects {
		if refusal := m.survey(r).refuse(r.listed, drained, d.Predicted); refusal != nil {
			refusal.StartsFirst = d.StartsFirst != nil && d.StartsFirst(r.listed)
			return refusal
		}
	}
	return nil
}

func (m *Model) survey(r *resident) *survey {
	if m.surveys.of == nil || m.surveys.at != m.checkpoint() {
		set(m, &m.surveys, surveys{m.checkpoint() + 1, map[workload]*survey{}})
	}
	key := workload{r.Namespace, r.Controller}
	if known := m.surveys.of[key]; known != nil && known.r.Alike(r.Pod) && len(r.Claims) == 0 {
		return known
	}
	s := &survey{fit: m.fit(newResident(r.Pod), r.host)}
	if !slices.ContainsFunc(m.candidates(r).hosts, func(h *host) bool { return h != r.host && s.destination(h) }) {
		s.counts = s.tally(true, s.judgeStrictly)
	}
	m.surveys.of[key] = s
	return s
}

func (s *survey) judgeStrictly(h *host) verdict { return s.judge(h, true) }

// refuse returns nil unless every node refuses the pod for a cause that the drain cannot change.
func (s *survey) refuse(pod *cluster.Pod, drained *host, predicted []*cluster.Node) *Refusal {
	if s.counts == nil || !s.nowhere.passed() {
		return nil
	}
	counts := maps.Clone(s.counts)
	counts[s.judgeStrictly(drained)]--
	counts[verdict{cause: cordoned}]++
	defer s.m.rollback(s.m.checkpoint())
	for _, node := range predicted {
		counts[s.judgeStrictly(s.m.addPredicted(node))]++
	}
	maps.DeleteFunc(counts, func(_ verdict, n int) bool { return n == 0 })
	for v := range counts {
		if !s.lasts(v.cause) {
			return nil
		}
	}
	return &Refusal{Pod: pod, Hopeless: true, counts: counts}
}

// lasts reports whether a cause would still hold once the pods of another node had left that node.
func (s *survey) lasts(cause Cause) bool {
	byHost := func(d domains) bool { return len(d) == 1 && d.of(corev1.LabelHostname) != nil }
	switch cause {
	case cordoned, notReady, tainted, unselected, VolumeAffinity, noDriver, portTaken, insufficient, tooManyVolumes:
		return true
	case PodAntiAffinity:
		return byHost(s.repelled)
	case OthersAntiAffinity:
		return byHost(s.unwelcomed)
	}
	return false
}
