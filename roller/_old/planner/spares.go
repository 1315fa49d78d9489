package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// maxReturns is how often the return of a spare may fail before the group keeps it.
const maxReturns = 2

// spareIn returns a spare that could serve as a replacement in the zone, or nil.
func (g *group) spareIn(zone cluster.Zone) *journal.Extra {
	spare, _ := lo.Find(g.journal.Extras, func(e *journal.Extra) bool {
		m := g.byID[e.Instance]
		return e.Spare() && e.State != journal.Faulty && m != nil && m.Live() && m.Zone == zone && m.outdated == "" && m.step == nil
	})
	return spare
}

// returnableSpares leaves out those whose return has been set back, so that they hold up no other node.
func (g *group) returnableSpares() []*journal.Extra {
	return g.journal.ExtrasWhere(func(e *journal.Extra) bool {
		return e.Spare() && !g.now.Before(g.journal.Setbacks[e.Instance].Until) && e.NeededSince.IsZero()
	})
}

func (g *group) returns() int {
	return lo.CountBy(g.steps, func(s *step) bool { return s.Purpose == journal.Return && s.Phase != journal.Recovering && !s.slow() })
}

// returningSpares reports whether capacity that no step uses is on its way back.
func (g *group) returningSpares() bool {
	return g.returns() > 0 || !g.raises() && len(g.returnableSpares()) > 0
}

// returnSpares returns the spares that nothing will use, or keeps those that have turned out to be needed.
func (g *group) returnSpares() {
	if g.frozen() || g.journal.Roll == nil || g.mayStillEvict() {
		return
	}
	holdsOn := g.holdsOvershoot() || g.sharesSpares() || g.journal.Trial.In(journal.TrialLaunching)
	for _, extra := range g.journal.ExtrasWhere((*journal.Extra).Spare) {
		m, faulty := g.byID[extra.Instance], extra.State == journal.Faulty
		if m == nil || !m.Live() || m.step != nil || holdsOn && !faulty && m.outdated == "" {
			continue
		}
		switch {
		case m.staysWithSuccessor():
			m.keep()
		case m.returnIsFutile():
			m.keepIfNeeded(g.journal.Setbacks[m.ID].Reason)
		case m.setback().Holds():
			m.blocker.Reason = m.setback()
		case m.node == nil && g.settings.Kubernetes && !faulty:
			// One that is about to join is returned once it has, by way of a cordon.
		case m.cannotReturn().Holds():
			m.keepIfNeeded(m.cannotReturn())
		default:
			m.beginReturn()
		}
	}
	g.rebalance()
}

// returnIsFutile reports whether another drain would fail as the last one did.
func (m *member) returnIsFutile() bool {
	last := m.group.journal.Setbacks[m.ID]
	return last.Count >= maxReturns && len(m.load().pods) > 0 || last.ByBudget && m.load().immovable || m.keepsGetting(last.Pod)
}

// holdsOvershoot keeps what a raise put in other zones while the roll goes on, or the next raise would land there again.
func (g *group) holdsOvershoot() bool {
	needsRoom := func(s *step) bool { return s.Phase == journal.Launching || s.Phase == journal.Draining && !s.slow() }
	goesOn := func(s *step) bool {
		old := s.group
		return !old.hold.Holds() && !old.waiting.Holds() && slices.ContainsFunc(old.queue, func(m *member) bool { return !m.blocker.Holds() })
	}
	served := g.served()
	return g.raises() && (slices.ContainsFunc(served, needsRoom) || slices.ContainsFunc(served, goesOn) || g.rescuing)
}

// returnAsSpare returns one of the group's own instances.
func (m *member) returnAsSpare() {
	j := m.group.journal
	j.Extras = append(j.Extras, &journal.Extra{State: journal.Usable, Instance: m.ID, Zone: m.Zone, Units: m.Weight, Since: m.group.now})
	m.beginReturn()
}

func (m *member) beginReturn() {
	extra := m.extra()
	extra.For, extra.NeededSince = m.ID, time.Time{}
	m.begin(journal.Return, "returning the spare %s", m).advance(journal.Launching, journal.Detaching, journal.Terminating)
}

func (m *member) cannotReturn() reason.Reason {
	g := m.group
	if why := m.staysNeeded(); why.Holds() {
		return why
	}
	if why := m.podsBlocker(); why.Holds() || len(m.load().pods) == 0 {
		return why.Reason
	}
	if why := m.budgetsBlocker(); why.Holds() {
		return why.Reason
	}
	d := m.drain()
	if len(g.served()) > 0 {
		d.Rank = g.pass.rankUnclaimed
	}
	_, refusal := g.pass.placement().Try(d)
	return noDestination(refusal).Reason
}

