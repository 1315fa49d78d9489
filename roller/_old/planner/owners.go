package planner

import (
	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// Blocking is a pod that holds a node up, with its budgets if those are the cause. Their owners are told.
type Blocking struct {
	Blocker
	Budgets []*policyv1.PodDisruptionBudget
}

func (g *group) blame(b Blocker) {
	switch {
	case b.Pod == nil:
	case b.Code == reason.TwoBudgets || b.Code == reason.BudgetSpent || b.Code == reason.BudgetNeverOpen:
		g.out.Blocking = append(g.out.Blocking, Blocking{b, g.cluster.BudgetsOf(b.Pod)})
	default:
		g.out.Blocking = append(g.out.Blocking, Blocking{Blocker: b})
	}
}

// blameRefusals covers the pods whose eviction a budget or a webhook refuses.
func (s *step) blameRefusals() {
	if s.old == nil || s.old.node == nil || s.Waits.Code != reason.BudgetSpent && s.Waits.Code != reason.EvictionRefused {
		return
	}
	// The step's wait names the first pod that is refused.
	refused, found := lo.Find(s.Moves, func(move *journal.Move) bool { return !move.Standing() })
	pod, _ := lo.Find(s.old.node.Pods, func(pod *cluster.Pod) bool { return found && pod.UID == refused.UID })
	s.group.blame(Blocker{s.Waits, pod})
}
