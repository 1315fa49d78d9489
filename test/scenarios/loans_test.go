package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// The reset takes the replacement with it, so the next instance is the lost node's backfill and no loan.
var _ = add("reset-and-a-lost-node", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 3)
	roller := w.Begin()
	replacement := awaitReplacement(w, g)
	w.Sleep(100 * time.Millisecond)
	roller.Kill()
	g.ResetDesired()
	w.Lose(replacement)
	w.Lose(g.Outdated()[2])
	w.Sleep(w.AWhile())
	w.Start()
	w.Finish()
})

// After the reset the group has one instance too many, so the replacement stands in for the lost node.
var _ = add("recalled-loan-fills-a-vacancy", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 3)
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Await("it is protected", func() bool { return replacement.Protected })
	g.ResetDesired()
	w.Sleep(w.Beat)
	w.Lose(g.Outdated()[2])
	w.Finish()
})

// neededSpare pauses a roll, and gives its replacement a pod that fits nowhere else.
func neededSpare(w *world.World, g *world.Group) *account.Instance {
	w.Deployment("ingress", 1, world.HostPort(443))
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Command("pause", "general")
	w.Await("it joins", func() bool { return kube.Nodes.Named(w, replacement.Node) != nil })
	w.Deployment("gateway", 1, world.HostPort(443))
	w.Await("it has the pod", w.Healthy)
	return replacement
}

// Dropping the protection of an instance that desired capacity does not cover would have it scaled in with its pod.
var _ = add("needed-spare-after-a-reset", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	g.MayGrow = true
	replacement := neededSpare(w, g)
	g.ResetDesired()
	w.Command("abort", "general")
	w.Says("keeps the borrowed")
	w.Sleep(w.AWhile())
	w.Expect(replacement.Alive() && g.Desired == 2, "the group covers the spare, where its desired capacity is %d", g.Desired)
})

// spareBesideABoot ends a roll with a needed spare, while an autoscaler's instance boots.
func spareBesideABoot(w *world.World, joinsIn time.Duration) {
	w.Env["ROLLER_READY_TIMEOUT"] = "5m"
	g := zonalGroup(w, "general")
	neededSpare(w, g)
	w.Timing.Boot = joinsIn
	awaitPendingPod(w)
	g.Scale(1)
	w.Sleep(w.AWhile())
	w.Command("abort", "general")
	w.Sleep(8 * time.Minute)
	w.Expect(g.Desired == 2 && w.Healthy(), "the loan is returned, where desired capacity is %d", g.Desired)
	w.Clean()
}

var _ = add("spare-beside-a-slow-boot", embeddedOnly, func(w *world.World) { spareBesideABoot(w, 3*time.Minute) })

var _ = add("spare-beside-a-dud", embeddedOnly, func(w *world.World) { spareBesideABoot(w, time.Hour) })

// A second try at the return would come hours later, with the guards up all the while, and fail in the same way.
var _ = add("spare-behind-a-budget-that-never-opens", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_START_FIRST"] = "false"
	g := zonalGroup(w, "general")
	g.MayGrow = true
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Command("pause", "general")
	w.Await("it joins", func() bool { return kube.Nodes.Named(w, replacement.Node) != nil })
	w.Deployment("locked", 2, world.ApartFrom("locked"))
	w.MaxUnavailable("locked", "0")
	w.Await("it has a pod", w.Healthy)
	w.Group("other", a)
	w.Command("abort", "general")
	w.Says("keeps the borrowed")
	w.Clean()
})

// The pods need the instances that landed in other zones. Returning those would set off the same raises again.
var _ = add("spread-needs-the-overshoot", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.Max, g.MayGrow, g.LaunchConfiguration = 12, true, true
	w.Deployment("spread", 3, world.Spread(core.LabelHostname))
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched <= 6, "one round of raises is enough, not %d instances", w.AWS.Launched)
})

// While a raise is in doubt, an autoscaler's own would pass for it.
var _ = add("unanswered-raise-is-repeated", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	g.MixesSpot, g.Max = true, 8
	w.Deployment("web", 1)
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action != "SetDesiredCapacity" {
			return world.Delivered
		}
		w.Intercept = nil
		w.After(30*time.Second, func() { g.Scale(1) })
		return world.Unavailable
	}
	w.Begin()
	w.Await("the autoscaler adds a node", func() bool { return g.Want.Desired == 2 })
	w.Finish()
})

// A group that waits is seldom read. Beside a launch, the removal of its newest node would look like a reset.
var _ = add("scale-down-just-before-the-first-launch", embeddedOnly, func(w *world.World) {
	first, g := w.Group("first", a), w.Group("general", a)
	first.Tags["zoneroller/priority"], g.LaunchHook = "1", 25*time.Second
	w.Begin()
	awaitReplacement(w, first)
	g.Scale(1)
	w.Await("a node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	g.Scale(-1)
	w.Lose(g.Instances[1])
	w.Finish()
})

// Each node launched to even the zones out would go to the backlog, and be kept.
var _ = add("backlog-and-uneven-zones", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	g.MayGrow, g.Max, w.Limits.Unschedulable = true, 10, time.Hour
	w.StatefulSet("db", []string{a}, world.CPU("1"))
	w.Begin()
	awaitReplacement(w, g)
	w.Deployment("batch", 20, world.CPU("3500m"))
	w.Want("batch", 0)
	w.Sleep(10 * time.Minute)
	expectLaunchCount(w, 1)
	w.Expect(advised(w, "NoDestination", "default/batch"), "the roll names the pods that are in its way")
})
