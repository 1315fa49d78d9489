package eviction_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	pt "zoneroller/roller/placement/placementtest"
)

// steering has two pods that have to avoid the node wrong. One pass has asked for the taint.
func steering(t *testing.T) *scene {
	s := newScene(t)
	s.Node("wrong", "b")
	s.pod("api-a", "old")
	s.pod("web-a", "old")
	s.deployment("api", 1)
	s.awayFrom = []types.NodeName{"wrong"}
	s.sends(0, "")
	return s
}

func TestOnePodIsSteeredAtATimeAndAfterItsTaints(t *testing.T) {
	s := steering(t)
	if steer := s.drain.Steer; steer.Pod != "api-a" || !slices.Equal(steer.AwayFrom, s.awayFrom) || steer.Hard {
		t.Errorf("it asks for %+v, want a soft taint on wrong for api-a", steer)
	}
	s.sends(time.Second, "api-a")
}

func TestWhenTheTaintsAreLifted(t *testing.T) {
	evicted := func(s *scene) { s.sends(time.Second, "api-a"); pt.Terminating(s.Pods[0]); s.pass() }
	for _, c := range []struct {
		rule   string
		then   func(*scene)
		after  time.Duration
		paused bool
		lifted bool
	}{
		{"not before the pod has been evicted", func(*scene) {}, time.Second, false, false},
		{"unless the roll is paused", func(*scene) {}, time.Second, true, true},
		{"or the eviction is refused", func(s *scene) { s.sends(time.Second, "api-a"); s.answer("api-a", byWebhook) }, 0, false, true},
		{"not while its successor has no node, paused or not", evicted, 29 * time.Second, true, false},
		{"once it has one", func(s *scene) { evicted(s); s.pod("api-b", "new", unready) }, 0, false, true},
		{"or has not taken the hint for half a minute", evicted, 30 * time.Second, false, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := steering(t)
			c.then(s)
			s.now = s.now.Add(c.after)
			pacer, _ := s.pass()
			if got := pacer.LiftSteer("old", s.drain.State, c.paused).Steer; (got == nil) != c.lifted {
				t.Errorf("it steers %+v", got)
			}
		})
	}
}
