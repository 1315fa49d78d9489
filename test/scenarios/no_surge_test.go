package scenarios

import (
	"slices"
	"time"

	"zoneroller/test/world"
)

// atItsLimit is a group that cannot grow, and rolls within the room that it has.
func atItsLimit(w *world.World, zones ...string) *world.Group {
	w.Env["ROLLER_MAX_SURGE"] = "0"
	g := w.Group("general", zones...)
	g.Max = g.Desired
	g.BorrowsNothing()
	return g
}

var _ = add("no-surge", embeddedOnly|crashed, func(w *world.World) {
	g := atItsLimit(w, a, a)
	w.Deployment("web", 2)
	w.StatefulSet("db", []string{a})
	g.Zones = []string{a}
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched == 2 && len(g.Live()) == 2, "the group refills itself twice, not %d times", w.AWS.Launched)
})

// The remedy is followed, by the group's tag. A member has no other node in its zone, and so keeps its own.
var _ = add("no-surge-is-the-remedy-at-the-maximum", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.Max = 3
	g.BorrowsNothing()
	w.Deployment("web", 3)
	w.StatefulSet("db", []string{c})
	stays := g.Instances[2]
	w.Begin()
	awaitAdvice(w, "AtMaximum", "zoneroller/max-surge")
	g.Tag("zoneroller/max-surge", "0")
	w.Await("the others are replaced", func() bool { return len(g.Current()) == 2 && w.Healthy() })
	w.Sleep(w.AWhile())
	w.Clean()
	shown := printed(w, g.Name, "status").node(stays.Node)
	w.Expect(shown.State == "blocked" && shown.Reason.Remedy != "" && w.MovesOf("db") == 0, "the member's node is blocked: %+v", shown)
})

// badImageCostsOneNode has the owner go back to the first version after the halt.
func badImageCostsOneNode(spoil func(*world.Group), code string) func(*world.World) {
	return func(w *world.World) {
		g := atItsLimit(w, abc...)
		w.Deployment("web", 6)
		w.Settle()
		old := slices.Clone(g.Instances)
		spoil(g)
		w.Start()
		w.Says("RollHalted", code)
		w.Sleep(2 * w.AWhile())
		w.Expect(stillLive(old) == 2 && w.Healthy(), "one node is lost, and the others carry the pods")
		g.Version = "1"
		w.Retarget()
		w.Await("the group is whole again", func() bool { return len(g.Current()) == 3 })
		w.Finish()
		w.Expect(stillLive(old) == 2, "the good nodes stay")
	}
}

var (
	_ = add("no-surge-image-never-joins", embeddedOnly, badImageCostsOneNode(func(g *world.Group) { g.Release().Broken = true }, "NeverUsable"))
	_ = add("no-surge-image-starts-no-pods", embeddedOnly, badImageCostsOneNode(func(g *world.Group) { g.StartsNoPods(g.Release()) }, "NotRecovered"))
)

// First no zone has capacity, and then only the others have.
var _ = add("no-surge-refill-is-late-and-elsewhere", embeddedOnly, func(w *world.World) {
	g := atItsLimit(w, abc...)
	w.Deployment("web", 3)
	old, gone := slices.Clone(g.Instances), terminations(w)
	for _, zone := range abc {
		w.AWS.NoCapacity[zone] = true
	}
	w.Begin()
	w.Await("a node has gone", func() bool { return len(*gone) > 0 && w.Healthy() })
	w.Holds(time.Hour)
	awaitAdvice(w, "Refilling", g.Name)
	w.Expect(stillLive(old) == 2, "no further node goes meanwhile")
	empty := (*gone)[0].Zone
	clear(w.AWS.NoCapacity)
	w.AWS.NoCapacity[empty] = true
	w.Says("RefilledElsewhere", empty)
	clear(w.AWS.NoCapacity)
	w.Finish()
})

var _ = add("no-surge-pool", embeddedOnly|crashed, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "0"
	k := w.Karpenter()
	p := k.NodePool("custom", a, b)
	p.BorrowsNothing()
	w.Deployment("web", 2)
	k.Begin()
	k.Finish()
	w.Expect(len(k.Launches) == 2 && p.NodeIn(a) != "" && p.NodeIn(b) != "", "each zone gets one claim, of %d", len(k.Launches))
})

// The group has grown by itself just before, so no node has to be given up to learn that the image is bad.
var _ = add("no-surge-beside-instances-that-never-join", embeddedOnly, func(w *world.World) {
	g := atItsLimit(w, abc...)
	w.Deployment("web", 3)
	w.Settle()
	old := slices.Clone(g.Instances)
	g.Release().Broken = true
	g.Limit(g.Min, 4)
	g.Scale(1)
	w.Start()
	w.Says("RollHalted", "NeverUsable")
	w.Clean()
	w.Expect(stillLive(old) == 3 && w.Healthy(), "no good node is lost")
})
