// Package cluster keeps a small copy of the cluster, and hands out indexed snapshots of it.
package cluster

import (
	"cmp"

	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Objects are the parts of a State, in any order.
type Objects struct {
	Nodes        []*corev1.Node
	Pods         []*Pod
	Namespaces   []*corev1.Namespace
	Claims       []*corev1.PersistentVolumeClaim
	Volumes      []*corev1.PersistentVolume
	Classes      []*storagev1.StorageClass
	CSINodes     []*storagev1.CSINode
	Attachments  []*storagev1.VolumeAttachment
	Budgets      []*policyv1.PodDisruptionBudget
	DaemonSets   []*appsv1.DaemonSet
	StatefulSets []*appsv1.StatefulSet
	ReplicaSets  []*appsv1.ReplicaSet
	Deployments  []*appsv1.Deployment
	Services     []*corev1.Service
	Mutators     []*admissionv1.MutatingWebhookConfiguration
}

// State is the cluster at one moment. Nothing in it may be changed.
type State struct {
	// Stale is true while some kind has no watch, and so may have changed unseen.
	Stale bool
	// Nodes are sorted by name.
	Nodes []*Node
	// Pending pods have no node, and are neither finished nor terminating. They are sorted like a node's.
	Pending []*Pod
	// Released pods have a Release, and are not terminating. They are sorted like a node's.
	Released []*Pod
	// Orphans have outlived their node, and are in no other list.
	Orphans map[types.NodeName][]*Pod
	// Daemons holds, for each DaemonSet, the pod that it would start on a new node.
	Daemons      []*Pod
	Namespaces   map[string]*corev1.Namespace
	Claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes      map[string]*corev1.PersistentVolume
	Classes      map[string]*storagev1.StorageClass
	StatefulSets map[types.NamespacedName]*appsv1.StatefulSet
	// Budgets are by namespace, in no order.
	Budgets map[string][]*policyv1.PodDisruptionBudget

	budgets      map[string]*budgetIndex
	statefulSets map[types.NamespacedName]*statefulSet
	replicaSets  rows[ownerKey, replicaSet]
	deployments  rows[ownerKey, deployment]
	services     rows[types.NamespacedName, Service]
	webhooks     []*row[struct{}, admitters]
	sightings    sightings
	byZone       func() map[Zone][]*Node
	scales       map[family]Size
	spaces       func() map[string]*Space
	ailing       []*Pod
	places       *places
}

// NewState indexes the objects.
func NewState(o Objects) *State {
	st := newStore()
	for _, pod := range o.Pods {
		st.pods.add(pod)
	}
	fill(st.nodes, o.Nodes, NewNode)
	fill(st.namespaces, o.Namespaces, whole)
	fill(st.claims, o.Claims, whole)
	fill(st.volumeShelves(), o.Volumes, whole)
	fill(st.classes, o.Classes, whole)
	fill(st.drivers, o.CSINodes, whole)
	fill(st.attachments, o.Attachments, attachmentRow)
	fill(st.budgets, o.Budgets, newBudget)
	fill(st.daemons, o.DaemonSets, daemonOf)
	fill(st.setShelves(), o.StatefulSets, newStatefulSet)
	fill(st.replicaSets, o.ReplicaSets, replicaSetRow)
	fill(st.deployments, o.Deployments, deploymentRow)
	fill(st.services, o.Services, serviceRow)
	fill(st.mutators, o.Mutators, mutatorRow)
	return st.snapshot()
}

// Node returns nil for an unknown name.
func (s *State) Node(name types.NodeName) *Node {
	if i, found := s.Place(name); found {
		return s.Nodes[i]
	}
	return nil
}

// Place is a node's index in Nodes, which spares others a map of their own.
func (s *State) Place(name types.NodeName) (int, bool) {
	i, found := s.places.byName[name]
	return i, found
}

// NodesIn returns those of a zone, by name.
func (s *State) NodesIn(zone Zone) []*Node { return s.byZone()[zone] }

// NodeOf returns nil for a machine that has not joined.
func (s *State) NodeOf(machine Machine) *Node {
	if i, found := s.places.byMachine[machine]; found {
		return s.Nodes[i]
	}
	return nil
}

// Ailing returns, in no order, the pods on nodes that are not Ready, or have failed at some time.
func (s *State) Ailing() []*Pod {
	return lo.Filter(s.ailing, func(pod *Pod, _ int) bool { return s.Orphans[pod.Node] == nil })
}

// Claim returns nil for a claim that does not exist.
func (s *State) Claim(pod *Pod, claim Claim) *corev1.PersistentVolumeClaim {
	return s.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: claim.Name}]
}

// Volume returns nil for a claim that is not bound.
func (s *State) Volume(pod *Pod, claim Claim) *corev1.PersistentVolume {
	if c := s.Claim(pod, claim); c != nil {
		return s.Volumes[c.Spec.VolumeName]
	}
	return nil
}

func byKey(a, b *Pod) int {
	if a.Namespace != b.Namespace {
		return cmp.Compare(a.Namespace, b.Namespace)
	}
	return cmp.Compare(a.Name, b.Name)
}

func keyOf[T interface {
	GetNamespace() string
	GetName() string
}](object T) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
