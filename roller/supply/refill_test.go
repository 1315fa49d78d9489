package supply_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/news"
	pt "zoneroller/roller/placement/placementtest"
	"zoneroller/roller/supply"
)

const noSurge = "ROLLER_MAX_SURGE=0"

func TestRollWithoutSurgeBorrowsNothing(t *testing.T) {
	s := asg(noSurge)
	if s.terminate(s.old).Decrement {
		t.Error("the termination lowers desired capacity, so the group would launch nothing")
	}
	if calls := s.books.Calls(false); calls.Adds() || s.books.Ledger.Borrowed != 0 || s.books.Excess() != 0 {
		t.Errorf("it calls %+v, has borrowed %d, and would return %d", calls, s.books.Ledger.Borrowed, s.books.Excess())
	}
}

// While there is a refill, no other node goes.
func TestGroupRefillsItself(t *testing.T) {
	for _, c := range []struct {
		rule   string
		then   func(*scene)
		extras string
		fault  reason.Code
	}{
		{"the gap is awaited, however long that takes", func(s *scene) { s.Wait(time.Hour) }, "awaited refilling old-a", ""},
		{"the next instance is taken for the refill", func(s *scene) { s.backfill("new", "a", s.unjoined) }, "booting new refilling old-a", ""},
		{"so is one in another zone", func(s *scene) { s.backfill("new", "c", s.unjoined) }, "booting new refilling old-a", ""},
		{"once usable, it is the group's own", func(s *scene) { s.backfill("new", "a", s.usable) }, "", ""},
		{"it has to have what the pods that are still to move rely on", func(s *scene) {
			s.Disk("data", "b")
			s.Pod("db-0", "old-b", pt.Mounts("data"))
			s.backfill("new", "a", s.usable)
			s.CSINodes[len(s.CSINodes)-1].Spec.Drivers = nil
		}, "booting new refilling old-a", ""},
		{"a bad image costs one node, even of a revision that has worked", func(s *scene) {
			s.books.Boots.Proven = true
			s.backfill("new", "a", s.notReady)
			s.pass(time.Minute)
			s.Wait(15 * time.Minute)
		}, "", reason.NeverUsable},
		{"one that is lost while it boots is awaited again", func(s *scene) {
			lost := s.backfill("new", "a", s.unjoined)
			s.pass(time.Minute)
			lost.State = cloud.Leaving
		}, "awaited refilling old-a", ""},
		{"one that a later revision has overtaken is still awaited", func(s *scene) {
			overtaken := s.backfill("new", "a", s.notReady)
			s.pass(time.Minute)
			s.group.Revision, overtaken.Drift = "v3", "another image"
		}, "booting new refilling old-a", ""},
		{"so is one that is outdated at birth", func(s *scene) {
			s.backfill("new", "a", s.notReady).Drift = "another image"
			s.pass(time.Minute)
		}, "booting new refilling old-a", ""},
		{"a second such halts, or the roll would never end", func(s *scene) {
			first := s.backfill("first", "a", s.outdated)
			s.pass(2 * time.Minute)
			s.terminate(first)
			s.backfill("second", "a", s.outdated)
		}, "booting second refilling first", reason.OutdatedAtBirth},
		{"none is awaited once the owners have shrunk the group", func(s *scene) { s.group.Scaling.Desired-- }, "", ""},
		{"nor once the roll is undone", func(s *scene) { s.books.ForgetRefills() }, "", ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg(noSurge)
			s.terminate(s.old)
			c.then(s)
			s.pass(time.Second)
			if s.expect(t, c.extras); s.seen.Fault.Code != c.fault {
				t.Errorf("the fault is %q, want %q", s.seen.Fault, c.fault)
			}
		})
	}
}

func TestRefillInAnotherZoneIsReported(t *testing.T) {
	for zone, want := range map[string]bool{"a": false, "c": true} {
		s := asg(noSurge)
		s.terminate(s.old)
		s.backfill("new", zone, s.unjoined)
		if s.pass(time.Second); slices.Contains(s.fleet.Events(), news.Event(reason.RefilledElsewhere)) != want {
			t.Errorf("of a refill in %s it tells %v", zone, s.fleet.Events())
		}
	}
}

func TestRefillThatDoesNotComeNamesTheCause(t *testing.T) {
	s := asg(noSurge)
	s.terminate(s.old)
	s.group.Scaling.LaunchFailure = "the reservation is used up"
	s.pass(time.Minute)
	if got := s.books.Coming(s.books.Extras[0], nil); got.Code != reason.NoCapacity || !strings.Contains(got.Message, "the reservation is used up") {
		t.Errorf("it says %s %q", got.Code, got)
	}
}

func TestNodeThatSomeoneElseRemovesInMidStep(t *testing.T) {
	group, nodePool := asg(noSurge), pool(noSurge)
	group.end(group.old, supply.Vanished)
	group.expect(t, "awaited refilling old-a")

	// Whoever deleted the claim may have wanted the pool smaller.
	nodePool.end(nodePool.old, supply.Vanished)
	nodePool.expect(t, "")
}

func TestNodePoolGetsItsClaimOnceTheOldOneIsGone(t *testing.T) {
	s := pool(noSurge)
	s.terminate(s.old)
	if calls := s.books.Calls(false); calls.Adds() {
		t.Errorf("while the old node counts against the limits, it calls %+v", calls)
	}
	s.group.Remove("old-a")
	s.pass(time.Minute)
	if got := zones(s.books.Calls(false)); !slices.Equal(got, []cluster.Zone{"a"}) {
		t.Fatalf("it launches in %v, want a", got)
	}
	if size := s.books.Extras[0].Refills.Size; size.MilliCPU != 4000 {
		t.Errorf("it remembers the old node as %+v", size)
	}
}

func TestNodePoolKeepsTryingToRefill(t *testing.T) {
	launched := supply.Launched{Instances: []cloud.InstanceID{"new"}}
	for _, c := range []struct {
		rule   string
		answer supply.Launched
		then   func(*scene)
		extras string
	}{
		{"a claim that works ends it", launched, func(s *scene) { s.usable("new", "a") }, ""},
		{"a refusal is waited out", supply.Launched{Err: refused(cloud.ErrNoCapacity)}, asItIs, "awaited refilling old-a"},
		{"and then it asks again", supply.Launched{Err: refused(cloud.ErrNoCapacity)}, func(s *scene) { s.Wait(time.Minute) }, "requested refilling old-a"},
		{"a claim that fails is returned, and another awaited", launched,
			func(s *scene) { s.unjoined("new", "a").Failure = "no capacity" }, "faulty new, awaited refilling old-a"},
		{"one that someone deletes is made again", launched, func(s *scene) { s.unjoined("new", "a").State = cloud.Leaving }, "requested refilling old-a"},
		{"a request without an answer outlasts an abort", supply.Launched{Err: context.DeadlineExceeded},
			func(s *scene) { s.books.ForgetRefills() }, "requested refilling old-a"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := pool(noSurge)
			s.terminate(s.old)
			s.group.Remove("old-a")
			s.pass(time.Minute)
			s.answerLaunch(s.books.Calls(false), c.answer)
			c.then(s)
			s.pass(time.Second)
			s.books.Calls(false)
			s.expect(t, c.extras)
		})
	}
}
