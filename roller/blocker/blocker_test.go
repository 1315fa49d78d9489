package blocker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var none reason.Reason

func oldAndOther(s *scene) {
	s.Outdated("old", "a")
	s.Current("other", "b")
}

func sickPeer(s *scene) {
	s.Member("db-0", "old")
	s.Member("db-1", "other", turntest.Unready)
}

func TestWhyANodeCannotGo(t *testing.T) {
	doNotDisrupt := map[string]string{cluster.DoNotDisrupt: "true"}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"ordinary pods block nothing", func(s *scene) { s.Pod("web-1", "old") }, none},
		{"a pod that may not be disrupted does", func(s *scene) { s.Pod("web-1", "old", turntest.Protected) }, reason.DoNotDisrupt.Because("pod apps/web-1")},
		{"unless it is on its way out", func(s *scene) { s.Pod("web-1", "old", turntest.Protected, s.Stopping(time.Second)) }, none},
		{"or a job, which is left to finish", func(s *scene) { s.Pod("backup-1", "old", turntest.Protected, turntest.Job) }, none},
		{"a pod that nothing recreates", func(s *scene) { s.Pod("bare", "old", fleettest.OwnedBy("")) }, reason.NoController.Because("apps/bare")},
		{"a pod that its owners hold", func(s *scene) { s.Pod("web-1", "old", turntest.Held) }, reason.OwnerHold.Because("2026-01-04")},
		{"for ROLLER_MAX_HOLD at most, from when the node became outdated", func(s *scene) {
			s.Pod("web-1", "old", turntest.Held)
			s.Goals.Outdated = []fleet.Batch{{Since: s.Ago(7 * 24 * time.Hour), Instances: []cloud.InstanceID{"old"}}}
		}, none},

		{"a member stays while its peer is down", sickPeer, reason.MemberDown.Because("pod apps/db-1")},
		{"if the roller took that one down, it is only a wait", func(s *scene) {
			s.Member("db-0", "old")
			s.Outdated("drained", "b")
			s.Step("drained", fleet.Watching, turntest.Following(s.Evicted(s.Member("db-1", "drained"))))
		}, none},
		{"nothing that a revision has broken holds a node with hurt pods", func(s *scene) {
			sickPeer(s)
			s.Hurt(s.Pod("web-1", "old"))
		}, none},
		{"a member behind a slow step takes no slot meanwhile", func(s *scene) {
			s.Member("db-0", "old")
			s.Outdated("slow", "b")
			s.Member("db-1", "slow")
			s.Step("slow", fleet.Draining, turntest.ForAJob)
		}, reason.MemberDown.Because("until pod apps/db-1 has left node slow")},

		{"the node itself may not be disrupted", func(s *scene) { s.NodeNamed("old").Annotations = doNotDisrupt }, reason.DoNotDisrupt.Because("node old")},
		{"which means nothing where the roller has said so", func(s *scene) {
			s.NodeNamed("old").Annotations = marks.AtLaunch("kube-system", s.ID, cloud.DoNotDisrupt)
		}, none},
		{"its marks cannot be read", func(s *scene) { s.NodeNamed("old").Annotations = map[string]string{marks.Annotation: "{"} }, reason.BadMarks.Because("node old")},
		{"it has a local volume, in use or not", func(s *scene) { s.LocalDisk("data", "old") }, reason.LocalVolume.Because("pv-data")},
		{"it has a DaemonSet's pod, and those are not ignored", func(s *scene) {
			s.Set("ROLLER_IGNORE_DAEMONSETS=false")
			s.Pod("agent-1", "old", fleettest.OwnedBy("DaemonSet"))
		}, reason.DaemonSetPod.Because("apps/agent-1")},

		{"a pod is under two budgets", func(s *scene) {
			s.Pod("web-1", "old")
			s.Budget("web", 1, 1).Name = "one"
			s.Budget("web", 1, 1).Name = "two"
		}, reason.TwoBudgets.Because("one and two")},
		{"a budget asks for every replica", func(s *scene) {
			s.Wants(s.Member("db-0", "old"), 1)
			s.Budget("db", 1, 0)
		}, reason.BudgetNeverOpen.Because("allows no eviction")},
		{"a successor that starts first gets past that", func(s *scene) {
			s.Sole("web-1", "old")
			s.Budget("web", 1, 0)
		}, none},
		{"but only if it has room beside the first", func(s *scene) {
			s.Sole("web-1", "old", placementtest.On(corev1.LabelTopologyZone, "a"), placementtest.Apart("web", corev1.LabelTopologyZone))
			s.Budget("web", 1, 0)
		}, reason.BudgetNeverOpen.Because("allows no eviction")},
		{"a removal would leave a volume out of reach", func(s *scene) {
			s.IdleDisk("archive", "a")
			s.Removal("old")
		}, reason.LastInZone.Because("archive")},

		{"an operator's consent sets aside all that would end with it", func(s *scene) {
			sickPeer(s)
			s.NodeNamed("old").Annotations = doNotDisrupt
			s.LocalDisk("data", "old")
			s.Pod("web-1", "old", turntest.Protected, turntest.Held, fleettest.OwnedBy(""))
			s.Allow("old")
		}, none},
		{"but no budget", func(s *scene) {
			s.Wants(s.Member("db-0", "old"), 1)
			s.Budget("db", 1, 0)
			s.Allow("old")
		}, reason.BudgetNeverOpen.Because("allows no eviction")},
		{"and no missing destination", func(s *scene) {
			s.Pod("web-1", "old", placementtest.On("gpu", "yes"))
			s.Allow("old")
		}, reason.NoDestination.Because("apps/web-1")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldAndOther, c.given)
			turntest.Says(t, p.Checks.Examine(p.Member("old")).Reason, c.want)
		})
	}
}

func TestTheDearChecksWaitUntilANodeIsExamined(t *testing.T) {
	p := turntest.Play(oldAndOther, func(s *scene) { s.Scaling.Max = 2 })
	old := p.Member("old")
	turntest.Says(t, p.Checks.Found(old).Reason, none)
	p.Checks.Examine(old)
	turntest.Says(t, p.Checks.Found(old).Reason, reason.AtMaximum.Because("maximum size of 2"))
}

func TestAPlanListsEveryBlockerOnce(t *testing.T) {
	p := turntest.Play(oldAndOther, func(s *scene) {
		s.Pod("web-1", "old", turntest.Protected)
		s.Pod("gpu-1", "old", placementtest.On("gpu", "yes"))
		s.Pod("gpu-2", "old", placementtest.On("gpu", "yes"))
		s.Removal("old")
		s.Scaling.Min = 2
	})
	old := p.Member("old")
	all := lo.Map(p.Checks.All(old, p.Checks.Found(old)), func(b blocker.Blocker, _ int) string { return fmt.Sprint(b.Code, " ", lo.FromPtr(b.Pod).Name) })
	turntest.Equal(t, "the blockers", strings.Join(all, ", "), "DoNotDisrupt web-1, NoDestination gpu-1, AtMinimum , NoDestination gpu-2")
}
