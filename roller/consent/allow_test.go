package consent_test

import (
	"cmp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	ft "zoneroller/roller/fleet/fleettest"
	pt "zoneroller/roller/placement/placementtest"
)

// allowing returns the rules after "zoneroller allow NODE".
func (s *scene) allowing(node types.NodeName) *consent.Rules {
	rules := s.consent()
	rules.Allowed = map[types.NodeName]orders.Allowance{node: {Node: node, By: "admin", Reason: "CVE-2026-1"}}
	return rules
}

// keeps is the first thing that keeps the pod on its node.
func keeps(rules *consent.Rules, pod *cluster.Pod) reason.Code {
	_, held := rules.Held([]*cluster.Pod{pod}, noon)
	return cmp.Or(rules.Objection(pod), rules.MustStay(pod), held.Reason, rules.Sealed(pod), rules.TwoBudgets(pod)).Code
}

func emptyDir(name string) pt.Option {
	return func(p *cluster.Pod) { p.EmptyDirs = []cluster.EmptyDir{{Name: name}} }
}

func TestWhatAnOperatorCanAllow(t *testing.T) {
	for _, c := range []struct {
		rule    string
		shape   shape
		without reason.Code
		givesUp string
	}{
		{"data in an emptyDir", shape{emptyDir("ledger")}, reason.LocalData, "the emptyDir ledger of pod apps/web-a"},
		{"a pod that nothing recreates", shape{bare}, reason.NoController, "pod apps/web-a, which nothing recreates"},
		{"a running job", shape{ft.OwnedBy("Job")}, reason.JobsRunning, "the unfinished work of pod apps/web-a"},
		{"do-not-disrupt", shape{annotated(cluster.DoNotDisrupt, "true")}, reason.DoNotDisrupt, cluster.DoNotDisrupt},
		{"safe-to-evict false", shape{annotated(cluster.SafeToEvict, "false")}, reason.DoNotDisrupt, cluster.SafeToEvict + "=false"},
		{"its owners' hold", shape{annotated(cluster.HoldUntil, "2030-01-01")}, reason.OwnerHold, "hold-until=2030-01-01"},
		{"a quorum with a member down", shape{member}, reason.MemberDown, "pod apps/web-b"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t)
			pod := s.pod("web-a", "old", c.shape...)
			s.pod("web-b", "new", append(c.shape, unready)...)
			if got := keeps(s.allowing("new"), pod); got != c.without {
				t.Errorf("with consent for another node, it is kept by %q, want %q", got, c.without)
			}
			rules := s.allowing("old")
			losses := rules.Losses(pod)
			if got := keeps(rules, pod); got != "" || len(losses) != 1 {
				t.Fatalf("with consent it is kept by %q, and gives up %+v", got, losses)
			}
			if got := losses[0].Discard(); !strings.Contains(got.What, c.givesUp) || got.By != "admin" || !strings.Contains(got.Rule, "CVE-2026-1") || got.Scratch {
				t.Errorf("the history gets %+v, want who, why and %q", got, c.givesUp)
			}
		})
	}
}

func TestWhatNoOperatorCanAllow(t *testing.T) {
	for _, c := range []struct {
		rule  string
		shape shape
		given func(*scene)
		want  reason.Code
	}{
		{"a budget that never opens", shape{hashed}, func(s *scene) { s.settings.StartFirst = false; s.deployment(1); s.budget(1, 0) }, reason.BudgetNeverOpen},
		{"two budgets over one pod", nil, func(s *scene) { s.budget(3, 1); s.budget(3, 1); s.Budgets[1].Name = "other" }, reason.TwoBudgets},
		{"a missing destination", shape{pinned, pt.Mounts("disk")}, func(s *scene) { s.Disk("disk", "a") }, reason.NoDestination},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t)
			c.given(s)
			pod := s.pod("web-a", "old", c.shape...)
			if got := keeps(s.allowing("old"), pod); got != c.want {
				t.Errorf("it is kept by %q, want %q", got, c.want)
			}
		})
	}
}

func TestOperatorIsNotNamedForWhatARuleCovers(t *testing.T) {
	s := shipped(t, "ROLLER_DISPOSABLE_VOLUMES=+thumbnails")
	pod := s.pod("web-a", "old", emptyDir("thumbnails"))
	if got := s.allowing("old").Losses(pod); len(got) != 1 || got[0].Discard().By != "" || !got[0].Scratch {
		t.Errorf("it gives up %+v", got)
	}
}
