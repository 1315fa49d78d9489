package scenarios

import (
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// expectNodeBlocked adds a second node to a group of one, and starts a roll. The first node is blocked
// in the given words, and gets no replacement and no cordon, while the second is replaced.
func expectNodeBlocked(w *world.World, g *world.Group, words ...string) *world.Replica {
	node := g.Instances[0].Node
	w.Settle()
	g.Grow(b)
	r := w.Begin()
	w.Says(append([]string{"Blocked", node, "remedy"}, words...)...)
	w.Await("the other node is replaced", func() bool { return len(g.Outdated()) == 1 })
	w.Clean()
	w.Expect(len(w.Moves) == 0 && g.Outdated()[0].Node == node, "the blocked node keeps its pods")
	expectLaunchCount(w, 1)
	return r
}

var _ = add("not-safe-to-evict", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("ledger", 1, world.Annotation(safeToEvict, "false"))
	expectNodeBlocked(w, g, "DoNotDisrupt", "default/ledger", safeToEvict)
	annotatePod(w, "ledger", safeToEvict, "true")
	w.Finish()
})

var _ = add("pod-do-not-disrupt", embeddedOnly, func(w *world.World) {
	const doNotDisrupt = "karpenter.sh/do-not-disrupt"
	g := w.Group("general", a)
	w.Deployment("ledger", 1, world.Annotation(doNotDisrupt, "true"), world.Annotation(safeToEvict, "true"))
	expectNodeBlocked(w, g, "DoNotDisrupt", "default/ledger", doNotDisrupt)
	annotatePod(w, "ledger", doNotDisrupt, "1h")
	w.Holds(time.Hour - time.Since(w.Pods("ledger")[0].CreationTimestamp.Time) - time.Second)
	w.Finish()
})

var _ = add("bare-pod", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.BarePod("debug")
	r := expectNodeBlocked(w, g, "NoController", "default/debug", "ROLLER_DRAIN_FORCE")
	r.Stop()
	w.Env["ROLLER_DRAIN_FORCE"] = "true"
	w.Want("debug", 0)
	r.Start()
	w.Finish()
	expectMovesOf(w, "debug", 1)
	expectNoHalt(w)
})

var _ = add("two-budgets", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 2)
	w.MaxUnavailable("web", "1")
	w.MinAvailable("web", "1")
	expectNodeBlocked(w, g, "TwoBudgets", "default/web", "web-max", "web-min")
	kube.Budgets.Delete(w, kube.Budgets.Get(w, world.Namespace, "web-min"))
	w.Finish()
})

// Each pod would block its node in three ways, if it had to move.
var _ = add("finished-and-mirror-pods", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	for _, app := range []string{"finished", "static"} {
		w.BarePod(app, world.EmptyDir("state"), world.Annotation(safeToEvict, "false"))
		awaitRunningPod(w, app)
		w.Want(app, 0)
	}
	finishPod(w, w.Pods("finished")[0])
	annotatePod(w, "static", core.MirrorPodAnnotationKey, "hash")
	w.Begin()
	w.Finish()
	w.Expect(len(w.Moves) == 0 && !w.Logged("Blocked"), "neither pod blocks the node, or is evicted")
})

var _ = add("local-volume", embeddedOnly, func(w *world.World) {
	const consent = "zoneroller/discard-local-volumes"
	w.Env["ROLLER_DELETE_LOCAL_DATA"] = "true"
	g := w.Group("general", a)
	node := g.Instances[0].Node
	w.DiskAt("nvme", core.LabelHostname, node)
	w.Deployment("search", 1, world.Claim("nvme"))
	expectNodeBlocked(w, g, "LocalVolume", "default/search", "nvme", consent)

	// The annotation waives this pod's destination, which the judge has to be told.
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "POST pods/eviction" {
			w.Disturb()
		}
		return world.Delivered
	}
	w.EditNode(node, func(n *core.Node) { meta.SetMetaDataAnnotation(&n.ObjectMeta, consent, "true") })
	w.Await("the node is gone", func() bool { return kube.Nodes.Named(w, node) == nil })
	kube.Claims.Delete(w, kube.Claims.Get(w, world.Namespace, "nvme"))
	kube.Volumes.Delete(w, kube.Volumes.Named(w, "nvme"))
	w.DiskAt("nvme", core.LabelHostname, g.Current()[0].Node)
	w.Finish()
	expectMovesOf(w, "search", 1)
	expectNoHalt(w)
})

func istioSidecar(t *core.PodTemplateSpec) {
	world.MemoryDir("istio-envoy")(t)
	world.EmptyDir("istio-data")(t)
}

var _ = add("mesh-and-prometheus", everywhere, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("prometheus", 1, istioSidecar, world.EmptyDir("tsdb"))
	w.Settle()
	g.Grow(b)
	w.Deployment("web", 1, istioSidecar, world.NodeAffinity(core.LabelTopologyZone, b))
	w.Begin()
	w.Says("Blocked", "LocalData", "default/prometheus", "tsdb", safeToEvictVolumes)
	w.Await("the meshed pod's node is replaced", func() bool { return len(g.Outdated()) == 1 })
	w.Holds(2 * w.Beat)
	expectMovesOf(w, "web", 1)
	expectMovesOf(w, "prometheus", 0)
	annotatePod(w, "prometheus", safeToEvictVolumes, "config, tsdb,")
	w.Finish()
})

var _ = add("plan-lists-discarded-data", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DISPOSABLE_VOLUMES"] = "thumbnails, istio-data"
	g := w.Group("general", a)
	volumes := map[string]string{"meshed": "istio-data", "memory": "shm", "safe": "work", "listed": "spool", "named": "thumbnails"}
	w.Deployment("meshed", 1, istioSidecar)
	w.Deployment("memory", 1, world.MemoryDir("shm"))
	w.Deployment("safe", 1, world.EmptyDir("work"), world.Annotation(safeToEvict, "true"))
	w.Deployment("listed", 1, world.EmptyDir("spool"), world.Annotation(safeToEvictVolumes, "spool"))
	w.Deployment("named", 1, world.EmptyDir("thumbnails"))
	w.Settle()
	g.Grow(b)
	w.Deployment("prometheus", 1, istioSidecar, world.EmptyDir("tsdb"), world.NodeAffinity(core.LabelTopologyZone, b))
	w.Settle()
	g.Release()

	discards := func(app, volume string) string {
		return "discards the emptyDir default/" + w.Pods(app)[0].Name + ":" + volume
	}
	want := []string{discards("meshed", "istio-envoy")}
	for app, volume := range volumes {
		want = append(want, discards(app, volume))
	}
	plan := expectPlanToShow(w, want...)
	w.Expect(strings.Count(plan, "discards the emptyDir") == len(want), "a blocked node discards nothing")
	w.Env["ROLLER_DELETE_LOCAL_DATA"] = "true"
	expectPlanToShow(w, append(want, discards("prometheus", "tsdb"))...)
})
