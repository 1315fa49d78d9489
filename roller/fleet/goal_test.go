package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
)

func TestWhichNodesHaveToGo(t *testing.T) {
	var (
		stays   = fleet.Goal{}
		rolls   = func(why string) fleet.Goal { return fleet.Goal{Why: why, Source: fleet.Itself, Then: fleet.Repay} }
		refills = fleet.Goal{Why: "another image", Then: fleet.Refill}
		removed = fleet.Goal{Why: "removal requested", Then: fleet.Shrink}
		moves   = fleet.Goal{Why: "its pods move to asg/green", Source: "asg/green", Then: fleet.Shrink}
	)
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  fleet.Goal
	}{
		{"an up-to-date node stays", asItIs, stays},
		{"a drifted node is rolled", drift, rolls("another image")},
		{"without a surge it goes first, and is refilled", func(s *scene) { drift(s); s.Set("ROLLER_MAX_SURGE=0") }, refills},
		{"a group's tag can take the surge away", func(s *scene) { drift(s); s.blue.Overrides["max-surge"] = "0" }, refills},
		{"an operator can ask for one node", replace, rolls("replacement requested")},
		{"that order spares a later node of the same name", func(s *scene) { replace(s); s.one.Node.UID = "later" }, stays},
		{"an operator can ask for a whole group", func(s *scene) { s.replaceAll(time.Time{}) }, rolls("replacement requested")},
		{"that order spares the nodes that join after it", func(s *scene) {
			s.replaceAll(time.Time{})
			s.Wait(time.Hour)
			s.one.Node.CreationTimestamp.Time = s.Ago(time.Minute)
		}, stays},
		{"a node past the maximum age is rolled", func(s *scene) { s.Set("ROLLER_MAX_NODE_AGE=23h") }, rolls("older than " + reason.Span(23*time.Hour))},
		{"a younger one stays", func(s *scene) { s.Set("ROLLER_MAX_NODE_AGE=25h") }, stays},
		{"of two causes, drift is the one that is told", func(s *scene) { drift(s); replace(s) }, rolls("another image")},
		{"a removal gets no new room", remove, removed},
		{"a move gets its room from the receiver, drifted or not", move, moves},
		{"a removal outranks a move", func(s *scene) { move(s); remove(s) }, removed},
		{"a move that names no group does not fall back to a roll", func(s *scene) { drift(s); s.blue.Overrides["replace-with"] = "gren" }, stays},
		{"no order touches a group that is not selected", func(s *scene) { drift(s); remove(s); s.blue.Selected = false }, stays},
		{"the drift of a node group that was found by tag is left to EKS", func(s *scene) { drift(s); s.blue.OnlyByOrder = true }, stays},
		{"such a group can still be moved", func(s *scene) { move(s); s.blue.OnlyByOrder = true }, moves},
		{"a what-if takes every node for outdated", func(s *scene) { s.AssumeOutdated = true }, rolls("assumed outdated")},
		{"an instance that is leaving needs no goal", func(s *scene) { drift(s); s.one.State = cloud.Leaving }, stays},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			f := s.Join()
			if got := f.Member("one").Goal; got.Why != c.want.Why || got.Source != c.want.Source || got.Then != c.want.Then {
				t.Errorf("its goal is %+v, want %+v", got, c.want)
			}
			if going := f.Of(s.blue).Going; (going == 1) != c.want.Holds() {
				t.Errorf("the group counts %d as going", going)
			}
		})
	}
}

// Obeying it would replace each replacement too, until that time has come.
func TestOrderFromTheFutureReplacesNothing(t *testing.T) {
	for ahead, obeyed := range map[time.Duration]bool{fleet.ClockSkew: true, fleet.ClockSkew + time.Second: false} {
		s := newScene()
		s.blue.Order(func(o *orders.Order) { o.ReplaceThrough = s.Now.Add(ahead) })
		m := s.Join().Member("one")
		if why := m.Group.OrderAhead(); m.Outdated() != obeyed || why.Holds() == obeyed {
			t.Errorf("with an order %s ahead, outdated is %t and the objection %q", ahead, m.Outdated(), why)
		}
	}
}

func TestWhatEachKindOfGoalDoes(t *testing.T) {
	for _, c := range []struct {
		work string
		goal fleet.Goal
		want string
	}{
		{"a roll", fleet.Goal{Source: fleet.Itself, Then: fleet.Repay}, "launches replaces rolls brings-revision ordered"},
		{"a roll without surge", fleet.Goal{Then: fleet.Refill}, "rolls brings-revision ordered"},
		{"a move", fleet.Goal{Source: "asg/green", Then: fleet.Shrink}, "launches shrinks moves brings-revision ordered"},
		{"a removal", fleet.Goal{Then: fleet.Shrink}, "shrinks ordered"},
		{"evening out the zones", fleet.Goal{Source: fleet.Itself, Then: fleet.Even}, "launches"},
		{"the return of a spare", fleet.Goal{Then: fleet.Repay}, "undoes"},
		{"the way back for hurt pods", fleet.Goal{Then: fleet.Stay}, "undoes"},
		{"a goal of a later release", fleet.Goal{Then: "hibernate"}, "invalid"},
	} {
		t.Run(c.work, func(t *testing.T) {
			g := c.goal
			does := map[string]bool{
				"launches": g.Launches(), "replaces": g.Replaces(), "rolls": g.Rolls(), "shrinks": g.Shrinks(), "moves": g.Moves(),
				"brings-revision": g.BringsRevision(), "ordered": g.Ordered(), "undoes": g.Undoes(), "invalid": !g.Valid(),
			}
			if got := lo.Keys(lo.PickByValues(does, []bool{true})); !lo.ElementsMatch(got, strings.Fields(c.want)) {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}
