package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// site is what the checks of every group need to know of the cluster.
type site struct {
	// noEvents is why EC2's scheduled events cannot be read.
	noEvents reason.Reason
	nodes    map[cluster.Machine]bool
	// unlisted says why the nodes are unknown.
	unlisted error
}

func (d Doctor) survey(ctx context.Context) site {
	s := site{nodes: map[cluster.Machine]bool{}}
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return d.Kube.CoreV1().Nodes().List(ctx, options)
	}
	s.unlisted = pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(node runtime.Object) error {
		s.nodes[cluster.MachineOf(node.(*corev1.Node).Spec.ProviderID)] = true
		return nil
	})
	return s
}
