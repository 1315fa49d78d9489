package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func countedIn(unit string) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general")
		g.CapacityType = unit
		g.Grow(abc...)
		webAndDatabase(w)
		w.Begin()
		w.Finish()
		w.Expect(w.AWS.Launched == 3, "one launch a node, not %d", w.AWS.Launched)
	}
}

var (
	_ = add("capacity-in-vcpus", embeddedOnly, countedIn("vcpu"))
	_ = add("capacity-in-memory", embeddedOnly, countedIn("memory-mib"))
)

// The node is Ready long before the hook lets its instance into service, and the hook may yet abandon it.
var _ = add("hook-on-launch", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.LaunchHook = 10 * w.Beat
	w.OnEviction(func(*core.Pod) {
		w.Expect(g.Current()[0].State == account.InService, "no pod moves while the hook holds the replacement")
	})
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched == 1, "one instance is launched, not %d", w.AWS.Launched)
})

var _ = add("hook-on-termination", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.TerminateHook = 20 * time.Second
	w.Begin()
	w.Await("all are replaced", func() bool { return len(g.Outdated()) == 0 && w.Healthy() })
	w.Await("the hooks have run", func() bool { return len(g.Instances) == 3 })
	w.Finish()
	w.Expect(w.AWS.Launched == 3 && w.MovesOf("db") == 3, "each node is replaced once")
})

// The old instances run on for good, and their nodes stay Ready.
var _ = add("retained-instances", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.TerminateHook, g.Retains = w.Beat, true
	w.Begin()
	old := g.Outdated()
	w.Await("all are replaced", func() bool { return len(g.Outdated()) == 0 && w.Healthy() })
	w.Says("InstanceRetained", old[0].ID, "terminate-instance-in-auto-scaling-group")
	w.Sleep(time.Minute)
	for _, i := range old {
		w.Expect(kube.Nodes.Named(w, i.Node).Spec.Unschedulable, "%s takes no pods again", i.Node)
	}
	g.Retains = false
	w.Finish()
	w.Expect(w.AWS.Launched == 3, "one launch a node, not %d", w.AWS.Launched)
})

var _ = add("unhealthy-replacement", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Timing.Rebalance = 5 * time.Second
	w.Begin()
	doomed := awaitReplacement(w, g)
	doomed.Unhealthy = true
	w.OnEviction(func(*core.Pod) {
		w.Expect(!doomed.Alive(), "no pod moves onto an instance that AWS is about to replace")
	})
	w.Finish()
})

// standsBack expects the roll to wait, and to name its cause, until end is called.
func standsBack(w *world.World, end func(), words ...string) {
	w.Begin()
	w.Says(words...)
	w.Holds(w.AWhile())
	w.Expect(w.AWS.Launched == 0, "nothing is launched meanwhile")
	end()
	w.Finish()
}

var _ = add("managed-node-group-updating", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.Manage("blue")
	g.NodeGroupStatus = "UPDATING"
	standsBack(w, func() { g.NodeGroupStatus = "ACTIVE" }, "ManagedElsewhere", "blue", "UPDATING")
})

var _ = add("stack-updating", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.InStack("eksctl-nodes")
	g.StackStatus = "UPDATE_IN_PROGRESS"
	standsBack(w, func() { g.StackStatus = "UPDATE_COMPLETE" }, "StackUpdate", "eksctl-nodes")
})

var _ = add("zonal-shift", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.ZonalShift, g.ShiftedFrom = true, c
	standsBack(w, func() { g.ShiftedFrom = "" }, "ZonalShift", account.ZoneID(c))
})

// The instance that AWS launches ahead is above desired capacity, and the hook keeps it so for a while.
var _ = add("capacity-rebalancing", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.CapacityRebalance = true
	w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 })
	g.LaunchHook = 20 * time.Second
	g.Current()[0].AtRisk()
	ahead := g.Instances[len(g.Instances)-1]
	w.Finish()
	w.Expect(ahead.Alive() && w.AWS.Launched == 4, "that instance stays, and no launch is in vain, but there were %d", w.AWS.Launched)
})
