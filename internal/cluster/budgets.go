package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// budget has its selector parsed, which is too slow to do on every pass.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// needs holds, for each requirement that asks for a label, the labels that would meet it.
	needs [][]label
}

// label with anyValue stands for every label of that key.
type label struct{ key, value string }

// anyValue is not a valid label value.
const anyValue = "*"

func newBudget(b *policyv1.PodDisruptionBudget) *budget {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		// The Eviction API passes over such a budget too.
		selector = labels.Nothing()
	}
	parsed := &budget{PodDisruptionBudget: b, selector: selector}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		var need []label
		if op := r.Operator(); op == selection.Exists {
			need = []label{{r.Key(), anyValue}}
		} else if op == selection.Equals || op == selection.In {
			for _, value := range r.Values().List() {
				need = append(need, label{r.Key(), value})
			}
		}
		if need != nil {
			parsed.needs = append(parsed.needs, need)
		}
	}
	return parsed
}

// budgetIndex files each budget of a namespace under a label that its pods must have.
type budgetIndex struct {
	byLabel map[label][]*budget
	keys    []string
	// rest need no label.
	rest []*budget

	mu sync.Mutex
	// answers are by the address of a set of labels, which replicas share.
	answers map[unsafe.Pointer][]*policyv1.PodDisruptionBudget
}

// budgetTable indexes a namespace's budgets anew only when one of them has changed.
type budgetTable struct {
	byNamespace map[string]map[string]*budget
	stale       map[string]bool
	// lists and indexes are the last snapshot's.
	lists   map[string][]*policyv1.PodDisruptionBudget
	indexes map[string]*budgetIndex
}

func newBudgetTable() *budgetTable {
	return &budgetTable{map[string]map[string]*budget{}, map[string]bool{}, map[string][]*policyv1.PodDisruptionBudget{}, map[string]*budgetIndex{}}
}

func (t *budgetTable) Empty() { *t = *newBudgetTable() }

func (t *budgetTable) Put(b *budget) bool {
	if t.byNamespace[b.Namespace] == nil {
		t.byNamespace[b.Namespace] = map[string]*budget{}
	}
	t.byNamespace[b.Namespace][b.Name], t.stale[b.Namespace] = b, true
	return true
}

func (t *budgetTable) Drop(b *budget) bool {
	delete(t.byNamespace[b.Namespace], b.Name)
	t.stale[b.Namespace] = true
	return true
}

func (t *budgetTable) snapshot() (map[string][]*policyv1.PodDisruptionBudget, map[string]*budgetIndex) {
	if len(t.stale) > 0 {
		t.lists, t.indexes = maps.Clone(t.lists), maps.Clone(t.indexes)
	}
	for namespace := range t.stale {
		budgets := slices.Collect(maps.Values(t.byNamespace[namespace]))
		if len(budgets) == 0 {
			delete(t.byNamespace, namespace)
			delete(t.lists, namespace)
			delete(t.indexes, namespace)
			continue
		}
		t.lists[namespace] = lo.Map(budgets, func(b *budget, _ int) *policyv1.PodDisruptionBudget { return b.PodDisruptionBudget })
		t.indexes[namespace] = indexBudgets(budgets)
	}
	clear(t.stale)
	return t.lists, t.indexes
}

// indexBudgets picks each budget's rarest label, since the budgets of one chart differ in only one of theirs.
func indexBudgets(budgets []*budget) *budgetIndex {
	uses := map[label]int{}
	for _, b := range budgets {
		for _, need := range b.needs {
			uses[need[0]]++
		}
	}
	x := &budgetIndex{byLabel: map[label][]*budget{}, answers: map[unsafe.Pointer][]*policyv1.PodDisruptionBudget{}}
	for _, b := range budgets {
		if b.needs == nil {
			x.rest = append(x.rest, b)
			continue
		}
		rarest := slices.MinFunc(b.needs, func(p, q []label) int { return cmp.Compare(uses[p[0]], uses[q[0]]) })
		for _, l := range rarest {
			x.byLabel[l] = append(x.byLabel[l], b)
		}
		x.keys = append(x.keys, rarest[0].key)
	}
	slices.Sort(x.keys)
	x.keys = slices.Compact(x.keys)
	return x
}

// BudgetsOf returns the PodDisruptionBudgets over a pod, sorted by name. It is cheap enough to ask of every pod.
func (s *State) BudgetsOf(pod *Pod) []*policyv1.PodDisruptionBudget {
	x := s.budgets[pod.Namespace]
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	key := reflect.ValueOf(pod.Labels).UnsafePointer()
	over, known := x.answers[key]
	if !known {
		if len(x.answers) >= maxAnswers {
			clear(x.answers)
		}
		over = slices.Clip(x.over(pod))
		x.answers[key] = over
	}
	return over
}

// maxAnswers bounds what is remembered of pods that have come and gone.
const maxAnswers = 4096

func (x *budgetIndex) over(pod *Pod) (over []*policyv1.PodDisruptionBudget) {
	try := func(budgets []*budget) {
		for _, b := range budgets {
			if b.selector.Matches(labels.Set(pod.Labels)) {
				over = append(over, b.PodDisruptionBudget)
			}
		}
	}
	tryLabel := func(key, value string) {
		try(x.byLabel[label{key, value}])
		try(x.byLabel[label{key, anyValue}])
	}
	try(x.rest)
	if len(x.keys) > len(pod.Labels) {
		for key, value := range pod.Labels {
			tryLabel(key, value)
		}
	} else {
		for _, key := range x.keys {
			if value, ok := pod.Labels[key]; ok {
				tryLabel(key, value)
			}
		}
	}
	slices.SortFunc(over, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return over
}
