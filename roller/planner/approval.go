package planner

import (
	"slices"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
)

func (g *group) awaitsApproval() bool {
	return g.settings.Approval == settings.Manual && g.order.Approved != g.Revision &&
		slices.ContainsFunc(g.members, func(m *member) bool { return m.Drift != "" && m.extra() == nil })
}

// approval holds the group, unless one of its nodes may go without that.
func (g *group) approval() reason.Wait {
	if !g.needsApproval || slices.ContainsFunc(g.members, func(m *member) bool { return m.outdated != "" && !m.unapproved().Holds() }) {
		return reason.Wait{}
	}
	return g.notApproved().Wait()
}

func (m *member) unapproved() reason.Reason {
	g := m.group
	if !g.needsApproval || m.purpose.Shrinks() || m.node != nil && g.pass.snapshot.Orders.ApprovedNodes[m.node.Object.UID] != "" {
		return reason.Reason{}
	}
	return g.notApproved()
}

func (g *group) notApproved() reason.Reason {
	return reason.NeedsApproval.Because("revision %s of %s is not approved", g.Revision, g.ID).Fix("run zoneroller approve %s", g.ID)
}

func (g *group) outsideWindow() reason.Wait {
	if g.policy.Windows.Open(g.now) {
		return reason.Wait{}
	}
	opening := g.policy.Windows.NextOpening(g.now)
	return reason.OutsideWindow.
		Because("%s rolls only in %s; the next window opens at %s", g.ID, g.policy.Windows, opening.Format(time.RFC3339)).Till(opening)
}
