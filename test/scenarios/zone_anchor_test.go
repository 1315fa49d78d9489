package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

var _ = add("remove-keeps-the-zone-of-an-idle-volume", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b, c, c)
	g.Suspended["AZRebalance"] = true
	w.Disk("archive", c)
	w.Settle()
	g.Limit(0, 10)
	serve(w)
	remove(w, g, g.Instances[2], g.Instances[3])
	w.Sleep(30 * time.Minute)
	w.Expect(g.InZone(c) == 1 && advised(w, "LastInZone", "archive", c), "one of the zone's two nodes stays, and the volume is named")
	for _, i := range g.Live()[2:] {
		annotateNode(w, i.Node, discardLocalVolumes, "true")
	}
	awaitSize(w, g, 2)
	expectRecorded(w, "archive", c)
})

var _ = add("move-follows-an-idle-volume", embeddedOnly|crashed, func(w *world.World) {
	blue := w.Group("blue", c)
	w.Disk("archive", c)
	w.Deployment("web", 2)
	green := successorOf(w, blue, a)
	moveByTag(blue, green, 2)
	w.Start()
	finishMove(w, blue)
	w.Expect(green.InZone(c) == 1, "the successor has a node in the volume's zone, not %v", zonesOf(green))
})

// Another group's node stays in the zone, but the member does not select it.
var _ = add("remove-keeps-the-node-of-a-restarting-member", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	w.Group("other", b)
	w.StatefulSet("db", []string{b}, world.On("general"), world.ExitsIn(2*time.Minute))
	w.Settle()
	g.Limit(0, 10)
	serve(w)
	home := g.Instances[1]
	kube.Pods.Edit(w, w.Pods("db")[0], func(p *core.Pod) { p.Finalizers = []string{world.Finalizer} })
	kube.Pods.Delete(w, w.Pods("db")[0])
	remove(w, g, home)
	w.Sleep(2 * time.Minute)
	kube.Pods.Edit(w, w.Pods("db")[0], func(p *core.Pod) { p.Finalizers = nil })
	w.Sleep(20 * time.Minute)
	w.Expect(home.Alive() && w.Healthy() && advised(w, "NoDestination", "default/db-0"), "the member's only node stays")
})

var _ = add("move-keeps-the-backfill-of-a-lost-member", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", a)
	w.StatefulSet("db", []string{a})
	green := successorOf(w, blue)
	moveByTag(blue, green, 1)
	w.Start()
	w.Await("the member runs on the successor", func() bool {
		return len(green.Live()) == 1 && readyCount(w, "db") == 1 && w.Pods("db")[0].Spec.NodeName == green.Live()[0].Node
	})
	w.Lose(green.Live()[0])
	w.Sleep(45 * time.Minute)
	w.Expect(w.Healthy() && len(green.Live()) == 1 && len(blue.Live()) == 0, "the member runs on the backfill")
})
