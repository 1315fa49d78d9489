package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/setback"
	"zoneroller/roller/turn/turntest"
)

const day = 24 * time.Hour

func dueTomorrow(s *scene) {
	oldInA(s)
	s.Due("old", day)
}

// allDue gives so many nodes one deadline. At the shipped settings each takes three minutes.
func allDue(nodes int, in time.Duration) func(*scene) {
	return func(s *scene) {
		for i := range nodes {
			name := fmt.Sprint("n", i+1)
			s.Outdated(name, "a")
			s.Due(name, in)
		}
	}
}

func missed(cause string) reason.Reason { return reason.DeadlineMissed.Because("%s", cause) }

// shuttingDown has a step wait for a pod whose grace period lasts that long.
func shuttingDown(node string, grace time.Duration) func(*scene) {
	return func(s *scene) {
		s.Pod("worker-1", node).DeletionTimestamp = &metav1.Time{Time: s.Now.Add(grace)}
		s.Step(node, fleet.Draining, turntest.Waiting(reason.LongShutdown.Because("it is still shutting down").Fix("check its hook")))
	}
}

func TestWhatMakesAGroupMissADeadline(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"nothing, as a rule", func(*scene) {}, none},
		{"not a window, which will yield", (*scene).CloseWindow, none},
		{"not a priority", func(s *scene) {
			first := s.Add(s.ASG("first"))
			first.Outdated("f1", "a")
			first.Overrides["priority"] = "1"
		}, none},
		{"not an owner's hold", func(s *scene) { s.Pod("web-1", "old", turntest.Held) }, none},
		{"not a wait that ends by itself", func(s *scene) { s.Step("old", fleet.Launching, turntest.Waiting(reason.Booting.Because("it boots"))) }, none},
		{"not a grace period that ends in time", shuttingDown("old", time.Hour), none},
		{"nor one that it waits behind without a surge", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=0")
			s.Outdated("ahead", "a")
			shuttingDown("ahead", time.Hour)(s)
		}, none},
		{"not an ordinary job on a node that has yet to start", func(s *scene) { s.Pod("backup-1", "old", turntest.Job) }, none},
		{"not the blocker of a node that has no deadline", func(s *scene) { s.Outdated("n2", "b"); s.Pod("web-1", "n2", turntest.Protected) }, none},

		{"a pause", func(s *scene) { s.Mode(orders.Pause) }, missed("node old will not be gone by 2026-01-02T12:00:00Z: an operator paused").Fix("zoneroller resume")},
		{"a halt", func(s *scene) { s.Fault = reason.NeverUsable.Because("it does not boot").Fix("mend it") }, missed("does not boot").Fix("mend it")},
		{"a missing approval", func(s *scene) { s.Set("ROLLER_APPROVAL=manual") }, missed("is not approved").Fix("zoneroller approve")},
		{"even outside the windows", func(s *scene) { s.Set("ROLLER_APPROVAL=manual"); s.CloseWindow() }, missed("is not approved")},
		{"a closed gate", (*scene).CloseGate, missed("the gate is closed")},
		{"a missing consent", func(s *scene) { s.Pod("web-1", "old", turntest.Protected) }, missed("pod apps/web-1 is annotated").Fix("remove the annotation")},
		{"a missing destination", func(s *scene) { s.Pod("web-1", "old", placementtest.On("gpu", "yes")) }, missed("would have no node")},
		{"a quorum that is short", func(s *scene) {
			s.Current("n2", "b")
			s.Member("db-0", "old")
			s.Member("db-1", "n2", turntest.Unready)
		}, missed("has to stay up")},
		{"a budget that refuses a step", func(s *scene) {
			s.Step("old", fleet.Draining, turntest.Waiting(reason.BudgetSpent.Because("it is refused").Fix("relax it")))
		}, missed("it is refused").Fix("relax it")},
		{"a grace period that ends too late", shuttingDown("old", 2*day), missed("still shutting down")},
		{"a job, from its first minute", func(s *scene) {
			s.Pod("backup-1", "old", turntest.Job)
			s.Step("old", fleet.Draining, turntest.ForAJob)
		}, missed("left to finish")},
		{"one that says on-completion, even before its node starts", func(s *scene) {
			s.Pod("backup-1", "old", turntest.Job, fleettest.Annotated(cluster.SafeToEvict, "on-completion"))
		}, missed("pod apps/backup-1 is left to finish").Fix("zoneroller allow old")},
		{"a plan sees what an owner's hold hides", func(s *scene) {
			thorough(s)
			s.Pod("web-1", "old", turntest.Held, placementtest.On("gpu", "yes"))
		}, missed("would have no node")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Says(t, of(turntest.Play(dueTomorrow, c.given)).Status.Deadline.Missed, c.want)
		})
	}
}

