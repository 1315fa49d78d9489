package scenarios

import (
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// haltsNothing rolls six nodes beside a trouble that is not the revision's.
func haltsNothing(trouble func(*world.World, *world.Group)) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", slices.Repeat(abc, 2)...)
		w.Deployment("web", 6)
		w.Deployment("app", 3)
		w.Settle()
		trouble(w, g)
		w.Begin()
		w.Finish()
		expectNoHalt(w)
	}
}

func wasAlwaysFlaky(how world.Failure) func(*world.World) {
	return haltsNothing(func(w *world.World, _ *world.Group) {
		w.Flaky("app", how)
		w.Sleep(time.Hour)
	})
}

var (
	_ = add("always-crashed", embeddedOnly, wasAlwaysFlaky(world.Failure{Up: time.Minute, Down: 10 * time.Second}))
	_ = add("always-crashed-seldom", embeddedOnly, wasAlwaysFlaky(world.Failure{Up: 12 * time.Minute, Down: 10 * time.Second}))
	_ = add("always-in-back-off", embeddedOnly, wasAlwaysFlaky(world.Failure{Up: 5 * time.Second, Down: 5 * time.Minute}))
	_ = add("always-failed-its-probe", embeddedOnly, wasAlwaysFlaky(world.Failure{Up: time.Minute, Down: 20 * time.Second, Probe: true}))
	_ = add("was-down-before", embeddedOnly, wasAlwaysFlaky(world.Failure{Up: time.Minute}))
)

var _ = add("owners-bad-deploy", embeddedOnly, haltsNothing(func(w *world.World, _ *world.Group) {
	w.Fails("app", world.Failure{Up: 20 * time.Second, Down: time.Minute}, func(p *core.Pod) bool { return p.Labels["broken"] != "" })
	w.Ails("app")
	w.Want("app", 0)
	w.After(9*time.Minute, func() { w.Redeploy("app", world.Label("broken", "true")) })
}))

var _ = add("new-app-that-never-ran-well", embeddedOnly, haltsNothing(func(w *world.World, _ *world.Group) {
	w.After(9*time.Minute, func() {
		w.Deployment("newcomer", 2)
		w.Flaky("newcomer", world.Failure{Up: 20 * time.Second, Down: time.Minute})
	})
}))

var _ = add("churn-and-an-hpa", embeddedOnly, haltsNothing(func(w *world.World, _ *world.Group) {
	for n := range 30 {
		w.After(time.Duration(n)*47*time.Second, func() {
			kube.Pods.Delete(w, w.Pods("web")[n%len(w.Pods("web"))])
			scaleDeployment(w, "app", 2+n%4)
			w.Job(fmt.Sprint("job-", n), 20*time.Second)
		})
	}
}))

var _ = add("spot-losses-of-new-nodes", embeddedOnly, haltsNothing(func(w *world.World, g *world.Group) {
	for _, after := range []time.Duration{4 * time.Minute, 14 * time.Minute, 22 * time.Minute} {
		w.After(after, func() {
			lost := g.Current()[0]
			w.SetReady(lost.Node, false)
			w.After(40*time.Second, func() { w.Lose(lost) })
		})
	}
}))

var _ = add("outage-on-old-and-new-nodes", embeddedOnly, haltsNothing(func(w *world.World, _ *world.Group) {
	w.After(9*time.Minute, func() { w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "web" } })
	w.After(29*time.Minute, func() { w.Sick = nil })
}))

var _ = add("one-restart-only-holds", embeddedOnly, func(w *world.World) {
	g := shopOnNine(w)
	first := true
	w.Fails("shop", world.Failure{Up: 6 * time.Minute, Down: 4 * time.Minute}, func(p *core.Pod) bool {
		first = first && !slices.ContainsFunc(p.Status.ContainerStatuses, func(c core.ContainerStatus) bool { return c.RestartCount > 0 })
		return first && len(g.Current()) > 0 && p.Spec.NodeName == g.Current()[0].Node
	})
	w.Begin()
	w.Says("Relapse", "default/shop")
	left := len(g.Outdated())
	w.Holds(3 * time.Minute)
	w.Expect(len(g.Outdated()) == left, "no node is terminated meanwhile")
	w.Finish()
	expectNoHalt(w)
})

// The app's successor crashes for as long as its database, which the roll is moving too, does not answer.
func appNeedsItsDatabase(w *world.World) (*world.Group, world.Failure, func(*core.Pod) bool) {
	g := w.Group("general", a)
	w.Deployment("app", 1)
	w.StatefulSet("pg", []string{a}, world.StartsIn(70*time.Second))
	w.Settle()
	first := w.Pods("app")[0].UID
	return g, world.Failure{Up: 3 * time.Second, Down: 20 * time.Second}, func(p *core.Pod) bool { return p.UID != first }
}

var _ = add("app-crashes-while-its-database-moves", embeddedOnly, func(w *world.World) {
	_, how, successor := appNeedsItsDatabase(w)
	w.Fails("app", how, func(p *core.Pod) bool { return successor(p) && readyCount(w, "pg") == 0 })
	w.Begin()
	w.Finish()
	expectNoHalt(w)
})

var _ = add("app-crashes-on-after-its-database-has-moved", embeddedOnly, func(w *world.World) {
	g, how, _ := appNeedsItsDatabase(w)
	w.Fails("app", how, g.Runs(g.Release()))
	w.Start()
	w.Says("RollHalted", "default/app", "crashed")
	w.Await("the pods are back", w.Healthy)
})
