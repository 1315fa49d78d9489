package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/old/journal"
)

// hold is why a group starts nothing, and what becomes of the steps in flight.
type hold struct {
	reason.Reason
	effect effect
}

type effect int

const (
	// finishDrains gives up the steps that have not cordoned, and lets the others end.
	finishDrains effect = iota + 1
	// freeze leaves every step where it is.
	freeze
	// unwind gives up every step that has not asked for termination.
	unwind
)

// frozen reports whether the group's steps stand still, by order or after a failed call.
func (g *group) frozen() bool { return g.hold.effect == freeze || g.backingOff() }

func (g *group) obeyHold() {
	g.needsApproval = g.awaitsApproval()
	g.hold = g.standingHold()
	if !g.hold.Holds() && g.successor != nil {
		g.hold = g.successor.standingHold()
	}
	if !g.hold.Holds() && g.outdatedLeft() > 0 {
		wait := reason.First(g.onlyTrial, g.approval, g.outsideWindow, g.lowerPriority)
		g.await(wait)
		if wait.Holds() {
			g.hold = hold{wait.Reason, finishDrains}
		}
	}
	for _, s := range slices.Clone(g.steps) {
		if g.hold.effect == freeze {
			s.Progress, s.BlockedSince = time.Time{}, time.Time{} // a pause counts against nothing
		}
		if !g.backingOff() {
			s.follow(s.held())
		}
	}
}

// held gives the step up, if the hold demands that. Returning a spare is how a roll is undone, so it goes on.
func (s *step) held() outcome {
	switch h := s.group.hold; {
	case s.Phase == journal.Recovering || !s.Asked.IsZero() || s.Purpose == journal.Return:
	case s.Harmful:
		return s.giveUp("its pods have been harmed, and may need it")
	case s.Mends && s.group.onlyAborted():
	case h.effect == unwind, h.effect == finishDrains && s.Phase == journal.Launching:
		return s.giveUp(h.Message)
	}
	return outcome{}
}

func (g *group) standingHold() hold {
	badOrders := g.pass.snapshot.badOrders()
	switch {
	case g.unknown.Holds():
		return hold{g.unknown, freeze}
	case !g.Selected:
		return hold{reason.GroupDropped.Because("%s is not among the groups to roll, so whatever the roller did to it is undone", g.ID), unwind}
	case badOrders.Holds():
		badOrders.Code = reason.Paused
		return hold{badOrders, freeze}
	case g.order.Mode == orders.Abort:
		return hold{reason.Aborted.Because("an operator aborted the roll of %s", g.ID).Fix("run zoneroller resume %s", text.Quote(g.ID)), unwind}
	case g.order.Mode == orders.Pause:
		return hold{reason.Paused.Because("an operator paused %s", g.ID).Fix("run zoneroller resume %s", text.Quote(g.ID)), freeze}
	}
	return g.impediment()
}

// impediment is what holds the group whatever its orders are.
func (g *group) impediment() hold {
	if why := cmp.Or(g.StandBack, g.settings.Hold, g.badOrder, g.foreign(), g.otherInstallation()); why.Holds() {
		return hold{why, unwind}
	}
	switch halt := g.halt(); {
	case halt.Code == reason.NotRecovered:
		// The old nodes may be the only ones on which that workload runs.
		return hold{halt, unwind}
	case halt.Holds():
		return hold{halt, finishDrains}
	}
	return hold{}
}

// foreign recognises a group of another cluster, which a shared tag has selected.
func (g *group) foreign() reason.Reason {
	known := !g.journal.LastProgress.IsZero() || g.journal.Owes()
	if !g.settings.Kubernetes || known || slices.ContainsFunc(g.members, func(m *member) bool { return m.node != nil }) ||
		!slices.ContainsFunc(g.members, func(m *member) bool { return m.State == cloud.InService }) {
		return reason.Reason{}
	}
	return reason.ForeignGroup.Because("none of the instances of %s has joined this cluster, so it may be another cluster's", g.ID).
		Fix("select groups by a tag that names the cluster, or find out why its nodes do not join")
}

// otherInstallation stands back from a group whose nodes another roller has marked. If both have, their names decide.
func (g *group) otherInstallation() reason.Reason {
	own, owners := g.settings.Namespace, lo.Compact(lo.UniqMap(g.members, func(m *member, _ int) string {
		record, _ := m.record()
		return record.Owner
	}))
	if other := lo.Min(lo.Without(owners, own)); other != "" && (other < own || !slices.Contains(owners, own)) {
		return reason.OtherInstallation.Because("the zoneroller in namespace %s is at work on %s", other, g.ID).
			Fix("select each group in one installation only; if that one is gone, run zoneroller cleanup in its namespace")
	}
	return reason.Reason{}
}

func (g *group) lowerPriority() reason.Wait {
	for _, other := range g.pass.groups {
		if other.policy.Priority > g.policy.Priority && other.order.Mode != orders.Abort && other.unfinished() {
			return reason.LowerPriority.Because("%s has a higher priority, and has not finished", other.ID).
				Fix("see to that group, abort it, or change zoneroller/priority").Wait()
		}
	}
	return reason.Wait{}
}

func (g *group) unfinished() bool {
	return g.halt().Holds() || slices.ContainsFunc(g.members, func(m *member) bool { return m.outdated != "" }) ||
		slices.ContainsFunc(g.steps, func(s *step) bool { return s.Purpose != journal.Return })
}

// gateSince waits for nothing when a recent check, begun no earlier than since, found the gates open.
// A closed gate stays closed while it is checked again.
func (g *group) gateSince(since time.Time) reason.Wait {
	gate := g.pass.snapshot.Gate
	if gate == nil {
		return reason.Wait{}
	}
	stale := gate.Ended.Add(min(g.settings.Interval, 10*time.Second))
	if gate.Began.Before(since) || !g.now.Before(stale) {
		return reason.Wait{Reason: cmp.Or(gate.Closed, reason.Queued.Because("the health gates are being checked")), Gates: true}
	}
	return gate.Closed.Till(stale)
}
