package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// outlastsEveryTimeout expects a build to keep its node, cordoned, until it ends.
func outlastsEveryTimeout(timeout string, options ...world.Option) func(*world.World) {
	return func(w *world.World) {
		if timeout != "" {
			w.Env["ROLLER_JOB_TIMEOUT"] = timeout
		}
		node := zonalGroup(w, "general").Instances[0].Node
		w.Job("build", untilTold, options...)
		build := awaitRunningPod(w, "build")
		w.Begin()
		w.Await("the node is cordoned", func() bool { return nodeIsCordoned(w, node) })
		w.Expect(!w.Until(3*time.Hour, func() bool { return len(w.Moves) > 0 || !nodeIsCordoned(w, node) }), "the build stays, and so does the cordon")
		w.Expect(advised(w, "JobsRunning", build.Name, "over an hour"), "the build is reported")
		finishPod(w, build)
		w.Finish()
		expectLaunchCount(w, 1)
	}
}

var (
	_ = add("long-build", embeddedOnly, outlastsEveryTimeout(""))
	_ = add("long-build-on-completion", embeddedOnly, outlastsEveryTimeout("10m", world.Annotation(safeToEvict, "on-completion")))
	_ = add("long-build-with-a-workspace", embeddedOnly, outlastsEveryTimeout("10m", world.EmptyDir("workspace")))
)

// The report's image does not exist, and the model's takes most of an hour to pull.
var _ = add("job-that-never-begins", embeddedOnly, func(w *world.World) {
	w.Group("general", a)
	w.CannotPull(func(p *core.Pod) bool { return kube.Owner(p).Name == "report" })
	w.Job("report", untilTold, world.EmptyDir("workspace"))
	w.Job("model", 2*time.Hour, world.StartsIn(50*time.Minute))
	w.Ails("report")
	w.Want("report", 0)
	w.Begin()
	w.Expect(w.Until(70*time.Minute, func() bool { return len(w.Moves) > 0 }), "the report is evicted")
	w.Sleep(2 * time.Hour)
	w.Finish()
	expectMovesOf(w, "report", 1)
	expectMovesOf(w, "model", 0)
	expectRecorded(w, "report", "none of its containers has started")
})

var _ = add("overdue-job-is-recorded", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "10m"
	w.Group("general", a)
	w.Job("build", untilTold)
	build := awaitRunningPod(w, "build")
	w.Begin()
	w.Finish()
	expectRecorded(w, build.Name, "ROLLER_JOB_TIMEOUT")
})

// Builds of two hours, which must not be disrupted, keep arriving.
var _ = add("protected-builds-keep-arriving", embeddedOnly, func(w *world.World) {
	zonalGroup(w, "general")
	n, last := 0, time.Now().Add(-time.Hour)
	w.Control(func(clock *alarm.Clock) {
		for clock.Passed(last, 50*time.Minute) {
			n, last = n+1, time.Now()
			w.Job(fmt.Sprint("build-", n), 2*time.Hour, world.Annotation("karpenter.sh/do-not-disrupt", "true"))
		}
	})
	awaitRunningPod(w, "build-1")
	w.Begin()
	w.Expect(w.Until(150*time.Minute, w.Rolled) && len(w.Moves) == 0, "the node is replaced once its own build has ended")
	expectLaunchCount(w, 1)
})

var _ = add("builds-hold-up-no-other-node", embeddedOnly, func(w *world.World) {
	g := w.Group("general", slices.Concat(abc, abc)...)
	g.Max = 12
	for n := range 4 {
		w.Job(fmt.Sprint("build-", n), untilTold, world.CPU("3"))
	}
	w.Deployment("web", 6)
	w.Begin()
	w.Await("the nodes without a build are replaced, and the others cordoned", func() bool { return len(g.Outdated()) == 4 && len(w.Cordoned()) == 4 })
})

