package consent

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
)

// wantsStartFirst reports whether the pod's annotation, or else the setting, asks for it.
func (c *Rules) wantsStartFirst(pod *cluster.Pod) bool {
	if value := pod.Annotations[cluster.StartFirst]; strings.TrimSpace(value) != "" {
		return IsTrue(value)
	}
	return c.Settings.StartFirst
}

// mayStartFirst is false for the roller's own pod, since two of those must not run unasked.
func (c *Rules) mayStartFirst(pod *cluster.Pod) bool {
	return c.wantsStartFirst(pod) && !pod.Terminating() && pod.Release == nil && pod.Name != c.Self &&
		!c.Awaited(pod) && c.Cluster.BarsSecondPod(pod) == ""
}

// HealsByStartingFirst reports whether the pod is not Ready, and only a healthy successor would make its budget let it go.
func (c *Rules) HealsByStartingFirst(pod *cluster.Pod) bool {
	return !pod.Ready && c.mayStartFirst(pod) && slices.ContainsFunc(c.Cluster.BudgetsOf(pod), KeepsUnready)
}

// StartsFirst reports whether the pod is to be released, and not evicted, because it is all that its Deployment
// has or its budget can never open.
func (c *Rules) StartsFirst(pod *cluster.Pod) bool {
	if !pod.Ready || !c.mayStartFirst(pod) {
		return false
	}
	w := c.Workloads.Owning(pod)
	sole := w.Ready == 1 && !slices.ContainsFunc(w.Trips, func(m *health.Trip) bool { return m.UID != pod.UID && m.Missing() })
	return sole || slices.ContainsFunc(c.Cluster.BudgetsOf(pod), func(budget *policyv1.PodDisruptionBudget) bool {
		// A budget that gives minAvailable as a number expects every pod that exists, even one that is shutting down.
		byPods := budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.Int
		return NeverOpen(budget) || byPods && w.Terminating > 0 && int(budget.Status.ExpectedPods-budget.Status.DesiredHealthy) <= w.Terminating
	})
}

// StartFirstRemedy adds to another remedy how the pod could start first, or why it cannot although that is asked for.
func (c *Rules) StartFirstRemedy(pod *cluster.Pod, other string) string {
	switch bar := c.Cluster.BarsSecondPod(pod); {
	case bar != "" && c.wantsStartFirst(pod):
		return other + "; its successor cannot start first, because " + bar
	case bar == "" && !c.wantsStartFirst(pod):
		return other + ", or start its successor first with ROLLER_START_FIRST=true or the pod annotation " + cluster.StartFirst + "=true"
	}
	return other
}
