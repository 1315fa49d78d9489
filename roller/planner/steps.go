package planner

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
	"zoneroller/roller/wayback"
)

type stepper func(step.Step, step.Site) (step.Step, step.Outcome)

// change has a step make one decision, and passes on what it wants. It reports whether the step could get further.
func (p *pass) change(g *group, w *fleet.Work, decide stepper) (again bool) {
	s, o := decide(g.j.Steps.Of(w.Instance), step.Site{Work: w, Stocks: p.stocks, News: &g.news})
	g.j.Steps = g.j.Steps.With(s)
	p.fleet.Post(g.Group, s.Work())
	p.setbacks[g.ID] = p.setbacks[g.ID].With(s.Instance, o.Failure, g.Now, g.Order.Resumes)
	switch {
	case o.Want != nil:
		p.of(w.Supplier).books.Fill(*o.Want)
	case o.Cordons:
		g.j.Roll = g.j.Roll.Cordoned(g.Now)
	case len(o.Evictions) > 0:
		g.out.Evictions = append(g.out.Evictions, eviction.Order{Node: w.Node, Cause: w.Cause(), Judged: w.Old.Pods(), Pods: o.Evictions})
	case o.Tries:
		p.turns.Room.Recovery.Of(g.Group).Try(w)
	case o.Terminate:
		g.books.Terminate(w)
	case o.Ending == supply.Terminated:
		g.j.Roll = g.j.Roll.Terminated(w.Goal, g.Now)
		fallthrough
	case o.Ending != 0:
		g.books.End(w, o.Ending)
	}
	return o.Again
}

func (p *pass) changeAll(g *group, decide stepper) {
	for _, w := range slices.Clone(g.Steps) {
		p.change(g, w, decide)
	}
}

// advance takes a step as far as it can go within these phases.
func (p *pass) advance(g *group, w *fleet.Work, decide func(step.Step, step.Facts) (step.Step, step.Outcome), phases ...fleet.Phase) {
	for again := true; again && slices.Contains(phases, w.Phase); {
		again = p.change(g, w, func(s step.Step, site step.Site) (step.Step, step.Outcome) {
			return decide(s, step.Facts{Site: site, Turns: p.turns, Watched: p.in.Watched[g.ID]})
		})
	}
}

func (p *pass) begin(g *group, m *fleet.Member, goal fleet.Goal) {
	s := step.New(m, goal, p.turns.Room.Recovery)
	g.j.Steps = g.j.Steps.With(s)
	w := p.fleet.Post(g.Group, s.Work())
	if p.change(g, w, step.Begin); goal.Ordered() {
		p.advance(g, w, step.Provide, fleet.Launching)
	} else {
		p.advance(g, w, step.Advance, fleet.Launching, fleet.Detaching, fleet.Terminating)
	}
}

func (p *pass) observeSteps(g *group) { p.changeAll(g, step.Observe) }

func (p *pass) takeAnswers(g *group) {
	p.changeAll(g, func(s step.Step, site step.Site) (step.Step, step.Outcome) { return step.Answer(s, site, p.in.Answers) })
}

func (p *pass) obey(g *group, v *recovery.Verdict, d *roll.Decision) {
	p.changeAll(g, func(s step.Step, site step.Site) (step.Step, step.Outcome) {
		return step.Obey(s, site, v.Steps[s.Instance], d)
	})
	if g.j.Roll = d.State; d.GivenUp() {
		g.books.ForgetRefills()
	}
}

// Stateful pods have the first word, because their evictions may need the others to hold still.
func (p *pass) advanceCordoned(g *group) {
	stateful, others := lo.FilterReject(g.Steps, func(w *fleet.Work, _ int) bool { return w.Old != nil && len(w.Old.Load().Quorums) > 0 })
	for _, w := range slices.Concat(stateful, others) {
		p.advance(g, w, step.Advance, step.Cordoned...)
	}
}

func (p *pass) advanceRecovering(g *group) {
	for _, w := range slices.Clone(g.Steps) {
		p.advance(g, w, step.Advance, fleet.Recovering)
	}
}

// A node that is cordoned here is drained once the cluster shows the cordon.
func (p *pass) advanceLaunching(g *group) {
	for _, w := range lo.Filter(g.Steps, func(w *fleet.Work, _ int) bool { return w.Phase == fleet.Launching }) {
		p.advance(g, w, step.Advance, fleet.Launching, fleet.Detaching, fleet.Terminating, fleet.Recovering)
	}
}

func (p *pass) startSteps(g *group) {
	p.turns.Queue(g.Group).Start(g.j.Guards.Held(), &g.news, func(m *fleet.Member) {
		g.j.Roll = roll.Start(g.j.Roll, g.books.Stock, &g.news)
		p.begin(g, m, m.Goal)
	})
}

func (p *pass) shareRoom(g *group) { p.turns.Room.Share(g.Group, p.turns.Foreseen(g.Group)) }

func (p *pass) takeBack(g *group) {
	g.j.WayBack = wayback.Choose(g.j.WayBack, g.Group, p.turns, func(m *fleet.Member, goal fleet.Goal) { p.begin(g, m, goal) })
}
