package boot_test

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
)

func TestWhatTheGroupsOwnLaunchesSay(t *testing.T) {
	joins := func(g *ft.Group) { g.Current("new", "a") }
	hangs := func(g *ft.Group) { g.Launching("new", "a") }
	for _, c := range []struct {
		rule          string
		given         func(*ft.Group)
		waits         reason.Code
		hasExtras     bool
		lasts         time.Duration
		proven, halts bool
	}{
		{rule: "a usable node proves the revision", given: joins, proven: true},
		{rule: "unless the roller is trying it itself", given: joins, hasExtras: true},
		{rule: "one that never joins is no verdict, since a canary will be", given: hangs, lasts: time.Hour},
		{rule: "but a roll without surge launches none", given: hangs, waits: reason.Refilling, lasts: 15 * time.Minute, halts: true},
		{rule: "and gives it its time", given: hangs, waits: reason.Refilling, lasts: 14 * time.Minute},
		{rule: "a gap that nothing fills is no verdict", given: func(*ft.Group) {}, waits: reason.Refilling, lasts: time.Hour},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := ft.New()
			group := b.ASG("general")
			group.Outdated("old", "a")
			c.given(group)
			var state boot.State
			var verdict boot.Verdict
			for range 2 {
				joined := b.Join()
				g := joined.Of(group)
				joined.Post(g, fleet.Work{Instance: "old", Phase: fleet.Detaching, Waits: reason.Reason{Code: c.waits}})
				state, verdict = state.Unasked(g, c.hasExtras, nil)
				b.Wait(c.lasts)
			}
			if state.Proven != c.proven || verdict.Halts != c.halts {
				t.Errorf("proven: %t, with the verdict %+v", state.Proven, verdict)
			}
		})
	}
}
