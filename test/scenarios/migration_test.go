package scenarios

import (
	"strconv"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

var _ = add("check-delay", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.Env["ROLLER_CHECK_DELAY"] = "20"
	for interval, want := range map[string]int{"": 30, "60s": 10} {
		w.Env["ROLLER_INTERVAL"] = interval
		r := w.Start()
		w.Sleep(w.AWhile())
		requests := recordRequests(w)
		w.Sleep(10 * time.Minute)
		reads := lo.CountBy(*requests, func(r world.Request) bool { return r.Action == "DescribeAutoScalingGroups" })
		w.Expect(reads >= want-1 && reads <= want+1, "with ROLLER_INTERVAL=%q, ten minutes take %d reads, not %d", interval, want, reads)
		r.Stop()
	}
})

var _ = add("without-draining", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DRAIN"] = "false"
	w.WaiveDraining()
	g := small(w)
	w.MaxUnavailable("db", "0")
	w.Deployment("cache", 1, world.EmptyDir("scratch"))
	expectReplacedFirst(w, g)
	w.Begin()
	w.Finish()
	w.Expect(len(w.Moves) == 0 && w.AWS.Launched == 3, "three nodes are replaced without an eviction")
})

// expectReplacedFirst holds each termination to a replacement that is in service in the same zone.
func expectReplacedFirst(w *world.World, g *world.Group) {
	w.OnTermination(func(old *account.Instance, _ account.Actor) {
		replaced := lo.SomeBy(g.Current(), func(i *account.Instance) bool { return i.Zone == old.Zone && i.State == account.InService })
		w.Expect(replaced || !old.Outdated(), "%s goes only once its replacement is in service", old.ID)
	})
}

// leftInMidRoll is a group as aws-asg-roller leaves it after raising desired capacity.
func leftInMidRoll(w *world.World) *world.Group {
	g := small(w)
	w.Settle()
	g.Release()
	g.Tags["aws-asg-roller/OriginalDesired"] = strconv.Itoa(g.Desired)
	g.Grow(a)
	w.Settle()
	return g
}

var _ = add("adopts-a-roll-from-the-tag", embeddedOnly|crashed, func(w *world.World) {
	w.Env["ROLLER_ORIGINAL_DESIRED_ON_TAG"] = "true"
	g := leftInMidRoll(w)
	g.Want.Desired = 3
	w.Start()
	w.Finish()
	w.Expect(w.AWS.Launched == 2, "the surplus instance serves as a replacement, so 2 are launched and not %d", w.AWS.Launched)
})

// The tag stays, and by the next roll an autoscaler may have made it look like a roll in progress.
var _ = add("adopts-from-the-tag-only-once", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_ORIGINAL_DESIRED_ON_TAG"] = "true"
	g := leftInMidRoll(w)
	g.Want.Desired = 3
	r := w.Start()
	w.Finish()
	r.Stop()
	g.Release()
	g.Grow(b)
	r.Start()
	w.Finish()
	w.Expect(g.Desired == 4, "the autoscaler's instance stays")
})

var _ = add("ignores-the-tag-unless-asked", embeddedOnly, func(w *world.World) {
	g := leftInMidRoll(w)
	w.Start()
	w.Finish()
	w.Expect(g.Desired == 4, "the surplus stays")
})

func withoutKubernetes(w *world.World, raises bool) {
	w.Env["ROLLER_KUBERNETES"] = "false"
	delete(w.Env, "ROLLER_LEADER_ELECT")
	g := w.Group("general", abc...)
	g.LaunchConfiguration = raises
	expectReplacedFirst(w, g)
	requests := recordRequests(w)
	w.Settle()
	g.Release()
	expectWords(w, succeeds(w, "plan"), "3 outdated, 0 blocked", g.Instances[0].ID)
	w.Start()
	w.Finish()
	w.Expect(g.InZone(a) == 1 && g.InZone(b) == 1 && g.InZone(c) == 1, "each zone has its instance")
	w.Expect(raises || w.AWS.Launched == 3, "three instances are launched, not %d", w.AWS.Launched)
	expectNoRequest(w, requests, "request to Kubernetes", func(r world.Request) bool { return !r.AWS })
}

var _ = add("without-kubernetes", embeddedOnly|crashed, func(w *world.World) { withoutKubernetes(w, false) })

var _ = add("without-kubernetes-by-raising", embeddedOnly|crashed, func(w *world.World) { withoutKubernetes(w, true) })
