package turn_test

import (
	"testing"
	"time"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn"
	"zoneroller/roller/turn/turntest"
)

func TestWhichNodesStart(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"a tenth of a small group is one node", func(*scene) {}, "n1"},
		{"the surge says how many", func(s *scene) { s.Set("ROLLER_MAX_SURGE=2") }, "n1 n2"},
		{"one goes alone until the revision has booted", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.Unproven = true
		}, "n1"},
		{"a move asks that of its receiver's revision", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.Move().Unproven = true
		}, "n1"},
		{"a step in flight takes a slot", func(s *scene) { s.Step("n1", fleet.Draining) }, ""},
		{"one that waits for a job holds up no other", func(s *scene) { s.Step("n1", fleet.Draining, turntest.ForAJob) }, "n2"},
		{"nor does a blocked node", func(s *scene) { s.Pod("web-1", "n1", turntest.Protected) }, "n2"},
		{"nothing is launched for a node that its owners hold", func(s *scene) { s.Pod("web-1", "n1", turntest.Held) }, "n2"},
		{"a spare takes a slot, and the node in its zone gets it", func(s *scene) { s.Borrow(s.Current("spare", "c"), "") }, "n3"},
		{"a node waits while the steps ahead hold what the maximum leaves", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.Step("n1", fleet.Draining)
			s.Borrow(s.Current("new", "a"), "n1")
			s.Scaling.Max = 4
		}, ""},
		{"removals stop at the minimum", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.Removal("n1", "n2", "n3")
			s.Scaling.Min = 1
		}, "n1 n2"},
		{"a slot goes to a node that need not wait for the quorum in flight", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=2")
			s.Member("db-0", "n1")
			s.Member("db-1", "n2")
		}, "n1 n3"},
		{"a paused group starts nothing", func(s *scene) { s.Mode(orders.Pause) }, ""},
		{"an aborted one still replaces a bad node that has hurt pods", func(s *scene) {
			s.Mode(orders.Abort)
			s.Roll.From = "v0"
			s.Joined("n2", 10*time.Minute)
			s.Hurt(s.Pod("web-1", "n2"))
		}, "n2"},

		{"the canary has stateless pods, and no stateful one", func(s *scene) {
			s.Recovery.Soaked = false
			s.Member("db-0", "n1")
			s.Pod("web-1", "n3")
		}, "n3"},
		{"an empty node need not wait for the canary, and one with pods does", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.Recovery.Soaked = false
			s.Pod("web-1", "n1")
			s.Pod("web-2", "n2")
		}, "n1 n3"},

		{"the nearest deadline gets the only slot", func(s *scene) {
			s.Due("n2", 2*day)
			s.Due("n3", day)
		}, "n3"},
		{"a deadline outranks the choice of a good canary", func(s *scene) {
			s.Recovery.Soaked = false
			s.Pod("web-1", "n1")
			s.Member("db-0", "n2")
			s.Due("n2", day)
		}, "n2"},
		{"a window holds a deadline that is over two hours away", func(s *scene) {
			s.CloseWindow()
			s.Due("n2", 2*time.Hour+time.Minute)
		}, ""},
		{"it yields to a nearer one, for that node alone", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3")
			s.CloseWindow()
			s.Due("n2", 2*time.Hour-time.Minute)
		}, "n2"},
		{"so does a priority", func(s *scene) {
			first := s.Add(s.ASG("first"))
			first.Outdated("f1", "a")
			first.Overrides["priority"] = "1"
			s.Due("n2", time.Hour)
		}, "n2"},
		{"so does an owner's hold", func(s *scene) {
			s.Pod("web-1", "n2", turntest.Held)
			s.Due("n2", time.Hour)
		}, "n2"},
		{"consent does not", func(s *scene) {
			s.Pod("web-1", "n2", turntest.Protected)
			s.Due("n2", time.Hour)
		}, "n1"},
		{"nor does approval", func(s *scene) {
			s.Set("ROLLER_APPROVAL=manual")
			s.Due("n2", time.Hour)
		}, ""},
		{"nor a gate", func(s *scene) {
			s.CloseGate()
			s.Due("n2", time.Hour)
		}, ""},
		{"nor a pause", func(s *scene) {
			s.Mode(orders.Pause)
			s.Due("n2", time.Hour)
		}, ""},
		{"a primary with a far deadline lets its replica go first", func(s *scene) {
			s.Member("db-0", "n1", turntest.Primary)
			s.Member("db-1", "n3")
			s.Due("n1", day)
		}, "n3"},
		{"with a near one it does not", func(s *scene) {
			s.Member("db-0", "n1", turntest.Primary)
			s.Member("db-1", "n3")
			s.Due("n1", time.Hour)
		}, "n1"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "started", turntest.Play(threeOutdated, c.given).Start(), c.want)
		})
	}
}

