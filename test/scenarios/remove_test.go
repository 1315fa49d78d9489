package scenarios

import (
	"slices"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

func remove(w *world.World, g *world.Group, instances ...*account.Instance) {
	args := []string{"remove"}
	for _, i := range instances {
		args = append(args, i.Node)
	}
	g.Sheds(func(i *account.Instance) bool { return slices.Contains(instances, i) })
	succeeds(w, args...)
}

// roomy is the small cluster with an empty node more in each of zones, and no minimum.
func roomy(w *world.World, zones ...string) *world.Group {
	g := small(w)
	w.Settle()
	g.Grow(zones...)
	g.Limit(0, 10)
	return g
}

var _ = add("remove-judges-each-node", crashed, func(w *world.World) {
	g := roomy(w, a)
	inA, inC := g.Instances[0], g.Instances[2]
	serve(w)
	remove(w, g, inA, inC)
	awaitSize(w, g, 3)
	w.Says("Blocked", "default/db-2", "zoneroller remove --cancel "+inC.Node)
	w.Clean()
	w.Expect(inC.Alive() && w.AWS.Launched == 0, "the only node in its volume's zone stays, and nothing is launched")
})

// Each node's pods would fit on the third, but not those of both.
var _ = add("remove-shares-what-room-remains", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "2"
	g := w.Group("general", a, b)
	w.Deployment("heavy", 2, world.CPU("3"))
	w.Settle()
	g.Grow(c)
	g.Limit(0, 5)
	serve(w)
	remove(w, g, g.Instances[0], g.Instances[1])
	awaitSize(w, g, 2)
	w.Says("Blocked", "default/heavy-", "Insufficient cpu")
	w.Clean()
	w.Group("other", a)
	awaitSize(w, g, 1)
	w.Says("RollFinished", "2 nodes removed")
	w.Clean()
	w.Expect(w.MovesOf("heavy") == 2, "each pod moves once")
})

var _ = add("remove-a-count", embeddedOnly, func(w *world.World) {
	g := roomy(w, abc...)
	full := slices.Clone(g.Instances[:3])
	serve(w)
	result := w.Command("remove", "--group", "general", "--count", "4")
	w.Expect(result.Code == 2, "a count that would leave a volume without a node is refused")
	g.Sheds(func(i *account.Instance) bool { return !slices.Contains(full, i) })
	succeeds(w, "pause", "general")
	for range 2 { // the second time adds none
		succeeds(w, "remove", "--group", "general", "--count", "3")
	}
	succeeds(w, "resume", "general")
	awaitSize(w, g, 3)
	w.Clean()
	w.Expect(len(w.Moves) == 0 && slices.Equal(g.Live(), full), "the empty nodes go")
})

var _ = add("remove-waits-for-the-minimum", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := roomy(w, a, b)
	managed(w, g)
	g.Limit(4, 10)
	serve(w)
	g.NodeGroupStatus = "UPDATING"
	remove(w, g, g.Instances[0], g.Instances[1])
	w.Says("ManagedElsewhere", "aws eks wait nodegroup-active")
	w.Expect(!w.Logged("StepStarted"), "nothing begins while EKS is at work")
	g.NodeGroupStatus = "ACTIVE"
	awaitSize(w, g, 4)
	w.Says("Blocked", "AtMinimum", "--nodegroup-name general-ng --scaling-config minSize=3")
	w.Clean()
	g.Limit(3, 10)
	awaitSize(w, g, 3)
	w.Clean()
})

var _ = add("remove-cancelled", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 9, world.StartsIn(2*w.Beat))
	w.MaxUnavailable("web", "1")
	g.Limit(0, 3)
	w.Settle()
	serve(w)
	succeeds(w, "remove", g.Instances[0].ID)
	awaitEviction(w)
	succeeds(w, "remove", "--cancel", g.Instances[0].Node)
	w.Clean()
	w.Expect(len(g.Live()) == 3 && len(w.Moves) < 3, "the node stays, with the rest of its pods")
})

var _ = add("remove-in-mid-roll", embeddedOnly, func(w *world.World) {
	g := roomy(w, a)
	leaving := g.Instances[3]
	w.Begin()
	awaitEviction(w)
	remove(w, g, leaving)
	w.Finish()
	w.Expect(len(g.Live()) == 3 && w.AWS.Launched == 3, "the node is not replaced, and the others are")
})

// What is left is uneven, so AZRebalance would terminate a node undrained.
var _ = add("remove-a-whole-zone", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b, c, a, b, c)
	w.Deployment("web", 6)
	g.Limit(0, 6)
	w.Settle()
	serve(w)
	g.Want.Suspended["AZRebalance"] = true
	remove(w, g, g.Instances[0], g.Instances[3])
	awaitSize(w, g, 4)
	w.Says("ZonesUneven")
	w.Says("RollFinished", "2 nodes removed")
	w.Clean()
	expectLaunches(w, 0)
})

var _ = add("remove-from-a-nodepool", embeddedOnly, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("custom", a, b)
	w.Deployment("web", 2)
	w.Settle()
	serve(w)
	p.Size = 1
	succeeds(w, "remove", p.NodeIn(a))
	w.Says("RollFinished", "1 node removed")
	k.Clean()
	expectOneForOne(w, k, 0)
})
