package wayback_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"zoneroller/internal/orders"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn/turntest"
	"zoneroller/roller/wayback"
)

type scene = turntest.Scene

func goodAndBad(s *scene) {
	s.Outdated("good", "a")
	s.Current("bad", "a")
}

func harmed(s *scene) { s.Harm(s.Pod("web-1", "bad")) }

func choose(state wayback.State, p *turntest.Pass) (wayback.State, string) {
	var begun []string
	next := wayback.Choose(state, p.General, p.Turns, func(m *fleet.Member, goal fleet.Goal) {
		begun = append(begun, fmt.Sprint(m.ID, " ", goal.Then, "s without ", goal.Only))
	})
	return next, strings.Join(begun, ", ")
}

func TestWhichPodsGoBack(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"the hurt ones, after a halt for harm", harmed, "bad stays without [web-1]"},
		{"a healthy stateful pod stays where it is", func(s *scene) {
			harmed(s)
			s.Member("db-0", "bad")
		}, "bad stays without [web-1]"},
		{"as many as the good nodes have room for", func(s *scene) {
			s.Harm(s.Big("web-1", "bad"))
			s.Harm(s.Big("web-2", "bad"))
			s.Harm(s.Pod("web-3", "bad"))
		}, "bad stays without [web-1 web-3]"},
		{"none to another bad node", func(s *scene) {
			s.Big("api-1", "good")
			s.Current("worse", "a")
			s.Harm(s.Big("web-1", "bad"))
		}, ""},
		{"none without consent", func(s *scene) { s.Harm(s.Pod("web-1", "bad", turntest.Protected)) }, ""},
		{"none before the revision is halted", func(s *scene) { s.Hurt(s.Pod("web-1", "bad")) }, ""},
		{"an abort does not stop them", func(s *scene) {
			harmed(s)
			s.Mode(orders.Abort)
		}, "bad stays without [web-1]"},
		{"a pause does", func(s *scene) {
			harmed(s)
			s.Mode(orders.Pause)
		}, ""},
		{"so does a setback of their node", func(s *scene) {
			harmed(s)
			s.SetBack("bad")
		}, ""},
		{"and an eviction in doubt, which may count on any node", func(s *scene) {
			harmed(s)
			s.Step("good", fleet.Recovering, turntest.Following(s.Asked(s.Pod("api-1", "good"))), func(w *fleet.Work) { w.Abandoned = true })
		}, ""},
		{"a node has one step at a time", func(s *scene) {
			harmed(s)
			s.Step("bad", fleet.Draining, turntest.TakingBack("web-0"))
		}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, begun := choose(nil, turntest.Play(goodAndBad, c.given))
			turntest.Equal(t, "the steps", begun, c.want)
		})
	}
}

func TestPodsThatLandThereAgainAreTakenOffThreeTimes(t *testing.T) {
	var state wayback.State
	for try, goes := range []bool{true, true, true, false} {
		before := maps.Clone(state)
		next, begun := choose(state, turntest.Play(goodAndBad, harmed))
		turntest.Equal(t, fmt.Sprint("try ", try+1, " begins a step"), begun != "", goes)
		turntest.Equal(t, "the state that it was given is as it was", maps.Equal(state, before), true)
		state = next
	}
}
