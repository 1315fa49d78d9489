package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

// labelled is a group whose nodes have labels of their own.
func labelled(w *world.World, name string, labels map[string]string, zones ...string) *world.Group {
	g := w.Group(name)
	g.Template.Versions[0].Labels = labels
	g.Grow(zones...)
	g.Min, g.Max = 0, 12
	return g
}

var _ = add("move-plan-names-every-pod-that-stays", embeddedOnly, func(w *world.World) {
	blue := labelled(w, "blue", map[string]string{nodeGroupLabel: "blue"}, c)
	w.StatefulSet("pinned", []string{c}, world.NodeAffinity(nodeGroupLabel, "blue"))
	w.Settle()
	blue.Grow(a)
	inA := world.NodeAffinity(core.LabelTopologyZone, a)
	w.Deployment("intel", 1, inA, func(t *core.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{core.LabelArchStable: "amd64"} })
	w.Deployment("chosen", 1, inA, func(t *core.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{nodeGroupLabel: "blue"} })
	w.Settle()
	blue.Grow(b)
	w.StatefulSet("db", []string{b})
	w.Settle()
	green := labelled(w, "green", map[string]string{nodeGroupLabel: "green", core.LabelArchStable: "arm64"}, a)
	green.Zones = []string{a, b}
	w.Settle()
	requests := recordRequests(w)
	result := w.Command("plan", "blue", "--with", "green", "--strict")
	w.Expect(result.Code == 3, "a pod that cannot move fails --strict")
	expectWords(w, result.Stdout, "3 outdated, 2 blocked, moving to asg/green", "asg/green ends with 2 nodes",
		"asg/green does not launch in "+c+", where pod default/pinned-0 has its volume",
		"pod default/intel-", `kubernetes.io/arch, which is "amd64" here and "arm64" in asg/green`,
		"pod default/chosen-", nodeGroupLabel+`, which is "blue" here and "green" in asg/green`,
		"StatefulSet default/db runs on amd64, and the nodes of asg/green are arm64")
	expectNoRequest(w, requests, "write", isWrite)
})

// Only one of the node's pods tolerates the successor's taint. The other goes to a third group, once there is one.
var _ = add("move-to-a-tainted-group", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", b)
	w.Deployment("web", 1)
	w.StatefulSet("db", []string{b}, world.Tolerate("dedicated"))
	green := successorOf(w, blue)
	green.Taints = []core.Taint{{Key: "dedicated", Value: "db", Effect: core.TaintEffectNoSchedule}}
	green.Grow(a)
	expectWords(w, succeeds(w, "plan", "blue", "--with", "green"), "pod default/web-", "untolerated taint", "dedicated")
	moveByTag(blue, green, 2)
	w.Start()
	w.Says("Blocked", "default/web-", "dedicated")
	expectLaunches(w, 0)
	w.Group("general", c)
	finishMove(w, blue)
})

var _ = add("move-plan-foresees-the-size", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", a, b, c, a, b, c)
	w.Deployment("web", 12, world.CPU("1200m"))
	green := successorOf(w, blue, a)
	blue.Limit(2, 6)
	green.Limit(0, 2)
	expectWords(w, succeeds(w, "plan", "blue", "--with", "green"), "asg/green ends with 4 nodes",
		"--auto-scaling-group-name blue --min-size 0", "--auto-scaling-group-name green --max-size 4")
	blue.Limit(6, 6)
	expectWords(w, succeeds(w, "plan", "blue", "--with", "green"), "6 blocked", "asg/green ends with 4 nodes")
	blue.Limit(0, 6)
	green.Limit(0, 4)
	moveByTag(blue, green, 4)
	w.Start()
	finishMove(w, blue)
})

// Nothing tells what labels an empty group gives its nodes, so one is launched to see.
var _ = add("move-to-an-empty-group-by-its-labels", embeddedOnly, func(w *world.World) {
	blue := labelled(w, "blue", map[string]string{"disk": "fast"}, a, b)
	w.StatefulSet("db", []string{a, b}, world.NodeAffinity("disk", "fast"))
	green := labelled(w, "green", map[string]string{"disk": "slow"})
	w.Settle()
	expectWords(w, succeeds(w, "plan", "blue", "--with", "green"), "0 blocked", "asg/green has no node")
	moveByTag(blue, green, 0)
	w.Start()
	w.Says("Blocked", "default/db-", "has no node to show")
	w.Clean()
	w.Holds(2 * time.Minute)
	expectLaunches(w, 1)

	green.Release().Labels = map[string]string{"disk": "fast"}
	green.Want.Desired = 2
	finishMove(w, blue)
})

// The pod asks for all that the successor's type has, and a DaemonSet takes some of that.
var _ = add("move-plan-names-a-type-that-is-too-small", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", a)
	w.Deployment("heavy", 1, world.CPU("2"))
	green := successorOf(w, blue)
	green.Template.Versions[0].InstanceType = "m6i.large"
	expectWords(w, succeeds(w, "plan", "blue", "--with", "green"), "pod default/heavy-", "a new node of asg/green is too small for it")
})

var _ = add("move-names-what-keeps-an-overdue-job", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "10s"
	blue := labelled(w, "blue", map[string]string{nodeGroupLabel: "blue"}, a)
	w.Job("build", untilTold, world.NodeAffinity(nodeGroupLabel, "blue"))
	build := awaitRunningPod(w, "build")
	green := labelled(w, "green", map[string]string{nodeGroupLabel: "green"}, a)
	w.Settle()
	moveByTag(blue, green, 1)
	w.Start()
	w.Says(build.Name, "it selects on "+nodeGroupLabel, "in asg/green")
	finishPod(w, build)
	finishMove(w, blue)
})
