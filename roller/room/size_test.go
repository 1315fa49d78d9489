package room_test

import (
	"testing"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

func TestTheSizeOfALaunchInANodePool(t *testing.T) {
	for _, c := range []struct {
		rule  string
		extra supply.Extra
		given func(*scene)
		// least and most bound its CPU, in thousandths.
		least, most int64
		whole       bool
	}{
		{"a replacement holds the node's pods", supply.Extra{For: "old"}, func(*scene) {}, 200, 200, false},
		{"with one that cannot be judged it is like the old node, and in one piece", supply.Extra{For: "old"},
			func(s *scene) { s.Pod("gang-1", "old").Unjudged = "another scheduler" }, 3600, 4000, true},
		{"a refill is like the node that went", supply.Extra{Refills: &supply.Gap{Size: cluster.Resources{MilliCPU: 8000}}}, func(*scene) {}, 7200, 8000, false},
		{"a rescue holds its pod", supply.Extra{Rescues: "db-0"}, func(s *scene) { s.Stranded("db-0", "a") }, 100, 100, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play((*scene).AsNodePool, oldInA, c.given, func(s *scene) {
				s.Pod("web-1", "old")
				s.Pod("web-2", "old")
				s.Step("old", fleet.Launching)
				c.extra.Stage, c.extra.Token, c.extra.Zone = supply.Requested, "token", "a"
				s.Book(&c.extra)
			})
			launches := make([]supply.Launch, 1)
			launches[0].Token = "token"
			p.Room.Size(p.General, launches)
			if cpu := launches[0].Needs.MilliCPU; cpu < c.least || cpu > c.most {
				t.Errorf("it needs %dm of CPU, want %dm to %dm", cpu, c.least, c.most)
			}
			turntest.Equal(t, "in one piece", launches[0].Whole, c.whole)
		})
	}
}
