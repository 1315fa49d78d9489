package blocker_test

import (
	"testing"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn/turntest"
)

func TestWhenTheMinimumKeepsANode(t *testing.T) {
	asked := func(w *fleet.Work) { w.Asked = true }
	kept := reason.AtMinimum.Because("so node n1 has to stay")
	for _, c := range []struct {
		rule    string
		minimum cloud.Units
		given   func(*scene)
		want    reason.Reason
	}{
		{"a replacement leaves the size as it is", 3, func(*scene) {}, none},
		{"a removal may go down to the minimum", 2, func(s *scene) { s.Removal("n1") }, none},
		{"and no further", 3, func(s *scene) { s.Removal("n1") }, kept.Fix("--min-size 2")},
		{"the remedy is enough for all that are ordered out", 3, func(s *scene) { s.Removal("n1", "n2") }, kept.Fix("--min-size 1")},
		{"borrowed capacity does not count", 3, func(s *scene) {
			s.Removal("n1")
			s.Borrow(s.Current("spare", "a"), "")
		}, kept},
		{"a queued node comes after the removals in flight", 2, func(s *scene) {
			s.Removal("n1", "n2")
			s.Step("n2", fleet.Draining)
		}, kept},
		{"of two in flight, neither waits for the other", 2, func(s *scene) {
			s.Removal("n1", "n2")
			s.Step("n1", fleet.Detaching)
			s.Step("n2", fleet.Detaching)
		}, none},
		{"until one has asked for its termination", 2, func(s *scene) {
			s.Removal("n1", "n2")
			s.Step("n1", fleet.Detaching)
			s.Step("n2", fleet.Terminating, asked)
		}, kept},
		{"a move stops at the minimum", 3, func(s *scene) { s.Move() }, kept.Fix("--min-size 0")},
		{"a handover begins all the same", 3, func(s *scene) { s.HandOver() }, none},
		{"and terminates nothing until the minimum has been lowered", 3, func(s *scene) {
			s.HandOver()
			s.Step("n1", fleet.Detaching)
		}, kept},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("n1", "a")
				s.Outdated("n2", "b")
				s.Outdated("n3", "c")
				s.Scaling.Min = c.minimum
			}, c.given)
			turntest.Says(t, p.Checks.AtMinimum(p.Member("n1")), c.want)
		})
	}
}
