package spare_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/setback"
	"zoneroller/roller/spare"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var fates = map[supply.Fate]string{
	0: "move", supply.Return: "return", supply.Reclaim: "reclaim", supply.Needed: "need", supply.Exchange: "exchange", supply.Keep: "keep", supply.Grow: "grow by",
}

// books carries each choice out before the next is made, and lists them.
type books struct {
	*turntest.Pass
	acts []string
}

func (b *books) do(act spare.Act) {
	what := "what is borrowed"
	if b.Books.Decide(act.Verdict); act.Member != nil {
		what = string(act.Member.ID)
	}
	if b.acts = append(b.acts, fmt.Sprint(fates[act.Fate], " ", what)); act.Goal.Holds() {
		b.Begin(what, fleet.Launching, func(w *fleet.Work) { w.Goal = act.Goal })
	}
}

func (b *books) facts(f spare.Facts) spare.Facts {
	f.Turns, f.Group, f.Roll, f.News = b.Turns, b.General, b.Decision.State, &b.News
	return f
}

func (b *books) String() string { return strings.Join(b.acts, ", ") }

// fullNode has no room for a big pod, and cannot go itself.
func fullNode(s *scene) {
	s.Current("own", "a")
	s.Big("api-1", "own", turntest.Protected)
}

func aSpare(s *scene) *supply.Extra { return s.Borrow(s.Current("spare", "a"), "") }

// needed has had a pod for a minute that fits nowhere else.
func needed(s *scene) {
	aSpare(s).NeededSince = s.Ago(time.Minute)
	s.Big("web-1", "spare")
}

func TestWhatBecomesOfASpare(t *testing.T) {
	raising := func(s *scene) {
		s.LaunchesInZone = false
		s.Outdated("old", "b")
		s.Step("old", fleet.Launching)
	}
	for _, c := range []struct {
		rule    string
		given   func(*scene)
		facts   spare.Facts
		want    string
		blocked reason.Reason
	}{
		{rule: "an empty one is returned", given: func(s *scene) { aSpare(s) }, want: "return spare"},
		{rule: "so is one whose pods fit elsewhere", given: func(s *scene) { aSpare(s); s.Pod("web-1", "spare") }, want: "return spare"},
		{rule: "an abort does not stop that", given: func(s *scene) { aSpare(s); s.Mode(orders.Abort) }, want: "return spare"},
		{rule: "a pause does", given: func(s *scene) { aSpare(s); s.Mode(orders.Pause) }},
		{rule: "one that is about to join is returned once it has", given: func(s *scene) { s.Borrow(s.Launching("spare", "a"), "") }},
		{rule: "a faulty one is not waited for", given: func(s *scene) { s.Borrow(s.Launching("spare", "a"), "").Stage = supply.Faulty }, want: "return spare"},
		{rule: "hurt pods that are on their way back may count on it", given: func(s *scene) {
			aSpare(s)
			s.Outdated("bad", "a")
			s.Pod("web-1", "bad")
			s.Step("bad", fleet.Draining, func(w *fleet.Work) { w.Goal = fleet.Goal{Then: fleet.Stay} })
		}},
		{rule: "a trial holds on to its instance", given: func(s *scene) { aSpare(s) }, facts: spare.Facts{Trying: true}},
		{rule: "what a raise put in another zone stays while the roll goes on", given: func(s *scene) { aSpare(s); raising(s) }},
		{rule: "unless it is outdated", given: func(s *scene) { s.Borrow(s.Outdated("spare", "a"), ""); raising(s) }, want: "return spare"},
		{rule: "one whose return has failed waits out its setback", given: func(s *scene) { aSpare(s); s.SetBack("spare") },
			blocked: reason.DrainTimeout.Because("timed out")},

		{rule: "one whose pod has no room is not given up at once", given: func(s *scene) { aSpare(s); s.Big("web-1", "spare") }, want: "need spare"},
		{rule: "after a minute the group keeps it", given: needed, want: "need spare, grow by spare"},
		{rule: "not while a step in flight could still free it", given: func(s *scene) {
			needed(s)
			s.Outdated("old", "b")
			s.Step("old", fleet.Draining)
		}, want: "need spare", blocked: reason.NoDestination.Because("apps/web-1")},
		{rule: "a stateful pod is never restarted only to return one", given: func(s *scene) {
			aSpare(s).NeededSince = s.Ago(time.Minute)
			s.Member("db-0", "spare")
		}, want: "need spare, grow by spare"},
		{rule: "nor is a Pending pod's last chance taken away", given: func(s *scene) {
			s.Borrow(s.Current("spare", "b"), "")
			s.Stranded("db-0", "b")
		}, want: "need spare"},
		{rule: "a drain that has failed twice is not tried again", given: func(s *scene) {
			aSpare(s).NeededSince = s.Ago(time.Minute)
			s.Pod("web-1", "spare")
			s.SetBack("spare", func(last *setback.Setback) { last.Count = 2 })
		}, want: "need spare, grow by spare"},
		{rule: "the group does not grow if another node can go in its place", given: func(s *scene) {
			aSpare(s).NeededSince = s.Ago(time.Minute)
			s.Member("db-0", "spare")
			s.Current("empty", "a")
		}, want: "need spare, exchange spare"},
		{rule: "in a NodePool that is one which it has gained in this roll", given: func(s *scene) {
			s.AsNodePool()
			aSpare(s).NeededSince = s.Ago(time.Minute)
			s.Member("db-0", "spare")
			s.Roll.Started = s.Ago(time.Hour)
			s.Current("earlier", "a")
			s.Current("gained", "a")
			s.Joined("gained", 30*time.Minute)
		}, want: "need spare, exchange spare, return gained"},

		{rule: "a receiver holds on to an empty one while pods are moving in", given: func(s *scene) {
			aSpare(s)
			giver(s)
			s.Step("old", fleet.Draining)
		}},
		{rule: "and keeps one with pods for the rest of the move", given: func(s *scene) {
			aSpare(s)
			s.Pod("web-1", "spare")
			giver(s)
		}, want: "keep spare"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := &books{Pass: turntest.Play(fullNode, c.given)}
			blocked := spare.Return(spare.State{}, b.facts(c.facts), b.do)
			turntest.Equal(t, "the choices", b.String(), c.want)
			turntest.Says(t, blocked[b.Member("spare")], c.blocked)
		})
	}
}

