package planner

import (
	"zoneroller/roller/guards"
	"zoneroller/roller/recovery"
	"zoneroller/roller/rescue"
	"zoneroller/roller/roll"
	"zoneroller/roller/spare"
	"zoneroller/roller/stranded"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
)

// spares returns what spare needs to know, and how its choices are passed on.
func (p *pass) spares(g *group) (spare.State, spare.Facts, func(spare.Act)) {
	return g.j.Spares, spare.Facts{
			Turns: p.turns, Group: g.Group, Roll: g.j.Roll, Protected: g.j.Guards.Protected, Uneven: g.j.Guards.Uneven(g.Group),
			Trial: g.j.Trial.Lasts(), Trying: g.j.Trial.Stage == trial.Launching, Rescuing: g.rescuing, News: &g.news,
		}, func(act spare.Act) {
			if g.books.Decide(act.Verdict); act.Failure.Reason.Holds() {
				p.setbacks[g.ID] = p.setbacks[g.ID].With(act.Member.ID, act.Failure, g.Now, g.Order.Resumes)
			}
			if act.Goal.Holds() {
				p.begin(g, act.Member, act.Goal)
			}
		}
}

func (p *pass) shedExcess(g *group) { g.j.Spares = spare.Shed(p.spares(g)) }

func (p *pass) returnSpares(g *group) { g.blocked = spare.Return(p.spares(g)) }

func (p *pass) rescue(g *group, found []stranded.Finding) {
	var o rescue.Outcome
	g.j.Rescues, o = rescue.Follow(g.j.Rescues, g.books.Stock, p.turns.Decisions[g.Group], found, &g.news)
	g.books.EndRescues(o.Over, o.Keep)
	g.rescuing = o.Busy
	g.borrow(o.Want)
}

func (p *pass) followTrial(g *group) {
	var want *supply.Want
	facts := trial.Facts{Stock: g.books.Stock, Hold: p.turns.Decisions[g.Group].Standing.Reason, Rolling: p.turns.Rolling(g.Group), Owes: g.owes()}
	g.j.Trial, want = trial.Follow(g.j.Trial, facts, &g.news)
	g.borrow(want)
}

func (g *group) borrow(want *supply.Want) {
	if want != nil {
		g.j.Roll = g.j.Roll.Opened(g.Group)
		g.books.Fill(*want)
	}
}

func (p *pass) guard(g *group) {
	d := p.turns.Decisions[g.Group]
	g.out.Calls = g.books.Calls(d.Hold.Holds())
	p.turns.Room.Size(g.Group, g.out.Launches)
	facts := guards.Facts{Stock: g.books.Stock, Decision: d, Rolling: p.turns.Rolling(g.Group), Adds: g.out.Adds(), Blocked: g.blocked}
	g.j.Guards, g.out.Guards = guards.Plan(g.j.Guards, facts, &g.news)
}

// close collects the parts' states, of which most last only as long as a roll.
func (p *pass) close(g *group) {
	j, queue, verdict := g.j, p.turns.Queue(g.Group), p.turns.Room.Recovery.Of(g.Group)
	lends := g.Receiver != nil && len(p.stocks[g.Receiver].Extras) > 0
	j.Roll = roll.Close(j.Roll, roll.Outlook{
		Stock: g.books.Stock, Verdict: verdict, Owes: g.owes() || lends || queue.Waiting.Holds() || spare.Expects(g.books.Stock), Blocked: queue.AllBlocked(),
		RestsUneven: j.Guards.Uneven(g.Group) && !j.Guards.HeldBeyondRebalance() && len(g.Steps) == 0 && !g.books.Owes(),
	}, &g.news)
	if j.Goals, j.Recovery, j.Setbacks = g.Goals, verdict.State, p.setbacks[g.ID]; !j.Roll.Open {
		g.books.Close()
		j.Recovery, j.Setbacks, j.Spares, j.WayBack = recovery.State{}, nil, spare.State{}, nil
	}
	j.Supply = g.books.State
}
