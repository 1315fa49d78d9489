package consent

import (
	"slices"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// NeverOpen reports whether a budget allows nothing even when all its pods are healthy.
func NeverOpen(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Status.ExpectedPods > 0 && budget.Status.DesiredHealthy >= budget.Status.ExpectedPods
}

// KeepsUnready reports whether a budget that allows no disruption also refuses the pods that are not Ready.
func KeepsUnready(budget *policyv1.PodDisruptionBudget) bool {
	status := budget.Status
	return status.DisruptionsAllowed == 0 && lo.FromPtr(budget.Spec.UnhealthyPodEvictionPolicy) != policyv1.AlwaysAllow &&
		(status.DesiredHealthy == 0 || status.CurrentHealthy < status.DesiredHealthy)
}

// Sealed objects to a pod under a budget that covers its whole Deployment or StatefulSet, and asks for every pod that
// this wants. No operator opens that by moving a role, as one does the budget over a primary.
func (c *Rules) Sealed(pod *cluster.Pod) reason.Reason {
	budget, found := lo.Find(c.Cluster.BudgetsOf(pod), NeverOpen)
	if !found || !pod.Ready || pod.Release != nil || c.Wave(pod) != Ordinary || pod.Controller.Kind != "Deployment" && !pod.StatefulSetMember() {
		return reason.Reason{}
	}
	w := c.Workloads.Owning(pod)
	size, known := c.Workloads.Wants(w)
	covered := func(other *cluster.Pod) bool { return slices.Contains(c.Cluster.BudgetsOf(other), budget) }
	if !known || int(budget.Status.DesiredHealthy) < size.Replicas || !lo.EveryBy(w.Samples, covered) {
		return reason.Reason{}
	}
	return reason.BudgetNeverOpen.Because("the budget %s allows no eviction of pod %s, even with every replica of %s healthy", budget.Name, pod.Key(), w.ID).
		Fix("%s", c.StartFirstRemedy(pod, "add a replica or relax the budget"))
}

// TwoBudgets objects to a pod that Kubernetes would refuse to evict.
func (c *Rules) TwoBudgets(pod *cluster.Pod) reason.Reason {
	over := c.Cluster.BudgetsOf(pod)
	if len(over) < 2 {
		return reason.Reason{}
	}
	return reason.TwoBudgets.
		Because("pod %s is under both the budgets %s and %s, and Kubernetes evicts no such pod", pod.Key(), over[0].Name, over[1].Name).
		Fix("narrow one of their selectors")
}
