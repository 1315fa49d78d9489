package fleet_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

func TestEveryPartSeesAStepUntilItIsDone(t *testing.T) {
	s := newScene()
	move(s)
	f := s.Join()
	blue, green, m := f.Of(s.blue), f.Of(s.green), f.Member("one")

	step := f.Begin("one", fleet.Launching)
	if !m.InFlight() || !slices.Equal(green.Served(), []*fleet.Work{step}) || len(blue.Served()) > 0 {
		t.Errorf("a move is in flight: %t, served by the receiver: %v, and by its own group: %v", m.InFlight(), green.Served(), blue.Served())
	}
	f.Begin("one", fleet.Recovering)
	if found := f.Step(func(w *fleet.Work) bool { return w.Phase == fleet.Recovering }); found != step || m.InFlight() || len(green.Served()) > 0 {
		t.Errorf("with only pods left to watch, the step is %v, in flight: %t, and served: %v", found, m.InFlight(), green.Served())
	}
	f.Begin("one", fleet.Done)
	if m.Work != nil || len(blue.Touching())+len(green.Touching()) > 0 {
		t.Errorf("once it is done, the groups still have %v and %v", blue.Touching(), green.Touching())
	}
}

func TestStepThatMayTakeHoursHoldsUpNoOther(t *testing.T) {
	missing := []*health.Trip{{Left: ft.Noon, Gone: ft.Noon}}
	for _, c := range []struct {
		rule  string
		waits reason.Reason
		trips []*health.Trip
		busy  bool
	}{
		{"a boot keeps its place", reason.Reason{Code: reason.Booting}, nil, true},
		{"a stuck pod gives it up", reason.Reason{Code: reason.PodStuck}, nil, false},
		{"so does a job", reason.Reason{Code: reason.JobsRunning}, nil, false},
		{"but not while a moved pod is missing", reason.Reason{Code: reason.JobsRunning}, missing, true},
		{"a long shutdown gives it up", reason.Reason{Code: reason.LongShutdown}, []*health.Trip{{Left: ft.Noon}}, false},
		{"but not while another pod is gone and not back", reason.Reason{Code: reason.LongShutdown}, missing, true},
		{"a volume keeps it while it detaches", reason.Reason{Code: reason.Detaching}, nil, true},
		{"until someone has to see to it", reason.Reason{Code: reason.Detaching, Remedy: "check the driver"}, nil, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			w := fleet.Work{Phase: fleet.Draining, Waits: c.waits}
			if w.Drain.Trips = c.trips; w.Busy() != c.busy {
				t.Errorf("busy is %t", w.Busy())
			}
		})
	}
}

func TestWhichPodsAStepEvicts(t *testing.T) {
	job := func(s *scene, options ...pt.Option) { s.Pod("report-1", "one", append(options, ft.OwnedBy("Job"))...) }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"not one that is ending already", func(s *scene) { s.Pod("web-2", "one", pt.Terminating) }, "web-1"},
		{"a job runs to its end", func(s *scene) { job(s) }, "web-1"},
		{"or for as long as a timeout that the user has set", func(s *scene) { job(s); s.Set("ROLLER_JOB_TIMEOUT=3h") }, "web-1"},
		{"and is evicted after that", func(s *scene) { job(s); s.Set("ROLLER_JOB_TIMEOUT=1h") }, "report-1 web-1"},
		{"unless it says on-completion", func(s *scene) {
			job(s, ft.Annotated(cluster.SafeToEvict, "on-completion"))
			s.Set("ROLLER_JOB_TIMEOUT=1h")
		}, "web-1"},
		{"an operator's consent ends the wait at once", func(s *scene) { job(s); allow(s) }, "report-1 web-1"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			drift(s)
			s.Pod("web-1", "one")
			c.given(s)
			step := s.Join().Begin("one", fleet.Draining, func(w *fleet.Work) { w.Since = s.Ago(2 * time.Hour) })
			if got := names(step.ToEvict()); got != c.want {
				t.Errorf("two hours into the drain it evicts %q, want %q", got, c.want)
			}
		})
	}
}

func TestWayBackMovesOnlyTheHurtPods(t *testing.T) {
	s := newScene()
	s.Pod("hurt-1", "one")
	s.Pod("well-1", "one")
	f := s.Join()
	before := names(f.Member("one").Load().Pods)
	step := f.Begin("one", fleet.Draining, func(w *fleet.Work) { w.Goal = fleet.Goal{Then: fleet.Stay, Only: []types.UID{"hurt-1"}} })
	if got := names(step.ToEvict()); before != "hurt-1 well-1" || got != "hurt-1" {
		t.Errorf("of %q it evicts %q", before, got)
	}
}

func TestOwnersAreToldWhyTheirPodsMove(t *testing.T) {
	for want, given := range map[string]func(*scene){
		"node one makes way for revision v2 of asg/blue (another image)":               drift,
		"node one makes way for revision v9 of asg/green (its pods move to asg/green)": func(s *scene) { move(s); s.green.Revision = "v9" },
		"node one of asg/blue is drained (removal requested)":                          remove,
	} {
		s := newScene()
		given(s)
		if got := s.Join().Begin("one", fleet.Draining).Cause(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStepThatWasGivenUpMayStillEvict(t *testing.T) {
	for _, c := range []struct {
		rule string
		trip health.Trip
		want bool
	}{
		{"while a request has no answer", health.Trip{Asked: ft.Noon}, true},
		{"not once it is refused", health.Trip{Asked: ft.Noon, Refusal: "the budget is spent"}, false},
		{"not once the pod has left", health.Trip{Asked: ft.Noon, Left: ft.Noon}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			drift(s)
			step := s.Join().Begin("one", fleet.Recovering, func(w *fleet.Work) { w.Abandoned, w.Drain.Trips = true, []*health.Trip{&c.trip} })
			if got := step.Group.MayStillEvict(); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
