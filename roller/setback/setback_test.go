package setback_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/setback"
)

var (
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	why     = reason.BudgetSpent.Because("the budget allows no eviction")
	failure = setback.Failure{Setback: setback.Setback{Reason: why}, First: time.Minute}
)

func TestEachFailureDoublesTheWaitUpToTheLimit(t *testing.T) {
	var s setback.Setback
	for _, minutes := range []time.Duration{1, 2, 4, 8, 10, 10} {
		if s = s.Again(why, noon, time.Minute, 10*time.Minute); s.Until.Sub(noon) != minutes*time.Minute || s.Reason != why {
			t.Errorf("failure %d waits %s for %q, want %d minutes", s.Count, s.Until.Sub(noon), s.Reason, minutes)
		}
	}
	if got := setback.Backoff(1000, time.Minute, time.Hour); got != time.Hour {
		t.Errorf("after a thousand failures it waits %s", got)
	}
}

func TestInstanceIsHeldBackForFourTimesItsFirstWaitAtMost(t *testing.T) {
	var s setback.State
	for _, minutes := range []time.Duration{1, 2, 4, 4} {
		if s = s.With("one", failure, noon, 0); s["one"].Until.Sub(noon) != minutes*time.Minute {
			t.Errorf("failure %d lasts %s, want %d minutes", s["one"].Count, s["one"].Until.Sub(noon), minutes)
		}
	}
	if got := s.Lasts("another", failure); got != time.Minute {
		t.Errorf("another instance's first failure would last %s", got)
	}
}

func TestWhatIsRemembered(t *testing.T) {
	var full setback.State
	for i := range 200 {
		full = full.With(cloud.InstanceID(fmt.Sprint(i)), failure, noon.Add(-time.Duration(i)*time.Second), 0)
	}
	for _, c := range []struct {
		rule       string
		got        setback.State
		size       int
		has, lacks cloud.InstanceID
	}{
		{"no failure is no setback", full.With("new", setback.Failure{}, noon, 0), 200, "199", "new"},
		{"beyond the limit, the one that ends first makes way", full.With("new", failure, noon, 0), 200, "new", "199"},
		{"an instance that is gone is forgotten", full.Among(func(id cloud.InstanceID) bool { return id != "7" }), 199, "8", "7"},
		{"the state that was given stays as it was", full, 200, "7", "new"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if len(c.got) != c.size || c.got[c.has].Count == 0 || c.got[c.lacks].Count > 0 {
				t.Errorf("it has %d, with %+v for %s and %+v for %s", len(c.got), c.got[c.has], c.has, c.got[c.lacks], c.lacks)
			}
		})
	}
}

func TestWhatEarlierDrainsTeach(t *testing.T) {
	shut := []string{"apps/vault"}
	for _, c := range []struct {
		rule    string
		state   setback.State
		shut    [][]string
		refused types.UID
	}{
		{"a budget that stayed shut is a lesson for every node", setback.State{"other": {StayedShut: shut, Resumes: 1}}, [][]string{shut}, ""},
		{"a pod that was refused is one for its own node", setback.State{"own": {Pod: "web-1", Resumes: 1}}, nil, "web-1"},
		{"and for no other", setback.State{"other": {Pod: "web-1", Resumes: 1}}, nil, ""},
		{"a budget's refusal says nothing of the pod", setback.State{"own": {Pod: "web-1", ByBudget: true, Resumes: 1}}, nil, ""},
		{"an order to resume wipes all of it out", setback.State{"own": {Pod: "web-1"}, "other": {StayedShut: shut}}, nil, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if shut, refused := c.state.Lessons("own", 1); !reflect.DeepEqual(shut, c.shut) || refused != c.refused {
				t.Errorf("got %v and %q, want %v and %q", shut, refused, c.shut, c.refused)
			}
		})
	}
}
