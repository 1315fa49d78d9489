package report_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/journal"
	"zoneroller/roller/report"
	"zoneroller/roller/turn/turntest"
)

func TestWhoseOwnersAreToldThatTheyHoldANodeUp(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"those of a pod that blocks it", func(s *scene) { s.Pod("web-1", "old", turntest.Protected); s.Budget("web", 1, 1) }, "[web-1 on node old, with 0 budgets]"},
		{"and of its budgets, if those are the cause", func(s *scene) {
			s.Pod("web-1", "old")
			s.Budget("web", 1, 1).Name = "one"
			s.Budget("web", 1, 1).Name = "two"
		}, "[web-1 on node old, with 2 budgets]"},
		{"nobody's where no pod is the cause", func(s *scene) { s.Pod("web-1", "old"); s.Scaling.Max = 1 }, "[]"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			told := lo.Map(of(turntest.Play(oldInA, c.given)).Blocking, func(b report.Blocking, _ int) string {
				return fmt.Sprintf("%s on %s, with %d budgets", b.Pod.Name, b.Node, len(b.Budgets))
			})
			turntest.Equal(t, "told", fmt.Sprint(told), c.want)
		})
	}
}

func TestANodeThatOthersTerminateUndrainedIsReported(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"with its pods", func(s *scene) { s.Pod("web-1", "lost") }, reason.Undrained.Because("node lost with 1 pod on it")},
		{"not for a DaemonSet's", func(s *scene) { s.Pod("agent-1", "lost", fleettest.OwnedBy("DaemonSet")) }, none},
		{"not if someone is draining it", func(s *scene) { s.Pod("web-1", "lost"); s.NodeNamed("lost").Spec.Unschedulable = true }, none},
		{"not in a NodePool, where Karpenter does", func(s *scene) { s.Pod("web-1", "lost"); s.AsNodePool() }, none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			lost := of(turntest.Play(func(s *scene) { s.Current("lost", "a").State = cloud.Leaving }, c.given)).Lost
			turntest.Says(t, lo.FirstOrEmpty(lost).Reason, c.want)
		})
	}
}

func TestTheHistorySaysFromWhichRevisionToWhich(t *testing.T) {
	for _, c := range []struct {
		rule  string
		entry history.Entry
		from  cloud.Revision
	}{
		{"a node's entry has its own", history.Entry{Instance: "ancient"}, "v0"},
		{"a roll's has that of most nodes", history.Entry{}, "v1"},
		{"a workload's has none", history.Entry{Workload: "Deployment/web"}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) { s.Outdated("ancient", "a").Revision = "v0" }, allDue(2, day))
			p.News.Record(c.entry)
			got := of(p).History[0]
			turntest.Equal(t, "from", got.FromRevision, c.from)
			turntest.Equal(t, "to", fmt.Sprint(got.Group, " ", got.Revision), "asg/general v2")
			turntest.Equal(t, "at", got.At, p.Now)
		})
	}
}

func TestWhatIsToldOfAJournalThatIsLost(t *testing.T) {
	damaged := errors.New("it is damaged")
	for _, c := range []struct {
		rule   string
		entry  journal.Entry
		marked bool
		want   reason.Reason
	}{
		{"nothing, where there never was one", journal.Entry{}, false, none},
		{"that marks show there was", journal.Entry{}, true, reason.JournalLost.Because("has marked nodes but no journal").Fix("check the group's desired capacity")},
		{"that it is restored from memory", journal.Entry{Journal: journal.New(), Trouble: damaged}, false, reason.JournalLost.Because("restored from memory")},
		{"or else rebuilt", journal.Entry{Trouble: damaged}, true, reason.JournalLost.Because("it is damaged; it is rebuilt").Fix("check the group's desired capacity")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Says(t, lo.FirstOrEmpty(report.JournalLost(turntest.Play().General, c.entry, c.marked)).Reason, c.want)
		})
	}
}
