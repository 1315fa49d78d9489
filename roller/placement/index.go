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
	// repellents holds the terms that no namespace's own index can: those that reach beyond it, and those of successors.
	repellents repellents
	// successors holds those that differ from their pod.
	successors         map[*cluster.Pod]*cluster.Pod
	selections         map[string]*selection
	selectionsBySource map[selectionSource]*selection
	// unclaimed holds the volumes that are free to bind, by class.
	unclaimed map[string][]*corev1.PersistentVolume
}

// namespace depends on its pods alone, and so lasts from pass to pass while they do.
// The models of one cache's states therefore share it, and no two of them may be used at once.
type namespace struct {
	sets    []*siblings
	byLabel map[string]map[string][]*siblings
	byClaim map[string][]*cluster.Pod
	// The terms in within stay in the namespace, and those in beyond do not.
	within, beyond repellents
	// members are the pods of its StatefulSets.
	members []*cluster.Pod
}

// siblings are one of the state's sets of pods with the same labels and affinity.
type siblings struct{ pods []*cluster.Pod }

// repellents are required anti-affinity terms, each filed under a label that the pods it selects must have.
type repellents map[scopedLabel][]repellent

func newIndex() *index {
	return &index{
		successors: map[*cluster.Pod]*cluster.Pod{}, selections: map[string]*selection{}, selectionsBySource: map[selectionSource]*selection{},
	}
}

// residents finds the pods in this model once, since a set is visited for each of its pods that moves.
func (ro *roster) residents(set *siblings) []*resident {
	found := ro.bySet[set]
	if found == nil {
		found = lo.Map(set.pods, func(pod *cluster.Pod, _ int) *resident { return ro.resident(pod) })
		ro.bySet[set] = found
	}
	return found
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
	x := ro.index
	x.namespaces, x.repellents = make(map[string]*namespace, len(ro.state.Spaces())), repellents{}
	for name, space := range ro.state.Spaces() {
		ns := cluster.Derive(space, newNamespace)
		x.namespaces[name] = ns
		for label, terms := range ns.beyond {
			x.repellents[label] = append(x.repellents[label], terms...)
		}
		// Only a StatefulSet's successor can have another affinity.
		for i, member := range ns.members {
			if next := ro.successor(member); next.Affinity != member.Affinity {
				fileRepellents(&siblings{ns.members[i : i+1]}, next, x.repellents, x.repellents)
			}
		}
	}
}

func newNamespace(sets [][]*cluster.Pod) *namespace {
	ns := &namespace{byLabel: map[string]map[string][]*siblings{}, byClaim: map[string][]*cluster.Pod{}, within: repellents{}, beyond: repellents{}}
	for _, pods := range sets {
		set, first := &siblings{pods}, pods[0]
		ns.sets = append(ns.sets, set)
		for i := 0; i < len(pods) && len(first.Claims) > 0; i++ {
			for _, claim := range pods[i].Claims {
				ns.byClaim[claim.Name] = append(ns.byClaim[claim.Name], pods[i])
			}
		}
		if first.StatefulSetMember() {
			ns.members = append(ns.members, pods...)
		}
		fileRepellents(set, first, ns.within, ns.beyond)
	}
	return ns
}

func fileRepellents(owners *siblings, of *cluster.Pod, within, beyond repellents) {
	terms := antiAffinityTerms(of)
	for i := range terms {
		label, into := scopedLabel{}, beyond
		if ownNamespaceOnly(&terms[i]) {
			label.namespace, into = of.Namespace, within
		}
		key, values := requiredLabel(terms[i].LabelSelector)
		for _, value := range values {
			label.key, label.value = key, value
			into[label] = append(into[label], repellent{owners, of.Affinity, &terms[i]})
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

// repellents visits, in no order, the anti-affinity terms that might select the pod.
func (ro *roster) repellents(r *resident, visit func(owner *resident, term *corev1.PodAffinityTerm)) {
	ro.indexPods()
	visitAll := func(filed []repellent) {
		for _, c := range filed {
			for _, owner := range ro.residents(c.owners) {
				if owner.Affinity == c.of {
					visit(owner, c.term)
				}
			}
		}
	}
	lookUp := func(in repellents, scope string) {
		if len(in) == 0 {
			return
		}
		visitAll(in[scopedLabel{namespace: scope}])
		for key, value := range r.Labels {
			visitAll(in[scopedLabel{scope, key, value}])
		}
	}
	if ns := ro.index.namespaces[r.Namespace]; ns != nil {
		lookUp(ns.within, r.Namespace)
	}
	lookUp(ro.index.repellents, r.Namespace)
	lookUp(ro.index.repellents, "")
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
