package step_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/news"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

// scene has the outdated node "old" in the zone a, with its step.
type scene struct {
	*turntest.Scene
	step step.Step
}

// outcome is what one decision comes to.
type outcome struct {
	// phase is the next, or empty if the step stays in its own.
	phase fleet.Phase
	// wants is what the other parts are to do, as wants words it.
	wants string
	waits reason.Reason
	// tells is part of what is reported.
	tells string
}

type rule struct {
	name  string
	given func(*scene)
	want  outcome
}

type decider func(step.Step, step.Site, *turntest.Pass) (step.Step, step.Outcome)

func advance(s step.Step, site step.Site, p *turntest.Pass) (step.Step, step.Outcome) {
	if to := p.General.Receiver; to != nil {
		p.Room.Share(to, nil)
	}
	return step.Advance(s, step.Facts{Site: site, Turns: p.Turns, Watched: fleettest.Yesterday})
}

// play has a step that has just reached the phase make one decision. Its node is cordoned if the phase says so.
func play(phase fleet.Phase, decide decider, given ...func(*scene)) (step.Step, step.Outcome, *turntest.Pass) {
	s := &scene{Scene: turntest.New()}
	s.Outdated("old", "a").Node.Spec.Unschedulable = phase.Cordons()
	s.step = step.Step{Instance: "old", Node: "old", Zone: "a", Phase: phase, Began: s.Now, Since: s.Now}
	if phase.Cordons() {
		s.step.Drain.Cordoned = s.Now
	}
	for _, add := range given {
		add(s)
	}
	s.Steps(func(f *fleettest.Fleet) {
		g := f.Of(s.Group.Group)
		if old := g.Instance("old"); !s.step.Goal.Holds() {
			s.step.Goal = lo.Ternary(old != nil && old.Outdated(), lo.FromPtr(old).Goal, replace)
		}
		f.Post(g, s.step.Work())
	})
	p := s.Pass()
	p.News = news.News{}
	next, o := decide(s.step, step.Site{Work: p.General.Step("old"), Stocks: p.Stocks, News: &p.News}, p)
	return next, o, p
}

var (
	replace = fleet.Goal{Why: "outdated", Source: fleet.Itself, Then: fleet.Repay}
	goBack  = fleet.Goal{Why: "spare", Then: fleet.Repay}
)

func check(t *testing.T, phase fleet.Phase, decide decider, base func(*scene), rules []rule) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			next, o, p := play(phase, decide, base, r.given)
			turntest.Equal(t, "the phase", next.Phase, cmp.Or(r.want.phase, phase))
			turntest.Equal(t, "it wants", wants(o), r.want.wants)
			turntest.Says(t, next.Waits, r.want.waits)
			if told := told(p); !strings.Contains(told, r.want.tells) {
				t.Errorf("it tells %q, which lacks %q", told, r.want.tells)
			}
		})
	}
}

func told(p *turntest.Pass) string {
	return strings.Join(lo.Map(p.News.Told, func(t news.Transition, _ int) string { return t.Message }), "; ")
}

func wants(o step.Outcome) string {
	var all []string
	if o.Want != nil {
		all = append(all, fmt.Sprintf("%d in %s", o.Want.Count, o.Want.Zone))
	}
	for _, e := range o.Evictions {
		all = append(all, e.String())
	}
	for word, wanted := range map[string]bool{
		"cordon": o.Cordons, "soak": o.Tries, "terminate": o.Terminate, "set back for " + reason.Span(o.Failure.First): o.Failure.Reason.Holds(),
		"give up": o.Ending == supply.GivenUp, "vanished": o.Ending == supply.Vanished, "terminated": o.Ending == supply.Terminated,
	} {
		if wanted {
			all = append(all, word)
		}
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func nothing(*scene) {}

// replacement adds a usable one.
func (s *scene) replacement() *supply.Extra { return s.Borrow(s.Current("new", "a"), "old") }

// blockedFor says how long the step has been at its obstacle.
func (s *scene) blockedFor(long time.Duration) { s.step.BlockedSince = s.Ago(long) }

// withoutNode makes "old" an instance that has not joined.
func (s *scene) withoutNode() {
	s.Remove("old")
	s.Scaling.Desired--
	old := s.Launching("old", "a")
	old.Revision, old.Drift, s.step.Node = fleettest.OldRevision, "its revision is v1", ""
}

// asSpare makes the step the return of "old".
func (s *scene) asSpare() {
	s.step.Goal = goBack
	s.Book(&supply.Extra{Stage: supply.Usable, Instance: "old", For: "old", Zone: "a"})
}

// evicted has a pod of "old" gone, and its successor on a node, or Pending without one.
func (s *scene) evicted(node string, options ...placementtest.Option) {
	s.step.Drain.Trips = append(s.step.Drain.Trips, s.Evicted(s.Pod("api-1", "old")))
	s.Pod("api-2", node, options...).CreationTimestamp.Time = s.Ago(5 * time.Second)
}
