package cluster

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// maxFamilies bounds what is remembered of controllers that have come and gone.
const maxFamilies = 20_000

// trimmer lets replicas share the parts that they have in common, which is most of a pod.
// That saves memory, and a pass finds those parts in the processor's cache.
type trimmer struct {
	mu     sync.Mutex
	latest map[family]*Pod
}

func newTrimmer() *trimmer { return &trimmer{latest: map[family]*Pod{}} }

func (t *trimmer) trim(pod *corev1.Pod) *Pod { return t.share(NewPod(pod)) }

func (t *trimmer) share(pod *Pod) *Pod {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.latest) >= maxFamilies {
		clear(t.latest)
	}
	key := family{pod.Namespace, pod.Controller}
	if sibling := t.latest[key]; sibling != nil {
		pod.Namespace, pod.Controller = sibling.Namespace, sibling.Controller
		reuse(&pod.owner, sibling.owner, same)
		reuse(&pod.Labels, sibling.Labels, maps.Equal)
		reuse(&pod.NodeSelector, sibling.NodeSelector, maps.Equal)
		reuse(&pod.EmptyDirs, sibling.EmptyDirs, slices.Equal)
		reuse(&pod.HostPaths, sibling.HostPaths, slices.Equal)
		reuse(&pod.containers, sibling.containers, deepEqual)
		reuse(&pod.Affinity, sibling.Affinity, deepEqual)
		reuse(&pod.Tolerations, sibling.Tolerations, deepEqual)
		reuse(&pod.Spread, sibling.Spread, deepEqual)
	}
	t.latest[key] = pod
	return pod
}

func reuse[T any](own *T, siblings T, equal func(a, b T) bool) {
	if equal(*own, siblings) {
		*own = siblings
	}
}

func deepEqual[T any](a, b T) bool { return reflect.DeepEqual(a, b) }

func same[T comparable](a, b T) bool { return a == b }
