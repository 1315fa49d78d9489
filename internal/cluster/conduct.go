package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// podAnnotations are those that the cache keeps.
var podAnnotations = []string{SafeToEvict, SafeToEvictVolumes, DoNotDisrupt, StartFirst, Windows, HoldUntil, argoSyncOptions, argoCompareOptions}

// running is false for a pod that has yet to start, or has a container that is down.
func running(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil || c.State.Terminated != nil
	})
}

// unbegun looks at the init containers too, since a pod is Pending while they do their work.
func unbegun(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil &&
		!slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
			return c.State.Waiting == nil || c.LastTerminationState.Terminated != nil
		})
}

// trimOwned is trimMeta for an object whose controller matters.
func trimOwned(meta metav1.ObjectMeta, annotations ...string) metav1.ObjectMeta {
	kept := trimMeta(meta, annotations...)
	if owner := metav1.GetControllerOf(&meta); owner != nil {
		kept.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	return kept
}
