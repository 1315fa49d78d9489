package roll_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
)

func (s *scene) start() {
	s.open()
	s.states[s.blue] = roll.Start(s.states[s.blue], s.stock(s.blue), &s.fleet.News)
}

// finish ends the steps of these nodes, each after five minutes.
func (s *scene) finish(nodes ...string) {
	for _, name := range nodes {
		s.Wait(5 * time.Minute)
		s.open()
		goal := s.fleet.Member(name).Goal
		s.states[s.blue] = s.states[s.blue].Terminated(goal, s.Now)
		s.blue.Remove(name)
		if s.blue.Scaling.Desired--; goal.Launches() {
			lo.Ternary(goal.Moves(), s.green, s.blue).Current("new-"+name, "a")
		}
		s.close(roll.Outlook{Owes: true})
	}
}

// close makes a whole pass, and returns what blue has to tell at its end.
func (s *scene) close(o roll.Outlook, edits ...func()) []news.Transition {
	s.open()
	for _, edit := range edits {
		edit()
	}
	var n news.News
	o.Stock, o.Verdict = s.stock(s.blue), lo.CoalesceOrEmpty(o.Verdict, &recovery.Verdict{})
	s.states[s.blue] = roll.Close(s.states[s.blue], o, &n)
	return n.Told
}

func removal(s *scene) {
	s.one.Drift, s.two.Drift, s.Orders.Remove = "", "", map[types.UID]types.NodeName{"one": "one"}
}

func TestStartIsAnnouncedOnce(t *testing.T) {
	for want, given := range map[string]func(*scene){
		"rolling asg/blue to v2: 2 outdated nodes":                asItIs,
		"moving the pods of asg/blue to asg/green: 2 nodes to go": move,
		"removing 1 node from asg/blue":                           removal,
	} {
		s := newScene()
		given(s)
		if s.start(); len(s.fleet.News.History) != 1 || s.fleet.News.History[0].Message != want {
			t.Errorf("the history gets %+v, want %q", s.fleet.News.History, want)
		}
		if s.start(); len(s.fleet.Events()) > 0 {
			t.Errorf("the second step tells %v", s.fleet.Events())
		}
	}
}

func TestWhenARollEnds(t *testing.T) {
	for _, c := range []struct {
		rule     string
		finished []string
		owes     bool
		halt     reason.Code
		open     bool
	}{
		{"once nothing is left to do or to undo", []string{"one", "two"}, false, "", false},
		{"not while a node is outdated", []string{"one"}, false, "", true},
		{"not while something is borrowed", []string{"one", "two"}, true, "", true},
		{"not while it is halted for harm", []string{"one", "two"}, false, reason.NotRecovered, true},
		{"any other halt ends with it", []string{"one", "two"}, false, reason.NeverUsable, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.start()
			s.finish(c.finished...)
			s.halt(s.blue, c.halt)
			told := s.close(roll.Outlook{Owes: c.owes})
			if got := s.states[s.blue]; got.Open != c.open || (len(told) == 0) != c.open || !c.open && got.Halt != nil || got.Latest.Replaced != len(c.finished) {
				t.Errorf("the state is %+v, and it tells %v", got, told)
			}
		})
	}
}

func TestSummarySaysWhatWasDone(t *testing.T) {
	both := func(s *scene) { s.finish("one", "two") }
	for _, c := range []struct {
		rule        string
		given, then func(*scene)
		event       news.Event
		want        string
	}{
		{"a roll", asItIs, both, news.RollFinished, "asg/blue is up to date at v2: 2 nodes replaced in 10m0s"},
		{"a move", move, both, news.RollFinished, "the pods of asg/blue have moved to asg/green, which has 2 nodes: 2 nodes removed in 10m0s"},
		{"a removal", removal, func(s *scene) { s.finish("one") }, news.RollFinished,
			"asg/blue is left with 1 node: 1 node removed in 5m0s; desired capacity was 2 and is 1"},
		{"a move that was called off is no success", move, func(s *scene) {
			s.finish("one")
			s.two.Drift = ""
			s.blue.Order((*orders.Order).CancelMove)
		}, news.MoveCancelled, "the move of asg/blue to asg/green was called off, and asg/blue still has 1 node"},
		{"a group with an outdated instance on standby is not up to date", asItIs, func(s *scene) { s.finish("one"); s.two.State = cloud.Standby },
			news.RollFinished, "asg/blue still has 1 outdated instance on standby"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			s.start()
			c.then(s)
			if told := s.close(roll.Outlook{}); len(told) != 1 || told[0].Event != c.event || !strings.HasPrefix(told[0].Message, c.want) {
				t.Errorf("it tells %+v, want %s %q", told, c.event, c.want)
			}
		})
	}
}

func TestSummaryWarnsOfGrowthAndNamesDowntime(t *testing.T) {
	s := newScene()
	s.start()
	s.finish("one", "two")
	verdict := &recovery.Verdict{State: recovery.State{Downtimes: []recovery.Downtime{{Pod: "apps/db-0", Took: 42 * time.Second}}}}
	got := lo.FirstOrEmpty(s.close(roll.Outlook{Verdict: verdict}, func() { s.stock(s.blue).Kept = 1 }))
	if got.Reason.Code != reason.GroupGrew || !strings.Contains(got.Message, "it keeps 1 more node") || !strings.Contains(got.Message, "apps/db-0 42s") {
		t.Errorf("it tells %+v", got)
	}
}

// A pass is made every five minutes, and the stall timeout is ten.
func TestBlockedRollIsAnnounced(t *testing.T) {
	terminate := func(goal fleet.Goal) func(*scene) {
		return func(s *scene) { s.states[s.blue] = s.states[s.blue].Terminated(goal, s.Now) }
	}
	for _, c := range []struct {
		rule    string
		blocker reason.Code
		at15    func(*scene)
		minutes []int
	}{
		{"once, after the stall timeout", reason.LocalData, asItIs, []int{10}},
		{"and again if a node has been replaced since", reason.LocalData, terminate(fleet.Goal{Source: fleet.Itself, Then: fleet.Repay}), []int{10, 25}},
		{"the return of a spare is no such progress", reason.LocalData, terminate(fleet.Goal{Then: fleet.Repay}), []int{10}},
		{"a wait for the owners of pods is no block", reason.OwnerHold, asItIs, nil},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			var minutes []int
			for minute := 0; minute <= 60; minute += 5 {
				if minute == 15 {
					c.at15(s)
				}
				if lo.FirstOrEmpty(s.close(roll.Outlook{Blocked: c.blocker.Because("no")})).Event == news.RollBlocked {
					minutes = append(minutes, minute)
				}
				s.Wait(5 * time.Minute)
			}
			if !slices.Equal(minutes, c.minutes) {
				t.Errorf("it is announced at the minutes %v, want %v", minutes, c.minutes)
			}
		})
	}
}
