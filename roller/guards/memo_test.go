package guards_test

import (
	"encoding/json"
	"testing"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

func TestALostJournalIsRebuiltFromTheMarks(t *testing.T) {
	ids := func(ids ...cloud.InstanceID) []cloud.InstanceID { return ids }
	for _, c := range []struct {
		rule  string
		held  guards.State
		given func(*scene)
		// borrowed are the instances to give back. The guards come back as they were held.
		borrowed string
	}{
		{"with the protection that was the roller's, and no other", guards.State{Protected: ids("old")}, func(*scene) {}, ""},
		{"with the suspension of AZRebalance", guards.State{Rebalance: &guards.Suspension{Skew: 2}}, func(*scene) {}, ""},
		{"with the owners' maximum", guards.State{Max: &guards.RaisedMax{Original: 3, Values: []cloud.Units{4, 5}}}, func(*scene) {}, ""},
		{"with the minimum that a handover has lowered", guards.State{Min: &guards.LoweredMin{Original: 2}}, func(s *scene) { s.HandOver() }, ""},
		{"with the protection of new instances, and whose is not from that", guards.State{Protected: ids("old"), New: &guards.NewProtection{Others: ids("theirs")}},
			func(*scene) {}, ""},
		{"with a replacement that has no node yet", guards.State{}, func(s *scene) { s.Borrow(s.Launching("new", "a"), "old") }, "new"},
		{"with a spare", guards.State{}, func(s *scene) { s.Borrow(s.Current("spare", "a"), "") }, "spare"},
		{"a refill is not borrowed", guards.State{}, func(s *scene) { s.Borrow(s.Current("new", "a"), "").Refills = &supply.Gap{Instance: "n0"} }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := turntest.New()
			s.Outdated("old", "a").Protected = true
			s.Current("theirs", "b").Protected = true
			s.Step("old", fleet.Launching)
			c.given(s)
			p := s.Pass()
			_, _, found := guards.Rebuild(p.General)
			turntest.Equal(t, "marks are found before any is set", found, false)
			for _, change := range marksFor(&c.held, p) {
				*s.NodeNamed(change.To.Name) = *change.To
			}

			got, borrowed, found := guards.Rebuild(s.Pass().General)
			turntest.Equal(t, "marks are found", found, true)
			turntest.Equal(t, "borrowed", turntest.Names(borrowed), c.borrowed)
			turntest.Equal(t, "the guards", stored(got), stored(c.held))
		})
	}
}

func stored(s guards.State) string { return string(lo.Must(json.Marshal(s))) }
