package turntest

import (
	"strings"
	"testing"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
)

// Pass is a scene once the queues are lined up, and before any step has gone forward.
type Pass struct {
	*fleettest.Fleet
	Room   *room.Room
	Checks *blocker.Checks
	Turns  *turn.Turns
	// General is the scene's own group, and the rest is that one's.
	General  *fleet.Group
	Books    *supply.Books
	Decision *roll.Decision
	Queue    *turn.Queue
}

// Pass joins the scene. The books are as the scene has them, and judge no extra.
func (s *Scene) Pass() *Pass {
	f := s.Join()
	for _, post := range s.steps {
		post(f)
	}
	p, setbacks := &Pass{Fleet: f, General: f.Of(s.Group.Group)}, setback.Groups{}
	var watched []recovery.Subject
	var rolled []roll.Subject
	for _, g := range s.groups {
		books, state := g.open(f), g.Roll
		if g == s.Group {
			p.Books = books
		}
		if state.Revision = state.Target(books.Group); g.Fault.Holds() {
			state.Halt = &roll.Halt{Revision: state.Revision, Reason: g.Fault}
		}
		setbacks[g.ID] = g.Setbacks
		rolled = append(rolled, roll.Subject{State: state, Stock: books.Stock, News: &f.News})
		watched = append(watched, recovery.Subject{State: g.Recovery, Facts: recovery.Facts{
			Stock: books.Stock, Open: state.Open, Started: state.Started, From: state.From, Target: state.Revision, Halt: g.Fault.Code, News: &f.News,
		}})
	}
	p.Room = room.New(room.Facts{Fleet: f.Fleet, Stocks: f.Stocks, Recovery: recovery.Follow(f.Fleet, watched), Setbacks: setbacks})
	pacer, decisions := p.Room.Pacer(nil), roll.Decide(roll.Facts{Stocks: f.Stocks}, rolled)
	p.Checks = blocker.New(p.Room, pacer)
	p.Turns = turn.New(turn.Facts{Room: p.Room, Checks: p.Checks, Pacer: pacer, Decisions: decisions, Gate: s.Gate})
	p.Decision, p.Queue = decisions[p.General], p.Turns.Queue(p.General)
	return p
}

func (g *Group) open(f *fleettest.Fleet) *supply.Books {
	books := f.Borrowed(g.Group, g.extras...)
	books.Boots.Proven = !g.Unproven
	for _, edit := range g.edits {
		edit(books.Stock)
	}
	return books
}

// Play returns the pass over a new scene, which each of the functions adds to.
func Play(given ...func(*Scene)) *Pass {
	s := New()
	for _, add := range given {
		add(s)
	}
	return s.Pass()
}

// At is what is known of room for a node's pods.
func (p *Pass) At(node string) *room.Case { return p.Room.Of(p.Member(node)) }

// Start posts a step for each node of "general" whose turn it is, and names those nodes.
func (p *Pass) Start() string {
	var begun []*fleet.Member
	p.Queue.Start(true, &p.News, func(m *fleet.Member) {
		begun = append(begun, m)
		p.Begin(string(m.ID), fleet.Launching)
	})
	return Names(begun)
}

// Names lists instances in their order, with spaces between them.
func Names(members []*fleet.Member) string {
	return strings.Join(lo.Map(members, func(m *fleet.Member, _ int) string { return string(m.ID) }), " ")
}

// Says checks that a reason has the code of want, and includes its message and its remedy. A zero want is no reason at all.
func Says(t *testing.T, got, want reason.Reason) {
	t.Helper()
	if got.Code != want.Code || !strings.Contains(got.Message, want.Message) || !strings.Contains(got.Remedy, want.Remedy) {
		t.Errorf("the reason is\n\t%#v\nwant one that includes\n\t%#v", got, want)
	}
}

// Equal checks one thing that a part has decided.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got [%+v], want [%+v]", what, got, want)
	}
}
