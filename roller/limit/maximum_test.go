package limit_test

import (
	"fmt"
	"testing"

	"zoneroller/cloud"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/limit"
	"zoneroller/roller/supply"
)

// scene is a group of outdated nodes named old-0, old-1 and so on, which are spread over the zones a, b and c.
type scene struct {
	*ft.Builder
	group *ft.Group
}

func (s *scene) fill(g *ft.Group, size int) {
	s.group = g
	for i := range size {
		g.Outdated(fmt.Sprint("old-", i), string("abc"[i%3]))
	}
}

func asItIs(*scene) {}

func podWaits(s *scene) { s.Pod("web-1", "") }

func receives(s *scene) {
	giver := s.ASG("giver")
	giver.Current("giver-0", "a")
	giver.MoveTo(s.group)
}

// The owners have set a maximum of 10, and the surge is 2.
func TestWhenTheMaximumMayBeRaised(t *testing.T) {
	for _, c := range []struct {
		rule          string
		own, borrowed int
		max           cloud.Units
		given         func(*scene)
		want          bool
	}{
		{"not unless the user allows it", 10, 0, 10, func(s *scene) { s.Set() }, false},
		{"a full group gets room for its surge", 10, 0, 10, asItIs, true},
		{"even while pods wait for a node", 10, 0, 10, podWaits, true},
		{"again, while only the roller has used the room", 10, 1, 11, podWaits, true},
		{"again, once an autoscaler has grown into it and is content", 11, 0, 11, asItIs, true},
		{"not while that autoscaler would take more", 11, 0, 11, podWaits, false},
		{"a DaemonSet's pod is no reason for it to", 11, 0, 11, func(s *scene) { s.Pod("agent-1", "", ft.OwnedBy("DaemonSet")) }, true},
		{"up to one surge past the owners' maximum", 12, 0, 12, asItIs, true},
		{"and no further", 13, 0, 13, asItIs, false},
		{"not that of a receiver, which keeps what it gains", 10, 0, 10, receives, false},
		{"not that of a node group which was only found by tag", 10, 0, 10, func(s *scene) { s.group.OnlyByOrder = true }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := &scene{Builder: ft.New("ROLLER_CAN_INCREASE_MAX=true", "ROLLER_MAX_SURGE=2")}
			s.fill(s.ASG("general"), c.own)
			s.group.Scaling.Max = c.max
			var extras []*supply.Extra
			for range c.borrowed {
				extras = append(extras, &supply.Extra{Stage: supply.Booting, Instance: s.group.Launching("new", "a").ID, Units: 1})
			}
			c.given(s)
			stock := s.Join().Borrowed(s.group, extras...).Stock
			if stock.OwnMax = 10; limit.MayRaiseMax(stock) != c.want {
				t.Errorf("want %t", c.want)
			}
		})
	}
}

// A share of the group as it has grown would grow with it. The owners have set a maximum of 10.
func TestOneSurgeMoreIsAShareOfTheOwnersMaximum(t *testing.T) {
	for surge, last := range map[string]int{"10%": 11, "50%": 15, "100%": 20} {
		for own, want := range map[int]bool{last: true, last + 1: false} {
			s := &scene{Builder: ft.New("ROLLER_CAN_INCREASE_MAX=true", "ROLLER_MAX_SURGE="+surge)}
			s.fill(s.ASG("general"), own)
			s.group.Scaling.Max = s.group.Scaling.Desired
			stock := s.Join().Borrowed(s.group).Stock
			if stock.OwnMax = 10; limit.MayRaiseMax(stock) != want {
				t.Errorf("with a surge of %s and %d nodes, want %t", surge, own, want)
			}
		}
	}
}
