package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// packed is a group whose every node has a pod that leaves no room for another of its size.
func packed(w *world.World, name string, nodes int) *world.Group {
	g := w.Group(name, slices.Repeat(abc, nodes)[:nodes]...)
	w.Deployment("web", nodes, world.CPU("3"))
	w.Limits.Unschedulable = 10 * time.Minute
	w.Settle()
	return g
}

func protectedIn(g *world.Group) int {
	return lo.CountBy(g.Live(), func(i *account.Instance) bool { return i.Protected })
}

// burstBehindAStaleRead has new pods take the replacements, and the autoscaler write a size from before their launch.
func burstBehindAStaleRead(pods int, prepare func(*world.World, *world.ClusterAutoscaler)) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_MAX_SURGE"] = "3"
		g := packed(w, "general", 6)
		g.Max, g.MayGrow, g.Most = 40, true, 40
		scaler := g.ClusterAutoscaler()
		scaler.Cache = time.Hour // its last read comes just before the surge, which shows the same as its first
		prepare(w, scaler)
		w.Begin()
		w.Await("the surge is launched", func() bool { return g.Desired >= 9 })
		w.Deployment("burst", pods, world.CPU("3"))
		w.Await("the autoscaler writes", func() bool { return scaler.Writes > 0 })
		w.After(time.Minute, func() { scaler.Cache = time.Minute })
		w.Finish()
		w.Expect(!w.Logged("Terraform"), "nothing is blamed on Terraform")
		w.Expect(scaler.Repeats || g.Desired <= 6+pods+3, "the group ends within a surge of what its pods need, not at %d", g.Desired)
	}
}

var _ = lo.Times(3, func(n int) scenario {
	return add(fmt.Sprint("burst-behind-a-stale-read-", n+1), embeddedOnly, burstBehindAStaleRead(n+1, func(*world.World, *world.ClusterAutoscaler) {}))
})

// New instances are not protected from birth here, so a launch beside the surplus would be scaled in.
var _ = add("burst-without-protection-at-launch", embeddedOnly,
	burstBehindAStaleRead(2, func(w *world.World, _ *world.ClusterAutoscaler) { w.DenyAWS(updateRight) }))

var _ = add("burst-beside-raises", embeddedOnly, burstBehindAStaleRead(2, func(w *world.World, _ *world.ClusterAutoscaler) {
	w.Env["ROLLER_LAUNCH_INSTANCES"] = "false"
	w.DenyAWS(updateRight)
}))

var _ = add("autoscaler-repeats-its-write", embeddedOnly,
	burstBehindAStaleRead(1, func(_ *world.World, scaler *world.ClusterAutoscaler) { scaler.Repeats = true }))

// Each step needs a second instance, and the maximum leaves room for none. Neither may wait for the other.
var _ = add("steps-that-all-need-a-launch", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "2"
	g := packed(w, "general", 6)
	g.Max, g.MayGrow = 8, true
	w.Begin()
	w.Await("the surge is launched", func() bool { return g.Desired == 8 && len(g.Outdated()) < 6 })
	w.Deployment("burst", 2, world.CPU("3"))
	awaitAdvice(w, "AtMaximum")
	w.Clean()
	g.Limit(g.Min, 12)
	w.Finish()
})

// The nodes boot so fast that the move ends before the autoscaler has read the successor again.
func staleWriteAfterAMove(eks bool) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_MAX_SURGE"] = "4"
		blue := packed(w, "blue", 4)
		w.Env["ROLLER_DEREGISTER_DELAY"], w.Env["ROLLER_SOAK"], w.Timing.Boot = "0s", "0s", 25*time.Second
		w.Timing.Driver, w.Timing.PodStart, w.Timing.PodStop = time.Second, time.Second, time.Second
		green := successorOf(w, blue, a)
		w.Deployment("base", 1, world.CPU("3500m"), world.On("green"))
		if w.Settle(); eks {
			managed(w, blue, green)
			w.Env["ROLLER_LAUNCH_INSTANCES"] = "false"
		}
		scaler := green.ClusterAutoscaler()
		scaler.Cache, green.MayGrow, green.Most = time.Hour, true, 12
		blue.Tag(replaceWith, lo.Ternary(eks, "green-ng", "green"))
		blue.Empties()
		w.Start()
		w.Await("the last node is launched", func() bool { return green.Desired >= 5 })
		w.Sleep(65 * time.Second)
		w.Expect(len(blue.Live()) == 0, "the move has ended")
		w.Deployment("large", 1, world.CPU("3"), world.On("green"))
		w.Await("the autoscaler writes", func() bool { return scaler.Writes > 0 })
		w.Expect(green.Desired == 2, "its write is stale")
		scaler.Cache = time.Minute
		green.Want.Desired = 6
		w.Finish()
		w.Expect(w.MovesOf("web") == 4 && green.Desired == 6, "each pod moves once, not %d times in all, to %d nodes", w.MovesOf("web"), green.Desired)
	}
}

