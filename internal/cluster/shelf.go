package cluster

import "maps"

// shelf holds one kind, indexed as its events arrive, so that a snapshot costs little for what has not changed.
// Put and Drop report whether a snapshot might now differ. A shelf has no lock.
type shelf[R any] interface {
	Put(R) bool
	// Drop takes a deletion's last word, which may differ from what was put in all but its name.
	Drop(R) bool
	Empty()
}

// mirror is a map. A snapshot costs nothing, and the first change after it copies the map.
type mirror[R any, K comparable, V any] struct {
	// entry is false for an object that is left out.
	entry func(R) (K, V, bool)
	items map[K]V
	// shared is true while a snapshot holds items.
	shared bool
}

func newMirror[R any, K comparable, V any](entry func(R) (K, V, bool)) *mirror[R, K, V] {
	return &mirror[R, K, V]{entry: entry, items: map[K]V{}}
}

func mirrorBy[R any, K comparable](key func(R) K) *mirror[R, K, R] {
	return newMirror(func(r R) (K, R, bool) { return key(r), r, true })
}

func (m *mirror[R, K, V]) Put(r R) bool {
	key, value, kept := m.entry(r)
	if !kept {
		return m.Drop(r)
	}
	m.writable()[key] = value
	return true
}

func (m *mirror[R, K, V]) Drop(r R) bool {
	key, _, _ := m.entry(r)
	_, had := m.items[key]
	if had {
		delete(m.writable(), key)
	}
	return had
}

func (m *mirror[R, K, V]) Empty() { m.items, m.shared = map[K]V{}, false }

func (m *mirror[R, K, V]) writable() map[K]V {
	if m.shared {
		m.items, m.shared = maps.Clone(m.items), false
	}
	return m.items
}

func (m *mirror[R, K, V]) snapshot() map[K]V {
	m.shared = true
	return m.items
}

// pair indexes one kind in two ways. The first has every object.
type pair[R any] struct{ all, other shelf[R] }

func (p pair[R]) Put(r R) bool {
	p.other.Put(r)
	return p.all.Put(r)
}

func (p pair[R]) Drop(r R) bool {
	p.other.Drop(r)
	return p.all.Drop(r)
}

func (p pair[R]) Empty() {
	p.other.Empty()
	p.all.Empty()
}

// fill puts objects that are at hand on a shelf.
func fill[O, R any](to shelf[R], objects []O, reduce func(O) R) {
	for _, o := range objects {
		to.Put(reduce(o))
	}
}

func whole[O any](o O) O { return o }
