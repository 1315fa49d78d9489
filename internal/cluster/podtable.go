package cluster

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podsByNode holds each node's pods in order, and the Pending ones under the empty name.
type podsByNode = map[types.NodeName][]*Pod

// released is no valid node name. The released pods are filed under it as well as under their node.
const released types.NodeName = "/released"

// likeness is equal for siblings. It compares labels and affinity by address, since the trimmer has replicas share them.
type likeness struct {
	family
	labels    uintptr
	affinity  *corev1.Affinity
	hasClaims bool
}

func likenessOf(pod *Pod) likeness {
	return likeness{family{pod.Namespace, pod.Controller}, reflect.ValueOf(pod.Labels).Pointer(), pod.Affinity, len(pod.Claims) > 0}
}

// podTable files pods by node and by likeness. It needs no index by name, since a pod has one node for life.
type podTable struct {
	byNode   filing[types.NodeName]
	siblings filing[likeness]
	// ailing holds the pods that are not Ready, or have failed at some time.
	ailing map[*Pod]bool
	// spaces are the last snapshot's.
	spaces map[string]*Space
}

func newPodTable() *podTable {
	return &podTable{byNode: newFiling[types.NodeName](), siblings: newFiling[likeness](), ailing: map[*Pod]bool{}}
}

func (t *podTable) Empty() { *t = *newPodTable() }

func (t *podTable) Put(pod *Pod) bool {
	t.Drop(pod)
	t.add(pod)
	return true
}

func (t *podTable) add(pod *Pod) {
	if !pod.Finished && (pod.Node != "" || !pod.Terminating()) {
		t.byNode.insert(pod.Node, pod)
		t.siblings.insert(likenessOf(pod), pod)
		if pod.Node != "" && (!pod.Ready || pod.Failures != nil) {
			t.ailing[pod] = true
		}
	}
	if pod.Release != nil && !pod.Terminating() {
		t.byNode.insert(released, pod)
	}
}

func (t *podTable) Drop(pod *Pod) bool {
	// It may have been filed before it had its node, and with other labels.
	for _, node := range []types.NodeName{pod.Node, ""} {
		if filed := t.byNode.remove(node, pod); filed != nil {
			t.siblings.remove(likenessOf(filed), filed)
			delete(t.ailing, filed)
		}
	}
	t.byNode.remove(released, pod)
	return true
}

// snapshot returns nothing that will change, but for the map byNode itself.
func (t *podTable) snapshot() (byNode podsByNode, spaces map[string]*Space) {
	changed := edits{}
	for key, before := range t.siblings.before {
		changed.add(key.namespace, before, t.siblings.pods[key])
	}
	t.spaces = changed.applyTo(t.spaces)
	t.byNode.before, t.siblings.before = podsByNode{}, map[likeness][]*Pod{}
	return t.byNode.pods, t.spaces
}

// filing keeps pods in order under a key, and copies a slice before it changes one that a snapshot holds.
type filing[K comparable] struct {
	pods map[K][]*Pod
	// before holds what the last snapshot had under each key that has changed since.
	before map[K][]*Pod
}

func newFiling[K comparable]() filing[K] { return filing[K]{map[K][]*Pod{}, map[K][]*Pod{}} }

func (f filing[K]) insert(key K, pod *Pod) {
	i, _ := slices.BinarySearchFunc(f.pods[key], pod, byKey)
	f.pods[key] = slices.Insert(f.writable(key), i, pod)
}

// remove returns the pod of that name that was filed, or nil.
func (f filing[K]) remove(key K, pod *Pod) *Pod {
	i, found := slices.BinarySearchFunc(f.pods[key], pod, byKey)
	if !found {
		return nil
	}
	filed := f.pods[key][i]
	if f.pods[key] = slices.Delete(f.writable(key), i, i+1); len(f.pods[key]) == 0 {
		delete(f.pods, key)
		if f.before[key] == nil { // A process that takes no snapshot must not remember every key.
			delete(f.before, key)
		}
	}
	return filed
}

func (f filing[K]) writable(key K) []*Pod {
	if _, own := f.before[key]; own {
		return f.pods[key]
	}
	f.before[key] = f.pods[key]
	return slices.Clone(f.pods[key])
}
