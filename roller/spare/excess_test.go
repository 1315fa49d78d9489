package spare_test

import (
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/spare"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

// twoInB has a small pod on each node, and two on b1.
func twoInB(s *scene) {
	s.Current("a1", "a")
	s.Current("b1", "b")
	s.Current("b2", "b")
	s.Pod("web-1", "a1")
	s.Pod("web-2", "b1")
	s.Pod("web-3", "b1")
	s.Pod("web-4", "b2")
}

func allFull(s *scene) {
	s.Big("api-1", "a1")
	s.Big("api-2", "b1")
	s.Big("api-3", "b2")
}

func borrowed(units cloud.Units) func(*scene) {
	return func(s *scene) { s.Stock(func(stock *supply.Stock) { stock.Ledger.Borrow(units) }) }
}

func TestWhatAGroupOverItsSizeGivesBack(t *testing.T) {
	scaledDown := func(s *scene) { s.Scaling.Desired-- }
	all := []cloud.InstanceID{"a1", "b1", "b2"}
	for _, c := range []struct {
		rule  string
		given []func(*scene)
		facts spare.Facts
		// since is for how long the excess has been seen.
		since   time.Duration
		want    string
		warning reason.Reason
	}{
		{rule: "nothing while it is not"},
		{rule: "the emptiest node of the fullest zone", given: with(borrowed(1)), want: "return b2"},
		{rule: "an outdated one before that", given: with(borrowed(1), func(s *scene) { s.Outdated("old", "c") }), want: "return old"},
		{rule: "not one that waits for a window, which yields for another node", given: with(borrowed(1), func(s *scene) {
			s.Outdated("old", "c")
			s.Outdated("pressed", "c")
			s.Pod("api-1", "pressed", turntest.Protected)
			s.Due("pressed", time.Hour)
			s.CloseWindow()
		}), want: "return b2"},
		{rule: "but after harm the old nodes are the good ones", given: with(borrowed(1), func(s *scene) {
			s.Outdated("old", "c")
			s.Harm(s.Pod("hurt-1", "b1"))
		}), want: "return b2"},
		{rule: "one that cannot be drained is passed over", given: with(borrowed(1), func(s *scene) { s.Pod("api-1", "b2", turntest.Protected) }), want: "return b1"},
		{rule: "no more at once than the surge", given: with(borrowed(2)), want: "return b2"},
		{rule: "and as many", given: with(borrowed(2), func(s *scene) { s.Set("ROLLER_MAX_SURGE=3") }), want: "return b2, return a1"},
		{rule: "nothing in a pause", given: with(borrowed(1), func(s *scene) { s.Mode(orders.Pause) })},
		{rule: "a trial drains no node but its own", given: with(borrowed(1)), facts: spare.Facts{Trial: true}},
		{rule: "if none can be drained, it waits a moment", given: with(borrowed(1), allFull)},
		{rule: "and then ends larger", given: with(borrowed(1), allFull), since: time.Minute, want: "grow by what is borrowed"},
		{rule: "not while an instance has yet to join", given: with(borrowed(1), allFull, func(s *scene) { s.Launching("late", "c") }), since: time.Minute},

		{rule: "what its owners have scaled away is drained, where the roller's protection kept it", given: with(scaledDown),
			facts: spare.Facts{Protected: all}, want: "return b2"},
		{rule: "and is otherwise AWS's to take", given: with(scaledDown)},
		{rule: "so is an instance that AWS may have launched ahead", given: with(scaledDown, func(s *scene) { s.Scaling.LaunchesAhead = true }),
			facts: spare.Facts{Protected: all}},
		{rule: "if no node can be drained for that, they are told", given: with(scaledDown, allFull), facts: spare.Facts{Protected: all}, since: time.Minute,
			warning: reason.Surplus.Because("stays protected from scale-in").Fix("--desired-capacity 3")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := &books{Pass: turntest.Play(append(with(twoInB), c.given...)...)}
			spare.Shed(spare.State{ExcessSince: fleettest.Noon.Add(-c.since)}, b.facts(c.facts), b.do)
			turntest.Equal(t, "the choices", b.String(), c.want)
			turntest.Says(t, lo.FirstOrEmpty(b.News.Warnings), c.warning)
		})
	}
}

func with(given ...func(*scene)) []func(*scene) { return given }

func TestWhatAGroupWasLeftIsReclaimed(t *testing.T) {
	for _, c := range []struct {
		rule     string
		given    func(*scene)
		reviewed time.Time
		want     string
	}{
		{rule: "once a later step has made it needless", given: func(*scene) {}, want: "reclaim b2"},
		{rule: "that is looked at once after each step", given: func(*scene) {}, reviewed: fleettest.Noon},
		{rule: "not while its pods need it", given: allFull},
		{rule: "not below the minimum", given: func(s *scene) { s.Scaling.Min = 3 }},
		{rule: "not after an abort", given: func(s *scene) { s.Mode(orders.Abort) }},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := &books{Pass: turntest.Play(twoInB, c.given, func(s *scene) {
				s.Roll.LastProgress = s.Ago(time.Minute)
				s.Stock(func(stock *supply.Stock) { stock.Ledger.NoteKept(1, s.Ago(time.Hour)) })
			})}
			spare.Shed(spare.State{Reviewed: c.reviewed}, b.facts(spare.Facts{}), b.do)
			turntest.Equal(t, "the choices", b.String(), c.want)
		})
	}
}
