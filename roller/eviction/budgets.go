package eviction

import (
	"slices"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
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

func (p *Pacer) countAgainstBudget(trip *health.Trip) {
	if trip.Budget == "" {
		return
	}
	key := budgetKey{trip.Workload.Namespace, trip.Budget}
	use := lo.CoalesceOrEmpty(p.budgets[key], &budgetUse{})
	p.budgets[key] = use
	use.missing = use.missing || trip.Missing()
	if trip.Standing() && !trip.HasLeft() {
		use.spent++
		use.busy = use.busy || p.facts.Answers[trip.UID].Pending
	}
}

// allowance is how many more evictions the pod's budget takes now.
func (p *Pacer) allowance(pod *cluster.Pod) int {
	return int(lo.FromPtr(p.budgetOf(pod)).Status.DisruptionsAllowed - p.use(pod).spent)
}

// Shut reports whether the pod's budget would refuse it, and not because of anything that the roller has moved.
func (p *Pacer) Shut(pod *cluster.Pod) bool {
	budget := p.budgetOf(pod)
	if budget == nil || budget.Status.DisruptionsAllowed > 0 || !pod.Ready && !consent.KeepsUnready(budget) {
		return false
	}
	use := p.use(pod)
	moved := use.missing || use.spent > 0 || slices.ContainsFunc(p.facts.Workloads.Owning(pod).Trips, (*health.Trip).Standing)
	return consent.NeverOpen(budget) || !moved
}

// budgetHolds spares the API server evictions that would be refused. A budget that is shut is still tried,
// because some operators move a pod only when asked. A unit is not: half of it must never go alone.
func (p *Pacer) budgetHolds(d *Drain, pod *cluster.Pod, unit []*cluster.Pod) reason.Reason {
	budget := p.budgetOf(pod)
	if budget == nil || asked(d, pod) || len(unit) == 1 && (!pod.Ready || p.Shut(pod)) {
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
