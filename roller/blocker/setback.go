package blocker

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement"
)

// Setback says why the instance is left alone for now, after a step of its own has failed.
func (c *Checks) Setback(m *fleet.Member) reason.Reason {
	g := m.Group
	switch s := c.room.Setbacks[g.ID][m.ID]; {
	case !g.Now.Before(s.Until), s.Resumes != g.Order.Resumes,
		s.ByBudget && !slices.ContainsFunc(m.Load().Pods, func(pod *cluster.Pod) bool { return c.ShutOut(m, pod) || s.ReleaseDenied && c.pacer.Shut(pod) }),
		s.Pod != "" && m.Load().Find(s.Pod) == nil,
		s.Reason.Code == reason.NoDestination && c.foundLabel(m, s.Pod):
		return reason.Reason{}
	default:
		return s.Reason
	}
}

// ShutOut reports whether the pod's budget is shut, and no successor that starts first would open it.
func (c *Checks) ShutOut(m *fleet.Member, pod *cluster.Pod) bool {
	return c.pacer.Shut(pod) && pod.Release == nil && !c.room.Of(m).StartsFirst(pod)
}

// foundLabel reports whether the pod that had no destination now has an up-to-date node to go to.
func (c *Checks) foundLabel(m *fleet.Member, uid types.UID) bool {
	pod := m.Load().Find(uid)
	return pod != nil && !m.Load().KeepsGetting(uid) &&
		c.room.Refuses(placement.Drain{Node: m.Node, Pods: []*cluster.Pod{pod}, Rank: c.room.Excluding((*fleet.Member).Outdated)}) == nil
}
