package scenarios

import (
	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

var _ = add("template-changes-again", embeddedOnly|crashed, func(w *world.World) {
	g := lopsided(w)
	old := g.Instances[0]
	w.Begin()
	overtaken := awaitReplacement(w, g)
	g.Release()
	w.Finish()
	w.Expect(!overtaken.Alive() && !old.Alive() && w.AWS.Launched == 2, "the overtaken replacement gives way to one more, in %d launches", w.AWS.Launched)
	w.Expect(w.MovesOf("store") == 1, "the pod moves once, not %d times", w.MovesOf("store"))
})

var _ = add("template-changes-after-a-node", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 })
	g.Release()
	w.Finish()
	w.Expect(w.Logged("RollRetargeted") && !w.Logged("RollHalted"), "the roll takes the new target, without a halt")
})

var _ = add("template-reverted", embeddedOnly|crashed, func(w *world.World) {
	g := lopsided(w)
	old := g.Instances[0]
	w.Begin()
	awaitReplacement(w, g)
	g.Version = "1"
	w.Finish()
	w.Expect(old.Alive() && len(w.Moves) == 0 && w.AWS.Launched == 1, "the node stays undrained, and the surplus replacement goes")
})

// Some pods have reached the replacement already, and have to come back.
var _ = add("template-reverted-in-mid-drain", embeddedOnly, func(w *world.World) {
	g, _ := stuckInADrain(w)
	originals, surplus := g.Outdated(), g.Current()[0]
	g.Version = "1"
	w.Sleep(2 * w.Beat)
	w.OnEviction(func(p *core.Pod) {
		w.Expect(p.Spec.NodeName == surplus.Node, "no node that is up to date is drained, as %s was", p.Spec.NodeName)
	})
	w.MaxUnavailable("db", "1")
	w.Finish()
	for _, i := range originals {
		w.Expect(i.Alive(), "%s stays", i.Node)
	}
})
