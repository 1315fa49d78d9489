package turn_test

import (
	"testing"

	"github.com/samber/lo"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn"
	"zoneroller/roller/turn/turntest"
)

func TestWhichNodesLeaveTheLoadBalancersEarly(t *testing.T) {
	twoOfThreeLaunching := func(s *scene) {
		s.Outdated("n1", "a")
		s.Outdated("n2", "a")
		s.Outdated("n3", "a")
		s.Step("n1", fleet.Launching)
		s.Step("n2", fleet.Launching)
		s.Borrow(s.Launching("new1", "a"), "n1")
		s.Borrow(s.Launching("new2", "a"), "n2")
	}
	out := func(w *fleet.Work) { w.Excluded = w.Since }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"one for every three targets of a zone", func(*scene) {}, "n1"},
		{"a node that is down is no target", func(s *scene) { s.Down("n3") }, ""},
		{"nor is one that is being drained", func(s *scene) { s.Step("n3", fleet.Draining) }, ""},
		{"one that has left stays out", func(s *scene) { s.Step("n2", fleet.Launching, out) }, "n2"},
		{"not one whose pods are reached only through it", func(s *scene) {
			s.Pod("web-1", "n1")
			s.LocalService("web")
		}, "n2"},
		{"none before the revision has booted", func(s *scene) { s.Unproven = true }, ""},
		{"or soaked", func(s *scene) { s.Recovery.Soaked = false }, ""},
		{"none under a cap on drains", func(s *scene) { s.Settings.MaxDraining = 2 }, ""},
		{"none in a pause", func(s *scene) { s.Mode(orders.Pause) }, ""},
		{"none begins while the gates are being checked", func(s *scene) { s.Gate = &turn.Gate{} }, ""},
		{"but none goes back for that", func(s *scene) {
			s.Gate = &turn.Gate{}
			s.Step("n2", fleet.Launching, out)
		}, "n2"},
		{"a closed gate brings it back", func(s *scene) {
			s.CloseGate()
			s.Step("n2", fleet.Launching, out)
		}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(twoOfThreeLaunching, c.given)
			early := lo.Map(p.Turns.LeavingEarly(p.General), func(w *fleet.Work, _ int) *fleet.Member { return w.Old })
			turntest.Equal(t, "leaving", turntest.Names(early), c.want)
		})
	}
}

func TestWhenACordonedNodeStaysATarget(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"not for a pod that any node can reach", func(*scene) {}, free},
		{"for one that is reached only through it", func(s *scene) { s.LocalService("web") }, reason.Deregistering.Because("until the successor of pod apps/web-1 is Ready")},
		{"once it is out, it stays out", func(s *scene) {
			s.LocalService("web")
			s.Step("n1", fleet.Draining, func(w *fleet.Work) { w.Excluded = s.Now })
		}, free},
		{"while the only other target is too new", func(s *scene) {
			s.Step("n2", fleet.Draining)
			s.Joined("n3", 0)
		}, reason.Deregistering.Because("to take up another")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(n1About(fleet.Draining), func(s *scene) { s.Pod("web-1", "n1") }, c.given)
			turntest.Says(t, p.Turns.StaysTarget(p.Member("n1").Work).Reason, c.want)
		})
	}
}
