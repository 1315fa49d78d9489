// Package install reads what an installation keeps in its namespace, and puts questions to its service.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"zoneroller/cmd/lookup"
	"zoneroller/internal/leader"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/stored"
	"zoneroller/roller/journal"
)

// Namespace holds one installation's journals, status, orders, settings and Lease.
type Namespace struct {
	Kube kubernetes.Interface
	Name string
}

// SettingsName is the ConfigMap in which the leader publishes its settings.
const SettingsName = "zoneroller-settings"

// ConfigMaps are those of the namespace.
func (n Namespace) ConfigMaps() typedcorev1.ConfigMapInterface {
	return n.Kube.CoreV1().ConfigMaps(n.Name)
}

// Read takes a view, and asks the service nothing.
func (n Namespace) Read(ctx context.Context) (v View, err error) {
	v.Namespace = n.Name
	if v.Groups, err = n.Published(ctx); err != nil {
		return v, err
	}
	v.Seen = v.Groups
	object, err := orders.Fetch(ctx, n.ConfigMaps())
	if err != nil {
		return v, err
	}
	v.Orders, _ = orders.Decode(object) // the roller publishes the trouble as each group's reason
	if v.Leader, err = leader.Current(ctx, n.Kube, n.Name); err != nil {
		return v, err
	}
	// A later release's status says so of each group, which is of more use than an error.
	if v.Settings, err = n.Settings(ctx); errors.Is(err, stored.ErrTooNew) {
		return v, nil
	}
	return v, err
}

// Published returns what the service has written beside each journal.
func (n Namespace) Published(ctx context.Context) ([]status.Group, error) {
	list, err := n.ConfigMaps().List(ctx, metav1.ListOptions{LabelSelector: journal.Selector})
	if err != nil {
		return nil, fmt.Errorf("read the journals: %w", err)
	}
	var groups []status.Group
	for i := range list.Items {
		id, ok := journal.GroupOf(&list.Items[i])
		if !ok {
			continue
		}
		g, err := journal.StatusOf(&list.Items[i])
		switch {
		case errors.Is(err, stored.ErrTooNew):
			g = status.Group{Version: status.Version + 1, ID: id, State: status.Waiting, Reason: reason.JournalTooNew.Because("%v", err).Fix("use that release's command")}
		case err != nil:
			g = status.Group{Version: status.Version, ID: id, State: status.Waiting, Reason: reason.JournalLost.Because("%v", err)}
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b status.Group) int { return cmp.Compare(a.ID, b.ID) })
	return groups, nil
}

// Settings is nil when no service has published any.
func (n Namespace) Settings(ctx context.Context) (published settings.Published, err error) {
	object, err := n.ConfigMaps().Get(ctx, SettingsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err == nil {
		published, err = settings.DecodePublished(object.Data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the service's settings in ConfigMap %s: %w", SettingsName, err)
	}
	return published, nil
}

// PublishSettings reads first, so that a role which could create the ConfigMap but never update it leaves none to go stale.
func (n Namespace) PublishSettings(ctx context.Context, published settings.Published) error {
	data := published.Encode()
	object, err := n.ConfigMaps().Get(ctx, SettingsName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: SettingsName}, Data: data}
		_, err = n.ConfigMaps().Create(ctx, object, metav1.CreateOptions{})
	case err == nil && !maps.Equal(object.Data, data):
		object.Data = data
		_, err = n.ConfigMaps().Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}

// Nodes lists the cluster's, which orders name.
func (n Namespace) Nodes(ctx context.Context) (lookup.Nodes, error) {
	list, err := n.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the nodes: %w", err)
	}
	return lo.ToSlicePtr(list.Items), nil
}
