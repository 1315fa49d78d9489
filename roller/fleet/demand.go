package fleet

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
)

// Demand counts the pods for which an autoscaler may grow the group. One that has waited long, and that no node
// could take, is none. One node of each zone and size stands for the others.
func (g *Group) Demand() int {
	type kind struct {
		zone        cluster.Zone
		cpu, memory int64
	}
	samples := lo.UniqBy(NodesOf(g.Members), func(n *cluster.Node) kind { return kind{n.Zone, n.Allocatable.MilliCPU, n.Allocatable.Memory} })
	return lo.CountBy(g.Cluster.Pending, func(pod *cluster.Pod) bool {
		return wantsNode(pod) && (!g.Overdue(pod.CreationTimestamp.Time) ||
			slices.ContainsFunc(samples, func(n *cluster.Node) bool { return placement.CouldTake(g.Cluster, n, pod) }))
	})
}
