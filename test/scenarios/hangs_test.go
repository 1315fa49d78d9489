package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// The pod tolerates every taint. Once its large neighbour has moved, the drained node is the scheduler's favourite.
var _ = add("tolerates-cordon", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.StatefulSet("db", []string{a}, world.CPU("2"))
	// Unlike kube-scheduler, the embedded one avoids a terminating sibling, so leave none.
	w.Deployment("operator", 1, world.Tolerate(""), func(t *core.PodTemplateSpec) { t.Spec.TerminationGracePeriodSeconds = new(int64(0)) })
	w.OnEviction(func(*core.Pod) { w.Expect(w.MovesOf("operator") <= 3, "the pod is evicted three times at most") })
	w.Begin()
	w.Until(30*time.Minute, w.Rolled)
	w.Expect(w.Rolled() || advised(w, "NoDestination", "default/operator"), "the node is replaced, or the log names the pod that comes back")
	w.Await("the workloads are Ready", w.Healthy)
})

// An empty node is where the scheduler likes to put a pod, and this one is not kept away by a cordon.
var _ = add("tolerant-pod-waits-for-empty-nodes", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DEREGISTER_DELAY"] = "20s"
	first, second := w.Group("first", a), w.Group("second", a)
	w.Deployment("operator", 1, world.Tolerate(""), world.On("first"))
	w.Settle()
	empty := second.Instances[0]
	w.OnEviction(func(*core.Pod) { w.Expect(!empty.Alive(), "the pod stays while an empty node is cordoned") })
	second.Release()
	w.Start()
	w.Await("the empty node is cordoned", func() bool { return len(w.Cordoned()) == 1 })
	first.Release()
	w.Until(30*time.Minute, w.Rolled)
	w.Expect(w.MovesOf("operator") > 0, "the pod is evicted afterwards")
	w.Await("the workloads are Ready", w.Healthy)
})

var _ = add("stuck-terminating", embeddedOnly, func(w *world.World) {
	first, second := w.Group("first", a), w.Group("second", b)
	w.StatefulSet("ledger", []string{a}, world.On("first"))
	w.StatefulSet("queue", []string{b}, world.On("second"))
	w.Settle()
	release := w.HoldPod(w.Pods("ledger")[0])
	first.Release()
	w.Start()
	awaitEviction(w)
	second.Release()
	awaitAdvice(w, "PodStuck", "default/ledger-0", world.Finalizer)
	w.Await("the other group is rolled", func() bool { return len(second.Outdated()) == 0 && readyCount(w, "queue") == 1 })
	w.Expect(len(first.Outdated()) == 1, "the pod's node stays")
	release()
	w.Finish()
})

var _ = add("stuck-pod-outlives-its-node", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.StatefulSet("ledger", []string{a})
	w.Settle()
	release := w.HoldPod(w.Pods("ledger")[0])
	w.Begin()
	awaitEviction(w)
	w.Lose(g.Instances[0])
	awaitAdvice(w, "PodStuck", "default/ledger-0", world.Finalizer)
	release()
	w.Await("it is back", w.Healthy)
})

// The step waits for the denied eviction, which says nothing of the workload that is down.
var _ = add("stuck-beside-a-denial", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.StatefulSet("ledger", []string{a})
	w.Deployment("broker", 1)
	w.Settle()
	release, denial := w.HoldPod(w.Pods("ledger")[0]), "a switchover is under way"
	w.Webhook(func(p *core.Pod) string { return lo.Ternary(p.Labels["app"] == "broker", denial, "") })
	w.Begin()
	awaitAdvice(w, "EvictionRefused", "default/broker")
	awaitAdvice(w, "PodStuck", "default/ledger-0", world.Finalizer)
	release()
	denial = ""
	w.Finish()
})

// An outdated node's kubelet is dead, so its pods never finish terminating.
var _ = add("dead-kubelet", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6)
	w.Settle()
	dead := g.Instances[0]
	w.Sick = func(p *core.Pod) bool { return p.Spec.NodeName == dead.Node }
	releases := lo.Map(kube.Pods.Where(w, w.Sick), func(p *core.Pod, _ int) func() { return w.HoldPod(p) })
	w.SetReady(dead.Node, false)
	w.Sleep(2 * w.Beat)
	g.Release()
	w.Start()
	w.Await("the healthy nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	w.Says(dead.Node, "terminate the instance")
	w.Lose(dead)
	for _, release := range releases {
		release()
	}
	w.Finish()
	expectNeverHalted(w)
})

var _ = add("reused-name", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6, world.StartsIn(3*w.Beat))
	names := lo.Map(g.Instances, func(i *account.Instance, _ int) string { return i.Node })
	w.ReuseNames()
	w.Begin()
	w.Finish()
	w.Expect(lo.SomeBy(g.Live(), func(i *account.Instance) bool { return slices.Contains(names, i.Node) }), "a name is reused")
	g.Release()
	w.Finish()
	expectLaunchCount(w, 6)
})

var _ = add("unwritable-journal-spares-other-groups", embeddedOnly, func(w *world.World) {
	inThreeZones(w, "mute").Unmanaged = true
	g := inThreeZones(w, "general")
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "PUT configmaps" && strings.Contains(r.Object, "mute") {
			return world.Unavailable
		}
		return world.Delivered
	}
	w.Begin()
	awaitReplacement(w, g).Broken = true
	g.Template.Versions[1].Broken = true
	awaitAdvice(w, "NeverUsable", "general")
})

