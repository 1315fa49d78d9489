package fleet_test

import (
	"testing"
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	ft "zoneroller/roller/fleet/fleettest"
)

// ROLLER_MAX_HOLD counts from then. Each case has a pass at noon, and another three days later.
func TestSinceWhenANodeIsOutdated(t *testing.T) {
	later := ft.Noon.Add(3 * day)
	for _, c := range []struct {
		rule        string
		first, then func(*scene)
		want        time.Time
	}{
		{"drift counts from the pass that first saw it", drift, asItIs, ft.Noon},
		{"so does an order for one node", replace, asItIs, ft.Noon},
		{"so does a move", move, asItIs, ft.Noon},
		{"so does the end of its life", func(s *scene) { lives(s.one, 300*day, 10*day) }, asItIs, ft.Noon},
		{"an order for the group counts from then too, and not from its newest node's birth", func(s *scene) {
			s.blue.Order(func(o *orders.Order) { o.ReplaceThrough = ft.Yesterday })
		}, asItIs, ft.Noon},
		{"age counts from when it was reached", func(s *scene) { s.Set("ROLLER_MAX_NODE_AGE=2d") }, asItIs, ft.Yesterday.Add(2 * day)},
		{"yet another revision does not restart the clock", drift, func(s *scene) { s.blue.Revision = "v3" }, ft.Noon},
		{"a node that drifts later has its own clock", func(s *scene) { s.blue.Outdated("stuck", "a") },
			func(s *scene) { s.blue.Revision, s.one.Drift = "v3", "another image" }, later},
		{"also where no instance tells its revision, as in a NodePool", func(s *scene) { s.blue.Outdated("stuck", "a").Revision = "" },
			func(s *scene) { s.one.Revision, s.one.Drift = "", "another image" }, later},
		{"drift does not restart the clock of an order", replace, drift, ft.Noon},
		{"nor that of age", func(s *scene) { s.Set("ROLLER_MAX_NODE_AGE=2d") }, drift, ft.Yesterday.Add(2 * day)},
		{"a move does not restart that of drift", drift, move, ft.Noon},
		{"nor does repeating an order", func(s *scene) { s.replaceAll(time.Time{}) }, func(s *scene) { s.replaceAll(time.Time{}) }, ft.Noon},
		{"an order that was taken back and given again starts anew", replace,
			func(s *scene) { s.Orders.Replace = nil; s.pass(); replace(s) }, later},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.first(s)
			s.pass()
			s.Now = later
			c.then(s)
			if got := s.pass().Member("one").Goal.Since; !got.Equal(c.want) {
				t.Errorf("it is outdated since %s, want %s", got, c.want)
			}
		})
	}
}

func TestOwnersHoldIsSoft(t *testing.T) {
	for _, c := range []struct {
		rule string
		then func(*scene)
		want reason.Code
	}{
		{"it keeps an outdated node", func(s *scene) { s.Wait(7*day - time.Second) }, reason.OwnerHold},
		{"it ends a week after the node became outdated", func(s *scene) { s.Wait(7 * day) }, ""},
		{"it stands while a deadline is far", func(s *scene) { s.replaceAll(s.Now.Add(3 * time.Hour)) }, reason.OwnerHold},
		{"it yields to a deadline that is near", func(s *scene) { s.replaceAll(s.Now.Add(time.Hour)) }, ""},
		{"an operator can set it aside", allow, ""},
		{"but not for a later node of the same name", func(s *scene) { allow(s); s.one.Node.UID = "later" }, reason.OwnerHold},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			drift(s)
			s.Pod("web-1", "one", ft.Annotated(cluster.HoldUntil, "2030-01-01"))
			s.pass()
			c.then(s)
			m := s.pass().Member("one")
			if _, got := m.Held(m.Pods()); got.Code != c.want {
				t.Errorf("it waits for %q, want %q", got, c.want)
			}
		})
	}
}