func TestWhyTheQueueStands(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
		// rolling keeps the guards up.
		rolling bool
	}{
		{"a closed gate holds it, and the guards can go", (*scene).CloseGate, reason.GateClosed.Because("closed"), false},
		{"a check of the gates is over in a moment, so the guards stay", func(s *scene) { s.Gate = &turn.Gate{} }, reason.Reason{}, true},
		{"so is the pause after a failed call", func(s *scene) { s.Failure.RetryAt = s.Now.Add(time.Second) }, reason.Reason{}, true},
		{"and a short back-off of every zone", func(s *scene) {
			s.Short("a", time.Minute)
			s.Short("b", time.Minute)
			s.Short("c", time.Minute)
		}, reason.Reason{}, true},
		{"the soak holds nodes with pods", func(s *scene) {
			s.Soaking()
			s.Pod("web-1", "n1")
			s.Pod("web-2", "n2")
			s.Pod("web-3", "n3")
		}, reason.Soaking.Because("ROLLER_SOAK"), false},
		{"hurt pods go back before the good nodes are taken", func(s *scene) {
			s.Current("bad", "a")
			s.Step("bad", fleet.Draining, turntest.TakingBack(s.Pod("web-1", "bad").UID))
		}, reason.Recovering.Because("the hurt pods of node bad go back first"), false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(threeOutdated, c.given)
			turntest.Equal(t, "started", p.Start(), "")
			turntest.Says(t, p.Queue.Waiting, c.want)
			turntest.Equal(t, "rolling", p.Turns.Rolling(p.General), c.rolling)
		})
	}
}

// A reason that came and went with each check would rewrite the status each time.
func TestANodeStaysBehindTheCanaryWhileTheGatesAreChecked(t *testing.T) {
	p := turntest.Play(threeOutdated, func(s *scene) {
		s.Set("ROLLER_MAX_SURGE=3")
		s.Recovery.Soaked, s.Gate = false, &turn.Gate{}
		s.Pod("web-1", "n1")
		s.Pod("web-2", "n2")
		s.Step("n1", fleet.Draining)
	})
	turntest.Equal(t, "started", p.Start(), "")
	turntest.Says(t, p.Queue.Behind[p.General.Instance("n2")], reason.Queued.Because("node n1 is the canary"))
}

func TestAGroupWhoseNodesAreAllBlocked(t *testing.T) {
	twoHeld := func(s *scene) {
		s.Pod("web-1", "n1", turntest.Held)
		s.Pod("web-2", "n2", turntest.Held)
	}
	for _, c := range []struct {
		rule   string
		given  func(*scene)
		want   reason.Reason
		goesOn bool
	}{
		{"one node that can go is enough to go on", func(*scene) {}, reason.Reason{}, true},
		{"a node in flight means that not all are blocked", func(s *scene) { s.Step("n3", fleet.Draining) }, reason.Reason{}, false},
		{"owners' holds are told when there is nothing else", func(s *scene) { s.Pod("web-3", "n3", turntest.Held) }, reason.OwnerHold.Because("web-1"), false},
		{"a blocker that will not pass is told before them", func(s *scene) { s.Pod("web-3", "n3", turntest.Protected) }, reason.DoNotDisrupt.Because("web-3"), false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			q := turntest.Play(threeOutdated, twoHeld, c.given).Queue
			turntest.Says(t, q.AllBlocked(), c.want)
			turntest.Equal(t, "a node will start", q.GoesOn(), c.goesOn)
		})
	}
}

func TestThePassWakesWhenAnOwnersHoldEnds(t *testing.T) {
	p := turntest.Play(func(s *scene) {
		s.Outdated("old", "a")
		s.Pod("web-1", "old", turntest.Held)
	})
	p.Start()
	turntest.Equal(t, "wakes in", p.News.Wake(p.Now, time.Time{}).Sub(p.Now), 3*day)
}

func TestWhatAPlanMakesRoomForInAReceiver(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"every node that will move", func(*scene) {}, "n1 n2 n3"},
		{"not one that is blocked", func(s *scene) { s.Pod("web-1", "n2", turntest.Protected) }, "n1 n3"},
		{"not one that is removed", func(s *scene) { s.Removal("n2") }, "n1 n3"},
		{"the service looks no further than its steps", func(s *scene) { s.Thorough = false }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(threeOutdated, func(s *scene) { s.Move(); s.Thorough = true }, c.given)
			turntest.Equal(t, "foreseen", turntest.Names(p.Turns.Foreseen(p.General.Receiver)), c.want)
		})
	}
}
