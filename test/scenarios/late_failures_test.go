package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"zoneroller/internal/history"
	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// shopOnNine is a service with a pod on each of nine nodes.
func shopOnNine(w *world.World) *world.Group {
	g := w.Group("general", slices.Repeat(abc, 3)...)
	w.Deployment("shop", 9)
	w.Settle()
	return g
}

func keepsReady(w *world.World, app string, least int) {
	w.Control(func(*alarm.Clock) { w.Expect(readyCount(w, app) >= least, "%s always has %d Ready pods", app, least) })
}

// goesBack expects a halt that names what failed, and then healthy workloads on the old nodes alone, with nobody's help.
func goesBack(w *world.World, g *world.Group, words ...string) {
	w.Says(append(words, "RollHalted", "NotRecovered")...)
	w.Await("the pods are Ready on good nodes, and the bad ones are gone", func() bool { return w.Healthy() && len(g.Current()) == 0 })
	w.Clean()
	w.Expect(!slices.ContainsFunc(g.Live(), func(i *account.Instance) bool { return !i.Founding }), "no good node is lost")
}

func failsOnTheCanary(how world.Failure) func(*world.World) {
	return func(w *world.World) {
		g := shopOnNine(w)
		w.MaxUnavailable("shop", "2")
		w.Fails("shop", how, g.Runs(g.Release()))
		keepsReady(w, "shop", 8)
		w.Start()
		goesBack(w, g, "default/shop")
		w.Expect(!w.Logged("relax"), "nobody is told to relax the budget")
		expectLaunchCount(w, 1)
	}
}

var (
	_ = add("fails-after-30s", embeddedOnly, failsOnTheCanary(world.Failure{Up: 30 * time.Second}))
	_ = add("fails-after-2m", embeddedOnly, failsOnTheCanary(world.Failure{Up: 2 * time.Minute}))
	_ = add("crash-loop", embeddedOnly, failsOnTheCanary(world.Failure{Up: 4 * time.Minute, Down: 10 * time.Second}))
	_ = add("probe-fails-again-and-again", embeddedOnly, failsOnTheCanary(world.Failure{Up: time.Minute, Down: 10 * time.Second, Probe: true}))
)

// The owners then publish a good version.
var _ = add("way-back", everywhere|crashed, func(w *world.World) {
	g := w.Group("general", a, b)
	w.Deployment("shop", 2, world.ApartFrom("shop"))
	w.Settle()
	w.Env["ROLLER_SOAK"] = min(w.AWhile(), 5*time.Minute).String()
	w.Fails("shop", world.Failure{Up: w.Timing.Boot / 2, Down: w.Timing.Boot / 2}, g.Runs(g.Release()))
	keepsReady(w, "shop", 1)
	w.Start()
	goesBack(w, g, "default/shop", "crashed 3 times")
	g.Release()
	w.Finish()
})

var _ = add("nodes-fail-after-5m", embeddedOnly, func(w *world.World) {
	g := shopOnNine(w)
	g.NodesFail(g.Release(), 5*time.Minute)
	keepsReady(w, "shop", 8)
	w.Start()
	goesBack(w, g, "NotReady", "default/shop")
})

var _ = add("member-in-a-crash-loop", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	w.Fails("db", world.Failure{Up: time.Minute, Down: 40 * time.Second}, g.Runs(g.Release()))
	keepsReady(w, "db", 2)
	w.Start()
	w.Says("Relapse", "default/db")
	w.Expect(!strings.Contains(w.Command("status").Stdout, " left"), "the status gives no time left")
	goesBack(w, g, "default/db")
	w.Holds(3 * time.Hour)
	expectLaunchCount(w, 1)
})

var _ = add("daemon-fails-late", embeddedOnly, func(w *world.World) {
	g := shopOnNine(w)
	w.Fails("agent", world.Failure{Up: time.Minute, Down: time.Minute}, g.Runs(g.Release()))
	w.Start()
	goesBack(w, g, "DaemonSet default/agent")
})

// The failure comes after the soak, when good nodes have gone and the bad ones are the group's own.
var _ = add("fails-after-the-soak", embeddedOnly|crashed|realPace, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("shop", 3)
	w.Settle()
	w.Fails("shop", world.Failure{Up: 7 * time.Minute}, g.Runs(g.Release()))
	keepsReady(w, "shop", 1)
	w.Start()
	w.Says("RollHalted", "default/shop")
	w.Await("the hurt pod is on a good node", w.Healthy)
	w.Clean()
	w.Expect(len(g.Outdated()) == 2 && len(g.Current()) == 1, "the group keeps the bad node that it cannot do without")
})

