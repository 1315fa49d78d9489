package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const (
	argoSync    = "argocd.argoproj.io/sync-options"
	argoCompare = "argocd.argoproj.io/compare-options"
)

// evictedFirst keeps a one-replica Deployment from getting past its budget with a second pod.
var evictedFirst = world.Annotation(startFirst, "false")

// single is one node with a one-replica Deployment, on default settings.
func single(w *world.World, options ...world.Option) {
	zonalGroup(w, "general")
	w.Deployment("solo", 1, append(options, world.StartsIn(2*w.Beat))...)
	w.Settle()
}

var _ = add("single-replica-stays-up", embeddedOnly, func(w *world.World) {
	single(w)
	staysUp(w, "solo")
	w.Begin()
	w.Finish()
	expectOwnPods(w, "solo", 1)
})

var _ = add("released-pod-is-guarded-from-pruning", embeddedOnly, func(w *world.World) {
	single(w, world.Annotation(argoSync, "Validate=false"))
	w.Begin()
	old := awaitRelease(w)
	notes := kube.Pods.Get(w, world.Namespace, old.Name).Annotations
	w.Expect(notes[argoSync] == "Validate=false,Prune=false" && notes[argoCompare] == "IgnoreExtraneous", "the pod is guarded, not %v", notes)
	succeeds(w, "abort", "general")
	expectOnlyPod(w, old)
	notes = w.Pods("solo")[0].Annotations
	_, left := notes[argoCompare]
	w.Expect(notes[argoSync] == "Validate=false" && !left, "the pod has its own annotations back, not %v", notes)
})

// outlivesItsDeployment has the roll stand still with a pod released, whose owners then want it no more.
func outlivesItsDeployment(stop func(*world.World), replicas int, change func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		single(w)
		staysUp(w, "solo")
		w.Begin()
		old := awaitRelease(w)
		stop(w)
		w.Sleep(45 * time.Second)
		change(w)
		gone := w.Until(10*time.Minute, func() bool { return kube.Pods.Get(w, world.Namespace, old.Name) == nil })
		w.Expect(gone, "the released pod ends")
		expectOwnPods(w, "solo", replicas)
	}
}

func pauseRoll(w *world.World)    { succeeds(w, "pause", "general") }
func scaledToZero(w *world.World) { scaleDeployment(w, "solo", 0) }

var (
	_ = add("released-pod-scaled-away-in-a-pause", embeddedOnly, outlivesItsDeployment(pauseRoll, 0, scaledToZero))
	_ = add("released-pod-rolled-out-in-a-pause", embeddedOnly, outlivesItsDeployment(pauseRoll, 1, func(w *world.World) {
		w.Redeploy("solo", world.Label("version", "2"))
	}))
	_ = add("released-pod-scaled-away-in-an-outage", embeddedOnly, outlivesItsDeployment(func(w *world.World) {
		w.DenyAWS("autoscaling:DescribeAutoScalingGroups")
	}, 0, scaledToZero))
)

// evictedAsBefore expects the roll to end without a halt, and to say why the pod's successor could not start first.
func evictedAsBefore(w *world.World, words ...string) {
	w.Begin()
	w.Finish()
	expectOwnPods(w, "solo", 1)
	w.Expect(w.Logged(append(words, "default/solo")...) && !w.Logged("RollHalted"), "the log says %q, and nothing halts", words)
}

var _ = add("second-pod-over-the-quota", embeddedOnly|crashed, func(w *world.World) {
	single(w)
	var lift func()
	w.Control(func(*alarm.Clock) {
		switch full := len(w.Pods("solo")) > 0; {
		case full && lift == nil:
			lift = w.RefusePods("solo", "exceeded quota: pods, requested: pods=1, used: pods=1, limited: pods=1")
		case !full && lift != nil:
			lift()
			lift = nil
		}
	})
	evictedAsBefore(w, "Downtime", "exceeded quota")
})

// No second pod may run in the zone, and the group has no other.
var _ = add("second-pod-can-have-no-room", embeddedOnly, func(w *world.World) {
	single(w, world.ApartFrom("solo"), func(t *core.PodTemplateSpec) {
		t.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = core.LabelTopologyZone
	})
	expectWords(w, succeeds(w, "plan", "--assume-outdated", "--strict"), "has one replica")
	evictedAsBefore(w, "Downtime", "no node")
	expectLaunchCount(w, 1)
})

var _ = add("start-first-no", embeddedOnly, func(w *world.World) {
	single(w, world.Annotation(startFirst, "no"))
	w.OnWrite(func(r world.Request) { w.Expect(r.Action != "PATCH pods", "no pod is released") })
	evictedAsBefore(w, "BadAnnotation", startFirst)
})
