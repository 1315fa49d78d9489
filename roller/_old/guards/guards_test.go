package guards_test

import (
	"fmt"
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
)

func group() cloud.Group {
	return cloud.Group{
		Scaling: &cloud.Scaling{Max: 3, Desired: 3, Rebalances: true},
		Instances: []cloud.Instance{
			{ID: "i-1", State: cloud.InService},
			{ID: "i-2", State: cloud.InService, Protected: true},
			{ID: "i-3", State: cloud.Pending},
		},
	}
}

func apply(g cloud.Group, held *journal.Guards, changes []guards.Change) cloud.Group {
	for _, change := range changes {
		change.Record(held, time.Time{}.Add(time.Hour))
		g = change.Show(g)
	}
	return g
}

func raise(g cloud.Group, held *journal.Guards, need cloud.Units) []guards.Change {
	return guards.Raise(held, *g.Scaling, g.Instances, 0, need, time.Time{})
}

func expect(t *testing.T, changes []guards.Change, want string) {
	t.Helper()
	if got := fmt.Sprint(changes); got != want {
		t.Errorf("the changes are %s, want %s", got, want)
	}
}

func TestReleaseUndoesWhatRaiseDidAndNoMore(t *testing.T) {
	var held journal.Guards
	g := group()
	changes := raise(g, &held, 4)
	expect(t, changes, "[protect [i-1] suspend AZRebalance raise the maximum to 4]")
	g = apply(g, &held, changes)
	expect(t, raise(g, &held, 4), "[]")

	g = apply(g, &held, raise(g, &held, 5))
	changes = guards.Release(held, g, false, false)
	expect(t, changes, "[restore the maximum to 3 resume AZRebalance unprotect [i-1]]")
	if apply(g, &held, changes); held.Held() {
		t.Errorf("the journal still holds %+v", held)
	}
}

func TestASuspensionOfOthersStays(t *testing.T) {
	var held journal.Guards
	g := group()
	g.Scaling.Rebalances = false
	g = apply(g, &held, raise(g, &held, 0))
	expect(t, guards.Release(held, g, false, false), "[unprotect [i-1]]")
}

func TestGuardsThatTerraformUndidAreRaisedAgain(t *testing.T) {
	var held journal.Guards
	raise(group(), &held, 4)
	expect(t, raise(group(), &held, 4), "[protect [i-1] suspend AZRebalance raise the maximum to 4]")
	if len(held.Protected) != 1 || held.Max.Original != 3 {
		t.Errorf("the journal holds %+v", held)
	}
}

func TestGuardsStayWhileAWSWouldTerminateANode(t *testing.T) {
	var held journal.Guards
	g := apply(group(), &held, raise(group(), &held, 0))
	expect(t, guards.Release(held, g, true, false), "[unprotect [i-1]]")
	expect(t, guards.Release(held, g, false, true), "[resume AZRebalance]")
}

func TestAMaximumThatCannotBeRestored(t *testing.T) {
	raised := journal.RaisedMax{Original: 3, Values: []cloud.Units{4}}
	for name, c := range map[string]struct {
		scaling cloud.Scaling
		stays   bool
		warning reason.Code
	}{
		"the roller's own":       {scaling: cloud.Scaling{Max: 4, Desired: 3}},
		"the group has grown":    {cloud.Scaling{Max: 4, Desired: 4}, true, reason.MaximumKept},
		"someone else raised it": {cloud.Scaling{Max: 9, Desired: 3}, true, reason.MaximumKept},
		"someone put it back":    {scaling: cloud.Scaling{Max: 3, Desired: 3}, stays: true},
	} {
		held := journal.Guards{Max: new(raised)}
		why := guards.SettleMax(&held, "asg/general", c.scaling)
		stays := !held.Held()
		restored := len(guards.Release(journal.Guards{Max: &raised}, cloud.Group{Scaling: &c.scaling}, false, false)) > 0
		if stays != c.stays || why.Code != c.warning || restored == stays {
			t.Errorf("%s: stays is %t, restored is %t, and the warning is %q", name, stays, restored, why.Code)
		}
	}
}

func TestAGroupThatIgnoresTheChangeIsAskedOnce(t *testing.T) {
	var held journal.Guards
	g := group()
	g = apply(g, &held, guards.RaiseForNew(&held, g))
	expect(t, guards.RaiseForNew(&held, g), "[]")
	g.Scaling.ProtectsNew = true
	expect(t, guards.RaiseForNew(&held, g), "[]")
	g.Scaling.ProtectsNew = false
	expect(t, guards.RaiseForNew(&held, g), "[protect new instances]")
}

func TestProtectionFromLaunchIsReleasedOnceInService(t *testing.T) {
	var held journal.Guards
	g := group()
	g = apply(g, &held, guards.RaiseForNew(&held, g))
	g.Instances[2].Protected = true
	guards.ClaimNew(&held, g.Instances, time.Time{})
	changes := guards.Release(held, g, false, false)
	expect(t, changes, "[stop protecting new instances]")
	g = apply(g, &held, changes)

	g.Instances[2].State = cloud.InService
	changes = guards.Release(held, g, false, false)
	expect(t, changes, "[unprotect [i-3]]")
	g = apply(g, &held, changes)
	g.Instances[2].Protected = true // by someone else
	guards.ClaimNew(&held, g.Instances, held.New.Ended)
	if held.Held() || held.New != nil {
		t.Errorf("%+v is still held", held)
	}
}

func TestAKeptMaximumIsPutBackOnceTheGroupHasShrunk(t *testing.T) {
	held := journal.Guards{Max: &journal.RaisedMax{Original: 3, Values: []cloud.Units{5}}}
	full := cloud.Scaling{Max: 5, Desired: 4}
	first, second := guards.SettleMax(&held, "asg/general", full), guards.SettleMax(&held, "asg/general", full)
	if first.Code != reason.MaximumKept || second.Holds() {
		t.Errorf("the warnings are %q and %q, where one is due", first, second)
	}
	expect(t, guards.Release(held, cloud.Group{Scaling: &cloud.Scaling{Max: 5, Desired: 3}}, false, false), "[restore the maximum to 3]")
}

func TestAMaximumIsNotRaisedInTurnsWithAnAutoscaler(t *testing.T) {
	raised := journal.RaisedMax{Original: 6, Values: []cloud.Units{8}}
	for name, c := range map[string]struct {
		maximum, own   cloud.Units
		podsWait, want bool
	}{
		"within the owners' maximum":    {8, 6, true, true},
		"past it, and pods wait":        {8, 7, true, false},
		"past it by a surge":            {8, 8, false, true},
		"past it by more":               {8, 9, false, false},
		"the owners have set a new one": {12, 12, true, true},
	} {
		if got := guards.MayRaiseAgain(raised, cloud.Scaling{Max: c.maximum}, c.own, 2, c.podsWait); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	expect(t, guards.LowerMax(&raised, cloud.Scaling{Max: 8}, 7, time.Time{}), "[restore the maximum to 7]")
	expect(t, guards.LowerMax(&raised, cloud.Scaling{Max: 7}, 5, time.Time{}), "[restore the maximum to 6]")
	expect(t, guards.LowerMax(&raised, cloud.Scaling{Max: 12}, 7, time.Time{}), "[]")
}
