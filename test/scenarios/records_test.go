package scenarios

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const marksAnnotation = "zoneroller/marks"

// twoInstallations starts a second roller in another namespace, once ready holds.
func twoInstallations(ready func(*world.World) bool) func(*world.World) {
	return func(w *world.World) {
		g := small(w)
		patches := 0
		w.OnWrite(func(r world.Request) {
			if r.Action == "PATCH nodes" {
				patches++
			}
			w.Expect(patches < 100, "the two do not undo each other's marks")
		})
		w.Begin()
		w.Await("the second installation is due", func() bool { return ready(w) })
		w.Env["ROLLER_NAMESPACE"] = world.Namespace
		if w.AWS.Launched == 0 {
			g.Leeway = 2 // each takes the other's first launch for an owner's wish
		}
		w.Start()
		awaitAdvice(w, "OtherInstallation", "general")
		w.Finish()
		expectMovesOf(w, "db", 3)
	}
}

var (
	_ = add("second-installation", embeddedOnly, twoInstallations(func(w *world.World) bool { return len(w.Cordoned()) > 0 }))
	_ = add("two-installations-at-once", embeddedOnly, twoInstallations(func(*world.World) bool { return true }))
)

// unreadableMarks puts a record on a node. The judge sees to it that the roller leaves it as it is.
func unreadableMarks(record string) func(*world.World) {
	return func(w *world.World) {
		g := small(w)
		marked := g.Instances[0]
		w.EditNode(marked.Node, func(n *core.Node) { n.Annotations[marksAnnotation] = record })
		w.Begin()
		awaitAdvice(w, "BadMarks", marked.Node)
		w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
		w.Holds(time.Minute)
		w.Expect(marked.Alive(), "the node stays")
		w.EditNode(marked.Node, func(n *core.Node) { delete(n.Annotations, marksAnnotation) })
		w.Finish()
	}
}

var (
	_ = add("marks-corrupt", embeddedOnly, unreadableMarks(`{"version":1,"owner":"kube-sys`))
	_ = add("marks-of-a-newer-version", embeddedOnly, unreadableMarks(`{"version":99,"owner":"kube-system","cordon":{"in":"another shape"}}`))
)

func writeOrders(w *world.World, text string) *core.ConfigMap {
	w.Note("someone writes the orders %s", text)
	orders := &core.ConfigMap{
		ObjectMeta: meta.ObjectMeta{Namespace: world.RollerNamespace, Name: "zoneroller-orders", Labels: map[string]string{"zoneroller/record": "orders"}},
		Data:       map[string]string{"orders": text},
	}
	kube.ConfigMaps.Create(w, orders)
	return orders
}

// orderNotUnderstood may have been meant as a pause, so nothing moves until it is gone.
func orderNotUnderstood(text string) func(*world.World) {
	return func(w *world.World) {
		small(w)
		orders := writeOrders(w, text)
		w.Begin()
		awaitAdvice(w, "BadOrder", "zoneroller-orders")
		w.Sleep(time.Minute)
		w.Expect(len(w.Moves) == 0, "no pod is evicted")
		kube.ConfigMaps.Delete(w, orders)
		w.Finish()
	}
}

var (
	_ = add("order-with-an-unknown-mode", embeddedOnly, orderNotUnderstood(`{"version":1,"groups":{"asg/general":{"mode":"hold"}}}`))
	_ = add("order-with-an-unknown-field", embeddedOnly, orderNotUnderstood(`{"version":1,"groups":{"asg/general":{"paused":true}}}`))
	_ = add("order-of-a-newer-version", embeddedOnly, orderNotUnderstood(`{"version":99,"groups":["in another shape"]}`))
)

// Every replacement would be outdated too.
var _ = add("replace-through-the-future", embeddedOnly, func(w *world.World) {
	small(w)
	w.Settle()
	tomorrow := time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)
	writeOrders(w, fmt.Sprintf(`{"version":1,"groups":{"asg/general":{"replaceThrough":%q}}}`, tomorrow))
	w.Start()
	awaitAdvice(w, "BadOrder", "general")
	w.Holds(5 * time.Minute)
	expectLaunchCount(w, 0)
})

// A ConfigMap holds 1 MiB. Each node's drain is given up, over a webhook that says a great deal.
var _ = add("long-refusals-fit-the-journal", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "4"
	w.Group("general", lo.Flatten(lo.Times(4, func(int) []string { return abc }))...)
	w.Deployment("web", 12)
	w.Webhook(func(*core.Pod) string { return strings.Repeat("not now. ", 4000) })
	w.Begin()
	w.Control(func(*alarm.Clock) {
		for _, journal := range w.Journals() {
			w.Expect(journal.Size() < 128<<10, "the journal's ConfigMap stays under 128 KiB")
		}
	})
	w.Says("DrainTimeout")
	w.Sleep(3 * time.Minute)
})

var _ = add("stranded-warnings-are-capped", embeddedOnly, func(w *world.World) {
	const pods = 300
	strandedServer(w, b)
	w.StatefulSet("shard", lo.Times(pods, func(int) string { return b }), world.On("general"))
	w.Want("shard", 0)
	atOnce := map[time.Duration]int{}
	w.Follow = func(e world.Entry) {
		if e.Line != nil && e.Line.Event == "Stranded" {
			atOnce[e.At]++
		}
	}
	w.Start()
	w.Says("Stranded")
	w.Sleep(w.AWhile())
	most := lo.Max(lo.Values(atOnce))
	w.Expect(most <= pods/3, "one pass warns of some of the pods, not of %d", most)
})
