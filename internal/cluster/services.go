package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Service is one that selects pods.
type Service struct {
	Namespace, Name string
	selector        labels.ValidatedSetSelector
}

// Selects reports whether the pod is one of the Service's.
func (s *Service) Selects(pod *Pod) bool {
	return pod.Namespace == s.Namespace && s.selector.Matches(labels.Set(pod.Labels))
}

// localIn is the key of a namespace's Services whose load balancers reach a pod only through that pod's own node.
// A NodePort Service counts too, since a target group can be bound to one. Any other Service is filed under its name.
func localIn(namespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: "/local"}
}

func serviceRow(s *corev1.Service) *row[types.NamespacedName, Service] {
	key := keyOf(s)
	switch {
	case len(s.Spec.Selector) == 0:
		return emptyRow[types.NamespacedName, Service](&s.ObjectMeta)
	case s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		key = localIn(s.Namespace)
	}
	return newRow(&s.ObjectMeta, key, Service{s.Namespace, s.Name, s.Spec.Selector})
}

// LocalServices returns, by name, the Services with externalTrafficPolicy Local that select the pod.
func (s *State) LocalServices(pod *Pod) (found []*Service) {
	for _, service := range s.services[localIn(pod.Namespace)] {
		if service.value.Selects(pod) {
			found = append(found, &service.value)
		}
	}
	return found
}
