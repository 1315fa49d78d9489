package recovery_test

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
)

func TestWhenARevisionHasSoaked(t *testing.T) {
	moved := func(s *scene) { s.moved() }
	flickers := func(s *scene) {
		pod := s.moved()
		s.turn(pod, false, 3*time.Minute)
		s.turn(pod, true, time.Minute)
	}
	for _, c := range []struct {
		rule  string
		story func(*scene)
		after time.Duration
		want  bool
	}{
		{"never by time alone", asItIs, time.Hour, false},
		{"not before a moved pod has lasted for five minutes", moved, 5*time.Minute - time.Second, false},
		{"but then", moved, 5 * time.Minute, true},
		{"a pod that has landed on an old node tries nothing", func(s *scene) {
			pod := s.evict("web-1", "web-3")
			pod.Node = "next"
			s.turn(pod, true, 10*time.Second)
		}, time.Hour, false},
		{"not while a pod is in a relapse", func(s *scene) { s.turn(s.moved(), false, time.Minute) }, 10 * time.Minute, false},
		{"a relapse starts the five minutes again, even without a crash", flickers, 5*time.Minute - time.Second, false},
		{"from its end", flickers, 5 * time.Minute, true},
		{"not while another moved pod is starting", func(s *scene) {
			s.moved()
			s.Deployment("api", 1)
			s.Pod("api-1", "old")
			s.evict("api-1", "api-2")
		}, 10 * time.Minute, false},
		{"not once its pods have left", func(s *scene) { s.moved().Node = "next" }, time.Hour, false},
		{"not while it is halted", func(s *scene) { s.moved(); s.facts.Halt = reason.NeverUsable }, time.Hour, false},
		{"a resume needs a new canary", func(s *scene) { s.moved(); s.verdict.State = s.verdict.Resume(s.Now) }, time.Hour, false},
		{"so does the next revision", func(s *scene) { s.moved(); s.pass(time.Hour); s.publish() }, time.Hour, false},
		{"where no pod is seen, a drained node starts the clock", func(s *scene) {
			s.Settings.Drain = false
			s.verdict.Try(s.step)
		}, 5 * time.Minute, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.story(s)
			if s.pass(c.after); s.verdict.Soaking() == c.want {
				t.Errorf("want soaked: %t; the soak ends at %s, and it is %s", c.want, s.verdict.SoakEnds, s.Now)
			}
		})
	}
}

func TestANodeWhosePodsWentElsewhereSoaksOnceTheRevisionHasAPod(t *testing.T) {
	s := newScene()
	tried := s.Now
	if s.verdict.Untried(s.step, tried) {
		t.Error("the soak starts with no pod on the revision")
	}
	s.Pod("cron-1", "new", ft.OwnedBy("Job"))
	if s.pass(time.Second); s.verdict.Untried(s.step, tried) {
		t.Error("each job starts the soak again")
	}
	s.Pod("web-3", "new")
	if s.pass(time.Second); !s.verdict.Untried(s.step, tried) {
		t.Error("the old node may go without a soak")
	}
	if s.verdict.Untried(s.step, time.Time{}) {
		t.Error("a node that had no pods is taken for the canary")
	}
}

func TestASiblingOnAnOldNodeDoesNotSpareTheCanaryItsSoak(t *testing.T) {
	s := newScene()
	s.evict("web-1", "web-3")
	s.turn(s.Pod("web-4", "next"), true, 10*time.Second)
	if progress := s.verdict.Steps["old"]; len(progress.Over) != 1 || !progress.Tried {
		t.Errorf("the old node may go while its pod's successor starts on the revision: %+v", progress)
	}
}

func TestWhoWaitsForTheCanary(t *testing.T) {
	for _, c := range []struct {
		rule  string
		story func(*scene)
		want  reason.Code
	}{
		{"a node with pods does, from the start", asItIs, reason.Queued},
		{"and through the soak", func(s *scene) { s.moved() }, reason.Soaking},
		{"but no longer", func(s *scene) { s.moved(); s.pass(5 * time.Minute) }, ""},
		{"an empty node does not", func(s *scene) { s.Pods = s.Pods[:1]; s.pass(0) }, ""},
		{"and is no canary itself", func(s *scene) { s.Pods = s.Pods[1:]; s.pass(0) }, ""},
		{"nor is a node that is stuck", func(s *scene) { s.step.Waits.Code = reason.PodStuck }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.story(s)
			if got := s.verdict.AwaitsCanary(s.fleet.Member("next"), func(*fleet.Work) bool { return true }); got.Code != c.want {
				t.Errorf("next waits for %q, want %q", got, c.want)
			}
		})
	}
}

func TestOldNodeOfTheCanaryStaysThroughTheSoak(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		after time.Duration
		want  reason.Code
	}{
		{"as the way back for its pods", asItIs, 4 * time.Minute, reason.Soaking},
		{"also if another revision comes meanwhile", (*scene).publish, 4 * time.Minute, reason.Soaking},
		{"and then it may end", asItIs, 5 * time.Minute, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.moved()
			tried := s.Now
			c.given(s)
			if s.pass(c.after); s.verdict.Keeps(s.step, tried).Code != c.want {
				t.Errorf("it waits for %q, want %q", s.verdict.Keeps(s.step, tried), c.want)
			}
		})
	}
}

// Both pods of web are on old.
func TestLastPodOfAWorkloadStaysUntilAnotherHasLasted(t *testing.T) {
	s := newScene()
	last := s.pod("web-2")
	last.Node = "old"
	if s.pass(0); s.all.LastStays(last).Holds() {
		t.Errorf("beside its sibling it waits, because %q", s.all.LastStays(last))
	}
	s.moved()
	if got := s.all.LastStays(last); !got.Until.Equal(s.Now.Add(5 * time.Minute)) {
		t.Errorf("with the other just back at %s, it stays until %s", s.Now, got.Until)
	}
	if s.pass(5 * time.Minute); s.all.LastStays(last).Holds() {
		t.Errorf("after the soak it waits, because %q", s.all.LastStays(last))
	}
}
