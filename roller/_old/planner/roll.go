package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/capacity"
	"zoneroller/roller/old/journal"
)

// openRoll opens the books for a revision, or turns them to a new one in mid-roll.
func (g *group) openRoll() {
	j := g.journal
	g.rebuildJournal()
	g.claimNew()
	g.recallHalt()
	// The orders may have been deleted or restored, so it takes a resume that is newer than the halt.
	if halt := j.Halt; halt != nil && g.order.Resumed.After(lo.Latest(halt.Resumed, halt.At.Add(-clockSkew))) {
		j.Halt = nil
		g.report(tell(rollResumed, "an operator lifted the halt"))
		if j.Roll != nil {
			j.Roll.Duds, j.Roll.WaysBack, j.Roll.Watch = nil, nil, j.Roll.Watch.Resume(g.now)
			j.Roll.SoakEnds = time.Time{}
		}
	}
	switch {
	case j.Roll == nil && (j.Owes() || g.outdatedLeft() > 0 || g.receives()):
		j.Roll = &journal.Roll{Revision: g.target()}
	case j.Roll != nil && j.Roll.Revision != g.target():
		g.retarget()
	}
	g.inheritRoll()
	j.Retired = slices.DeleteFunc(j.Retired, func(r journal.Retired) bool { return !g.nodeRemains(r) && g.shows(r.At) })
	maps.DeleteFunc(j.Setbacks, func(id cloud.InstanceID, _ journal.Setback) bool { return g.byID[id] == nil })
}

// recallHalt keeps a revision halted although the journal has been lost.
func (g *group) recallHalt() {
	if told := g.pass.snapshot.Halts[g.ID]; told.Reason != "" && told.Revision == g.Revision && g.outdatedLeft() > 0 && g.journal.Halt == nil {
		_, cause, _ := strings.Cut(told.Message, isHalted)
		g.journal.Halt = &journal.Halt{
			Revision: g.target(), At: told.At, Resumed: told.At,
			Reason: told.Reason.Because("%s", cause).Fix("publish a new revision, or run zoneroller resume %s", text.Quote(g.ID)),
		}
	}
}

const isHalted = " is halted: "

// nodeRemains is false for a new node that has been given the same address, and so the same name.
func (g *group) nodeRemains(r journal.Retired) bool {
	node, m := g.cluster.Node(r.Node), g.pass.members[r.Node]
	return node != nil && (m == nil || m.ID == r.Instance) && !node.Object.CreationTimestamp.After(r.At)
}

func (g *group) retarget() {
	j, roll := g.journal, g.journal.Roll
	g.report(tell(rollRetargeted, "the revision changed from %s to %s", roll.Revision, g.target()))
	g.turnWatch()
	roll.Revision, roll.Proven, roll.NoZonalLaunch, roll.Duds = g.target(), false, false, nil
	roll.Soaked, roll.SoakEnds = false, time.Time{}
	j.Setbacks, j.Shortages = nil, nil
	for _, extra := range j.Extras {
		extra.Revision = "" // so that a revert does not make its instance look outdated at birth
	}
}

// markStarted announces the roll as its first step begins.
func (g *group) markStarted() {
	roll := g.journal.Roll
	if !roll.Started.IsZero() {
		return
	}
	roll.Started, roll.OriginalDesired, g.journal.LastProgress = g.now, g.ownSize(), g.now
	roll.From = lo.FromPtr(g.lastGood()).Revision
	g.announce(g.started(), time.Time{})
}

// announce reports what happens to a whole roll, and enters it in the history.
func (g *group) announce(t Transition, since time.Time) {
	g.report(t)
	g.record(history.Entry{Event: history.Event(t.Event), Since: since, Reason: t.Reason.Code, Message: t.Message})
}

func (g *group) record(entry history.Entry) {
	entry.At, entry.Group, entry.Revision, entry.Image = cmp.Or(entry.At, g.now), g.ID, g.Revision, g.Image
	if m := cmp.Or(g.byID[entry.Instance], g.lastGood()); m != nil && entry.Workload == "" {
		entry.FromRevision, entry.FromImage = m.Revision, m.Image
	}
	g.out.History = append(g.out.History, entry)
}

// lastGood returns a Ready instance of the revision that most outdated ones have, or nil.
func (g *group) lastGood() *member {
	good := lo.Filter(g.members, func(m *member, _ int) bool {
		return m.Drift != "" && (m.node == nil || m.node.Ready) && m.extra() == nil
	})
	counts := lo.CountValuesBy(good, func(m *member) cloud.Revision { return m.Revision })
	return lo.MaxBy(good, func(a, b *member) bool { return counts[a.Revision] > counts[b.Revision] })
}

// halt returns why the current revision is halted, if it is.
func (g *group) halt() reason.Reason {
	if halt := g.journal.Halt; halt != nil && halt.Revision == g.target() {
		return halt.Reason
	}
	return reason.Reason{}
}

