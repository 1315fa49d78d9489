package scenarios

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const gpuResource core.ResourceName = "nvidia.com/gpu"

// rollsOnceEquipped expects that no pod moves while a replacement lacks something.
func rollsOnceEquipped(w *world.World, g *world.Group, what string, has func(node string) bool) {
	w.OnEviction(func(*core.Pod) {
		w.Expect(lo.EveryBy(g.Current(), func(i *account.Instance) bool { return has(i.Node) }), "pods move once the replacement has %s", what)
	})
	w.Begin()
	w.Finish()
	expectLaunchCount(w, len(g.Live()))
}

// The old nodes have GPUs to spare, so the pods would fit there meanwhile.
var _ = add("late-gpu", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.Offer(gpuResource, "4", 15*time.Second)
	w.Deployment("model", 3, world.Needs(gpuResource, "1"))
	rollsOnceEquipped(w, g, "its GPUs", func(node string) bool {
		n := kube.Nodes.Named(w, node)
		return n != nil && lo.HasKey(n.Status.Allocatable, gpuResource)
	})
	expectMovesOf(w, "model", 3)
})

var _ = add("gpu-never-comes", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.Offer(gpuResource, "4", 24*time.Hour)
	w.Deployment("model", 3, world.Needs(gpuResource, "1"))
	w.Begin()
	awaitAdvice(w, "NeverUsable", string(gpuResource))
	w.Clean()
	w.Expect(len(w.Moves) == 0 && len(g.Outdated()) == 3, "the nodes that have GPUs stay, with their pods")
})

// The pods use a second CSI driver through an inline volume, of which the scheduler knows nothing.
var _ = add("late-second-driver", embeddedOnly, func(w *world.World) {
	const secrets = "secrets-store.csi.k8s.io"
	g := w.Group("general", abc...)
	registered := func(node string) bool {
		n := kube.CSINodes.Named(w, node)
		return n != nil && len(n.Spec.Drivers) > 1
	}
	w.Control(func(clock *alarm.Clock) {
		for _, i := range g.Live() {
			if n := kube.CSINodes.Named(w, i.Node); n != nil && !registered(i.Node) && (i.Founding || clock.Passed(i.Born, 15*time.Second)) {
				kube.CSINodes.Edit(w, n, func(n *storage.CSINode) {
					n.Spec.Drivers = append(n.Spec.Drivers, storage.CSINodeDriver{Name: secrets, NodeID: n.Name})
				})
			}
		}
	})
	w.Deployment("api", 3, func(t *core.PodTemplateSpec) {
		t.Spec.Volumes = []core.Volume{{Name: "secrets", VolumeSource: core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: secrets}}}}
	})
	rollsOnceEquipped(w, g, "the second driver", registered)
})

var _ = add("late-daemonset", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.DaemonSet("node-dns", world.StartsIn(15*time.Second))
	w.Want("node-dns", 3)
	w.Deployment("web", 6)
	rollsOnceEquipped(w, g, "its DNS cache", func(node string) bool {
		return slices.ContainsFunc(w.Pods("node-dns"), func(p *core.Pod) bool { return p.Spec.NodeName == node && kube.Ready(p) })
	})
})

// One DaemonSet was not Ready on the old nodes either, and the other does not belong on the new ones.
var _ = add("daemonsets-that-nothing-waits-for", embeddedOnly, func(w *world.World) {
	g := w.Group("general")
	g.Template.Versions[0].Labels = map[string]string{"os": "al2"}
	g.Grow(abc...)
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "scanner" }
	w.DaemonSet("scanner")
	w.DaemonSet("al2-tuning", world.NodeAffinity("os", "al2"))
	w.Deployment("web", 6)
	w.Settle()
	g.Release().Labels = nil
	w.Start()
	w.Finish()
	expectNeverHalted(w)
})

// The new image reserves more memory, and the largest pod no longer fits the same instance type.
var _ = add("less-allocatable", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.StatefulSet("cache", []string{a}, world.Needs(core.ResourceMemory, "14Gi"))
	w.Deployment("web", 4)
	less := resource.MustParse("13Gi")
	w.Control(func(*alarm.Clock) {
		for _, i := range g.Current() {
			if n := kube.Nodes.Named(w, i.Node); n != nil && !i.Founding && !n.Status.Allocatable.Memory().Equal(less) {
				kube.Nodes.EditStatus(w, n, func(n *core.Node) { n.Status.Allocatable[core.ResourceMemory] = less })
			}
		}
	})
	w.Begin()
	w.Says("default/cache-0", "memory")
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	w.Sleep(5 * time.Minute)
	expectMovesOf(w, "cache", 0)
	w.Expect(w.Healthy() && len(g.Live()) <= 4, "the workloads stay up, and the group does not swell")
})

// ontoABadImage rolls small to a version that starts no pods, and returns its first node once pods are stuck there.
func ontoABadImage(w *world.World) (*world.Group, *account.Instance) {
	g := small(w)
	w.Settle()
	g.StartsNoPods(g.Release())
	w.Start()
	bad := awaitReplacement(w, g)
	w.Await("the first node's pods are moved", func() bool { return w.MovesOf("db") > 0 && w.MovesOf("web") > 0 })
	w.Sleep(5 * w.Beat)
	return g, bad
}

