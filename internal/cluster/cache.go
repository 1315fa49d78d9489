package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Cache follows the cluster through informers.
type Cache struct {
	pods                                                     *podTable
	nodes, namespaces, claims, volumes, classes              cache.Store
	csiNodes, attachments, budgets, daemonSets, statefulSets cache.Store
	replicaSets                                              *table[ownerKey, replicaSet]
	deployments                                              *table[ownerKey, deployment]
	services                                                 *table[types.NamespacedName, Service]
	mutators, validators                                     *table[struct{}, admitters]
	scales                                                   *scales

	mu sync.Mutex
	// written holds nodes as this process last wrote them, until the informer has caught up.
	written map[string]*corev1.Node
	// seen outlasts the pods that it tells of.
	seen sightings
}

// Watch returns once the cache is filled, and keeps it current until ctx ends. It calls changed on every event.
// It keeps asking for a kind that it may not read, so check the rights first.
func Watch(ctx context.Context, client kubernetes.Interface, changed func()) (*Cache, error) {
	var synced []cache.DoneChecker
	handle := func(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) cache.Store {
		// This fails only for an informer that has stopped.
		registration, _ := informer.AddEventHandler(handler)
		synced = append(synced, registration.HasSyncedChecker())
		go informer.RunWithContext(ctx)
		return informer.GetStore()
	}
	follow := func(informer cache.SharedIndexInformer) cache.Store { return handle(informer, OnChange(changed)) }
	core, storage, apps, admission := client.CoreV1(), client.StorageV1(), client.AppsV1(), client.AdmissionregistrationV1()
	c := &Cache{
		pods:         newPodTable(changed),
		nodes:        follow(newInformer(client, core.Nodes(), trimNode)),
		namespaces:   follow(newInformer(client, core.Namespaces(), trimNamespace)),
		claims:       follow(newInformer(client, core.PersistentVolumeClaims(""), trimClaim)),
		volumes:      follow(newInformer(client, core.PersistentVolumes(), trimVolume)),
		classes:      follow(newInformer(client, storage.StorageClasses(), trimClass)),
		csiNodes:     follow(newInformer(client, storage.CSINodes(), trimCSINode)),
		attachments:  follow(newInformer(client, storage.VolumeAttachments(), trimAttachment)),
		budgets:      follow(newInformer(client, client.PolicyV1().PodDisruptionBudgets(""), trimBudget)),
		daemonSets:   follow(newInformer(client, apps.DaemonSets(""), trimDaemonSet)),
		statefulSets: follow(newInformer(client, apps.StatefulSets(""), newStatefulSet)),
		replicaSets:  newTable[ownerKey, replicaSet](changed),
		deployments:  newTable[ownerKey, deployment](changed),
		services:     newTable[types.NamespacedName, Service](changed),
		mutators:     newTable[struct{}, admitters](changed),
		validators:   newTable[struct{}, admitters](changed),
		scales:       newScales(client, changed),
		written:      map[string]*corev1.Node{},
	}
	handle(newInformer(client, core.Pods(""), newTrimmer().trim), c.pods)
	handle(newInformer(client, apps.ReplicaSets(""), replicaSetRow), c.replicaSets)
	handle(newInformer(client, apps.Deployments(""), deploymentRow), c.deployments)
	handle(newInformer(client, core.Services(""), serviceRow), c.services)
	handle(newInformer(client, admission.MutatingWebhookConfigurations(), mutatorRow), c.mutators)
	handle(newInformer(client, admission.ValidatingWebhookConfigurations(), validatorRow), c.validators)
	if !cache.WaitFor(ctx, "", synced...) {
		return nil, fmt.Errorf("read the cluster: %w", context.Cause(ctx))
	}
	return c, nil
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
	trimNode(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written[node.Name] = node
}

// State takes a snapshot.
func (c *Cache) State() *State {
	s := newState(c.pods.snapshot(), Objects{
		Nodes:       c.currentNodes(),
		Namespaces:  list[*corev1.Namespace](c.namespaces),
		Claims:      list[*corev1.PersistentVolumeClaim](c.claims),
		Volumes:     list[*corev1.PersistentVolume](c.volumes),
		Classes:     list[*storagev1.StorageClass](c.classes),
		CSINodes:    list[*storagev1.CSINode](c.csiNodes),
		Attachments: list[*storagev1.VolumeAttachment](c.attachments),
		DaemonSets:  list[*appsv1.DaemonSet](c.daemonSets),
	})
	s.addBudgets(list[*budget](c.budgets))
	s.addStatefulSets(list[*statefulSet](c.statefulSets))
	s.scales = c.scales.snapshot()
	s.replicaSets, s.deployments = c.replicaSets.snapshot(), c.deployments.snapshot()
	s.services = c.services.snapshot()
	s.webhooks = slices.Concat(c.mutators.snapshot()[struct{}{}], c.validators.snapshot()[struct{}{}])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = c.seen.note(s)
	s.sightings = c.seen
	return s
}

func (c *Cache) currentNodes() []*corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes, ahead := list[*corev1.Node](c.nodes), map[string]*corev1.Node{}
	for i, node := range nodes {
		if own := c.written[node.Name]; own != nil && Newer(own.ResourceVersion, node.ResourceVersion) {
			nodes[i], ahead[node.Name] = own, own
		}
	}
	c.written = ahead
	return nodes
}

// Newer compares two resource versions of one kind of object.
func Newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}

func list[T any](store cache.Store) []T {
	items := store.List()
	typed := make([]T, len(items))
	for i, item := range items {
		typed[i] = item.(T)
	}
	return typed
}