// One broker's preStop hook does not return, and the grace period is a week.
var _ = add("week-of-grace", embeddedOnly, func(w *world.World) {
	g := w.Group("general", slices.Concat(abc, abc)...)
	w.StatefulSet("queue", abc, func(t *core.PodTemplateSpec) { *t.Spec.TerminationGracePeriodSeconds = 7 * 24 * 3600 })
	w.Deployment("web", 12)
	w.Settle()
	hung := w.Pods("queue")[0]
	kube.Pods.Edit(w, hung, func(p *core.Pod) { meta.SetMetaDataAnnotation(&p.ObjectMeta, "world.test/exits-in", "168h") })
	w.Begin()
	w.Sleep(90 * time.Minute)
	w.Expect(len(g.Outdated()) == 3, "only the 3 brokers' nodes are left, not %d", len(g.Outdated()))
	w.Expect(len(g.Live()) == 7, "nothing is borrowed for the brokers that have to wait, but there are %d nodes", len(g.Live()))
	deadline := kube.Pods.Get(w, world.Namespace, hung.Name).DeletionTimestamp
	w.Expect(deadline != nil && advised(w, "LongShutdown", hung.Name, deadline.UTC().Format(time.RFC3339)), "the shutdown and its deadline are named")
	kube.Pods.Delete(w, hung)
	w.Finish()
})

var _ = add("last-target-holds-up-no-other-node", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Settle()
	w.EditNode(g.Instances[0].Node, func(n *core.Node) { n.Labels["edge"] = "true" })
	w.DaemonSet("ingress", world.NodeAffinity("edge", "true"))
	behindLocalBalancer(w)
	awaitRunningPod(w, "ingress")
	w.Begin()
	awaitAdvice(w, "Deregistering", "last target")
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 })
})

// Someone labelled one node by hand, and a workload selects on that label.
var _ = add("label-by-hand", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Limits.Silence = 24 * time.Hour
	label := func(n *core.Node) { n.Labels["tier"] = "reports" }
	w.EditNode(g.Instances[0].Node, label)
	w.Deployment("reports", 1, func(t *core.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"tier": "reports"} })
	w.Deployment("web", 6)
	w.Begin()
	w.Sleep(3 * time.Hour)
	w.Expect(w.Healthy() && len(g.Outdated()) == 1, "the other nodes are replaced")
	w.Expect(advised(w, "NoDestination", "default/reports", "tier=reports"), "the pod and the label are named")
	expectLaunchCount(w, 3)
	w.EditNode(g.Current()[0].Node, label)
	w.Finish()
})

// A Deployment on a host port wants a pod for each schedulable node, up to three, and tolerates the cordon.
var _ = add("replicas-follow-the-cordons", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("typha", 3, world.HostPort(5473), func(t *core.PodTemplateSpec) {
		t.Spec.Tolerations = []core.Toleration{{Operator: core.TolerationOpExists, Effect: core.TaintEffectNoSchedule}}
	})
	w.MaxUnavailable("typha", "1")
	w.Deployment("web", 4)
	w.Control(func(*alarm.Clock) {
		if want := min(3, len(kube.Nodes.List(w))-len(w.Cordoned())); int(*kube.Deployments.Get(w, world.Namespace, "typha").Spec.Replicas) != want {
			w.Note("typha is scaled to %d", want)
			scaleDeployment(w, "typha", want)
		}
	})
	w.Begin()
	w.Finish()
	w.Expect(g.Desired == 3 && !w.Logged("RollHalted"), "the group ends at its size, after %d launches", w.AWS.Launched)
})

// A rebalance notice has a termination handler cordon a new Spot node for good, right after it joins.
var _ = add("replacement-cordoned-for-good", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.MayGrow = true
	w.Begin()
	first := awaitReplacement(w, g)
	w.Await("it joins", func() bool { return kube.Nodes.Named(w, first.Node) != nil })
	w.Cordon(first.Node, true)
	w.Finish()
	usable := lo.CountBy(g.Live(), func(i *account.Instance) bool { return !nodeIsCordoned(w, i.Node) })
	w.Expect(usable == 3 && (len(g.Live()) == 3 || w.Logged("GroupGrew")), "the group has 3 nodes that take pods: %d of %d do", usable, len(g.Live()))
})
