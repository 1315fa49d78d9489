package trial_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
	"zoneroller/roller/turn/turntest"
)

type scene = turntest.Scene

var none reason.Reason

func order(id cloud.TrialID) func(*scene) {
	return func(s *scene) { s.Order(func(o *orders.Order) { o.Trial = id }) }
}

// follow takes a trial one pass further, in a group whose fullest zone is b and whose emptiest is c.
func follow(state trial.State, given func(*scene)) (trial.State, *supply.Want) {
	p := turntest.Play(order("first"), func(s *scene) {
		s.Current("n1", "a")
		s.Current("n2", "b")
		s.Current("n3", "b")
	}, given)
	facts := trial.Facts{Stock: p.Books.Stock, Hold: p.Decision.Standing.Reason, Rolling: p.Turns.Rolling(p.General), Owes: p.Books.Owes()}
	return trial.Follow(state, facts, &p.News)
}

func rolling(s *scene) {
	s.Outdated("old", "a")
	s.Step("old", fleet.Launching)
}

func TestHowATrialBegins(t *testing.T) {
	for _, c := range []struct {
		rule     string
		given    func(*scene)
		stage    trial.Stage
		launches cluster.Zone
		failure  reason.Reason
	}{
		{"it launches in the fullest zone, where the group would not", func(*scene) {}, trial.Launching, "b", none},
		{"a raise lands in the emptiest", func(s *scene) { s.LaunchesInZone = false }, trial.Launching, "c", none},
		{"it waits for a fresh reading", func(s *scene) { s.Fresh = false }, trial.Launching, "", none},
		{"without an order there is none", order(""), "", "", none},
		{"at the maximum it ends at once", func(s *scene) { s.Scaling.Max = 3 }, trial.Ended, "", reason.AtMaximum.Because("maximum size of 3")},
		{"and where no zone is known", func(s *scene) { s.Zones = []cluster.Zone{} }, trial.Ended, "", reason.ZoneNotAllowed.Because("no zone is known")},
		{"a paused group has none", func(s *scene) { s.Mode(orders.Pause) }, trial.Returning, "", reason.Paused.Because("paused")},
		{"nor one that is being rolled", rolling, trial.Returning, "", reason.Queued.Because("is being rolled")},
		{"nor one that has something to give back", func(s *scene) { s.Borrow(s.Current("spare", "a"), "") }, trial.Returning, "", reason.Queued.Because("is being rolled")},
		{"nor a managed one that was found by tag", func(s *scene) { s.OnlyByOrder = true }, trial.Returning, "", reason.ManagedElsewhere.Because("found by tag")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			next, want := follow(trial.State{}, c.given)
			turntest.Equal(t, "the stage", next.Stage, c.stage)
			turntest.Equal(t, "it launches in", lo.FromPtr(want).Zone, c.launches)
			turntest.Says(t, next.Failure, c.failure)
		})
	}
}

func TestTheVerdictOfATrial(t *testing.T) {
	for _, c := range []struct {
		rule string
		// had is the instance that the trial has seen so far.
		had     cloud.InstanceID
		given   func(*scene)
		stage   trial.Stage
		failure reason.Reason
	}{
		{"there is none while its instance boots", "", func(s *scene) { s.Borrow(s.Launching("new", "b"), "") }, trial.Launching, none},
		{"a usable node passes, and is returned", "new", func(s *scene) { s.Borrow(s.Current("new", "b"), "") }, trial.Returning, none},
		{"one that never became usable fails", "new", func(s *scene) { s.Borrow(s.Launching("new", "b"), "").Stage = supply.Faulty },
			trial.Returning, reason.NeverUsable.Because("it has not joined the cluster")},
		{"so does one that was removed first", "new", func(s *scene) { s.Borrow(s.Current("another", "b"), "") },
			trial.Returning, reason.NeverUsable.Because("instance new was removed")},
		{"a launch that was refused", "", func(*scene) {}, trial.Returning, reason.LaunchFailed.Because("no instance for the trial in b")},
		{"for want of capacity", "", func(s *scene) { s.Short("b", time.Minute) }, trial.Returning, reason.NoCapacity.Because("in b")},
		{"a raise has the ready timeout to bring an instance", "", func(s *scene) { s.Book(&supply.Extra{Stage: supply.Awaited, Zone: "b"}) }, trial.Launching, none},
		{"and then fails in AWS's words", "", func(s *scene) {
			s.Book(&supply.Extra{Stage: supply.Awaited, Zone: "b"}).Since = s.Ago(15 * time.Minute)
			s.Scaling.LaunchFailure = "VcpuLimitExceeded"
		}, trial.Returning, reason.NoCapacity.Because("VcpuLimitExceeded")},
		{"an order that is taken back calls it off", "new", func(s *scene) {
			s.Borrow(s.Launching("new", "b"), "")
			order("")(s)
		}, trial.Returning, reason.Aborted.Because("called off")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			next, want := follow(trial.State{Order: "first", Stage: trial.Launching, Zone: "b", Instance: c.had}, c.given)
			turntest.Equal(t, "the stage", next.Stage, c.stage)
			turntest.Says(t, next.Failure, c.failure)
			turntest.Equal(t, "it has passed", !next.Usable.IsZero(), c.stage == trial.Returning && !c.failure.Holds())
			turntest.Equal(t, "a second launch", want, nil)
		})
	}
}

func TestHowATrialEnds(t *testing.T) {
	spare := func(s *scene) { s.Borrow(s.Current("new", "b"), "") }
	for _, c := range []struct {
		rule  string
		from  trial.Stage
		given func(*scene)
		want  string
	}{
		{"not before its instance is returned", trial.Returning, spare, "first returning"},
		{"once it is", trial.Returning, func(*scene) {}, "first ended"},
		{"or a roll has taken it over", trial.Returning, func(s *scene) { spare(s); rolling(s) }, "first ended"},
		{"an order is followed once", trial.Ended, func(*scene) {}, "first ended"},
		{"and forgotten with the order", trial.Ended, order(""), " "},
		{"another order begins another trial", trial.Ended, order("second"), "second launching"},
		{"but not before the first has given back", trial.Returning, func(s *scene) { spare(s); order("second")(s) }, "first returning"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			next, _ := follow(trial.State{Order: "first", Stage: c.from, Zone: "b"}, c.given)
			turntest.Equal(t, "the trial", fmt.Sprint(next.Order, " ", next.Stage), c.want)
		})
	}
}

func TestTheFirstFindingOnAnAssumptionStands(t *testing.T) {
	launch := func(findings ...cloud.Finding) map[cloud.Token]supply.Launched {
		return map[cloud.Token]supply.Launched{"token": {Findings: findings}}
	}
	first, repeat, other := cloud.Finding{Assumption: "zone", Seen: "at first"}, cloud.Finding{Assumption: "zone", Seen: "again"}, cloud.Finding{Assumption: "token"}
	got := trial.State{}.Note(launch(first)).Note(launch(repeat, other)).Findings
	if want := []cloud.Finding{first, other}; !slices.Equal(got, want) {
		t.Errorf("the findings are %v, want %v", got, want)
	}
}
