package placement

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

const (
	zoneIDLabel = "topology.k8s.aws/zone-id"
	// unlimited leaves room for sums that do not overflow.
	unlimited = math.MaxInt64 >> 12
)

// transientTaints start the keys that tell of one node's condition, not of its group.
var transientTaints = []string{
	ownPrefix, "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "aws-node-termination-handler/",
	"karpenter.sh/disrupt", "karpenter.sh/unregistered", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
	"ebs.csi.aws.com/agent-not-ready", "efs.csi.aws.com/agent-not-ready", "node.cilium.io/agent-not-ready", "readiness.k8s.io/",
	"eks-arc-zonal-shift/",
}

// Predict describes a node that is not launched yet: like the given one, but new, usable and in the zone.
// like is nil for a group at zero. The node then has the usual labels, every driver and no limit to its size.
func Predict(name types.NodeName, like *cluster.Node, zone cluster.Zone, template cloud.Template) *cluster.Node {
	if like == nil {
		like = typicalNode(zone)
	}
	node := cluster.NewNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: string(name), Labels: predictLabels(name, like, zone, template)},
		Spec:       corev1.NodeSpec{Taints: predictTaints(like, template)},
		Status: corev1.NodeStatus{
			Capacity: like.Object.Status.Capacity, Allocatable: like.Object.Status.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
	node.Allocatable, node.Drivers = like.Allocatable, like.Drivers
	// Static pods come with the image.
	node.Pods = lo.Filter(like.Pods, func(pod *cluster.Pod, _ int) bool { return pod.Mirror })
	return node
}

func typicalNode(zone cluster.Zone) *cluster.Node {
	labels := map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	// The region ends with the first digit, in us-east-2a as in us-west-2-lax-1a.
	if i := strings.IndexAny(string(zone), "0123456789"); i >= 0 {
		labels[corev1.LabelTopologyRegion], labels[corev1.LabelFailureDomainBetaRegion] = string(zone[:i+1]), string(zone[:i+1])
	}
	return &cluster.Node{
		Object:      &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}},
		Allocatable: cluster.Resources{MilliCPU: unlimited, Memory: unlimited, Storage: unlimited, Pods: unlimited},
		Drivers:     []storagev1.CSINodeDriver{{Name: string(ebsDriver)}},
	}
}

// unsized is true for the predicted node of a group at zero.
func unsized(node *cluster.Node) bool { return node.Allocatable.Pods == unlimited }

func predictLabels(name types.NodeName, like *cluster.Node, zone cluster.Zone, template cloud.Template) map[string]string {
	labels := lo.Assign(like.Object.Labels, template.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
	for key, value := range labels {
		if namesNode(key) && value == string(like.Name) {
			labels[key] = string(name)
		}
	}
	labels[corev1.LabelHostname] = string(name)
	if zone == "" {
		return labels
	}
	for _, key := range cluster.ZoneLabels {
		labels[key] = string(zone)
	}
	if zone != like.Zone {
		delete(labels, zoneIDLabel)
	}
	return labels
}

func predictTaints(like *cluster.Node, template cloud.Template) []corev1.Taint {
	replaced := slices.Concat(template.Taints, template.StartupTaints)
	kept := lo.Reject(like.Object.Spec.Taints, func(taint corev1.Taint, _ int) bool {
		return lo.SomeBy(transientTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
			lo.SomeBy(replaced, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) || addedLater(like, &taint)
	})
	return append(kept, template.Taints...)
}

// addedLater recognises a taint that was set by hand, and is not the group's: a pod that cannot bear it was
// scheduled to the node. One that every pod bears makes no difference to where they can go.
func addedLater(node *cluster.Node, taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		return !pod.Mirror && !pod.Pinned && !tolerates(pod, taint)
	})
}

// Overhead sums the requests of the DaemonSet pods that such a node would run.
func (m *Model) Overhead(node *cluster.Node) (sum cluster.Resources) {
	for _, daemon := range m.daemonsOn(node) {
		sum = sum.Plus(daemon.Requests)
	}
	return sum
}

func (m *Model) daemonsOn(node *cluster.Node) []*cluster.Pod {
	if m.daemons == nil {
		m.daemons = lo.Map(m.state.Daemons, func(pod *cluster.Pod, _ int) *resident { return newResident(pod) })
	}
	return lo.FilterMap(m.daemons, func(r *resident, _ int) (*cluster.Pod, bool) {
		return r.Pod, untolerated(r.Pod, node, false) == nil && wants(m.needs(r).selection.RequiredNodeAffinity, node)
	})
}

// addPredicted seats its DaemonSet pods as pods like any other, since they also hold ports and satisfy affinity.
func (m *Model) addPredicted(node *cluster.Node) *host {
	h := &host{Node: node, predicted: true}
	if i := slices.IndexFunc(m.hosts, func(other *host) bool { return other.Zone == node.Zone }); i >= 0 && !lo.HasKey(node.Object.Labels, zoneIDLabel) {
		h.relabel(lo.Assign(node.Object.Labels, lo.PickByKeys(m.hosts[i].Object.Labels, []string{zoneIDLabel})))
	}
	set(m, &m.predicted, append(slices.Clip(m.predicted), h))
	for _, daemon := range m.daemonsOn(node) {
		r := newResident(daemon)
		r.relocate(daemon, h, false)
		set(m, &m.unlisted, append(m.unlisted, r))
	}
	return h
}

// dropPredicted keeps what the pods sent there mean to their zone, and frees the names for the next proof.
func (m *Model) dropPredicted() {
	for _, h := range m.predicted {
		h.relabel(lo.OmitByKeys(h.Object.Labels, []string{corev1.LabelHostname}))
	}
	m.unlisted = slices.DeleteFunc(m.unlisted, func(r *resident) bool { return m.pending[r.listed] != r })
	m.predicted = nil
}

func (h *host) relabel(labels map[string]string) {
	node, object := *h.Node, *h.Object
	object.Labels, node.Object = labels, &object
	h.Node, h.facts, h.lastSelection = &node, hostFacts{}, nil
}

// WouldHost reports whether a Pending pod could run on a predicted node.
func (m *Model) WouldHost(node *cluster.Node, pod *cluster.Pod) bool {
	r := m.resident(pod)
	defer m.rollback(m.checkpoint())
	h := m.addPredicted(node)
	return m.fit(r, nil).destination(h)
}

// TooSmall reports whether a predicted node lacks the resources for a pod, with only its daemons on it.
func (m *Model) TooSmall(node *cluster.Node, pod *cluster.Pod) bool {
	defer m.rollback(m.checkpoint())
	return lacking(pod.Requests, m.addPredicted(node)) != ""
}
