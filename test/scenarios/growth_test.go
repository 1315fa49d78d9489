package scenarios

import (
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// Thirty pods were Pending before the roll, and take each new node as it joins.
var _ = add("backlog", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.Max, w.Limits.Unschedulable = 60, time.Hour
	w.Deployment("batch", 33, world.CPU("3"))
	w.Want("batch", 3)
	w.Begin()
	w.Control(func(*alarm.Clock) { w.Expect(len(g.Live()) <= 6, "the group has 6 instances at most") })
	w.Until(30*time.Minute, w.Rolled)
	w.Expect(w.Rolled() || advised(w, "NoDestination", "default/batch"), "the roll ends, or names the pods that are in its way")
	w.Await("as many pods run as before", w.Healthy)
})

// The node's own pod has room elsewhere, but the backlog would keep each instance that lands in another zone.
var _ = add("backlog-behind-raises", embeddedOnly, func(w *world.World) {
	g := w.Group("general", c)
	g.Max, g.MixesSpot = 10, true
	w.Deployment("web", 1)
	w.Settle()
	w.Group("other", a)
	w.Deployment("batch", 10, world.On("general"), world.CPU("3800m"))
	w.Want("batch", 0)
	g.Release()
	w.Start()
	awaitAdvice(w, "NoDestination", "default/batch", "other zones")
	expectLaunchCount(w, 0)
	scaleDeployment(w, "batch", 0)
	w.Finish()
})

// Placeholders of negative priority keep headroom, and their number follows the number of nodes.
var _ = add("placeholders", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.MayGrow = true
	w.Deployment("web", 9, world.CPU("1"))
	w.Deployment("headroom", 3, world.CPU("800m"), func(t *core.PodTemplateSpec) { t.Spec.Priority = new(int32(-10)) })
	w.Control(func(*alarm.Clock) {
		nodes := len(kube.Nodes.List(w)) - len(w.Cordoned())
		if int(*kube.Deployments.Get(w, world.Namespace, "headroom").Spec.Replicas) != nodes {
			scaleDeployment(w, "headroom", nodes)
		}
	})
	w.Begin()
	w.Finish()
	expectNeverHalted(w)
	w.Expect(g.Desired <= 4 && w.AWS.Launched <= 6, "launches and placeholders do not chase each other: %d nodes after %d launches",
		g.Desired, w.AWS.Launched)
})

// scaleToZero has the owner want no instance, and expects the roller to leave it at that.
func scaleToZero(w *world.World, g *world.Group) {
	w.Note("its owner scales %s to zero", g.Name)
	g.Desired, g.Want.Desired = 0, 0
	w.Disturb()
	launched := w.AWS.Launched
	w.OnWrite(func(r world.Request) {
		w.Expect(g.Desired == 0 && w.AWS.Launched == launched, "the group stays at zero, which %s undoes", r.Action)
	})
}

// The roller's protection keeps AWS from removing the instances, so the roller drains them.
var _ = add("scaled-to-zero-in-mid-roll", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6, world.StartsIn(3*w.Beat))
	w.Settle()
	w.Group("other", a)
	g.Release()
	w.Start()
	awaitEviction(w)
	w.Sleep(w.Beat)
	scaleToZero(w, g)
	w.Finish()
	w.Expect(len(g.Live()) == 0, "no instance is left")
})

// The pods have nowhere else to go, which is no reason to overrule the owner.
var _ = add("scaled-to-zero-with-nowhere-to-go", embeddedOnly, func(w *world.World) {
	g, _ := stuckInADrain(w)
	scaleToZero(w, g)
	w.MaxUnavailable("db", "1")
	w.Sleep(10 * time.Minute)
})

// As for the night, the owner stops the instances too. Their pods stay Pending.
var _ = add("shut-down-in-mid-roll", embeddedOnly, func(w *world.World) {
	g, _ := stuckInADrain(w)
	scaleToZero(w, g)
	for _, i := range g.Live() {
		w.Lose(i)
	}
	w.Want("web", 0)
	w.Want("db", 0)
	w.Sleep(10 * time.Minute)
	w.Clean()
})

// surplusAtTheEnd lowers desired capacity as the last old node goes, while every instance is protected and has pods.
func surplusAtTheEnd(staleness time.Duration) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", abc...)
		w.Deployment("web", 6)
		w.AWS.Staleness = func() time.Duration { return staleness }
		w.OnTermination(func(i *account.Instance, _ account.Actor) {
			if i.Outdated() && len(g.Outdated()) == 1 {
				// The write may have come just before the decrement, and so have been one of 2.
				w.After(0, func() { g.Set(1); g.Leeway = 1 })
			}
		})
		w.Begin()
		w.Finish()
		w.Expect(len(g.Live()) == 2, "the surplus goes, leaving two instances and not %d", len(g.Live()))
	}
}

var (
	_ = add("surplus-at-the-end", embeddedOnly, surplusAtTheEnd(0))
	_ = add("surplus-behind-stale-reads", embeddedOnly, surplusAtTheEnd(3*time.Second))
)

// A tag that two clusters share selects a group whose instances join the other one.
var _ = add("foreign-group", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_ASG_TAGS"] = "team=platform"
	lopsided(w)
	theirs := w.Group("elsewhere")
	theirs.Template.Versions[0].Broken, theirs.Unmanaged = true, true
	theirs.Grow(a, b)
	w.Settle()
	theirs.Release().Broken = true
	w.OnWrite(func(r world.Request) {
		w.Expect(!r.AWS || !strings.Contains(r.Object, "elsewhere"), "the other cluster's group gets no %s", r.Action)
	})
	w.AWS.Group("general").Template.Release()
	w.Start()
	awaitAdvice(w, "ForeignGroup", "elsewhere")
	w.Finish()
	w.Sleep(5 * time.Minute)
	expectLaunchCount(w, 1)
})
