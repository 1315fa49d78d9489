package planner

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
	"zoneroller/roller/report"
	"zoneroller/roller/stranded"
	"zoneroller/roller/supply"
)

// Plan is what to do now, and what to say about the rest.
type Plan struct {
	Groups []*GroupPlan
	// Marks and Warnings belong to no group.
	Marks    []marks.Change
	Warnings []reason.Reason
	Stranded []stranded.Finding
	Restores []guards.Restore
	// Involved are the groups that the plan holds for only if their providers were asked for them by name.
	Involved []cloud.GroupID
	// WantsGate says that something is ready but for a check of the gates.
	WantsGate bool
	// Wake is when a wait ends that should end on time. It may be zero.
	Wake time.Time
}

// GroupPlan is one group's part of a plan. Its journal is saved first, and the actions follow in the order of the fields.
type GroupPlan struct {
	ID cloud.GroupID
	// Selected is false for a group that is only being cleaned up. Forget is set once that is done, so its journal is deleted.
	Selected, Forget bool
	// Journal is nil when it must be left as it is.
	Journal *journal.Journal
	// WantsRead says that something is ready but for a fresh read.
	WantsRead bool
	report.Report

	Marks     []marks.Change
	Guards    []guards.Change
	Evictions []eviction.Order
	supply.Calls
}

// Acts reports whether the plan writes anything for the group, beyond its journal and marks.
func (p *GroupPlan) Acts() bool {
	return len(p.Guards)+len(p.Evictions)+len(p.Terminations) > 0 || p.Adds()
}

// Apply returns the plan's journal with the guards that were changed and the answers to its calls.
func Apply(plan *GroupPlan, made []guards.Change, a supply.Answers, s *settings.Settings) (j *journal.Journal, told []news.Transition) {
	j = plan.Journal.Clone()
	j.Guards, j.Steps, j.Trial = guards.Apply(j.Guards, made, a.At), j.Steps.Refused(a.Terminations), j.Trial.Note(a.Launches)
	j.Supply, told = supply.Apply(j.Supply, plan.Calls, a, s.StallTimeout)
	return j, told
}

// finish gives each group's plan its marks, its journal and its report.
func (p *pass) finish(found []stranded.Finding) *Plan {
	changes := guards.Marks(p.turns, lo.SliceToMap(p.planned, func(g *group) (*fleet.Group, *guards.State) {
		return g.Group, lo.Ternary(g.j.Roll.Open, &g.j.Guards, nil)
	}))
	plan := &Plan{
		Marks: changes[nil], Warnings: report.Warnings(p.fleet, p.badOrders), Stranded: found,
		Restores: guards.Restores(p.fleet, p.turns.Decisions), Involved: p.fleet.Involved,
	}
	for _, g := range p.groups {
		out := &g.out
		switch out.Report = report.Unknown(g.Group); {
		case g.Unknown.Code == reason.GroupMissing: // whatever the journal held went with the group
			out.Journal, out.Forget = journal.New(), !g.Selected
		case slices.Contains(p.planned, g):
			out.Report = report.Make(report.Facts{
				Turns: p.turns, Group: g.Group, Roll: g.j.Roll, Owes: g.j.Owes(), Blocked: g.blocked, BadOrders: p.badOrders, News: &g.news,
			})
			out.Journal, out.Marks, out.WantsRead = g.j, changes[g.Group], g.news.WantsRead()
			out.Forget = !g.Selected && !out.Status.Owes && !out.Status.Leaving
			plan.WantsGate, plan.Wake = plan.WantsGate || g.news.WantsGates(), g.news.Wake(g.Now, plan.Wake)
		case !g.Unknown.Holds():
			continue
		}
		plan.Groups = append(plan.Groups, out)
	}
	return plan
}
