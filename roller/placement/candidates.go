package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// nodeIndex spares a pod the nodes that it does not select. Without it, a cluster whose nodes are all blocked
// would cost the square of its size.
type nodeIndex struct {
	all     nodeSet
	byLabel map[string]map[string]*nodeSet
	// unions holds the sets for several values of a label.
	unions map[string]*nodeSet
	// kinds groups the nodes that are equal in readiness, cordon and taints, as the state has them.
	kinds [][]*host
}

// nodeSet is sorted by name. Equal demands give the same pointer.
type nodeSet struct{ hosts []*host }

var noNodes = &nodeSet{}

// candidates returns a set outside of which no node matches the pod's node selector and affinity.
func (m *Model) candidates(r *resident) *nodeSet {
	n := m.needs(r)
	if n.candidates != nil {
		return n.candidates
	}
	n.candidates = &m.nodes.all
	narrow := func(key string, values ...string) {
		if set := m.nodes.labelled(key, values); len(set.hosts) < len(n.candidates.hosts) {
			n.candidates = set
		}
	}
	for key, value := range r.NodeSelector {
		narrow(key, value)
	}
	required := requiredNodeAffinity(r.Pod)
	for _, e := range lo.FirstOrEmpty(lo.FromPtr(required).NodeSelectorTerms).MatchExpressions {
		if values, limited := allowedValues(required, func(key string) bool { return key == e.Key }); limited {
			narrow(e.Key, values...)
		}
	}
	return n.candidates
}

func (x *nodeIndex) labelled(key string, values []string) *nodeSet {
	if x.byLabel[key] == nil {
		byValue := map[string]*nodeSet{}
		for _, h := range x.all.hosts {
			if value, ok := h.label(key); ok {
				byValue[value] = &nodeSet{append(lo.FromPtr(byValue[value]).hosts, h)}
			}
		}
		x.byLabel[key] = byValue
	}
	if len(values) == 1 {
		return cmp.Or(x.byLabel[key][values[0]], noNodes)
	}
	id := fmt.Sprintf("%s %q", key, values)
	if x.unions[id] == nil {
		hosts := lo.FlatMap(lo.Uniq(values), func(value string, _ int) []*host { return lo.FromPtr(x.byLabel[key][value]).hosts })
		slices.SortFunc(hosts, func(a, b *host) int { return cmp.Compare(a.Name, b.Name) })
		x.unions[id] = &nodeSet{hosts}
	}
	return x.unions[id]
}

func (x *nodeIndex) byKind() [][]*host {
	if x.kinds == nil {
		x.kinds = lo.PartitionBy(x.all.hosts, func(h *host) string {
			id := fmt.Sprint(h.Ready, h.Cordoned())
			for _, taint := range h.Object.Spec.Taints {
				if taint.Effect != corev1.TaintEffectPreferNoSchedule {
					id += " " + taint.ToString()
				}
			}
			return id
		})
	}
	return x.kinds
}

// tally counts the verdicts on all real nodes. It asks judge only about candidates, and about nodes that the model
// has cordoned. The others are counted by kind.
func (f *fit) tally(strict bool, judge func(*host) verdict) map[verdict]int {
	counts, hosts := map[verdict]int{}, f.m.candidates(f.r).hosts
	f.shutOut = f.repelledEverywhere()
	if len(hosts) > len(f.m.hosts)/2 {
		countRuns(counts, f.m.hosts, judge)
		return counts
	}
	asOutsider := func(h *host) verdict {
		return cmp.Or(f.nowhere, f.judgeNode(&host{Node: h.Node, cordoned: h.Cordoned()}, strict), verdict{cause: unselected})
	}
	for _, kind := range f.m.nodes.byKind() {
		counts[asOutsider(kind[0])] += len(kind)
	}
	for _, h := range lo.Union(hosts, f.m.cordons) {
		counts[asOutsider(h)]--
		counts[judge(h)]++
	}
	return lo.OmitByValues(counts, []int{0})
}

// countRuns touches the map once for each run of equal verdicts, since that costs more than most verdicts do.
func countRuns(counts map[verdict]int, hosts []*host, judge func(*host) verdict) {
	var last verdict
	run := 0
	for _, h := range hosts {
		v := judge(h)
		if v != last && run > 0 {
			counts[last] += run
			run = 0
		}
		last, run = v, run+1
	}
	if run > 0 {
		counts[last] += run
	}
}
