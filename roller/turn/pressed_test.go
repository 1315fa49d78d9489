package turn_test

import (
	"testing"
	"time"

	"zoneroller/roller/turn/turntest"
)

func TestOfDeadlinesThatPressTheNearestGoesFirst(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
	}{
		{"although it has a primary", func(s *scene) { s.Member("db-0", "n3", turntest.Primary) }},
		{"whose replica has longer", func(s *scene) { s.Member("db-0", "n3", turntest.Primary); s.Member("db-1", "n2") }},
		{"although the roller runs on it", func(s *scene) { s.Self = s.Pod("roller-1", "n3").Name }},
		{"although it has failed before", func(s *scene) { s.SetBack("n3", over) }},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(threeOutdated, c.given, func(s *scene) {
				s.Due("n1", 110*time.Minute)
				s.Due("n2", 110*time.Minute)
				s.Due("n3", 5*time.Minute)
			})
			turntest.Equal(t, "started", p.Start(), "n3")
		})
	}
}
