package roller

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
)

// errand is the one thing that a roller does which runs for its sake.
type errand struct {
	group cloud.GroupID
	order cloud.TrialID
}

// Try follows an order for a trial, or without one winds up the last, until done says so. It rolls nothing,
// and leaves every other group as it is.
func (r *Roller) Try(ctx context.Context, group cloud.GroupID, order cloud.TrialID, done func(*journal.Journal, status.Group) bool) error {
	r.trial = &errand{group, order}
	snapshot, err := r.observe(ctx, true, nil)
	if err != nil {
		return err
	}
	// Its steps would be taken further, and they evict.
	if j := snapshot.Journals[group].Journal; j != nil && j.Owes() && !j.Trial.Lasts() {
		return fmt.Errorf("%s is in the middle of a roll; finish that, or run zoneroller cleanup", group)
	}
	r.RunUntil(ctx, func(plan *planner.Plan) bool {
		return slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool {
			return g.ID == group && done(g.Journal, g.Status) && r.drafts[group] == draft{}
		})
	})
	return ctx.Err()
}

// confine does nothing without a trial.
func (t *errand) confine(snapshot *planner.Snapshot) {
	if t == nil {
		return
	}
	snapshot.OnlyTrial, snapshot.Settings.RescueStranded = true, false
	snapshot.Orders.Groups = maps.Clone(snapshot.Orders.Groups)
	snapshot.Orders.Change(t.group, func(order *orders.Order) { order.Trial = t.order })
	for _, g := range snapshot.Groups {
		snapshot.Busy[g.ID] = snapshot.Busy[g.ID] || g.ID != t.group
	}
}
