package step

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/drain/marks"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/supply"
)

// Begin starts a new step.
func Begin(s Step, site Site) (Step, Outcome) {
	m, goal := load(s, site), s.Goal
	switch {
	case goal.Ordered():
		return m.follow(next(news.StepStarted, "%s %s: %s", lo.Ternary(goal.Shrinks(), "removing", "replacing"), m, goal.Why))
	case goal.Then == fleet.Even:
		return m.follow(next(news.StepStarted, "moving %s to %s, to even out the zones", m, m.stocks[m.group].EmptiestFirst()[0]))
	case goal.Then == fleet.Stay:
		return m.follow(next(news.StepStarted, "taking %s back from %s", reason.Count(len(goal.Only), "hurt pod"), m))
	}
	return m.follow(next(news.StepStarted, "returning the spare %s", m))
}

// Observe lets what has happened to the instance and its node outrank the journal.
func Observe(s Step, site Site) (Step, Outcome) {
	m := load(s, site)
	if s.Phase == fleet.Recovering {
		return s, Outcome{}
	}
	if old := m.group.Live(s.Instance); old != nil {
		if node := old.Node; node != nil {
			m.Node, m.CordonSeen = node.Name, s.CordonSeen || s.Phase.Cordons() && node.Cordoned()
			// The delay starts anew for a node that has been back in the load balancers.
			m.Excluded = lo.Ternary(marks.Excluded(node.Object), cmp.Or(s.Excluded, m.group.Now), time.Time{})
		}
		// A repeat could decrement twice, so a request counts as lost only once a reading must show it.
		if m.group.Shows(s.Asked) {
			m.Asked = time.Time{}
		}
	}
	return m.follow(m.observed())
}

func (m *machine) observed() Outcome {
	g, extras := m.group, m.stocks.For(m.work)
	gone, asked := g.Live(m.Instance) == nil, !m.Asked.IsZero()
	switch {
	case m.old == nil && m.Goal.Undoes() && !asked && slices.ContainsFunc(extras, m.stocks[g].Unseen):
	case gone && asked:
		return m.terminated()
	case gone:
		o := m.giveUp(fmt.Sprintf("%s was removed by someone else", m))
		o.Ending = supply.Vanished
		return o
	case asked:
		// The instance may be terminating already, so nothing about it is undone.
	case m.Goal.Undoes() && m.Goal.Then != fleet.Stay && len(extras) == 0:
		return m.giveUp(fmt.Sprintf("%s needs it after all", g.ID))
	case !m.Goal.Ordered() || !g.Selected:
		return m.intervention()
	case !m.old.Outdated() && m.Goal.Rolls():
		return m.giveUp(fmt.Sprintf("%s is up to date again", m))
	case m.old.Goal.Then != m.Goal.Then || m.old.Goal.Source != m.Goal.Source:
		return m.giveUp(fmt.Sprintf("the orders for %s have changed", m))
	default:
		return m.intervention()
	}
	return Outcome{}
}

func (m *machine) intervention() Outcome {
	if node := m.old.Node; !m.Phase.Cordons() || node == nil || node.Cordoned() || !m.CordonSeen && !marks.Of(node.Object).Cordon {
		return Outcome{}
	}
	return m.uncordon(reason.Intervention.Because("someone uncordoned %s, so its drain is proved and begun again", m).
		Fix("to keep the node, run zoneroller pause %s", text.Quote(m.group.ID)))
}

func (m *machine) terminated() Outcome {
	o := Outcome{Ending: supply.Terminated, edge: news.SpareReturned.Say("the spare instance %s is returned", m.Instance)}
	if m.Goal.Undoes() {
		return o
	}
	entry := history.Entry{Event: history.NodeReplaced, Since: m.Began, Node: m.Node, Instance: m.Instance, Zone: m.Zone}
	if replacement := lo.FirstOrEmpty(m.stocks.Replacements(m.work)); replacement != nil {
		entry.Replacement, entry.ReplacementInstance = replacement.NodeName(), replacement.ID
	}
	m.news.Record(entry)
	o.edge = news.Replaced.Say("%s is %s", m, lo.Ternary(m.Goal.Shrinks(), "removed", "replaced"))
	return o
}

// Lose has the step launch again for an extra that it has lost, later each time.
func Lose(s Step, site Site, why reason.Reason) (Step, Outcome) {
	m := load(s, site)
	if s.Goal.Undoes() {
		return m.follow(m.observed())
	}
	if s.Stalls > 0 {
		m.RetryAt = m.group.Now.Add(supply.Pause(s.Stalls-1, m.group.Settings.StallTimeout))
	}
	m.Stalls++
	m.warn(why)
	return m.Step, Outcome{}
}

// Answer enters what has become of the step's evictions, and records what has ended with the pods that left.
func Answer(s Step, site Site, answers map[types.UID]eviction.Answer) (Step, Outcome) {
	m := load(s, site)
	m.Drain = s.Drain.Answered(answers)
	m.recordLosses()
	return m.Step, Outcome{}
}

// Obey enters how the step's pods are doing, and gives it up if that or the group's hold demands it.
func Obey(s Step, site Site, progress recovery.Progress, d *roll.Decision) (Step, Outcome) {
	m := load(s, site)
	m.Drain = s.Drain.Without(m.group.Workloads, func(trip *health.Trip) bool { return slices.Contains(progress.Over, trip) })
	if m.Harmful = s.Harmful || progress.Harmful; progress.Tried {
		m.Tried = m.group.Now
	}
	hold := d.Hold
	if hold.Effect == roll.Freeze {
		m.Progress, m.BlockedSince = time.Time{}, time.Time{} // a pause counts against nothing
	}
	if m.old != nil && s.Goal.Ordered() && d.Postpones(m.old).Holds() {
		hold = roll.Hold{Reason: d.Postpones(m.old), Effect: roll.FinishDrains}
	}
	switch {
	// Returning a spare is how a roll is undone, so it goes on.
	case m.group.BackingOff() || s.Phase == fleet.Recovering || !s.Asked.IsZero() || s.Goal.Undoes():
	case m.Harmful:
		return m.follow(m.giveUp("its pods have been harmed, and may need it"))
	case s.Mends && d.OnlyAborted:
	case hold.Effect == roll.Unwind, hold.Effect == roll.FinishDrains && s.Phase == fleet.Launching,
		d.Fault.Holds() && s.Goal.Then == fleet.Refill: // the halted revision would take its place
		return m.follow(m.giveUp(hold.Message))
	}
	return m.Step, Outcome{}
}
