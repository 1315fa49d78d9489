package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubectl "k8s.io/kubectl/pkg/drain"

	"zoneroller/internal/cluster"
)

// verifyEmpty fails if kubectl drain would still find a pod to evict. That is a second opinion, so it uses none of the
// planner's rules. A miss would lose a pod, so no cache may answer.
func (d Drainer) verifyEmpty(ctx context.Context, node *cluster.Node) error {
	helper := kubectl.Helper{
		Ctx: ctx, Client: d.Client, IgnoreAllDaemonSets: true,
		// These two have it list such pods, where it would otherwise object to them.
		Force: true, DeleteEmptyDirData: true,
		AdditionalFilters: []kubectl.PodFilter{skip(finished), skip(otherDaemon), skip(func(pod *corev1.Pod) bool {
			return asksToEnd(pod) && slices.ContainsFunc(node.Pods, func(known *cluster.Pod) bool { return known.UID == pod.UID })
		})},
	}
	// An error that comes with a list is about a DaemonSet that could not be read. Its pod ends with the node either way.
	list, errs := helper.GetPodsForDeletion(string(node.Name))
	if list == nil {
		return fmt.Errorf("list the pods of node %s: %w", node.Name, errors.Join(errs...))
	}
	if pods := list.Pods(); len(pods) > 0 {
		return fmt.Errorf("pod %s/%s is on node %s: %w", pods[0].Namespace, pods[0].Name, node.Name, ErrStale)
	}
	return nil
}

func skip(endsWithNode func(*corev1.Pod) bool) kubectl.PodFilter {
	return func(pod corev1.Pod) kubectl.PodDeleteStatus {
		if endsWithNode(&pod) {
			return kubectl.MakePodDeleteStatusSkip()
		}
		return kubectl.MakePodDeleteStatusOkay()
	}
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// otherDaemon picks the pod of a DaemonSet that kubectl does not know, such as OpenKruise's, or that has been deleted.
func otherDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// asksToEnd does not take the word of a replica, which is somebody's workload.
func asksToEnd(pod *corev1.Pod) bool {
	asks, _ := strconv.ParseBool(strings.TrimSpace(pod.Annotations[cluster.DaemonSetPod]))
	owner := metav1.GetControllerOf(pod)
	return asks && (owner == nil || owner.Kind != "ReplicaSet" && owner.Kind != "StatefulSet")
}
