package turn_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn"
	"zoneroller/roller/turn/turntest"
)

var free reason.Reason

// n1About has a step for n1, in a group whose surge holds nothing up.
func n1About(phase fleet.Phase) func(*scene) {
	return func(s *scene) {
		s.Set("ROLLER_MAX_SURGE=3")
		threeOutdated(s)
		s.Step("n1", phase)
	}
}

func TestWhatACordonWaitsFor(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"stateless nodes drain side by side", func(s *scene) {
			s.Pod("web-1", "n1")
			s.Pod("web-2", "n2")
			s.Step("n2", fleet.Draining)
		}, free},
		{"but not beside the canary", func(s *scene) {
			s.Recovery.Soaked = false
			s.Pod("web-1", "n1")
			s.Pod("web-2", "n2")
			s.Step("n2", fleet.Draining)
		}, reason.Queued.Because("node n2 is the canary")},
		{"a quorum has one cordoned node at a time", func(s *scene) {
			s.Member("db-0", "n1")
			s.Member("db-1", "n2")
			s.Step("n2", fleet.Draining)
		}, reason.Queued.Because("has a member on node n2")},
		{"and recovers from one eviction before the next", func(s *scene) {
			s.Member("db-0", "n1")
			s.Member("db-2", "n3")
			s.Step("n2", fleet.Recovering, turntest.Following(s.Evicted(s.Member("db-1", "n2"))))
		}, reason.Queued.Because("yet to recover from the eviction of pod db-1")},
		{"its last member stays until a moved one has lasted", func(s *scene) {
			s.Member("db-0", "n1")
			s.Step("n2", fleet.Recovering, turntest.Following(s.Evicted(s.Member("db-1", "n2"))))
		}, reason.Soaking.Because("pod apps/db-0 is the last")},
		{"the sets of one chart take turns", func(s *scene) {
			chart := func(pod *cluster.Pod) { pod.Labels["app.kubernetes.io/instance"] = "shop" }
			s.Member("db-0", "n1", chart)
			s.Member("cache-0", "n3", chart)
			s.Step("n2", fleet.Recovering, turntest.Following(s.Evicted(s.Member("cache-1", "n2", chart))))
		}, reason.Queued.Because("takes turns with")},
		{"a primary follows a replica that is in flight", func(s *scene) {
			s.Member("db-0", "n1", turntest.Primary)
			s.Member("db-1", "n2")
			s.Step("n2", fleet.Launching)
		}, reason.Queued.Because("a primary goes last, after pod apps/db-1")},
		{"but not one that may be waiting for its slot", func(s *scene) {
			s.Member("db-0", "n1", turntest.Primary)
			s.Member("db-1", "n2")
		}, free},
		{"the roller's own node follows its group", func(s *scene) {
			s.Self = s.Pod("roller-1", "n1").Name
			s.Step("n2", fleet.Launching)
		}, reason.Queued.Because("the roller's own node goes after node n2")},
		{"volumes move in one zone at a time", func(s *scene) {
			s.Member("db-0", "n1")
			s.Member("logs-0", "n2")
			s.Step("n2", fleet.Draining)
		}, reason.Queued.Because("volumes are being moved in b")},
		{"a zone keeps its turn until its pods are back", func(s *scene) {
			s.Member("db-0", "n1")
			s.Step("n2", fleet.Watching, turntest.Following(s.Evicted(s.Member("logs-0", "n2"))))
		}, reason.Queued.Because("volumes are being moved in b")},
		{"within that zone they move together", func(s *scene) {
			s.Outdated("n4", "a")
			s.Member("db-0", "n1")
			s.Member("logs-0", "n4")
			s.Step("n4", fleet.Draining)
		}, free},
		{"a node that waits for a job does not keep the turn", func(s *scene) {
			s.Member("db-0", "n1")
			s.Member("logs-0", "n2")
			s.Step("n2", fleet.Draining, turntest.ForAJob)
		}, free},
		{"a hard spread by host waits for a kept node to go", func(s *scene) {
			s.Pod("web-1", "n1", placementtest.Spread(corev1.LabelHostname))
			s.Pod("web-3", "n3", placementtest.Spread(corev1.LabelHostname))
			s.Step("n2", fleet.Watching)
		}, reason.Queued.Because("node n2 counts as an empty one")},
		{"a slot is free for the next drain only at recovery", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=1")
			s.Step("n2", fleet.Recovering)
		}, reason.Queued.Because("node n2 is still recovering")},
		{"which holds up no node with hurt pods", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=1")
			s.Step("n2", fleet.Recovering)
			s.Hurt(s.Pod("web-1", "n1"))
		}, free},
		{"the cap on drains holds even that one", func(s *scene) {
			s.Settings.MaxDraining = 1
			s.Step("n2", fleet.Draining)
			s.Hurt(s.Pod("web-1", "n1"))
		}, reason.Queued.Because("ROLLER_MAX_DRAINING is 1, and node n2")},
		{"it counts a node of any group that is down", func(s *scene) {
			s.Settings.MaxDraining = 1
			s.Add(s.ASG("other")).Current("sick", "a")
			s.Down("sick")
		}, reason.Queued.Because("node sick is draining or down").Fix("repair or uncordon")},
		{"and lets through one that is down already", func(s *scene) {
			s.Settings.MaxDraining = 1
			s.Step("n2", fleet.Draining)
			s.Down("n1")
		}, free},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(n1About(fleet.Launching), c.given)
			turntest.Says(t, p.Turns.MayCordon(p.Member("n1").Work).Reason, c.want)
		})
	}
}

