package scenarios

import (
	"net/http"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func excluded(w *world.World, node string) bool {
	n := kube.Nodes.Named(w, node)
	return n != nil && n.Labels[core.LabelNodeExcludeBalancers] != ""
}

func behindLocalBalancer(w *world.World) {
	const app, delay = "ingress", time.Minute
	w.Env["ROLLER_DEREGISTER_DELAY"] = delay.String()
	kube.Services.Create(w, &core.Service{
		ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: app},
		Spec: core.ServiceSpec{
			Type: core.ServiceTypeLoadBalancer, ExternalTrafficPolicy: core.ServiceExternalTrafficPolicyLocal,
			Selector: map[string]string{"app": app}, Ports: []core.ServicePort{{Port: 443}},
		},
	})
	droppedFirst(w, delay)
}

// droppedFirst expects each node to be out of the load balancers for the delay before it ends.
func droppedFirst(w *world.World, delay time.Duration) {
	dropped := map[string]bool{}
	w.Control(func(clock *alarm.Clock) {
		for _, n := range kube.Nodes.List(w) {
			dropped[n.Name] = excluded(w, n.Name) && clock.Held("excluded", n.Name, delay)
		}
	})
	w.OnTermination(func(i *account.Instance, _ account.Actor) { w.Expect(dropped[i.Node], "%s is dropped first", i.Node) })
}

var _ = add("local-traffic", embeddedOnly|crashed, func(w *world.World) {
	node := w.Group("general", a).Instances[0].Node
	w.Deployment("ingress", 2, world.StartsIn(4*w.Beat))
	behindLocalBalancer(w)
	w.Control(func(*alarm.Clock) {
		serves := slices.ContainsFunc(w.Pods("ingress"), func(p *core.Pod) bool { return p.Spec.NodeName == node && kube.Ready(p) })
		w.Expect(!excluded(w, node) || !serves && readyCount(w, "ingress") == 2, "the node is a target until both successors are Ready")
	})
	w.Begin()
	w.Finish()
})

var _ = add("local-traffic-to-a-daemonset", embeddedOnly, func(w *world.World) {
	w.Group("general", a, b)
	w.DaemonSet("ingress")
	behindLocalBalancer(w)
	w.Begin()
	w.Finish()
})

// The DaemonSet selects a label that only the old node was given.
var _ = add("last-target-stays", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	node, edge := g.Instances[0].Node, func(n *core.Node) { n.Labels["edge"] = "true" }
	w.Settle()
	w.EditNode(node, edge)
	w.DaemonSet("ingress", world.NodeAffinity("edge", "true"))
	behindLocalBalancer(w)
	awaitRunningPod(w, "ingress")
	w.Begin()
	awaitAdvice(w, "Deregistering", "last target", "default/ingress")
	w.Sleep(2 * time.Minute)
	w.Expect(!excluded(w, node) && !w.Rolled(), "the last target stays")
	w.EditNode(g.Current()[0].Node, edge)
	w.Finish()
})

var _ = add("only-target-outlasts-the-warm-up", embeddedOnly, func(w *world.World) {
	const delay = time.Minute
	old := w.Group("general", a).Instances[0].Node
	w.Deployment("ingress", 1)
	behindLocalBalancer(w)
	w.Settle()
	w.Control(func(clock *alarm.Clock) {
		served := false
		for _, p := range w.Pods("ingress") {
			target := kube.Ready(p) && p.DeletionTimestamp == nil && !excluded(w, p.Spec.NodeName)
			served = target && (p.Spec.NodeName == old || clock.Held("a target", p.Name, delay-time.Second)) || served
		}
		w.Expect(served, "the load balancer always has a target that it has had time to take up")
	})
	w.Begin()
	w.Finish()
})

// deregistration has a revision proven, and four more nodes of one zone wait for replacements that boot slowly.
// It returns the nodes that are out of the load balancers without a cordon.
func deregistration(w *world.World, prepare func()) (early func() []string) {
	const delay = time.Minute
	w.Env["ROLLER_MAX_SURGE"] = "4"
	g := w.Group("general", slices.Repeat([]string{a}, 7)...)
	g.Zones = []string{a}
	w.Deployment("web", 7)
	early = func() (nodes []string) {
		for _, n := range kube.Nodes.List(w) {
			if excluded(w, n.Name) && !n.Spec.Unschedulable {
				nodes = append(nodes, n.Name)
			}
		}
		return nodes
	}
	droppedFirst(w, delay)
	prepare()
	w.Begin()
	w.Await("the canary boots", func() bool { return w.AWS.Launched == 1 })
	w.Sleep(delay)
	w.Expect(len(early()) == 0, "every node stays a target until the revision is proven")
	w.Await("four more boot", func() bool { return w.AWS.Launched == 5 && len(g.Outdated()) == 6 })
	w.Sleep(15 * time.Second)
	return early
}

var _ = add("deregistration-overlaps-the-boot", embeddedOnly, func(w *world.World) {
	early := deregistration(w, func() {})
	first := early()
	w.Expect(len(first) == 2, "a third of the zone's seven targets leave early, not %v", first)
	w.Await("their drains begin", func() bool { return kube.Nodes.Named(w, first[0]).Spec.Unschedulable })
	w.Expect(w.Until(w.Beat, func() bool { return !w.AWS.Instance(first[0]).Alive() }), "the delay is not served again")
	w.Finish()
})

var _ = add("pause-restores-the-targets", embeddedOnly, func(w *world.World) {
	early := deregistration(w, func() {})
	w.Expect(len(early()) > 0 && w.Command("pause", "general").Code == 0, "the roll is paused with nodes out")
	w.Await("they are targets again", func() bool { return len(early()) == 0 })
	w.Sleep(time.Minute)
	w.Expect(w.Command("resume", "general").Code == 0, "the roll is resumed")
	w.Finish()
})

var _ = add("closed-gate-restores-the-targets", embeddedOnly, func(w *world.World) {
	gate := serveGate(w)
	early := deregistration(w, func() {})
	w.Expect(len(early()) > 0, "nodes are out")
	gate.Store(http.StatusServiceUnavailable)
	w.Await("they are targets again", func() bool { return len(early()) == 0 })
	w.Expect(len(linesOf(w, "Cordoned")) == 1 && !w.Logged("StepAbandoned"), "while their steps wait")
	gate.Store(http.StatusOK)
	w.Finish()
})

func staysUntilCordoned(prepare func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		early := deregistration(w, func() { prepare(w) })
		w.Expect(len(early()) == 0, "no node leaves before its cordon, but %v did", early())
		w.Finish()
	}
}

var (
	_ = add("local-targets-never-leave-early", embeddedOnly, staysUntilCordoned(func(w *world.World) {
		w.DaemonSet("ingress")
		behindLocalBalancer(w)
	}))
	_ = add("max-draining-keeps-the-targets", embeddedOnly, staysUntilCordoned(func(w *world.World) { w.Env["ROLLER_MAX_DRAINING"] = "4" }))
)
