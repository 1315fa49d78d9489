package room_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn/turntest"
)

func TestWhichNodeIsTheLastInTheZoneOfAVolume(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"neither of two that stay", func(*scene) {}, ""},
		{"the one whose neighbour is down", func(s *scene) { s.Down("n2") }, "n1"},
		{"or cordoned", func(s *scene) { s.NodeNamed("n2").Spec.Unschedulable = true }, "n1"},
		{"or in flight", func(s *scene) { s.Step("n2", fleet.Launching) }, "n1"},
		{"of two that are to be removed, only one", func(s *scene) { s.Removal("n1", "n2") }, "n2"},
		{"of two in flight, the one that began later", func(s *scene) {
			s.Step("n1", fleet.Draining)
			s.Step("n2", fleet.Draining, func(w *fleet.Work) { w.Began = s.Ago(time.Minute) })
		}, "n1"},
		{"never a spare, which was not there before the roll", func(s *scene) {
			s.Remove("n1")
			s.Remove("n2")
			s.Borrow(s.Current("spare", "a"), "")
		}, ""},
		{"an operator can give the volume up", func(s *scene) {
			s.Removal("n1", "n2")
			s.Allow("n2")
		}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("n1", "a")
				s.Outdated("n2", "a")
				s.IdleDisk("archive", "a")
			}, c.given)
			anchors := p.General.Where(func(m *fleet.Member) bool { return p.Room.Of(m).Anchor().Holds() })
			turntest.Equal(t, "held for the zone", turntest.Names(anchors), c.want)
		})
	}
}

func TestWhichVolumesEndWithANode(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  int
	}{
		{"one on its own disk", func(s *scene) { s.LocalDisk("data", "old") }, 1},
		{"not one of its zone, where a replacement comes first", func(s *scene) { s.IdleDisk("archive", "a") }, 0},
		{"but where none does", func(s *scene) {
			s.IdleDisk("archive", "a")
			s.Removal("old")
		}, 1},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "losses", len(turntest.Play(oldInA, c.given).At("old").VolumeLosses()), c.want)
		})
	}
}

func TestWhichPodsWithoutANodeDependOnOneThatIsRemoved(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"a Pending pod whose volume is in its zone", func(s *scene) { s.Stranded("db-0", "a") }, "db-0"},
		{"not one of another zone", func(s *scene) { s.Stranded("db-0", "b") }, ""},
		{"not one that it could never hold", func(s *scene) { placementtest.CPU(9000)(s.Stranded("db-0", "a")) }, ""},
		{"a member that is restarting on it", func(s *scene) { s.Member("db-0", "old", s.Stopping(time.Second)) }, "db-0"},
		{"a stateless one only if the roller has moved it", func(s *scene) {
			s.Outdated("drained", "b")
			s.Step("drained", fleet.Draining, turntest.Following(s.Evicted(s.Pod("web-1", "drained"))))
			s.Pod("web-2", "")
			s.Pod("backlog-1", "")
		}, "web-2"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			at := turntest.Play(oldInA, func(s *scene) { s.Removal("old") }, c.given).At("old")
			turntest.Equal(t, "dependents", podNames(at.Dependents()), c.want)
			turntest.Equal(t, "its end would strand one", at.Strands(at.Dependents()...).Holds(), c.want != "")
		})
	}
}

func TestANewNodeIsLeftToThePodsThatItWasLaunchedFor(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"while it is young and empty", func(*scene) {}, reason.Booting.Because("goes once the Pending pod apps/db-0 has a node")},
		{"not past the ready timeout", func(s *scene) { s.Joined("old", 15*time.Minute) }, none},
		{"not once it has a pod", func(s *scene) { s.Pod("web-1", "old") }, none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldInA, func(s *scene) {
				s.Joined("old", time.Second)
				s.CSINodes = nil
				s.NodeNamed("old").Spec.Taints = []corev1.Taint{{Key: placementtest.Driver + "/agent-not-ready", Effect: corev1.TaintEffectNoExecute}}
				s.Current("peer", "b")
				s.Stranded("db-0", "a")
			}, c.given)
			turntest.Says(t, p.At("old").AwaitsPending().Reason, c.want)
		})
	}
}
