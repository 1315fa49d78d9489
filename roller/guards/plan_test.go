package guards_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/guards"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var anHourAgo = fleettest.Noon.Add(-time.Hour)

// plan takes the group to grow in this pass if a launch has been asked for.
func plan(held guards.State, p *turntest.Pass) (guards.State, []guards.Change) {
	facts := guards.Facts{Stock: p.Books.Stock, Decision: p.Decision, Rolling: p.Turns.Rolling(p.General), Adds: p.Books.Has(supply.Is(supply.Requested))}
	return guards.Plan(guards.Observe(held, p.General), facts, &p.News)
}

func rolling(s *scene) {
	s.Outdated("old", "a")
	s.Step("old", fleet.Launching)
}

func TestWhichGuardsAreRaised(t *testing.T) {
	const usual = "protect [old] suspend AZRebalance"
	launch := func(s *scene) {
		rolling(s)
		s.Scaling.Max = 1
		s.Book(&supply.Extra{Stage: supply.Requested, Token: "token", For: "old", Zone: "a"})
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"none before a step begins", func(s *scene) { s.Outdated("old", "a") }, "[]"},
		{"a roll keeps AWS from taking a node undrained", rolling, "[" + usual + "]"},
		{"an instance that is being terminated needs no protection", func(s *scene) {
			s.Outdated("old", "a")
			s.Step("old", fleet.Terminating, func(w *fleet.Work) { w.Asked = true })
		}, "[suspend AZRebalance]"},
		{"with a launch, new instances are protected from birth", launch, "[" + usual + " protect new instances]"},
		{"but not where EKS owns the settings", func(s *scene) { launch(s); s.Managed = true }, "[" + usual + "]"},
		{"the maximum is raised only by leave, and as far as the launch needs", func(s *scene) { launch(s); s.Set("ROLLER_CAN_INCREASE_MAX=true") },
			"[" + usual + " raise the maximum to 2 protect new instances]"},
		{"none just after a failed call", func(s *scene) { rolling(s); s.Failure.RetryAt = s.Now.Add(time.Second) }, "[]"},
		{"a NodePool has none, but for the marks of its launches", func(s *scene) {
			s.AsNodePool()
			rolling(s)
			s.Current("new", "a").LaunchMarked = true
			s.Launching("booting", "a").LaunchMarked = true
		}, "[clear the launch marks of [new]]"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, changes := plan(guards.State{}, turntest.Play(c.given))
			turntest.Equal(t, "the changes", fmt.Sprint(changes), c.want)
		})
	}
}

func TestWhichGuardsAreLifted(t *testing.T) {
	const all = "[restore the maximum to 3 resume AZRebalance unprotect [n1]]"
	uneven := func(s *scene) { s.Current("n2", "a") }
	for _, c := range []struct {
		rule    string
		given   func(*scene)
		want    string
		warning reason.Reason
	}{
		{rule: "all that the roller raised, once the roll is over", given: func(*scene) {}, want: all},
		{rule: "the protection that others set stays", given: func(s *scene) { s.Current("theirs", "b").Protected = true }, want: all},
		{rule: "none on a stale reading", given: func(s *scene) { s.Fresh = false }, want: "[]"},
		{rule: "none while capacity is borrowed", given: func(s *scene) { s.Stock(func(stock *supply.Stock) { stock.Ledger.Borrow(1) }) }, want: "[]"},
		{rule: "protection outlasts the last addition by the read lag", given: func(s *scene) {
			s.Stock(func(stock *supply.Stock) { stock.Ledger.Added = s.Ago(89 * time.Second) })
		}, want: "[restore the maximum to 3 resume AZRebalance]"},
		{rule: "and stays over a surplus", given: func(s *scene) { s.Current("n2", "b"); s.Scaling.Desired = 1 }, want: "[restore the maximum to 3 resume AZRebalance]"},
		{rule: "unless someone else is at work on the group", given: func(s *scene) {
			s.Current("n2", "b")
			s.Scaling.Desired, s.Other = 1, cloud.Changing
		}, want: all},
		{rule: "a group that is being deleted is let go at once", given: func(s *scene) { uneven(s); s.Other, s.Fresh = cloud.Deleting, false }, want: "[resume AZRebalance unprotect [n1]]"},
		{rule: "AZRebalance stays suspended over uneven zones", given: uneven, want: "[restore the maximum to 3 unprotect [n1]]",
			warning: reason.ZonesUneven.Because("stays suspended").Fix("add capacity in b")},
		{rule: "and is suspended again if an apply has resumed it", given: func(s *scene) { uneven(s); s.Scaling.Rebalances = true }, want: "[suspend AZRebalance]"},
		{rule: "a maximum that someone else has set stays", given: func(s *scene) { s.Scaling.Max = 9 }, want: "[resume AZRebalance unprotect [n1]]",
			warning: reason.MaximumKept.Because("someone else has set it to 9")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Current("n1", "a").Protected = true
				s.Scaling.Max, s.Scaling.Rebalances = 4, false
			}, c.given)
			_, changes := plan(guards.State{
				Protected: []cloud.InstanceID{"n1"}, Rebalance: &guards.Suspension{At: anHourAgo},
				Max: &guards.RaisedMax{Original: 3, Values: []cloud.Units{4}, At: anHourAgo},
			}, p)
			turntest.Equal(t, "the changes", fmt.Sprint(changes), c.want)
			turntest.Says(t, lo.FirstOr(p.News.Warnings, lo.FirstOrEmpty(p.News.Told).Reason), c.warning)
		})
	}
}

func TestZonesDoNotBecomeEvenByALoss(t *testing.T) {
	for desired, want := range map[cloud.Units]string{1: "[resume AZRebalance]", 2: "[]"} {
		p := turntest.Play(func(s *scene) {
			s.Current("n1", "a")
			s.Scaling.Desired, s.Scaling.Rebalances = desired, false
		})
		_, changes := plan(guards.State{Rebalance: &guards.Suspension{At: anHourAgo, Left: true}}, p)
		turntest.Equal(t, fmt.Sprint("the changes with one instance of ", desired), fmt.Sprint(changes), want)
	}
}

func TestADroppedGroupIsLeftWithTheCommandThatResumesAZRebalance(t *testing.T) {
	p := turntest.Play(func(s *scene) {
		s.Current("n1", "a")
		s.Current("n2", "a")
		s.Selected, s.Scaling.Rebalances = false, false
	})
	next, changes := plan(guards.State{Rebalance: &guards.Suspension{At: anHourAgo}}, p)
	turntest.Equal(t, "the changes", fmt.Sprint(changes), "[]")
	turntest.Equal(t, "a guard is held", next.Held(), false)
	turntest.Says(t, lo.FirstOrEmpty(p.News.Told).Reason, reason.ZonesUneven.Because("stays suspended").Fix("resume-processes --auto-scaling-group-name general"))
}

func TestARaisedMaximumIsNoRoomForAnAutoscaler(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"it stays between launches", func(*scene) {}, "[]"},
		{"but what is unused is taken back while a pod waits for a node", func(s *scene) { s.Big("backlog-1", "") }, "[restore the maximum to 1]"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("old", "a").Protected = true
				s.Step("old", fleet.Launching)
				s.Scaling.Max, s.Scaling.Rebalances = 3, false
			}, c.given)
			held := guards.State{Max: &guards.RaisedMax{Original: 1, Values: []cloud.Units{3}}}
			turntest.Equal(t, "the owners' maximum", held.Own(p.General).Max, 1)
			_, changes := plan(held, p)
			turntest.Equal(t, "the changes", fmt.Sprint(changes), c.want)
		})
	}
}
