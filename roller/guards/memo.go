package guards

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

// memo is what a node's marks hold against the loss of the journal. The maximum may change with each launch,
// so only the nodes that are being worked on carry the sizes.
func (s State) memo(m *fleet.Member, stock *supply.Stock, protected bool) marks.Memo {
	extra, memo := stock.Extra(m.ID), marks.Memo{Protected: protected, ProtectsNew: s.New.lasts()}
	if s.Rebalance != nil {
		memo.Rebalance = &marks.Suspension{Skew: s.Rebalance.Skew}
	}
	if extra != nil && extra.Refills == nil && (extra.Spare() || m.Group.Receives()) {
		memo.Extras = append(memo.Extras, m.ID)
	}
	if m.Work != nil && m.Work.Supplier == m.Group {
		memo.Extras = lo.Union(memo.Extras, lo.Compact(lo.Map(stock.For(m.ID), func(e *supply.Extra, _ int) cloud.InstanceID { return e.Instance })))
	}
	if s.Max != nil && (m.Work != nil || extra != nil) {
		memo.Max = &marks.RaisedMax{Original: s.Max.Original, Values: s.Max.Values}
	}
	if s.Min != nil {
		memo.Min = s.Min.Original
	}
	return memo
}

// Rebuild reads from the nodes' marks what a lost journal had changed and borrowed. marked is false if no node has any.
// No step is rebuilt, so nothing is evicted until it has been planned and proved afresh.
func Rebuild(g *fleet.Group) (s State, borrowed []*fleet.Member, marked bool) {
	// noted holds the nodes that were marked in full, and so would say if their protection was the roller's.
	noted := map[*fleet.Member]bool{}
	for _, m := range g.Members {
		if record, _ := m.Record(); record.Owner == g.Settings.Namespace && record.Group == g.ID {
			marked, noted[m] = true, record.Memo.ProtectsNew
			s.recall(m.ID, record.Memo)
			borrowed = lo.Union(borrowed, lo.Compact(lo.Map(record.Memo.Extras, func(id cloud.InstanceID, _ int) *fleet.Member { return g.Live(id) })))
		}
	}
	protected := func(members []*fleet.Member) []cloud.InstanceID {
		return lo.FilterMap(members, func(m *fleet.Member, _ int) (cloud.InstanceID, bool) { return m.ID, m.Protected })
	}
	if s.New != nil {
		s.New.Others = lo.Without(protected(g.Where(func(m *fleet.Member) bool { return m.Node != nil && (noted[m] || m.Drift != "") })), s.Protected...)
	} else if g.Backfills() && !g.Scaling.ProtectsNew {
		// A borrowed instance may have been protected before it had a node to note that on.
		s.Protected = lo.Union(s.Protected, protected(borrowed))
	}
	return s, borrowed, marked
}

func (s *State) recall(id cloud.InstanceID, memo marks.Memo) {
	if memo.Rebalance != nil && s.Rebalance == nil {
		s.Rebalance = &Suspension{Skew: memo.Rebalance.Skew}
	}
	if memo.Max != nil && s.Max == nil {
		s.Max = &RaisedMax{Original: memo.Max.Original, Values: slices.Clone(memo.Max.Values)}
	}
	if memo.Min > 0 {
		s.Min = &LoweredMin{Original: memo.Min}
	}
	if memo.ProtectsNew {
		s.New = &NewProtection{}
	}
	if memo.Protected {
		s.Protected = append(s.Protected, id)
	}
}
