package turn_test

import (
	"testing"
	"time"

	"zoneroller/roller/fleet"
	"zoneroller/roller/setback"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

const day = 24 * time.Hour

// threeOutdated are in the order of their names, unless a rule says otherwise.
func threeOutdated(s *scene) {
	s.Outdated("n1", "a")
	s.Outdated("n2", "b")
	s.Outdated("n3", "c")
}

func over(s *setback.Setback) { s.Until = time.Time{} }

func TestTheOrderOfTheQueue(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"only outdated nodes without a step queue", func(s *scene) {
			s.Current("current", "a")
			s.Step("n2", fleet.Launching)
		}, "n1 n3"},
		{"an outdated spare is returned, not replaced", func(s *scene) { s.Borrow(s.Outdated("spare", "a"), "") }, "n1 n2 n3"},
		{"stateful nodes come early, since they go one at a time", func(s *scene) { s.Member("db-0", "n3") }, "n3 n1 n2"},
		{"nodes with volumes in one zone follow each other", func(s *scene) {
			s.Outdated("n4", "a")
			s.Member("db-0", "n1")
			s.Member("db-1", "n2")
			s.Member("logs-0", "n4")
		}, "n1 n4 n2 n3"},
		{"a primary comes late, and the roller's own node last", func(s *scene) {
			s.Self = s.Pod("roller-1", "n1").Name
			s.Member("db-0", "n2", turntest.Primary)
		}, "n3 n2 n1"},
		{"a node whose drain may well time out comes late", func(s *scene) {
			s.Pod("web-1", "n1")
			s.Budget("web", 1, 0)
		}, "n2 n3 n1"},
		{"a node that has failed before follows those that have not", func(s *scene) { s.SetBack("n1", over) }, "n2 n3 n1"},
		{"the oldest revision goes first", func(s *scene) {
			s.Outdated("n4", "a").Revision = "v0"
			s.Joined("n4", 30*day)
		}, "n4 n1 n2 n3"},
		{"a pod that has fallen on a node of this roll brings it forward", func(s *scene) {
			s.Roll.LastProgress = s.Ago(time.Hour)
			s.Joined("n3", time.Hour)
			s.Pod("web-1", "n3", turntest.Unready).ReadyChanged = s.Ago(time.Minute)
		}, "n3 n1 n2"},
		{"a move takes from the fullest zone each time", func(s *scene) {
			s.Outdated("n4", "c")
			s.Outdated("n5", "c")
			s.Move()
		}, "n3 n4 n1 n2 n5"},

		{"nodes go in the order of their deadlines", func(s *scene) {
			s.Due("n1", 3*day)
			s.Due("n2", day)
			s.Due("n3", 2*day)
		}, "n2 n3 n1"},
		{"any deadline goes before none, even on a stateful node", func(s *scene) {
			s.Member("db-0", "n1")
			s.Due("n3", 30*day)
		}, "n3 n1 n2"},
		{"a scheduled event and the end of a life are deadlines like an order's", func(s *scene) {
			s.Current("retiring", "a").Event.At = s.Now.Add(3 * day)
			expiring := s.Current("expiring", "b")
			expiring.Born, expiring.Expires = s.Ago(29*day), s.Now.Add(day)
			s.Due("n3", 2*day)
		}, "expiring n3 retiring n1 n2"},
		{"a deadline that is far off leaves a primary late", func(s *scene) {
			s.Member("db-0", "n1", turntest.Primary)
			s.Due("n1", day)
		}, "n2 n3 n1"},
		{"a deadline that presses puts a primary first", func(s *scene) {
			s.Member("db-0", "n2", turntest.Primary)
			s.Due("n2", time.Hour)
		}, "n2 n1 n3"},
		{"and a node that has failed before", func(s *scene) {
			s.SetBack("n2", over)
			s.Due("n2", time.Hour)
		}, "n2 n1 n3"},
		{"a deadline outranks the even zones of a move", func(s *scene) {
			s.Outdated("n4", "c")
			s.Move()
			s.Due("n2", day)
		}, "n2 n3 n1 n4"},
		{"hurt pods go before any deadline", func(s *scene) {
			s.Due("n2", time.Hour)
			s.Hurt(s.Pod("web-1", "n3"))
		}, "n3 n2 n1"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "the queue", turntest.Names(turntest.Play(threeOutdated, c.given).Queue.Members), c.want)
		})
	}
}
