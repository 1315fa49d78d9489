package roll

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/text"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// Hold is why a group starts nothing, and what becomes of the steps in flight.
type Hold struct {
	reason.Reason
	Effect Effect
}

// Effect is what a hold does to the steps in flight.
type Effect int

// The effects.
const (
	// FinishDrains gives up the steps that have not cordoned, and lets the others end.
	FinishDrains Effect = iota + 1
	// Freeze leaves every step where it is.
	Freeze
	// Unwind gives up every step that has not asked for termination.
	Unwind
)

// Facts hold for every group.
type Facts struct {
	Stocks supply.Stocks
	// BadOrders pauses them, since one of the orders that cannot be read may be a pause.
	BadOrders reason.Reason
	// OnlyTrial starts no step.
	OnlyTrial bool
}

// Subject is a group to decide on.
type Subject struct {
	State
	Stock *supply.Stock
	News  *news.News
}

// Decision is a group's next state, and what it may do in this pass.
type Decision struct {
	State
	// Hold is what counts. Standing is the part of it that does not depend on there being anything to roll.
	Hold, Standing Hold
	// Fault is why its revision is halted, or its receiver's.
	Fault reason.Reason
	// OnlyAborted means that nothing but an abort holds it.
	OnlyAborted bool
	// Window holds while it is outside its windows.
	Window reason.Wait

	stock         *supply.Stock
	needsApproval bool
	// soft holds the nodes that no deadline presses, while one does press another.
	soft reason.Reason
}

// Decisions holds that of every group.
type Decisions map[*fleet.Group]*Decision

// Decide takes all groups at once, since a move obeys its receiver, and a priority the other groups.
func Decide(facts Facts, subjects []Subject) Decisions {
	all := Decisions{}
	for _, s := range subjects {
		g := s.Stock.Group
		d := &Decision{State: s.State, stock: s.Stock, Fault: s.Halted(g).Reason}
		d.Standing = d.standing(facts.BadOrders)
		d.needsApproval = g.Settings.Approval == settings.Manual && g.Order.Approved != g.Revision &&
			g.Has(func(m *fleet.Member) bool { return m.Drift != "" && s.Stock.Extra(m.ID) == nil })
		all[g] = d
	}
	for _, s := range subjects {
		g := s.Stock.Group
		d := all[g]
		if d.Hold = d.Standing; g.Receiver != nil {
			d.Hold, d.Fault = cmp.Or(d.Hold, all[g.Receiver].Standing), cmp.Or(d.Fault, all[g.Receiver].Fault)
		}
		d.OnlyAborted = d.Hold.Code == reason.Aborted && !d.impediment().Holds()
		if d.Open {
			d.noteOverrun(facts.Stocks)
			d.Window = d.outsideWindow()
		}
		if d.Hold.Holds() || s.Stock.Outdated() == 0 {
			continue
		}
		hard, soft := d.leave(facts, all[g.Receiver]), cmp.Or(d.Window, lowerPriority(g, subjects).Wait())
		if s.News.Await(soft) && g.Has(func(m *fleet.Member) bool { return m.Goal.Pressed && s.Stock.Extra(m.ID) == nil }) {
			d.soft, soft = soft.Reason, reason.Wait{}
		}
		if why := cmp.Or(hard, soft.Reason); why.Holds() {
			d.Hold = Hold{why, FinishDrains}
		}
	}
	return all
}

// Frozen reports whether the group's steps stand still, by order or after a failed call.
func (d *Decision) Frozen() bool { return d.Hold.Effect == Freeze || d.stock.Group.BackingOff() }

// GivenUp reports whether the roll is halted, aborted or dropped, and so will not go on without someone's word.
func (d *Decision) GivenUp() bool {
	return d.Fault.Holds() || d.Hold.Code == reason.Aborted || d.Hold.Code == reason.GroupDropped
}

// Bars says why one node may not go, although others of its group may.
func (d *Decision) Bars(m *fleet.Member) reason.Reason {
	if d.Hold.Holds() {
		return reason.Reason{}
	}
	return cmp.Or(d.Unapproved(m), d.Postpones(m))
}

// Postpones is the soft rule that holds a node which no deadline presses.
func (d *Decision) Postpones(m *fleet.Member) reason.Reason {
	return lo.Ternary(m.Goal.Pressed, reason.Reason{}, d.soft)
}

func (d *Decision) standing(badOrders reason.Reason) Hold {
	switch g := d.stock.Group; {
	case g.Unknown.Holds():
		return Hold{g.Unknown, Freeze}
	case !g.Selected:
		return Hold{reason.GroupDropped.Because("%s is not among the groups to roll, so whatever the roller did to it is undone", g.ID), Unwind}
	case badOrders.Holds():
		badOrders.Code = reason.Paused
		return Hold{badOrders, Freeze}
	case g.Order.Mode == orders.Abort:
		return Hold{reason.Aborted.Because("an operator aborted the roll of %s", g.ID).Fix("run zoneroller resume %s", text.Quote(g.ID)), Unwind}
	case g.Order.Mode == orders.Pause:
		return Hold{reason.Paused.Because("an operator paused %s", g.ID).Fix("run zoneroller resume %s", text.Quote(g.ID)), Freeze}
	}
	return d.impediment()
}

// impediment is what holds the group whatever its orders are.
func (d *Decision) impediment() Hold {
	g := d.stock.Group
	if why := cmp.Or(g.StandBack, g.Settings.Hold, g.BadOrder, d.foreign(), otherInstallation(g)); why.Holds() {
		return Hold{why, Unwind}
	}
	switch halt := d.Halted(g).Reason; {
	case halt.Code == reason.NotRecovered:
		// The old nodes may be the only ones on which that workload runs.
		return Hold{halt, Unwind}
	case halt.Holds():
		return Hold{halt, FinishDrains}
	}
	return Hold{}
}

// foreign recognises a group of another cluster, which a shared tag has selected.
func (d *Decision) foreign() reason.Reason {
	g := d.stock.Group
	if !g.Settings.Kubernetes || d.Joined || !d.LastProgress.IsZero() || g.Owes || g.Has(func(m *fleet.Member) bool { return m.Node != nil }) ||
		!g.Has(func(m *fleet.Member) bool { return m.State == cloud.InService }) {
		return reason.Reason{}
	}
	return reason.ForeignGroup.Because("none of the instances of %s has joined this cluster, so it may be another cluster's", g.ID).
		Fix("select groups by a tag that names the cluster, or find out why its nodes do not join")
}

// otherInstallation stands back from a group whose nodes another roller has marked. If both have, their names decide.
func otherInstallation(g *fleet.Group) reason.Reason {
	own, owners := g.Settings.Namespace, lo.Compact(lo.UniqMap(g.Members, func(m *fleet.Member, _ int) string {
		record, _ := m.Record()
		return record.Owner
	}))
	if other := lo.Min(lo.Without(owners, own)); other != "" && (other < own || !slices.Contains(owners, own)) {
		return reason.OtherInstallation.Because("the zoneroller in namespace %s is at work on %s", other, g.ID).
			Fix("select each group in one installation only; if that one is gone, run zoneroller cleanup in its namespace")
	}
	return reason.Reason{}
}
