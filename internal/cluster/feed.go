package cluster

import (
	"context"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// pageSize is kubectl's.
const pageSize = 500

// listWatcher is the part of a typed client that a reflector needs.
type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type object interface {
	runtime.Object
	metav1.Object
}

// feed is a reflector's store. It puts what reduce makes of each object on a shelf, so that no second index is kept.
type feed[O object, R any] struct {
	cache  *Cache
	reduce func(O) R
	shelf  shelf[R]
	filled func()
	// unwatched is guarded by the cache's lock.
	unwatched bool
}

// follow keeps a shelf current until ctx ends, and never holds more than a page of objects whole.
// The channel is closed once the shelf has been filled.
func follow[L runtime.Object, O object, R any](ctx context.Context, c *Cache, api listWatcher[L], reduce func(O) R, to shelf[R]) <-chan struct{} {
	filled := make(chan struct{})
	f := &feed[O, R]{cache: c, reduce: reduce, shelf: to, filled: sync.OnceFunc(func() { close(filled) })}
	var example O
	go cache.NewReflector(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return f.list(ctx, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return api.List(ctx, options)
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := api.Watch(ctx, options)
			f.setWatched(err == nil && options.SendInitialEvents == nil) // a streamed list is current once it is complete
			if err != nil {
				return nil, err
			}
			return endingWatch{w, func() { f.setWatched(false) }}, nil
		},
	}, c.client), example, f, 0).RunWithContext(ctx)
	return filled
}

func (f *feed[O, R]) setWatched(watched bool) {
	c := f.cache
	c.change(func() bool {
		if f.unwatched == watched {
			f.unwatched, c.unwatched = !watched, c.unwatched+lo.Ternary(watched, -1, 1)
		}
		return c.missed && c.unwatched == 0
	})
}

// endingWatch tells of its end, for whatever cause, since the reflector stops every watch that it is done with.
type endingWatch struct {
	watch.Interface
	ended func()
}

func (w endingWatch) Stop() {
	w.ended()
	w.Interface.Stop()
}

// list serves where the API server cannot stream. The reflector's own request would be answered in one piece,
// and take ten times the memory of the cache. Asking for the latest version is what makes the server send pages.
func (f *feed[O, R]) list(ctx context.Context, ask pager.ListPageFunc) (runtime.Object, error) {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := ask(ctx, options)
		if err != nil {
			return nil, err
		}
		position, _ := meta.ListAccessor(page) // It does not fail for a typed list.
		reduced := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
		// Each item is copied, so that what is kept of it does not keep the page.
		return reduced, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			reduced.Items = append(reduced.Items, f.listed(item.(O)))
			return nil
		})
	}}
	all, _, err := pages.List(ctx, metav1.ListOptions{})
	return all, err
}

// Transformer reduces the objects of a streamed list as they come.
func (f *feed[O, R]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		if whole, ok := item.(O); ok {
			return f.listed(whole), nil
		}
		return item, nil
	}
}

func (f *feed[O, R]) Add(item any) error { return f.Update(item) }
func (f *feed[O, R]) Resync() error      { return nil }

func (f *feed[O, R]) Update(item any) error {
	reduced := f.reduce(item.(O))
	f.cache.change(func() bool { return f.shelf.Put(reduced) })
	return nil
}

func (f *feed[O, R]) Delete(item any) error {
	reduced := f.reduce(item.(O))
	f.cache.change(func() bool { return f.shelf.Drop(reduced) })
	return nil
}

func (f *feed[O, R]) Replace(items []any, _ string) error {
	f.cache.change(func() bool {
		f.shelf.Empty()
		for _, item := range items {
			f.shelf.Put(item.(*listed[R]).reduced)
		}
		return true
	})
	f.setWatched(true)
	f.filled()
	return nil
}

// listed is a reduced object until its list is complete.
type listed[R any] struct {
	namespace, name string
	reduced         R
}

func (f *feed[O, R]) listed(whole O) *listed[R] {
	return &listed[R]{whole.GetNamespace(), whole.GetName(), f.reduce(whole)}
}

func (l *listed[R]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: l.namespace, Name: l.name}
}

func (*listed[R]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *listed[R]) DeepCopyObject() runtime.Object { return l }
