package blocker

import (
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
)

// AtMinimum says why the group cannot shrink by this instance, after those that are ahead of it.
// A handover lowers the minimum once a step has begun.
func (c *Checks) AtMinimum(m *fleet.Member) reason.Reason {
	g, stock := m.Group, c.room.Stocks[m.Group]
	if !m.Goal.Shrinks() || !g.Backfills() || g.HandsOver() && m.Work == nil {
		return reason.Reason{}
	}
	// The group's own capacity counts, with any that it holds beyond what its owners desire.
	held := stock.OwnSize() + max(stock.Ledger.Surplus(), 0)
	size := held - m.Weight
	for _, w := range g.Steps {
		if w.Old != nil && w.Old != m && w.Goal.Shrinks() && w.Active() && (m.Work == nil || w.Asked) {
			size -= w.Old.Weight
		}
	}
	if size >= g.Scaling.Min {
		return reason.Reason{}
	}
	ordered := g.Where(func(m *fleet.Member) bool { return m.Goal.Shrinks() && stock.Extra(m.ID) == nil })
	left := held - lo.SumBy(ordered, func(m *fleet.Member) cloud.Units { return m.Weight })
	return reason.AtMinimum.Because("%s has a minimum size of %d, so %s has to stay", g.ID, g.Scaling.Min, m).
		Fix("run %s", g.ResizeCommand(cloud.MinSize, max(min(left, size), 0)))
}
