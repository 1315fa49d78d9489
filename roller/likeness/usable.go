package likeness

import (
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement"
)

// NotInService is what Unusable says of an instance that only the cloud can tell more of.
const NotInService = "is not in service"

// Unusable says what keeps the instance from taking the pods of a node, which may be nil. It completes "it ...".
func Unusable(m *fleet.Member, old *cluster.Node) string {
	g := m.Group
	switch {
	case m.Node == nil && g.Settings.Kubernetes:
		return "has not joined the cluster"
	case m.Node != nil && !m.Node.Ready:
		return "is not Ready"
	case m.Node != nil:
		if lacks := placement.Lacks(g.Cluster, m.Node, old, g.Template); lacks != "" {
			return lacks
		}
	}
	switch {
	case m.State != cloud.InService:
		return NotInService
	case !m.Healthy:
		return "is not healthy"
	}
	return ""
}

// Narrowed returns another group's node with only the pods that the sample could take. The rest go to other groups,
// so what they rely on is no reason to doubt a new node here.
func Narrowed(old *cluster.Node, sample *fleet.Member) *cluster.Node {
	narrowed, alone := *old, *old
	narrowed.Pods = lo.Filter(old.Pods, func(pod *cluster.Pod, _ int) bool {
		// A young node gets the benefit of the doubt over drivers and devices, which come late.
		if !pod.Movable() || sample.Young() && (len(pod.Claims) > 0 || len(pod.Requests.Extended) > 0) {
			return true
		}
		alone.Pods = []*cluster.Pod{pod}
		return placement.Lacks(sample.Group.Cluster, sample.Node, &alone, cloud.Template{}) == ""
	})
	return &narrowed
}
