package room_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

func TestWhatAReceiverLaunches(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(s *scene, green *turntest.Group)
		// want are the zones for n1 and for n2, which are both in a, and endsWith the receiver's size.
		want     string
		endsWith int
	}{
		{"nothing for empty nodes", func(*scene, *turntest.Group) {}, "[] []", 0},
		{"nothing where it has room", func(s *scene, green *turntest.Group) {
			s.Big("web-1", "n1")
			green.Current("g1", "b")
		}, "[] []", 1},
		{"room that one node takes is not offered to the next", func(s *scene, green *turntest.Group) {
			s.Big("web-1", "n1")
			s.Big("web-2", "n2")
			green.Current("g1", "b")
		}, "[] [a]", 2},
		{"small pods share one launch", func(s *scene, _ *turntest.Group) {
			s.Pod("web-1", "n1")
			s.Pod("web-2", "n2")
		}, "[a] []", 1},
		{"launches fill its emptiest zone", func(s *scene, _ *turntest.Group) {
			s.Big("web-1", "n1")
			s.Big("web-2", "n2")
		}, "[a] [b]", 2},
		{"but a volume gets its own", func(s *scene, _ *turntest.Group) {
			s.Member("db-0", "n1", placementtest.CPU(3000))
			s.Member("db-1", "n2", placementtest.CPU(3000))
		}, "[a] [a]", 2},
		{"a zone without capacity is passed over", func(s *scene, green *turntest.Group) {
			s.Big("web-1", "n1")
			green.Short("a", time.Hour)
		}, "[b] []", 1},
		{"an instance that is booting counts as room", func(s *scene, green *turntest.Group) {
			s.Big("web-1", "n1")
			green.Launching("g1", "b")
		}, "[] []", 1},
		{"so does one that is only awaited", func(s *scene, green *turntest.Group) {
			s.Big("web-1", "n1")
			green.Book(&supply.Extra{Stage: supply.Awaited, Zone: "b"})
		}, "[] []", 1},
		{"the zone of a bound volume keeps a node, although no pod needs it", func(s *scene, _ *turntest.Group) { s.IdleDisk("archive", "a") }, "[] [a]", 1},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("n1", "a")
				s.Outdated("n2", "a")
				s.Step("n1", fleet.Launching)
				c.given(s, s.Move())
			})
			green := p.General.Receiver
			p.Room.Share(green, p.Queue.Members)
			turntest.Equal(t, "the launches", fmt.Sprint(p.At("n1").Foreseen, p.At("n2").Foreseen), c.want)
			turntest.Equal(t, "it ends with", p.Room.EndsWith(green), c.endsWith)
		})
	}
}

func TestWhyAReceiverCannotTakeANode(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(s *scene, green *turntest.Group)
		want  reason.Reason
	}{
		{"one without a node is taken to launch the like of the old", func(s *scene, _ *turntest.Group) {
			s.Pod("api-1", "old", placementtest.On("disk", "fast"))
		}, none},
		{"a node of its own shows that it lacks a label", func(s *scene, green *turntest.Group) {
			s.Pod("api-1", "old", placementtest.On("disk", "fast"))
			green.Current("g1", "a", "disk=slow")
		}, reason.NoDestination.Because(`it selects on disk, which is "fast" here and "slow" in asg/green`)},
		{"so does a launch that was of no use", func(s *scene, _ *turntest.Group) {
			s.Pod("api-1", "old", placementtest.On("disk", "fast"))
			s.SetBack("other", func(last *setback.Setback) { last.Reason.Code = reason.NoDestination })
		}, reason.NoDestination.Because("api-1").Fix("has no node to show what it launches")},
		{"its instances are too small", func(_ *scene, green *turntest.Group) {
			green.Template.Capacity = cluster.Resources{MilliCPU: 2000, Memory: 8 << 30}
			green.Template.Labels = map[string]string{corev1.LabelInstanceTypeStable: "small"}
		}, reason.NoDestination.Because("too small for it").Fix("larger instance type")},
		{"it has no subnet where a pod has its volume", func(s *scene, green *turntest.Group) {
			s.Member("db-0", "old")
			green.Zones = []cluster.Zone{"b"}
		}, reason.ZoneNotAllowed.Because("where pod apps/db-0 has its volume").Fix("give asg/green a subnet")},
		{"or where a volume lies unused", func(s *scene, green *turntest.Group) {
			s.IdleDisk("archive", "a")
			green.Zones = []cluster.Zone{"b"}
		}, reason.LastInZone.Because("archive").Fix("give asg/green a subnet")},
		{"it has no capacity in the volume's zone", func(s *scene, green *turntest.Group) {
			s.Member("db-0", "old")
			green.Short("a", time.Hour)
		}, reason.NoCapacity.Because("in a")},
		{"it is at its maximum, which the roller does not raise", func(s *scene, green *turntest.Group) {
			s.Set("ROLLER_CAN_INCREASE_MAX=true")
			green.Scaling.Max = 0
		}, reason.AtMaximum.Because("asg/green").Fix("--max-size 1")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("old", "a", "disk=fast")
				s.Big("web-1", "old")
				c.given(s, s.Move())
			})
			turntest.Says(t, p.At("old").Blocker().Reason, c.want)
		})
	}
}