var _ = add("slow-group-delays-no-other", embeddedOnly|compressed, func(w *world.World) {
	inThreeZones(w, "slow")
	quick := inThreeZones(w, "general")
	w.Slow(20*time.Second, func(r world.Request) bool { return r.AWS && r.Write && strings.Contains(r.Object, "slow") })
	w.Begin()
	// By itself, the quick group takes about 10 s.
	w.Expect(w.Until(19*time.Second, func() bool { return len(quick.Outdated()) == 0 }), "the quick group rolls within one call of the slow one")
	w.Intercept = nil
	w.Finish()
})

// After a restart, only the journal tells of the drain in the group that cannot be read.
var _ = add("unreadable-group-counts-as-draining", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"] = "1"
	hidden, other := w.Group("hidden", a), w.Group("general", b)
	w.Deployment("slow", 1, world.On("hidden"), world.ExitsIn(2*time.Minute))
	w.Deployment("web", 2, world.On("general"))
	w.Settle()
	hidden.Release()
	r := w.Start()
	awaitEviction(w)
	r.Kill()
	w.Intercept = func(r world.Request) world.Fate {
		if r.AWS && strings.Contains(r.Object, fmt.Sprintf("lt-%x", hidden.Name)) {
			return world.Unavailable
		}
		return world.Delivered
	}
	other.Release()
	r.Start()
	w.Says("GroupUnreadable", "hidden")
	w.Holds(time.Minute)
	w.Intercept = nil
	w.Finish()
})

// The budget lets one pod go every 10 s, so a node may wait for longer than the drain timeout until its turn comes.
var _ = add("tight-but-moving-budget", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	w.Group("general", abc...)
	w.Deployment("web", 18, world.StartsIn(10*w.Beat))
	w.MaxUnavailable("web", "1")
	w.Begin()
	w.Finish()
	w.Expect(!w.Logged("DrainTimeout"), "no drain is given up")
	expectMovesOf(w, "web", 18)
})

var _ = add("shut-budget-leaves-scale-down-on", embeddedOnly, func(w *world.World) {
	w.Limits.Silence = 24 * time.Hour
	g := w.Group("general", abc...)
	w.Deployment("vault", 3)
	w.Shut("vault")
	w.Begin()
	w.Says("default/vault")
	const minutes = 3 * 60
	off := 0
	for range minutes {
		w.Sleep(time.Minute)
		if lo.SomeBy(kube.Nodes.List(w), func(n *core.Node) bool { return n.Annotations[world.ScaleDownDisabled] == "true" }) {
			off++
		}
	}
	w.Expect(off <= minutes/3, "scale-down is off for a third of the time at most, not for %d of %d minutes", off, minutes)
	w.Expect(len(g.Outdated()) == 3, "the budget is honoured")
	w.MaxUnavailable("vault", "1")
	w.Finish()
})

// A workload whose pods all crash keeps its budget shut, so Kubernetes evicts none of them.
var _ = add("crashing-under-a-budget", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("broken", 2)
	w.MinAvailable("broken", "1")
	w.Settle()
	g.Grow(b, c)
	w.Deployment("web", 6)
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "broken" }
	w.Want("broken", 0)
	w.Begin()
	w.Says("default/broken", "broken-min")
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	kube.Budgets.Edit(w, kube.Budgets.Get(w, world.Namespace, "broken-min"), func(budget *policy.PodDisruptionBudget) {
		budget.Spec.UnhealthyPodEvictionPolicy = new(policy.AlwaysAllow)
	})
	w.Finish()
	expectNeverHalted(w)
})

// expectNoFalseBlame outwaits the drain timeout first.
func expectNoFalseBlame(w *world.World) {
	w.Sleep(2 * time.Minute)
	for _, line := range w.Log {
		remedy := strings.ToLower(line.Remedy)
		blamed := line.Reason == "BudgetSpent" || strings.Contains(remedy, "budget") || strings.Contains(remedy, "operator")
		w.Expect(!blamed, "no budget or operator is blamed where there is none, as in: %s", line.Remedy)
	}
}

var _ = add("evictions-forbidden", embeddedOnly, func(w *world.World) {
	inThreeZones(w, "general")
	w.Begin()
	w.Await("the roll has begun", func() bool { return w.Logged("RollStarted") })
	lift := w.Deny("create", "pods/eviction")
	w.Await("the log names the right", func() bool {
		return advised(w, "MissingRight", "pods/eviction") || advised(w, "EvictionRefused", "pods/eviction")
	})
	expectNoFalseBlame(w)
	lift()
	w.Finish()
})

var _ = add("evictions-throttled", embeddedOnly, func(w *world.World) {
	inThreeZones(w, "general")
	w.Intercept = func(r world.Request) world.Fate {
		if isEviction(r) {
			return world.Throttled
		}
		return world.Delivered
	}
	w.Begin()
	awaitAdvice(w, "EvictionRefused", "Too many requests")
	expectNoFalseBlame(w)
	w.Intercept = nil
	w.Finish()
})

var _ = add("no-time-left-while-stuck", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DRAIN_TIMEOUT"] = "1h"
	g := small(w)
	w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 && w.MovesOf("db") == 1 && w.Healthy() })
	release := w.HoldPod(w.Pods("db")[1])
	w.Sleep(5 * time.Minute)
	w.Expect(printed(w, "general", "status").SecondsLeft == nil, "status promises no end while the roll is stuck")
	release()
	w.Finish()
})
