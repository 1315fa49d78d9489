package scenarios

import (
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// awaitDiagnosis waits for a line of the log, and an Event on a pod of app, that give the cause and the fix.
func awaitDiagnosis(w *world.World, app, reason string, words ...string) {
	w.Says(append([]string{"Stranded", reason, "default/" + app, "remedy"}, words...)...)
	w.Await("the pod has an Event", func() bool {
		return slices.ContainsFunc(kube.Events.List(w), func(e *core.Event) bool {
			return e.Reason == "Stranded" && e.Type == core.EventTypeWarning &&
				slices.ContainsFunc(w.Pods(app), func(p *core.Pod) bool { return p.UID == e.InvolvedObject.UID }) &&
				!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.Message, word) })
		})
	})
}

// expectRescue starts the roller with rescue on, and expects the group to keep one more node, in the zone.
func expectRescue(w *world.World, g *world.Group, app, zone string) {
	w.Env["ROLLER_RESCUE_STRANDED"] = "true"
	w.Want(app, 1)
	g.Want.Desired++
	w.Start()
	w.Finish()
	w.Expect(g.InZone(zone) == 1, "%s keeps one node in %s, not %d", g.Name, zone, g.InZone(zone))
	w.Expect(len(w.Moves) == 0, "a rescue evicts nothing")
}

// strandedServer must run on general, which has no node in the zone of its volume.
func strandedServer(w *world.World, zone string) *world.Group {
	general := w.Group("general", a)
	w.Group("worker", zone)
	w.Disk("data", zone)
	w.Deployment("server", 1, world.Claim("data"), world.On("general"))
	w.Want("server", 0)
	w.Settle()
	return general
}

var _ = add("stranded-by-zone", everywhere, func(w *world.World) {
	general := strandedServer(w, b)
	r := w.Start()
	awaitDiagnosis(w, "server", "VolumeZone", b, "pool=general", "asg/general", "ROLLER_RESCUE_STRANDED")
	w.Sleep(2 * w.Beat)
	expectLaunchCount(w, 0)
	r.Stop()
	expectRescue(w, general, "server", b)
	expectLaunchCount(w, 1)
})

// The group fills zone b first, and that instance has to be given back.
var _ = add("rescue-by-desired-capacity", embeddedOnly|crashed, func(w *world.World) {
	general := strandedServer(w, c)
	general.MixesSpot = true
	expectRescue(w, general, "server", c)
})

var _ = add("stranded-pods-metric", embeddedOnly, func(w *world.World) {
	const series = `zoneroller_stranded_pods{reason="VolumeZone"}`
	general := strandedServer(w, b)
	r := w.Start()
	awaitDiagnosis(w, "server", "VolumeZone")
	w.Sleep(w.AWhile())
	_, metrics := r.Get("/metrics")
	w.Expect(strings.Contains(metrics, series+" 1\n"), "the pod is counted")
	general.Grow(b)
	w.Sleep(w.AWhile())
	_, metrics = r.Get("/metrics")
	w.Expect(!strings.Contains(metrics, series+" 1\n"), "the pod is no longer counted once it runs")
})

// The volume selects on a label that the node gets only when the EBS driver registers, well after Ready.
var _ = add("group-at-zero", everywhere, func(w *world.World) {
	w.Env["ROLLER_ASG"], w.Timing.Driver = "storage", 3*time.Second
	w.Group("system", a)
	storage := w.Group("storage")
	w.Disk("data", c)
	w.Deployment("store", 1, world.Claim("data"))
	expectRescue(w, storage, "store", c)
	expectLaunchCount(w, 1)
})

var _ = add("unbound-claim", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	w.StorageClass("only-c", c)
	w.StatefulSetOfClass("store", 1, "only-c")
	expectRescue(w, g, "store", c)
	expectLaunchCount(w, 1)
})

// No new node would bring the frontend to the broker's zone, so none is launched.
var _ = add("stranded-by-affinity", everywhere, func(w *world.World) {
	w.Env["ROLLER_RESCUE_STRANDED"] = "true"
	g := w.Group("general", a)
	w.Deployment("frontend", 1)
	w.Settle()
	g.Grow(c)
	w.StorageClass("only-c", c)
	w.StatefulSetOfClass("broker", 1, "only-c", world.Beside("frontend"))
	w.Start()
	awaitDiagnosis(w, "broker", "PodAffinity", "app=frontend", c)
	w.Holds(2 * w.Beat)
	expectLaunchCount(w, 0)
})

var _ = add("stranded-by-multi-attach", everywhere, func(w *world.World) {
	zonalGroup(w, "general").Grow(a)
	w.Disk("data", a)
	w.Deployment("wiki", 2, world.Claim("data"), world.ApartFrom("wiki"))
	w.Want("wiki", 1)
	w.Settle()
	w.Start()
	awaitDiagnosis(w, "wiki", "MultiAttach", "ReadWriteOnce volume data", "Recreate")
})

// Once the third pod runs, each one's only other host is a replacement.
var _ = add("stranded-by-anti-affinity", everywhere, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	w.Group("general", slices.Repeat(abc, 5)...)
	cache := w.Group("cache", abc...)
	tainted := cache.Instances[2].Node
	w.EditNode(tainted, func(n *core.Node) {
		n.Spec.Taints = []core.Taint{{Key: "disrupted", Effect: core.TaintEffectNoSchedule}}
	})
	w.Deployment("redis", 3, world.NodeAffinity("pool", "cache"), world.ApartFrom("redis"))
	w.Want("redis", 2)
	w.Settle()
	w.Start()
	awaitDiagnosis(w, "redis", "PodAntiAffinity", "15 node(s) didn't match Pod's node affinity",
		"2 node(s) didn't match pod anti-affinity", "1 node(s) had untolerated taint")

	w.EditNode(tainted, func(n *core.Node) { n.Spec.Taints = nil })
	w.Want("redis", 3)
	w.Settle()
	cache.Release()
	w.Finish()
	expectMovesOf(w, "redis", 3)
})

// Another group never stops scaling, one pod is never Ready, and another never finds a node.
var _ = add("busy-cluster", everywhere, func(w *world.World) {
	general, batch := w.Group("general", a, b), zonalGroup(w, "batch")
	w.Deployment("web", 4, world.On("general"))
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "broken" }
	w.Deployment("broken", 1, world.On("general"))
	w.Deployment("huge", 1, world.CPU("64"))
	w.Want("broken", 0)
	w.Want("huge", 0)
	w.Settle()
	general.Release()
	since, delta := time.Time{}, 1
	w.Control(func(clock *alarm.Clock) {
		if !w.Rolled() && clock.Passed(since, w.Timing.Boot+w.Timing.Driver/2) {
			batch.Scale(delta)
			since, delta = time.Now(), -delta
		}
	})
	w.Start()
	w.Finish()
	w.Expect(w.AWS.Launched > 3, "the other group's nodes come and go during the roll")
	w.Expect(!w.Logged("Stranded") && !w.Logged("NotRecovered"), "pods that were unwell before are no concern of the roll")
})