func TestWhatALaunchWaitsFor(t *testing.T) {
	spent := reason.Queued.Because("has to return a spare instance")
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"nothing, within the surge", func(*scene) {}, free},
		{"a spare counts against the surge", func(s *scene) { s.Borrow(s.Current("spare", "b"), "") }, spent},
		{"unless its return has been set back", func(s *scene) {
			s.Borrow(s.Current("spare", "b"), "")
			s.SetBack("spare")
		}, free},
		{"or it is the overshoot of a raise", func(s *scene) {
			s.Borrow(s.Current("spare", "b"), "")
			s.LaunchesInZone = false
		}, free},
		{"a step that has begun to borrow may go past the surge", func(s *scene) { s.Borrow(s.Current("new", "a"), "n1") }, free},
		{"and waits only for an empty spare that is on its way back", func(s *scene) {
			s.Borrow(s.Current("new", "a"), "n1")
			s.Borrow(s.Current("spare", "b"), "spare")
			s.Step("spare", fleet.Detaching, turntest.Returning)
		}, spent},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(n1About(fleet.Launching), func(s *scene) { s.Set("ROLLER_MAX_SURGE=1") }, c.given)
			turntest.Says(t, p.Turns.MayLaunch(p.Member("n1").Work).Reason, c.want)
		})
	}
}

func TestWhenTheGatesCountAsOpen(t *testing.T) {
	checked := func(ago time.Duration, closed reason.Reason) *turn.Gate {
		return &turn.Gate{Closed: closed, Began: fleettest.Noon.Add(-ago), Ended: fleettest.Noon.Add(-ago)}
	}
	closed, checking := reason.GateClosed.Because("it answered 503"), reason.Queued.Because("being checked")
	for _, c := range []struct {
		rule string
		gate *turn.Gate
		// since is how long ago the check may have begun.
		since time.Duration
		want  reason.Reason
		asks  bool
	}{
		{"without a gate, always", nil, 0, free, false},
		{"after a recent check", checked(9*time.Second, free), time.Hour, free, false},
		{"not after an older one", checked(10*time.Second, free), time.Hour, checking, true},
		{"nor after one that began before the pods were moved", checked(2*time.Second, free), time.Second, checking, true},
		{"a closed gate is not asked again at once", checked(time.Second, closed), time.Hour, closed, false},
		{"and stays closed while it is", checked(time.Minute, closed), time.Hour, closed, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) { s.Gate = c.gate })
			wait := p.Turns.Gates(p.Now.Add(-c.since))
			turntest.Says(t, wait.Reason, c.want)
			turntest.Equal(t, "asks for a check", wait.Gates, c.asks)
		})
	}
}
