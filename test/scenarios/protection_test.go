package scenarios

import (
	"strings"
	"time"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const updateRight = "autoscaling:UpdateAutoScalingGroup"

// The replacement is the only instance that the roller has had no chance to protect.
var _ = add("reset-while-the-roller-is-down", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 1)
	roller := w.Begin()
	replacement := awaitReplacement(w, g)
	roller.Kill()
	w.Await("it joins", func() bool { return kube.Nodes.Named(w, replacement.Node) != nil })
	w.Deployment("late", 1)
	w.Await("it has the pod", w.Healthy)
	w.Expect(w.Pods("late")[0].Spec.NodeName == replacement.Node, "the new pod is on the replacement")
	g.Terraform()
	w.Sleep(w.AWhile())
	w.Start()
	w.Finish()
})

var _ = add("new-instances-are-protected-again-after-terraform", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 })
	w.Expect(g.ProtectNew, "the group protects what it launches")
	g.Terraform()
	w.Await("it does so again", func() bool { return g.ProtectNew })
	w.Finish()
})

var _ = add("owners-protect-new-instances", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.ProtectNew = true
	w.Begin()
	eachNodeOnce(w, g)
	w.Expect(g.ProtectNew && g.Current()[0].Protected, "what the owners asked for stays")
})

// No reading lists the instance before the roll ends, and it cannot be released while its hook holds it.
var _ = add("launch-as-the-roll-ends", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.LaunchHook = 10 * w.Beat
	w.Intercept = func(r world.Request) world.Fate {
		if strings.Contains(r.Object, "NewInstancesProtectedFromScaleIn=false") && g.Want.Desired == 3 {
			g.Scale(1)
			w.Expect(g.Launch(a).Protected, "the instance is born protected")
		}
		return world.Delivered
	}
	w.Begin()
	w.Await("someone scales up", func() bool { return g.Want.Desired == 4 })
	w.Finish()
})

var _ = add("protection-of-new-instances-denied", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.DenyAWS(updateRight)
	w.Begin()
	eachNodeOnce(w, g)
	w.Expect(advised(w, "MissingRight", updateRight), "a warning names the right that is missing")
})

// The web pod would prefer the other group's empty replacement, which a reset would scale in.
var _ = add("no-eviction-beside-an-unprotected-node", embeddedOnly, func(w *world.World) {
	w.DenyAWS(updateRight)
	w.Group("general", a)
	w.Deployment("web", 1)
	w.Settle()
	data := w.Group("data", a)
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "SetInstanceProtection" && len(data.Live()) > 1 && strings.Contains(r.Object, "=data ") {
			return world.Unavailable
		}
		return world.Delivered
	}
	w.Begin()
	awaitReplacement(w, data)
	w.Sleep(30 * time.Second)
	expectMovesOf(w, "web", 0)
	w.Await("the other group does not wait for ever", func() bool { return w.MovesOf("web") > 0 })
	w.Intercept = nil
	w.Finish()
})

// The groups of a roll are read every five seconds, which is long enough for pods to land and a reset to follow.
var _ = add("new-node-is-protected-as-it-joins", embeddedOnly, func(w *world.World) {
	w.Timing.Boot, w.Timing.Pending, w.Timing.Driver = 2*time.Second, 2*time.Second, 10*time.Second
	w.DenyAWS(updateRight)
	g := w.Group("general", a)
	w.StatefulSet("db", []string{a})
	w.Begin()
	w.Await("the new node joins", func() bool { return len(kube.Nodes.List(w)) == 2 })
	w.Sleep(w.Beat)
	w.Expect(g.Instances[1].Protected, "its instance is protected within a second")
	w.Finish()
})

// Between the loss and the roller's decrement, the group looks as it would after a scale-up that followed the decrement.
var _ = add("stale-read-hides-the-decrement", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.StatefulSet("db", []string{a})
	old := g.Instances[0]
	w.Begin()
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == terminateCall && old.Alive() {
			w.AWS.Staleness = func() time.Duration { return 0 }
			w.Lose(old)
			g.Launch(b)
			w.AWS.Advance(&alarm.Clock{})
			lost := time.Now()
			w.AWS.Staleness = func() time.Duration { return time.Since(lost) + time.Millisecond }
			w.After(4*time.Second, func() { w.AWS.Staleness = nil })
		}
		return world.Delivered
	}
	w.Finish()
})
