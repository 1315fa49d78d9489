package room_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var none reason.Reason

func oldInA(s *scene) { s.Outdated("old", "a") }

func TestTheZoneOfAReplacement(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		zone  cluster.Zone
		want  reason.Reason
	}{
		{"is the node's own", func(*scene) {}, "a", none},
		{"stateless pods go elsewhere when that has no capacity", func(s *scene) { s.Short("a", time.Hour) }, "b", none},
		{"or when the group has left it", func(s *scene) { s.Zones = []cluster.Zone{"c"} }, "c", none},
		{"but not so that AZRebalance would act", func(s *scene) {
			s.Short("a", time.Hour)
			s.Current("n2", "b")
			s.Current("n3", "c")
		}, "a", reason.NoCapacity.Because("in a")},
		{"nor if they select the zone", func(s *scene) {
			s.Short("a", time.Hour)
			s.Pod("api-1", "old", placementtest.On(corev1.LabelTopologyZone, "a"))
		}, "a", reason.NoCapacity.Because("in a")},
		{"a volume waits for capacity in its zone", func(s *scene) {
			s.Short("a", time.Hour)
			s.Member("db-0", "old")
		}, "a", reason.NoCapacity.Because("in a")},
		{"even one that no pod mounts", func(s *scene) {
			s.Short("a", time.Hour)
			s.IdleDisk("archive", "a")
		}, "a", reason.NoCapacity.Because("in a")},
		{"and says so when the group has left that", func(s *scene) {
			s.Zones = []cluster.Zone{"c"}
			s.Member("db-0", "old")
		}, "a", reason.ZoneNotAllowed.Because("does not launch in a")},
		{"evening out launches in the emptiest", func(s *scene) {
			s.Current("n2", "b")
			s.Step("old", fleet.Launching, func(w *fleet.Work) { w.Goal.Then = fleet.Even })
		}, "c", none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			zone, why := turntest.Play(oldInA, func(s *scene) { s.Pod("web-1", "old") }, c.given).At("old").LaunchZone()
			turntest.Equal(t, "the zone", zone, c.zone)
			turntest.Says(t, why, c.want)
		})
	}
}

func TestWhichNodesMayBeCountedOn(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		fits  bool
	}{
		{"one that is up to date", func(s *scene) { s.Current("other", "b") }, true},
		{"one of no group", func(s *scene) { s.Node("other", "b") }, true},
		{"an outdated one, when nothing else will do", func(s *scene) { s.Outdated("other", "b") }, true},
		{"not once it has a step", func(s *scene) {
			s.Outdated("other", "b")
			s.Step("other", fleet.Launching)
		}, false},
		{"not one that is being terminated", func(s *scene) { s.Current("other", "b").State = cloud.Leaving }, false},
		{"not one of a revision that has done harm", func(s *scene) {
			s.Current("other", "b")
			s.Harm(s.Pod("api-1", "other"))
		}, false},
		{"a removal counts on no node that is to be removed too", func(s *scene) {
			s.Current("other", "b")
			s.Removal("old", "other")
		}, false},
		{"room stays reserved for a member that is on its way", func(s *scene) {
			s.Current("other", "b")
			s.Outdated("drained", "b")
			trip := s.Evicted(s.Member("db-0", "drained"))
			trip.To, trip.Requests = "other", cluster.Resources{MilliCPU: 3000, Pods: 1}
			s.Step("drained", fleet.Draining, turntest.Following(trip))
		}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldInA, func(s *scene) { s.Big("web-1", "old") }, c.given)
			turntest.Equal(t, "the pod fits", p.At("old").FitsNow() == nil, c.fits)
		})
	}
}

// smallReplacement has one CPU, and so room for one of the node's pods.
func smallReplacement(pods int) func(*scene) {
	return func(s *scene) {
		for i := range pods {
			s.Pod(fmt.Sprint("web-", i), "old", placementtest.CPU(600))
		}
		replacement := s.Current("new", "a")
		replacement.Node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1")
		s.Borrow(replacement, "old")
		s.Step("old", fleet.Launching)
	}
}

func TestHowManyMoreInstancesAStepNeeds(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  int
	}{
		{"the fewest that are like its replacement", smallReplacement(4), 3},
		{"none if a node's pods would need over eight", smallReplacement(9), 0},
		{"none if a pod is too large for them", func(s *scene) {
			smallReplacement(1)(s)
			s.Big("api-1", "old")
		}, 0},
		{"none without a surge", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=0")
			s.Pod("web-1", "old")
			s.Step("old", fleet.Launching)
		}, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			at := turntest.Play(oldInA, c.given).At("old")
			more, _ := at.More(at.Rest())
			turntest.Equal(t, "more", more, c.want)
		})
	}
}

func TestNoInstanceIsLaunchedForAJobThatABacklogWouldTake(t *testing.T) {
	at := turntest.Play(oldInA, func(s *scene) {
		s.Big("build-1", "old", func(pod *cluster.Pod) { pod.RunsOnce = true })
		s.Big("backlog-1", "")
		s.Set("ROLLER_JOB_TIMEOUT=1m")
		s.Step("old", fleet.Draining, func(w *fleet.Work) { w.Since = s.Ago(time.Hour) })
	}).At("old")
	_, why := at.More(at.Rest())
	turntest.Says(t, why, reason.NoDestination.Because("Pending pods such as apps/backlog-1"))
}

func TestWhenInstancesThatOthersLaunchedWouldDo(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"one is booting in the volume's zone", func(s *scene) { s.Launching("theirs", "a") }, true},
		{"not if it is in another", func(s *scene) { s.Launching("theirs", "b") }, false},
		{"not if it is another step's", func(s *scene) { s.Borrow(s.Launching("theirs", "a"), "n2") }, false},
		{"a receiver's counts for a move", func(s *scene) { s.Move().Launching("theirs", "a") }, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			at := turntest.Play(oldInA, func(s *scene) { s.Member("db-0", "old"); s.Step("old", fleet.Launching) }, c.given).At("old")
			turntest.Equal(t, "they would do", at.OthersWouldDo(at.Rest()), c.want)
		})
	}
}

func TestWhatIsLeftOfADrain(t *testing.T) {
	p := turntest.Play(oldInA, func(s *scene) {
		s.Pod("stays-1", "old", fleettest.OwnedBy("DaemonSet"))
		s.Pod("job-1", "old", turntest.Job)
		s.Pod("leaving-1", "old", s.Stopping(time.Second))
		s.Pod("next-1", "old")
		s.Step("old", fleet.Draining, turntest.Following(s.Evicted(s.Pod("web-1", "old"))))
		s.Pod("web-2", "")
		s.Borrow(s.Current("new", "a"), "old")
	})
	rest := p.At("old").Rest()
	turntest.Equal(t, "the pods that need room", podNames(rest.Pods), "next-1 web-2")
	turntest.Equal(t, "they prefer", fmt.Sprint(rest.Prefer), "[new]")
}

func podNames(pods []*cluster.Pod) string {
	return strings.Join(lo.Map(pods, func(pod *cluster.Pod, _ int) string { return pod.Name }), " ")
}
