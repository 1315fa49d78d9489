package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/old/journal"
)

// takeZonesInTurn has the nodes that go for good come from the fullest zone each time, so that the group is even
// wherever that stops. It keeps the queue's order within a zone, and the nodes that go last at the end.
func (g *group) takeZonesInTurn() {
	if !slices.ContainsFunc(g.queue, func(m *member) bool { return m.purpose.Shrinks() }) {
		return
	}
	counts, fullness := g.finalCounts(), map[*member]int{}
	for _, m := range g.queue {
		if m.purpose.Shrinks() && !m.blocker.Holds() {
			fullness[m] = counts[m.Zone]
			counts[m.Zone]--
		}
	}
	slices.SortStableFunc(g.queue, func(a, b *member) int {
		return cmp.Or(compareBools(b.suspect(), a.suspect()), comparePrecedence(a, b),
			g.journal.Setbacks[a.ID].Count-g.journal.Setbacks[b.ID].Count, fullness[b]-fullness[a])
	})
}

// removalBlocker names a pod that would fit nowhere in what remains.
func (m *member) removalBlocker() Blocker {
	blocker := noDestination(m.fitsNow())
	if blocker.Holds() {
		blocker.Remedy += fmt.Sprintf("; to keep the node, run zoneroller remove --cancel %s", m.node.Name)
	}
	return blocker
}

// blockedAnyway reports whether the queue would hold the node until someone makes room. A setback would hold it longer.
// A step that has launched takes one all the same, since the return of its spares would let it start again.
func (s *step) blockedAnyway(obstacle reason.Code) bool {
	return (s.Purpose == journal.Remove || s.Purpose == journal.Transfer && obstacle == reason.AtMaximum) &&
		len(s.extras()) == 0 && s.old.roomBlocker().Holds()
}

// homeless yields each of the pods that keep a node from moving or being removed, where a proof names only the first.
func (m *member) homeless(yield func(Blocker) bool) {
	for d := m.drain(); m.purpose.Shrinks() && len(d.Pods) > 0; {
		var blocker Blocker
		if m.purpose == journal.Transfer {
			blocker = m.need(d, m.source().countsToBe()).Blocker
		} else {
			_, refusal := m.group.pass.placement().Try(d)
			blocker = noDestination(refusal)
		}
		if !slices.Contains(d.Pods, blocker.Pod) || blocker.Pod != m.blocker.Pod && !yield(blocker) {
			return
		}
		d.Pods = lo.Without(d.Pods, blocker.Pod)
	}
}

// held is the group's own capacity, with any that it holds beyond what its owners desire.
func (g *group) held() cloud.Units { return g.ownSize() + max(g.journal.Ledger.Surplus(), 0) }

// atMinimum says why the group cannot shrink by this instance, after those that are ahead of it.
func (m *member) atMinimum() reason.Reason {
	g := m.group
	if !g.Backfills() {
		return reason.Reason{}
	}
	size := g.held() - m.Weight
	for _, s := range g.steps {
		if s.old != nil && s.old != m && s.Purpose.Shrinks() && s.old.inFlight() && (m.step == nil || !s.Asked.IsZero()) {
			size -= s.old.Weight
		}
	}
	if size >= g.Scaling.Min {
		return reason.Reason{}
	}
	return reason.AtMinimum.Because("%s has a minimum size of %d, so %s has to stay", g.ID, g.Scaling.Min, m).
		Fix("run %s", g.ResizeCommand(cloud.MinSize, max(min(g.sizeLeft(), size), 0)))
}

// sizeLeft is the group's size once all that is ordered out has gone.
func (g *group) sizeLeft() cloud.Units {
	return max(g.held()-lo.SumBy(g.members, func(m *member) cloud.Units {
		return m.Weight * cloud.Units(count(m.purpose.Shrinks() && m.extra() == nil))
	}), 0)
}

