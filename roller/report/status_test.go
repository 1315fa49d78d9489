package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/report"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var none reason.Reason

// of reports on "general", once its queue has been examined and has started no step.
func of(p *turntest.Pass) report.Report {
	p.Queue.Start(true, &p.News, func(*fleet.Member) {})
	if to := p.General.Receiver; to != nil {
		p.Room.Share(to, p.Turns.Foreseen(to))
	}
	return report.Make(report.Facts{Turns: p.Turns, Group: p.General, Roll: p.Decision.State, News: &p.News})
}

func oldInA(s *scene) { s.Outdated("old", "a") }

func thorough(s *scene) { s.Thorough = true }

func TestHowAGroupStands(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		state status.GroupState
		why   reason.Reason
	}{
		{"with nothing outdated it is up to date", func(s *scene) { s.Current("n1", "a") }, status.UpToDate, none},
		{"but not while it has a spare", func(s *scene) { s.Borrow(s.Current("spare", "a"), "") }, status.Rolling, none},
		{"a node that can go makes it roll", oldInA, status.Rolling, none},
		{"the soak is part of a roll", func(s *scene) {
			oldInA(s)
			s.Pod("web-1", "old")
			s.Soaking()
		}, status.Rolling, reason.Soaking.Because("ROLLER_SOAK")},
		{"so is the wait for a refill", func(s *scene) { oldInA(s); s.Refill("n0", "a") }, status.Rolling, reason.Refilling.Because("n0")},
		{"until that needs a person, even after the last node", func(s *scene) { s.Refill("n0", "a").Since = s.Ago(time.Hour) }, status.Waiting, reason.Refilling.Because("n0").Fix("can launch")},
		{"a hold makes it wait", func(s *scene) { oldInA(s); s.Mode(orders.Pause) }, status.Waiting, reason.Paused.Because("paused")},
		{"so do its owners' holds, if only those are left", func(s *scene) { oldInA(s); s.Pod("web-1", "old", turntest.Held) }, status.Waiting, reason.OwnerHold.Because("web-1")},
		{"any other blocker blocks it", func(s *scene) { oldInA(s); s.Pod("web-1", "old", turntest.Protected) }, status.Blocked, reason.DoNotDisrupt.Because("web-1")},
		{"as does an outdated instance on standby", func(s *scene) { s.Outdated("old", "a").State = cloud.Standby }, status.Blocked, reason.Standby.Because("instance old").Fix("exit-standby")},
		{"a halt outranks a pause", func(s *scene) {
			oldInA(s)
			s.Mode(orders.Pause)
			s.Fault = reason.NeverUsable.Because("it does not boot")
		}, status.Halted, reason.NeverUsable.Because("does not boot")},
		{"a move halts with its receiver", func(s *scene) { oldInA(s); s.Move().Fault = reason.NeverUsable.Because("it does not boot") }, status.Halted, reason.NeverUsable.Because("does not boot")},
		{"and has moved when it is empty", func(s *scene) { s.Move() }, status.Moved, none},
		{"what only EKS may replace is never up to date", func(s *scene) {
			oldInA(s)
			s.OnlyByOrder, s.Managed, s.Aliases = true, true, []string{"workers"}
		}, status.NotRolled, reason.ManagedElsewhere.Because(`"workers"`).Fix("zoneroller replace --group workers --with")},
		{"nor is such a group while AWS has scheduled the end of an instance", func(s *scene) {
			s.Current("retiring", "a").Event = cloud.Event{Code: "instance-retirement", At: s.Now.Add(time.Hour)}
			s.OnlyByOrder, s.Managed, s.Aliases = true, true, []string{"workers"}
		}, status.NotRolled, reason.ManagedElsewhere.Because("AWS has scheduled instance-retirement").Fix("ROLLER_ASG")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := of(turntest.Play(c.given)).Status
			turntest.Equal(t, "the state", s.State, c.state)
			turntest.Says(t, s.Reason, c.why)
		})
	}
}

func TestEachNodeHasItsRowAndIsCountedInItsZone(t *testing.T) {
	s := of(turntest.Play(func(s *scene) {
		s.Outdated("blocked", "a")
		s.Pod("web-1", "blocked", turntest.Protected)
		s.Outdated("queued", "a")
		s.Outdated("draining", "b")
		s.Step("draining", fleet.Draining)
		s.Current("current", "b")
		s.Borrow(s.Current("spare", "b"), "")
		s.SetBack("spare")
		s.Outdated("standby", "c").State = cloud.Standby
	})).Status
	rows := lo.Map(s.Nodes, func(n status.Node, _ int) string {
		return strings.TrimSpace(fmt.Sprint(n.Name, " is ", n.State, " ", n.Reason.Code))
	})
	turntest.Equal(t, "the rows", strings.Join(rows, ", "),
		"draining is draining, queued is queued, blocked is blocked DoNotDisrupt, spare is blocked DrainTimeout, standby is blocked Standby")
	turntest.Equal(t, "outdated", s.Outdated, 4)
	if want := []status.Zone{{Name: "a", Outdated: 1, Blocked: 1}, {Name: "b", Replacing: 1, Current: 2}, {Name: "c", Blocked: 1}}; !slices.Equal(s.Zones, want) {
		t.Errorf("the zones are %+v, want %+v", s.Zones, want)
	}
}

func TestWhatTheRowOfAStepSays(t *testing.T) {
	booting := reason.Booting.Because("it boots")
	for _, c := range []struct {
		rule  string
		since time.Duration
		given func(*scene)
		state status.NodeState
		want  reason.Reason
	}{
		{"what it waits for", time.Minute, func(*scene) {}, status.NodeState(fleet.Launching), booting},
		{"with a remedy, once that has lasted", 10 * time.Minute, func(*scene) {}, status.NodeState(fleet.Launching), booting.Fix("ROLLER_STALL_TIMEOUT")},
		{"the pause that it stands in", time.Minute, func(s *scene) { s.Mode(orders.Pause) }, status.NodeState(fleet.Launching), reason.Paused.Because("paused").Fix("resume")},
		{"a plan starts nothing", 0, thorough, status.NodeQueued, none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			row := of(turntest.Play(oldInA, c.given, func(s *scene) {
				s.Step("old", fleet.Launching, turntest.Waiting(booting), func(w *fleet.Work) { w.Began, w.Since = s.Ago(c.since), s.Ago(c.since) })
			})).Status.Nodes[0]
			turntest.Equal(t, "the state", row.State, c.state)
			turntest.Says(t, row.Reason, c.want)
			turntest.Equal(t, "it has a remedy", row.Reason.Remedy != "", c.want.Remedy != "")
		})
	}
}

func TestTheNodesThatARemovalByCountIsOffered(t *testing.T) {
	s := of(turntest.Play(func(s *scene) {
		for _, name := range []string{"busy", "calm", "idle", "leaving"} {
			s.Current(name, "a")
		}
		s.Big("web-1", "busy")
		s.Pod("web-2", "calm")
		s.Big("agent-1", "idle", fleettest.OwnedBy("DaemonSet"))
		s.Removal("leaving")
		s.Order(func(o *orders.Order) { o.Pick = 2 })
	})).Status
	turntest.Equal(t, "the emptiest", fmt.Sprint(s.Emptiest), "[idle calm]")
}
