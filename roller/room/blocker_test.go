package room_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/room"
	"zoneroller/roller/turn/turntest"
)

func TestWhyPodsCannotBeGivenRoom(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"a node like their own would do", func(*scene) {}, none},
		{"the group is at its maximum", func(s *scene) { s.Scaling.Max = 1 }, reason.AtMaximum.Because("maximum size of 1")},
		{"that is no blocker beside a spare in the zone", func(s *scene) {
			s.Borrow(s.Current("spare", "a"), "")
			s.SetBack("spare")
			s.Scaling.Max = 2
		}, none},
		{"nor while another step is about to give capacity back", func(s *scene) {
			s.Outdated("n2", "b")
			s.Step("n2", fleet.Draining)
			s.Borrow(s.Current("new", "b"), "n2")
			s.Scaling.Max = 3
		}, none},
		{"a pod too large for the new type is not passed on to an outdated node", func(s *scene) {
			s.Outdated("n2", "a")
			s.Template.Labels = map[string]string{corev1.LabelInstanceTypeStable: "small"}
			s.Template.Capacity = cluster.Resources{MilliCPU: 2000, Memory: 8 << 30}
		}, reason.NoDestination.Because("pod apps/web-1 would have no node")},
		{"Pending pods would take the new node", func(s *scene) { s.Big("backlog-1", "") },
			reason.NoDestination.Because("Pending pods such as apps/backlog-1 would take any node")},
		{"which does not matter if there is room already", func(s *scene) {
			s.Big("backlog-1", "", placementtest.On(corev1.LabelTopologyZone, "a"))
			s.Current("roomy", "b")
		}, none},
		{"unless they would keep what a raise puts in other zones", func(s *scene) {
			s.Big("backlog-1", "", placementtest.On(corev1.LabelTopologyZone, "a"))
			s.Current("roomy", "b")
			s.LaunchesInZone = false
		}, reason.NoDestination.Because("may launch in other zones before a")},
		{"a removal needs room that exists, and can be cancelled", func(s *scene) { s.Removal("old") },
			reason.NoDestination.Because("web-1").Fix("zoneroller remove --cancel old")},
		{"so does a roll without surge", func(s *scene) { s.Set("ROLLER_MAX_SURGE=0") },
			reason.NoDestination.Because("web-1").Fix("without a surge that has to be one that exists")},
		{"for which the maximum is nothing", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=0")
			s.Current("roomy", "b")
			s.Scaling.Max = 2
		}, none},
		{"a zone without capacity holds a volume", func(s *scene) {
			s.Member("db-0", "old")
			s.Short("a", time.Hour)
		}, reason.NoCapacity.Because("in a")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldInA, func(s *scene) { s.Big("web-1", "old") }, c.given)
			turntest.Says(t, p.At("old").Blocker().Reason, c.want)
		})
	}
}

func TestAPodGivesUpStartingFirstOnlyIfThatGivesItRoom(t *testing.T) {
	inA := placementtest.On(corev1.LabelTopologyZone, "a")
	for _, c := range []struct {
		rule        string
		given       func(*scene)
		want        reason.Reason
		startsFirst bool
	}{
		{"a second pod has room", func(s *scene) { s.Sole("web-1", "old", inA) }, none, true},
		{"it cannot run beside the first", func(s *scene) { s.Sole("web-1", "old", inA, placementtest.Apart("web", corev1.LabelTopologyZone)) }, none, false},
		{"it has no node either way", func(s *scene) { s.Sole("web-1", "old", placementtest.On("gpu", "yes")) }, reason.NoDestination.Because("web-1"), true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			at := turntest.Play(oldInA, c.given).At("old")
			pod := at.Pods()[0]
			turntest.Says(t, at.BlockerAtBest().Reason, c.want)
			turntest.Equal(t, "it starts first", at.StartsFirst(pod), c.startsFirst)
		})
	}
}

func TestEachPodWithoutAHomeIsListed(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"for a removal", func(s *scene) { s.Removal("old") }, "gpu-1 gpu-2"},
		{"for a move", func(s *scene) { s.Move().Current("g1", "a") }, "gpu-1 gpu-2"},
		{"but not where a replacement comes first", func(*scene) {}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("old", "a", "gpu=yes")
				s.Node("plain", "a")
				s.Pod("gpu-1", "old", placementtest.On("gpu", "yes"))
				s.Pod("gpu-2", "old", placementtest.On("gpu", "yes"))
				s.Pod("web-1", "old")
			}, c.given)
			pods := lo.Map(p.At("old").Homeless(), func(b room.Blocker, _ int) *cluster.Pod { return b.Pod })
			turntest.Equal(t, "homeless", podNames(pods), c.want)
		})
	}
}