// limitsAhead warns of the limits that a move will meet, so that they can be lifted before it waits for them.
func (g *group) limitsAhead() (warnings []reason.Reason) {
	to := g.successor
	if to == nil || g.outdatedLeft() == 0 {
		return nil
	}
	if g.Backfills() && g.Scaling.Min > 0 {
		warnings = append(warnings, reason.AtMinimum.Because("%s has a minimum size of %d, at which its move stops", g.ID, g.Scaling.Min).
			Fix("run %s", g.ResizeCommand(cloud.MinSize, 0)))
	}
	if !g.pass.snapshot.Thorough || to.unknown.Holds() {
		return warnings
	}
	if size := cloud.Units(to.endsWith); to.Backfills() && size > to.Scaling.Max {
		warnings = append(warnings, reason.AtMaximum.Because("%s has a maximum size of %d, and the move needs %d", to.ID, to.Scaling.Max, size).
			Fix("run %s", to.ResizeCommand(cloud.MaxSize, size)))
	}
	if to.sample() == nil {
		warnings = append(warnings, reason.Unjudged.Because("%s has no node, so it is taken to launch nodes like those of %s, but for what it says itself", to.ID, g.ID).
			Fix("give it one node for a surer plan"))
	}
	return warnings
}

// restsUneven reports whether all that is left to undo is a suspension of AZRebalance that has to stay.
func (g *group) restsUneven() bool {
	j := *g.journal
	j.Guards.Rebalance = nil
	return g.Selected && g.uneven() && !j.Owes()
}

// finishUneven announces the end of a move or a removal whose books stay open for that suspension.
func (g *group) finishUneven() {
	if roll := g.journal.Roll; roll != nil && roll.Removed > 0 && !roll.Started.IsZero() && g.outdatedLeft() == 0 && g.restsUneven() {
		g.announce(g.summary(), roll.Started)
		roll.Started = time.Time{}
	}
}

// tally keeps what the roll has done where the end of the roll does not erase it.
func (g *group) tally() {
	roll, latest := g.journal.Roll, &g.journal.Latest
	if roll == nil || roll.Started.IsZero() {
		return
	}
	if !latest.Started.Equal(roll.Started) {
		*latest = status.Tally{Started: roll.Started}
	}
	if latest.Replaced = roll.Replaced; g.successor != nil {
		latest.MovedTo = g.successor.ID
	}
}

// started words the start of a roll, a move or a removal.
func (g *group) started() Transition {
	left := g.outdatedLeft()
	switch {
	case g.successor != nil:
		return tell(RollStarted, "moving the pods of %s to %s: %s to go", g.ID, g.successor.ID, reason.Count(left, "node"))
	case !slices.ContainsFunc(g.members, func(m *member) bool { return m.purpose == journal.Replace }):
		return tell(RollStarted, "removing %s from %s", reason.Count(left, "node"), g.ID)
	}
	return tell(RollStarted, "rolling %s to %s: %s", g.ID, g.Revision, reason.Count(left, "outdated node"))
}

// finished words their end.
func (g *group) finished() Transition {
	roll := g.journal.Roll
	took, removed := g.now.Sub(roll.Started).Round(time.Second), reason.Count(roll.Removed, "node")+" removed"
	done := reason.Count(roll.Replaced-roll.Removed, "node") + " replaced"
	standby := len(g.onStandby())
	switch to, movedTo := g.successor, g.journal.Latest.MovedTo; {
	case to == nil && movedTo != "" && len(g.members) > 0:
		return tell(Event(history.MoveCancelled), "the move of %s to %s was called off, and %[1]s still has %[3]s: %s in %s",
			g.ID, movedTo, reason.Count(len(g.members), "node"), removed, took)
	case standby > 0:
		return tell(RollFinished, "%s still has %s on standby: %s and %s in %s", g.ID, reason.Count(standby, "outdated instance"), done, removed, took)
	case to != nil:
		return tell(RollFinished, "the pods of %s have moved to %s, which has %s: %s in %s", g.ID, to.ID, reason.Count(len(to.members), "node"), removed, took)
	case roll.Removed > 0 && roll.Removed == roll.Replaced:
		return tell(RollFinished, "%s is left with %s: %s in %s", g.ID, reason.Count(len(g.members), "node"), removed, took)
	case roll.Removed > 0:
		done += " and " + removed
	}
	return tell(RollFinished, "%s is up to date at %s: %s in %s", g.ID, g.Revision, done, took)
}
