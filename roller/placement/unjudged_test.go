package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
)

func TestWhatLeavesAPodUnjudged(t *testing.T) {
	for want, pod := range map[string]corev1.Pod{
		"":                     {Spec: corev1.PodSpec{HostNetwork: true}},
		"its scheduling group": {Spec: corev1.PodSpec{SchedulingGroup: &corev1.PodSchedulingGroup{}}},
		"resource claims":      {Status: corev1.PodStatus{ExtendedResourceClaimStatus: &corev1.PodExtendedResourceClaimStatus{}}},
		"the node feature UserNamespacesHostNetworkSupport": {Spec: corev1.PodSpec{HostNetwork: true, HostUsers: new(false)}},
	} {
		if got := cluster.NewPod(&pod).Unjudged; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReadinessTaintIsNotTheGroups(t *testing.T) {
	booting := cluster.NewNode(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{
		{Key: "readiness.k8s.io/network", Effect: corev1.TaintEffectNoSchedule}, {Key: "dedicated", Effect: corev1.TaintEffectNoSchedule},
	}}})
	if taints := placement.Predict("new", booting, "a", cloud.Template{}).Object.Spec.Taints; len(taints) != 1 || taints[0].Key != "dedicated" {
		t.Errorf("a new node is taken to have the taints %v", taints)
	}
}
