package recovery_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	pt "zoneroller/roller/placement/placementtest"
	"zoneroller/roller/recovery"
)

// The fates of a trip.
const (
	awaited = "awaited"
	over    = "over"
	// harmful is harm that is not held against the revision.
	harmful = "harmful"
	halts   = "halts"
)

func (s *scene) fate() string {
	switch v := s.verdict; {
	case v.Fault.Code == reason.NotRecovered:
		return halts
	case v.Steps["old"].Harmful:
		return harmful
	case v.PodsBack(s.step).Holds():
		return awaited
	}
	return over
}

func TestFateOfAMovedPod(t *testing.T) {
	type story = func(*scene, *cluster.Pod)
	starts := func(*scene, *cluster.Pod) {}
	ready := func(s *scene, pod *cluster.Pod) { s.turn(pod, true, 10*time.Second) }
	readyForAMinute := func(s *scene, pod *cluster.Pod) { s.replicas.Spec.MinReadySeconds = 60; ready(s, pod) }
	crashes := func(times int) story {
		return func(s *scene, pod *cluster.Pod) {
			pod.Failures = &cluster.Failures{Crashes: times, LastCrash: s.Now.Add(time.Minute)}
		}
	}
	cannotPull := func(s *scene, pod *cluster.Pod) { pod.Failures = &cluster.Failures{PullingSince: s.Now} }
	pending := func(_ *scene, pod *cluster.Pod) { pod.Node, pod.Unschedulable = "", true }
	for _, c := range []struct {
		rule  string
		then  story
		after time.Duration
		want  string
	}{
		{"it is back when its successor is Ready", ready, 0, over},
		{"or when its controller wants fewer", func(s *scene, _ *cluster.Pod) { s.Pods, *s.replicas.Spec.Replicas = s.Pods[:1], 1 }, 0, over},
		{"Ready is not enough under minReadySeconds", readyForAMinute, 59 * time.Second, awaited},
		{"until those have passed", readyForAMinute, time.Minute, over},
		{"it has the ready timeout to start", starts, 15*time.Minute - time.Second, awaited},
		{"missing that halts the revision", starts, 15 * time.Minute, halts},
		{"but not just after an outage", func(s *scene, _ *cluster.Pod) { s.Outage = s.Now.Add(time.Hour) }, time.Hour, awaited},
		{"nor if its owners have rolled out something that fails", func(_ *scene, pod *cluster.Pod) { pod.Version = 2 }, 15 * time.Minute, over},
		{"two crashes may be its way of starting", crashes(2), time.Minute, awaited},
		{"the third halts at once", crashes(3), time.Minute, halts},
		{"an image has five minutes to be pulled", cannotPull, 5*time.Minute - time.Second, awaited},
		{"and then it halts", cannotPull, 5 * time.Minute, halts},
		{"a successor that no new node suits halts too", func(s *scene, pod *cluster.Pod) { pending(s, pod); pt.On("gone", "label")(pod) }, 15 * time.Minute, halts},
		{"one whose room others have taken is not the revision's fault", func(s *scene, pod *cluster.Pod) {
			pending(s, pod)
			for _, node := range s.Nodes {
				s.Pod("hog-"+node.Name, node.Name, pt.CPU(4000))
			}
		}, 15 * time.Minute, harmful},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.pod("web-1").Version, s.pod("web-2").Version = 1, 1
			c.then(s, s.evict("web-1", "web-3", func(pod *cluster.Pod) { pod.Version = 1 }))
			if s.pass(c.after); s.fate() != c.want {
				t.Errorf("its fate is %s, want %s; the fault is %q", s.fate(), c.want, s.verdict.Fault)
			}
		})
	}
}

func TestEvictionThatNeverTookEffect(t *testing.T) {
	for _, c := range []struct {
		rule  string
		phase fleet.Phase
		after time.Duration
		want  string
	}{
		{"is followed for as long as the drain lasts", fleet.Draining, time.Hour, awaited},
		{"may still land just after the step is given up", fleet.Recovering, 59 * time.Second, awaited},
		{"and is then forgotten", fleet.Recovering, time.Minute, over},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.ask("web-1")
			s.phase = c.phase
			if s.pass(c.after); s.fate() != c.want {
				t.Errorf("its fate is %s, want %s", s.fate(), c.want)
			}
		})
	}
}

// moveDatabase returns the successor of db-0, the only member of its StatefulSet.
func (s *scene) moveDatabase() *cluster.Pod {
	member := func(pod *cluster.Pod) { pod.Controller.APIVersion, pod.Controller.Kind = "apps/v1", "StatefulSet" }
	s.StatefulSets = []*appsv1.StatefulSet{{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "db"}}}
	s.Pod("db-0", "old", member)
	return s.evict("db-0", "db-0", member)
}

func TestOnlyAStatefulPodHasToSettle(t *testing.T) {
	s := newScene("ROLLER_SETTLE=2m")
	if s.moved(); s.fate() != over {
		t.Errorf("a replica is %s", s.fate())
	}
	s.turn(s.moveDatabase(), true, 10*time.Second)
	if got := s.verdict.PodsBack(s.step); !got.Until.Equal(s.Now.Add(2 * time.Minute)) {
		t.Errorf("a member that is Ready at %s is awaited until %s", s.Now, got.Until)
	}
}

func (s *scene) recorded() []history.Event {
	return lo.Map(s.fleet.News.History, func(e history.Entry, _ int) history.Event { return e.Event })
}

func TestHistoryHasEachMovedWorkloadOnce(t *testing.T) {
	s := newScene()
	s.Pod("web-4", "old")
	s.evict("web-1", "web-3")
	if got := s.fleet.News.History; len(got) != 1 || got[0].Event != history.WorkloadMoved || got[0].Workload != "Deployment/web" || got[0].Message != s.step.Cause() {
		t.Errorf("the first eviction records %+v", got)
	}
	if s.evict("web-4", "web-5"); len(s.recorded()) > 0 {
		t.Errorf("the second records %v", s.recorded())
	}
}

func TestDowntimeOfAStatefulPodIsRecorded(t *testing.T) {
	s := newScene()
	s.turn(s.moveDatabase(), true, 40*time.Second)
	if want := []recovery.Downtime{{Pod: "apps/db-0", Took: 40 * time.Second}}; !slices.Equal(s.verdict.Downtimes, want) || !slices.Contains(s.recorded(), history.WorkloadDown) {
		t.Errorf("the summary gets %v, and the history %v", s.verdict.Downtimes, s.recorded())
	}
}

func TestHarmIsRememberedUntilTheWorkloadIsBack(t *testing.T) {
	s := newScene()
	pod := s.evict("web-1", "web-3")
	s.pass(15 * time.Minute)
	s.pass(time.Hour)
	web := s.fleet.Workloads.ID(pod)
	if v := s.verdict; !strings.Contains(v.Troubles(), "pod web-3 is not Ready on node new") || !v.Down()[web].Equal(ft.Noon.Add(time.Second)) {
		t.Errorf("the troubles are %q, since %v", v.Troubles(), v.Down())
	}
	if got := s.fleet.Workloads.MustStay(s.pod("web-2")); got.Code != reason.MemberDown {
		t.Errorf("its last Ready pod may go: %q", got)
	}
	if s.turn(pod, true, time.Minute); len(s.verdict.Short()) > 0 {
		t.Errorf("once it is back, %v is still short", s.verdict.Short())
	}
}
