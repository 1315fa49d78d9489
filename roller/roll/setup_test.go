package roll_test

import (
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/roll"
	"zoneroller/roller/supply"
)

// scene is the group blue with the outdated nodes one and two, beside the empty group green. It is noon on a Thursday.
type scene struct {
	*ft.Builder
	blue, green *ft.Group
	one, two    *ft.Instance
	facts       roll.Facts
	states      map[*ft.Group]roll.State
	// fleet is that of the latest pass.
	fleet *ft.Fleet
}

func newScene(environment ...string) *scene {
	b := ft.New(environment...)
	s := &scene{Builder: b, blue: b.ASG("blue"), green: b.ASG("green"), states: map[*ft.Group]roll.State{}}
	s.one, s.two = s.blue.Outdated("one", "a"), s.blue.Outdated("two", "b")
	return s
}

func asItIs(*scene) {}

func move(s *scene) { s.blue.MoveTo(s.green) }

func (s *scene) stock(g *ft.Group) *supply.Stock { return s.fleet.Stocks[s.fleet.Of(g)] }

// open begins a pass, and returns what has changed for blue.
func (s *scene) open() (change roll.Change) {
	s.fleet = s.Join()
	for _, g := range []*ft.Group{s.green, s.blue} {
		s.states[g], change = roll.Open(s.states[g], s.stock(g), false, history.Entry{}, &s.fleet.News)
	}
	return change
}

// decide returns blue's decision, once the steps have been posted.
func (s *scene) decide(post ...func()) *roll.Decision {
	s.open()
	for _, step := range post {
		step()
	}
	s.facts.Stocks = s.fleet.Stocks
	d := roll.Decide(s.facts, lo.Map([]*ft.Group{s.blue, s.green}, func(g *ft.Group, _ int) roll.Subject {
		return roll.Subject{State: s.states[g], Stock: s.stock(g), News: &s.fleet.News}
	}))[s.fleet.Of(s.blue)]
	s.states[s.blue] = d.State
	return d
}

// keeps says what keeps a node of blue from starting, be it the group's hold or its own.
func (s *scene) keeps(d *roll.Decision, node string) reason.Code {
	return lo.CoalesceOrEmpty(d.Hold.Code, d.Bars(s.fleet.Member(node)).Code)
}

func (s *scene) halt(g *ft.Group, code reason.Code) {
	s.open()
	s.states[g] = roll.Stop(s.states[g], s.stock(g), code.Because("it is broken").Fix("mend it"), &s.fleet.News)
}

func (s *scene) order(g *ft.Group, mode orders.Mode) {
	s.Wait(time.Second)
	g.Order(func(o *orders.Order) { o.Set(mode, s.Now) })
}