// Without a surge, the pods of the node ahead fill the others until it is made up for.
func TestRoomThatComesBackIsNoObstacle(t *testing.T) {
	draining, refilling := func(s *scene) { s.Outdated("ahead", "a"); s.Step("ahead", fleet.Draining) }, func(s *scene) { s.Refill("ahead", "a") }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"a step in flight holds it", draining, none},
		{"so does a refill", refilling, none},
		{"with neither, there is no room", func(*scene) {}, missed("would have no node")},
		{"nor will the refill take every pod", func(s *scene) { refilling(s); s.Pod("ml-1", "old", placementtest.On("gpu", "yes")) }, missed("would have no node")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := of(turntest.Play(dueTomorrow, func(s *scene) { s.Set("ROLLER_MAX_SURGE=0"); s.Pod("web-1", "old") }, c.given)).Status
			turntest.Says(t, s.Deadline.Missed, c.want)
			turntest.Equal(t, "a node is blocked", lo.SomeBy(s.Nodes, status.Node.Blocked), c.want.Holds())
		})
	}
}

func TestWhetherThereIsTimeEnough(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"five nodes go in a quarter of an hour", allDue(5, 15*time.Minute), none},
		{"the first that will not is named", allDue(6, 15*time.Minute), missed("node n6 will not be gone").Fix("raise ROLLER_MAX_SURGE")},
		{"a larger surge helps", func(s *scene) { allDue(6, 15*time.Minute)(s); s.Set("ROLLER_MAX_SURGE=2") }, none},
		{"a soak that is still to come counts", func(s *scene) { allDue(5, 15*time.Minute)(s); s.Recovery.Soaked = false }, missed("node n4")},
		{"nodes with a later deadline take no time from an earlier one", func(s *scene) { allDue(9, day)(s); s.Due("n9", 3*time.Minute) }, none},
		{"a deadline that has passed is missed", allDue(1, -time.Minute), missed("node n1 will not be gone by 2026-01-01T11:59:00Z")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Says(t, of(turntest.Play(c.given)).Status.Deadline.Missed, c.want)
		})
	}
}

func TestTheNearestDeadlineIsShownWithItsCause(t *testing.T) {
	turntest.Equal(t, "nodes with a deadline where none has one", of(turntest.Play(oldInA)).Status.Deadline.Nodes, 0)

	p := turntest.Play(dueTomorrow, func(s *scene) {
		s.Outdated("undated", "b")
		s.Current("retiring", "c").Event = cloud.Event{Code: "instance-retirement", At: s.Now.Add(time.Hour)}
	})
	d := of(p).Status.Deadline
	turntest.Equal(t, "it is in", d.At.Sub(p.Now), time.Hour)
	turntest.Equal(t, "the cause", d.Cause, "AWS has scheduled instance-retirement for 2026-01-01T13:00:00Z")
	turntest.Equal(t, "nodes with a deadline", d.Nodes, 2)
}

func TestWhichObstaclesToADeadlineAreListed(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"the service lists the first of each node, by namespace", func(*scene) {}, "apps Deployment/api on n2, shop Deployment/web on n1"},
		{"a plan lists all that will not yield", thorough, "apps Deployment/api on n2, shop Deployment/web on n1, shop Deployment/worker on n1"},
		{"a drain that timed out has the pod that held it", func(s *scene) {
			s.Outdated("n3", "a")
			s.Due("n3", day)
			pod := s.Pod("cart-1", "n3")
			s.SetBack("n3", func(last *setback.Setback) { last.Pod = pod.UID })
		}, "apps Deployment/api on n2, apps Deployment/cart on n3, shop Deployment/web on n1"},
		{"a step has the pod that is refused", func(s *scene) {
			trip := s.Asked(s.Pod("cart-1", "n2"))
			trip.Refusal = "no"
			s.Step("n2", fleet.Draining, turntest.Following(trip), turntest.Waiting(reason.BudgetSpent.Because("it is refused").Fix("relax it")))
		}, "apps Deployment/cart on n2, shop Deployment/web on n1"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			d := of(turntest.Play(allDue(2, day), func(s *scene) {
				s.Pod("web-1", "n1", turntest.Protected).Namespace = "shop"
				s.Pod("worker-1", "n1", turntest.Protected).Namespace = "shop"
				s.Pod("api-1", "n2", turntest.Protected)
				s.Pod("held-1", "n2", turntest.Held)
			}, c.given)).Status.Deadline
			got := lo.Map(d.Obstacles, func(o status.Obstacle, _ int) string { return o.Namespace + " " + o.Workload + " on " + o.Node })
			turntest.Equal(t, "the obstacles", strings.Join(got, ", "), c.want)
		})
	}
}
