package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/operators"
)

// Controller is the owner that recreates a pod.
type Controller struct{ APIVersion, Kind, Name string }

// Size is what a controller wants.
type Size struct {
	Replicas int
	// Failure is why it cannot create pods, in its own words. Only a ReplicaSet says.
	Failure string
	// MinReady is how long a pod has to be Ready before it counts as available.
	MinReady time.Duration
}

const (
	appsV1           = "apps/v1"
	rolloutHashLabel = "rollouts-pod-template-hash"
	workersKind      = "Workers"
	// maxFailure is in characters. A webhook can make a refusal as long as it likes.
	maxFailure = 400
)

// family is the pods of one controller.
type family struct {
	namespace  string
	controller Controller
}

func controllerOf(pod *corev1.Pod) Controller {
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case owner == nil:
		return Controller{}
	case owner.Kind == "ReplicaSet":
		return ownerOfReplicaSet(owner.Name, pod.Labels)
	case owner.Kind == "Deployment": // workers that a manager creates under its own Deployment, which says nothing of their number
		return Controller{Kind: workersKind, Name: owner.Name}
	default:
		return Controller{owner.APIVersion, owner.Kind, owner.Name}
	}
}

// ownerOfReplicaSet goes by the name and the pods' labels, so that a pod and its ReplicaSet always give the same answer,
// whichever is seen first. One whose owner leaves no such trace stands for itself.
func ownerOfReplicaSet(name string, podLabels map[string]string) Controller {
	if hash := podLabels[rolloutHashLabel]; hash != "" {
		return Controller{"argoproj.io/v1alpha1", "Rollout", strings.TrimSuffix(name, "-"+hash)}
	}
	if hash := podLabels[HashLabel]; hash != "" {
		return Controller{appsV1, "Deployment", strings.TrimSuffix(name, "-"+hash)}
	}
	return Controller{appsV1, "ReplicaSet", name}
}

// is takes a missing API version for that of the built-in kind.
func (c Controller) is(apiVersion, kind string) bool {
	return c.Kind == kind && (c.APIVersion == "" || c.APIVersion == apiVersion)
}

// Same reports whether two controllers of a namespace are one, under whichever API version.
func (c Controller) Same(other Controller) bool { return c.Kind == other.Kind && c.Name == other.Name }

func (c Controller) usesReplicaSets() bool {
	return c.is(appsV1, "Deployment") || c.is(appsV1, "ReplicaSet") || c.is("argoproj.io/v1alpha1", "Rollout")
}

// ownerKey names a controller that uses ReplicaSets.
type ownerKey struct{ namespace, kind, name string }

type replicaSet struct {
	Size
	hash     string
	template demand
	// owner is its controller, or itself without one.
	owner    Controller
	ownerUID types.UID
	// member is the pod that its template gives, kept only if that has a quorum label.
	member *Pod
}

func hashOf(podLabels map[string]string) string {
	return cmp.Or(podLabels[rolloutHashLabel], podLabels[HashLabel])
}

// replicaSetRow leaves out a ReplicaSet that wants no pod. Most are such, kept only for rollbacks.
func replicaSetRow(set *appsv1.ReplicaSet) *row[ownerKey, replicaSet] {
	size := Size{Replicas: replicas(&set.ObjectMeta, set.Spec.Replicas), MinReady: time.Duration(set.Spec.MinReadySeconds) * time.Second}
	if size.Replicas == 0 {
		return emptyRow[ownerKey, replicaSet](&set.ObjectMeta)
	}
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			size.Failure = shorten(cmp.Or(c.Message, c.Reason), maxFailure)
		}
	}
	owner := ownerOfReplicaSet(set.Name, set.Spec.Template.Labels)
	pod := podOf(&set.Spec.Template)
	kept := replicaSet{size, hashOf(pod.Labels), pod.demand(), Controller{appsV1, "ReplicaSet", set.Name}, set.UID, nil}
	if operators.Quorum(pod.Labels) != "" {
		pod.Namespace, pod.Controller, kept.member = set.Namespace, owner, pod
	}
	if ref := metav1.GetControllerOfNoCopy(set); ref != nil {
		kept.owner, kept.ownerUID = Controller{ref.APIVersion, ref.Kind, ref.Name}, ref.UID
	}
	return newRow(&set.ObjectMeta, ownerKey{set.Namespace, owner.Kind, owner.Name}, kept)
}

func replicas(meta *metav1.ObjectMeta, wanted *int32) int {
	switch {
	case meta.DeletionTimestamp != nil:
		return 0
	case wanted == nil:
		return 1
	}
	return int(*wanted)
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}

// SizeOf returns what a controller wants. One that is deleted, or being deleted, wants 0. The size is unknown
// for a custom kind, unless Cache.ReadScale has just read it.
func (s *State) SizeOf(namespace string, c Controller) (size Size, known bool) {
	switch {
	case c.usesReplicaSets():
		for _, set := range s.replicaSets[ownerKey{namespace, c.Kind, c.Name}] {
			size.Replicas += set.value.Replicas
			size.Failure, size.MinReady = cmp.Or(size.Failure, set.value.Failure), max(size.MinReady, set.value.MinReady)
		}
		return size, true
	case c.is(appsV1, "StatefulSet"):
		if set := s.statefulSets[types.NamespacedName{Namespace: namespace, Name: c.Name}]; set != nil {
			size.Replicas, size.MinReady = replicas(&set.ObjectMeta, set.Spec.Replicas), time.Duration(set.Spec.MinReadySeconds)*time.Second
		}
		return size, true
	}
	size, known = s.scales[family{namespace, c}]
	return size, known
}

// NamespacesRefusingPods returns those in which SizeOf may have a Failure.
func (s *State) NamespacesRefusingPods() map[string]bool {
	namespaces := map[string]bool{}
	for owner, sets := range s.replicaSets {
		for _, set := range sets {
			if set.value.Failure != "" {
				namespaces[owner.namespace] = true
			}
		}
	}
	return namespaces
}

// MemberTemplates returns, in no order, the pod that each controller would create which may share a quorum with others:
// it has a quorum label, or is a StatefulSet with an owner. One that wants no pod is left out.
func (s *State) MemberTemplates() (templates []*Pod) {
	for _, set := range s.statefulSets {
		if replicas(&set.ObjectMeta, set.Spec.Replicas) > 0 && (len(set.OwnerReferences) > 0 || operators.Quorum(set.template.Labels) != "") {
			templates = append(templates, set.template)
		}
	}
	for _, sets := range s.replicaSets {
		if i := slices.IndexFunc(sets, func(set *row[ownerKey, replicaSet]) bool { return set.value.member != nil }); i >= 0 {
			templates = append(templates, sets[i].value.member)
		}
	}
	return templates
}
