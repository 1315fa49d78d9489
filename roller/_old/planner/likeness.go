package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

// sample returns a node that shows what the group launches, or nil.
func (g *group) sample() *member {
	ready := lo.Filter(g.members, func(m *member, _ int) bool { return m.node != nil && m.node.Ready })
	return lo.MinBy(ready, func(a, b *member) bool {
		return a.outdated == "" && b.outdated != "" || a.outdated == b.outdated && a.node.Object.CreationTimestamp.Before(&b.node.Object.CreationTimestamp)
	})
}

// standIn describes the node that a successor would launch for the pods of another group's node.
func (g *group) standIn(old *member) *cluster.Node {
	sample := g.sample()
	switch {
	case old.node == nil:
		return lo.FromPtr(sample).node
	case sample == nil || g.SizesLaunches():
		return g.assume(old, sample)
	case sample.young() && len(sample.node.Drivers) < len(old.node.Drivers):
		node := *sample.node
		node.Drivers = old.node.Drivers // they may have yet to register
		return &node
	}
	return sample.node
}

// assume takes the successor's node to be like the old one, but for what is known to differ. The drain is still
// proved on the real node, so a wrong guess costs a launch. sample may be nil.
func (g *group) assume(old, sample *member) *cluster.Node {
	node, from := *old.node, old.group
	// A NodePool lists its labels. Any other group has no need to, and is believed until a node has shown otherwise.
	unlisted := !g.SizesLaunches() && !lo.SomeBy(lo.Values(from.journal.Setbacks), func(s journal.Setback) bool { return s.Reason.Code == reason.NoDestination })
	labels := lo.PickBy(node.Object.Labels, func(key, _ string) bool {
		switch domain, _, _ := strings.Cut(key, "/"); {
		case strings.Contains(domain, "karpenter"):
			return g.SizesLaunches()
		case domain == "eks.amazonaws.com":
			return g.Managed
		}
		return unlisted || setByKubelet(key) || sample != nil && lo.HasKey(sample.node.Object.Labels, key)
	})
	for key, value := range labels {
		if value == from.ID.Name() || slices.Contains(from.Aliases, value) {
			labels[key] = lo.FirstOr(g.Aliases, g.ID.Name())
		}
	}
	if g.Managed {
		labels[nodeGroupLabel] = g.Aliases[0]
	}
	object := *node.Object
	object.Labels, object.Spec.Taints = labels, nil
	node.Object = &object
	if size, was := g.Template.Capacity, cluster.ResourcesOf(object.Status.Capacity); size.MilliCPU > 0 && was.MilliCPU > 0 && was.Memory > 0 {
		node.Allocatable.MilliCPU = node.Allocatable.MilliCPU * size.MilliCPU / was.MilliCPU
		node.Allocatable.Memory = int64(float64(node.Allocatable.Memory) / float64(was.Memory) * float64(size.Memory))
	}
	return &node
}

// setByKubelet reports whether every node has the label, whatever its group.
func setByKubelet(key string) bool {
	return slices.ContainsFunc([]string{"kubernetes.io/", "beta.kubernetes.io/", "failure-domain.beta.kubernetes.io/", "topology."},
		func(prefix string) bool { return strings.HasPrefix(key, prefix) }) || key == corev1.LabelInstanceTypeStable
}

// expectedOf returns the old node with only the pods that the group's other nodes could take. The rest go to other
// groups, so what they rely on is no reason to doubt a new node here.
func (g *group) expectedOf(old *member) *cluster.Node {
	if old == nil || old.group == g || old.node == nil {
		return lo.FromPtr(old).node
	}
	if old.expected == nil {
		sample := g.sample()
		old.expected = new(*old.node)
		old.expected.Pods = lo.Filter(old.node.Pods, func(pod *cluster.Pod, _ int) bool {
			return !pod.Movable() || sample == nil || sample.extra() != nil || sample.suits(pod, old)
		})
	}
	return old.expected
}

// suits gives a young node the benefit of the doubt over drivers and devices, which come late.
func (m *member) suits(pod *cluster.Pod, old *member) bool {
	if m.young() && (len(pod.Claims) > 0 || len(pod.Requests.Extended) > 0) {
		return true
	}
	alone := *old.node
	alone.Pods = []*cluster.Pod{pod}
	return placement.Lacks(m.group.cluster, m.node, &alone, cloud.Template{}) == ""
}

// cannotMove says what it is about the successor that keeps the pod out. like is the node that it would launch.
func (m *member) cannotMove(refusal *placement.Refusal, like *cluster.Node) Blocker {
	g, pod, blocker := m.source(), refusal.Pod, noDestination(refusal)
	if _, zonal := placement.Zones(g.cluster, pod); zonal && !g.allows(m.Zone) {
		return Blocker{Pod: pod, Reason: reason.ZoneNotAllowed.Because("%s does not launch in %s, where pod %s has its volume", g.ID, m.Zone, pod.Key()).
			Fix("give the successor a subnet in that zone, or move the volume")}
	}
	node := g.predict(g.pass.placement().Expected(), like, m.Zone)
	if g.pass.placement().TooSmall(node, pod) {
		blocker.Message += fmt.Sprintf("; a new node of %s is too small for it", g.ID)
		blocker.Remedy = "give the successor a larger instance type, or lower the pod's requests"
	}
	there := node.Object.Labels
	for _, key := range selectedKeys(pod) {
		if here := m.node.Object.Labels[key]; here != there[key] {
			blocker.Message += fmt.Sprintf("; it selects on %s, which is %q here and %q in %s", key, here, there[key], g.ID)
		}
	}
	if g.sample() == nil && !g.SizesLaunches() {
		blocker.Remedy += fmt.Sprintf("; %s has no node to show what it launches, so giving it one may do", g.ID)
	}
	return blocker
}

func selectedKeys(pod *cluster.Pod) []string {
	keys := slices.Sorted(maps.Keys(pod.NodeSelector))
	required := lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	for _, term := range lo.FromPtr(required).NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			keys = append(keys, e.Key)
		}
	}
	return lo.Uniq(keys)
}

// changesArchitecture warns of what no proof can show: whether the pod's images run on the successor's nodes.
func (m *member) changesArchitecture(pod *cluster.Pod) reason.Reason {
	if m.purpose != journal.Transfer {
		return reason.Reason{}
	}
	g := m.source()
	here, there := m.node.Object.Labels[corev1.LabelArchStable], g.predict(0, g.modelFor(m), m.Zone).Object.Labels[corev1.LabelArchStable]
	if here == there || here == "" || there == "" || slices.Contains(selectedKeys(pod), corev1.LabelArchStable) {
		return reason.Reason{}
	}
	return reason.Unjudged.Because("%s runs on %s, and the nodes of %s are %s", g.pass.workloads.ID(pod), here, g.ID, there).
		Fix("make sure that its images are built for both, or have it select %s=%s", corev1.LabelArchStable, here)
}
