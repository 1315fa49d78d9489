package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func budgetOver(name string, selector *metav1.LabelSelector) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}}
}

func TestBudgetsOfAgreesWithAScan(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	word := func() string { return fmt.Sprint("w", dice.IntN(4)) }
	someLabels := func(most int) map[string]string {
		set := map[string]string{}
		for range dice.IntN(most + 1) {
			set[word()] = word()
		}
		return set
	}
	for range 300 {
		budgets := []*policyv1.PodDisruptionBudget{budgetOver("no-selector", nil)}
		for i := range dice.IntN(9) {
			selector := &metav1.LabelSelector{MatchLabels: someLabels(1)}
			for range dice.IntN(3) {
				selector.MatchExpressions = append(selector.MatchExpressions, []metav1.LabelSelectorRequirement{
					{Key: word(), Operator: "In", Values: []string{word(), word()}}, {Key: word(), Operator: "NotIn", Values: []string{word()}},
					{Key: word(), Operator: "Exists"}, {Key: word(), Operator: "DoesNotExist"},
				}[dice.IntN(4)])
			}
			budgets = append(budgets, budgetOver(fmt.Sprint(i), selector))
		}
		pod := &Pod{Labels: someLabels(6)}
		want := slices.DeleteFunc(slices.Clone(budgets), func(b *policyv1.PodDisruptionBudget) bool {
			selector, _ := metav1.LabelSelectorAsSelector(b.Spec.Selector)
			return !selector.Matches(labels.Set(pod.Labels))
		})
		slices.Reverse(budgets)
		if got := NewState(Objects{Budgets: budgets}).BudgetsOf(pod); !slices.Equal(got, want) {
			t.Fatalf("a pod with %v is under %v, not %v", pod.Labels, got, want)
		}
	}
}

// BenchmarkBudgetsOf looks up one pod among 1,000 budgets of one chart.
func BenchmarkBudgetsOf(b *testing.B) {
	var budgets []*policyv1.PodDisruptionBudget
	for i := range 1000 {
		budgets = append(budgets, budgetOver(fmt.Sprint(i), &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "name", Operator: "In", Values: []string{"postgres"}}, {Key: "instance", Operator: "In", Values: []string{fmt.Sprint(i)}},
		}}))
	}
	state := NewState(Objects{Budgets: budgets})
	pod := &Pod{Labels: map[string]string{"name": "postgres", "instance": "7", "tier": "db"}}
	for b.Loop() {
		if len(state.budgets[""].over(pod)) != 1 {
			b.Fatal("the budget was missed")
		}
	}
}
