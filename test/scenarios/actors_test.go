package scenarios

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// waitsOut expects the roll to launch and move nothing, and to name its cause, until end is called.
func waitsOut(w *world.World, end func(), code string, words ...string) {
	awaitAdvice(w, code, words...)
	w.Holds(10 * time.Minute)
	expectLaunchCount(w, 0)
	end()
	w.Finish()
}

const impairedZone = "eks-arc-zonal-shift/impaired-zone"

func impair(w *world.World, node string, on bool) {
	w.EditNode(node, func(n *core.Node) {
		n.Spec.Unschedulable = on
		if n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t core.Taint) bool { return t.Key == impairedZone }); on {
			n.Spec.Taints = append(n.Spec.Taints, core.Taint{Key: impairedZone, Effect: core.TaintEffectNoSchedule})
		}
	})
}

// The database's member in the shifted zone still looks Ready.
var _ = add("cluster-shifted-by-taint", embeddedOnly, func(w *world.World) {
	shifted := small(w).Instances[2].Node
	w.Settle()
	impair(w, shifted, true)
	w.Begin()
	waitsOut(w, func() { impair(w, shifted, false) }, "ZonalShift", c)
})

// Only one group names the cluster, and the other is held with it.
var _ = add("cluster-shifted-in-arc", embeddedOnly, func(w *world.World) {
	small(w).Tags["kubernetes.io/cluster/"+account.Cluster] = "owned"
	w.Group("other", a)
	w.AWS.ShiftedFrom = c
	w.Begin()
	waitsOut(w, func() { w.AWS.ShiftedFrom = "" }, "ZonalShift", account.ZoneID(c), "asg/other")
})

var _ = add("cluster-shift-holds-a-pool", embeddedOnly, func(w *world.World) {
	k := w.Karpenter()
	pool := k.NodePool("general", a, c)
	w.Deployment("web", 2)
	w.Settle()
	shifted := pool.Claims()[1].Status.NodeName
	impair(w, shifted, true)
	k.Begin()
	awaitAdvice(w, "ZonalShift", "nodepool/general")
	w.Holds(10 * time.Minute)
	w.Expect(len(pool.Claims()) == 2, "no claim is made meanwhile")
	impair(w, shifted, false)
	k.Finish()
})

// deletedInMidRoll has the owner lower every size to zero, and wait for the instances to go, as EKS and CloudFormation do.
func deletedInMidRoll(own, announce func(*world.Group)) func(*world.World) {
	return func(w *world.World) {
		g := small(w)
		w.Shut("db")
		own(g)
		w.Begin()
		w.Await("a node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
		w.Want("web", 0)
		w.Want("db", 0)
		announce(g)
		g.Limit(0, 0)
		g.Set(0)
		g.Suspended["Terminate"] = true // the pods that end with the group are its owners' business
		w.Expect(w.Until(2*time.Minute, func() bool { return protectedIn(g) == 0 && !g.ProtectNew }), "no guard is in the deletion's way")
		w.Sleep(10 * time.Minute)
		w.Expect(protectedIn(g) == 0 && g.Desired == 0, "none comes back")
	}
}

var (
	_ = add("stack-deleted-in-mid-roll", embeddedOnly,
		deletedInMidRoll(func(g *world.Group) { g.InStack("nodes") }, func(g *world.Group) { g.StackStatus = "DELETE_IN_PROGRESS" }))
	_ = add("node-group-deleted-in-mid-roll", embeddedOnly,
		deletedInMidRoll(func(g *world.Group) { g.Manage("blue") }, func(g *world.Group) { g.NodeGroupStatus = "DELETING" }))
)

// CloudFormation waits for the group to reach its new size.
var _ = add("stack-shrinks-the-group-in-mid-roll", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.InStack("nodes")
	w.Begin()
	awaitReplacement(w, g)
	g.StackStatus = "UPDATE_IN_PROGRESS"
	g.Set(1)
	w.Await("the group has its new size", func() bool { return len(g.Live()) == 1 })
	g.StackStatus = "UPDATE_COMPLETE"
	w.Finish()
})

var _ = add("stack-updates-other-resources", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.InStack("nodes")
	g.StackStatus, g.ResourceStatus = "UPDATE_IN_PROGRESS", "CREATE_COMPLETE"
	w.Begin()
	w.Finish()
})

var _ = add("add-to-load-balancer-suspended", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.Balanced, g.Suspended["AddToLoadBalancer"] = true, true
	w.Begin()
	waitsOut(w, func() { clear(g.Suspended); clear(g.Want.Suspended) }, "ProcessSuspended", "AddToLoadBalancer")
})

var _ = add("outdated-warm-instances", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.Warm(6)
	w.Begin()
	w.Finish()
	w.Expect(!w.Logged("RollHalted") && w.MovesOf("db") == 3, "the revision does not halt, and no member moves twice")
})
