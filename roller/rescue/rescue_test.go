package rescue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/rescue"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

func onlyInA(s *scene) {
	s.Set("ROLLER_RESCUE_STRANDED=true")
	s.Current("n1", "a")
}

func strandedInB(s *scene) { s.Stranded("db-0", "b") }

func words(o rescue.Outcome) string {
	var all []string
	if o.Want != nil {
		all = append(all, fmt.Sprintf("launch %d in %s for %s", o.Want.Count, o.Want.Zone, o.Want.Rescues))
	}
	if len(o.Keep) > 0 {
		all = append(all, "keep "+turntest.Names(o.Keep))
	}
	if len(o.Over) > 0 {
		all = append(all, fmt.Sprint("over ", o.Over))
	}
	if o.Busy {
		all = append(all, "busy")
	}
	return strings.Join(all, ", ")
}

func follow(state rescue.State, p *turntest.Pass) (rescue.State, string) {
	next, o := rescue.Follow(state, p.Books.Stock, p.Decision, rescue.Find(p.Fleet.Fleet), &p.News)
	return next, words(o)
}

func TestWhenANodeIsLaunchedForAStrandedPod(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"in the zone of its volume", func(*scene) {}, "launch 1 in b for db-0, busy"},
		{"for one pod at a time", func(s *scene) { s.Stranded("logs-0", "c") }, "launch 1 in b for db-0, busy"},
		{"one that cannot be rescued holds up no other", func(s *scene) {
			s.Stranded("logs-0", "c")
			s.Short("b", time.Hour)
		}, "launch 1 in c for logs-0, busy"},
		{"outside the windows too", (*scene).CloseWindow, "launch 1 in b for db-0, busy"},
		{"only on a fresh reading", func(s *scene) { s.Fresh = false }, "busy"},
		{"never by default", func(s *scene) { s.Set() }, ""},
		{"not in a pause", func(s *scene) { s.Mode(orders.Pause) }, ""},
		{"not in a managed node group that was found by tag", func(s *scene) { s.OnlyByOrder = true }, ""},
		{"not for a pod that a step is seeing to", func(s *scene) {
			s.Pods = nil
			s.Outdated("drained", "b").Node.Spec.Unschedulable = true
			s.Step("drained", fleet.Draining, turntest.Following(s.Evicted(s.Member("logs-0", "drained"))))
			s.Pod("logs-0", "", placementtest.Mounts("logs-0"), fleettest.OwnedBy("StatefulSet")).UID = "successor"
		}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, got := follow(nil, turntest.Play(onlyInA, strandedInB, c.given))
			turntest.Equal(t, "it wants", got, c.want)
		})
	}
}

func TestAFindingSaysWhyItsPodCannotBeRescued(t *testing.T) {
	p := turntest.Play(onlyInA, strandedInB, func(s *scene) { s.Scaling.Max = 1 })
	found := rescue.Find(p.Fleet.Fleet)
	_, o := rescue.Follow(nil, p.Books.Stock, p.Decision, found, &p.News)
	turntest.Equal(t, "it wants", words(o), "")
	turntest.Says(t, found[0].Reason, reason.VolumeZone.Because("apps/db-0").Fix("it cannot be rescued: asg/general has a maximum size of 1"))
}

// useless is a node that was launched for the pod that long ago, and that the pod has not been given.
func useless(age time.Duration) func(*scene) {
	return func(s *scene) {
		strandedInB(s)
		extra := s.Borrow(s.Current("new", "b"), "")
		extra.Rescues, extra.Since = "db-0", s.Ago(age)
	}
}

func TestWhatBecomesOfTheNode(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"it is waited for while it boots", func(s *scene) {
			strandedInB(s)
			s.Borrow(s.Launching("new", "b"), "").Rescues = "db-0"
		}, "busy"},
		{"the group keeps it once the pod runs there", func(s *scene) {
			s.Borrow(s.Current("new", "b"), "").Rescues = "db-0"
			s.Member("db-0", "new")
		}, "keep new, over [db-0]"},
		{"it is freed when the pod is deleted", func(s *scene) { s.Borrow(s.Launching("new", "b"), "").Rescues = "db-0" }, "over [db-0]"},
		{"and on an abort", func(s *scene) {
			useless(time.Minute)(s)
			s.Mode(orders.Abort)
		}, "over [db-0]"},
		{"the pod has the ready timeout to land", useless(14 * time.Minute), "busy"},
		{"and no longer", useless(15 * time.Minute), "over [db-0]"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, got := follow(nil, turntest.Play(onlyInA, c.given))
			turntest.Equal(t, "it wants", got, c.want)
		})
	}
}

func TestAPodThatANodeDidNotHelpWaitsLongerEachTime(t *testing.T) {
	var state rescue.State
	for _, wait := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour} {
		p := turntest.Play(onlyInA, useless(time.Hour))
		state, _ = follow(state, p)
		turntest.Equal(t, "the wait", state["db-0"].Until.Sub(p.Now), wait)
	}
	_, got := follow(state, turntest.Play(onlyInA, strandedInB))
	turntest.Equal(t, "meanwhile it wants", got, "")
	state, _ = follow(state, turntest.Play(onlyInA))
	turntest.Equal(t, "pods remembered once it has gone", len(state), 0)
}
