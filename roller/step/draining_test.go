package step_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn/turntest"
)

var evicting = reason.Evicting.Because("the pods of node old are being evicted")

func replaced(s *scene) { s.replacement() }

func pinned(pod *cluster.Pod) { pod.Pinned = true }

func likeDaemon(pod *cluster.Pod) { pod.LikeDaemon, pod.Controller = true, cluster.Controller{} }

func TestWhatADrainEvicts(t *testing.T) {
	check(t, fleet.Draining, advance, replaced, []rule{
		{"each pod, with its destination", onePod, outcome{wants: "evict apps/web-1, which fits on new", waits: evicting}},
		{"none until the cluster shows the cordon", func(s *scene) { onePod(s); s.NodeNamed("old").Spec.Unschedulable = false },
			outcome{waits: reason.Evicting.Because("being cordoned")}},
		{"none without a destination", func(s *scene) { s.Pod("web-1", "old", placementtest.On("gpu", "yes")) }, outcome{waits: reason.NoDestination.Because("web-1")}},
		{"if others have taken its room, it launches more", func(s *scene) { s.Big("web-1", "old"); s.Big("api-1", "new") }, outcome{wants: "1 in a", waits: booting}},
		{"none beside a pod that has been protected since", func(s *scene) { onePod(s); s.Pod("api-1", "old", turntest.Protected) },
			outcome{waits: reason.DoNotDisrupt.Because("api-1")}},
		{"the only pod of a Deployment is released, so that its successor starts first", func(s *scene) { s.Sole("web-1", "old") },
			outcome{wants: "release apps/web-1, which fits on new", waits: evicting}},
		{"unless a quota refuses that one", func(s *scene) {
			s.Sole("web-1", "old", turntest.Released)
			s.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
		}, outcome{tells: "a second pod is refused: exceeded quota"}},

		{"a job is left to finish, and its neighbours go", func(s *scene) { onePod(s); s.Pod("backup-1", "old", turntest.Job) },
			outcome{wants: "evict apps/web-1, which fits on new", waits: evicting}},
		{"for as long as it takes", func(s *scene) { s.Pod("backup-1", "old", turntest.Job) }, outcome{waits: reason.JobsRunning.Because("however long that takes")}},
		{"which is reported after an hour", func(s *scene) {
			s.Pod("backup-1", "old", turntest.Job)
			s.step.Since = s.Ago(time.Hour)
		}, outcome{waits: reason.JobsRunning.Because("for over an hour").Fix("delete the pod")}},
		{"only a timeout that the user has set evicts it", func(s *scene) {
			s.Set("ROLLER_JOB_TIMEOUT=1h")
			s.Pod("backup-1", "old", turntest.Job)
			s.step.Since = s.Ago(time.Hour)
		}, outcome{wants: "evict apps/backup-1, which fits on new", waits: evicting}},
		{"or an operator's consent", func(s *scene) { s.Pod("backup-1", "old", turntest.Job); s.Allow("old") },
			outcome{wants: "evict apps/backup-1, which fits on new", waits: evicting}},

		{"the node's own pods wait for the others", func(s *scene) { onePod(s); s.Pod("agent", "old", likeDaemon, pinned) },
			outcome{wants: "evict apps/web-1, which fits on new", waits: evicting}},
		{"and for the volumes that they may serve", func(s *scene) { s.Pod("agent", "old", likeDaemon, pinned); s.attached(true) },
			outcome{waits: reason.Evicting.Because("once the volumes of node old are unmounted")}},
		{"then they go, with no destination", func(s *scene) { s.Pod("agent", "old", likeDaemon, pinned) }, outcome{wants: "evict apps/agent", waits: evicting}},
		{"a pinned replica is its owner's to remove", func(s *scene) { s.Pod("osd-1", "old", pinned) }, outcome{waits: reason.Evicting.Because("its owner is given a moment")}},
	})
}