// haltRevision keeps the first cause, but brings its words up to date.
func (g *group) haltRevision(why reason.Reason) {
	what, cure := fmt.Sprintf("revision %s of %s", g.Revision, g.ID), "publish a new revision"
	if to := g.successor; to != nil {
		what, cure = fmt.Sprintf("the move of %s to %s", g.ID, to.ID), cure+" of "+string(to.ID)
	}
	why = why.Fix("%s; then %s, or run zoneroller resume %s", why.Remedy, cure, text.Quote(g.ID))
	if good := g.lastGood(); good != nil && g.successor == nil {
		why.Remedy += fmt.Sprintf(". Until then, any instance that the group launches gets revision %s", g.Revision)
		if good.Revision != "" {
			why.Remedy += fmt.Sprintf("; the last good one is %s", good.Revision)
		}
		if good.Restore != "" {
			why.Remedy += ", which this restores: " + good.Restore
		}
	}
	switch g.halt().Code {
	case "":
		g.journal.Halt = &journal.Halt{Revision: g.target(), Reason: why, At: g.now, Resumed: g.order.Resumed}
		t := tell(RollHalted, "%s", what+isHalted+why.Message)
		t.Reason = why
		g.announce(t, time.Time{})
	case reason.NotRecovered:
		if why.Code == reason.NotRecovered {
			g.journal.Halt.Reason = why
		}
	}
}

// closeRoll closes the books once nothing is left to do or to undo, and says when only blocked nodes are.
func (g *group) closeRoll() {
	j, roll := g.journal, g.journal.Roll
	halted := g.halt().Code == reason.NotRecovered && g.Selected
	switch blocked := g.allBlocked(); {
	case roll == nil:
		j.Ledger = capacity.Ledger{}
	case !j.Owes() && g.outdatedLeft() == 0 && !g.receives() && !g.lends() && !halted && !g.waiting.Holds():
		if !roll.Started.IsZero() && g.Selected {
			g.announce(g.summary(), roll.Started)
		}
		*j = journal.Journal{
			Version: j.Version, Guards: j.Guards, Retired: j.Retired, Rescues: j.Rescues, Trial: j.Trial,
			Halt: lo.Ternary(g.Selected, nil, j.Halt), Inherited: j.Inherited, Latest: j.Latest, LastProgress: j.LastProgress,
		}
	case blocked.Holds() && !roll.BlockedTold:
		// Retries come and go, so only a replaced node restarts this clock.
		roll.BlockedSince = cmp.Or(roll.BlockedSince, g.now)
		roll.BlockedTold = g.lasted(roll.BlockedSince, g.settings.StallTimeout)
		g.await(blocked.Till(roll.BlockedSince.Add(g.settings.StallTimeout)))
		if roll.BlockedTold {
			t := tell(RollBlocked, "%s stays blocked with %s: %s", g.ID, reason.Count(len(g.queue), "outdated node"), blocked.Message)
			t.Reason = blocked
			g.report(t)
		}
	}
}

// allBlocked returns the first blocker when no outdated node is without one.
func (g *group) allBlocked() reason.Reason {
	if g.hold.Holds() || len(g.queue) == 0 || slices.ContainsFunc(g.queue, func(m *member) bool { return !m.blocker.Holds() }) ||
		len(g.queue) < g.outdatedLeft() {
		return reason.Reason{}
	}
	return g.queue[0].blocker.Reason
}

func (g *group) summary() Transition {
	roll := g.journal.Roll
	t := g.finished()
	if g.Backfills() && g.successor == nil && g.desired() != roll.OriginalDesired {
		t.Message += fmt.Sprintf("; desired capacity was %d and is %d", roll.OriginalDesired, g.desired())
	}
	if roll.Kept > 0 {
		t.Message += fmt.Sprintf("; it keeps %s, which its pods need", reason.Count(roll.Kept, "more node"))
	}
	if len(roll.Downtimes) > 0 {
		t.Message += "; downtime of stateful pods: " + strings.Join(lo.Map(roll.Downtimes, func(d journal.Downtime, _ int) string {
			return fmt.Sprintf("%s %s", d.Pod, d.Took.Round(100*time.Millisecond))
		}), ", ")
	}
	fallen := lo.Map(lo.Slice(g.watch().Bystanders, 0, 20), func(w cluster.Workload, _ int) string { return w.String() })
	if len(fallen) > 0 {
		t.Message += "; not moved, and much worse off than at the start: " + strings.Join(fallen, ", ")
	}
	switch {
	case len(roll.Harmed) > 0:
		t.Message += "; still not recovered: " + g.describeHarm()
		t.Reason = reason.NotRecovered.Because("%s", t.Message).Fix("find out why those pods are not Ready")
	case len(fallen) > 0:
		t.Reason = reason.Bystander.Because("%s", t.Message).Fix("find out whether they depend on a pod that was moved")
	case roll.Kept > 0:
		t.Reason = reason.GroupGrew.Because("%s", t.Message)
	}
	return t
}
