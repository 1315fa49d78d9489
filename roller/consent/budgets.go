package consent

import (
	"slices"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/health"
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
	if replicas, whole := c.sizeUnder(budget, w, pod.Controller); !whole || int(budget.Status.DesiredHealthy) < replicas {
		return reason.Reason{}
	}
	return reason.BudgetNeverOpen.Because("the budget %s allows no eviction of pod %s, even with every replica of %s healthy", budget.Name, pod.Key(), w.ID).
		Fix("%s", c.StartFirstRemedy(pod, "add a replica or relax the budget"))
}

// sizeUnder is how many of a workload's pods a budget is over, if those are all of one controller's or more. A part of a
// quorum is judged by its templates: where each member has a controller of its own, a pod's label may be a role.
func (c *Rules) sizeUnder(budget *policyv1.PodDisruptionBudget, w *health.Workload, own cluster.Controller) (replicas int, whole bool) {
	covered := func(pod *cluster.Pod) bool { return slices.Contains(c.Cluster.BudgetsOf(pod), budget) }
	if lo.EveryBy(w.Samples, covered) {
		size, known := c.Workloads.Wants(w)
		return size.Replicas, known
	}
	for _, template := range c.Workloads.Templates(w) {
		if covered(template) {
			size, _ := c.Cluster.SizeOf(template.Namespace, template.Controller)
			replicas, whole = replicas+size.Replicas, whole || template.Controller.Same(own)
		}
	}
	return replicas, whole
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
