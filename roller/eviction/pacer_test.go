package eviction_test

import (
	"slices"
	"testing"
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

func TestBudgetLimitsABatch(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"web-a", "web-b", "web-c", "web-d"} {
		s.pod(name, "old")
	}
	s.budget("web", 4, 2)
	s.sends(0, "web-a web-b")
	s.sends(time.Second, "") // its status does not show them yet
}

func TestLastReadyPodWaitsForItsSibling(t *testing.T) {
	s := newScene(t)
	first := s.pod("web-a", "old")
	s.pod("web-b", "old")
	s.sends(0, "web-a")
	pt.Terminating(first)
	successor := s.pod("web-c", "new", unready)
	if !s.sends(time.Minute, "").Moving {
		t.Error("the drain counts as stalled")
	}
	successor.Ready = true
	s.sends(time.Second, "web-b")
}

func TestLastAvailablePodWaitsForItsSibling(t *testing.T) {
	s := newScene(t)
	s.deployment("web", 2)
	s.ReplicaSets[0].Spec.MinReadySeconds = 600
	first := s.pod("web-a", "old", hashed)
	s.pod("web-b", "old", hashed)
	s.sends(0, "web-a")
	pt.Terminating(first)
	s.pod("web-c", "new", hashed).ReadyChanged = noon.Add(time.Minute)
	if !s.sends(10*time.Minute, "").Moving {
		t.Error("the drain counts as stalled")
	}
	s.sends(time.Minute, "web-b")
}

func TestPodThatIsNotAvailableWaitsForNoSibling(t *testing.T) {
	s := newScene(t)
	s.deployment("web", 2)
	s.ReplicaSets[0].Spec.MinReadySeconds = 600
	s.pod("web-a", "old", hashed).ReadyChanged = noon
	s.pod("web-b", "new", hashed).ReadyChanged = noon
	s.sends(0, "web-a")
}

func TestRefusedMemberStillCountsAsDown(t *testing.T) {
	s := newScene(t)
	s.pod("db-0", "old", member)
	s.pod("db-1", "old", member)
	if peers := s.sends(0, "db-0").Evictions[0].Peers; len(peers) != 1 {
		t.Errorf("%d peers are checked", len(peers))
	}
	s.answer("db-0", byWebhook)
	s.sends(interval, "db-0")
	// It gives way once, and for good.
	s.sends(time.Hour, "db-1")
	s.answer("db-1", byWebhook)
	s.sends(time.Hour, "db-1")
}

func TestVoidEvictionIsForgotten(t *testing.T) {
	s := newScene(t)
	s.pod("web-a", "old")
	s.sends(0, "web-a")
	s.sends(time.Second, "")
	s.answer("web-a", eviction.Answer{Void: true})
	if !s.sends(0, "web-a").Evictions[0].First {
		t.Error("it counts as a repeat")
	}
}

func besideAShutBudget(t *testing.T) *scene {
	s := newScene(t)
	s.pod("web-a", "old")
	s.pod("vault-a", "old")
	s.budget("vault", 1, 0)
	return s
}

func TestShutBudgetHoldsNeighboursForTwoIntervals(t *testing.T) {
	s := besideAShutBudget(t)
	s.sends(0, "vault-a")
	s.answer("vault-a", byBudget)
	if wait := s.sends(2*interval-time.Second, "vault-a").Wait; wait.Code != reason.BudgetSpent || !wait.Until.Equal(noon.Add(2*interval)) {
		t.Errorf("it waits until %s, because %s", wait.Until, wait)
	}
	s.sends(time.Second, "web-a")
}

func TestBudgetThatStayedShutHoldsNeighboursUntilItOpens(t *testing.T) {
	s := besideAShutBudget(t)
	s.stayedShut = [][]string{{"apps/vault"}}
	s.sends(time.Hour, "vault-a")
	s.answer("vault-a", byBudget)
	s.Budgets = nil
	s.sends(time.Minute, "vault-a web-a")
}

func TestBudgetThatStayedShutBesideAnotherProvesNothing(t *testing.T) {
	s := besideAShutBudget(t)
	s.stayedShut = [][]string{{"apps/vault", "apps/web"}}
	s.sends(time.Hour, "vault-a web-a")
}

func TestBudgetIsRememberedOnlyIfNothingElseWasLeft(t *testing.T) {
	s := besideAShutBudget(t)
	pacer, d := s.pass()
	if got := pacer.StayedShut(&d, s.Pods); got != nil {
		t.Errorf("beside a neighbour, it remembers %v", got)
	}
	if got := pacer.StayedShut(&d, s.Pods[1:]); !slices.Equal(got, []string{"apps/vault"}) {
		t.Errorf("alone, it remembers %v", got)
	}
}

func startingFirst(t *testing.T, names ...string) *scene {
	s := newScene(t)
	s.settings.StartFirst = true
	s.deployment("web", int32(len(names)))
	for _, name := range names {
		s.pod(name, "old", hashed)
	}
	s.budget("web", int32(len(names)), 0)
	return s
}

func TestReleasedPodGoesOnceItsSuccessorIsReady(t *testing.T) {
	s := startingFirst(t, "web-a", "web-b")
	s.sends(0, "+web-a")
	s.Pods[0].Release = &cluster.Release{Hash: "1"}
	successor := s.pod("web-c", "new", hashed, unready)
	s.sends(time.Minute, "")
	successor.Ready, s.drain.Trips = true, nil
	if peers := s.sends(time.Minute, "web-a").Evictions[0].Peers; len(peers) != 1 {
		t.Errorf("%d peers are checked", len(peers))
	}
}

func TestReleasedPodStaysIfItsSuccessorRelapses(t *testing.T) {
	s := startingFirst(t, "web-a")
	s.Pods[0].Release = &cluster.Release{Hash: "1"}
	s.pod("web-b", "new", hashed, unready)
	s.sends(0, "")
}

func TestReleaseInDoubtIsNotRepeatedAsAnEviction(t *testing.T) {
	s := startingFirst(t, "web-a")
	s.sends(0, "+web-a")
	s.settings.StartFirst = false
	s.sends(time.Minute, "+web-a")
	s.answer("web-a", byWebhook)
	s.sends(time.Minute, "web-a")
}

func TestRescuedPodThatIsStillDownMovesAgain(t *testing.T) {
	for want, down := range map[string]time.Time{"db-0": noon.Add(-time.Hour), "": {}} {
		s := newScene(t)
		pod := s.pod("db-0", "old", member, unready)
		s.drain.Trips = []*health.Trip{{
			Pod: pod.Name, UID: "earlier", From: "gone", Workload: s.consent().Workloads.ID(pod), Bound: 1, Ready: 1, Down: down,
		}}
		s.sends(0, want)
	}
}
