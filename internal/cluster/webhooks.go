package cluster

import (
	"slices"

	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// admitters are the Services that one webhook configuration asks about new pods. All rows have the same key.
type admitters = []types.NamespacedName

func mutatorRow(c *admissionv1.MutatingWebhookConfiguration) *row[struct{}, admitters] {
	return webhookRow(&c.ObjectMeta, lo.FilterMap(c.Webhooks, func(w admissionv1.MutatingWebhook, _ int) (types.NamespacedName, bool) {
		return admitter(w.ClientConfig.Service, w.Rules)
	}))
}

func validatorRow(c *admissionv1.ValidatingWebhookConfiguration) *row[struct{}, admitters] {
	return webhookRow(&c.ObjectMeta, lo.FilterMap(c.Webhooks, func(w admissionv1.ValidatingWebhook, _ int) (types.NamespacedName, bool) {
		return admitter(w.ClientConfig.Service, w.Rules)
	}))
}

func webhookRow(meta *metav1.ObjectMeta, services admitters) *row[struct{}, admitters] {
	if len(services) == 0 {
		return emptyRow[struct{}, admitters](meta)
	}
	return newRow(meta, struct{}{}, services)
}

func admitter(service *admissionv1.ServiceReference, rules []admissionv1.RuleWithOperations) (types.NamespacedName, bool) {
	if service == nil {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, slices.ContainsFunc(rules, func(r admissionv1.RuleWithOperations) bool {
		return lo.Some(r.Operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.OperationAll}) &&
			lo.Some(r.APIGroups, []string{"", "*"}) && lo.Some(r.Resources, []string{"pods", "*", "*/*"})
	})
}

// AdmitsPods reports whether the pod is behind the Service of a webhook that is asked about new pods.
func (s *State) AdmitsPods(pod *Pod) bool {
	for _, configuration := range s.webhooks {
		for _, name := range configuration.value {
			if name.Namespace != pod.Namespace {
				continue
			}
			for _, service := range slices.Concat(s.services[name], s.services[localIn(name.Namespace)]) {
				if service.name == name.Name && service.value.Selects(pod) {
					return true
				}
			}
		}
	}
	return false
}
