package likeness

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement"
)

// setByKubelet reports whether every node has the label, whatever its group.
func setByKubelet(key string) bool {
	return slices.ContainsFunc([]string{"kubernetes.io/", "beta.kubernetes.io/", "failure-domain.beta.kubernetes.io/", "topology."},
		func(prefix string) bool { return strings.HasPrefix(key, prefix) }) || key == corev1.LabelInstanceTypeStable
}

// SelectedKeys are the node labels that decide where the pod may run.
func SelectedKeys(pod *cluster.Pod) []string {
	keys := slices.Sorted(maps.Keys(pod.NodeSelector))
	required := lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	for _, term := range lo.FromPtr(required).NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			keys = append(keys, e.Key)
		}
	}
	return lo.Uniq(keys)
}

// MissingLabel names a label that a pod of old selects on, and that its replacement has shown the revision not to give.
// Another launch would show the same. The replacement may be nil.
func MissingLabel(pod *cluster.Pod, old, replacement *fleet.Member) reason.Reason {
	if replacement == nil || replacement.Node == nil || pod.Node != old.NodeName() || placement.CouldTake(old.Group.Cluster, replacement.Node, pod) {
		return reason.Reason{}
	}
	for _, key := range SelectedKeys(pod) {
		if value, here := old.Node.Object.Labels[key]; here && replacement.Node.Object.Labels[key] != value && !setByKubelet(key) {
			return reason.NoDestination.
				Because("pod %s selects on the label %s=%s, which %s has, and a new node of %s has not", pod.Key(), key, value, old, replacement.Group.ID).
				Fix("have the group set that label, put it on an up-to-date node, or take it out of the pod's selector")
		}
	}
	return reason.Reason{}
}
