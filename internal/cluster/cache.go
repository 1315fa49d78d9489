package cluster

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Cache follows the cluster through a watch of each kind.
type Cache struct {
	client  kubernetes.Interface
	changed func()
	scales  *scales
	trimmer *trimmer

	mu    sync.Mutex
	store *store
	// unwatched counts the feeds that have no watch open, and missed is set once a State has said so.
	unwatched int
	missed    bool
}

// Watch returns once the cache is filled, and keeps it current until ctx ends. It calls changed on every event that matters.
// It keeps asking for a kind that it may not read, so check the rights first.
func Watch(ctx context.Context, client kubernetes.Interface, changed func()) (*Cache, error) {
	st := newStore()
	c := &Cache{client: client, changed: changed, scales: newScales(client, changed), trimmer: newTrimmer(), store: st}
	core, storage, apps, admission := client.CoreV1(), client.StorageV1(), client.AppsV1(), client.AdmissionregistrationV1()
	attachment := func(a *storagev1.VolumeAttachment) *row[types.NodeName, *storagev1.VolumeAttachment] {
		return attachmentRow(trimAttachment(a))
	}
	for _, filled := range []<-chan struct{}{
		follow(ctx, c, core.Pods(""), c.trimmer.pod, st.pods),
		follow(ctx, c, core.Nodes(), c.trimmer.node, st.nodes),
		follow(ctx, c, core.Namespaces(), trimNamespace, st.namespaces),
		follow(ctx, c, core.PersistentVolumeClaims(""), trimClaim, st.claims),
		follow(ctx, c, core.PersistentVolumes(), trimVolume, st.volumeShelves()),
		follow(ctx, c, core.Services(""), serviceRow, st.services),
		follow(ctx, c, storage.StorageClasses(), trimClass, st.classes),
		follow(ctx, c, storage.CSINodes(), whole[*storagev1.CSINode], st.drivers),
		follow(ctx, c, storage.VolumeAttachments(), attachment, st.attachments),
		follow(ctx, c, client.PolicyV1().PodDisruptionBudgets(""), trimBudget, st.budgets),
		follow(ctx, c, apps.DaemonSets(""), daemonOf, st.daemons),
		follow(ctx, c, apps.StatefulSets(""), newStatefulSet, st.setShelves()),
		follow(ctx, c, apps.ReplicaSets(""), replicaSetRow, st.replicaSets),
		follow(ctx, c, apps.Deployments(""), deploymentRow, st.deployments),
		follow(ctx, c, admission.MutatingWebhookConfigurations(), mutatorRow, st.mutators),
		follow(ctx, c, admission.ValidatingWebhookConfigurations(), validatorRow, st.validators),
	} {
		select {
		case <-filled:
		case <-ctx.Done():
			return nil, fmt.Errorf("read the cluster: %w", context.Cause(ctx))
		}
	}
	return c, nil
}

// change runs an edit of the store, which reports whether it made a difference.
func (c *Cache) change(edit func() bool) {
	c.mu.Lock()
	matters := edit()
	c.mu.Unlock()
	if matters {
		c.changed()
	}
}

// OnChange calls changed for every kind of event.
func OnChange(changed func()) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	}
}

// Wrote makes the next State show a node that this process has just patched.
func (c *Cache) Wrote(node *corev1.Node) {
	trimmed := c.trimmer.node(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.nodes.wrote(trimmed)
}

// State takes a snapshot.
func (c *Cache) State() *State {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.store.snapshot()
	c.missed = c.unwatched > 0
	s.scales, s.Stale = c.scales.snapshot(), c.missed
	return s
}

// Newer compares two resource versions of one kind of object.
func Newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
