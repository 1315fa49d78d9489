package capacity_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/capacity"
)

func TestWhatAChangeIsTakenFor(t *testing.T) {
	type units = cloud.Units
	// Each group has 20 instances of its own, and has borrowed 3.
	for name, c := range map[string]struct {
		// lately means that the loan is younger than the lag, kept that the group has made it its own,
		// and repaid that one instance has been returned since the last reading.
		lately, kept, repaid      bool
		launchesAhead             bool
		desired, demand, occupied units
		came, gone, unneeded      int
		cause                     capacity.Cause
		own, owed                 units
	}{
		"a scheduled action":                   {desired: 27, cause: capacity.Owner, own: 27},
		"one beside a Pending pod":             {desired: 27, demand: 1, cause: capacity.Owner, own: 27},
		"one for less than is borrowed":        {desired: 22, cause: capacity.Owner, own: 22},
		"one for a smaller group":              {desired: 10, occupied: 20, cause: capacity.Owner, own: 10},
		"one that may precede a decrement":     {repaid: true, desired: 26, cause: capacity.Owner, own: 27, owed: 1},
		"a scale-up":                           {desired: 25, demand: 9, cause: capacity.Autoscaler, own: 22},
		"one that may be stale":                {lately: true, desired: 25, demand: 9, cause: capacity.Autoscaler, own: 25},
		"one that too few pods leave no doubt": {lately: true, desired: 25, demand: 2, cause: capacity.Autoscaler, own: 22},
		"a stale write":                        {lately: true, desired: 21, demand: 1, occupied: 20, cause: capacity.Autoscaler, own: 21},
		"one below the nodes with pods":        {lately: true, desired: 21, demand: 1, occupied: 22, cause: capacity.Autoscaler, own: 21, owed: 1},
		"one after a move":                     {lately: true, kept: true, desired: 21, occupied: 22, cause: capacity.Owner, own: 22, owed: 1},
		"the same, long after":                 {kept: true, desired: 21, occupied: 22, cause: capacity.Owner, own: 21},
		"a reset":                              {desired: 20, cause: capacity.Reset, own: 20},
		"one after a decrement":                {repaid: true, desired: 20, cause: capacity.Reset, own: 20},
		"one before a decrement":               {repaid: true, desired: 19, cause: capacity.Reset, own: 20, owed: 1},
		"one beside a lost instance":           {desired: 20, gone: 1, cause: capacity.Reset, own: 20},
		"a scale-down":                         {desired: 22, gone: 1, unneeded: 1, cause: capacity.Removal, own: 19},
		"a removal that nobody announced":      {desired: 22, gone: 1, cause: capacity.Removal, own: 20},
		"more removals than is borrowed":       {desired: 18, gone: 5, cause: capacity.Removal, own: 18},
		"a rise and a reset between two reads": {desired: 23, came: 1, cause: capacity.Owner, own: 23},
		"a launch ahead, which is no rise":     {desired: 23, came: 1, launchesAhead: true, own: 20},
		"a backfill, which is none either":     {desired: 23, came: 1, gone: 1, own: 20},
		"a shutdown":                           {lately: true, repaid: true, occupied: 20, cause: capacity.Owner},
	} {
		ids := lo.Times(23+c.came, func(n int) cloud.InstanceID { return cloud.InstanceID(fmt.Sprint("i-", n)) })
		var ledger capacity.Ledger
		now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		read := func(after time.Duration, desired units, live []cloud.InstanceID) capacity.Reading {
			now = now.Add(after)
			return capacity.Reading{
				Scaling: cloud.Scaling{Max: 100, Desired: desired, LaunchesAhead: c.launchesAhead},
				At:      now, Lag: lag, Demand: c.demand, Occupied: c.occupied, Unneeded: ids[:c.unneeded],
				Instances: lo.Map(live, func(id cloud.InstanceID, _ int) cloud.Instance {
					return cloud.Instance{ID: id, State: cloud.InService, Weight: 1}
				}),
			}
		}
		ledger.Observe(read(0, 20, ids[:20]))
		for _, id := range ids[20:23] {
			ledger.Launched(id, 1, now)
		}
		ledger.Observe(read(lo.Ternary(c.lately, time.Second, lag), 23, ids[:23]))
		if c.kept {
			ledger.Keep(3)
		}
		if c.repaid {
			ledger.AskTermination(ids[0], 1, now)
			ledger.Terminated(ids[0], now)
			c.gone++
		}
		for range 2 {
			ledger.Observe(read(5*time.Second, c.desired, ids[c.gone:]))
		}
		if ledger.Cause != c.cause || ledger.Own() != c.own || ledger.Owed() != c.owed {
			t.Errorf("%s: the cause is %q, the own size %d, and %d is owed; want %q, %d and %d",
				name, ledger.Cause, ledger.Own(), ledger.Owed(), c.cause, c.own, c.owed)
		}
	}
}

func TestPodsMayShowAfterTheRiseThatTheyCaused(t *testing.T) {
	m := newModel(1)
	m.rollerLaunches()
	m.settle()
	m.autoscalerAdds()
	early := m.reading()
	early.Demand = 0
	m.ledger.Observe(early)
	if m.settle(); m.ledger.Own() != m.wanted {
		m.fail(t, 1, "the rise is taken for an owner's")
	}
}

func TestAResetThatADecrementTakesToZeroIsNoShutdown(t *testing.T) {
	var ledger capacity.Ledger
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	observe := func(desired cloud.Units, live cloud.InstanceID) {
		now = now.Add(lag)
		ledger.Observe(capacity.Reading{
			Scaling: cloud.Scaling{Max: 5, Desired: desired}, At: now, Lag: lag, Instances: []cloud.Instance{{ID: live, State: cloud.InService, Weight: 1}},
		})
	}
	observe(1, "i-old")
	ledger.Launched("i-new", 1, now)
	ledger.AskTermination("i-old", 1, now)
	ledger.Terminated("i-old", now)
	if observe(0, "i-new"); ledger.Own() != 1 || ledger.Owed() != 1 {
		t.Errorf("its own size is %d, and %d is owed", ledger.Own(), ledger.Owed())
	}
}
