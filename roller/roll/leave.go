package roll

import (
	"time"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/internal/window"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

// leave holds a group that has not been given leave to roll, unless one of its nodes may go without.
// A move waits for its receiver's revision, which is the one that it rolls out. receiver may be nil.
func (d *Decision) leave(facts Facts, receiver *Decision) reason.Reason {
	switch g := d.stock.Group; {
	case facts.OnlyTrial:
		return reason.Paused.Because("%s is on trial, and is not rolled", g.ID)
	case receiver != nil && receiver.needsApproval:
		return notApproved(g.Receiver)
	case d.needsApproval && !g.Has(func(m *fleet.Member) bool { return m.Outdated() && !d.Unapproved(m).Holds() }):
		return notApproved(g)
	}
	return reason.Reason{}
}

// Unapproved says that replacing the node would roll out a revision which awaits approval.
func (d *Decision) Unapproved(m *fleet.Member) reason.Reason {
	if !d.needsApproval || m.Goal.Shrinks() || m.Node != nil && m.Group.Orders.ApprovedNodes[m.Node.Object.UID] != "" {
		return reason.Reason{}
	}
	return notApproved(m.Group)
}

func notApproved(g *fleet.Group) reason.Reason {
	return reason.NeedsApproval.Because("revision %s of %s is not approved", g.Revision, g.ID).Fix("run zoneroller approve %s", text.Quote(g.ID))
}

func lowerPriority(g *fleet.Group, all []Subject) reason.Reason {
	for _, s := range all {
		other := s.Stock.Group
		if other.Policy.Priority > g.Policy.Priority && other.Order.Mode != orders.Abort &&
			(s.Halted(other).Reason.Holds() || other.Going > 0 || other.HasStep(func(w *fleet.Work) bool { return !w.Goal.Undoes() })) {
			return reason.LowerPriority.Because("%s has a higher priority, and has not finished", other.ID).
				Fix("see to that group, abort it, or change zoneroller/priority")
		}
	}
	return reason.Reason{}
}

// outsideWindow passes over the windows that have proved too short for a boot. One at least has to be of the usual length.
func (d *Decision) outsideWindow() reason.Wait {
	g := d.stock.Group
	var proved time.Duration
	if d.Overrun.At.After(g.Order.Resumed) {
		proved = d.Overrun.Had.Round(time.Minute) + time.Minute
	}
	windows, least := g.Policy.Windows, max(proved, min(window.Shortest, g.Settings.ReadyTimeout))
	_, anyLasts := windows.NextLasting(g.Now, least)
	switch opening, _ := windows.NextLasting(g.Now, proved); {
	case !anyLasts:
		return reason.WindowTooShort.
			Because("%s rolls only in %s, and a replacement needs at least %s to become usable", g.ID, windows, reason.Span(least)).
			Fix("make a window longer, in ROLLER_WINDOWS or zoneroller/windows").Wait()
	case opening.After(g.Now):
		return reason.OutsideWindow.
			Because("%s rolls only in %s; the next window opens at %s", g.ID, windows, opening.Format(time.RFC3339)).Till(opening)
	}
	return reason.Wait{}
}

// noteOverrun learns how long a boot takes at least, from a window that has just closed on one.
func (d *Decision) noteOverrun(stocks supply.Stocks) {
	g := d.stock.Group
	closed := g.Now.Truncate(time.Minute)
	if d.Hold.Holds() || g.Policy.Windows.Open(g.Now) || !g.Policy.Windows.Open(closed.Add(-time.Second)) {
		return
	}
	for _, w := range g.Steps {
		for _, extra := range stocks.For(w) {
			if had := closed.Sub(extra.Since); w.Phase == fleet.Launching && extra.Stage == supply.Booting && had > d.Overrun.Had {
				d.Overrun = window.Overrun{Had: had, At: closed}
			}
		}
	}
}
