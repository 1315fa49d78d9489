package planner

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/report"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/setback"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
)

// pass holds what the parts have returned so far.
type pass struct {
	in        *Snapshot
	badOrders reason.Reason
	fleet     *fleet.Fleet
	stocks    supply.Stocks
	setbacks  setback.Groups
	turns     *turn.Turns
	// planned are those of groups that get a plan, first the one that has waited longest for a drain.
	groups, planned []*group
}

// group is the same for one group. j is its next journal.
type group struct {
	*fleet.Group
	j     *journal.Journal
	books *supply.Books
	news  news.News
	out   GroupPlan
	// turned is recovery.Facts.Turned, and rescuing and blocked are what rescue and spare have said.
	turned   time.Time
	rescuing bool
	blocked  map[*fleet.Member]reason.Reason
}

func join(in *Snapshot) *pass {
	p := &pass{in: in, badOrders: report.BadOrders(in.Orders, in.OrdersTrouble), stocks: supply.Stocks{}, setbacks: setback.Groups{}}
	readings := lo.Map(in.Groups, func(read cloud.Group, _ int) fleet.Reading {
		j, unknown := in.Journals[read.ID].Next(read.Unread)
		p.groups = append(p.groups, &group{j: j, out: GroupPlan{ID: read.ID, Selected: read.Selected}})
		return fleet.Reading{
			Group: read, Fresh: in.Fresh[read.ID], Busy: in.Busy[read.ID], Failure: in.Failures[read.ID], Unknown: unknown,
			Retired: j.Supply.Gone(), Open: j.Roll.Open, Owes: j.Owes(), Patience: j.Recovery.Watch.Patience(in.Settings.ReadyTimeout), Goals: j.Goals,
		}
	})
	p.fleet = fleet.Join(fleet.Facts{
		Now: in.Now, Settings: &in.Settings, Cluster: in.Cluster, Orders: in.Orders, Outage: in.Outage, Self: in.Self,
		Thorough: in.Thorough, AssumeOutdated: in.AssumeOutdated,
	}, readings)
	for i, g := range p.groups {
		g.Group = p.fleet.Groups[i]
		p.openBooks(g)
	}
	p.planned = lo.Filter(p.groups, func(g *group, _ int) bool { return g.Planned() })
	slices.SortStableFunc(p.planned, func(a, b *group) int { return a.j.Roll.LastCordon.Compare(b.j.Roll.LastCordon) })
	return p
}

func (p *pass) openBooks(g *group) {
	entry, borrowed, marked := p.in.Journals[g.ID], []*fleet.Member(nil), false
	if entry.Journal == nil {
		g.j.Guards, borrowed, marked = guards.Rebuild(g.Group)
	}
	g.news.Tell(report.JournalLost(g.Group, entry, marked)...)
	own := g.j.Guards.Own(g.Group)
	g.books = supply.Open(g.j.Supply, g.Group, supply.Facts{OwnMax: own.Max, Balances: own.Rebalances, Removed: g.j.Roll.Removed, APIServer: p.in.APIServer}, &g.news)
	g.books.Recall(borrowed...)
	p.stocks[g.Group], p.setbacks[g.ID] = g.books.Stock, g.j.Setbacks.Among(g.Lists)
	for _, s := range g.j.Steps {
		p.fleet.Post(g.Group, s.Work())
	}
}

// each has every planned group go through one stage before the next begins.
func (p *pass) each(stages ...func(*group)) {
	for _, stage := range stages {
		for _, g := range p.planned {
			stage(g)
		}
	}
}

func (p *pass) of(g *fleet.Group) *group { return p.groups[slices.Index(p.fleet.Groups, g)] }

func (g *group) owes() bool { return len(g.Steps) > 0 || g.books.Owes() || g.j.Guards.Held() }

func (p *pass) open(g *group) {
	var change roll.Change
	g.j.Guards = guards.Observe(g.j.Guards, g.Group)
	if g.j.Roll, change = roll.Open(g.j.Roll, g.books.Stock, g.owes(), p.in.Halts[g.ID], &g.news); change.Resumed {
		g.books.Resume()
		g.j.Recovery, g.j.WayBack = g.j.Recovery.Resume(g.Now), nil
	}
	if change.Retargeted {
		g.turned, p.setbacks[g.ID] = g.books.Retarget(), nil
	}
	if g.j.Roll.Open {
		g.books.Inherit()
	}
}

func (p *pass) observeSupply(g *group) {
	seen := g.books.Observe(p.fleet)
	for _, loss := range seen.Losses {
		if owner := p.of(loss.Step.Group); owner.Planned() {
			p.change(owner, loss.Step, func(s step.Step, site step.Site) (step.Step, step.Outcome) { return step.Lose(s, site, loss.Why) })
		}
	}
	g.j.Roll = roll.Stop(g.j.Roll, g.books.Stock, seen.Fault, &g.news)
}

func (p *pass) followRecovery() *recovery.Recovery {
	recovered := recovery.Follow(p.fleet, lo.Map(p.groups, func(g *group, _ int) recovery.Subject {
		r, halt := g.j.Roll, g.j.Roll.Halted(g.Group)
		return recovery.Subject{State: g.j.Recovery, Facts: recovery.Facts{
			Stock: g.books.Stock, Open: r.Open, Started: r.Started, From: r.From, Target: r.Target(g.Group), Turned: g.turned,
			Halt: halt.Reason.Code, Suspects: halt.Suspects, Answers: p.in.Answers, News: &g.news,
		}}
	}))
	for _, g := range p.planned {
		g.j.Roll = roll.Stop(g.j.Roll, g.books.Stock, recovered.Of(g.Group).Fault, &g.news)
	}
	return recovered
}

func (p *pass) decide() roll.Decisions {
	return roll.Decide(roll.Facts{Stocks: p.stocks, BadOrders: p.badOrders, OnlyTrial: p.in.OnlyTrial},
		lo.Map(p.groups, func(g *group, _ int) roll.Subject {
			return roll.Subject{State: g.j.Roll, Stock: g.books.Stock, News: &g.news}
		}))
}

func (p *pass) lineUp(recovered *recovery.Recovery, decisions roll.Decisions) *turn.Turns {
	rooms := room.New(room.Facts{Fleet: p.fleet, Stocks: p.stocks, Recovery: recovered, Setbacks: p.setbacks})
	pacer := rooms.Pacer(p.in.Answers)
	return turn.New(turn.Facts{Room: rooms, Checks: blocker.New(rooms, pacer), Pacer: pacer, Decisions: decisions, Gate: p.in.Gate})
}
