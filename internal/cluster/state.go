// Package cluster keeps a small copy of the cluster, and hands out indexed snapshots of it.
package cluster

import (
	"cmp"
	"slices"
	"sync"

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
	// Budgets are by namespace.
	Budgets map[string][]*policyv1.PodDisruptionBudget
	// Denied is always empty.
	Denied []string

	budgets      map[string]*budgetIndex
	statefulSets map[types.NamespacedName]*statefulSet
	replicaSets  rows[ownerKey, replicaSet]
	deployments  rows[ownerKey, deployment]
	services     rows[types.NamespacedName, Service]
	webhooks     []*row[struct{}, admitters]
	sightings    sightings
	byZone       func() map[Zone][]*Node
	scales       map[family]Size
	siblings     func() [][]*Pod
	byName       map[types.NodeName]*Node
	byMachine    map[Machine]*Node
}

// NewState indexes the objects.
func NewState(o Objects) *State {
	pods := newPodTable(func() {})
	for _, pod := range o.Pods {
		pods.replace(nil, pod)
	}
	s := newState(pods.snapshot(), o)
	s.addBudgets(lo.Map(o.Budgets, func(b *policyv1.PodDisruptionBudget, _ int) *budget { return newBudget(b) }))
	s.addStatefulSets(lo.Map(o.StatefulSets, func(set *appsv1.StatefulSet, _ int) *statefulSet { return newStatefulSet(set) }))
	s.replicaSets, s.deployments = rowsOf(o.ReplicaSets, replicaSetRow), rowsOf(o.Deployments, deploymentRow)
	s.services, s.webhooks = rowsOf(o.Services, serviceRow), rowsOf(o.Mutators, mutatorRow)[struct{}{}]
	s.sightings = sightings{}.note(s)
	return s
}

func newState(pods filedPods, o Objects) *State {
	s := &State{
		Pending:    pods.byNode[""],
		Released:   pods.byNode[released],
		Namespaces: index(o.Namespaces, (*corev1.Namespace).GetName),
		Claims:     index(o.Claims, keyOf),
		Volumes:    index(o.Volumes, (*corev1.PersistentVolume).GetName),
		Classes:    index(o.Classes, (*storagev1.StorageClass).GetName),
	}
	s.addNodes(o)
	for _, n := range s.Nodes {
		n.Pods = pods.byNode[n.Name]
	}
	s.Orphans = lo.OmitBy(pods.byNode, func(node types.NodeName, _ []*Pod) bool {
		return node == "" || node == released || s.byName[node] != nil
	})
	s.siblings = sync.OnceValue(func() [][]*Pod { return s.sortSiblings(pods.siblings) })
	for _, set := range o.DaemonSets {
		if set.DeletionTimestamp == nil {
			s.Daemons = append(s.Daemons, daemonOf(set))
		}
	}
	slices.SortFunc(s.Daemons, byKey)
	return s
}

// Node returns nil for an unknown name.
func (s *State) Node(name types.NodeName) *Node { return s.byName[name] }

// NodesIn returns those of a zone, by name.
func (s *State) NodesIn(zone Zone) []*Node { return s.byZone()[zone] }

// NodeOf returns nil for a machine that has not joined.
func (s *State) NodeOf(machine Machine) *Node { return s.byMachine[machine] }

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

func (s *State) addNodes(o Objects) {
	for _, node := range o.Nodes {
		s.Nodes = append(s.Nodes, NewNode(node))
	}
	slices.SortFunc(s.Nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	s.byName = index(s.Nodes, func(n *Node) types.NodeName { return n.Name })
	s.byMachine = index(s.Nodes, func(n *Node) Machine { return MachineOf(n.Object.Spec.ProviderID) })
	delete(s.byMachine, "")
	s.byZone = sync.OnceValue(func() map[Zone][]*Node { return lo.GroupBy(s.Nodes, func(n *Node) Zone { return n.Zone }) })
	for _, csi := range o.CSINodes {
		if n := s.byName[types.NodeName(csi.Name)]; n != nil {
			n.Drivers = csi.Spec.Drivers
		}
	}
	for _, attachment := range o.Attachments {
		if n := s.byName[types.NodeName(attachment.Spec.NodeName)]; n != nil {
			n.Attachments = append(n.Attachments, attachment)
		}
	}
}

func (s *State) addStatefulSets(sets []*statefulSet) {
	s.statefulSets = index(sets, keyOf)
	s.StatefulSets = lo.MapValues(s.statefulSets, func(set *statefulSet, _ types.NamespacedName) *appsv1.StatefulSet { return set.StatefulSet })
}

func daemonOf(set *appsv1.DaemonSet) *Pod {
	pod := podOf(&set.Spec.Template)
	pod.Namespace, pod.Name = set.Namespace, set.Name
	pod.Controller = Controller{appsV1, "DaemonSet", set.Name}
	return pod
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

func index[K comparable, V any](values []V, key func(V) K) map[K]V {
	m := make(map[K]V, len(values))
	for _, v := range values {
		m[key(v)] = v
	}
	return m
}
