package cluster

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/samber/lo"
)

// Space is the Pending pods of one namespace, and those on nodes.
// States share a Space until one of its pods changes, and with it all that has been derived from it.
type Space struct {
	// Siblings are sets of pods that have one controller, set of labels and affinity, and that all have claims or
	// all have none. The sets and their pods are sorted by name. An index of sets costs a fraction of one of pods.
	Siblings [][]*Pod

	derived sync.Map
}

// Derive builds a T once for each Space. build has to depend on nothing but the siblings.
func Derive[T any](s *Space, build func(siblings [][]*Pod) *T) *T {
	key := reflect.TypeFor[T]()
	known, found := s.derived.Load(key)
	if !found {
		known, _ = s.derived.LoadOrStore(key, build(s.Siblings))
	}
	return known.(*T)
}

// Kinds sorts the sets of siblings of one namespace.
type Kinds struct {
	// MayBeStateful have to be looked at pod by pod, to tell their workload.
	MayBeStateful [][]*Pod
	// Stateless are by their controller.
	Stateless map[Workload][][]*Pod
}

// Kinds is derived once.
func (s *Space) Kinds() *Kinds {
	return Derive(s, func(sets [][]*Pod) *Kinds {
		stateful, stateless := lo.FilterReject(sets, func(set []*Pod, _ int) bool { return len(set[0].Claims) > 0 || set[0].DeclaredMember() })
		return &Kinds{stateful, lo.GroupBy(stateless, func(set []*Pod) Workload {
			return Workload{set[0].Namespace, set[0].Controller.Kind, set[0].Controller.Name}
		})}
	})
}

// Spaces returns those of the namespaces that have a pod, by name.
func (s *State) Spaces() map[string]*Space { return s.spaces() }

// Space is empty for a namespace without pods.
func (s *State) Space(namespace string) *Space {
	if space := s.spaces()[namespace]; space != nil {
		return space
	}
	return &Space{}
}

// edits are the sets of siblings that have changed, by namespace.
type edits map[string]struct{ stale, fresh [][]*Pod }

// add takes nil for a set that is new, or gone.
func (e edits) add(namespace string, stale, fresh []*Pod) {
	of := e[namespace]
	if of.fresh = append(of.fresh, fresh); stale != nil {
		of.stale = append(of.stale, stale)
	}
	e[namespace] = of
}

func (e edits) applyTo(spaces map[string]*Space) map[string]*Space {
	if len(e) == 0 {
		return spaces
	}
	next := make(map[string]*Space, len(spaces))
	maps.Copy(next, spaces)
	for namespace, of := range e {
		var before [][]*Pod
		if space := spaces[namespace]; space != nil {
			before = space.Siblings
		}
		if next[namespace] = (&Space{Siblings: exchange(before, of.stale, of.fresh)}); len(next[namespace].Siblings) == 0 {
			delete(next, namespace)
		}
	}
	return next
}

// withoutOrphans looks only into the namespaces that have one.
func (s *State) withoutOrphans(spaces map[string]*Space) map[string]*Space {
	namespaces, all := map[string]bool{}, edits{}
	for _, pods := range s.Orphans {
		for _, pod := range pods {
			namespaces[pod.Namespace] = true
		}
	}
	orphan := func(pod *Pod) bool { return s.Orphans[pod.Node] != nil }
	for namespace := range namespaces {
		for _, set := range spaces[namespace].Siblings {
			if slices.ContainsFunc(set, orphan) {
				all.add(namespace, set, slices.DeleteFunc(slices.Clone(set), orphan))
			}
		}
	}
	return all.applyTo(spaces)
}

func byFirst(a, b []*Pod) int { return byKey(a[0], b[0]) }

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
