package scenarios

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func twoNodes(w *world.World, name string) *world.Group {
	g := w.Group(name, a, b)
	w.Deployment("web", 4)
	w.Settle()
	return g
}

func deleteOrders(w *world.World) {
	kube.ConfigMaps.Delete(w, kube.ConfigMaps.Get(w, world.RollerNamespace, "zoneroller-orders"))
}

var _ = add("managed-group-is-not-green", embeddedOnly, func(w *world.World) {
	g := twoNodes(w, "general")
	managed(w, g)
	g.Release()
	r := serve(w)
	exits(w, 3, "wait", "general-ng", "--revision", "2")
	_, metrics := r.Get("/metrics")
	expectWords(w, metrics, `zoneroller_nodes{group="asg/general",state="outdated",zone="`+a+`"} 1`,
		`zoneroller_nodes{group="asg/general",state="current",zone="`+a+`"} 0`, `zoneroller_group_held{group="asg/general",reason="ManagedElsewhere"} 1`)
	for _, order := range [][]string{{"replace", "--group", "general-ng"}, {"replace", g.Instances[0].Node}, {"approve", "general-ng"}} {
		expectWords(w, exits(w, 2, order...).Stderr, "EKS replaces")
	}
	expectWords(w, exits(w, 3, "doctor", "general-ng").Stdout, "general-ng (asg/general)", "not tagged zoneroller/managed=true")
	expectLaunches(w, 0)

	// EKS is waited for.
	g.NodeGroupStatus = "UPDATING"
	waiting := w.Background("wait", "general-ng")
	w.Sleep(20 * time.Minute)
	g.Version = "1"
	w.Sleep(20 * time.Minute)
	w.Expect(!waiting.Ended(), "wait goes on while EKS is at work, whatever the nodes run")
	g.NodeGroupStatus = "ACTIVE"
	w.Expect(waiting.Wait().Code == 0, "and then succeeds")
})

var _ = add("wait-counts-what-was-replaced", embeddedOnly, func(w *world.World) {
	g := twoNodes(w, "general")
	r := w.Begin()
	w.Expect(printed(w, "general", "wait").Replaced == 2, "wait counts both nodes")
	w.Expect(printed(w, "general", "wait").Replaced == 0, "and none the next time")
	r.Stop()
	g.Release()
	w.Expect(printed(w, "general", "roll").Replaced == 2, "so does roll")
})

var _ = add("wait-outlasts-the-orders", embeddedOnly, func(w *world.World) {
	twoNodes(w, "general")
	w.Begin()
	waiting := w.Background("wait")
	awaitEviction(w)
	deleteOrders(w)
	w.Expect(waiting.Wait().Code == 0 && w.Rolled(), "wait ends with the roll")
})

func moveCalledOff(callOff func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		blue := twoNodes(w, "blue")
		green := successorOf(w, blue)
		serve(w)
		moveByOrder(w, blue, green, 1)
		waiting := w.Background("wait", "blue")
		awaitEviction(w)
		callOff(w)
		result := waiting.Wait()
		w.Expect(result.Code == 3 && len(blue.Live()) > 0, "wait exits with 3, not %d, since blue has nodes", result.Code)
		expectWords(w, result.Stderr, "was called off")
		w.Says("MoveCancelled", "asg/blue still has")
		w.Expect(!w.Logged("RollFinished"), "nothing is announced as done")
		expectWords(w, succeeds(w, "history"), "MoveCancelled")
	}
}

var _ = add("move-cancelled-is-not-done", embeddedOnly, moveCalledOff(func(w *world.World) { succeeds(w, "replace", "--group", "blue", "--cancel") }))
var _ = add("move-whose-order-is-deleted-is-not-done", embeddedOnly, moveCalledOff(deleteOrders))

var _ = add("move-order-ends-with-its-group", embeddedOnly, func(w *world.World) {
	blue := twoNodes(w, "blue")
	green := successorOf(w, blue, a, b)
	serve(w)
	moveByOrder(w, blue, green, 2)
	finishMove(w, blue)
	blue.Delete()
	w.Sleep(time.Hour)
	blue = w.Group("blue", a, b)
	w.Settle()
	w.Sleep(time.Hour)
	w.Expect(len(blue.Live()) == 2 && printed(w, "blue", "status").State == "up-to-date", "the new group is left alone")
	moveByOrder(w, blue, green, 2)
	awaitSize(w, blue, 0)
})

var _ = add("move-waits-for-its-successors-approval", embeddedOnly, func(w *world.World) {
	hook := serveWebhook(w)
	blue := twoNodes(w, "blue")
	green := successorOf(w, blue, a)
	w.Env["ROLLER_APPROVAL"] = "manual"
	green.Release()
	serve(w)
	moveByOrder(w, blue, green, 1)
	expectWords(w, exits(w, 3, "wait", "blue").Stderr, "zoneroller approve asg/green")
	expectLaunches(w, 0)
	w.Expect(len(w.Moves) == 0, "no pod moves")
	expectWords(w, lo.FirstOrEmpty(hook.messages()), "green:2", "not approved")
	succeeds(w, "approve", "green")
	awaitSize(w, blue, 0)
})