// keepIfNeeded lets a group end larger, once nothing in flight could still free the spare.
func (m *member) keepIfNeeded(why reason.Reason) {
	g, extra := m.group, m.extra()
	extra.NeededSince = cmp.Or(extra.NeededSince, g.now)
	switch {
	case g.receives() && m.mayKeep() && m.outdated == "":
		m.keep()
	case !g.lasted(extra.NeededSince, g.lag()) || !g.current:
	case why.Code == reason.MemberDown || len(g.served()) > 0 || g.aboutToStart || g.returningSpares():
		m.blocker.Reason = why
	case m.standIn() != nil:
		other := m.standIn()
		g.journal.DropExtra(extra)
		m.setBack(journal.Setback{Reason: why}, g.settings.StallTimeout)
		other.returnAsSpare()
	case m.mayKeep() && !m.anotherCanGo() && !g.awaitsNode():
		m.keepBecause(why.Message)
	default:
		// What is still owed is then returned on merit.
		g.journal.DropExtra(extra)
		if !m.setback().Holds() {
			m.setBack(journal.Setback{Reason: why}, g.settings.StallTimeout)
		}
	}
}

// standIn returns a node that a NodePool has gained in this roll, and can return in the place of a spare that is needed.
// A group with a ledger finds one on merit.
func (m *member) standIn() *member {
	g := m.group
	if g.Backfills() || g.receives() || g.journal.Roll.Started.IsZero() {
		return nil
	}
	other, _ := lo.Find(g.byMerit(g.members), func(other *member) bool {
		gained := other.node != nil && other.outdated == "" && !other.node.Object.CreationTimestamp.Time.Before(g.journal.Roll.Started.Truncate(time.Second))
		return gained && other.step == nil && other.extra() == nil && g.journal.Setbacks[other.ID].Count == 0 && !other.cannotReturn().Holds()
	})
	return other
}

func (m *member) anotherCanGo() bool {
	return m.group.Backfills() && slices.ContainsFunc(m.group.returnCandidates(), func(other *member) bool {
		return other.Weight == m.Weight && !other.returnIsFutile() && !cmp.Or(other.setback(), other.cannotReturn()).Holds()
	})
}

// awaitsNode reports whether one of the group's own instances has yet to join. It may bring room, or go itself.
func (g *group) awaitsNode() bool {
	return g.Backfills() && g.settings.Kubernetes && !g.overdue(g.journal.Roll.ExcessSince) &&
		slices.ContainsFunc(g.members, func(m *member) bool { return m.node == nil && m.Live() && m.extra() == nil })
}

func (m *member) mayKeep() bool {
	g := m.group
	return !g.Backfills() || g.journal.Ledger.MayKeep(m.Weight, g.Scaling.Max)
}

// keep makes an extra one of the group's own.
func (m *member) keep() {
	if m.mayKeep() {
		m.group.journal.DropExtra(m.extra())
		if m.group.Backfills() {
			m.group.journal.Ledger.Keep(m.Weight)
		}
	}
}

func (m *member) keepBecause(cause string) {
	j := m.group.journal
	m.keep()
	j.Ledger.NoteKept(m.Weight, m.group.now)
	j.Roll.Kept++
	m.report(Warning(reason.GroupGrew.Because("%s keeps the borrowed %s, and so ends larger: %s", m.group.ID, m, cause).
		Fix("an autoscaler can remove it once its pods fit elsewhere")))
}

// excess is the capacity that has to go, and that no extra or step accounts for. Less than any instance is none.
func (g *group) excess() cloud.Units {
	excess := g.journal.Ledger.Extra()
	for _, extra := range g.journal.Extras {
		excess -= max(extra.Units, lo.FromPtr(g.byID[extra.Instance]).Weight)
	}
	for _, s := range g.steps {
		if s.Purpose == journal.Replace && s.Phase.Cordons() && len(s.extras()) == 0 || s.Purpose.Shrinks() && s.Phase != journal.Recovering {
			excess -= lo.FromPtr(s.old).Weight
		}
	}
	if !slices.ContainsFunc(g.members, func(m *member) bool { return m.Weight <= excess }) {
		return 0
	}
	return excess
}

