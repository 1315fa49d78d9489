package placement

import (
	"iter"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
)

// index finds pods without a scan of the cluster. It depends on the state alone, so models can share it.
type index struct {
	namespaces map[string]*namespace
	// sets counts the siblings.
	sets int
	// repellents are required anti-affinity terms, each filed under a label that the pods it selects must have.
	repellents map[scopedLabel][]repellent
	// successors holds those that differ from their pod.
	successors         map[*cluster.Pod]*cluster.Pod
	selections         map[string]*selection
	selectionsBySource map[selectionSource]*selection
	// unclaimed holds the volumes that are free to bind, by class.
	unclaimed map[string][]*corev1.PersistentVolume
}

type namespace struct {
	sets    []*siblings
	byLabel map[string]map[string][]*siblings
	byClaim map[string][]*cluster.Pod
}

// siblings are one of the state's sets of pods with the same labels and affinity.
type siblings struct {
	pods   []*cluster.Pod
	number int
}

func newIndex() *index {
	return &index{
		successors: map[*cluster.Pod]*cluster.Pod{}, selections: map[string]*selection{}, selectionsBySource: map[selectionSource]*selection{},
	}
}

func (x *index) newSiblings(pods []*cluster.Pod) *siblings {
	x.sets++
	return &siblings{pods, x.sets - 1}
}

// residents finds the pods in this model once, since a set is visited for each of its pods that moves.
func (ro *roster) residents(set *siblings) []*resident {
	if ro.bySet == nil {
		ro.bySet = make([][]*resident, ro.index.sets)
	}
	if ro.bySet[set.number] == nil {
		ro.bySet[set.number] = lo.Map(set.pods, func(pod *cluster.Pod, _ int) *resident { return ro.resident(pod) })
	}
	return ro.bySet[set.number]
}

// scopedLabel has no namespace for a term that reaches beyond its own, and no key for one that needs no label.
type scopedLabel struct{ namespace, key, value string }

type repellent struct {
	owners *siblings
	// of is the affinity that has the term: that of the owners, or of a successor.
	of   *corev1.Affinity
	term *corev1.PodAffinityTerm
}

// successor gives the same pointer every time.
func (ro *roster) successor(pod *cluster.Pod) *cluster.Pod {
	if known := ro.index.successors[pod]; known != nil {
		return known
	}
	next := ro.state.Successor(pod)
	if next != pod {
		ro.index.successors[pod] = next
	}
	return next
}

func (ro *roster) indexPods() {
	if ro.index.namespaces != nil {
		return
	}
	ro.index.namespaces, ro.index.repellents = map[string]*namespace{}, map[scopedLabel][]repellent{}
	for _, pods := range ro.state.Siblings() {
		ro.index.add(ro.index.newSiblings(pods))
		// Only a StatefulSet's successor can have another affinity.
		for i := 0; i < len(pods) && pods[0].StatefulSetMember(); i++ {
			if next := ro.successor(pods[i]); next.Affinity != pods[i].Affinity {
				ro.index.addRepellents(ro.index.newSiblings(pods[i:i+1]), next)
			}
		}
	}
}

func (x *index) add(set *siblings) {
	first := set.pods[0]
	ns := x.namespaces[first.Namespace]
	if ns == nil {
		ns = &namespace{byLabel: map[string]map[string][]*siblings{}, byClaim: map[string][]*cluster.Pod{}}
		x.namespaces[first.Namespace] = ns
	}
	ns.sets = append(ns.sets, set)
	for i := 0; i < len(set.pods) && len(first.Claims) > 0; i++ {
		for _, claim := range set.pods[i].Claims {
			ns.byClaim[claim.Name] = append(ns.byClaim[claim.Name], set.pods[i])
		}
	}
	x.addRepellents(set, first)
}

func (x *index) addRepellents(owners *siblings, of *cluster.Pod) {
	terms := antiAffinityTerms(of)
	for i := range terms {
		var label scopedLabel
		if ownNamespaceOnly(&terms[i]) {
			label.namespace = of.Namespace
		}
		key, values := requiredLabel(terms[i].LabelSelector)
		for _, value := range values {
			label.key, label.value = key, value
			x.repellents[label] = append(x.repellents[label], repellent{owners, of.Affinity, &terms[i]})
		}
	}
}

