package cluster

import (
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// store has a shelf for each kind. It is not safe for concurrent use, but its snapshots are.
type store struct {
	pods                 *podTable
	nodes                *nodeTable
	budgets              *budgetTable
	namespaces           *mirror[*corev1.Namespace, string, *corev1.Namespace]
	claims               *mirror[*corev1.PersistentVolumeClaim, types.NamespacedName, *corev1.PersistentVolumeClaim]
	volumes, onHost      *mirror[*corev1.PersistentVolume, string, *corev1.PersistentVolume]
	classes              *mirror[*storagev1.StorageClass, string, *storagev1.StorageClass]
	drivers              *mirror[*storagev1.CSINode, types.NodeName, []storagev1.CSINodeDriver]
	daemons              *mirror[*Pod, types.NamespacedName, *Pod]
	statefulSets         *mirror[*statefulSet, types.NamespacedName, *statefulSet]
	plainSets            *mirror[*statefulSet, types.NamespacedName, *appsv1.StatefulSet]
	attachments          *table[types.NodeName, *storagev1.VolumeAttachment]
	replicaSets          *table[ownerKey, replicaSet]
	deployments          *table[ownerKey, deployment]
	services             *table[types.NamespacedName, Service]
	mutators, validators *table[struct{}, admitters]
	// seen outlasts the pods that it tells of.
	seen sightings
}

func newStore() *store {
	return &store{
		pods:       newPodTable(),
		nodes:      &nodeTable{},
		budgets:    newBudgetTable(),
		namespaces: mirrorBy((*corev1.Namespace).GetName),
		claims:     mirrorBy(keyOf[*corev1.PersistentVolumeClaim]),
		volumes:    mirrorBy((*corev1.PersistentVolume).GetName),
		onHost: newMirror(func(v *corev1.PersistentVolume) (string, *corev1.PersistentVolume, bool) {
			return v.Name, v, v.Spec.HostPath != nil || v.Spec.Local != nil
		}),
		classes: mirrorBy((*storagev1.StorageClass).GetName),
		drivers: newMirror(func(n *storagev1.CSINode) (types.NodeName, []storagev1.CSINodeDriver, bool) {
			return types.NodeName(n.Name), n.Spec.Drivers, true
		}),
		daemons:      newMirror(func(p *Pod) (types.NamespacedName, *Pod, bool) { return p.Key(), p, !p.Terminating() }),
		statefulSets: mirrorBy(keyOf[*statefulSet]),
		plainSets: newMirror(func(set *statefulSet) (types.NamespacedName, *appsv1.StatefulSet, bool) {
			return keyOf(set), set.StatefulSet, true
		}),
		attachments: newTable[types.NodeName, *storagev1.VolumeAttachment](),
		replicaSets: newTable[ownerKey, replicaSet](),
		deployments: newTable[ownerKey, deployment](),
		services:    newTable[types.NamespacedName, Service](),
		mutators:    newTable[struct{}, admitters](),
		validators:  newTable[struct{}, admitters](),
	}
}

func (st *store) volumeShelves() shelf[*corev1.PersistentVolume] {
	return pair[*corev1.PersistentVolume]{st.volumes, st.onHost}
}

func (st *store) setShelves() shelf[*statefulSet] {
	return pair[*statefulSet]{st.statefulSets, st.plainSets}
}

// snapshot costs as much as the nodes, and the workloads that have changed since the last.
func (st *store) snapshot() *State {
	byNode, spaces := st.pods.snapshot()
	s := &State{
		Pending:      byNode[""],
		Released:     byNode[released],
		Daemons:      slices.SortedFunc(maps.Values(st.daemons.items), byKey),
		Namespaces:   st.namespaces.snapshot(),
		Claims:       st.claims.snapshot(),
		Volumes:      st.volumes.snapshot(),
		Classes:      st.classes.snapshot(),
		StatefulSets: st.plainSets.snapshot(),
		statefulSets: st.statefulSets.snapshot(),
		replicaSets:  st.replicaSets.snapshot(),
		deployments:  st.deployments.snapshot(),
		services:     st.services.snapshot(),
		webhooks:     slices.Concat(st.mutators.rows[struct{}{}], st.validators.rows[struct{}{}]),
	}
	s.Budgets, s.budgets = st.budgets.snapshot()
	s.Nodes, s.places = st.nodes.snapshot()
	for _, n := range s.Nodes {
		n.Pods, n.Drivers = byNode[n.Name], st.drivers.items[n.Name]
		for _, attachment := range st.attachments.rows[n.Name] {
			n.Attachments = append(n.Attachments, attachment.value)
		}
	}
	s.Orphans = podsByNode{}
	for node, pods := range byNode {
		if node != "" && node != released && s.Node(node) == nil {
			s.Orphans[node] = pods
		}
	}
	s.byZone = sync.OnceValue(func() map[Zone][]*Node { return lo.GroupBy(s.Nodes, func(n *Node) Zone { return n.Zone }) })
	s.spaces = sync.OnceValue(func() map[string]*Space { return s.withoutOrphans(spaces) })
	s.ailing = slices.Collect(maps.Keys(st.pods.ailing))
	st.seen = st.seen.note(s, st.onHost.items)
	s.sightings = st.seen
	return s
}

func attachmentRow(a *storagev1.VolumeAttachment) *row[types.NodeName, *storagev1.VolumeAttachment] {
	return newRow(&a.ObjectMeta, types.NodeName(a.Spec.NodeName), a)
}

// daemonOf is terminating if its DaemonSet is.
func daemonOf(set *appsv1.DaemonSet) *Pod {
	pod := podOf(&set.Spec.Template)
	pod.Namespace, pod.Name, pod.DeletionTimestamp = set.Namespace, set.Name, set.DeletionTimestamp
	pod.Controller = Controller{appsV1, "DaemonSet", set.Name}
	return pod
}
