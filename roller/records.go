package roller

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"zoneroller/drain"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/stored"
)

// watchRecords follows the roller's ConfigMaps, to notice new orders and anyone else's hand in a journal.
func (r *Roller) watchRecords(ctx context.Context) error {
	namespace := r.Settings.Namespace
	client := r.Kube.CoreV1().ConfigMaps(namespace)
	r.orders.client = client
	r.orders.touched.Store(true)

	factory := informers.NewSharedInformerFactoryWithOptions(r.Kube, 0, informers.WithNamespace(namespace),
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = stored.Label }))
	records := factory.Core().V1().ConfigMaps()
	_, err := records.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			name, _ := cache.DeletionHandlingObjectToName(object)
			return name.Name == orders.Name
		},
		Handler: cluster.OnChange(func() {
			r.orders.touched.Store(true)
			r.prompted.Raise()
		}),
	})
	if err != nil {
		return fmt.Errorf("watch the orders: %w", err)
	}
	factory.StartWithContext(ctx)
	r.Journals = newConfigMaps(client, func() []*corev1.ConfigMap {
		return lo.Must(records.Lister().List(labels.Everything())) // a lister's List has no way to fail
	}, r.Leader)
	return nil
}

// orderBook holds the standing orders. They are always read live, and the informer only says when.
type orderBook struct {
	// client is nil without a cluster, where there are no orders.
	client  typedcorev1.ConfigMapInterface
	touched atomic.Bool

	version  string
	standing orders.Orders
	trouble  error
}

func (b *orderBook) refreshIfTouched(ctx context.Context) error {
	if !b.touched.Load() {
		return nil
	}
	_, err := b.refresh(ctx)
	return err
}

// verify fails unless the orders are known to be unchanged. It may be called from any goroutine.
func (b *orderBook) verify(ctx context.Context, version string) error {
	object, err := orders.Fetch(ctx, b.client)
	if err == nil && lo.FromPtr(object).ResourceVersion != version {
		return drain.ErrStale
	}
	return err
}

func (b *orderBook) refresh(ctx context.Context) (changed bool, err error) {
	if b.client == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	b.touched.Store(false)
	object, err := orders.Fetch(ctx, b.client)
	if err != nil {
		b.touched.Store(true)
		return false, err
	}
	version := lo.FromPtr(object).ResourceVersion
	changed, b.version = version != b.version, version
	b.standing, b.trouble = orders.Decode(object)
	return changed, nil
}
