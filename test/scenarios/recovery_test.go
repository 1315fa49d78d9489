package scenarios

import (
	"regexp"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const unsigned = "the image is not signed"

// haltsOnRefusedPods has admission refuse every new pod, while the running ones stay up.
func haltsOnRefusedPods(w *world.World) (lift func()) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6)
	w.Settle()
	fullest := lo.Max(lo.Values(lo.CountValuesBy(w.Pods("web"), func(p *core.Pod) string { return p.Spec.NodeName })))
	lift = w.RefusePods("web", unsigned)
	w.Begin()
	w.Await("the roll ends or halts", func() bool { return w.Rolled() || w.Logged("NotRecovered") })
	w.Expect(advised(w, "NotRecovered", "default/web", unsigned), "the halt names the workload and its controller's error")
	w.Holds(w.AWhile())
	left := readyCount(w, "web")
	w.Expect(left >= 6-fullest && len(g.Outdated()) >= 2, "one node's pods are lost at most, but %d of 6 are left", left)
	return lift
}

var _ = add("creation-refused", everywhere, func(w *world.World) {
	w.Env["ROLLER_READY_TIMEOUT"] = (10 * w.Beat).String()
	haltsOnRefusedPods(w)
})

var _ = add("creation-refused-until-resumed", embeddedOnly, func(w *world.World) {
	lift := haltsOnRefusedPods(w)
	w.Holds(time.Hour)
	lift()
	succeeds(w, "resume", "general")
	w.Finish()
})

// memberRefused expects a database whose new pods are refused to lose one member, and no more.
func memberRefused(create func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		w.Group("general", abc...)
		create(w)
		w.Settle()
		w.RefusePods("db", unsigned)
		w.Begin()
		awaitAdvice(w, "NotRecovered", "default/db")
		w.Holds(10 * time.Minute)
		expectMovesOf(w, "db", 1)
	}
}

var (
	_ = add("creation-refused-statefulset", embeddedOnly, memberRefused(func(w *world.World) { w.StatefulSet("db", abc) }))
	_ = add("creation-refused-operator", embeddedOnly, memberRefused(func(w *world.World) { w.Database("db", abc) }))
	_ = add("creation-refused-unreadable-owner", embeddedOnly, memberRefused(func(w *world.World) { w.Operated("db", abc) }))
)

// A stuck rollout leaves one pod that is never Ready. An autoscaler then takes away the successor of a moved pod.
var _ = add("scaled-down-beside-a-sick-pod", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.Deployment("web", 3, world.StartsIn(3*w.Beat))
	w.Settle()
	w.Sick = func(p *core.Pod) bool { return p.Labels["release"] == "bad" }
	w.Redeploy("web", world.Label("release", "bad"))
	w.Sleep(w.AWhile())
	w.Begin()
	w.Await("a Ready pod is evicted", func() bool { return lo.SomeBy(w.Moves, func(m world.Move) bool { return kube.Ready(m.Pod) }) })
	w.Sleep(w.Beat)
	scaleDeployment(w, "web", 2)
	w.Finish()
	expectNeverHalted(w)
})

// The member that has just been evicted is the one that goes. Its claim stays.
var _ = add("operator-scales-down", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	scale := w.Database("pg", []string{c, b, a})
	w.OnEviction(func(p *core.Pod) {
		if p.Name == "pg-2" {
			scale(2)
		}
	})
	w.Begin()
	w.Finish()
	expectNeverHalted(w)
})

// The successors of the moved pods give way to those of another ReplicaSet.
var _ = add("rollout-in-mid-drain", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.Deployment("web", 6, world.StartsIn(3*w.Beat))
	w.Begin()
	awaitEviction(w)
	w.Sleep(w.Beat)
	w.Redeploy("web", world.Label("release", "next"))
	w.Finish()
	expectNeverHalted(w)
	w.Expect(lo.EveryBy(w.Pods("web"), func(p *core.Pod) bool { return p.Labels["release"] == "next" }), "the rollout ends too")
})

var _ = add("replicas-together", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.Deployment("api", 2, world.StartsIn(5*w.Beat))
	w.Begin()
	w.Control(func(*alarm.Clock) { w.Expect(readyCount(w, "api") > 0, "one of the two replicas serves at all times") })
	w.Finish()
})