var _ = add("approve-refuses-an-unseen-revision", embeddedOnly, func(w *world.World) {
	g := twoNodes(w, "general")
	w.Env["ROLLER_APPROVAL"] = "manual"
	w.Begin()
	w.Says("NeedsApproval", "general:2")
	w.Sleep(time.Second)
	g.Release()
	expectWords(w, exits(w, 3, "approve", "general").Stderr, "--revision general:3")
	w.Sleep(10 * time.Minute)
	expectLaunches(w, 0)
	expectWords(w, succeeds(w, "approve", "general"), "general:3")
	w.Finish()
})

// Five minutes would do for most nodes, and these take eight.
var _ = add("window-shorter-than-a-boot", embeddedOnly, func(w *world.World) {
	g := twoNodes(w, "general")
	w.Limits.Silence = 24 * time.Hour // a closed window needs no remedy
	w.Env["ROLLER_INTERVAL"], w.Timing.Boot = "5m", 8*time.Minute
	w.Env["ROLLER_WINDOWS"] = "01:00-01:06 03:00-03:06 05:00-05:06"
	w.Begin()
	w.Sleep(6 * time.Hour)
	expectLaunches(w, 1)
	w.Expect(advised(w, "WindowTooShort", "general"), "the cause is named")
	g.Tag("zoneroller/windows", "07:00-09:00")
	w.Sleep(time.Hour)
	w.Finish()
})

var _ = add("loosening-is-only-for-the-services-groups", embeddedOnly, func(w *world.World) {
	general, db := w.Group("general", a), w.Group("db", b)
	db.Tags["team"] = "data"
	w.Deployment("cache", 1, world.On("general"), world.EmptyDir("data"))
	w.Deployment("store", 1, world.On("db"), world.EmptyDir("data"))
	w.Env["ROLLER_ASG_TAGS"], w.Env["ROLLER_DELETE_LOCAL_DATA"] = "team=platform", "true"
	w.Settle()
	serve(w).Stop()
	w.Env["ROLLER_ASG_TAGS"] = ""
	general.Release()
	db.Release()
	delete(w.Env, "ROLLER_DELETE_LOCAL_DATA")
	for _, args := range [][]string{{"plan", "--strict", "db"}, {"plan", "--strict", "--asg", "db"}, {"roll", "db"}} {
		expectWords(w, exits(w, 3, args...).Stderr, "not using the service's ROLLER_DELETE_LOCAL_DATA=true", "asg/db")
	}
	w.Expect(len(w.Moves) == 0, "the data stays")
	result := exits(w, 0, "plan", "--strict", "general")
	w.Expect(strings.Contains(result.Stderr, "WRN using the service's ROLLER_DELETE_LOCAL_DATA=true"), "it is used for the service's own group, and printed")
})

var _ = add("plan-without-a-right-fails-at-once", embeddedOnly, func(w *world.World) {
	twoNodes(w, "general")
	w.Deny("list", "csinodes")
	w.Deny("watch", "replicasets")
	result := exits(w, 1, "plan")
	expectWords(w, result.Stderr, "list csinodes", "watch replicasets", "rbac.planners")
	w.Expect(strings.Count(result.Stderr, "\n") == 1, "one line says it")
})

// Such a service publishes its groups one by one, and only once it is asked.
var _ = add("order-to-a-service-without-election", embeddedOnly, func(w *world.World) {
	blue := twoNodes(w, "blue")
	green := successorOf(w, blue, a, b)
	w.Env["ROLLER_LEADER_ELECT"] = "false"
	serve(w)
	w.Env["ROLLER_ASG"] = ""
	w.Slow(time.Second, func(r world.Request) bool { return r.Replica != nil && r.Action == "POST configmaps" })
	moveByOrder(w, blue, green, 2)
	finishMove(w, blue)
})

var _ = add("name-that-needs-quotes", embeddedOnly, func(w *world.World) {
	const name = "web, spot (it's new)"
	g := twoNodes(w, name)
	g.Template.Name, w.Env["ROLLER_ASG_TAGS"] = "web", "team=platform"
	serve(w)
	succeeds(w, "pause", name)
	w.Sleep(time.Minute)
	expectWords(w, printed(w, name, "status", name).Reason.Remedy, `zoneroller resume 'asg/web, spot (it'\''s new)'`)
})

var _ = add("records-of-a-later-release-are-refused", embeddedOnly, func(w *world.World) {
	twoNodes(w, "general")
	r := w.Begin()
	w.Finish()
	r.Stop()
	for _, object := range kube.ConfigMaps.List(w) {
		kube.ConfigMaps.Edit(w, object, func(c *core.ConfigMap) {
			switch c.Name {
			case "zoneroller-history", "zoneroller-settings":
				c.Data["version"] = "99"
			case w.Journals()[0].Name:
				c.Data["status"] = `{"version":99,"state":"up-to-date"}`
			}
		})
	}
	for _, command := range []string{"history", "plan", "wait"} {
		expectWords(w, exits(w, 1, command).Stderr, "newer release")
	}
	succeeds(w, "pause", "--all")
	var orders struct{ Version int }
	lo.Must0(json.Unmarshal([]byte(kube.ConfigMaps.Get(w, world.RollerNamespace, "zoneroller-orders").Data["orders"]), &orders))
	w.Expect(orders.Version > 1, "an order has a format that the releases before moves refuse")
})

var _ = add("cleanup-says-what-it-leaves", embeddedOnly, func(w *world.World) {
	unevenInMidRoll(w)
	expectWords(w, succeeds(w, "cleanup"), "left as it is", "resume-processes", "nothing else of zoneroller's is left")
})
