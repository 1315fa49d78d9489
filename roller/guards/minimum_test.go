package guards_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/guards"
	"zoneroller/roller/turn/turntest"
)

// twoGuarded needs no guard but that of its minimum.
func twoGuarded(s *scene) {
	s.Current("n1", "a").Protected = true
	s.Current("n2", "b").Protected = true
	s.Scaling.Rebalances = false
}

func TestTheMinimumOfAGroupThatHandsOver(t *testing.T) {
	const lower, restore, nothing = "[lower the minimum to 0]", "[restore the minimum to 2]", "[]"
	var (
		handOver = func(s *scene) { s.HandOver() }
		draining = func(s *scene) { s.Step("n1", fleet.Draining) }
		abort    = func(s *scene) { s.Mode(orders.Abort) }
		emptied  = func(s *scene) { s.Remove("n1"); s.Remove("n2"); s.Scaling.Desired = 0 }
		badBoot  = reason.NeverUsable.Because("it does not boot")
	)
	for _, c := range []struct {
		rule string
		// reads is the minimum in the reading, and lowered when the roller took it from 2 to 0, if it has.
		reads   cloud.Units
		lowered time.Time
		given   []func(*scene)
		want    string
		// owes is the minimum that the journal would put back afterwards.
		owes cloud.Units
	}{
		{"is lowered once a step has begun", 2, time.Time{}, with(handOver, draining), lower, 2},
		{"and not before", 2, time.Time{}, with(handOver), nothing, 0},
		{"nor if it is zero", 0, time.Time{}, with(handOver, draining), nothing, 0},
		{"a plain move leaves it alone", 2, time.Time{}, with(func(s *scene) { s.Move() }, draining), nothing, 0},
		{"it stays down between steps", 0, anHourAgo, with(handOver), nothing, 2},
		{"and in a pause", 0, anHourAgo, with(handOver, func(s *scene) { s.Mode(orders.Pause) }), nothing, 2},
		{"and outside the windows", 0, anHourAgo, with(handOver, (*scene).CloseWindow), nothing, 2},
		{"and for good once the group is empty", 0, anHourAgo, with(handOver, emptied), nothing, 0},
		{"an apply that sets another in mid-step is undone, and remembered", 1, anHourAgo, with(handOver, draining), lower, 1},
		{"a reading that is older than the change is not taken for that", 2, fleettest.Noon, with(handOver), nothing, 2},

		{"an abort puts it back", 0, anHourAgo, with(handOver, abort), restore, 0},
		{"so does a cancelled order", 0, anHourAgo, nil, restore, 0},
		{"and a halt", 0, anHourAgo, with(handOver, func(s *scene) { s.Fault = badBoot }), restore, 0},
		{"and a halt of the receiver", 0, anHourAgo, with(func(s *scene) { s.HandOver().Fault = badBoot }), restore, 0},
		{"but not under a drain that is left to finish", 0, anHourAgo, with(handOver, draining, func(s *scene) { s.Fault = badBoot }), nothing, 2},
		{"nor on a stale reading", 0, anHourAgo, with(handOver, abort, func(s *scene) { s.Fresh = false }), nothing, 2},
		{"nor over one that its owners have set since", 1, anHourAgo, with(handOver, abort), nothing, 0},
		{"it is put back although the reading has yet to show it lowered", 2, fleettest.Noon, with(handOver, abort), restore, 0},
		{"and never above the maximum", 0, anHourAgo, with(handOver, abort, func(s *scene) { s.Scaling.Max = 1 }), "[restore the minimum to 1]", 0},
		{"a group that is being deleted is owed none", 0, anHourAgo, with(func(s *scene) { s.Other = cloud.Deleting }), nothing, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(append(with(twoGuarded, func(s *scene) { s.Scaling.Min = c.reads }), c.given...)...)
			var held guards.State
			if !c.lowered.IsZero() {
				held.Min = &guards.LoweredMin{Original: 2, At: c.lowered}
			}
			held, changes := plan(held, p)
			turntest.Equal(t, "the changes", fmt.Sprint(changes), c.want)
			turntest.Equal(t, "it owes", lo.FromPtr(guards.Apply(held, changes, p.Now).Min).Original, c.owes)
		})
	}
}

func with(given ...func(*scene)) []func(*scene) { return given }
