package turn_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/turn/turntest"
)

func TestNothingIsEvictedOrTerminatedOnAStaleCache(t *testing.T) {
	p := turntest.Play(n1About(fleet.Draining), func(s *scene) { s.Pod("web-1", "n1") })
	w, blind := p.Member("n1").Work, reason.Queued.Because("a watch of the API server has ended")
	w.Group.Cluster.Stale = true
	turntest.Says(t, p.Turns.MayEvict(w, w.ToEvict()).Reason, blind)
	turntest.Says(t, p.Turns.MayTerminate(w).Reason, blind)
}

func TestWhatEvictionsWaitFor(t *testing.T) {
	newNodeElsewhere := func(s *scene, age time.Duration) *fleettest.Instance {
		other := s.Add(s.ASG("other"))
		i := other.Current("new", "a")
		other.Borrow(i, "")
		s.Joined("new", age)
		return i
	}
	tolerantBesideEmpty := func(s *scene, cordoned time.Duration) {
		s.Pod("agent-1", "n1", func(pod *cluster.Pod) { pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} })
		s.Step("n1", fleet.Draining, func(w *fleet.Work) { w.Drain.Cordoned = s.Ago(cordoned) })
		s.Step("n2", fleet.Detaching)
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"a new node that pods could land on has to be protected from scale-in", func(s *scene) { newNodeElsewhere(s, time.Second) },
			reason.Evicting.Because("the new node new is not protected")},
		{"once it is, they go", func(s *scene) { newNodeElsewhere(s, time.Second).Protected = true }, free},
		{"a group whose calls fail holds them for a minute at most", func(s *scene) { newNodeElsewhere(s, time.Minute) }, free},
		{"the group's own is protected by the plan that evicts", func(s *scene) {
			s.Borrow(s.Current("new", "a"), "n1")
			s.Joined("new", time.Second)
		}, free},
		{"the cap on drains counts a node whose pods are leaving", func(s *scene) {
			s.Settings.MaxDraining = 1
			s.Step("n2", fleet.Draining, turntest.Following(s.Asked(s.Pod("web-2", "n2"))))
		}, reason.Queued.Because("ROLLER_MAX_DRAINING is 1, and node n2 is draining")},
		{"but not one whose pod is stuck", func(s *scene) {
			s.Settings.MaxDraining = 1
			s.Pod("web-2", "n2", s.Stopping(time.Hour))
			s.Step("n2", fleet.Draining)
		}, free},
		{"a pod that tolerates the cordon waits for an emptied node to go", func(s *scene) { tolerantBesideEmpty(s, time.Second) },
			reason.Evicting.Because("could land on node n2")},
		{"for a minute at most", func(s *scene) { tolerantBesideEmpty(s, time.Minute) }, free},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(n1About(fleet.Draining), func(s *scene) { s.Pod("web-1", "n1") }, c.given)
			w := p.Member("n1").Work
			turntest.Says(t, p.Turns.MayEvict(w, w.ToEvict()).Reason, c.want)
		})
	}
}
