package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const discardLocalVolumes = "zoneroller/discard-local-volumes"

func annotateNode(w *world.World, node, key, value string) {
	w.EditNode(node, func(n *core.Node) { meta.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

// firstNodeStays adds a second node to a group of one, and rolls. A strict plan fails, the first node is blocked
// in the given words and keeps its pods, and the second is replaced.
func firstNodeStays(w *world.World, g *world.Group, code string, words ...string) {
	first := g.Instances[0]
	w.Settle()
	g.Grow(b)
	w.Settle()
	g.Release()
	plan := w.Command("plan", "--strict")
	w.Expect(plan.Code == 3, "a strict plan exits with 3, not %d", plan.Code)
	w.Start()
	w.Await("a node is blocked or gone", func() bool { return !first.Alive() || advised(w, code, append(words, first.Node)...) })
	w.Await("the other node is replaced", func() bool { return len(g.Outdated()) <= 1 })
	w.Clean()
	w.Expect(first.Alive() && len(w.Moves) == 0, "the blocked node stays, with its pods")
	expectLaunchCount(w, 1)
}

// unusedLocalVolume has a local volume that no movable pod uses by the time of the roll.
func unusedLocalVolume(use func(w *world.World, node string)) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", a)
		node := g.Instances[0].Node
		w.DiskAt("files", core.LabelHostname, node)
		use(w, node)
		firstNodeStays(w, g, "LocalVolume", "files", discardLocalVolumes)
		annotateNode(w, node, discardLocalVolumes, "True")
		w.Await("the node is replaced", w.Rolled)
		expectRecorded(w, "files", discardLocalVolumes)
	}
}

var (
	_ = add("idle-local-volume", everywhere, unusedLocalVolume(func(w *world.World, _ string) {
		w.Deployment("wiki", 1, world.Claim("files"))
		w.Settle()
		scaleDeployment(w, "wiki", 0)
	}))
	_ = add("local-volume-of-a-finished-job", embeddedOnly, unusedLocalVolume(func(w *world.World, _ string) {
		w.Job("import", untilTold, world.Claim("files"))
		finishPod(w, awaitRunningPod(w, "import"))
	}))
	_ = add("local-volume-of-a-daemonset", embeddedOnly, unusedLocalVolume(func(w *world.World, node string) {
		w.DaemonSet("store", world.Claim("files"), world.PinnedTo(node))
	}))
)

var _ = add("local-volume-bound-in-mid-drain", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	old := g.Instances[0]
	w.Deployment("web", 2)
	w.Begin()
	w.Says("Drained", old.Node)
	w.DiskAt("files", core.LabelHostname, old.Node)
	w.Sleep(30 * time.Minute)
	w.Expect(old.Alive() && advised(w, "LocalVolume", "files"), "the node stays, and the volume is named")
})

func hostPathVolume(w *world.World, name string) {
	w.Disk(name, a)
	kube.Volumes.Edit(w, kube.Volumes.Named(w, name), func(v *core.PersistentVolume) {
		v.Spec.PersistentVolumeSource = core.PersistentVolumeSource{HostPath: &core.HostPathVolumeSource{Path: "/srv/" + name}}
		v.Spec.NodeAffinity = nil
	})
}

// The volume names no node. A roller that has not seen its pod cannot tell which node has the data.
var _ = add("idle-host-path-volume", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	hostPathVolume(w, "files")
	w.Deployment("wiki", 1, world.Claim("files"))
	w.Settle()
	g.Grow(b)
	r := w.Begin()
	awaitAdvice(w, "LocalVolume", "files")
	scaleDeployment(w, "wiki", 0)
	w.Sleep(30 * time.Minute)
	w.Expect(g.Instances[0].Founding && g.Instances[0].Alive() && len(g.Outdated()) == 1, "only the node on which the pod ran stays")
	r.Stop()
	g.Release()
	r.Start()
	awaitAdvice(w, "LocalVolume", "files", "names no node")
	w.Sleep(30 * time.Minute)
	w.Expect(len(g.Outdated()) == 2, "every node that may have the data stays")
})

func onHost(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		t.Spec.Volumes = append(t.Spec.Volumes, core.Volume{Name: name, VolumeSource: core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: path}}})
		t.Spec.Containers[0].VolumeMounts = append(t.Spec.Containers[0].VolumeMounts, core.VolumeMount{Name: name, MountPath: "/data"})
	}
}

