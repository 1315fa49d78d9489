package scenarios

import (
	"fmt"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// expectStandsBack expects a roller that touches neither claims nor nodes, for longer than any backoff.
func expectStandsBack(w *world.World, k *world.Karpenter) {
	w.Holds(time.Minute)
	w.Expect(len(k.Launches) == 0, "no claim is created")
	w.Expect(len(w.Leftovers()) == 0, "no node is marked, but %v", w.Leftovers())
}

var _ = add("pool-plain", embeddedOnly|crashed, func(w *world.World) {
	k, _ := storePool(w, b, c)
	w.Deployment("web", 2)
	k.Begin()
	k.Finish()
	expectOneForOne(w, k, 2)
})

var _ = add("pool-needs-no-aws", embeddedOnly, func(w *world.World) {
	delete(w.Env, "AWS_REGION")
	w.Intercept = func(r world.Request) world.Fate {
		w.Expect(!r.AWS, "AWS is not called, but got %s", r.Action)
		return world.Delivered
	}
	k, _ := storePool(w, c)
	w.Env["ROLLER_NODEPOOLS"] = "*"
	r := k.Begin()
	k.Finish()
	r.Stop()
	for _, command := range []string{"plan", "status", "cleanup"} {
		w.Expect(w.Command(command).Code == 0, "%s succeeds", command)
	}
})

var _ = add("pool-zone-without-capacity", embeddedOnly, func(w *world.World) {
	k, _ := storePool(w, c)
	k.NoCapacity[c] = true
	k.Begin()
	w.Says("custom", c, "capacity")
	w.Holds(time.Hour)
	var gaps []time.Duration
	for n := 1; n < len(k.Launches); n++ {
		gaps = append(gaps, k.Launches[n].CreationTimestamp.Sub(k.Launches[n-1].CreationTimestamp.Time))
	}
	w.Expect(len(gaps) >= 4 && len(gaps) < 15 && gaps[len(gaps)-1] > 2*gaps[0] && gaps[len(gaps)-1] < 12*time.Minute,
		"retries back off, up to the stall timeout, but came after %v", gaps)
	w.Expect(len(w.Cordoned()) == 0, "the node is not cordoned")
	k.NoCapacity[c] = false
	k.Finish()
})

// A claim without an instance pauses Karpenter for the whole cluster.
var _ = add("pool-claim-never-launches", embeddedOnly, func(w *world.World) {
	k, p := storePool(w, c)
	k.Stuck = true
	w.Control(func(clock *alarm.Clock) {
		for _, claim := range p.Claims() {
			if !claim.Is(world.Launched) && clock.Held("unlaunched", claim.Name, time.Minute) {
				w.Fault("claim %s has paused Karpenter for a minute", claim.Name)
			}
		}
	})
	k.Begin()
	w.Says("custom", "did not launch")
	w.Await("the launch is tried a third time", func() bool { return len(k.Launches) == 3 })
	k.Stuck = false
	k.Finish()
})

var _ = add("pool-drift-budget-open", embeddedOnly, func(w *world.World) {
	k, p := storePool(w, c)
	p.Patch(`{"disruption": {"budgets": [{"nodes": "10%"}]}}`)
	k.Begin()
	w.Says("DriftBudgetOpen", "custom", "spec.disruption.budgets", "reasons: [Drifted]")
	expectStandsBack(w, k)
	p.Patch(`{"disruption": {"budgets": [{"nodes": "10%"}, {"nodes": "0", "reasons": ["Drifted"]}]}}`)
	k.Finish()
})

var _ = add("pool-static", embeddedOnly, func(w *world.World) {
	k, p := storePool(w, c)
	p.Patch(`{"replicas": 1}`)
	k.Begin()
	w.Says("StaticPool", "custom", "ROLLER_NODEPOOLS")
	expectStandsBack(w, k)
})

// Both nodes drift by their zone, and only the one without a volume can leave it.
var _ = add("pool-zone-no-longer-allowed", embeddedOnly, func(w *world.World) {
	const zones = `{"template": {"spec": {"requirements": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [%s]}]}}}`
	k := w.Karpenter()
	p := k.NodePool("custom", b, c)
	w.StatefulSet("store", []string{c}, world.CPU("3"))
	w.Settle()
	w.Deployment("web", 1, world.CPU("3"))
	w.Settle()
	tied := p.NodeIn(c)
	p.Patch(fmt.Sprintf(zones, `"`+a+`"`))
	w.Start()
	w.Says("ZoneNotAllowed", tied, c)
	w.Await("the other node has moved", func() bool { return p.NodeIn(b) == "" && w.Healthy() })
	w.Holds(time.Minute)
	w.Expect(p.NodeIn(a) != "" && p.NodeIn(c) == tied && w.MovesOf("store") == 0, "the volume's node stays")
	k.Clean()
	expectOneForOne(w, k, 1)
})

// The limit leaves room for one replacement at a time, although three may be in flight.
var _ = add("pool-limit-caps-the-surge", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	k := w.Karpenter()
	p := k.NodePool("custom", a, a, b, c)
	w.Deployment("web", 4, world.ApartFrom("web"))
	p.Patch(`{"limits": {"cpu": "20"}}`)
	w.Control(func(*alarm.Clock) {
		cpus := 0
		for _, claim := range p.Claims() {
			if claim.DeletionTimestamp == nil && claim.Is(world.Launched) {
				cpus += 4
			}
		}
		w.Expect(cpus <= 20, "the pool stays within its 20 CPUs, but has %d", cpus)
	})
	k.Begin()
	k.Finish()
	expectOneForOne(w, k, 4)
})

var _ = add("pool-node-already-disrupted", embeddedOnly, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("custom", a, b)
	w.Deployment("web", 4)
	w.Settle()
	taken := p.NodeIn(a)
	remove := k.Disrupt(taken)
	w.OnEviction(func(pod *core.Pod) { w.Expect(pod.Spec.NodeName != taken, "pod %s is left to Karpenter", pod.Name) })
	k.Begin()
	w.Await("the other node is replaced", func() bool { return len(p.Outdated()) == 1 && w.Healthy() })
	w.Holds(time.Minute)
	node := kube.Nodes.Named(w, taken)
	w.Expect(node != nil && !node.Spec.Unschedulable && node.Annotations[world.DoNotDisrupt] == "", "%s is left to Karpenter", taken)
	remove()
	p.Size--
	k.Finish()
	w.Expect(len(k.Launches) == 1, "only the other node gets a replacement")
})

// Groups roll meanwhile, and installing Karpenter needs no restart.
var _ = add("pool-without-crds", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_NODEPOOLS"] = "custom"
	lopsided(w)
	w.Begin()
	w.Says("GroupUnreadable", "no CRD", "install Karpenter")
	w.Finish()
	k := w.Karpenter()
	k.NodePool("custom", b).Release()
	k.Finish()
	expectOneForOne(w, k, 1)
})

var _ = add("pool-cleanup-after-a-kill", embeddedOnly, func(w *world.World) {
	k, p := storePool(w, b, c)
	k.NoDriver = true
	r := k.Begin()
	awaitClaim(w, p, world.Initialized)
	r.Kill()
	w.Expect(len(w.Leftovers()) > 0, "the kill leaves marks")
	result := w.Command("cleanup")
	w.Expect(result.Code == 0 && strings.Contains(result.Stdout, "custom still has a drift budget of zero"), "cleanup points out the budget")
	k.Clean()
	w.Expect(len(p.Outdated()) == 2 && len(w.Moves) == 0 && len(w.Journals()) == 0, "the pool is as it was")
})
