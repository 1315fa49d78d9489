package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// slowToDrain is a group whose three nodes could all drain at once.
func slowToDrain(w *world.World, name string) *world.Group {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group(name, abc...)
	w.Deployment(name, 3, world.On(name), world.ExitsIn(9*w.Beat))
	return g
}

// watchDrains keeps the most nodes that were cordoned or NotReady at once. It leaves out
// those that are shutting down, and spares, whose return takes nothing away.
func watchDrains(w *world.World) (most *int) {
	most = new(0)
	w.OnWrite(func(world.Request) {
		*most = max(*most, len(kube.Nodes.Where(w, func(n *core.Node) bool {
			i := w.AWS.Instance(n.Name)
			return i != nil && i.Alive() && i.Founding && (n.Spec.Unschedulable || !kube.NodeReady(n))
		})))
	})
	return most
}

var _ = add("max-draining-takes-turns", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"] = "1"
	groups := []*world.Group{slowToDrain(w, "first"), slowToDrain(w, "second"), slowToDrain(w, "third")}
	most, turns := watchDrains(w), map[string]int{}
	w.OnTermination(func(i *account.Instance, _ account.Actor) {
		turns[i.Group.Name]++
		for _, g := range groups {
			w.Expect(turns[i.Group.Name] <= turns[g.Name]+1, "%s gets no second turn before %s: %v", i.Group.Name, g.Name, turns)
		}
	})
	w.Begin()
	bothShow(w, "at most 1 draining in the cluster")
	w.Sleep(w.AWhile())
	expectWords(w, succeeds(w, "status"), "ROLLER_MAX_DRAINING is 1")
	w.Finish()
	w.Expect(*most == 1, "one node drains at a time, not %d", *most)
})

var _ = add("max-draining-counts-nodes-that-are-down", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"] = "2"
	g, idle := slowToDrain(w, "general"), w.Group("idle", a, b)
	w.Settle()
	w.SetReady(idle.Instances[0].Node, false)
	w.Cordon(idle.Instances[1].Node, true)
	most := watchDrains(w)
	g.Release()
	w.Start()
	w.Holds(15 * time.Second)
	bothShow(w, "ROLLER_MAX_DRAINING is 2", idle.Instances[0].Node)
	w.Cordon(idle.Instances[1].Node, false)
	w.Finish()
	w.Expect(*most == 2, "two nodes are down or draining at most, not %d", *most)
})

var _ = add("max-draining-passes-a-stuck-group-by", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"] = "1"
	stuck, free := inThreeZones(w, "stuck"), inThreeZones(w, "free")
	w.Shut("stuck")
	most := watchDrains(w)
	w.Settle()
	stuck.Release()
	w.Start()
	w.Await("the stuck group has the share", func() bool { return len(w.Cordoned()) == 1 })
	free.Release()
	w.Await("the other group is rolled, between the drains that time out", func() bool { return len(free.Outdated()) == 0 })
	w.Expect(*most == 1 && w.MovesOf("stuck") == 0, "the limit holds meanwhile, and was not %d", *most)
})

var _ = add("max-draining-passes-a-paused-group-by", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"] = "2"
	paused, free := slowToDrain(w, "paused"), slowToDrain(w, "free")
	paused.Tags["zoneroller/max-surge"] = "1"
	most := watchDrains(w)
	w.Settle()
	paused.Release()
	w.Start()
	awaitEviction(w)
	succeeds(w, "pause", "paused")
	free.Release()
	w.Await("the other group is rolled", func() bool { return len(free.Outdated()) == 0 })
	w.Expect(*most == 2, "the paused group's cordoned node counts, so the most is 2 and not %d", *most)
})

// No two pods share a workload, a budget or a group's surge, so only their zones keep them apart.
var _ = add("one-zone-at-a-time", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "100%"
	for _, group := range []string{"left", "right"} {
		w.Group(group, abc...)
		for _, zone := range abc {
			w.StatefulSet(group+"-"+zone, []string{zone}, world.On(group), world.ExitsIn(9*w.Beat))
		}
	}
	together := 0
	w.OnEviction(func(p *core.Pod) {
		down := kube.Pods.Where(w, func(other *core.Pod) bool { return other.UID != p.UID && kube.Workload(other) && !kube.Ready(other) })
		zoneOf := func(p *core.Pod) string { return p.Labels["app"][len(p.Labels["app"])-len(a):] }
		w.Expect(lo.EveryBy(down, func(other *core.Pod) bool { return zoneOf(other) == zoneOf(p) }), "%s moves while no other zone does", p.Name)
		together = max(together, len(down)+1)
	})
	w.Begin()
	w.Await("a second zone has its turn", func() bool { return len(w.Moves) > 2 })
	w.Sleep(6 * w.Beat)
	for _, command := range []string{"plan", "status"} {
		expectWords(w, succeeds(w, command), "one zone goes at a time")
	}
	w.Finish()
	w.Expect(together == 2, "the nodes of one zone do drain together")
})

// startsWithVolumes gives each zone a group with one slot, three nodes without a volume, and a node for each database.
func startsWithVolumes(databases, want int) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_MAX_SURGE"] = "1"
		for _, zone := range abc {
			w.Group(zone, slices.Repeat([]string{zone}, databases+3)...).Zones = []string{zone}
		}
		for n := range databases {
			w.StatefulSet(fmt.Sprint("db", n), abc, world.CPU("3"))
		}
		w.Begin()
		w.Await("each group has a step", func() bool { return len(linesOf(w, "StepStarted")) == 3 })
		started := kube.Pods.Where(w, func(p *core.Pod) bool { return kube.Workload(p) && w.Logged("StepStarted", p.Spec.NodeName) })
		w.Expect(len(started) == want, "%d of the first three steps have a volume, not %d", want, len(started))
		w.Finish()
	}
}

var (
	_ = add("other-zones-take-stateless-nodes", embeddedOnly, startsWithVolumes(1, 1))
	// Where turns are scarce, one zone has the turn and one is next.
	_ = add("next-zone-launches-ahead", embeddedOnly, startsWithVolumes(5, 2))
)

// A node that waits for a job lends its share to another, and has to wait for it when the job's time is up.
var _ = add("max-draining-holds-an-overdue-job", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_DRAINING"], w.Env["ROLLER_JOB_TIMEOUT"] = "1", "15s"
	first, second := w.Group("first", a), w.Group("second", b)
	w.Job("build", untilTold, world.On("first"))
	w.Deployment("web", 1, world.On("second"), world.ExitsIn(25*time.Second))
	build := awaitRunningPod(w, "build")
	w.OnEviction(func(p *core.Pod) {
		stopping := kube.Pods.Where(w, func(other *core.Pod) bool { return other.DeletionTimestamp != nil && other.Name != p.Name })
		w.Expect(len(stopping) == 0, "%s is evicted while no other node's pod is stopping", p.Name)
	})
	first.Release()
	w.Start()
	w.Says("JobsRunning", build.Name)
	second.Release()
	w.Finish()
})
