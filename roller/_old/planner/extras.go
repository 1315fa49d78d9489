package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/capacity"
	"zoneroller/roller/old/journal"
)

// reconcileExtras shows the reading to the ledger, and then makes the list of extras agree with both.
func (g *group) reconcileExtras() {
	j := g.journal
	for _, extra := range j.Extras {
		if g.stepUsing(extra) == nil {
			extra.For = ""
		}
	}
	var arrived []cloud.InstanceID
	switch {
	case !g.Backfills():
		j.Ledger, g.current = capacity.Ledger{Kept: j.Ledger.Kept, KeptAt: j.Ledger.KeptAt}, true
	case !j.HasExtra(journal.Is(journal.Requested)): // until then, a new instance may be that of a launch
		opens := !j.Ledger.Open
		var news capacity.News
		news, g.current = j.Ledger.Observe(g.reading())
		g.reportResize(news.Resize)
		if arrived = news.Arrived; opens {
			arrived = g.youngerThanAwaited()
		}
		// Until a reading has shown a decrement, someone's write may have come before it or after it.
		unread := slices.ContainsFunc(j.Retired, func(r journal.Retired) bool { return !g.ReadAt.After(r.At) })
		if j.Ledger.Repaid > 0 && unread || !j.Ledger.Unexplained.IsZero() {
			g.await(g.readAgain())
		}
	}
	if !g.current {
		return
	}
	for _, extra := range slices.Clone(j.Extras) {
		if m := g.byID[extra.Instance]; extra.Instance != "" && !g.unseen(extra) && (m == nil || !m.Live()) {
			g.lose(extra, m)
		}
	}
	if g.Backfills() {
		g.adopt(arrived)
		g.dropUnbacked()
	}
}

// youngerThanAwaited stands in for the arrivals at a ledger's first reading, after an upgrade or the loss of a journal.
func (g *group) youngerThanAwaited() []cloud.InstanceID {
	return lo.FilterMap(g.members, func(m *member, _ int) (cloud.InstanceID, bool) {
		return m.ID, m.Drift == "" && g.journal.HasExtra(func(e *journal.Extra) bool {
			return e.State == journal.Awaited && (m.node == nil || !m.node.Object.CreationTimestamp.Time.Before(e.Since.Truncate(time.Second)))
		})
	})
}

// stepUsing returns nil for a spare.
func (g *group) stepUsing(extra *journal.Extra) *step {
	for _, other := range g.pass.groups {
		for _, s := range other.steps {
			if s.Instance == extra.For && s.source == g && s.Phase != journal.Recovering {
				return s
			}
		}
	}
	return nil
}

// unseen reports whether a reading may lack the extra's instance only because it is older than the launch.
func (g *group) unseen(extra *journal.Extra) bool {
	knownGone := g.shows(extra.Since) || g.Backfills() && g.current
	return extra.Instance != "" && g.byID[extra.Instance] == nil && !knownGone
}

// lose handles an extra whose instance has gone. m is nil when that is no longer listed.
func (g *group) lose(extra *journal.Extra, m *member) {
	id, failure := extra.Instance, lo.FromPtr(m).Failure
	if m != nil && m.State != cloud.Standby {
		g.journal.Retire(id, m.nodeName(), g.now)
	}
	if extra.State == journal.Booting && extra.Revision == g.Revision && failure == "" {
		g.noteVanished(extra)
	}
	switch {
	case failure != "":
		g.journal.DropExtra(extra)
		g.backOff(extra.Zone, launchCode(m.FailureCode).Because("%s did not launch in %s: %s", id, extra.Zone, failure))
	case g.Backfills():
		// The revision is left open, since the backfill may have been launched before the last change.
		*extra = journal.Extra{State: journal.Awaited, For: extra.For, Rescues: extra.Rescues, Zone: extra.Zone, Units: extra.Units, Since: g.now}
		g.report(tell(replacementLost, "instance %s is gone", id).about(id, "", extra.Zone))
	default:
		g.writeOff(extra, fmt.Sprintf("replacement %s is gone, and nothing is on its way", id))
	}
}

// adopt gives new instances to the extras that await one, first where the zone is right.
func (g *group) adopt(arrived []cloud.InstanceID) {
	for _, anyZone := range []bool{false, true} {
		for _, id := range arrived {
			m := g.byID[id]
			extra, found := lo.Find(g.journal.Extras, func(e *journal.Extra) bool {
				return e.State == journal.Awaited && (anyZone || e.Zone == m.Zone)
			})
			if found && m.Live() && m.extra() == nil && m.step == nil {
				m.adoptAs(extra)
			}
		}
	}
}

func (m *member) adoptAs(extra *journal.Extra) {
	g, wanted := m.group, extra.Zone
	extra.State, extra.Instance, extra.Zone, extra.Since = journal.Booting, m.ID, m.Zone, g.now
	if m.Drift == "" {
		extra.Revision = g.Revision
	}
	m.report(tell(launched, "instance %s was launched in %s", m.ID, m.Zone))
	if m.Zone == wanted {
		return
	}
	extra.For, extra.Rescues = "", ""
	// A group launches into its emptiest zone, unless it cannot.
	if counts := g.zoneCounts(); counts[m.Zone]-1 > counts[wanted] && g.allows(wanted) {
		cause := cmp.Or(g.Scaling.LaunchFailure, "AWS passed it over for the fuller zone "+string(m.Zone))
		g.backOff(wanted, launchCode(g.Scaling.LaunchFailureCode).Because("%s has no capacity in %s: %s", g.ID, wanted, cause))
	}
}

// dropUnbacked drops the extras that someone has taken back: the awaited ones that the group will not launch,
// and any that it now wants for itself. Spares go first, and faulty instances last.
func (g *group) dropUnbacked() {
	ledger := &g.journal.Ledger
	worth := func(e *journal.Extra) int {
		return 4*count(e.State == journal.Faulty) + 2*count(e.State != journal.Awaited) + count(!e.Spare())
	}
	extras := slices.SortedStableFunc(slices.Values(g.journal.Extras), func(a, b *journal.Extra) int { return worth(b) - worth(a) })
	coming, backed := -ledger.Surplus(), ledger.Extra()
	for _, extra := range extras {
		switch {
		case extra.State == journal.Awaited && coming <= 0:
			g.writeOff(extra, fmt.Sprintf("desired capacity is back at %d, and nothing is on its way", ledger.Expected))
		case backed <= 0:
			g.writeOff(extra, fmt.Sprintf("%s now wants its replacement for itself", g.ID))
		case extra.State == journal.Awaited:
			coming, backed = coming-extra.Units, backed-extra.Units
		default:
			backed -= extra.Units
		}
	}
}

// writeOff drops an extra, so that its step launches again, later each time.
func (g *group) writeOff(extra *journal.Extra, cause string) {
	g.journal.DropExtra(extra)
	s := g.stepUsing(extra)
	switch {
	case s == nil || !s.group.planned():
		return
	case s.Purpose == journal.Return:
		s.follow(s.observed())
		return
	case s.Stalls > 0:
		s.RetryAt = g.now.Add(launchBackoff(s.Stalls-1, g.settings))
	}
	s.Stalls++
	why := reason.Stalled.Because("the step of %s stalled: %s; launching again in %s", s, cause, extra.Zone)
	if g.Backfills() {
		why = why.Fix("%s", g.lossRemedy())
	}
	s.report(Warning(why))
}