// canaryAndRest are two groups of one node. The canary has the higher priority, and runs checkout.
func canaryAndRest(w *world.World, checkout ...world.Option) (canary, rest *world.Group) {
	canary, rest = w.Group("canary", a), w.Group("general", b)
	canary.Tags["zoneroller/priority"] = "10"
	w.Deployment("checkout", 1, append(checkout, world.On("canary"))...)
	w.Deployment("web", 2, world.On("general"))
	w.Settle()
	return canary, rest
}

var _ = add("priority-waits-for-recovery", embeddedOnly, func(w *world.World) {
	canary, rest := canaryAndRest(w, world.StartsIn(20*time.Second))
	w.Begin()
	awaitReplacement(w, rest)
	w.Expect(len(canary.Outdated()) == 0 && w.Healthy(), "the second group starts once the first one's workloads are back")
	w.Finish()
})

var _ = add("halt-on-last-node", embeddedOnly, func(w *world.World) {
	_, rest := canaryAndRest(w)
	w.Stuck = func(p *core.Pod) bool { return p.Labels["app"] == "checkout" }
	w.Begin()
	awaitAdvice(w, "NotRecovered", "default/checkout")
	w.Sleep(5 * time.Minute)
	state := printed(w, "canary", "status").State
	w.Expect(state == "halted", "the first group stays halted, and is not %s", state)
	w.Expect(len(rest.Current()) == 0 && w.MovesOf("web") == 0, "the second group does not take the release")
})

var _ = add("halt-is-no-recovery", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.StartsNoPods(g.Release())
	w.Start()
	awaitAdvice(w, "NotRecovered")
	w.Sleep(w.AWhile())
	w.Expect(len(linesOf(w, "Recovered")) == 0 && len(linesOf(w, "RollFinished")) == 0, "no success is logged")
})

// The member moves twice: to a node that cannot start it, and from there after a rollback.
var _ = add("downtime-spans-both-moves", embeddedOnly, func(w *world.World) {
	const down = 47 * time.Second
	g := small(w)
	w.Settle()
	g.StartsNoPods(g.Release())
	w.Start()
	w.Await("a member is evicted", func() bool { return w.MovesOf("db") > 0 })
	w.Sleep(down)
	g.Release()
	w.Finish()
	var longest time.Duration
	for _, line := range linesOf(w, "RollFinished") {
		for _, found := range regexp.MustCompile(`default/db-\d ([\d.hms]+)`).FindAllStringSubmatch(line.Message, -1) {
			longest = max(longest, lo.Must(time.ParseDuration(found[1])))
		}
	}
	w.Expect(longest >= down, "a downtime of %s or more is reported, not %s", down, longest)
})

// queuedEvictions begins a drain of 30 pods under one budget, whose evictions take turns, at 3 s each.
// The result is when the latest was sent for a pod of that node.
func queuedEvictions(w *world.World) (g *world.Group, sent *time.Time) {
	w.Env["ROLLER_DRAIN_TIMEOUT"] = "10m"
	g, sent = w.Group("general", a), new(time.Time)
	w.Deployment("web", 30, world.CPU("100m"))
	w.MaxUnavailable("web", "29")
	w.Settle()
	pods := w.Pods("web")
	w.Slow(3*time.Second, func(r world.Request) bool {
		if isEviction(r) && lo.SomeBy(pods, func(p *core.Pod) bool { return p.Name == r.Object }) {
			*sent = time.Now()
		}
		return isEviction(r)
	})
	w.Begin()
	return g, sent
}

var _ = add("halt-stops-queued-evictions", embeddedOnly, func(w *world.World) {
	g, sent := queuedEvictions(w)
	g.StartsNoPods(g.Template.Versions[1])
	awaitAdvice(w, "NotRecovered", "default/web")
	halted := time.Now()
	w.Sleep(2 * time.Minute)
	w.Expect(!sent.After(halted), "no eviction is sent after the halt, as one was %s later", sent.Sub(halted))
})

var _ = add("uncordon-stops-queued-evictions", embeddedOnly, func(w *world.World) {
	g, _ := queuedEvictions(w)
	old := g.Instances[0].Node
	awaitEviction(w)
	g.Version = "1"
	w.Await("the node is uncordoned", func() bool { return !nodeIsCordoned(w, old) })
	w.Sleep(3 * time.Second) // for the eviction that is on its way
	w.OnEviction(func(p *core.Pod) { w.Expect(p.Spec.NodeName != old, "no pod is evicted from the node that stays") })
	w.Finish()
})
