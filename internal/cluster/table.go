package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// row is all that an informer keeps of an object: one value, and the key to find it by.
type row[K comparable, V any] struct {
	namespace, name, version string
	// matters is false for an object that has no bearing on a roll.
	matters bool
	key     K
	value   V
}

func emptyRow[K comparable, V any](meta *metav1.ObjectMeta) *row[K, V] {
	return &row[K, V]{namespace: meta.Namespace, name: meta.Name, version: meta.ResourceVersion}
}

func newRow[K comparable, V any](meta *metav1.ObjectMeta, key K, value V) *row[K, V] {
	r := emptyRow[K, V](meta)
	r.matters, r.key, r.value = true, key, value
	return r
}

// GetObjectMeta lets an informer store the row.
func (r *row[K, V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.namespace, Name: r.name, ResourceVersion: r.version}
}

// rows are sorted by name under each key. A key stays within one namespace.
type rows[K comparable, V any] map[K][]*row[K, V]

// table files rows as their events arrive. A snapshot costs nothing, and the first change after it copies the keys.
type table[K comparable, V any] struct {
	changed func()

	mu   sync.Mutex
	rows rows[K, V]
	// filed holds the same rows by object, since a deletion's last word may differ from what was filed.
	filed map[types.NamespacedName]*row[K, V]
	// shared is true while a snapshot holds rows.
	shared bool
}

func newTable[K comparable, V any](changed func()) *table[K, V] {
	return &table[K, V]{changed: changed, rows: rows[K, V]{}, filed: map[types.NamespacedName]*row[K, V]{}}
}

// rowsOf files objects that are at hand.
func rowsOf[T any, K comparable, V any](objects []T, reduce func(T) *row[K, V]) rows[K, V] {
	t := newTable[K, V](func() {})
	for _, object := range objects {
		t.OnAdd(reduce(object), true)
	}
	return t.snapshot()
}

func (t *table[K, V]) OnAdd(added any, _ bool) { t.put(added.(*row[K, V])) }
func (t *table[K, V]) OnUpdate(_, next any)    { t.put(next.(*row[K, V])) }

func (t *table[K, V]) OnDelete(old any) {
	if missed, ok := old.(cache.DeletedFinalStateUnknown); ok {
		old = missed.Obj
	}
	if r, ok := old.(*row[K, V]); ok {
		t.put(&row[K, V]{namespace: r.namespace, name: r.name})
	}
}

func (t *table[K, V]) put(next *row[K, V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := types.NamespacedName{Namespace: next.namespace, Name: next.name}
	old := t.filed[id]
	if old == nil && !next.matters || old != nil && next.matters && old.key == next.key && reflect.DeepEqual(old.value, next.value) {
		return
	}
	defer t.changed()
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
}

func (t *table[K, V]) snapshot() rows[K, V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shared = true
	return t.rows
}