var _ = add("healthy-member-stays-on-a-bad-node", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.MayGrow = true
	w.Settle()
	w.Fails("web", world.Failure{Up: time.Minute}, g.Runs(g.Release()))
	w.Start()
	w.Says("RollHalted", "default/web")
	w.Await("the hurt pods are on good nodes", w.Healthy)
	w.Clean()
	expectMovesOf(w, "db", 1)
	w.Expect(len(g.Outdated()) == 3, "no good node is lost")
})

// The app is not on the canary, and both its pods would have gone in one wave.
var _ = add("workload-has-its-own-canary", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "100%"
	g := w.Group("general", a)
	w.Deployment("web", 2)
	w.Settle()
	w.Cordon(g.Instances[0].Node, true)
	g.Grow(b, c)
	w.Deployment("shop", 2, world.ApartFrom("shop"))
	w.Settle()
	w.Cordon(g.Instances[0].Node, false)
	w.Fails("shop", world.Failure{Up: 4 * time.Minute}, g.Runs(g.Release()))
	keepsReady(w, "shop", 1)
	w.Start()
	w.Says("Soaking", "is the last of Deployment default/shop")
	w.Says("RollHalted", "default/shop")
	w.Holds(time.Hour)
})

var _ = add("canary-is-stateless", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", abc...)
	w.StatefulSet("db", abc, world.CPU("3800m"))
	w.Settle()
	g.Grow(abc...)
	w.Deployment("web", 6)
	w.Settle()
	g.StartsNoPods(g.Release())
	keepsReady(w, "db", 3)
	keepsReady(w, "web", 4)
	w.Start()
	goesBack(w, g, "default/web")
})

var _ = add("empty-node-is-no-canary", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "2"
	g := w.Group("general", c)
	w.Deployment("shop", 2)
	w.Settle()
	g.Grow(a, b)
	w.Settle()
	holder := g.Instances[0]
	w.Fails("shop", world.Failure{Up: 4 * time.Minute}, g.Runs(g.Release()))
	w.Start()
	w.Says("RollHalted", "default/shop")
	w.Await("the hurt pod is on a good node", w.Healthy)
	w.Expect(holder.Alive() && len(g.Outdated()) < 3, "the canary's node stays, and an empty one has not waited for it")
})

var _ = add("image-only-on-the-old-node", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_START_FIRST"] = "false"
	g := w.Group("general", a)
	w.Deployment("orders", 1)
	w.Settle()
	w.CannotPull(func(p *core.Pod) bool { return kube.Workload(p) && p.Spec.NodeName != g.Instances[0].Node })
	w.Begin()
	goesBack(w, g, "default/orders", "cannot be pulled")
})

var _ = add("last-ready-pod-never-goes", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_START_FIRST"] = "false"
	g := w.Group("general", a, b)
	w.Deployment("shop", 2, world.ApartFrom("shop"))
	w.Settle()
	serving := w.Pods("shop")[0].UID
	w.Sick = func(p *core.Pod) bool { return kube.Workload(p) && p.UID != serving }
	w.Sleep(time.Hour)
	keepsReady(w, "shop", 1)
	g.Release()
	w.Start()
	w.Says("last Ready pod", "repair its other pods")
	w.Sleep(2 * time.Hour)
})

var _ = add("dns-is-cut-off", embeddedOnly, func(w *world.World) {
	system := w.Group("system", abc...)
	w.Group("apps", abc...).Unmanaged = true
	w.Deployment("coredns", 2, world.On("system"))
	w.Deployment("web", 6, world.On("apps"))
	w.Settle()
	unreachable := system.Runs(system.Release())
	w.Sick = func(p *core.Pod) bool {
		return p.Labels["app"] == "web" && slices.ContainsFunc(w.Pods("coredns"), unreachable)
	}
	w.Start()
	w.Says("Bystander", "default/web")
	w.Holds(14 * time.Minute)
	w.Says("RollFinished", "Bystander", "default/web")
	expectNoHalt(w)
})

