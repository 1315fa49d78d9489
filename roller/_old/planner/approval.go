package planner

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/text"
	"zoneroller/internal/window"
	"zoneroller/roller/old/journal"
)

func (g *group) awaitsApproval() bool {
	return g.settings.Approval == settings.Manual && g.order.Approved != g.Revision &&
		slices.ContainsFunc(g.members, func(m *member) bool { return m.Drift != "" && m.extra() == nil })
}

// approval holds the group, unless one of its nodes may go without that.
// A move waits for its successor's revision, which is the one that it rolls out.
func (g *group) approval() reason.Wait {
	if to := g.successor; to != nil && to.awaitsApproval() {
		return to.notApproved().Wait()
	}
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
	return reason.NeedsApproval.Because("revision %s of %s is not approved", g.Revision, g.ID).Fix("run zoneroller approve %s", text.Quote(g.ID))
}

// shortestWindow is what a launch, a boot and the start of a drain usually take.
const shortestWindow = 5 * time.Minute

// outsideWindow passes over the windows that have proved too short for a boot. One at least has to be of the usual length.
func (g *group) outsideWindow() reason.Wait {
	windows := g.policy.Windows
	g.noteOverrun()
	var proved time.Duration
	if overrun := lo.FromPtr(g.journal.Roll).Overrun; overrun.At.After(g.order.Resumed) {
		proved = overrun.Had.Round(time.Minute) + time.Minute
	}
	least := max(proved, min(shortestWindow, g.settings.ReadyTimeout))
	_, anyLasts := windows.NextLasting(g.now, least)
	switch opening, _ := windows.NextLasting(g.now, proved); {
	case !anyLasts:
		return reason.WindowTooShort.
			Because("%s rolls only in %s, and a replacement needs at least %s to become usable", g.ID, windows, reason.Span(least)).
			Fix("make a window longer, in ROLLER_WINDOWS or zoneroller/windows").Wait()
	case opening.After(g.now):
		return reason.OutsideWindow.
			Because("%s rolls only in %s; the next window opens at %s", g.ID, windows, opening.Format(time.RFC3339)).Till(opening)
	}
	return reason.Wait{}
}

// noteOverrun learns how long a boot takes at least, from a window that has just closed on one.
func (g *group) noteOverrun() {
	closed := g.now.Truncate(time.Minute)
	if g.policy.Windows.Open(g.now) || !g.policy.Windows.Open(closed.Add(-time.Second)) {
		return
	}
	for _, s := range g.steps {
		for _, extra := range s.extras() {
			if had := closed.Sub(extra.Since); s.Phase == journal.Launching && extra.State == journal.Booting && had > g.journal.Roll.Overrun.Had {
				g.journal.Roll.Overrun = window.Overrun{Had: had, At: closed}
			}
		}
	}
}
