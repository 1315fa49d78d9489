package turn_test

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

func withoutSurge(s *scene) { s.Set("ROLLER_MAX_SURGE=0") }

func TestWhichNodeStartsWithoutASurge(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"one goes, although the group is at its maximum", func(s *scene) { s.Scaling.Max = 3 }, "n1"},
		{"or at its minimum, since nothing is decremented", func(s *scene) { s.Scaling.Min = 3 }, "n1"},
		{"the next waits for it", func(s *scene) { s.Step("n1", fleet.Draining) }, ""},
		{"however slow it is", func(s *scene) { s.Step("n1", fleet.Draining, turntest.ForAJob) }, ""},
		{"and then for the node that takes its place", func(s *scene) { s.Refill("n0", "a") }, ""},
		{"in a NodePool too", func(s *scene) {
			s.AsNodePool()
			s.Refill("n0", "a")
		}, ""},
		{"whatever deadline presses", func(s *scene) {
			s.Refill("n0", "a")
			s.Due("n1", time.Minute)
		}, ""},
		{"a group that lacks an instance for any other reason loses no more", func(s *scene) { s.Scaling.Desired++ }, ""},
		{"a node whose pods have no room holds up no other", func(s *scene) {
			s.Big("web-1", "n1")
			s.Big("web-2", "n2")
			s.Pod("api-1", "n3", placementtest.CPU(600))
			s.Pod("api-2", "n3", placementtest.CPU(600))
		}, "n3"},
		{"the only node in the zone of a volume stays", func(s *scene) { s.Member("db-0", "n1") }, "n2"},
		{"even if no pod mounts that now", func(s *scene) { s.IdleDisk("archive", "a") }, "n2"},
		{"with a neighbour there it goes", func(s *scene) {
			s.Member("db-0", "n1")
			s.Current("neighbour", "a")
		}, "n1"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "started", turntest.Play(withoutSurge, threeOutdated, c.given).Start(), c.want)
		})
	}
}

func TestTheWaitForARefill(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"it names the instance that went, and needs nobody", func(s *scene) { s.Refill("n0", "a") },
			reason.Refilling.Because("until instance n0 is made up for: a replacement is being launched in a")},
		{"it says how far the new one has got", func(s *scene) {
			s.Borrow(s.Launching("new", "a"), "").Refills = &supply.Gap{Instance: "n0"}
		}, reason.Refilling.Because("replacement new in a has not joined")},
		{"it passes on why the group cannot launch", func(s *scene) {
			s.Refill("n0", "a")
			s.Scaling.LaunchFailure = "InsufficientInstanceCapacity"
		}, reason.Refilling.Because("InsufficientInstanceCapacity").Fix("keeps trying")},
		{"after the ready timeout it asks for a person, and goes on waiting", func(s *scene) {
			s.Refill("n0", "a").Since = s.Ago(15 * time.Minute)
		}, reason.Refilling.Because("n0").Fix("see whether asg/general can launch")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(withoutSurge, threeOutdated, c.given)
			turntest.Equal(t, "started", p.Start(), "")
			turntest.Says(t, p.Queue.Waiting, c.want)
			turntest.Equal(t, "it needs a person", p.Queue.Waiting.Remedy != "", c.want.Remedy != "")
		})
	}
}
