package scenarios

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/internal/orders"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// haltStands halts a revision whose nodes never join, after a pause and a resume, and expects it not to be tried again.
func haltStands(meddle func(*world.World, *world.Group, *world.Replica)) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_ASG_TAGS"] = "team=platform"
		g := small(w)
		w.Settle()
		g.Tag("team", "platform")
		r := w.Start()
		w.Sleep(time.Minute)
		succeeds(w, "pause", "general")
		succeeds(w, "resume", "general")
		g.Release().Broken = true
		w.Says("RollHalted")
		w.Clean()
		meddle(w, g, r)
		w.Sleep(time.Hour)
		expectLaunchCount(w, 1)
		w.Expect(printed(w, "general", "status").State == "halted", "the status says that it is halted")
		succeeds(w, "resume", "general")
		w.Await("a resume lifts it", func() bool { return w.AWS.Launched == 2 })
	}
}

var (
	_ = add("halt-outlives-the-orders", embeddedOnly, haltStands(func(w *world.World, _ *world.Group, _ *world.Replica) {
		kube.ConfigMaps.Delete(w, kube.ConfigMaps.Get(w, world.RollerNamespace, orders.Name))
	}))
	_ = add("halt-outlives-a-repair-of-the-orders", embeddedOnly, haltStands(func(w *world.World, _ *world.Group, _ *world.Replica) {
		stored := kube.ConfigMaps.Get(w, world.RollerNamespace, orders.Name)
		kube.ConfigMaps.Edit(w, stored, func(c *core.ConfigMap) { c.Data["orders"] = "{" })
		w.Sleep(time.Minute)
		kube.ConfigMaps.Edit(w, stored, func(c *core.ConfigMap) { c.Data = stored.Data })
	}))
	_ = add("halt-outlives-the-journal", embeddedOnly, haltStands(func(w *world.World, _ *world.Group, r *world.Replica) {
		r.Kill()
		deleteJournal(w)
		r.Start()
	}))
	_ = add("halt-outlives-the-selecting-tag", embeddedOnly, haltStands(func(w *world.World, g *world.Group, _ *world.Replica) {
		g.Tag("team", "")
		w.Sleep(2 * time.Minute)
		g.Tag("team", "platform")
	}))
)

var _ = add("bad-revision-every-8m", embeddedOnly, func(w *world.World) {
	g := shopOnNine(w)
	w.Stuck = func(p *core.Pod) bool {
		i := w.AWS.Instance(p.Spec.NodeName)
		return kube.Workload(p) && i != nil && !i.Founding
	}
	keepsReady(w, "shop", 8)
	w.Begin()
	for n := 0; n < 6 && !w.Until(8*time.Minute, func() bool { return w.Logged("RollHalted") }); n++ {
		g.Release()
	}
	goesBack(w, g, "default/shop")
})

var _ = add("good-revision-every-10m", embeddedOnly, func(w *world.World) {
	g := w.Group("general", slices.Repeat(abc, 4)...)
	w.StatefulSet("db", abc)
	w.Deployment("web", 24)
	w.Begin()
	for range 12 {
		w.Sleep(10 * time.Minute)
		g.Release()
	}
	w.Expect(w.MovesOf("db") <= 9, "the members are restarted once for each turn through the group, not %d times", w.MovesOf("db"))
	w.Finish()
})

// deadAppOnBadNodes has no good node left with room for the app when the owners go back.
func deadAppOnBadNodes(w *world.World) *world.Group {
	w.Env["ROLLER_SOAK"] = "1m"
	g := w.Group("general", abc...)
	w.StatefulSet("db", abc, world.CPU("3"))
	w.Settle()
	g.Grow(a)
	w.Deployment("app", 1, world.CPU("3"))
	w.Settle()
	w.Fails("app", world.Failure{Up: 8 * time.Minute}, g.Runs(g.Release()))
	w.Start()
	w.Says("RollHalted", "default/app")
	w.Sleep(5 * time.Minute)
	w.Expect(readyCount(w, "app") == 0 && w.MovesOf("db") > 0, "the app is down, and a member has moved")
	return g
}

var _ = add("rollback-reaches-the-dead-app-first", embeddedOnly, func(w *world.World) {
	g := deadAppOnBadNodes(w)
	restarts := w.MovesOf("db")
	g.Release()
	w.Await("the app is back", func() bool { return readyCount(w, "app") == 1 })
	expectMovesOf(w, "db", restarts)
	w.Finish()
})

var _ = add("abort-holds-up-no-rollback", embeddedOnly, func(w *world.World) {
	g := deadAppOnBadNodes(w)
	succeeds(w, "abort", "general")
	restarts := w.MovesOf("db")
	g.Release()
	w.Await("the app is back", w.Healthy)
	w.Clean()
	expectMovesOf(w, "db", restarts)
})

var _ = add("rollback-of-several-bad-nodes", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", slices.Repeat(abc, 3)...)
	w.Deployment("shop", 9, world.ApartFrom("shop"))
	w.Settle()
	w.Fails("shop", world.Failure{Up: 9 * time.Minute}, g.Runs(g.Release()))
	w.Start()
	w.Says("RollHalted", "default/shop")
	w.Sleep(5 * time.Minute)
	down, moved, abandoned := 9-readyCount(w, "shop"), len(w.Moves), len(linesOf(w, "StepAbandoned"))
	w.Expect(down >= 3, "several pods have no way back, not %d", down)
	g.Version = "1"
	w.Retarget()
	w.Finish()
	w.Expect(len(w.Moves) <= moved+down+1 && len(linesOf(w, "StepAbandoned")) == abandoned, "no step is given up, and only a spare's return moves a pod twice")
})

var _ = add("rollback-after-the-roll-has-ended", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6)
	w.StatefulSet("db", abc)
	w.Deployment("app", 1, world.NodeAffinity(core.LabelTopologyZone, c))
	w.Settle()
	w.Fails("app", world.Failure{Up: time.Hour}, g.Runs(g.Release()))
	w.Ails("app")
	w.Start()
	w.Await("the app has failed, long after the roll", func() bool { return w.Rolled() && readyCount(w, "app") == 0 && w.Logged("RollFinished") })
	restarts := w.MovesOf("db")
	g.Release()
	w.Await("the app is back", func() bool { return readyCount(w, "app") == 1 })
	w.Expect(w.MovesOf("db") <= restarts+1, "no member is restarted before it, but for its neighbour")
	w.Finish()
})
