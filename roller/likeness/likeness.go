// Package likeness says what a group's next node would be like, and whether a real one is usable.
package likeness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement"
)

// Sample returns a member that shows what the group launches, or nil.
func Sample(g *fleet.Group) *fleet.Member {
	return lo.MinBy(g.Where(func(m *fleet.Member) bool { return m.Node != nil && m.Node.Ready }), func(a, b *fleet.Member) bool {
		return !a.Outdated() && b.Outdated() || a.Goal.Why == b.Goal.Why && a.Joined().Before(b.Joined())
	})
}

// Model returns the node that one which the group launched for old would be like, or nil. old may be nil, or another
// group's. doubted says that a launch has shown the group not to give a label that was hoped for.
func Model(g *fleet.Group, old *fleet.Member, doubted bool) *cluster.Node {
	switch {
	case old == nil:
		return nil
	case old.Group == g:
		return old.Node
	}
	switch sample := Sample(g); {
	case old.Node == nil:
		return lo.FromPtr(sample).Node
	case sample == nil || g.SizesLaunches():
		return assume(g, old, sample, doubted)
	case sample.Young() && len(sample.Node.Drivers) < len(old.Node.Drivers):
		node := *sample.Node
		node.Drivers = old.Node.Drivers // they may have yet to register
		return &node
	default:
		return sample.Node
	}
}

const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

// assume takes the receiver's node to be like the old one, but for what is known to differ. The drain is still
// proved on the real node, so a wrong guess costs a launch. sample may be nil.
func assume(g *fleet.Group, old, sample *fleet.Member, doubted bool) *cluster.Node {
	node, from := *old.Node, old.Group
	// A NodePool lists its labels. Any other group has no need to, and is believed until a node has shown otherwise.
	unlisted := !g.SizesLaunches() && !doubted
	labels := lo.PickBy(node.Object.Labels, func(key, _ string) bool {
		switch domain, _, _ := strings.Cut(key, "/"); {
		case strings.Contains(domain, "karpenter"):
			return g.SizesLaunches()
		case domain == "eks.amazonaws.com":
			return g.Managed
		}
		return unlisted || setByKubelet(key) || sample != nil && lo.HasKey(sample.Node.Object.Labels, key)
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

// Predict returns the group's nth new node. It is no larger than the instance type, where there is just one.
func Predict(g *fleet.Group, n int, like *cluster.Node, zone cluster.Zone) *cluster.Node {
	node := placement.Predict(types.NodeName(fmt.Sprintf("new-node-%d", n+1)), like, zone, g.Template)
	if size := g.Template.Capacity; size.MilliCPU > 0 && g.Template.Labels[corev1.LabelInstanceTypeStable] != "" {
		node.Allocatable.MilliCPU = min(node.Allocatable.MilliCPU, size.MilliCPU)
		node.Allocatable.Memory = min(node.Allocatable.Memory, size.Memory)
	}
	return node
}

// Smaller reports whether these nodes are together smaller than the old one. Any of them may be nil.
func Smaller(members []*fleet.Member, old *fleet.Member) bool {
	var total cluster.Resources
	for _, m := range members {
		total = total.Plus(lo.FromPtr(lo.FromPtr(m).Node).Allocatable)
	}
	// Nodes of one type differ a little in memory.
	was := lo.FromPtr(lo.FromPtr(old).Node).Allocatable
	return total.Pods > 0 && (total.MilliCPU < was.MilliCPU*9/10 || total.Memory < was.Memory*9/10 || total.Pods < was.Pods*9/10)
}
