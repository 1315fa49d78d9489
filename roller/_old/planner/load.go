package planner

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/operators"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// load is what removing an instance would disturb.
type load struct {
	// pods have to leave. With ROLLER_DRAIN=false there are none.
	pods    []*cluster.Pod
	quorums []*health.Workload
	// zonal is true when a volume ties one of its pods to the zone, or has no other node there.
	zonal     bool
	primaries int
	// immovable is true when a pod is under a budget that never allows an eviction.
	immovable bool
	// self is true for the node that the roller runs on.
	self bool

	// evictFirst holds the pods whose successors have been found to have no room beside them.
	evictFirst []types.UID
	// dependents is what the method of that name has worked out.
	dependents []*cluster.Pod
}

func (m *member) load() *load {
	if m.cached != nil {
		return m.cached
	}
	g, pods := m.group, lo.FromPtr(m.node).Pods
	l := &load{pods: make([]*cluster.Pod, 0, len(pods))}
	for _, pod := range pods {
		if !pod.Movable() || m.step != nil && eviction.EndsWithNode(m.step.Step, pod) || m.spares(pod) {
			continue
		}
		l.self = l.self || pod.Name == g.consent.Self
		l.immovable = l.immovable || g.pass.shutIn()[pod.Namespace] && slices.ContainsFunc(g.cluster.BudgetsOf(pod), eviction.NeverOpen)
		if g.settings.Drain {
			l.pods = append(l.pods, pod)
		}
		if len(pod.Claims) > 0 && !l.zonal {
			_, l.zonal = placement.Zones(g.cluster, pod)
		}
		if g.cluster.Stateful(pod) && !g.consent.Awaited(pod) {
			l.quorums = append(l.quorums, g.pass.workloads.Owning(pod))
			if operators.IsPrimary(pod.Labels) {
				l.primaries++
			}
		}
	}
	l.zonal = l.zonal || m.purpose == journal.Replace && m.anchor().Holds()
	m.cached = l
	return l
}
