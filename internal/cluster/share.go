package cluster

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// These bound what is remembered of objects that have come and gone.
const (
	maxFamilies = 20_000
	maxWords    = 50_000
)

// trimmer lets replicas, and nodes of one type, share the parts that they have in common, which is most of them.
// That saves memory, and a pass finds those parts in the processor's cache.
type trimmer struct {
	mu     sync.Mutex
	latest map[family]*Pod
	// sizes holds the last node's, by its instance type.
	sizes map[string][2]corev1.ResourceList
	words map[string]string
}

func newTrimmer() *trimmer {
	return &trimmer{latest: map[family]*Pod{}, sizes: map[string][2]corev1.ResourceList{}, words: map[string]string{}}
}

func (t *trimmer) pod(whole *corev1.Pod) *Pod {
	pod := NewPod(whole)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.latest) >= maxFamilies {
		clear(t.latest)
	}
	pod.Namespace, pod.Node = t.word(pod.Namespace), types.NodeName(t.word(string(pod.Node)))
	pod.Controller.APIVersion, pod.Controller.Kind = t.word(pod.Controller.APIVersion), t.word(pod.Controller.Kind)
	key := family{pod.Namespace, pod.Controller}
	sibling := t.latest[key]
	if sibling != nil && maps.Equal(pod.Labels, sibling.Labels) {
		pod.Labels = sibling.Labels
	} else {
		pod.Labels = t.labels(pod.Labels)
	}
	if sibling != nil {
		pod.Controller = sibling.Controller
		reuse(&pod.Annotations, sibling.Annotations, maps.Equal)
		pod.Spec = pod.sharing(sibling.Spec)
	}
	t.latest[key] = pod
	return pod
}

// sharing returns the other if they are equal, and otherwise itself, with those of the other's parts that are.
func (s *Spec) sharing(other *Spec) *Spec {
	if deepEqual(s, other) {
		return other
	}
	reuse(&s.NodeSelector, other.NodeSelector, maps.Equal)
	reuse(&s.EmptyDirs, other.EmptyDirs, slices.Equal)
	reuse(&s.HostPaths, other.HostPaths, slices.Equal)
	reuse(&s.containers, other.containers, deepEqual)
	reuse(&s.Affinity, other.Affinity, deepEqual)
	reuse(&s.Tolerations, other.Tolerations, deepEqual)
	reuse(&s.Spread, other.Spread, deepEqual)
	return s
}

func (t *trimmer) node(node *corev1.Node) *Node {
	trimNode(node)
	t.mu.Lock()
	defer t.mu.Unlock()
	node.Name, node.Labels = t.word(node.Name), t.labels(node.Labels)
	kind, status := node.Labels[corev1.LabelInstanceTypeStable], &node.Status
	reuse(&status.Capacity, t.sizes[kind][0], deepEqual)
	reuse(&status.Allocatable, t.sizes[kind][1], deepEqual)
	t.sizes[kind] = [2]corev1.ResourceList{status.Capacity, status.Allocatable}
	return NewNode(node)
}

// word returns the one copy of a string. Two that share their bytes are also compared without being read.
func (t *trimmer) word(s string) string {
	if known, ok := t.words[s]; ok {
		return known
	}
	if len(t.words) >= maxWords {
		clear(t.words)
	}
	t.words[s] = s
	return s
}

func (t *trimmer) labels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[t.word(key)] = t.word(value)
	}
	return shared
}

func reuse[T any](own *T, siblings T, equal func(a, b T) bool) {
	if equal(*own, siblings) {
		*own = siblings
	}
}

func deepEqual[T any](a, b T) bool { return reflect.DeepEqual(a, b) }
