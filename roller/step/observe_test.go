package step_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/recovery"
	"zoneroller/roller/step"
	"zoneroller/roller/turn/turntest"
)

func begin(s step.Step, site step.Site, p *turntest.Pass) (step.Step, step.Outcome) {
	return step.Begin(step.New(p.Member("old"), s.Goal, p.Room.Recovery), site)
}

func observe(s step.Step, site step.Site, _ *turntest.Pass) (step.Step, step.Outcome) {
	return step.Observe(s, site)
}

func obey(s step.Step, site step.Site, p *turntest.Pass) (step.Step, step.Outcome) {
	return step.Obey(s, site, recovery.Progress{}, p.Decision)
}

func TestAStepSaysWhatItBegins(t *testing.T) {
	says := func(words string) outcome { return outcome{phase: fleet.Launching, tells: words} }
	check(t, fleet.Queued, begin, nothing, []rule{
		{"a replacement", nothing, says("replacing node old: its revision is v1")},
		{"a removal", func(s *scene) { s.Removal("old") }, says("removing node old: removal requested")},
		{"a return", (*scene).asSpare, says("returning the spare node old")},
		{"evening out", func(s *scene) { s.step.Goal = fleet.Goal{Source: fleet.Itself, Then: fleet.Even} }, says("moving node old to b")},
		{"the way back", func(s *scene) { s.step.Goal = fleet.Goal{Then: fleet.Stay, Only: []types.UID{"web-1"}} }, says("taking 1 hurt pod back")},
	})
}

func TestWhatHasHappenedOutranksTheJournal(t *testing.T) {
	uncordoned := func(s *scene) { s.NodeNamed("old").Spec.Unschedulable = false }
	check(t, fleet.Draining, observe, nothing, []rule{
		{"as a rule nothing has", nothing, outcome{}},
		{"someone else has removed the instance", func(s *scene) { s.Remove("old") }, outcome{phase: fleet.Recovering, wants: "vanished", tells: "removed by someone else"}},
		{"the revision has been rolled back", func(s *scene) { s.Remove("old"); s.Current("old", "a") }, givesUp("is up to date again")},
		{"the node is now to be removed", func(s *scene) { s.step.Goal = replace; s.Removal("old") }, givesUp("the orders for node old have changed")},
		{"the surge has been set to none", func(s *scene) { s.step.Goal = replace; s.Set("ROLLER_MAX_SURGE=0") }, givesUp("have changed")},
		{"the group wants its spare after all", func(s *scene) { s.step.Goal = goBack }, givesUp("needs it after all")},
		{"someone has lifted the cordon", func(s *scene) { uncordoned(s); s.step.CordonSeen = true }, outcome{phase: fleet.Launching, tells: "someone uncordoned node old"}},
		{"one that has yet to show is not taken for that", uncordoned, outcome{}},
	})
}

func TestWhatBecomesOfARequestToTerminate(t *testing.T) {
	check(t, fleet.Terminating, observe, func(s *scene) { s.step.Asked = s.Ago(time.Second) }, []rule{
		{"the node is replaced once its instance is gone", func(s *scene) { s.replacement(); s.Remove("old") }, outcome{phase: fleet.Recovering, wants: "terminated", tells: "node old is replaced"}},
		{"a spare is returned", func(s *scene) { s.asSpare(); s.Remove("old") }, outcome{phase: fleet.Recovering, wants: "terminated", tells: "is returned"}},
		{"until then no change of orders undoes it", func(s *scene) { s.step.Goal = replace; s.Removal("old") }, outcome{}},
	})
	for long, stands := range map[time.Duration]bool{89 * time.Second: true, 90 * time.Second: false} {
		next, _, _ := play(fleet.Terminating, observe, func(s *scene) { s.step.Asked = s.Ago(long) })
		turntest.Equal(t, "with a read lag of 90s, it stands after "+long.String(), !next.Asked.IsZero(), stands)
	}
}

func TestWhatAHoldDoesToAStep(t *testing.T) {
	abort := func(s *scene) { s.Mode(orders.Abort) }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		// before and after say whether it is given up before its cordon, and after.
		before, after bool
	}{
		{"a pause leaves it where it is", func(s *scene) { s.Mode(orders.Pause) }, false, false},
		{"a window that closes lets a drain finish", func(s *scene) { s.CloseWindow() }, true, false},
		{"and holds nothing that a deadline presses", func(s *scene) { s.CloseWindow(); s.Due("old", time.Hour) }, false, false},
		{"another node's deadline opens no window for this one", func(s *scene) {
			s.CloseWindow()
			s.Outdated("n2", "b")
			s.Due("n2", time.Hour)
		}, true, false},
		{"a halt for a bad boot lets a drain finish", func(s *scene) { s.Fault = reason.NeverUsable.Because("it does not boot") }, true, false},
		{"one for harm does not, since the old node is the good one", func(s *scene) { s.Fault = reason.NotRecovered.Because("harm") }, true, true},
		{"nor does an abort", abort, true, true},
		{"which a return outlasts", func(s *scene) { abort(s); s.asSpare() }, false, false},
		{"and a step that mends", func(s *scene) { abort(s); s.step.Mends = true }, false, false},
		{"and one whose instance may be terminating", func(s *scene) { abort(s); s.step.Asked = s.Now }, false, false},
		{"a step whose pods were harmed is given up under no hold at all", func(s *scene) { s.step.Harmful = true }, true, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			before, _, _ := play(fleet.Launching, obey, c.given)
			after, _, _ := play(fleet.Draining, obey, c.given)
			turntest.Equal(t, "given up before its cordon", before.Abandoned, c.before)
			turntest.Equal(t, "given up after its cordon", after.Abandoned, c.after)
		})
	}
}

func TestAPauseCountsAgainstNoTimeout(t *testing.T) {
	next, _, _ := play(fleet.Draining, obey, func(s *scene) {
		s.Mode(orders.Pause)
		s.step.Progress, s.step.BlockedSince = s.Ago(time.Hour), s.Ago(time.Hour)
	})
	turntest.Equal(t, "its clocks stand", next.Progress.IsZero() && next.BlockedSince.IsZero(), true)
}

func TestALostReplacementIsLaunchedAgainLaterEachTime(t *testing.T) {
	lose := func(s step.Step, site step.Site, _ *turntest.Pass) (step.Step, step.Outcome) {
		return step.Lose(s, site, reason.Stalled.Because("it is gone"))
	}
	for earlier, want := range map[int]time.Duration{0: 0, 1: 37500 * time.Millisecond, 2: 75 * time.Second, 20: 10 * time.Minute} {
		next, _, p := play(fleet.Launching, lose, func(s *scene) { s.step.Stalls = earlier })
		turntest.Equal(t, fmt.Sprint("the pause after ", earlier, " earlier losses"), max(next.RetryAt.Sub(p.Now), 0), want)
		turntest.Equal(t, "losses", next.Stalls, earlier+1)
	}
}
