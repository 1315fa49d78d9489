package planner

import (
	"slices"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/journal"
	"zoneroller/roller/watch"
)

// hurt reports whether the pod has failed on a node that a roll gave it, and so has nothing to lose by another move.
func (g *group) hurt(pod *cluster.Pod) bool {
	return slices.ContainsFunc(g.pass.groups, func(other *group) bool {
		roll := other.journal.Roll
		return roll != nil && (slices.Contains(roll.Watch.Hurt, watch.Hurt{Node: pod.Node, Pod: pod.UID}) ||
			!pod.Ready && slices.ContainsFunc(roll.Harmed, func(h journal.Harm) bool { return h.Workload == g.pass.workloads.ID(pod) }))
	})
}

// spares reports whether the pod stays, while a step takes its hurt neighbours back.
func (m *member) spares(pod *cluster.Pod) bool {
	return m.step != nil && len(m.step.Only) > 0 && m.inFlight() && !slices.Contains(m.step.Only, pod.UID)
}

// calm holds drains and terminations while something has failed on a new node.
func (s *step) calm() reason.Wait { return s.group.pass.watches[s.group.ID].Relapse }