// needsConsent has the workload kv block its node for a volume, until its pod gives that up.
func needsConsent(volume string, install func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", a)
		install(w)
		firstNodeStays(w, g, "LocalData", "default/kv", volume)
		annotatePod(w, "kv", safeToEvictVolumes, volume)
		w.Finish()
		expectRecorded(w, "default/kv", volume, "annotation")
	}
}

var (
	_ = add("member-with-a-host-path", embeddedOnly, needsConsent("state", func(w *world.World) {
		w.StatefulSetWithoutClaim("kv", 1, onHost("state", "/var/lib/kv"))
	}))
	_ = add("member-in-memory", embeddedOnly, needsConsent("state", func(w *world.World) {
		w.StatefulSetWithoutClaim("kv", 1, world.MemoryDir("state"))
	}))
	_ = add("data-in-a-folder-of-tmp", embeddedOnly, needsConsent("topics", func(w *world.World) {
		w.Deployment("kv", 1, world.EmptyDirAt("topics", "/tmp/kafka-logs"))
	}))
	_ = add("another-products-volume-name", embeddedOnly, needsConsent("scratch-data", func(w *world.World) {
		w.Deployment("kv", 1, world.EmptyDir("scratch-data"))
	}))
)

// The data is on a disk, and an emptyDir holds the generated settings and the socket.
var _ = add("scratch-beside-a-claim", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.StatefulSet("pg", []string{a}, world.Rebuilds, world.EmptyDirAt("empty-dir", "/tmp"), func(t *core.PodTemplateSpec) {
		main := &t.Spec.Containers[0]
		main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{Name: "data", MountPath: "/bitnami/postgresql"})
		for _, folder := range []string{"conf", "tmp"} {
			main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{Name: "empty-dir", MountPath: "/opt/bitnami/postgresql/" + folder, SubPath: folder})
		}
	})
	w.Begin()
	w.Expect(w.Until(30*time.Minute, w.Rolled), "a database whose data is on a disk rolls")
	w.Finish()
	expectRecorded(w, "default/pg-0", "empty-dir")
})

var _ = add("bare-pod-that-selects-its-host", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.BarePod("notebook", world.PinnedTo(g.Instances[0].Node))
	firstNodeStays(w, g, "NoController", "default/notebook")
	w.Want("notebook", 0)
	annotatePod(w, "notebook", safeToEvict, "true")
	w.Finish()
	expectRecorded(w, "default/notebook", "nothing recreates")
})

var _ = add("operators-pod-that-selects-its-host", embeddedOnly, func(w *world.World) {
	node := w.Group("general", a).Instances[0].Node
	w.BarePod("gateway", world.PinnedTo(node), world.OwnedBy("Gateway", "edge"))
	w.Begin()
	w.Await("the pod is named or evicted", func() bool { return len(w.Moves) > 0 || advised(w, "NoDestination", "default/gateway", "pinned") })
	w.Clean()
	expectMovesOf(w, "gateway", 0)
})

func unreadableRefusal(key, value string) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", a)
		w.Deployment("ledger", 1, world.Annotation(key, value))
		firstNodeStays(w, g, "DoNotDisrupt", "default/ledger", key, value, "cannot be read")
	}
}

var (
	_ = add("safe-to-evict-no", embeddedOnly, unreadableRefusal(safeToEvict, "no"))
	_ = add("do-not-disrupt-yes", embeddedOnly, unreadableRefusal("karpenter.sh/do-not-disrupt", "yes"))
	_ = add("do-not-disrupt-for-days", embeddedOnly, unreadableRefusal("karpenter.sh/do-not-disrupt", "7d"))
)

var _ = add("do-not-disrupt-on-a-groups-node", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	node := g.Instances[0].Node
	w.Settle()
	annotateNode(w, node, "karpenter.sh/do-not-disrupt", "true")
	firstNodeStays(w, g, "DoNotDisrupt")
	annotateNode(w, node, "karpenter.sh/do-not-disrupt", "false")
	w.Finish()
})

// expectRecorded expects the log and the history each to tell, in one line, of a loss in these words.
func expectRecorded(w *world.World, words ...string) {
	w.Sleep(time.Minute)
	w.Expect(w.Logged(append(words, "Discarded")...), "the log tells of a loss with %q", words)
	expectWords(w, succeeds(w, "history", "-o", "json"), append(words, "Discarded")...)
}