func TestWhenADrainIsOver(t *testing.T) {
	check(t, fleet.Draining, advance, replaced, []rule{
		{"when its pods are gone, and their successors have nodes", func(s *scene) { s.evicted("new") }, outcome{phase: fleet.Detaching, tells: "node old is drained"}},
		{"not while one is shutting down", func(s *scene) { s.Pod("web-1", "old", s.Stopping(time.Second)) }, outcome{waits: reason.Evicting.Because("is shutting down")}},
		{"however long past its grace period", func(s *scene) { s.Pod("web-1", "old", s.Stopping(time.Hour)) }, outcome{waits: reason.PodStuck.Because("web-1")}},
		{"not while a successor has no node", func(s *scene) { s.evicted("", func(pod *cluster.Pod) { pod.Unschedulable = false }) },
			outcome{waits: reason.Evicting.Because("the successor of pod apps/api-1 has no node yet")}},
	})
}

func TestWhenADrainIsGivenUp(t *testing.T) {
	refused := func(s *scene, long time.Duration) {
		trip := s.Asked(s.Pod("web-1", "old"))
		trip.Refusal, trip.Budget, trip.Asked = "it would violate the budget", "web", s.Now
		s.step.Drain.Trips, s.step.Progress = append(s.step.Drain.Trips, trip), s.Ago(long)
	}
	check(t, fleet.Draining, advance, replaced, []rule{
		{"a refusal is a wait", func(s *scene) { refused(s, 14*time.Minute) }, outcome{waits: reason.BudgetSpent.Because("web-1")}},
		{"until the drain timeout", func(s *scene) { refused(s, 15*time.Minute) }, setsBack("15m", "not drained within ROLLER_DRAIN_TIMEOUT")},
		{"a budget that is shut is tried again only rarely", func(s *scene) { refused(s, 15*time.Minute); s.Budget("web", 1, 0) }, setsBack("6h", "ROLLER_DRAIN_TIMEOUT")},
		{"no timeout is believed just after an outage", func(s *scene) { refused(s, time.Hour); s.Outage = s.Now }, outcome{waits: reason.BudgetSpent.Because("web-1")}},
		{"an owner's hold stops it at once", func(s *scene) { s.Pod("web-1", "old", turntest.Held) }, outcome{waits: reason.OwnerHold.Because("web-1")}},
		{"and lifts the cordon after a minute", func(s *scene) { s.Pod("web-1", "old", turntest.Held); s.blockedFor(time.Minute) }, givesUp("pod apps/web-1")},
		{"unless a deadline presses", func(s *scene) { s.Pod("web-1", "old", turntest.Held); s.Due("old", time.Hour) },
			outcome{wants: "evict apps/web-1, which fits on new", waits: evicting}},
		{"a pinned replica that its owner still wants blocks the node", func(s *scene) { s.Pod("osd-1", "old", pinned); s.blockedFor(time.Minute) }, setsBack("30d", "still wants it")},
		{"a successor that the scheduler cannot place is given a minute", func(s *scene) { s.evicted("") }, outcome{waits: reason.NoDestination.Because("the scheduler finds no node")}},
		{"then the old node is opened to it", func(s *scene) { s.evicted(""); s.blockedFor(time.Minute) }, outcome{phase: fleet.Launching, tells: "the scheduler finds no node"}},
		{"and the second time the step is set back", func(s *scene) { s.evicted(""); s.blockedFor(time.Minute); s.step.Stalls = 1 }, setsBack("10m", "the scheduler finds no node")},
	})
}

func TestTheDrainTimeoutRunsOnlyWhileNothingMoves(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		runs  bool
	}{
		{"it runs while a pod objects", nothing, true},
		{"it stands while another is on its way", func(s *scene) { s.evicted("new", turntest.Unready) }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			next, _, _ := play(fleet.Draining, advance, replaced, func(s *scene) { s.Pod("web-1", "old", turntest.Protected) }, c.given)
			turntest.Equal(t, "it runs", !next.Progress.IsZero(), c.runs)
		})
	}
}
