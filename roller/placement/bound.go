package placement

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// Host reports whether a volume's data is on one node. name is how the volume knows that node: its name, or the
// value of a label such as its hostname. It is empty for a hostPath volume that names none.
func Host(pv *corev1.PersistentVolume) (name string, local bool) {
	v := volume{pv: pv}
	if names, limited := allowedValues(v.nodeSelector(), namesNode); limited {
		return lo.FirstOrEmpty(names), len(lo.Uniq(names)) == 1
	}
	return "", pv.Spec.Local != nil || pv.Spec.HostPath != nil
}

// HostNames returns what Host may call the node.
func HostNames(node *cluster.Node) []string {
	names := []string{string(node.Name)}
	for key, value := range node.Object.Labels {
		if namesNode(key) && value != "" && !slices.Contains(names, value) {
			names = append(names, value)
		}
	}
	return names
}

// ZonesOf returns, sorted, the zones from which a volume can be reached, or nil for any.
func ZonesOf(pv *corev1.PersistentVolume) []string {
	v := volume{pv: pv}
	if limits := v.zoneLimits(); limits != nil {
		return common(limits)
	}
	return nil
}

// CouldTake reports whether the pod's selectors, tolerations and volumes admit the node, and the node is large enough.
// What runs there now, a cordon and a driver that has yet to register make no difference.
func CouldTake(state *cluster.State, node *cluster.Node, pod *cluster.Pod) bool {
	zones, zonal := Zones(state, pod)
	if zonal && !slices.Contains(zones, node.Zone) || pod.Requests.MilliCPU > node.Allocatable.MilliCPU || pod.Requests.Memory > node.Allocatable.Memory {
		return false
	}
	fresh := Predict("", node, node.Zone, cloud.Template{})
	selected, _ := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity).Match(fresh.Object)
	return selected && untolerated(pod, fresh, false) == nil
}
