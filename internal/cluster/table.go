package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// row is all that the cache keeps of an object: one value, and the key to find it by.
type row[K comparable, V any] struct {
	namespace, name string
	// matters is false for an object that has no bearing on a roll.
	matters bool
	key     K
	value   V
}

func emptyRow[K comparable, V any](meta *metav1.ObjectMeta) *row[K, V] {
	return &row[K, V]{namespace: meta.Namespace, name: meta.Name}
}

func newRow[K comparable, V any](meta *metav1.ObjectMeta, key K, value V) *row[K, V] {
	r := emptyRow[K, V](meta)
	r.matters, r.key, r.value = true, key, value
	return r
}

// rows are sorted by name under each key. The rows of a key are of one namespace, or of none.
type rows[K comparable, V any] map[K][]*row[K, V]

// table files rows as their events arrive. A snapshot costs nothing, and the first change after it copies the keys.
type table[K comparable, V any] struct {
	rows rows[K, V]
	// filed holds the same rows by object, since a deletion's last word may differ from what was filed.
	filed map[types.NamespacedName]*row[K, V]
	// shared is true while a snapshot holds rows.
	shared bool
}

func newTable[K comparable, V any]() *table[K, V] {
	return &table[K, V]{rows: rows[K, V]{}, filed: map[types.NamespacedName]*row[K, V]{}}
}

func (t *table[K, V]) Empty() { *t = *newTable[K, V]() }

func (t *table[K, V]) Drop(old *row[K, V]) bool {
	return t.Put(&row[K, V]{namespace: old.namespace, name: old.name})
}

func (t *table[K, V]) Put(next *row[K, V]) bool {
	id := types.NamespacedName{Namespace: next.namespace, Name: next.name}
	old := t.filed[id]
	if old == nil && !next.matters || old != nil && next.matters && old.key == next.key && reflect.DeepEqual(old.value, next.value) {
		return false
	}
	if t.shared {
		t.rows, t.shared = maps.Clone(t.rows), false
	}
	if old != nil {
		delete(t.filed, id)
		t.rows[old.key] = slices.DeleteFunc(slices.Clone(t.rows[old.key]), func(r *row[K, V]) bool { return r.name == old.name })
		if len(t.rows[old.key]) == 0 {
			delete(t.rows, old.key)
		}
	}
	if next.matters {
		filed := append(slices.Clone(t.rows[next.key]), next)
		slices.SortFunc(filed, func(a, b *row[K, V]) int { return cmp.Compare(a.name, b.name) })
		t.rows[next.key], t.filed[id] = filed, next
	}
	return true
}

func (t *table[K, V]) snapshot() rows[K, V] {
	t.shared = true
	return t.rows
}
