// Package limit says whether a group's maximum size, or a NodePool's limits, allow a launch.
package limit

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

// Over says why the group's size or limits rule the launches out.
func Over(s *supply.Stock, want supply.Want) reason.Reason {
	g, n := s.Group, want.Count
	if g.Backfills() && want.Like != nil && want.Like.Group == g && s.OwnSize() <= 0 {
		return reason.Surplus.Because("%s has been scaled to zero, so nothing is launched for %s", g.ID, want.Like)
	}
	if g.Backfills() && !MayRaiseMax(s) {
		if s.Raises() {
			n = max(n, g.RaisesToReach(want.Zone)-len(s.Where(supply.Is(supply.Awaited))))
		}
		from := s.Promised() + s.Uncovered()
		if need := from + cloud.Units(n)*s.Units(want.Like); need > g.Scaling.Max {
			return atMaximum(s, want, from, need)
		}
	}
	n += lo.CountBy(s.Extras, func(e *supply.Extra) bool { return !g.Lists(e.Instance) })
	for _, bound := range g.Limits {
		if need := bound.Used + int64(n)*capacityOf(want.Like, bound.Resource); need > bound.Max {
			return reason.AtMaximum.
				Because("%s has a limit of %s, and one more node needs %s", g.ID, amount(bound.Resource, bound.Max), amount(bound.Resource, need)).
				Fix("raise spec.limits.%s%s", bound.Resource, lo.Ternary(g.Receives(), "", withoutSurge))
		}
	}
	return reason.Reason{}
}

const withoutSurge = "; or roll within the room that there is, with ROLLER_MAX_SURGE=0 or zoneroller/max-surge=0"

func atMaximum(s *supply.Stock, want supply.Want, from, need cloud.Units) reason.Reason {
	g := s.Group
	why := reason.AtMaximum.Because("%s has a maximum size of %d, and a launch in %s may need %d", g.ID, g.Scaling.Max, want.Zone, need)
	if old := want.Like; old != nil && old.Group != g { // enough for the rest of the move, node for node
		need = max(need, from+cloud.Units(old.Group.Going))
	}
	switch {
	case g.OnlyByOrder || g.Receives():
		return why.Fix("run %s", g.ResizeCommand(cloud.MaxSize, need))
	case g.Settings.CanIncreaseMax:
		return why.Fix("others have grown it past its own maximum of %d, so the roller raises that no further; run %s",
			s.OwnMax, g.ResizeCommand(cloud.MaxSize, need))
	}
	return why.Fix("raise the maximum to %d, or set ROLLER_CAN_INCREASE_MAX=true"+withoutSurge, need)
}

// MayRaiseMax is false for a receiver, which keeps what it gains, so that its maximum could not be put back.
//
// It also keeps an autoscaler and the roller from raising desired capacity and the maximum in turns. Once the
// group's own size is past its owners' maximum, that goes up only while no pod waits for a node, and for one surge more.
func MayRaiseMax(s *supply.Stock) bool {
	g, own, bound, each := s.Group, s.OwnSize(), s.OwnMax, s.Units(lo.FirstOrEmpty(s.Group.Members))
	surge := min(g.Policy.Surge.Of(int(bound/each)), fleet.MaxSurge) // a share of the group as it is would grow with it
	return g.Settings.CanIncreaseMax && !g.OnlyByOrder && !g.Receives() && (bound == g.Scaling.Max || own <= bound ||
		g.Unschedulable() == 0 && own <= bound+cloud.Units(surge)*each)
}

// WillFree reports whether capacity that is in use now is on its way back, by a step that can end without a launch.
func WillFree(s *supply.Stock, except *fleet.Member) bool {
	g := s.Group
	return s.Has(func(e *supply.Extra) bool {
		old := g.Instance(e.For)
		return old != nil && old != except && (old.Work == nil || old.Work.Waits.Code != reason.AtMaximum)
	}) || !g.Backfills() && slices.ContainsFunc(g.Instances, func(i cloud.Instance) bool {
		m := g.Instance(i.ID)
		return m.State == cloud.Leaving && m.Node != nil
	})
}

func capacityOf(m *fleet.Member, name corev1.ResourceName) int64 {
	switch {
	case name == "nodes":
		return 1
	case m == nil || m.Node == nil:
		return 0
	}
	quantity := m.Node.Object.Status.Capacity[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func amount(name corev1.ResourceName, n int64) string {
	switch name {
	case corev1.ResourceCPU:
		return fmt.Sprintf("%g cpu", float64(n)/1000)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return fmt.Sprintf("%.1fGi %s", float64(n)/(1<<30), name)
	default:
		return fmt.Sprintf("%d %s", n, name)
	}
}
