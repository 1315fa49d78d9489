package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// serve starts the roller, and gives it the time to publish its groups.
func serve(w *world.World) *world.Replica {
	r := w.Start()
	w.Sleep(3 * w.Beat)
	return r
}

// moveByOrder is moveByTag by the command.
func moveByOrder(w *world.World, blue, green *world.Group, size int) {
	blue.Empties()
	green.Want.Desired = size
	succeeds(w, "replace", "--group", blue.Name, "--with", green.Name)
}

var _ = add("move-by-order", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, a)
	managed(w, blue, green)
	r := serve(w)
	blue.Empties()
	green.Want.Desired = 3
	expectWords(w, succeeds(w, "replace", "--group", "blue-ng", "--with", "green-ng"), "asg/blue to asg/green")
	awaitEviction(w)
	for _, i := range blue.Live() {
		w.Expect(len(kube.Nodes.Named(w, i.Node).Spec.Taints) > 0, "new pods are steered away from %s", i.Node)
	}
	w.Expect(blue.Suspended["AZRebalance"] && green.Suspended["AZRebalance"] && green.Instances[0].Protected, "both groups are guarded")
	expectWords(w, succeeds(w, "status", "blue-ng"), "asg/green")
	succeeds(w, "wait", "blue-ng")
	w.Expect(len(blue.Live()) == 0, "wait ends with the move")
	finishMove(w, blue)
	expectLaunches(w, 2)
	_, metrics := r.Get("/metrics")
	expectWords(w, metrics, `zoneroller_nodes_replaced_total{group="asg/blue"} 3`)

	// The order outlives the move, but not to keep green from being replaced in its turn.
	purple := w.Group("purple", abc...)
	green.Limit(0, 3)
	managed(w, purple)
	w.Sleep(w.AWhile())
	moveByOrder(w, green, purple, 3)
	finishMove(w, green)
	w.Expect(!w.Logged("BadOrder"), "the old order is no fault")
})

var _ = add("move-bad-orders-change-nothing", embeddedOnly, func(w *world.World) {
	blue, _ := blueAndGreen(w, abc...)
	w.Group("purple", a)
	serve(w)
	succeeds(w, "pause", "--all")
	blue.Tag(replaceWith, "green")
	w.Sleep(w.AWhile())
	requests := recordRequests(w)
	for _, bad := range []struct{ old, successor, says string }{
		{"purple", "purple", "its own receiver"},
		{"green", "blue", "cycle"},
		{"purple", "grene", `no group "grene"`},
		{"purpel", "green", `no group "purpel"`},
		{"purple", "blue", "itself being replaced"},
		{"green", "purple", "is the receiver of asg/blue"},
	} {
		for _, command := range []string{"replace", "plan"} {
			result := w.Command(command, "--group", bad.old, "--with", bad.successor)
			w.Expect(result.Code == 2 && result.Stdout == "", "%s %v exits with 2, not %d, and prints no result", command, bad, result.Code)
			if command == "replace" {
				expectWords(w, result.Stderr, bad.says)
			}
		}
	}
	expectWords(w, w.Command("replace", "--group", "blue", "--cancel").Stderr, "because of its tag")
	expectNoRequest(w, requests, "write", isWrite)
})

var _ = add("move-aborted", crashed|embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", a, b)
	w.Deployment("web", 4, world.StartsIn(2*w.Beat), world.CPU("1500m"))
	w.MaxUnavailable("web", "1")
	green := successorOf(w, blue)
	moveByTag(blue, green, 1)
	w.Start()
	awaitEviction(w)
	w.Sleep(w.Beat)
	succeeds(w, "abort", "blue")
	w.Clean()
	w.Holds(w.AWhile())
	w.Expect(len(blue.Live()) == 2 && len(green.Live()) == 1 && w.Healthy(), "both groups keep the nodes that hold pods")
})

var _ = add("move-paused-and-cancelled", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w)
	serve(w)
	moveByOrder(w, blue, green, 1)
	awaitSize(w, blue, 2)
	w.Await("the next node is launched", func() bool { return w.AWS.Launched == 2 })
	succeeds(w, "pause", "green")
	w.Holds(time.Minute)
	bothHold(w, "blue", "Paused", "zoneroller resume asg/green")
	succeeds(w, "replace", "--group", "blue", "--cancel")
	succeeds(w, "resume", "green")
	w.Clean()
	w.Expect(len(blue.Live()) == 2 && len(green.Live()) == 1, "the node that no pod has moved to is returned")
})

var _ = add("move-in-a-window", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w)
	w.Limits.Silence = time.Hour // a closed window needs no remedy
	opens := time.Now().UTC().Add(3 * time.Minute)
	blue.Tag("zoneroller/windows", opens.Format("15:04")+"-"+opens.Add(time.Hour).Format("15:04"))
	moveByTag(blue, green, 3)
	w.Start()
	w.Says("OutsideWindow")
	w.Holds(time.Minute)
	expectLaunches(w, 0)
	finishMove(w, blue)
})

var _ = add("move-halts-on-its-canary", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	blue, green := blueAndGreen(w)
	version := green.Release()
	version.Broken = true
	moveByTag(blue, green, 0)
	w.Start()
	w.Says("RollHalted", "NeverUsable")
	w.Clean()
	bothHold(w, "blue", "NeverUsable")
	w.Expect(w.AWS.Launched == 1 && len(w.Moves) == 0, "the canary is all that it costs")

	version.Broken, green.Want.Desired = false, 3
	succeeds(w, "resume", "blue")
	finishMove(w, blue)
})

// The database does not run on the successor's nodes. The way back is a move the other way.
var _ = add("move-halts-on-harm-and-goes-back", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, abc...)
	w.Sick = func(p *core.Pod) bool {
		i := w.AWS.Instance(p.Spec.NodeName)
		return p.Labels["app"] == "db" && i != nil && i.Group == green.Group
	}
	serve(w)
	moveByOrder(w, blue, green, 3)
	w.Says("RollHalted", "the move of asg/blue to asg/green", "db")
	w.Clean()
	w.Expect(w.MovesOf("db") == 2 && w.Healthy(), "one member is all that it costs, and that has moved back")

	succeeds(w, "replace", "--group", "blue", "--cancel")
	moveByOrder(w, green, blue, 3)
	finishMove(w, green)
})

var _ = add("move-to-a-successor-that-is-deleted", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w)
	moveByTag(blue, green, 0)
	w.Start()
	w.Await("the canary is launched", func() bool { return w.AWS.Launched == 1 })
	green.Delete()
	w.Says("BadOrder", "does not exist")
	w.Clean()
})
