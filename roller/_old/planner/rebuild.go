package planner

import (
	"cmp"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// rebuildJournal reports a lost journal, and rebuilds from the nodes' marks what was borrowed and changed.
// No step is rebuilt, so nothing is evicted until it has been planned and proved afresh.
func (g *group) rebuildJournal() {
	entry := g.pass.snapshot.Journals[g.ID]
	if entry.Journal != nil {
		if entry.Trouble != nil {
			g.report(Warning(reason.JournalLost.Because("%v; it is restored from memory", entry.Trouble)))
		}
		return
	}
	// noted holds the nodes that were marked in full, and so would say if their protection was the roller's.
	marked, noted := false, map[*member]bool{}
	for _, m := range g.members {
		if record, _ := m.record(); record.Owner == g.settings.Namespace && record.Group == g.ID {
			marked, noted[m] = true, record.Memo.ProtectsNew
			m.recall(record.Memo)
		}
	}
	if held := &g.journal.Guards; held.New != nil {
		others := lo.FilterMap(g.members, func(m *member, _ int) (cloud.InstanceID, bool) {
			return m.ID, m.Protected && m.node != nil && (noted[m] || m.Drift != "")
		})
		held.New.Others = lo.Without(others, held.Protected...)
	} else if g.Backfills() && !g.Scaling.ProtectsNew {
		// A borrowed instance may have been protected before it had a node to note that on.
		held.Protected = lo.Union(held.Protected, lo.FilterMap(g.members, func(m *member, _ int) (cloud.InstanceID, bool) {
			return m.ID, m.Protected && m.extra() != nil
		}))
	}
	const remedy = "check the group's desired capacity, since a launch in flight at that moment cannot be recovered"
	switch {
	case entry.Trouble != nil:
		g.report(Warning(reason.JournalLost.Because("%v; it is rebuilt from the marks on the nodes", entry.Trouble).Fix(remedy)))
	case marked:
		g.report(Warning(reason.JournalLost.Because("%s has marked nodes but no journal; it is rebuilt from those marks", g.ID).Fix(remedy)))
	}
}

func (m *member) recall(memo marks.Memo) {
	g, held := m.group, &m.group.journal.Guards
	if memo.Rebalance != nil {
		held.Rebalance = cmp.Or(held.Rebalance, &journal.Suspension{Skew: memo.Rebalance.Skew})
	}
	if memo.Max != nil {
		held.Max = cmp.Or(held.Max, &journal.RaisedMax{Original: memo.Max.Original, Values: memo.Max.Values})
	}
	if memo.ProtectsNew {
		held.New = &journal.NewProtection{}
	}
	if memo.Protected {
		held.Protected = append(held.Protected, m.ID)
	}
	for _, id := range memo.Extras {
		if borrowed := g.byID[id]; borrowed != nil && borrowed.Live() && borrowed.extra() == nil {
			borrowed.takeAsSpare()
		}
	}
}

// inheritRoll takes over from aws-asg-roller, which works with one instance above the capacity in its tag.
func (g *group) inheritRoll() {
	j := g.journal
	if !g.settings.OriginalDesiredOnTag || !g.Backfills() || g.Scaling.InheritedDesired == nil || j.Inherited || j.Roll == nil {
		return
	}
	j.Inherited = true
	m, found := lo.Find(g.members, func(m *member) bool { return m.outdated == "" })
	if found && g.Scaling.Desired == *g.Scaling.InheritedDesired+1 && len(j.Extras) == 0 {
		m.takeAsSpare()
		m.report(tell(rollInherited, "took over the roll that aws-asg-roller began, and its surplus instance"))
	}
}

func (m *member) takeAsSpare() {
	g := m.group
	extra := &journal.Extra{State: journal.Booting, Instance: m.ID, Zone: m.Zone, Units: m.Weight, Since: g.now}
	if m.Drift == "" {
		extra.Revision = g.Revision
	}
	g.journal.Extras = append(g.journal.Extras, extra)
	g.journal.Ledger.Borrowed += m.Weight
}