// returnExcess drains what AWS would scale in undrained once the guards are lifted, and what is still borrowed.
func (g *group) returnExcess() {
	roll, ledger := g.journal.Roll, &g.journal.Ledger
	if roll == nil || !g.current || g.frozen() {
		return
	}
	if g.reclaim(); !g.Backfills() {
		return
	}
	if g.excess() == 0 {
		roll.ExcessSince = time.Time{}
		if len(g.journal.Extras) == 0 && len(g.served()) == 0 && ledger.Borrowed > 0 {
			ledger.Keep(ledger.Borrowed) // less than an instance
		}
		return
	}
	roll.ExcessSince = cmp.Or(roll.ExcessSince, g.now)
	if ledger.Owed() > 0 || g.launchesAhead() && !g.overdue(roll.ExcessSince) || g.StandBack.Holds() && ledger.Borrowed <= 0 {
		return
	}
	why := g.returnOnMerit()
	switch {
	case !why.Holds() || len(g.steps) > 0 || !g.lasted(roll.ExcessSince, g.lag()) || g.awaitsNode():
	case ledger.Borrowed > 0 && ledger.Surplus() <= 0:
		roll.Kept++
		ledger.NoteKept(g.excess(), g.now)
		ledger.Keep(g.excess())
		g.report(Warning(reason.GroupGrew.Because("%s keeps the borrowed capacity, and so ends larger: %s", g.ID, why.Message)))
	case len(g.journal.Guards.Protected) > 0:
		g.Warnings = append(g.Warnings, reason.Surplus.
			Because("%s holds more than it desires, and stays protected from scale-in because no node can be drained: %s", g.ID, why.Message).
			Fix("run %s, or make room for that pod", g.ResizeCommand(cloud.DesiredSize, ledger.Live())))
	}
}

// reclaim returns what the group was left earlier in the roll, if a later step has made it needless. It looks once after each.
func (g *group) reclaim() {
	j, ledger := g.journal, &g.journal.Ledger
	if ledger.Kept == 0 || !j.LastProgress.After(ledger.KeptAt) || len(g.steps)+len(j.Extras) > 0 || g.standingHold().Holds() || g.receives() {
		return
	}
	ledger.KeptAt = g.now
	for _, m := range g.byMerit(g.members) {
		if m.node != nil && m.Weight <= ledger.Kept && g.canDoWithout(m) && !cmp.Or(m.setback(), m.cannotReturn()).Holds() {
			ledger.Reclaim(m.Weight)
			j.Roll.Kept = max(j.Roll.Kept-1, 0)
			m.returnAsSpare()
			return
		}
	}
}

// canDoWithout reports whether the group would stay above its minimum, and no less even than AZRebalance allows.
func (g *group) canDoWithout(m *member) bool {
	if !g.Backfills() {
		return true
	}
	counts := g.zoneCounts()
	before := g.skew(counts)
	counts[m.Zone]--
	return g.desired()-m.Weight >= g.Scaling.Min && (g.skew(counts) <= max(before, 1) || !g.Scaling.Rebalances && g.journal.Guards.Rebalance == nil)
}

// returnCandidates are the group's own instances that could go in place of an extra, best first.
func (g *group) returnCandidates() []*member {
	j := g.journal
	return g.byMerit(lo.Filter(g.members, func(m *member, _ int) bool {
		ours := j.Ledger.Borrowed > 0 || slices.Contains(j.Guards.Protected, m.ID) || m.outdated != "" && !g.hold.Holds()
		ours = ours && !j.Trial.In(journal.TrialLaunching, journal.TrialReturning) // a trial drains no node but its own
		ours = ours && (m.purpose != journal.Transfer || g.hold.Holds())           // a move makes room first
		ours = ours && (m.outdated == "" || g.halt().Code != reason.NotRecovered)  // after harm, the old nodes are the good ones
		return ours && m.step == nil && m.extra() == nil && (m.node != nil || !g.settings.Kubernetes || g.overdue(j.Roll.ExcessSince))
	}))
}

// byMerit puts outdated nodes first, then the fullest zone's emptiest.
func (g *group) byMerit(members []*member) []*member {
	counts := g.finalCounts()
	return slices.SortedFunc(slices.Values(members), func(a, b *member) int {
		return cmp.Or(compareBools(a.outdated == "", b.outdated == ""), counts[b.Zone]-counts[a.Zone],
			len(a.load().quorums)-len(b.load().quorums), len(a.load().pods)-len(b.load().pods), cmp.Compare(a.ID, b.ID))
	})
}

// returnOnMerit begins returns while there is excess. If no candidate can go, it says why the best cannot.
func (g *group) returnOnMerit() (why reason.Reason) {
	for _, m := range g.returnCandidates() {
		if m.Weight > g.excess() || g.returns() >= g.surge() {
			continue
		}
		if obstacle := cmp.Or(m.setback(), m.cannotReturn()); obstacle.Holds() {
			why = cmp.Or(why, obstacle)
			continue
		}
		m.returnAsSpare()
		return g.returnOnMerit()
	}
	return why
}
