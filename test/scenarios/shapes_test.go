package scenarios

import (
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

var _ = add("pods-that-run-once", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.BarePod("step", world.OwnedBy("Workflow", "nightly"), world.RunsFor(3*time.Minute), func(t *core.PodTemplateSpec) {
		t.Spec.RestartPolicy = core.RestartPolicyNever
	})
	w.BarePod("render", world.Annotation(safeToEvict, "on-completion"), world.RunsFor(5*time.Minute))
	w.Settle()
	w.Want("step", 0)
	w.Want("render", 0)
	w.Begin()
	w.Says("JobsRunning")
	w.Finish()
	w.Expect(len(w.Moves) == 0, "both are left to finish")
})

var _ = add("shared-filesystem", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.Disk("uploads", a)
	many := []core.PersistentVolumeAccessMode{core.ReadWriteMany}
	kube.Claims.Edit(w, kube.Claims.Get(w, world.Namespace, "uploads"), func(c *core.PersistentVolumeClaim) { c.Spec.AccessModes = many })
	kube.Volumes.Edit(w, kube.Volumes.Named(w, "uploads"), func(v *core.PersistentVolume) {
		v.Spec.PersistentVolumeSource = core.PersistentVolumeSource{NFS: &core.NFSVolumeSource{Server: "files", Path: "/"}}
		v.Spec.AccessModes, v.Spec.NodeAffinity = many, nil
	})
	w.Deployment("web", 6, world.Claim("uploads"), world.StartsIn(5*w.Beat))
	w.Settle()
	sick, fewest := w.Pods("web")[0].UID, 6
	w.Sick = func(p *core.Pod) bool { return p.UID == sick }
	w.Want("web", 5)
	w.OnEviction(func(*core.Pod) { fewest = min(fewest, readyCount(w, "web")) })
	w.Begin()
	w.Finish()
	w.Expect(!w.Logged("MemberDown") && fewest <= 4, "the replicas are no quorum, and move several at a time")
})

var _ = add("old-nodes-tainted-by-hand", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	for _, i := range g.Instances {
		w.EditNode(i.Node, func(n *core.Node) {
			n.Spec.Taints = append(n.Spec.Taints, core.Taint{Key: "retiring", Effect: core.TaintEffectNoSchedule})
		})
	}
	w.Begin()
	w.Finish()
	expectLaunchCount(w, 3)
})

var _ = add("host-path-is-a-warning", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("uploader", 2, world.EmptyDir("spool"), func(t *core.PodTemplateSpec) {
		t.Spec.Volumes[0].VolumeSource = core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: "/srv/spool"}}
	})
	w.Settle()
	g.Release()
	expectPlanToShow(w, "0 blocked", "can write to /srv/spool")
	w.Start()
	w.Finish()
})

// The member fits a new node as it is, but would come back from a template that does not.
var _ = add("successor-from-a-newer-template", everywhere, func(w *world.World) {
	w.Group("general", a)
	w.StatefulSet("db", []string{a})
	w.Settle()
	resize := func(cpu string) {
		kube.StatefulSets.Edit(w, kube.StatefulSets.Get(w, world.Namespace, "db"), func(set *apps.StatefulSet) {
			set.Spec.UpdateStrategy = apps.StatefulSetUpdateStrategy{Type: apps.OnDeleteStatefulSetStrategyType}
			world.CPU(cpu)(&set.Spec.Template)
		})
	}
	resize("6")
	w.Begin()
	w.Says("NoDestination", "default/db-0", "cpu")
	expectLaunchCount(w, 0)
	resize("2")
	w.Finish()
})

var _ = add("pod-that-runs-once-and-never-ends", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "1m"
	w.Group("general", a)
	w.BarePod("shell", func(t *core.PodTemplateSpec) { t.Spec.RestartPolicy = core.RestartPolicyNever })
	w.Begin()
	w.Says("JobsRunning", "default/shell", "however long")
	w.Holds(10 * time.Minute)
	expectLaunchCount(w, 1)
	w.Want("shell", 0)
	finishPod(w, w.Pods("shell")[0])
	w.Finish()
})
