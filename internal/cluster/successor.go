package cluster

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// statefulSet has its template reduced.
type statefulSet struct {
	*appsv1.StatefulSet
	template *Pod
	// revision is the template's, or empty while the controller has not named it.
	revision string
	// partition is the first ordinal that is created from the template. The lower ones keep their revision.
	partition int
}

func newStatefulSet(set *appsv1.StatefulSet) *statefulSet {
	reduced := &statefulSet{
		StatefulSet: &appsv1.StatefulSet{
			ObjectMeta: trimOwned(set.ObjectMeta), Spec: appsv1.StatefulSetSpec{Replicas: set.Spec.Replicas, MinReadySeconds: set.Spec.MinReadySeconds},
		},
		template: podOf(&set.Spec.Template),
	}
	reduced.template.Namespace, reduced.template.Controller = set.Namespace, Controller{appsV1, "StatefulSet", set.Name}
	if set.Status.ObservedGeneration >= set.Generation {
		reduced.revision = set.Status.UpdateRevision
	}
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		reduced.partition = int(lo.FromPtr(set.Spec.Ordinals).Start + lo.FromPtr(rolling.Partition))
	}
	return reduced
}

// updates reports whether the pod would come back with another revision than it has.
func (set *statefulSet) updates(pod *Pod) bool {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	return ordinal >= set.partition && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.revision
}

// Successor returns the pod that the controller would create in this one's place. That is the pod itself, unless
// its StatefulSet has a newer template for it, or it has been resized. A Pending pod is its own successor.
func (s *State) Successor(pod *Pod) *Pod {
	if !pod.edited && !pod.StatefulSetMember() || pod.containers == nil || pod.Node == "" {
		return pod
	}
	var template demand
	if pod.Controller.is(appsV1, "StatefulSet") {
		set := s.statefulSets[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Controller.Name}]
		if set == nil {
			return pod
		}
		if set.updates(pod) {
			return updated(pod, set.template)
		}
		template = set.template.demand()
	} else if set := s.replicaSetOf(pod); set != nil {
		template = set.template
	}
	if template.containers == nil || !pod.edited {
		return pod
	}
	// An autoscaler that resized the pod will give the successor that size too. A person will not.
	next := pod.clone()
	next.Requests = pod.Requests.atLeast(requestsUnder(pod, template))
	return next
}

// updated keeps of the pod what admission, not its old template, is likely to have given it.
func updated(pod, template *Pod) *Pod {
	next := pod.clone()
	next.Labels, next.Requests = lo.Assign(pod.Labels, template.Labels), requestsUnder(pod, template.demand())
	next.Affinity, next.Spread, next.HostPorts = template.Affinity, template.Spread, template.HostPorts
	next.Unjudged, next.InlineDrivers = template.Unjudged, template.InlineDrivers
	if len(template.NodeSelector) > 0 || lo.FromPtr(template.Affinity).NodeAffinity != nil {
		next.NodeSelector = template.NodeSelector
	}
	next.Tolerations = slices.Concat(template.Tolerations, lo.Filter(pod.Tolerations, func(t corev1.Toleration, _ int) bool {
		return next.Requests.Extended[corev1.ResourceName(t.Key)] > 0
	}))
	next.Claims = lo.UniqBy(slices.Concat(pod.Claims, template.Claims), func(c Claim) string {
		return strings.TrimPrefix(c.Name, pod.Name) // an ephemeral claim is named after its pod, and a template has no name
	})
	return next
}

// requestsUnder adds to the template's requests the pod's injected containers, and the defaults of its namespace.
func requestsUnder(pod *Pod, template demand) Resources {
	total := template.total
	for _, c := range pod.containers {
		i := slices.IndexFunc(template.containers, func(other container) bool { return other.name == c.name })
		if i < 0 {
			total = total.Plus(c.requests)
			continue
		}
		if template.containers[i].requests.MilliCPU == 0 {
			total.MilliCPU += c.requests.MilliCPU
		}
		if template.containers[i].requests.Memory == 0 {
			total.Memory += c.requests.Memory
		}
	}
	return total
}
