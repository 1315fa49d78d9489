package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/internal/stored"
)

// HashLabel ties a Deployment's pod to its ReplicaSet, and to nothing else.
const HashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// ReleasedAnnotation holds a pod's Release.
const ReleasedAnnotation = "zoneroller/released"

// Release records that the roller has taken HashLabel off a pod, so that its ReplicaSet starts a successor while the
// pod still serves. It is a stored format, and comes and goes in the same patch as the label.
type Release struct {
	Version stored.Version `json:"version,omitempty"`
	// Owner is the roller's namespace, which tells two installations apart.
	Owner      string    `json:"owner"`
	Deployment string    `json:"deployment"`
	Hash       string    `json:"hash"`
	Since      time.Time `json:"since"`
	// Replaced holds the earlier value, empty for none, of each annotation that was changed to guard the pod.
	Replaced map[string]string `json:"replaced,omitempty"`
}

// ReleaseVersion is the format of the Release that is written.
const ReleaseVersion stored.Version = 2

const (
	argoSyncOptions    = "argocd.argoproj.io/sync-options"
	argoCompareOptions = "argocd.argoproj.io/compare-options"
)

// PruneGuards returns the annotations to change so that Argo CD leaves the pod alone. Once released it has no owner,
// and with its tracking label looks like a resource that has left the repository.
func (p *Pod) PruneGuards() map[string]string {
	guards := map[string]string{}
	for key, option := range map[string]string{argoSyncOptions: "Prune=false", argoCompareOptions: "IgnoreExtraneous"} {
		options := lo.Compact(lo.Map(strings.Split(p.Annotations[key], ","), func(o string, _ int) string { return strings.TrimSpace(o) }))
		if !slices.Contains(options, option) {
			guards[key] = strings.Join(append(options, option), ",")
		}
	}
	return guards
}

// releaseOf ignores the record on a pod that has its label: someone has put it back, or copied the annotation.
func releaseOf(pod *corev1.Pod) *Release {
	text, marked := pod.Annotations[ReleasedAnnotation]
	if !marked || pod.Labels[HashLabel] != "" {
		return nil
	}
	var release Release
	if json.Unmarshal([]byte(text), &release) != nil || release.Deployment == "" || release.Hash == "" ||
		ReleaseVersion.Reads(release.Version) != nil {
		return nil
	}
	return &release
}

type deployment struct {
	uid types.UID
	// surges is true if its strategy allows a pod more than its replicas.
	surges bool
}

func deploymentRow(d *appsv1.Deployment) *row[ownerKey, deployment] {
	surges := d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
	if amount := lo.FromPtr(d.Spec.Strategy.RollingUpdate).MaxSurge; amount != nil {
		extra, _ := intstr.GetScaledValueFromIntOrPercent(amount, 1, true)
		surges = surges && extra > 0
	}
	return newRow(&d.ObjectMeta, ownerKey{d.Namespace, "Deployment", d.Name}, deployment{d.UID, surges})
}

// replicaSetOf returns nil when the pod's ReplicaSet is gone, or wants no pod.
func (s *State) replicaSetOf(pod *Pod) *replicaSet {
	if !pod.Controller.usesReplicaSets() {
		return nil
	}
	hash := hashOf(pod.Labels)
	if pod.Release != nil {
		hash = pod.Release.Hash
	}
	for _, set := range s.replicaSets[ownerKey{pod.Namespace, pod.Controller.Kind, pod.Controller.Name}] {
		if set.value.hash == hash {
			return &set.value
		}
	}
	return nil
}

// Unwanted reports whether no ReplicaSet would take the pod back.
func (s *State) Unwanted(pod *Pod) bool { return s.replicaSetOf(pod) == nil }

// BarsSecondPod says why the pod's successor cannot start while the pod runs. It completes "because ...", or is empty.
func (s *State) BarsSecondPod(pod *Pod) string {
	deployment := s.deployments[ownerKey{pod.Namespace, "Deployment", pod.Controller.Name}]
	switch {
	case !pod.Controller.is(appsV1, "Deployment"):
		return "it does not belong to a Deployment"
	case s.HasDisk(pod):
		return "it has a volume that only one node may mount"
	case pod.DeclaredMember():
		return "it is a member of a quorum"
	case pod.Pinned:
		return "it is pinned to its node"
	case len(deployment) == 0 || s.replicaSetOf(pod) == nil:
		return "its Deployment no longer wants it"
	case !deployment[0].value.surges:
		return "its Deployment's strategy allows no second pod"
	case slices.ContainsFunc(s.BudgetsOf(pod), selectsByHash):
		return "its budget selects it by " + HashLabel
	}
	return ""
}

// selectsByHash reports whether a release would take a pod out from under the budget.
func selectsByHash(budget *policyv1.PodDisruptionBudget) bool {
	selector := lo.FromPtr(budget.Spec.Selector)
	return lo.HasKey(selector.MatchLabels, HashLabel) ||
		slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == HashLabel })
}
