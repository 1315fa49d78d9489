package scenarios

import (
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// Another group's node in the volume's zone is no destination for a pod that selects this one.
var _ = add("replaced-in-the-volumes-zone", everywhere, func(w *world.World) {
	general := w.Group("general", a, b)
	w.Group("worker", b)
	w.Disk("data", b)
	w.Deployment("server", 1, world.Claim("data"), world.On("general"))
	w.Settle()
	general.Release()
	w.Start()
	w.Finish()
	w.Expect(general.InZone(b) == 1 && w.MovesOf("server") == 1, "the server moves once, within its zone")
})

// Scratch volumes, an eager autoscaler, a kill, and desired capacity put back while the roller is down.
var _ = add("everything-at-once", everywhere, func(w *world.World) {
	w.Env["ROLLER_DELETE_LOCAL_DATA"] = "true"
	g := small(w)
	g.Min = 3
	w.Deployment("cache", 3, world.EmptyDir("scratch"))
	r := w.Begin()
	g.Autoscaler(1500 * time.Millisecond)
	replacement := awaitReplacement(w, g)
	r.Kill()
	g.ResetDesired()
	w.Lose(replacement)
	w.Sleep(2 * w.Beat)
	r.Start()
	w.Finish()
})

var _ = add("slow-detach", everywhere, func(w *world.World) {
	w.Timing.Detach = w.AWhile()
	lopsided(w)
	w.Begin()
	w.Finish()
})

var _ = add("stale-attachment", everywhere, func(w *world.World) {
	w.Env["ROLLER_DRAIN_TIMEOUT"] = "8s"
	g := lopsided(w)
	w.StaleAttachment("released", g.Instances[0].Node)
	w.Begin()
	w.Says("StaleAttachment", "released")
	w.Finish()
})

var _ = add("volume-still-mounted", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	w.NeverUnmount["data"] = true
	w.Begin()
	w.Await("the pod is evicted", func() bool { return len(w.Moves) > 0 })
	w.Sleep(2 * time.Minute)
	w.Says("Detaching", "data")
	w.Expect(len(g.Outdated()) == 1, "the instance outlasts the drain timeout")
	w.NeverUnmount["data"] = false
	w.Finish()
})

// The roller has to write desired capacity here, and an autoscaler writes it too.
var _ = add("desired-raised-in-mid-roll", everywhere, func(w *world.World) {
	g := small(w)
	g.MixesSpot, g.Max = true, 20
	w.Begin()
	awaitReplacement(w, g)
	g.Scale(3)
	w.Finish()
})

// Two steps in one zone make it uneven, and the zone without capacity tempts the roller to empty it.
var _ = add("uneven-zones", everywhere, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", a, a, b, c)
	w.Deployment("web", 8, world.ExitsIn(2*w.Timing.Rebalance))
	w.AWS.NoCapacity[c] = true
	w.Begin()
	w.Await("only the node in the short zone is left", func() bool { return len(g.Outdated()) <= 1 })
	w.AWS.NoCapacity[c] = false
	w.Finish()
	w.Expect(min(g.InZone(a), g.InZone(b), g.InZone(c)) == 1, "the zones end balanced")
})

var _ = add("override-with-its-own-template", everywhere, func(w *world.World) {
	g, arm := w.Group("general"), account.NewTemplate("arm")
	arm.Release()
	g.Overrides = []account.Override{{InstanceType: "m6i.xlarge"}, {InstanceType: "m6g.xlarge", Template: arm}}
	g.Grow(abc...)
	webAndDatabase(w)
	w.Settle()
	arm.Release()
	w.Start()
	w.Finish()
	w.Expect(w.AWS.Launched == 1, "only the override's instance is replaced, not %d", w.AWS.Launched)
})

var _ = add("slow-starter-moves-once", everywhere, func(w *world.World) {
	w.Group("general", abc...)
	w.Deployment("slow", 3, world.StartsIn(3*w.Beat))
	w.Begin()
	w.Finish()
	w.Expect(w.MovesOf("slow") == 3, "each pod moves once, not %d times in all", w.MovesOf("slow"))
})

var _ = add("load-balancer", crashed, func(w *world.World) {
	const delay = 6 * time.Second
	w.Env["ROLLER_DEREGISTER_DELAY"] = delay.String()
	old := lopsided(w).Instances[0]
	var excluded time.Time
	w.OnWrite(func(r world.Request) {
		if excluded.IsZero() && strings.HasPrefix(r.Object, old.Node) && strings.Contains(r.Object, core.LabelNodeExcludeBalancers) {
			excluded = time.Now()
		}
	})
	w.OnTermination(func(i *account.Instance, _ account.Actor) {
		w.Expect(i != old || !excluded.IsZero() && time.Since(excluded) >= delay, "the node is out of load balancers for %s first", delay)
	})
	w.Begin()
	w.Finish()
})

var _ = add("three-hours-to-exit", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_INTERVAL"], w.Limits.Wait = "5m", 5*time.Hour
	w.Group("general", a)
	w.Deployment("encoder", 1, world.ExitsIn(3*time.Hour))
	w.Begin()
	w.Finish()
	w.Expect(len(w.Moves) == 1 && w.AWS.Launched == 1, "one eviction and one launch suffice")
})

var _ = add("uncordoned-while-down", everywhere, func(w *world.World) {
	small(w)
	w.Shut("db")
	r := w.Begin()
	w.Await("a node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	w.Sleep(w.Beat)
	r.Kill()
	node := w.Cordoned()[0].Name
	w.Cordon(node, false)
	w.MaxUnavailable("db", "1")
	r.Start()
	w.Says("Intervention", node)
	w.Finish()
})

// The halt outlives both a restart and many timeouts.
var _ = add("one-canary-then-halt", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := small(w)
	w.Settle()
	g.Release().Broken = true
	r := w.Start()
	w.Says("NeverUsable")
	w.Clean()
	r.Crash()
	w.Holds(10 * time.Minute)
	w.Expect(w.AWS.Launched == 1 && len(g.Outdated()) == 3, "one canary is tried, and every healthy node stays")
})
