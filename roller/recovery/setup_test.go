package recovery_test

import (
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
	"zoneroller/roller/recovery"
	"zoneroller/roller/supply"
)

// scene is a roll that has begun to drain the node old, beside the outdated node next and the up-to-date node new.
// The Deployment web has the pod web-1 on old, and web-2 on next.
type scene struct {
	*ft.Builder
	group    *ft.Group
	new      *ft.Instance
	sibling  *ft.Instance
	replicas *appsv1.ReplicaSet
	// phase and trips are those of the step of old.
	phase  fleet.Phase
	trips  []*health.Trip
	extras []*supply.Extra
	facts  recovery.Facts

	// These are of the latest pass.
	fleet   *ft.Fleet
	step    *fleet.Work
	all     *recovery.Recovery
	verdict *recovery.Verdict
}

func newScene(environment ...string) *scene {
	s := &scene{Builder: ft.New(environment...), phase: fleet.Draining, verdict: &recovery.Verdict{}}
	s.group, s.replicas = s.ASG("general"), s.Deployment("web", 2)
	s.group.Outdated("old", "a")
	s.group.Outdated("next", "b")
	s.new = s.group.Current("new", "a")
	s.new.Node.CreationTimestamp.Time = s.Now
	s.Pod("web-1", "old")
	s.Pod("web-2", "next")
	s.facts = recovery.Facts{Open: true, Started: s.Now, From: ft.OldRevision}
	s.pass(0)
	return s
}

func asItIs(*scene) {}

// pass lets time go by and follows the roll. The step lets go of the trips that are over, and a fault halts.
func (s *scene) pass(after time.Duration) {
	s.Wait(after)
	s.fleet = s.Join()
	s.step = s.fleet.Begin("old", s.phase, func(w *fleet.Work) { w.Drain.Trips = s.trips })
	facts := s.facts
	facts.Stock, facts.Target, facts.News = s.fleet.Borrowed(s.group, s.extras...).Stock, s.group.Revision, &s.fleet.News
	s.all = recovery.Follow(s.fleet.Fleet, []recovery.Subject{{State: s.verdict.State, Facts: facts}})
	s.verdict = s.all.Of(s.step.Group)
	s.trips = lo.Without(s.trips, s.verdict.Steps["old"].Over...)
	s.step.Drain.Trips, s.facts.Halt, s.facts.Turned = s.trips, lo.CoalesceOrEmpty(s.facts.Halt, s.verdict.Fault.Code), time.Time{}
}

func (s *scene) pod(name string) *cluster.Pod {
	return lo.Must(lo.Find(s.Pods, func(pod *cluster.Pod) bool { return pod.Name == name }))
}

// ask journals the eviction of a pod.
func (s *scene) ask(name string) {
	s.pass(time.Second)
	pod, ws := s.pod(name), s.fleet.Workloads
	trip := &health.Trip{
		Pod: name, UID: pod.UID, From: pod.Node, Workload: ws.ID(pod), Owner: health.Owner(pod.Controller),
		Version: pod.Version, Stateful: s.fleet.Cluster.Stateful(pod), Asked: s.Now,
	}
	ws.Expect(trip, pod, "new")
	s.trips = append(s.trips, trip)
}

// evict moves a pod, and returns its successor, which is starting on new. A pass has seen that.
func (s *scene) evict(name, successor string, options ...pt.Option) *cluster.Pod {
	s.ask(name)
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *cluster.Pod) bool { return pod.Name == name })
	pod := s.Pod(successor, "new", options...)
	pod.UID, pod.Ready = "after-"+pod.UID, false
	pod.CreationTimestamp.Time, pod.Started, pod.ReadyChanged = s.Now, s.Now, s.Now
	s.pass(0)
	return pod
}

// turn has the pod become Ready, or stop being so, after a while. A pass sees that at once.
func (s *scene) turn(pod *cluster.Pod, ready bool, after time.Duration) {
	pod.Ready, pod.ReadyChanged = ready, s.Now.Add(after)
	s.pass(after)
}

// moved returns the successor of web-1, which has just become Ready on new.
func (s *scene) moved() *cluster.Pod {
	pod := s.evict("web-1", "web-3")
	s.turn(pod, true, 10*time.Second)
	return pod
}

// publish gives the group another revision in mid-roll.
func (s *scene) publish() {
	s.group.Revision, s.new.Drift, s.facts.Turned, s.facts.Halt = "v3", "another image", s.Now, ""
}