var _ = add("quick-rollback", embeddedOnly, func(w *world.World) {
	g, bad := ontoABadImage(w)
	g.Version = "1"
	w.Expect(w.Until(5*time.Minute, func() bool { return !bad.Alive() && w.Healthy() }), "the bad node is replaced at once")
	w.Finish()
	w.Sleep(2 * time.Minute)
	expectNeverHalted(w)
	w.Expect(w.AWS.Launched <= 3, "the bad node, the one launched while it was watched, and one good one: %d", w.AWS.Launched)
})

// The fix is a third version, so every node is outdated, and the order matters.
var _ = add("bad-nodes-go-first", embeddedOnly, func(w *world.World) {
	g, bad := ontoABadImage(w)
	w.OnEviction(func(p *core.Pod) {
		w.Expect(p.Spec.NodeName == bad.Node || !bad.Alive(), "the bad node goes before %s is drained", p.Spec.NodeName)
	})
	g.Release()
	w.Finish()
	w.Sleep(2 * time.Minute)
	expectNeverHalted(w)
})

// The drain that is under way goes on after the fix, and its pods still land on the bad node.
var _ = add("fix-in-mid-drain", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 2)
	w.Settle()
	denial := "not yet"
	w.Webhook(func(*core.Pod) string { return denial })
	g.StartsNoPods(g.Release())
	w.Start()
	w.Await("the node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	g.Release()
	w.Says("RollRetargeted")
	denial = ""
	w.Finish()
	expectNeverHalted(w)
})

// The way back halts nothing, and the node that the pod is stuck on cannot go.
var _ = add("rollback-is-blocked", embeddedOnly, func(w *world.World) {
	g, bad := ontoABadImage(w)
	w.BarePod("debug", world.NodeAffinity(core.LabelHostname, bad.Node))
	w.Want("debug", 0)
	g.Version = "1"
	awaitAdvice(w, "NotRecovered", "default/db", bad.Node)
	expectNeverHalted(w)
})

var _ = add("resume-spares-the-last-ready-pod", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	w.Deployment("web", 2, world.ApartFrom("web"))
	w.Settle()
	w.Stuck = kube.Workload // not even the way back helps
	keepsReady(w, "web", 1)
	g.Release()
	w.Start()
	w.Says("RollHalted", "NotRecovered")
	w.Sleep(time.Minute)
	w.Command("resume", "general")
	awaitAdvice(w, "MemberDown", "the last Ready pod")
	w.Sleep(time.Hour)
})

var _ = add("rollback-keeps-to-max-draining", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"], w.Env["ROLLER_MAX_DRAINING"], w.Env["ROLLER_SOAK"] = "3", "1", "0s"
	g := w.Group("general", abc...)
	w.Deployment("web", 3, world.ApartFrom("web"))
	w.Settle()
	w.Fails("web", world.Failure{Up: 10 * time.Minute}, g.Runs(g.Release()))
	w.Ails("web") // the roll is over before it fails
	w.Start()
	w.Await("all its pods have failed", func() bool { return readyCount(w, "web") == 0 })
	w.OnEviction(func(*core.Pod) {
		draining := lo.CountBy(w.Cordoned(), func(n *core.Node) bool { i := w.AWS.Instance(n.Name); return i != nil && i.Alive() })
		w.Expect(draining <= 1, "one node drains at a time, not %d", draining)
	})
	g.Version = "1"
	w.Retarget()
	w.Finish()
})

var _ = add("halt-names-the-new-node", embeddedOnly, func(w *world.World) {
	g, bad := ontoABadImage(w)
	awaitAdvice(w, "NotRecovered", bad.Node)
	w.Sleep(w.AWhile())
	expectWords(w, printed(w, "general", "status").Reason.Message, bad.Node, "default/web", "default/db")
	w.Holds(10 * time.Minute)
	for _, i := range g.Live() {
		w.Expect(avoided(w, i.Node) == (i == bad), "pods are steered away from the bad node alone: see %s", i.Node)
	}
	g.Version = "1"
	w.Finish()
	w.Expect(len(linesOf(w, "RollHalted")) == 1, "the way back halts nothing")
})

var _ = add("one-dud-instance", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b, c, a, b)
	w.Deployment("web", 5)
	w.Begin()
	w.Await("the fourth replacement is launched", func() bool { return w.AWS.Launched == 4 })
	g.Instances[len(g.Instances)-1].Broken = true
	w.Finish()
	expectNeverHalted(w)
	expectLaunchCount(w, 6)
})

// The roller never reads the version that one launch gets.
var _ = add("template-changes-and-changes-back", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.Release()
	g.Release()
	g.Version = "2"
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "LaunchInstances" && w.AWS.Launched == 0 {
			g.Version = "3"
		}
		return world.Delivered
	}
	w.OnWrite(func(world.Request) { g.Version = "2" })
	w.Start()
	w.Finish()
	expectNeverHalted(w)
	expectLaunchCount(w, 4)
})
