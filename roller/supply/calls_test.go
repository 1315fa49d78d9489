package supply_test

import (
	"context"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/supply"
)

const byRaises = "ROLLER_LAUNCH_INSTANCES=false"

// A step of a group of two wants three instances.
func TestHowAnInstanceIsAdded(t *testing.T) {
	proven := func(s *scene) { s.books.Boots.Proven = true }
	for _, c := range []struct {
		rule     string
		scene    *scene
		given    func(*scene)
		launches int
		raiseTo  cloud.Units
	}{
		{"by a launch into its zone", asg(), proven, 3, 0},
		{"by a claim, in a NodePool", pool(), proven, 3, 0},
		{"by a raise, if the user prefers that", asg(byRaises), proven, 0, 5},
		{"or if the group cannot launch into a zone", asg(), func(s *scene) { proven(s); s.group.LaunchesInZone = false }, 0, 5},
		{"the first of a revision goes alone", asg(), asItIs, 1, 0},
		{"none on a reading that is not fresh", asg(), func(s *scene) { s.group.Fresh = false }, 0, 0},
		{"none just after a call has failed", asg(), func(s *scene) { s.group.Failure.RetryAt = s.Now.Add(time.Minute) }, 0, 0},
		{"a surplus is covered first, or AWS would scale the new one in", asg(), func(s *scene) { s.backfill("surplus", "c", s.outdated) }, 1, 3},
		{"unless that is protected from birth", asg(), func(s *scene) {
			s.backfill("surplus", "c", s.outdated)
			s.group.Scaling.ProtectsNew = true
		}, 1, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			c.given(c.scene)
			if calls := c.scene.want(3); len(calls.Launches) != c.launches || lo.FromPtr(calls.Raise).To != c.raiseTo {
				t.Errorf("it launches %d and raises %+v, want %d and a raise to %d", len(calls.Launches), calls.Raise, c.launches, c.raiseTo)
			}
		})
	}
}

func TestSpareServesBeforeALaunch(t *testing.T) {
	s := asg()
	s.launch("new", s.usable)
	s.end(s.old, supply.GivenUp)
	s.expect(t, "usable new")
	if calls := s.want(1); calls.Adds() {
		t.Errorf("beside a spare it calls %+v", calls)
	}
	s.expect(t, "usable new for old-a")
}

func TestAnswerToALaunch(t *testing.T) {
	for _, c := range []struct {
		rule     string
		answer   supply.Launched
		extras   string
		borrowed cloud.Units
		shortage reason.Code
		raises   bool
	}{
		{"an instance is borrowed", supply.Launched{Instances: []cloud.InstanceID{"new"}}, "booting new for old-a", 1, "", false},
		{"a timeout leaves it in doubt", supply.Launched{Err: context.DeadlineExceeded}, "requested for old-a", 0, "", false},
		{"a token that has launched nothing is forgotten", supply.Launched{}, "", 0, "", false},
		{"a zone without capacity is left alone for a while", supply.Launched{Err: refused(cloud.ErrNoCapacity)}, "", 0, reason.NoCapacity, false},
		{"so is a group at its maximum", supply.Launched{Err: refused(cloud.ErrAtMaximum)}, "", 0, reason.AtMaximum, false},
		{"any other refusal is a failed launch", supply.Launched{Err: cloud.ErrRefused}, "", 0, reason.LaunchFailed, false},
		{"a group that cannot choose a zone turns to raises", supply.Launched{Err: refused(cloud.ErrNoZonalLaunch)}, "", 0, "", true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg()
			s.answerLaunch(s.want(1), c.answer)
			s.expect(t, c.extras)
			if b := s.books; b.Ledger.Borrowed != c.borrowed || b.Shortage("a").Code != c.shortage || b.Shortage("b").Holds() || b.Raises() != c.raises {
				t.Errorf("it has borrowed %d, has the shortages %v, and raises: %t", b.Ledger.Borrowed, b.Shortages, b.Raises())
			}
		})
	}
}

func TestLaunchInDoubtIsNeverMadeTwice(t *testing.T) {
	s := asg()
	first := s.want(1).Launches[0]
	for _, c := range []struct {
		after  time.Duration
		lookUp bool
	}{{time.Minute, false}, {7 * time.Hour, true}} { // AWS forgets a token after eight hours
		s.pass(c.after)
		if again := s.books.Calls(false).Launches; len(again) != 1 || again[0].Token != first.Token || again[0].LookUp != c.lookUp {
			t.Errorf("after %s it sends %+v, want the token %s, looked up: %t", c.after, again, first.Token, c.lookUp)
		}
	}
}

func TestAnswerToARaise(t *testing.T) {
	for _, c := range []struct {
		rule     string
		answer   error
		desired  cloud.Units
		held     bool
		borrowed cloud.Units
		repeated bool
		extras   string
	}{
		{"its instance is awaited", nil, 3, false, 1, false, "awaited for old-a"},
		{"a refusal leaves nothing behind", cloud.ErrRefused, 2, false, 0, false, ""},
		{"one without an answer counts once a reading shows it", context.DeadlineExceeded, 3, false, 1, false, "awaited for old-a"},
		{"until then it is repeated", context.DeadlineExceeded, 2, false, 0, true, "awaited for old-a"},
		{"but not while the group is held", context.DeadlineExceeded, 2, true, 0, false, "awaited for old-a"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg(byRaises)
			s.answer(s.want(1), supply.Answers{Raise: c.answer})
			s.group.Scaling.Desired = c.desired
			s.pass(time.Second)
			raise := s.books.Calls(c.held).Raise
			if s.expect(t, c.extras); s.books.Ledger.Borrowed != c.borrowed || (lo.FromPtr(raise) == supply.Raise{From: 2, To: 3}) != c.repeated {
				t.Errorf("it has borrowed %d, and raises %+v", s.books.Ledger.Borrowed, raise)
			}
		})
	}
}

func TestARaiseIsRepeatedUntilItHasAnAnswer(t *testing.T) {
	s := asg(byRaises)
	calls := s.want(1)
	for try, answer := range []error{context.DeadlineExceeded, context.DeadlineExceeded, cloud.ErrRefused} {
		if calls.Raise == nil {
			t.Fatalf("try %d is not made", try+1)
		}
		s.answer(calls, supply.Answers{Raise: answer})
		s.pass(time.Second)
		calls = s.books.Calls(false)
	}
	if s.expect(t, "awaited for old-a"); calls.Raise != nil {
		t.Errorf("after a refusal it raises %+v", calls.Raise)
	}
}

func TestWhichTerminationsLowerDesiredCapacity(t *testing.T) {
	moves := func(s *scene) { s.group.MoveTo(s.ASG("green")) }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"one that gives back what is borrowed", func(s *scene) { s.launch("new", s.usable) }, true},
		{"not once an owner has set a larger size", func(s *scene) {
			s.launch("new", s.usable)
			s.pass(2 * time.Minute)
			s.group.Scaling.Desired = 5
			s.pass(2 * time.Minute)
		}, false},
		{"not one that has no replacement", asItIs, false},
		{"one of a move, which leaves the group smaller", moves, true},
		{"unless its owners have lowered it already", func(s *scene) { moves(s); s.group.Scaling.Desired = 1 }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg()
			c.given(s)
			s.pass(2 * time.Minute)
			if got := s.terminate(s.old).Decrement; got != c.want {
				t.Errorf("it decrements: %t", got)
			}
		})
	}
}
