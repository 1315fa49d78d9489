package roll_test

import (
	"strings"
	"testing"
	"time"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/roll"
)

func TestWhatLiftsAHalt(t *testing.T) {
	resume := func(s *scene) { s.order(s.blue, orders.Run) }
	for _, c := range []struct {
		rule         string
		before, then func(*scene)
		want         roll.Change
	}{
		{"time does not", asItIs, func(s *scene) { s.Wait(30 * 24 * time.Hour) }, roll.Change{}},
		{"an order to resume does", asItIs, resume, roll.Change{Resumed: true}},
		{"one that came before the halt does not", resume, asItIs, roll.Change{}},
		{"nor does an old one that is restored from a backup", asItIs,
			func(s *scene) { s.blue.Order(func(o *orders.Order) { o.LiftHalt(s.Ago(time.Hour)) }) }, roll.Change{}},
		{"a new revision does", asItIs, func(s *scene) { s.blue.Revision = "v3" }, roll.Change{Retargeted: true}},
		{"for a move, that is the receiver's", move, func(s *scene) { s.green.Revision = "v3" }, roll.Change{Retargeted: true}},
		{"and not its own", move, func(s *scene) { s.blue.Revision = "v3" }, roll.Change{}},
		{"nor is a receiver that cannot be read a change", move,
			func(s *scene) { s.green.Revision, s.green.Unread = "", reason.GroupUnreadable.Because("throttled") }, roll.Change{}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.before(s)
			s.halt(s.blue, reason.NeverUsable)
			c.then(s)
			if change, fault := s.open(), s.decide().Fault; change != c.want || fault.Holds() != (c.want == roll.Change{}) {
				t.Errorf("the change is %+v, and the fault %q; want %+v", change, fault, c.want)
			}
		})
	}
}

func TestSecondFault(t *testing.T) {
	for _, c := range []struct {
		rule                string
		first, second, want reason.Code
		announced           int
	}{
		{"the first cause is kept", reason.NeverUsable, reason.KubeletTooNew, reason.NeverUsable, 0},
		{"harm outranks it, and is announced", reason.NeverUsable, reason.NotRecovered, reason.NotRecovered, 1},
		{"nothing outranks harm", reason.NotRecovered, reason.NeverUsable, reason.NotRecovered, 0},
		{"more harm is no second halt", reason.NotRecovered, reason.NotRecovered, reason.NotRecovered, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.halt(s.blue, c.first)
			s.halt(s.blue, c.second)
			if got := s.states[s.blue].Halt.Reason.Code; got != c.want || len(s.fleet.News.History) != c.announced {
				t.Errorf("the cause is %s, and the history gets %+v", got, s.fleet.News.History)
			}
		})
	}
}

func TestHaltSaysHowToGetBack(t *testing.T) {
	s := newScene()
	s.one.Restore, s.two.Restore = "the command for v1", "the command for v1"
	s.blue.Outdated("straggler", "c").Revision = "v0"
	s.halt(s.blue, reason.NeverUsable)
	for _, want := range []string{"mend it", "zoneroller resume asg/blue", "the last good one is v1", "the command for v1"} {
		if got := s.states[s.blue].Halt.Reason.Remedy; !strings.Contains(got, want) {
			t.Errorf("the remedy %q lacks %q", got, want)
		}
	}
}

func TestHaltOutlastsALostJournal(t *testing.T) {
	for _, c := range []struct {
		rule string
		then func(*scene)
		want string
	}{
		{"the history still has it", asItIs, "it is broken"},
		{"unless it has been lifted since", func(s *scene) { s.order(s.blue, orders.Run) }, ""},
		{"or was of another revision", func(s *scene) { s.blue.Revision = "v3" }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.halt(s.blue, reason.NeverUsable)
			told := s.fleet.News.History[0]
			told.At, told.Revision = s.Now, s.blue.Revision
			c.then(s)
			s.fleet = s.Join()
			state, _ := roll.Open(roll.State{}, s.stock(s.blue), false, told, &s.fleet.News)
			if got := state.Halted(s.fleet.Of(s.blue)).Reason.Message; got != c.want {
				t.Errorf("it is halted for %q, want %q", got, c.want)
			}
		})
	}
}
