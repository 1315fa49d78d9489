package scenarios

import (
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// As with Strimzi's Drain Cleaner, no eviction is ever accepted, and the operator moves each pod that was asked for.
var _ = add("webhook-denies-eviction", everywhere, func(w *world.World) {
	const message = "the pod will be rolled by its operator"
	w.Env["ROLLER_MAX_SURGE"] = "2"
	w.Group("general", a, b)
	w.Operated("kafka", []string{a, b})
	w.Webhook(func(*core.Pod) string { return message })
	w.Begin()
	var moved string
	for range 2 {
		var broker *core.Pod
		w.Await("a broker's node is cordoned", func() (found bool) {
			broker, found = lo.Find(w.Pods("kafka"), func(p *core.Pod) bool { return p.Name != moved && nodeIsCordoned(w, p.Spec.NodeName) })
			return found
		})
		w.Says("EvictionRefused", "default/"+broker.Name, message)
		w.Sleep(2 * w.Beat)
		w.Expect(w.Healthy() && nodeIsCordoned(w, broker.Spec.NodeName), "the drain waits for the operator, with every broker up")
		kube.Pods.Delete(w, broker)
		moved = broker.Name
	}
	w.Finish()
	expectMovesOf(w, "kafka", 0)
	expectLaunchCount(w, 2)
	w.Expect(!w.Logged("CallFailed") && !w.Logged("DrainTimeout"), "a denial is no failure")
})

var _ = add("budget-that-never-opens", everywhere, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("api", 3)
	w.Deployment("istiod", 1, evictedFirst)
	w.MinAvailable("istiod", "1")
	w.Settle()
	w.Await("the budget has counted its pod", func() bool { return kube.Budgets.Get(w, world.Namespace, "istiod-min").Status.CurrentHealthy == 1 })
	g.Release()
	expectPlanToShow(w, "the budget istiod-min allows no eviction")
	w.Start()
	w.Says("Blocked", "BudgetNeverOpen", "default/istiod")
	w.Holds(w.AWhile())
	expectLaunchCount(w, 0)
	scaleDeployment(w, "istiod", 2)
	w.Finish()
	expectMovesOf(w, "api", 3)
})

var _ = add("drain-timeout", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	stuck := g.Instances[0].Node
	w.Deployment("vault", 1, evictedFirst)
	w.Shut("vault")
	w.Settle()
	g.Grow(b, c)
	w.Begin()
	w.Says("DrainTimeout", stuck, "default/vault")
	w.Expect(w.Until(w.Beat, func() bool { return !nodeIsCordoned(w, stuck) }), "the node is uncordoned")
	w.Await("the other nodes are replaced, and the replacement is returned", func() bool {
		return len(g.Outdated()) == 1 && len(w.Leftovers()) == 0
	})
	expectMovesOf(w, "vault", 0)
	w.MaxUnavailable("vault", "1")
	w.Finish()
})

var _ = add("workload-does-not-recover", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6)
	w.Settle()
	g.Release()
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "web" && !onOutdatedNode(w, p) }
	w.Start()
	w.Says("NotRecovered", "web")
	w.Await("the pods are moved back", w.Healthy)
	w.Holds(10 * time.Minute)
	w.Clean()
	expectMovesOf(w, "web", 4)
	w.Expect(len(g.Outdated()) == 3, "the halt spares every old node")
})

var _ = add("scaled-down-in-mid-drain", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.Deployment("web", 9, world.StartsIn(3*w.Beat))
	w.OnEviction(func(*core.Pod) {
		if len(w.Moves) == 1 {
			w.After(w.Beat, func() { scaleDeployment(w, "web", 2) })
		}
	})
	w.Begin()
	w.Finish()
	expectNoHalt(w)
})

// The roller's node is the oldest, in the first zone, and the only one with a database: first on every other count.
var _ = add("own-node-last", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", a)
	own := g.Instances[0]
	w.StatefulSet("db", []string{a})
	w.Deploy(1)
	w.Settle()
	g.Grow(b, c)
	w.OnEviction(func(*core.Pod) {
		others := lo.CountBy(g.Outdated(), func(i *account.Instance) bool { return i != own })
		w.Expect(others == 0, "the roller's node is drained after the others, of which %d are left", others)
	})
	g.Release()
	w.Finish()
	expectMovesOf(w, "zoneroller", 1)
})
