package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// pageSize is kubectl's.
const pageSize = 500

// listWatcher is the part of a typed client that an informer needs.
type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newInformer stores what reduce makes of each object, and never holds more than a page of them whole.
func newInformer[L, O runtime.Object, R metav1.ObjectMetaAccessor](
	client kubernetes.Interface, api listWatcher[L], reduce func(O) R,
) cache.SharedIndexInformer {
	var example O
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listReduced(ctx, api, reduce)
		},
		WatchFuncWithContext: api.Watch,
	}, client), example, 0, nil)
	// This fails only for an informer that has been started.
	_ = informer.SetTransform(func(object any) (any, error) {
		switch o := object.(type) {
		case listed:
			return o.ObjectMetaAccessor, nil
		case O:
			return reduce(o), nil
		}
		return object, nil
	})
	return informer
}

// listReduced serves where the API server cannot stream a list. The informer's own request would be answered in one
// piece, and take ten times the memory of the cache. Asking for the latest version is what makes the server send pages.
func listReduced[L, O runtime.Object, R metav1.ObjectMetaAccessor](
	ctx context.Context, api listWatcher[L], reduce func(O) R,
) (runtime.Object, error) {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := api.List(ctx, options)
		if err != nil {
			return nil, err
		}
		position, _ := meta.ListAccessor(page) // It does not fail for a typed list.
		reduced := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
		// Each item is copied, so that what is kept of it does not keep the page.
		return reduced, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			reduced.Items = append(reduced.Items, listed{reduce(item.(O))})
			return nil
		})
	}}
	all, _, err := pages.List(ctx, metav1.ListOptions{})
	return all, err
}

// listed lets a reduced object be the item of a list.
type listed struct{ metav1.ObjectMetaAccessor }

func (listed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l listed) DeepCopyObject() runtime.Object { return l }
