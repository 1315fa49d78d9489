package scenarios

import (
	"slices"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const startFirst = "zoneroller/start-first"

// solo is one node with a one-replica Deployment that is slow to start.
func solo(w *world.World, options ...world.Option) *world.Group {
	g := w.Group("general", a)
	w.Deployment("solo", 1, append(options, world.StartsIn(4*w.Beat))...)
	w.Settle()
	return g
}

// staysUp expects a Deployment never to have fewer Ready pods than it wants.
func staysUp(w *world.World, app string) {
	w.Control(func(*alarm.Clock) {
		want := int(*kube.Deployments.Get(w, world.Namespace, app).Spec.Replicas)
		w.Expect(readyCount(w, app) >= want, "%s keeps %d Ready pods", app, want)
	})
}

func awaitRelease(w *world.World) *core.Pod {
	old := w.Pods("solo")[0]
	w.Await("the successor exists beside the pod", func() bool { return len(w.Pods("solo")) == 2 })
	return old
}

// expectOwnPods waits until a Deployment has just its replicas, each owned by a ReplicaSet.
func expectOwnPods(w *world.World, app string, replicas int) {
	w.Await(app+" has only pods of its own", func() bool {
		return len(w.Pods(app)) == replicas && !slices.ContainsFunc(w.Pods(app), func(p *core.Pod) bool { return kube.Owner(p).UID == "" })
	})
}

func expectOnlyPod(w *world.World, old *core.Pod) {
	expectOwnPods(w, "solo", 1)
	w.Expect(w.Pods("solo")[0].UID == old.UID, "the old pod is kept")
}

var _ = add("start-first", crashed, func(w *world.World) {
	solo(w)
	w.MaxUnavailable("solo", "0")
	staysUp(w, "solo")
	w.Begin()
	w.Finish()
	expectOwnPods(w, "solo", 1)
	expectMovesOf(w, "solo", 1)
	w.Expect(kube.Deployments.Get(w, world.Namespace, "solo").Generation == 1, "the Deployment is not edited")
})

var _ = add("start-first-one-at-a-time", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "2"
	w.Group("general", a, b)
	w.Deployment("vault", 4, world.Annotation(startFirst, " True"), world.StartsIn(2*w.Beat))
	w.MinAvailable("vault", "4")
	w.Settle()
	staysUp(w, "vault")
	w.Control(func(*alarm.Clock) {
		running := slices.DeleteFunc(w.Pods("vault"), func(p *core.Pod) bool { return p.DeletionTimestamp != nil })
		w.Expect(len(running) <= 5, "one successor starts at a time")
	})
	w.Begin()
	w.Finish()
	expectOwnPods(w, "vault", 4)
	expectMovesOf(w, "vault", 4)
})

var _ = add("start-first-where-it-may-not", embeddedOnly, func(w *world.World) {
	g := solo(w, world.Annotation(startFirst, "false"))
	w.Deployment("recreated", 1)
	kube.Deployments.Edit(w, kube.Deployments.Get(w, world.Namespace, "recreated"), func(d *apps.Deployment) {
		d.Spec.Strategy.Type = apps.RecreateDeploymentStrategyType
	})
	w.Disk("data", a)
	w.Deployment("store", 1, world.Claim("data"))
	w.Deployment("web", 2)
	w.Settle()
	g.Release()
	expectPlanToShow(w, "strategy allows no second pod", "a volume that only one node may mount")
	w.OnWrite(func(r world.Request) { w.Expect(r.Action != "PATCH pods", "no pod is released, but %s is", r.Object) })
	w.Start()
	w.Finish()
})

var _ = add("start-first-in-the-plan", embeddedOnly, func(w *world.World) {
	solo(w).Release()
	w.MinAvailable("solo", "1")
	w.Sleep(w.Beat)
	expectPlanToShow(w, "starts a successor first for Deployment default/solo")
	w.Expect(len(printed(w, "general", "plan").Nodes[0].Findings) == 0, "a workload that is covered gets no warning")
	w.Env["ROLLER_START_FIRST"] = "false"
	expectPlanToShow(w, "run two replicas to avoid that, or start its successor first", "relax the budget, or start its successor first")
})

