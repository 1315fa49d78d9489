package cluster

import "slices"

// Siblings returns the Pending pods and those of every node, in sets that have one namespace, controller, set of
// labels and affinity, and that all have claims or all have none. The sets and their pods are sorted like a node's.
// An index of these sets costs a fraction of one of pods.
func (s *State) Siblings() [][]*Pod { return s.siblings() }

func (s *State) sortSiblings(sets [][]*Pod) [][]*Pod {
	orphan := func(pod *Pod) bool { return s.Orphans[pod.Node] != nil }
	for i, set := range sets {
		if len(s.Orphans) > 0 && slices.ContainsFunc(set, orphan) {
			sets[i] = slices.DeleteFunc(slices.Clone(set), orphan)
		}
	}
	sets = slices.DeleteFunc(sets, func(set []*Pod) bool { return len(set) == 0 })
	slices.SortFunc(sets, func(a, b []*Pod) int { return byKey(a[0], b[0]) })
	return sets
}
