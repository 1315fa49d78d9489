package guards

import (
	"fmt"
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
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

func apply(g cloud.Group, held *State, changes []Change) cloud.Group {
	for _, change := range changes {
		change.record(held, time.Time{}.Add(time.Hour))
		g = change.Show(g)
	}
	return g
}

func raised(g cloud.Group, held *State, need cloud.Units) []Change {
	return raise(held, *g.Scaling, g.Instances, 0, need, time.Time{})
}

func expect(t *testing.T, changes []Change, want string) {
	t.Helper()
	if got := fmt.Sprint(changes); got != want {
		t.Errorf("the changes are %s, want %s", got, want)
	}
}

func TestLiftUndoesWhatRaiseDidAndNoMore(t *testing.T) {
	var held State
	g := group()
	changes := raised(g, &held, 4)
	expect(t, changes, "[protect [i-1] suspend AZRebalance raise the maximum to 4]")
	g = apply(g, &held, changes)
	expect(t, raised(g, &held, 4), "[]")

	g = apply(g, &held, raised(g, &held, 5))
	changes = lift(held, g, false, false)
	expect(t, changes, "[restore the maximum to 3 resume AZRebalance unprotect [i-1]]")
	if apply(g, &held, changes); held.Held() {
		t.Errorf("the journal still holds %+v", held)
	}
}

func TestASuspensionOfOthersStays(t *testing.T) {
	var held State
	g := group()
	g.Scaling.Rebalances = false
	g = apply(g, &held, raised(g, &held, 0))
	expect(t, lift(held, g, false, false), "[unprotect [i-1]]")
}

func TestGuardsThatTerraformUndidAreRaisedAgain(t *testing.T) {
	var held State
	raised(group(), &held, 4)
	expect(t, raised(group(), &held, 4), "[protect [i-1] suspend AZRebalance raise the maximum to 4]")
	if len(held.Protected) != 1 || held.Max.Original != 3 {
		t.Errorf("the journal holds %+v", held)
	}
}

func TestGuardsStayWhileAWSWouldTerminateANode(t *testing.T) {
	var held State
	g := apply(group(), &held, raised(group(), &held, 0))
	expect(t, lift(held, g, true, false), "[unprotect [i-1]]")
	expect(t, lift(held, g, false, true), "[resume AZRebalance]")
}

func TestAMaximumThatCannotBeRestored(t *testing.T) {
	raised := RaisedMax{Original: 3, Values: []cloud.Units{4}}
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
		held := State{Max: new(raised)}
		why := settleMax(&held, "asg/general", c.scaling)
		stays := !held.Held()
		restored := len(lift(State{Max: &raised}, cloud.Group{Scaling: &c.scaling}, false, false)) > 0
		if stays != c.stays || why.Code != c.warning || restored == stays {
			t.Errorf("%s: stays is %t, restored is %t, and the warning is %q", name, stays, restored, why.Code)
		}
	}
}

func TestAGroupThatIgnoresTheChangeIsAskedOnce(t *testing.T) {
	var held State
	g := group()
	g = apply(g, &held, raiseForNew(&held, g))
	expect(t, raiseForNew(&held, g), "[]")
	g.Scaling.ProtectsNew = true
	expect(t, raiseForNew(&held, g), "[]")
	g.Scaling.ProtectsNew = false
	expect(t, raiseForNew(&held, g), "[protect new instances]")
}

func TestProtectionFromLaunchIsReleasedOnceInService(t *testing.T) {
	var held State
	g := group()
	g = apply(g, &held, raiseForNew(&held, g))
	g.Instances[2].Protected = true
	claimNew(&held, g.Instances, time.Time{})
	changes := lift(held, g, false, false)
	expect(t, changes, "[stop protecting new instances]")
	g = apply(g, &held, changes)

	g.Instances[2].State = cloud.InService
	changes = lift(held, g, false, false)
	expect(t, changes, "[unprotect [i-3]]")
	g = apply(g, &held, changes)
	g.Instances[2].Protected = true // by someone else
	claimNew(&held, g.Instances, held.New.Ended)
	if held.Held() || held.New != nil {
		t.Errorf("%+v is still held", held)
	}
}

func TestAKeptMaximumIsPutBackOnceTheGroupHasShrunk(t *testing.T) {
	held := State{Max: &RaisedMax{Original: 3, Values: []cloud.Units{5}}}
	full := cloud.Scaling{Max: 5, Desired: 4}
	first, second := settleMax(&held, "asg/general", full), settleMax(&held, "asg/general", full)
	if first.Code != reason.MaximumKept || second.Holds() {
		t.Errorf("the warnings are %q and %q, where one is due", first, second)
	}
	expect(t, lift(held, cloud.Group{Scaling: &cloud.Scaling{Max: 5, Desired: 3}}, false, false), "[restore the maximum to 3]")
}