var _ = add("start-first-as-the-remedy", embeddedOnly, func(w *world.World) {
	solo(w)
	w.Env["ROLLER_START_FIRST"] = "false"
	w.MaxUnavailable("solo", "0")
	staysUp(w, "solo")
	w.Begin()
	awaitAdvice(w, "BudgetNeverOpen", "start its successor first")
	annotatePod(w, "solo", startFirst, "true")
	w.Finish()
})

var _ = add("start-first-successor-never-ready", embeddedOnly, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "solo" && !onOutdatedNode(w, p) }
	w.Begin()
	old := awaitRelease(w)
	w.Says("NotRecovered", "default/solo")
	expectOnlyPod(w, old)
	w.Holds(5 * time.Minute)
	w.Clean()
})

var _ = add("start-first-creation-refused", embeddedOnly, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	old := w.Pods("solo")[0]
	w.RefusePods("solo", unsigned)
	w.Begin()
	w.Says("NotRecovered", "default/solo", unsigned)
	expectOnlyPod(w, old)
	w.Clean()
})

var _ = add("start-first-aborted", embeddedOnly|crashed, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	w.Stuck = func(p *core.Pod) bool { return p.Labels["app"] == "solo" }
	w.Begin()
	old := awaitRelease(w)
	succeeds(w, "abort", "general")
	expectOnlyPod(w, old)
	w.Clean()
})

var _ = add("start-first-cleaned-up", embeddedOnly, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	w.Stuck = func(p *core.Pod) bool { return p.Labels["app"] == "solo" }
	r := w.Begin()
	old := awaitRelease(w)
	r.Kill()
	succeeds(w, "cleanup")
	w.Expect(len(w.Leftovers()) == 0, "cleanup leaves nothing, but %v", w.Leftovers())
	expectOnlyPod(w, old)
})

var _ = add("start-first-during-a-rollout", embeddedOnly|crashed, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	w.Begin()
	awaitRelease(w)
	w.Redeploy("solo", world.Label("version", "2"))
	w.Finish()
	expectOwnPods(w, "solo", 1)
	w.Expect(w.Pods("solo")[0].Labels["version"] == "2", "the rollout completes")
})

// By the time of the cleanup, the pod's ReplicaSet is at zero.
var _ = add("start-first-outlived-by-a-rollout", embeddedOnly, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	r := w.Begin()
	old := awaitRelease(w)
	r.Kill()
	w.Redeploy("solo", world.Label("version", "2"))
	w.Sleep(w.AWhile())
	succeeds(w, "cleanup")
	expectOwnPods(w, "solo", 1)
	w.Expect(w.Moves[0].Pod.UID == old.UID, "the pod that nothing wants is evicted")
})

// A budget that expects no pods never opens.
var _ = add("start-first-scaled-to-zero", embeddedOnly, func(w *world.World) {
	solo(w)
	w.MaxUnavailable("solo", "0")
	w.Begin()
	awaitRelease(w)
	scaleDeployment(w, "solo", 0)
	w.Finish()
	expectOwnPods(w, "solo", 0)
})

var _ = add("start-first-label-put-back", embeddedOnly, func(w *world.World) {
	solo(w)
	old := w.Pods("solo")[0]
	w.Begin()
	awaitRelease(w)
	w.Sleep(w.Beat)
	kube.Pods.Edit(w, kube.Pods.Get(w, world.Namespace, old.Name), func(p *core.Pod) { p.Labels = old.Labels })
	awaitAdvice(w, "DrainTimeout", old.Name, "label")
	expectOnlyPod(w, old)
	w.Finish()
})

var _ = add("service-without-rights", embeddedOnly, func(w *world.World) {
	small(w)
	w.Deny("patch", "pods")
	w.Deny("list", "services")
	expectWords(w, exits(w, 1).Stderr, "patch pods", "list services") // the service, as a command
	w.Expect(w.Writes == 0, "nothing is written")
})

var _ = add("start-first-and-the-journal-is-lost", embeddedOnly, func(w *world.World) {
	solo(w)
	staysUp(w, "solo")
	r := w.Begin()
	awaitRelease(w)
	r.Kill()
	kube.ConfigMaps.Delete(w, w.Journals()[0])
	r.Start()
	w.Finish()
	expectOwnPods(w, "solo", 1)
})