var _ = add("min-ready-seconds", embeddedOnly, func(w *world.World) {
	const copies = 8 * time.Minute
	w.Group("general", abc...)
	w.StatefulSet("kv", abc)
	kube.StatefulSets.Edit(w, kube.StatefulSets.Get(w, world.Namespace, "kv"), func(s *apps.StatefulSet) { s.Spec.MinReadySeconds = int32(copies.Seconds()) })
	w.OnEviction(func(*core.Pod) {
		w.Expect(lo.CountBy(w.Pods("kv"), func(p *core.Pod) bool {
			return kube.Ready(p) && time.Since(kube.Condition(p, core.PodReady).LastTransitionTime.Time) > copies-time.Second
		}) >= 2, "the other two members have their copies")
	})
	w.Begin()
	w.Finish()
})

var _ = add("successor-on-a-terminating-instance", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_SOAK"], w.Env["ROLLER_START_FIRST"], w.Env["ROLLER_DEREGISTER_DELAY"] = "0s", "false", "0s"
	w.Timing.Shutdown = 3 * time.Minute
	g := w.Group("general", a)
	w.Deployment("shop", 1, world.StartsIn(time.Minute))
	w.Begin()
	old, replacement := g.Instances[0], awaitReplacement(w, g)
	awaitEviction(w)
	w.Sleep(10 * time.Second)
	w.Lose(replacement)
	w.Sleep(2 * time.Minute)
	w.Expect(old.Alive(), "the old node stays while the pod's only successor is about to end")
	w.Finish()
	expectNoHalt(w)
})

var _ = add("downtime-by-the-pods-own-times", embeddedOnly, func(w *world.World) {
	lopsided(w)
	r := w.Begin()
	awaitEviction(w)
	r.Kill()
	w.Sleep(8 * time.Hour)
	r.Start()
	w.Finish()
	var shown struct{ Entries []history.Entry }
	w.Expect(json.Unmarshal([]byte(succeeds(w, "history", "-o", "json")), &shown) == nil, "the history is JSON")
	down, found := lo.Find(shown.Entries, func(e history.Entry) bool { return e.Event == history.WorkloadDown })
	w.Expect(found && down.Took() > 20*time.Second && down.Took() < time.Minute, "the pod was down for about 30 s, not %s", down.Took())
})

// The kept node is then the only one that the volume can reach.
var _ = add("replacement-lost-in-the-soak", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	awaitCanary(w)
	lost := g.Current()[0]
	w.Sleep(time.Minute)
	w.AWS.NoCapacity[lost.Zone] = true
	w.Lose(lost)
	w.Await("the database has lost a member", func() bool { return !w.Healthy() })
	w.Await("it is back on the old node", w.Healthy)
	w.AWS.NoCapacity[lost.Zone] = false
	w.Finish()
})

// A budget that lacks healthy pods refuses the eviction of the unready ones too.
func hurtUnderAShutBudget(replicas int, least string) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", abc...)
		w.Deployment("shop", replicas)
		w.MinAvailable("shop", least)
		w.Settle()
		w.Fails("shop", world.Failure{Up: 20 * time.Minute}, g.Runs(g.Release()))
		w.Job("report", time.Hour) // keeps a good node, and the roll open
		w.Start()
		w.Says("RollHalted", "default/shop")
		w.Await("the hurt pods are on good nodes", w.Healthy)
		w.Clean()
		w.Expect(!w.Logged("DrainTimeout"), "no drain times out")
	}
}

var (
	_ = add("only-pod-is-hurt-under-its-budget", embeddedOnly, hurtUnderAShutBudget(1, "1"))
	_ = add("all-pods-are-hurt-under-their-budget", embeddedOnly, hurtUnderAShutBudget(3, "2"))
)

// The canary's two pods both fail, which is one more than the budget allows.
var _ = add("canary-shuts-its-budget", everywhere|crashed, func(w *world.World) {
	g := w.Group("general", a, b)
	w.Deployment("shop", 4)
	w.MaxUnavailable("shop", "1")
	w.Settle()
	w.Env["ROLLER_SOAK"] = min(w.AWhile(), 5*time.Minute).String()
	w.Fails("shop", world.Failure{Up: w.Timing.Boot}, g.Runs(g.Release()))
	w.Start()
	goesBack(w, g, "default/shop")
	w.Expect(!w.Logged("DrainTimeout"), "no drain times out")
})
