package fleettest

import (
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/capacity"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// Fleet is one pass over what a builder holds.
type Fleet struct {
	*fleet.Fleet
	// Stocks has one for every group, which is empty until Books opens another.
	Stocks supply.Stocks
	// News is where the books of all groups report.
	News news.News
}

// Join reads the groups, in the order in which they were added.
func (b *Builder) Join() *Fleet {
	facts := b.Facts
	facts.Cluster = b.State()
	readings := lo.Map(b.groups, func(g *Group, _ int) fleet.Reading { return g.read() })
	f := &Fleet{Fleet: fleet.Join(facts, readings), Stocks: supply.Stocks{}}
	for _, g := range b.groups {
		f.Books(g, supply.State{})
	}
	return f
}

// Of returns the group as it was joined.
func (f *Fleet) Of(g *Group) *fleet.Group { return f.Group(g.ID) }

// Member returns an instance of any group, live or not. It panics on an unknown name.
func (f *Fleet) Member(name string) *fleet.Member {
	id := cloud.InstanceID(name)
	g, found := lo.Find(f.Groups, func(g *fleet.Group) bool { return g.Lists(id) })
	return lo.Must(g, found, "no group has the instance %s", name).Instance(id)
}

// Begin posts a step that has just reached the phase, for the instance's own goal unless an edit gives it another.
func (f *Fleet) Begin(name string, phase fleet.Phase, edits ...func(*fleet.Work)) *fleet.Work {
	m := f.Member(name)
	work := fleet.Work{Goal: m.Goal, Instance: m.ID, Node: m.NodeName(), Zone: m.Zone, Phase: phase, Began: f.Now, Since: f.Now}
	for _, edit := range edits {
		edit(&work)
	}
	return f.Post(m.Group, work)
}

// Extra describes an instance that was added just now, for the step of another. Without that one it is a spare.
func (f *Fleet) Extra(name string, stage supply.Stage, replaces cloud.InstanceID) *supply.Extra {
	m := f.Member(name)
	return &supply.Extra{Stage: stage, Instance: m.ID, For: replaces, Zone: m.Zone, Units: m.Weight, Revision: m.Revision, Since: f.Now}
}

// Books opens the group's books on a state, as if no guard had changed the group, and puts their stock in Stocks.
// They have yet to observe the reading.
func (f *Fleet) Books(g *Group, state supply.State) *supply.Books {
	joined := f.Of(g)
	scaling := lo.FromPtr(joined.Scaling)
	books := supply.Open(state, joined, supply.Facts{OwnMax: scaling.Max, Balances: scaling.Rebalances}, &f.News)
	f.Stocks[joined] = books.Stock
	return books
}

// Borrowed opens books that have borrowed these extras, and whose ledger has seen the reading. Unlike Observe it
// judges none. Desired capacity counts an extra that has an instance, and the test adds one that is awaited.
func (f *Fleet) Borrowed(g *Group, extras ...*supply.Extra) *supply.Books {
	state := supply.State{Extras: extras}
	if joined := f.Of(g); joined.Backfills() {
		state.Ledger.Observe(capacity.Reading{Scaling: *joined.Scaling, Instances: joined.Instances, At: joined.ReadAt, Lag: f.Settings.ReadLag})
		for _, extra := range extras {
			if extra.Stage != supply.Requested && extra.Refills == nil {
				state.Ledger.Borrow(extra.Units)
			}
		}
	}
	books := f.Books(g, state)
	books.Current = true
	return books
}

// Events lists what has been told, in order.
func (f *Fleet) Events() []news.Event {
	return lo.Map(f.News.Told, func(t news.Transition, _ int) news.Event { return t.Event })
}
