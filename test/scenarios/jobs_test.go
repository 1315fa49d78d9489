package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// untilTold is longer than any scenario, which ends such a job with finishPod.
const untilTold = 24 * time.Hour

func finishPod(w *world.World, p *core.Pod) {
	kube.Pods.EditStatus(w, p, func(p *core.Pod) {
		p.Status.Phase = core.PodSucceeded
		kube.SetCondition(p, core.PodCondition{Type: core.PodReady, Status: core.ConditionFalse})
	})
}

var _ = add("job-finishes", everywhere, func(w *world.World) {
	w.Group("general", a)
	w.Deployment("web", 2)
	w.Job("build", untilTold, world.EmptyDir("workspace"))
	build := awaitRunningPod(w, "build")
	w.Begin()
	w.Says("JobsRunning", build.Name)
	expectMovesOf(w, "web", 2)
	w.Job("next-build", untilTold)
	w.Expect(!onOutdatedNode(w, awaitRunningPod(w, "next-build")), "a new job lands on the replacement")
	w.Holds(2 * w.Beat)
	finishPod(w, build)
	w.Finish()
	expectMovesOf(w, "build", 0)
})

// The runner has no controller, and outlasts the drain timeout.
var _ = add("wait-for-pods", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_WAIT_FOR_PODS"] = "ci in (runner, agent)"
	w.Group("general", a)
	w.BarePod("runner", world.Label("ci", "runner"))
	runner := awaitRunningPod(w, "runner")
	w.Want("runner", 0)
	w.Begin()
	w.Says("JobsRunning", "default/runner")
	w.Holds(5 * time.Minute)
	w.Expect(nodeIsCordoned(w, runner.Spec.NodeName) && !w.Logged("DrainTimeout"), "the node stays cordoned")
	kube.Pods.Delete(w, runner)
	w.Finish()
	expectNoHalt(w)
})

// The job's next pod never becomes Ready, which is no concern of the roll.
var _ = add("job-timeout", embeddedOnly, func(w *world.World) {
	const timeout = 3 * time.Minute
	w.Env["ROLLER_JOB_TIMEOUT"] = timeout.String()
	w.Group("general", a)
	w.Job("build", untilTold)
	build := awaitRunningPod(w, "build")
	w.Ails("build")
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "build" && p.UID != build.UID }
	w.Begin()
	w.Await("the node is cordoned", func() bool { return nodeIsCordoned(w, build.Spec.NodeName) })
	w.Holds(timeout - time.Second)
	w.Expect(w.Until(w.AWhile(), func() bool { return w.MovesOf("build") == 1 }), "the job is evicted when its time is up")
	w.Finish()
	expectNoHalt(w)
})

var _ = add("job-holds-up-no-other-node", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "1"
	g := w.Group("general", a)
	w.Job("build", untilTold)
	build := awaitRunningPod(w, "build")
	g.Grow(b, c)
	webAndDatabase(w)
	w.Begin()
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	w.Expect(nodeIsCordoned(w, build.Spec.NodeName), "the job's node waits, cordoned")
	finishPod(w, build)
	w.Finish()
	expectMovesOf(w, "build", 0)
})
