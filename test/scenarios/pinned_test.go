package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const daemonSetPod = "cluster-autoscaler.kubernetes.io/daemonset-pod"

var _ = add("storage-agent-budget", crashed, func(w *world.World) {
	w.Group("general", a, b)
	w.StatefulSet("db", []string{a, b})
	w.StorageAgent("volumes", "db")
	w.OnEviction(func(p *core.Pod) {
		inUse := kube.Nodes.Named(w, p.Spec.NodeName).Status.VolumesInUse
		w.Expect(p.Labels["app"] == "db" || len(inUse) == 0, "an agent goes once the volumes are unmounted")
	})
	w.Begin()
	w.Finish()
	expectMovesOf(w, "db", 2)
	expectMovesOf(w, "volumes", 2)
	expectLaunchCount(w, 2)
})

var _ = add("mount-helper", everywhere, func(w *world.World) {
	w.Group("general", a, b)
	w.Deployment("reader", 2, world.ExitsIn(3*w.Beat))
	w.MountHelper("mount", "reader", world.Annotation(daemonSetPod, "true"))
	w.Begin()
	w.Finish()
	w.Expect(!w.Logged("Blocked"), "a helper blocks nothing")
})

var _ = add("mount-helper-outlives-a-job", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.Job("export", untilTold)
	w.MountHelper("mount", "export", world.Annotation(daemonSetPod, "true"))
	export := awaitRunningPod(w, "export")
	w.Begin()
	w.Says("JobsRunning", export.Name)
	w.Holds(5 * time.Minute)
	kube.Pods.Delete(w, export)
	w.Finish()
})

var _ = add("pinned-replica-removed-by-its-operator", embeddedOnly, func(w *world.World) {
	w.Group("general", a, b)
	w.StatefulSet("osd", []string{a, b})
	w.Companion("collector", "osd")
	w.Begin()
	w.Finish()
	expectMovesOf(w, "collector", 0)
	expectLaunchCount(w, 2)
})

var _ = add("pinned-replica-is-somebodys-workload", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	node := g.Instances[0].Node
	w.Deployment("licence", 1, world.PinnedTo(node))
	w.Deployment("web", 2)
	w.Settle()
	g.Grow(b)
	w.Settle()
	g.Release()
	expectPlanToShow(w, "default/licence", "is pinned to its node, and blocks it unless")
	w.Start()
	awaitAdvice(w, "NoDestination", "default/licence", "pinned", node)
	w.Await("the other node is replaced", func() bool { return len(g.Outdated()) == 1 && len(w.Leftovers()) == 0 })
	launched := w.AWS.Launched
	w.Holds(2 * time.Hour)
	expectMovesOf(w, "licence", 0)
	expectLaunchCount(w, launched)
	w.Redeploy("licence", world.On("general"))
	w.Finish()
})

var _ = add("pinned-pod-with-a-disk", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 2)
	w.StatefulSet("db", []string{a}, world.PinnedTo(g.Instances[0].Node))
	dataStays(w, "NoDestination", "default/db-0", "pinned")
})

var _ = add("pinned-pod-with-data-in-an-empty-dir", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 2)
	w.BarePod("recorder", world.OwnedBy("Recorder", "main"), world.PinnedTo(g.Instances[0].Node), world.EmptyDir("captures"))
	dataStays(w, "LocalData", "captures")
})

var _ = add("marked-replica-goes-last", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.Deployment("web", 2, world.ExitsIn(3*w.Beat))
	w.Deployment("proxy", 1, world.Annotation(daemonSetPod, "true"))
	w.OnEviction(func(p *core.Pod) {
		for _, web := range w.Pods("web") {
			w.Expect(p.Labels["app"] == "web" || web.Spec.NodeName != p.Spec.NodeName, "the proxy outlives %s", web.Name)
		}
	})
	w.Begin()
	w.Finish()
	expectMovesOf(w, "proxy", 1)
})

// keptOn has an operator put a pod on a node whenever it has none, cordoned or not.
func keptOn(w *world.World, node string, options ...world.Option) {
	w.Control(func(*alarm.Clock) {
		if len(w.Pods("watcher")) == 0 && kube.Nodes.Named(w, node) != nil {
			w.BarePod("watcher", append(options, func(t *core.PodTemplateSpec) { t.Spec.NodeName = node })...)
			w.Want("watcher", 0)
		}
	})
}

var _ = add("marked-pod-comes-back", embeddedOnly, func(w *world.World) {
	node := w.Group("general", a).Instances[0].Node
	keptOn(w, node, world.Annotation(daemonSetPod, "true"))
	w.Begin()
	w.Finish()
	expectMovesOf(w, "watcher", 1)
})

var _ = add("pinned-pod-comes-back", embeddedOnly, func(w *world.World) {
	keptOn(w, w.Group("general", a).Instances[0].Node, world.Annotation(safeToEvict, "true"))
	w.Begin()
	awaitAdvice(w, "NoDestination", "default/watcher", daemonSetPod)
	w.Holds(5 * time.Minute)
	expectMovesOf(w, "watcher", 3)
})
