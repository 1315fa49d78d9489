package supply_test

import (
	"slices"
	"testing"
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

func TestSurgeIsAShareOfTheGroupsOwnSize(t *testing.T) {
	s := asg("ROLLER_MAX_SURGE=50%")
	s.launch("new", s.usable)
	if s.pass(time.Minute); s.books.Surge() != 1 {
		t.Errorf("two nodes and a borrowed one allow %d", s.books.Surge())
	}
	if s.books.Removed = 8; s.books.Surge() != 5 {
		t.Errorf("a move that began with ten nodes slows down to %d", s.books.Surge())
	}
}

func TestOutdatedExtraIsReturnedAndNotReplaced(t *testing.T) {
	s := asg()
	s.launch("new", s.outdated)
	if s.pass(time.Minute); s.books.Outdated() != 2 || s.books.SpareIn("a") != nil {
		t.Errorf("%d are left to replace, and the spare is %+v", s.books.Outdated(), s.books.SpareIn("a"))
	}
}

func TestZonesAreRankedAsTheyWillEnd(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  []cluster.Zone
	}{
		{"the emptiest first, and then by name", asItIs, []cluster.Zone{"c", "a", "b"}},
		{"a replacement and its old node count once", func(s *scene) { s.launch("new", s.usable) }, []cluster.Zone{"c", "a", "b"}},
		{"a spare does not count", func(s *scene) { s.launch("new", s.usable); s.end(s.old, supply.GivenUp) }, []cluster.Zone{"c", "a", "b"}},
		{"nor does a node that is moving out", func(s *scene) { s.group.MoveTo(s.ASG("green")); s.steps["old-b"] = fleet.Draining }, []cluster.Zone{"b", "c", "a"}},
		{"a group without a list has the zones of the cluster", func(s *scene) { s.group.Zones = nil; s.Node("other", "d") }, []cluster.Zone{"d", "a", "b"}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg()
			c.given(s)
			if s.pass(time.Minute); !slices.Equal(s.books.EmptiestFirst(), c.want) {
				t.Errorf("got %v, want %v", s.books.EmptiestFirst(), c.want)
			}
		})
	}
}

func TestWhichChangesOfZoneStayEven(t *testing.T) {
	for _, c := range []struct {
		rule   string
		scene  *scene
		counts fleet.Counts
		want   bool
	}{
		{"a difference of one is even", asg(), fleet.Counts{"a": 2, "b": 1, "c": 1}, true},
		{"at two AZRebalance would act", asg(), fleet.Counts{"a": 1, "b": 1, "c": 1}, false},
		{"a group that is uneven may stay as uneven", asg(), fleet.Counts{"a": 2, "b": 1, "c": 5}, true},
		{"nothing rebalances a NodePool", pool(), fleet.Counts{"a": 1, "b": 1, "c": 1}, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if got := c.scene.books.StaysEven(c.counts, "a", "b"); got != c.want {
				t.Errorf("with one from a in b, %v stays even: %t", c.counts, got)
			}
		})
	}
}

func TestStoredExtraHasToFitItsStage(t *testing.T) {
	for _, c := range []struct {
		extra supply.Extra
		want  bool
	}{
		{supply.Extra{Stage: supply.Requested, Units: 1, Token: "token"}, true},
		{supply.Extra{Stage: supply.Requested, Units: 1}, false},
		{supply.Extra{Stage: supply.Awaited, Units: 1}, true},
		{supply.Extra{Stage: supply.Awaited, Units: 1, Instance: "new"}, false},
		{supply.Extra{Stage: supply.Usable, Units: 1, Instance: "new"}, true},
		{supply.Extra{Stage: supply.Usable, Instance: "new"}, false},
		{supply.Extra{Stage: "hibernating", Units: 1, Instance: "new"}, false},
	} {
		if c.extra.Valid() != c.want {
			t.Errorf("%+v is valid: %t", c.extra, !c.want)
		}
	}
}