// requiredLabel returns a label that every selected pod has. Failing that, the key and the one value are empty.
func requiredLabel(selector *metav1.LabelSelector) (key string, values []string) {
	if selector == nil {
		return "", nil
	}
	// Any key would do. The last in order is repeatable, and among the recommended labels it is the telling "name".
	for k := range selector.MatchLabels {
		key = max(key, k)
	}
	if key != "" {
		return key, []string{selector.MatchLabels[key]}
	}
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn {
			return e.Key, slices.Compact(slices.Sorted(slices.Values(e.Values)))
		}
	}
	return "", []string{""}
}

func (ns *namespace) labelled(key, value string) []*siblings {
	if key == "" {
		return ns.sets
	}
	if ns.byLabel[key] == nil {
		byValue := map[string][]*siblings{}
		for _, set := range ns.sets {
			if v, ok := set.pods[0].Labels[key]; ok {
				byValue[v] = append(byValue[v], set)
			}
		}
		ns.byLabel[key] = byValue
	}
	return ns.byLabel[key][value]
}

// selected yields the pods that a term of the owner selects, with or without a place, in a repeatable order.
func (ro *roster) selected(owner *resident, term *corev1.PodAffinityTerm) iter.Seq[*resident] {
	ro.indexPods()
	names := []string{owner.Namespace}
	if !ownNamespaceOnly(term) {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(ro.index.namespaces)), func(name string) bool { return !ro.reaches(owner, term, name) })
		slices.Sort(names)
	}
	key, values := requiredLabel(term.LabelSelector)
	exact := key != "" && len(term.LabelSelector.MatchLabels)+len(term.LabelSelector.MatchExpressions) == 1
	return func(yield func(*resident) bool) {
		for _, name := range names {
			ns := ro.index.namespaces[name]
			for i := 0; ns != nil && i < len(values); i++ {
				for _, set := range ns.labelled(key, values[i]) {
					if (exact || matches(term.LabelSelector, set.pods[0].Labels)) && !lo.EveryBy(ro.residents(set), yield) {
						return
					}
				}
			}
		}
		for _, r := range ro.unlisted {
			if ro.selects(owner, term, r) && !yield(r) {
				return
			}
		}
	}
}

// repellents visits the anti-affinity terms that might select the pod.
func (ro *roster) repellents(r *resident, visit func(owner *resident, term *corev1.PodAffinityTerm)) {
	ro.indexPods()
	visitAll := func(label scopedLabel) {
		for _, c := range ro.index.repellents[label] {
			for _, owner := range ro.residents(c.owners) {
				if owner.Affinity == c.of {
					visit(owner, c.term)
				}
			}
		}
	}
	for _, scope := range []string{r.Namespace, ""} {
		visitAll(scopedLabel{namespace: scope})
		for key, value := range r.Labels {
			visitAll(scopedLabel{scope, key, value})
		}
	}
	for _, other := range ro.unlisted {
		terms := antiAffinityTerms(other.Pod)
		for i := range terms {
			visit(other, &terms[i])
		}
	}
}

// users returns the pods that mount a claim.
func (ro *roster) users(namespace, claim string) []*resident {
	ro.indexPods()
	ns := ro.index.namespaces[namespace]
	if ns == nil {
		return nil
	}
	return lo.Map(ns.byClaim[claim], func(pod *cluster.Pod, _ int) *resident { return ro.resident(pod) })
}

func (ro *roster) unclaimedVolumes(class string) []*corev1.PersistentVolume {
	if ro.index.unclaimed == nil {
		ro.index.unclaimed = map[string][]*corev1.PersistentVolume{}
		for _, name := range slices.Sorted(maps.Keys(ro.state.Volumes)) {
			if pv := ro.state.Volumes[name]; pv.Status.Phase == corev1.VolumeAvailable {
				ro.index.unclaimed[pv.Spec.StorageClassName] = append(ro.index.unclaimed[pv.Spec.StorageClassName], pv)
			}
		}
	}
	return ro.index.unclaimed[class]
}
