package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
)

// matches reads the selector as it is. Compiling it would validate it again, at a hundred times the cost.
func matches(selector *metav1.LabelSelector, labels map[string]string) bool {
	if selector == nil {
		return false
	}
	for key, want := range selector.MatchLabels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	for _, e := range selector.MatchExpressions {
		value, found := labels[e.Key]
		if e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpNotIn {
			found = found && slices.Contains(e.Values, value)
		}
		if wanted := e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists; found != wanted {
			return false
		}
	}
	return true
}

func affinityTerms(pod *cluster.Pod) []corev1.PodAffinityTerm {
	if pod.Affinity == nil || pod.Affinity.PodAffinity == nil {
		return nil
	}
	return pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func antiAffinityTerms(pod *cluster.Pod) []corev1.PodAffinityTerm {
	if pod.Affinity == nil || pod.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func requiredNodeAffinity(pod *cluster.Pod) *corev1.NodeSelector {
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return nil
	}
	return pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func ownNamespaceOnly(term *corev1.PodAffinityTerm) bool {
	return len(term.Namespaces) == 0 && term.NamespaceSelector == nil
}

func (ro *roster) reaches(owner *resident, term *corev1.PodAffinityTerm, namespace string) bool {
	if ownNamespaceOnly(term) {
		return namespace == owner.Namespace
	}
	var labels map[string]string
	if ns := ro.state.Namespaces[namespace]; ns != nil {
		labels = ns.Labels
	}
	return slices.Contains(term.Namespaces, namespace) || matches(term.NamespaceSelector, labels)
}

func (ro *roster) selects(owner *resident, term *corev1.PodAffinityTerm, r *resident) bool {
	return ro.reaches(owner, term, r.Namespace) && matches(term.LabelSelector, r.Labels)
}

// follows reports whether the leader can satisfy the follower's required affinity.
// The scheduler counts only a pod that every term selects.
func (ro *roster) follows(follower, leader *resident) bool {
	terms := affinityTerms(follower.Pod)
	for i := range terms {
		if !ro.selects(follower, &terms[i], leader) {
			return false
		}
	}
	return len(terms) > 0
}
