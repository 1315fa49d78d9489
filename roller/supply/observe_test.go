package supply_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

func TestWhatBecomesOfAReplacement(t *testing.T) {
	for _, c := range []struct {
		rule   string
		given  func(*scene)
		after  time.Duration
		extras string
		fault  reason.Code
	}{
		{"it is usable once its node is", func(s *scene) { s.launch("new", s.usable) }, time.Minute, "usable new for old-a", ""},
		{"it has the ready timeout for that", func(s *scene) { s.launch("new", s.notReady) }, 15*time.Minute - time.Second, "booting new for old-a", ""},
		{"then it is returned, and the revision halts", func(s *scene) { s.launch("new", s.notReady) }, 15 * time.Minute, "faulty new", reason.NeverUsable},
		{"but only on a fresh reading", func(s *scene) { s.launch("new", s.notReady); s.group.Fresh = false }, time.Hour, "booting new for old-a", ""},
		{"one that is outdated at birth is returned", func(s *scene) { s.launch("new", s.outdated) }, time.Minute, "faulty new", ""},
		{"and a second halts", func(s *scene) {
			s.launch("new", s.outdated)
			s.pass(time.Minute)
			s.launch("next", s.outdated)
		}, time.Minute, "faulty new, faulty next", reason.OutdatedAtBirth},
		{"one that a later revision has overtaken is a spare", func(s *scene) { s.launch("new", s.outdated); s.group.Revision = "v3" }, time.Minute, "booting new", ""},
		{"unless pods are moving to it", func(s *scene) {
			s.launch("new", s.outdated)
			s.group.Revision, s.steps["old-a"] = "v3", fleet.Draining
		}, time.Minute, "booting new for old-a", ""},
		{"one whose step is gone is a spare", func(s *scene) { s.launch("new", s.usable); delete(s.steps, "old-a") }, time.Minute, "usable new", ""},
		{"the group launches again for one that it loses", func(s *scene) { s.launch("new", s.unjoined).State = cloud.Leaving }, time.Minute, "awaited for old-a", ""},
		{"a reading that may be older than the launch loses nothing", func(s *scene) { s.launch("new", s.unjoined); s.group.Remove("new") },
			time.Minute, "booting new for old-a", ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg()
			c.given(s)
			s.pass(c.after)
			if s.expect(t, c.extras); s.seen.Fault.Code != c.fault {
				t.Errorf("the fault is %q, want %q", s.seen.Fault, c.fault)
			}
		})
	}
}

func TestKubeletThatIsTooNewHaltsAtOnce(t *testing.T) {
	s := asg()
	s.launch("new", s.usable).Node.Status.NodeInfo.KubeletVersion = "v1.34.0"
	s.pass(time.Minute, func() { s.books.APIServer = version.MustParse("v1.33.0") })
	if s.expect(t, "faulty new"); s.seen.Fault.Code != reason.KubeletTooNew {
		t.Errorf("the fault is %q", s.seen.Fault)
	}
}

func TestNodeThatTheGroupLaunchedProvesTheRevision(t *testing.T) {
	s := asg()
	s.notReady("sick", "c")
	if s.pass(time.Minute); s.books.Boots.Proven {
		t.Error("one that is not Ready has proved it")
	}
	s.usable("well", "c")
	if s.pass(time.Minute); !s.books.Boots.Proven {
		t.Error("a usable one has not")
	}
}

// The group has one node in a, one in b and none in c, and a raise has been made for a.
func TestWhereARaiseLands(t *testing.T) {
	for _, c := range []struct {
		rule, zone, extras string
		given              func(*scene)
		shortage           reason.Code
	}{
		{"in the right zone it is the replacement", "a", "booting new for old-a", asItIs, ""},
		{"in an emptier zone it is a spare", "c", "booting new", asItIs, ""},
		{"in a fuller zone it shows that the right one has no capacity", "b", "booting new", func(s *scene) { s.outdated("other", "b") }, reason.NoCapacity},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg(byRaises)
			c.given(s)
			s.answer(s.want(1), supply.Answers{})
			s.unjoined("new", c.zone)
			s.pass(time.Second)
			if s.expect(t, c.extras); s.books.Shortage("a").Code != c.shortage {
				t.Errorf("the shortage in a is %q, want %q", s.books.Shortage("a"), c.shortage)
			}
		})
	}
}

func TestStepIsToldWhenItsReplacementIsTakenAway(t *testing.T) {
	for _, c := range []struct {
		rule  string
		scene *scene
		story func(*scene)
		says  string
	}{
		{"by a reset of desired capacity", asg(byRaises), func(s *scene) { s.answer(s.want(1), supply.Answers{}) }, "add desired_capacity to ignore_changes"},
		{"by an owner who wants a larger group", asg(), func(s *scene) {
			s.launch("new", s.usable)
			s.pass(2 * time.Minute)
			s.group.Scaling.Desired = 5
			s.pass(2 * time.Minute)
		}, "wants its replacement for itself"},
		{"by the deletion of its claim", pool(), func(s *scene) { s.launch("new", s.unjoined); s.group.Remove("new") }, "replacement new is gone"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := c.scene
			c.story(s)
			s.pass(2 * time.Minute)
			s.expect(t, "")
			if losses := s.seen.Losses; len(losses) != 1 || losses[0].Step.Instance != "old-a" || !strings.Contains(losses[0].Why.String(), c.says) {
				t.Errorf("the losses are %+v, want one of old-a that says %q", losses, c.says)
			}
		})
	}
}

func TestTerminatedInstanceIsRememberedWhileItsNodeLingers(t *testing.T) {
	s := asg()
	s.terminate(s.old)
	if s.pass(time.Hour); len(s.books.Retired) != 1 {
		t.Errorf("beside its node, it remembers %v", s.books.Retired)
	}
	s.group.Remove("old-a")
	if s.pass(time.Second); len(s.books.Retired) != 0 {
		t.Errorf("without its node, it remembers %v", s.books.Retired)
	}
}