// giver moves its pods to "general".
func giver(s *scene) {
	blue := s.Add(s.ASG("blue"))
	blue.Current("old", "b")
	blue.MoveTo(s.Group.Group)
}

func TestZonesAreEvenedOutWithADrain(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"a node of the fullest zone moves", func(*scene) {}, "move n1"},
		{"not one that a volume ties there", func(s *scene) { s.Member("db-0", "n1") }, "move n2"},
		{"nor one that is blocked", func(s *scene) { s.Pod("web-1", "n1", turntest.Protected) }, "move n2"},
		{"none while the emptiest zone has no capacity", func(s *scene) { s.Short("c", time.Hour) }, ""},
		{"none at the maximum", func(s *scene) { s.Scaling.Max = 3 }, ""},
		{"none before the outdated nodes have gone, which may do it", func(s *scene) { s.Outdated("old", "a") }, ""},
		{"one that is blocked is not waited for", func(s *scene) {
			s.Outdated("old", "a")
			s.Pod("web-1", "old", turntest.Protected)
		}, "move n1"},
		{"none after a removal", func(s *scene) { s.Roll.Removed = 1 }, ""},
		{"none without a surge", func(s *scene) { s.Set("ROLLER_MAX_SURGE=0") }, ""},
		{"none after an abort", func(s *scene) { s.Mode(orders.Abort) }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := &books{Pass: turntest.Play(func(s *scene) {
				s.Current("n1", "a")
				s.Current("n2", "a")
				s.Current("n3", "b")
			}, c.given)}
			spare.Return(spare.State{}, b.facts(spare.Facts{Uneven: true}), b.do)
			turntest.Equal(t, "the choices", b.String(), c.want)
		})
	}
}
