package roller

import (
	"slices"
	"time"

	"zoneroller/roller/planner"
	"zoneroller/roller/timers"
)

func (r *Roller) schedule(plan *planner.Plan, again bool, planning time.Duration) timers.Schedule {
	reads := r.clouds.reads
	reads.Busy = slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool { return g.Status.Owes || g.Forget })
	leaving := slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool { return g.Status.Leaving })
	next := timers.Schedule{Rest: timers.RestAfter(planning), Watchful: reads.Busy || leaving || len(plan.Marks)+len(plan.Restores) > 0}
	if again {
		return next
	}
	next.At = reads.Next(wantsRead(plan) || r.asked() || reads.Busy && r.clouds.news.Load())
	next.NoLaterThan(plan.Wake)
	for _, failure := range r.retries.All() {
		if failure.RetryAt.After(time.Now()) {
			next.NoLaterThan(failure.RetryAt)
		}
	}
	for group := range r.drafts {
		if !r.retries.ShutOut(group) && r.runs[group] == nil {
			next.NoLaterThan(r.saved[group].at.Add(saveEvery))
		}
	}
	return next
}

func wantsRead(plan *planner.Plan) bool {
	return slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool { return g.WantsRead })
}

// asked reports whether a command waits for a status that is newer than the last reading.
func (r *Roller) asked() bool { return r.orders.standing.Asked != r.answered }
