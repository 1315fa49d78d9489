package eviction

import (
	"slices"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

type budgetKey struct{ namespace, name string }

// budgetUse is what the roller's own evictions have taken of a PodDisruptionBudget.
type budgetUse struct {
	// spent counts those that its status may not show yet.
	spent int32
	// busy is true while a call is open. The API server would make another wait for it.
	busy bool
	// missing is true while a pod that has left is not back.
	missing bool
}

func (p *Pacer) budgetOf(pod *cluster.Pod) *policyv1.PodDisruptionBudget {
	return lo.FirstOrEmpty(p.facts.Cluster.BudgetsOf(pod))
}

func (p *Pacer) use(pod *cluster.Pod) budgetUse {
	return lo.FromPtr(p.budgets[budgetKey{pod.Namespace, lo.FromPtr(p.budgetOf(pod)).Name}])
}

func (p *Pacer) countAgainstBudget(move *journal.Move) {
	if move.Budget == "" {
		return
	}
	key := budgetKey{move.Workload.Namespace, move.Budget}
	use := lo.CoalesceOrEmpty(p.budgets[key], &budgetUse{})
	p.budgets[key] = use
	use.missing = use.missing || move.Missing()
	if move.Standing() && !move.HasLeft() {
		use.spent++
		use.busy = use.busy || p.facts.Answers[move.UID].Pending
	}
}

// allowance is how many more evictions the pod's budget takes now.
func (p *Pacer) allowance(pod *cluster.Pod) int {
	return int(lo.FromPtr(p.budgetOf(pod)).Status.DisruptionsAllowed - p.use(pod).spent)
}

// Shut reports whether the pod's budget would refuse it, and not because of anything that the roller has moved.
func (p *Pacer) Shut(pod *cluster.Pod) bool {
	budget := p.budgetOf(pod)
	switch {
	case budget == nil || budget.Status.DisruptionsAllowed > 0:
		return false
	case !pod.Ready && lo.FromPtr(budget.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow,
		!pod.Ready && budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy:
		return false
	}
	use := p.use(pod)
	moved := use.missing || use.spent > 0 || slices.ContainsFunc(p.facts.Workloads.Owning(pod).Moves, (*journal.Move).Standing)
	return NeverOpen(budget) || !moved
}

// NeverOpen reports whether a budget allows nothing even when all its pods are healthy.
func NeverOpen(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Status.ExpectedPods > 0 && budget.Status.DesiredHealthy >= budget.Status.ExpectedPods
}

// Sealed objects to a pod under a budget that covers its whole Deployment or StatefulSet, and asks for every pod that
// this wants. No operator opens that by moving a role, as one does the budget over a primary.
func (c *Consent) Sealed(pod *cluster.Pod) reason.Reason {
	budget, found := lo.Find(c.Cluster.BudgetsOf(pod), NeverOpen)
	if !found || !pod.Ready || pod.Release != nil || c.Turn(pod) != Ordinary || pod.Controller.Kind != "Deployment" && !pod.StatefulSetMember() {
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

// budgetHolds spares the API server evictions that would be refused. A budget that is shut is still tried,
// because some operators move a pod only when asked. A unit is not: half of it must never go alone.
func (p *Pacer) budgetHolds(step *journal.Step, pod *cluster.Pod, unit []*cluster.Pod) reason.Reason {
	budget := p.budgetOf(pod)
	if budget == nil || asked(step, pod) || len(unit) == 1 && (!pod.Ready || p.Shut(pod)) {
		return reason.Reason{}
	}
	switch need := lo.CountBy(unit, func(other *cluster.Pod) bool { return p.budgetOf(other) == budget }); {
	case p.allowance(pod) >= need:
		return reason.Reason{}
	case need > 1:
		return reason.BudgetSpent.
			Because("pod %s is one of %d that have to move together, which the budget %s does not allow", pod.Key(), need, budget.Name).
			Fix("relax that PodDisruptionBudget")
	}
	return reason.Evicting.Because("pod %s waits its turn under the budget %s", pod.Key(), budget.Name)
}
