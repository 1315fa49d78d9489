package supply_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/supply"
)

// scene follows the books of one group from pass to pass. The group has the outdated nodes old-a and old-b, in those zones.
type scene struct {
	*ft.Builder
	group *ft.Group
	old   *ft.Instance
	// steps are posted in every pass.
	steps map[string]fleet.Phase

	// These are of the latest pass.
	fleet *ft.Fleet
	books *supply.Books
	seen  supply.Observed
}

func asg(environment ...string) *scene  { return newScene((*ft.Builder).ASG, environment) }
func pool(environment ...string) *scene { return newScene((*ft.Builder).NodePool, environment) }

func newScene(kind func(*ft.Builder, string) *ft.Group, environment []string) *scene {
	s := &scene{Builder: ft.New(environment...), steps: map[string]fleet.Phase{}}
	s.group = kind(s.Builder, "general")
	s.old = s.group.Outdated("old-a", "a")
	s.group.Outdated("old-b", "b")
	s.books = s.Join().Books(s.group, supply.State{})
	s.pass(0)
	return s
}

func asItIs(*scene) {}

// pass lets time go by, and has the books observe a new reading. What the steps have to enter comes first.
func (s *scene) pass(after time.Duration, first ...func()) {
	s.Wait(after)
	s.group.Retired = s.books.Gone()
	s.fleet = s.Join()
	for _, name := range slices.Sorted(maps.Keys(s.steps)) {
		s.fleet.Begin(name, s.steps[name])
	}
	s.books = s.fleet.Books(s.group, s.books.State)
	for _, enter := range first {
		enter()
	}
	s.seen = s.books.Observe(s.fleet.Fleet)
}

// want has the step of old-a ask for so many instances in its zone, and returns the calls of that pass.
func (s *scene) want(count int) supply.Calls {
	s.steps["old-a"] = fleet.Launching
	s.pass(time.Second)
	s.books.Fill(supply.Want{Zone: "a", Count: count, Like: s.fleet.Member("old-a"), For: "old-a"})
	return s.books.Calls(false)
}

func (s *scene) answer(calls supply.Calls, a supply.Answers) {
	a.Group, a.At = s.group.ID, s.Now
	next, told := supply.Apply(s.books.State, calls, a, s.Settings.StallTimeout)
	s.books.State = next
	s.fleet.News.Tell(told...)
}

func (s *scene) answerLaunch(calls supply.Calls, answer supply.Launched) {
	s.answer(calls, supply.Answers{Launches: map[cloud.Token]supply.Launched{calls.Launches[0].Token: answer}})
}

// launch gets old-a a replacement by a launch into its zone. The next reading shows it as add makes it.
func (s *scene) launch(name string, add func(name, zone string) *ft.Instance) *ft.Instance {
	s.answerLaunch(s.want(1), supply.Launched{Instances: []cloud.InstanceID{cloud.InstanceID(name)}})
	return add(name, "a")
}

// The states in which an instance can appear.
func (s *scene) unjoined(name, zone string) *ft.Instance { return s.group.Launching(name, zone) }
func (s *scene) usable(name, zone string) *ft.Instance   { return s.group.Current(name, zone) }
func (s *scene) outdated(name, zone string) *ft.Instance { return s.group.Outdated(name, zone) }

func (s *scene) notReady(name, zone string) *ft.Instance {
	i := s.usable(name, zone)
	i.Node.Status.Conditions[0].Status = corev1.ConditionFalse
	return i
}

// backfill has the group launch an instance by itself, to reach the desired capacity that it has.
func (s *scene) backfill(name, zone string, add func(name, zone string) *ft.Instance) *ft.Instance {
	s.group.Scaling.Desired--
	return add(name, zone)
}

// end has the next pass find an instance leaving, and its step over.
func (s *scene) end(i *ft.Instance, how supply.Ending) {
	name := string(i.ID)
	goal := s.fleet.Member(name).Goal
	delete(s.steps, name)
	if how != supply.GivenUp {
		i.State = cloud.Leaving
	}
	s.pass(time.Second, func() { s.books.End(s.fleet.Begin(name, fleet.Done, func(w *fleet.Work) { w.Goal = goal }), how) })
}

// terminate takes an instance away as its step does, and returns the call.
func (s *scene) terminate(i *ft.Instance) supply.Termination {
	s.steps[string(i.ID)] = fleet.Terminating
	s.pass(time.Second)
	s.books.Terminate(s.fleet.Member(string(i.ID)).Work)
	calls := s.books.Calls(false)
	if s.answer(calls, supply.Answers{}); calls.Terminations[0].Decrement {
		s.group.Scaling.Desired--
	}
	s.end(i, supply.Terminated)
	return calls.Terminations[0]
}

// expect compares the extras with words such as "booting new for old-a, awaited refilling old-b".
func (s *scene) expect(t *testing.T, want string) {
	t.Helper()
	got := strings.Join(lo.Map(s.books.Extras, func(e *supply.Extra, _ int) string {
		words := strings.TrimSpace(fmt.Sprint(e.Stage, " ", e.Instance))
		switch {
		case e.Refills != nil:
			words += " refilling " + string(e.Refills.Instance)
		case e.For != "":
			words += " for " + string(e.For)
		}
		return words
	}), ", ")
	if got != want {
		t.Errorf("the extras are %q, want %q", got, want)
	}
}

func zones(calls supply.Calls) []cluster.Zone {
	return lo.Map(calls.Launches, func(l supply.Launch, _ int) cluster.Zone { return l.Zone })
}

func refused(precisely error) error { return fmt.Errorf("%w: %w", cloud.ErrRefused, precisely) }
