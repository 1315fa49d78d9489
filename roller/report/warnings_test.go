package report_test

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/report"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

// only checks that there is just this warning, or none.
func only(t *testing.T, warnings []reason.Reason, want reason.Reason) {
	t.Helper()
	if turntest.Says(t, lo.FirstOrEmpty(warnings), want); len(warnings) > 1 {
		t.Errorf("there are more: %v", warnings[1:])
	}
}

func TestTheWarningsOfAGroup(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"an ordinary roll has none", func(*scene) {}, none},
		{"a surge is capped", func(s *scene) { s.Set("ROLLER_MAX_SURGE=101") }, reason.SurgeCapped.Because("above 100")},
		{"a move will stop at the minimum", func(s *scene) { s.Move(); s.Scaling.Min = 1 }, reason.AtMinimum.Because("at which its move stops").Fix("--min-size 0")},
		{"a handover will not", func(s *scene) { s.HandOver(); s.Scaling.Min = 1 }, none},
		{"a plan finds the receiver's maximum too low", func(s *scene) {
			green := s.Move()
			green.Current("g1", "a")
			green.Scaling.Max, s.Thorough = 1, true
			s.Big("web-1", "old")
			s.Big("web-2", "g1")
		}, reason.AtMaximum.Because("the move needs 2").Fix("--max-size 2")},
		{"and says when it has to guess at the receiver's nodes", func(s *scene) { s.Move(); thorough(s) }, reason.Unjudged.Because("asg/green has no node")},
		{"a stuck pod is told, although its step shows another wait", func(s *scene) {
			s.Pod("web-1", "old", s.Stopping(time.Hour))
			s.Step("old", fleet.Draining, turntest.ForAJob)
		}, reason.PodStuck.Because("apps/web-1")},
		{"a workload is still down after the halt was lifted", func(s *scene) {
			pod := s.Pod("web-1", "old")
			s.Wants(pod, 1)
			s.Hurt(pod)
		}, reason.NotRecovered.Because("still not recovered")},
		{"the group owes an instance that it cannot launch", func(s *scene) {
			s.Book(&supply.Extra{Stage: supply.Awaited, Zone: "b"})
			s.Scaling.LaunchFailure = "InsufficientInstanceCapacity"
		}, reason.NoCapacity.Because("owes the roller an instance").Fix("lower desired capacity by 1")},
	} {
		t.Run(c.rule, func(t *testing.T) { only(t, of(turntest.Play(oldInA, c.given)).Status.Warnings, c.want) })
	}
}

func TestTheWarningsThatBelongToNoGroup(t *testing.T) {
	for _, c := range []struct {
		rule    string
		given   func(*scene)
		trouble error
		want    reason.Reason
	}{
		{"an order for a node of a group is none", func(s *scene) { s.Removal("old") }, nil, none},
		{"one for a node of no group is", func(s *scene) { s.Node("stray", "a").UID = "stray"; s.Removal("stray") }, nil,
			reason.NotManaged.Because("node stray is to be removed").Fix("zoneroller remove --cancel stray")},
		{"but not for a later node of that name", func(s *scene) { s.Node("stray", "a").UID = "later"; s.Removal("stray") }, nil, none},
		{"marks cannot be read", func(s *scene) { s.NodeNamed("old").Annotations = map[string]string{marks.Annotation: "{"} }, nil, reason.BadMarks.Because("node old")},
		{"the orders cannot be read", func(*scene) {}, errors.New("it is no JSON"), reason.BadOrder.Because("it is no JSON").Fix("repair or delete")},
		{"or have a field that means nothing", func(s *scene) { s.Orders.Unknown = []string{"freeze"} }, nil, reason.BadOrder.Because("freeze")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldInA, c.given)
			only(t, report.Warnings(p.Fleet.Fleet, report.BadOrders(p.Orders, c.trouble)), c.want)
		})
	}
}
