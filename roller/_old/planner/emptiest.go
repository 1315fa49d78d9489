package planner

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// emptiest picks nodes for "remove --count", so that whoever gives that order need not be able to read pods.
func (g *group) emptiest() []types.NodeName {
	if g.order.Pick <= 0 {
		return nil
	}
	return pickEmptiest(lo.FilterMap(g.members, func(m *member, _ int) (candidate, bool) {
		if m.node == nil || g.pass.snapshot.Orders.Remove[m.node.Object.UID] != "" {
			return candidate{}, false
		}
		return weigh(m.node), true
	}), g.order.Pick)
}

// candidate is a node with what would have to move off it.
type candidate struct {
	name types.NodeName
	zone cluster.Zone
	// share is the requested part of its CPU or its memory, whichever is greater.
	share         float64
	pods, volumes int
}

func weigh(node *cluster.Node) candidate {
	c := candidate{name: node.Name, zone: node.Zone}
	var requests cluster.Resources
	for _, pod := range node.Pods {
		if pod.Movable() {
			requests, c.pods, c.volumes = requests.Plus(pod.Requests), c.pods+1, c.volumes+len(pod.Claims)
		}
	}
	c.share = max(float64(requests.MilliCPU)/float64(max(node.Allocatable.MilliCPU, 1)), float64(requests.Memory)/float64(max(node.Allocatable.Memory, 1)))
	return c
}

// pickEmptiest takes from the fullest zone each time, and never the last node of a zone that has a volume.
// It returns fewer than asked when no more can go.
func pickEmptiest(candidates []candidate, count int) (picked []types.NodeName) {
	emptier := func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.volumes, b.volumes), cmp.Compare(a.pods, b.pods), cmp.Compare(a.name, b.name))
	}
	zones := lo.GroupBy(slices.SortedFunc(slices.Values(candidates), emptier), func(c candidate) cluster.Zone { return c.zone })
	keeps := lo.MapValues(zones, func(nodes []candidate, _ cluster.Zone) int {
		return min(lo.SumBy(nodes, func(c candidate) int { return c.volumes }), 1)
	})
	for len(picked) < count {
		open := lo.Filter(lo.Values(zones), func(nodes []candidate, _ int) bool { return len(nodes) > 0 && len(nodes) > keeps[nodes[0].zone] })
		if len(open) == 0 {
			break
		}
		fullest := slices.MinFunc(open, func(a, b []candidate) int { return cmp.Or(len(b)-len(a), emptier(a[0], b[0])) })
		picked, zones[fullest[0].zone] = append(picked, fullest[0].name), fullest[1:]
	}
	return picked
}
