package roll_test

import (
	"testing"
	"time"

	"zoneroller/drain/marks"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/roll"
)

// Each case is tried again under a deadline that is ten minutes away, since none of these rules yields.
func TestHardRules(t *testing.T) {
	mark := func(i *ft.Instance, namespace string) {
		i.Node.Annotations = marks.AtLaunch(namespace, "asg/blue", "keep")
	}
	for _, c := range []struct {
		rule   string
		given  func(*scene)
		code   reason.Code
		effect roll.Effect
	}{
		{"by default a group rolls", asItIs, "", 0},
		{"a pause leaves every step where it is", func(s *scene) { s.order(s.blue, orders.Pause) }, reason.Paused, roll.Freeze},
		{"so does a pause of all groups", func(s *scene) { s.Orders.SetAll(orders.Pause, s.Now) }, reason.Paused, roll.Freeze},
		{"orders that cannot be read may hold a pause", func(s *scene) { s.facts.BadOrders = reason.BadOrder.Because("damaged") }, reason.Paused, roll.Freeze},
		{"nothing is decided for a group that cannot be read", func(s *scene) { s.blue.Unread = reason.GroupUnreadable.Because("throttled") },
			reason.GroupUnreadable, roll.Freeze},
		{"an abort undoes the steps", func(s *scene) { s.order(s.blue, orders.Abort) }, reason.Aborted, roll.Unwind},
		{"so does dropping the group, paused or not", func(s *scene) { s.order(s.blue, orders.Pause); s.blue.Selected = false }, reason.GroupDropped, roll.Unwind},
		{"so does someone else's work on it", func(s *scene) { s.blue.StandBack = reason.ManagedElsewhere.Because("a refresh") }, reason.ManagedElsewhere, roll.Unwind},
		{"so does a tag that cannot be read", func(s *scene) { s.blue.Overrides["windows"] = "nights" }, reason.BadOverride, roll.Unwind},
		{"a halt lets the drains under way finish", func(s *scene) { s.halt(s.blue, reason.NeverUsable) }, reason.NeverUsable, roll.FinishDrains},
		{"a halt for harm keeps the old nodes", func(s *scene) { s.halt(s.blue, reason.NotRecovered) }, reason.NotRecovered, roll.Unwind},
		{"a revision waits for its approval", func(s *scene) { s.Set("ROLLER_APPROVAL=manual") }, reason.NeedsApproval, roll.FinishDrains},
		{"a trial rolls nothing", func(s *scene) { s.facts.OnlyTrial = true }, reason.Paused, roll.FinishDrains},
		{"a group without a node here may be another cluster's", func(s *scene) { s.Nodes = nil }, reason.ForeignGroup, roll.Unwind},
		{"not one that has had one in a roll", func(s *scene) { s.open(); s.Nodes = nil }, "", 0},
		{"another installation's marks are respected", func(s *scene) { mark(s.one, "staging") }, reason.OtherInstallation, roll.Unwind},
		{"of two that have both begun, the first by name goes on", func(s *scene) { mark(s.one, "staging"); mark(s.two, "kube-system") }, "", 0},
		{"and the other stands back", func(s *scene) { mark(s.one, "dev"); mark(s.two, "kube-system") }, reason.OtherInstallation, roll.Unwind},
		{"a move obeys a pause of its receiver", func(s *scene) { move(s); s.order(s.green, orders.Pause) }, reason.Paused, roll.Freeze},
		{"and a halt", func(s *scene) { move(s); s.halt(s.green, reason.NeverUsable) }, reason.NeverUsable, roll.FinishDrains},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			for _, when := range []string{"without a deadline", "under a deadline"} {
				if got := s.decide().Hold; got.Code != c.code || got.Effect != c.effect {
					t.Errorf("%s the hold is %s %q with effect %d, want %s with %d", when, got.Code, got.Reason, got.Effect, c.code, c.effect)
				}
				s.due(s.one, 10*time.Minute)
			}
		})
	}
}

func TestWhatAHoldMeansForTheOtherParts(t *testing.T) {
	for _, c := range []struct {
		rule                        string
		given                       func(*scene)
		frozen, undone, onlyAborted bool
	}{
		{"a paused roll goes on later", func(s *scene) { s.order(s.blue, orders.Pause) }, true, false, false},
		{"so does one whose call has failed", func(s *scene) { s.blue.Failure.RetryAt = s.Now.Add(time.Second) }, true, false, false},
		{"a halted one does not", func(s *scene) { s.halt(s.blue, reason.NeverUsable) }, false, true, false},
		{"nor does an aborted one", func(s *scene) { s.order(s.blue, orders.Abort) }, false, true, true},
		{"an abort does not hide a halt", func(s *scene) { s.halt(s.blue, reason.NeverUsable); s.order(s.blue, orders.Abort) }, false, true, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			d := s.decide()
			if undone := d.Hold.Effect == roll.Unwind || d.Fault.Holds(); d.Frozen() != c.frozen || undone != c.undone || d.OnlyAborted != c.onlyAborted {
				t.Errorf("frozen %t, undone %t, only aborted %t", d.Frozen(), undone, d.OnlyAborted)
			}
		})
	}
}

// A roll that is given up forgets the refills that it waits for.
func TestWhichHoldsGiveARollUp(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"a halt does", func(s *scene) { s.halt(s.blue, reason.NeverUsable) }, true},
		{"an abort does", func(s *scene) { s.order(s.blue, orders.Abort) }, true},
		{"dropping the group does", func(s *scene) { s.blue.Selected = false }, true},
		{"a pause does not", func(s *scene) { s.order(s.blue, orders.Pause) }, false},
		{"nor does a zonal shift, which ends by itself", func(s *scene) { s.blue.StandBack = reason.ZonalShift.Because("away from c") }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			if c.given(s); s.decide().GivenUp() != c.want {
				t.Errorf("want %t", c.want)
			}
		})
	}
}
