package cluster

import "slices"

// Siblings returns the Pending pods and those of every node, in sets that have one namespace, controller, set of
// labels and affinity, and that all have claims or all have none. The sets and their pods are sorted like a node's.
// An index of these sets costs a fraction of one of pods.
func (s *State) Siblings() [][]*Pod { return s.siblings() }

func byFirst(a, b []*Pod) int { return byKey(a[0], b[0]) }

// withoutOrphans looks only into the namespaces that have one.
func (s *State) withoutOrphans(sets [][]*Pod) [][]*Pod {
	if len(s.Orphans) == 0 {
		return sets
	}
	namespaces := map[string]bool{}
	for _, pods := range s.Orphans {
		for _, pod := range pods {
			namespaces[pod.Namespace] = true
		}
	}
	orphan := func(pod *Pod) bool { return s.Orphans[pod.Node] != nil }
	var stale, fresh [][]*Pod
	for _, set := range sets {
		if namespaces[set[0].Namespace] && slices.ContainsFunc(set, orphan) {
			stale, fresh = append(stale, set), append(fresh, slices.DeleteFunc(slices.Clone(set), orphan))
		}
	}
	return exchange(sets, stale, fresh)
}

// exchange returns a copy of some sorted sets, without those that are stale and with the fresh ones that are not empty.
// It finds each place by a search, since to compare two sets is to wait for memory.
func exchange(sorted, stale, fresh [][]*Pod) [][]*Pod {
	empty := func(set []*Pod) bool { return len(set) == 0 }
	kept := slices.Clone(sorted)
	for _, set := range stale {
		i, _ := slices.BinarySearchFunc(sorted, set, byFirst)
		kept[i] = nil
	}
	kept, fresh = slices.DeleteFunc(kept, empty), slices.DeleteFunc(fresh, empty)
	slices.SortFunc(fresh, byFirst)
	all := make([][]*Pod, 0, len(kept)+len(fresh))
	for _, set := range fresh {
		i, _ := slices.BinarySearchFunc(kept, set, byFirst)
		all, kept = append(append(all, kept[:i]...), set), kept[i:]
	}
	return append(all, kept...)
}
