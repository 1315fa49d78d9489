package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// The checks in this file ask the API server, because an informer can lag by minutes after an outage.

// VerifyPods fails if the node has a pod to move that is not among those judged. A miss costs only a needless
// eviction, so the API server may answer from its cache, which is indexed by node. etcd would scan every pod.
func (d Drainer) VerifyPods(ctx context.Context, node types.NodeName, judged []*cluster.Pod) error {
	onNode := fields.OneTermEqualSelector("spec.nodeName", string(node)).String()
	list, err := d.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: onNode})
	if err != nil {
		return fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	for _, live := range list.Items {
		pod := cluster.NewPod(&live)
		if pod.Movable() && !slices.ContainsFunc(judged, func(p *cluster.Pod) bool { return p.UID == pod.UID }) {
			return fmt.Errorf("pod %s is on node %s: %w", pod.Key(), node, ErrStale)
		}
	}
	return nil
}

// VerifyCordoned fails if someone has lifted the cordon.
func (d Drainer) VerifyCordoned(ctx context.Context, node types.NodeName) error {
	live, err := d.Client.CoreV1().Nodes().Get(ctx, string(node), metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("read node %s: %w", node, err)
	case err != nil || !live.Spec.Unschedulable:
		return fmt.Errorf("node %s is no longer cordoned: %w", node, ErrStale)
	}
	return nil
}

// VerifyDestination fails if the node has gone, or has been cordoned or stopped being Ready since it was judged.
func (d Drainer) VerifyDestination(ctx context.Context, node *cluster.Node) error {
	live, err := d.Client.CoreV1().Nodes().Get(ctx, string(node.Name), metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("read node %s: %w", node.Name, err)
	case err != nil || live.Spec.Unschedulable && !node.Cordoned() || node.Ready && !cluster.NewNode(live).Ready:
		return fmt.Errorf("node %s takes no more pods: %w", node.Name, ErrStale)
	}
	return nil
}

// VerifyReady fails unless all these pods, which share a namespace, are still Ready.
func (d Drainer) VerifyReady(ctx context.Context, pods []*cluster.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	shared := maps.Clone(pods[0].Labels)
	for _, pod := range pods {
		maps.DeleteFunc(shared, func(key, value string) bool { return pod.Labels[key] != value })
	}
	list, err := d.Client.CoreV1().Pods(pods[0].Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(shared).String()})
	if err != nil {
		return fmt.Errorf("list the peers of pod %s: %w", pods[0].Key(), err)
	}
	for _, pod := range pods {
		if !slices.ContainsFunc(list.Items, func(live corev1.Pod) bool {
			return live.UID == pod.UID && live.DeletionTimestamp == nil && cluster.NewPod(&live).Ready
		}) {
			return fmt.Errorf("pod %s is no longer Ready: %w", pod.Key(), ErrStale)
		}
	}
	return nil
}

// VerifyDrained fails unless the node is still cordoned, has no pod to move, and uses no more volumes than it did.
func (d Drainer) VerifyDrained(ctx context.Context, node *cluster.Node) error {
	live, err := d.Client.CoreV1().Nodes().Get(ctx, string(node.Name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("read node %s: %w", node.Name, err)
	case !live.Spec.Unschedulable || len(live.Status.VolumesInUse) > len(node.Object.Status.VolumesInUse) ||
		len(live.Status.VolumesAttached) > len(node.Object.Status.VolumesAttached):
		return fmt.Errorf("node %s is in use again: %w", node.Name, ErrStale)
	}
	return d.verifyEmpty(ctx, node)
}
