package scenarios

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// smallerType has 2 CPUs, where the usual one has 4.
const smallerType = "m6i.large"

// expectGrowth finishes the roll, and expects the group to end at a larger size that was reported.
func expectGrowth(w *world.World, g *world.Group, size int) {
	g.MayGrow = true
	w.Finish()
	w.Expect(g.Desired == size && w.Logged("GroupGrew", g.Name), "%s grows to %d, not %d, and that is reported", g.Name, size, g.Desired)
}

var _ = add("smaller-instance-type", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 18, world.CPU("500m"))
	w.Settle()
	g.Release().InstanceType = smallerType
	w.Start()
	expectGrowth(w, g, 6)
	expectMovesOf(w, "web", 18)
})

var _ = add("attach-limit", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	w.StatefulSet("db", []string{a, a, a})
	w.Settle()
	w.AttachLimit = 2
	w.Begin()
	expectGrowth(w, g, 2)
	expectMovesOf(w, "db", 3)
})

var _ = add("pending-pod-takes-the-room", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	w.Deployment("api", 1, world.CPU("3"))
	w.Settle()
	w.Deployment("queued", 1, world.CPU("3"))
	g.Release()
	w.Start()
	awaitAdvice(w, "NoDestination", "default/queued")
	w.Holds(time.Minute)
	expectLaunchCount(w, 0)
	scaleDeployment(w, "queued", 0)
	w.Finish()
	expectMovesOf(w, "api", 1)
})

// contendForOneNode has two pods that no replacement can hold, and one other node with room for either.
// They are slow to exit, so that node looks free long after the first eviction.
func contendForOneNode(w *world.World, groups ...*world.Group) {
	for _, app := range []string{"first", "second"} {
		w.StatefulSet(app, []string{a}, world.CPU("3"), world.ExitsIn(20*time.Second))
	}
	w.Settle()
	shared := zonalGroup(w, "shared")
	for _, g := range groups {
		g.Release().InstanceType = smallerType
	}
	w.Start()
	w.Says("NoDestination", "Insufficient cpu")
	w.Sleep(time.Minute)
	w.Expect(len(w.Moves) == 1 && w.Healthy(), "one pod gets the room, and the other stays")
	shared.Grow(a)
	w.Finish()
}

var _ = add("room-reserved-across-drains", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "2"
	g := zonalGroup(w, "general")
	g.Grow(a)
	contendForOneNode(w, g)
})

var _ = add("room-reserved-across-groups", embeddedOnly, func(w *world.World) {
	contendForOneNode(w, zonalGroup(w, "blue"), zonalGroup(w, "green"))
})

// The pod that was asked for first keeps its room while a webhook denies the eviction.
var _ = add("room-reserved-during-a-denial", embeddedOnly, func(w *world.World) {
	blue, green := zonalGroup(w, "blue"), zonalGroup(w, "green")
	w.Operated("kafka", []string{a}, world.CPU("3"), world.NodeAffinity("pool", "blue", "shared"))
	w.Deployment("api", 1, world.CPU("3"), world.NodeAffinity("pool", "green", "shared"))
	w.Webhook(func(p *core.Pod) string { return lo.Ternary(p.Name == "kafka-0", "the operator moves it", "") })
	w.Settle()
	zonalGroup(w, "shared")
	blue.Release().InstanceType = smallerType
	w.Start()
	w.Says("EvictionRefused", "default/kafka-0")
	green.Release().InstanceType = smallerType
	w.Says("NoDestination", "default/api")
	w.Holds(time.Minute)
	kube.Pods.Delete(w, w.Pods("kafka")[0])
	w.Await("the broker's node is replaced", func() bool { return len(blue.Outdated()) == 0 && w.Healthy() })
	expectMovesOf(w, "api", 0)
})

// Without AZRebalance to fear, only the spread keeps the pod of zone c from a node in another zone.
var _ = add("topology-spread", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	g.Suspended["AZRebalance"], w.AWS.NoCapacity[c] = true, true
	w.Deployment("web", 3, world.Spread(core.LabelTopologyZone))
	w.Begin()
	w.Await("the other zones are rolled", func() bool { return len(g.Outdated()) == 1 })
	w.Holds(2 * time.Minute)
	w.AWS.NoCapacity[c] = false
	w.Finish()
	zones := lo.Map(w.Pods("web"), func(p *core.Pod, _ int) string { return zoneOfPod(w, p) })
	w.Expect(lo.ElementsMatch(zones, abc), "each zone has a pod, unlike in %v", zones)
})

// The new revision's label draws a DaemonSet that takes the pod's port.
var _ = add("host-port", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	w.Deployment("ingress", 1, world.HostPort(443))
	w.DaemonSet("proxy", world.HostPort(443), world.NodeAffinity("proxy", "on"))
	w.Settle()
	g.Release().Labels = map[string]string{"proxy": "on"}
	w.Start()
	w.Says("NoDestination", "default/ingress", "free ports")
	w.Holds(2 * time.Minute)
	g.Release().Labels = nil
	w.Finish()
	expectMovesOf(w, "ingress", 1)
})

// The pod would fit the smaller node by every rule that the roller knows.
var _ = add("another-scheduler", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	w.Deployment("trainer", 1, func(t *core.PodTemplateSpec) { t.Spec.SchedulerName = "volcano" })
	w.Settle()
	g.Release().InstanceType = smallerType
	w.Start()
	w.Says("NoDestination", "default/trainer", "like-for-like")
	w.Holds(2 * time.Minute)
	g.Release().InstanceType = "m6i.xlarge"
	expectPlanToShow(w, "volcano", "like-for-like")
	w.Finish()
})

// Someone fills the replacement between the eviction and the successor's birth.
var _ = add("successor-unschedulable", embeddedOnly|crashed, func(w *world.World) {
	g := zonalGroup(w, "general")
	old := g.Instances[0]
	w.StatefulSet("db", []string{a}, world.CPU("3"))
	w.OnEviction(func(*core.Pod) {
		if len(w.Moves) == 1 {
			w.Deployment("squatter", 1, world.CPU("3"), func(t *core.PodTemplateSpec) { t.Spec.NodeName = g.Current()[0].Node })
			w.Disturb()
		}
	})
	w.OnTermination(func(i *account.Instance, _ account.Actor) {
		w.Expect(i != old || !slices.ContainsFunc(w.Pods("db"), kube.Unschedulable), "the old node stays while the successor has none")
	})
	w.Begin()
	expectGrowth(w, g, 2)
	expectNoHalt(w)
})
