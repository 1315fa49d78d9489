package eviction_test

import (
	"strings"
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	pt "zoneroller/roller/placement/placementtest"
)

func TestRefusalLastsUntilTheNextAnswer(t *testing.T) {
	s := newScene(t)
	s.pod("web-a", "old")
	s.sends(0, "web-a")
	for _, c := range []struct {
		answer eviction.Answer
		want   reason.Code
	}{
		{byBudget, reason.BudgetSpent},
		{eviction.Answer{}, reason.BudgetSpent},
		{byWebhook, reason.EvictionRefused},
		{eviction.Answer{Pending: true}, reason.EvictionRefused},
		{eviction.Answer{Accepted: true}, reason.Evicting},
	} {
		s.answer("web-a", c.answer)
		if got := s.sends(time.Minute, "web-a").Wait.Code; got != c.want {
			t.Errorf("after %+v it waits as %s, not %s", c.answer, got, c.want)
		}
	}
}

func TestLateAnswerChangesNothingForAPodThatHasLeft(t *testing.T) {
	s := newScene(t)
	pod := s.pod("web-a", "old")
	s.sends(0, "web-a")
	pt.Terminating(pod)
	s.sends(time.Second, "")
	s.answer("web-a", eviction.Answer{Void: true})
	s.answer("web-a", byWebhook)
	if move := s.step.Move(pod.UID); move == nil || !move.Standing() {
		t.Errorf("the move is %+v", move)
	}
}

func TestLongRefusalIsCut(t *testing.T) {
	s := newScene(t)
	s.pod("web-a", "old")
	s.sends(0, "web-a")
	s.answer("web-a", eviction.Answer{Refusal: strings.Repeat("no ", 10_000)})
	if n := len(s.step.Moves[0].Refusal); n == 0 || n > 400 {
		t.Errorf("the journal keeps %d bytes of it", n)
	}
}