var (
	_ = add("stale-write-after-a-move", embeddedOnly, staleWriteAfterAMove(false))
	_ = add("stale-write-after-a-managed-move", embeddedOnly, staleWriteAfterAMove(true))
)

func removedBeforeJoining(patience time.Duration, launches int) func(*world.World) {
	return func(w *world.World) {
		g := packed(w, "general", 3)
		g.ClusterAutoscaler().Provision = patience
		g.Release().Broken = true
		w.Start()
		awaitAdvice(w, "NeverUsable")
		w.Clean()
		expectLaunchCount(w, launches)
		w.Expect(!w.Logged("Terraform"), "nothing is blamed on Terraform")
	}
}

var (
	_ = add("autoscaler-removes-what-never-joins", embeddedOnly, removedBeforeJoining(5*time.Minute, 3))
	_ = add("autoscaler-removes-it-just-in-time", embeddedOnly, removedBeforeJoining(14*time.Minute, 1))
)

// The owners' maximum is what keeps the autoscaler from launching a node for each of the pods.
var _ = add("autoscaler-under-a-raised-maximum", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"], w.Env["ROLLER_MAX_SURGE"] = "true", "2"
	g := w.Group("general", a, a, b, b, c, c)
	g.Suspended["AZRebalance"] = true // the autoscaler's scale-down pays no heed to zones
	g.Max, g.MayGrow, w.Limits.Unschedulable = 6, true, 10*time.Minute
	w.Deployment("web", 6)
	scaler := g.ClusterAutoscaler()
	w.Begin()
	w.Await("the surge is launched", func() bool { return g.Desired == 8 })
	w.Deployment("batch", 20, world.CPU("3"))
	w.Want("batch", 0)
	w.Expect(!w.Until(time.Hour, func() bool { return g.Max > 8 }), "the maximum is raised by one surge at most")
	w.Expect(w.Rolled() || advised(w, "AtMaximum") || advised(w, "NoDestination"), "the roll ends, or says why not")
	scaleDeployment(w, "batch", 0)
	scaler.Unneeded, g.Min, g.Want.Min = time.Minute, 6, 6
	w.Await("the maximum is put back", func() bool { return w.Rolled() && g.Max == 6 })
})

var _ = add("scale-down-beside-a-job", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"], w.Env["ROLLER_SOAK"] = "2", "0s"
	g := w.Group("general", a, a, b, b, c, c)
	g.Suspended["AZRebalance"] = true
	w.Job("report", 55*time.Minute)
	w.Deployment("web", 1)
	w.Begin()
	w.Await("only the job's node is left", func() bool { return len(g.Outdated()) == 1 && len(w.Cordoned()) == 1 })
	g.ClusterAutoscaler().Unneeded = 5 * time.Minute
	w.Sleep(15 * time.Minute)
	w.Expect(len(g.Outdated()) == 1 && len(g.Live()) <= 3, "the job's node and its replacement stay, and the idle ones go, which leaves %d", len(g.Live()))
	w.Want("report", 0)
	w.Finish()
})

// The autoscaler removes each refill with a decrement, well before the ready timeout.
var _ = add("autoscaler-removes-a-refill-that-never-joins", embeddedOnly, func(w *world.World) {
	g := atItsLimit(w, a, a, b, b, c, c)
	w.Deployment("web", 3)
	w.Settle()
	g.ClusterAutoscaler().Provision = 5 * time.Minute
	g.Release().Broken = true
	w.Start()
	w.Says("RollHalted", "NeverUsable")
	w.Expect(len(g.Outdated()) == 5, "the image costs one node, but %d are left", len(g.Outdated()))
})
