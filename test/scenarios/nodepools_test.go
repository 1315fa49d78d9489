package scenarios

import (
	"slices"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// storePool has a node, and a pod with a volume, in each of zones.
func storePool(w *world.World, zones ...string) (*world.Karpenter, *world.NodePool) {
	k := w.Karpenter()
	p := k.NodePool("custom", zones...)
	w.StatefulSet("store", zones, world.On(p.Name), world.CPU("3"))
	return k, p
}

func expectOneForOne(w *world.World, k *world.Karpenter, nodes int) {
	w.Expect(len(k.Launches) == nodes, "%d claims are created, not %d", nodes, len(k.Launches))
	w.Expect(len(k.Removed) == 0, "Karpenter removes no node, but took %v", k.Removed)
}

func awaitClaim(w *world.World, p *world.NodePool, condition world.Condition) world.NodeClaim {
	is := func(c world.NodeClaim) bool { return c.Is(condition) }
	w.Await("a replacement is "+string(condition), func() bool { return slices.ContainsFunc(p.Current(), is) })
	return lo.FindOrElse(p.Current(), world.NodeClaim{}, is)
}

// Karpenter adopts the roller's claims: the judge sees that none is drifted at birth.
var _ = add("pool-drifts-twice", everywhere, func(w *world.World) {
	k, p := storePool(w, b, c)
	r := k.Begin()
	k.Finish()
	expectOneForOne(w, k, 2)

	r.Stop()
	p.Release()
	w.Await("Karpenter marks the roller's claims as drifted", func() bool {
		return lo.EveryBy(p.Claims(), func(c world.NodeClaim) bool { return c.Is(world.Drifted) })
	})
	r.Start()
	k.Finish()
	expectOneForOne(w, k, 4)
	w.Expect(w.MovesOf("store") == 4, "each pod moves once a roll")
})

// The broker's volume may exist in one zone only, and it must share a host with a frontend that could run anywhere.
var _ = add("pool-broker-beside-frontend", everywhere, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("custom", a, c)
	w.Cordon(p.NodeIn(a), true)
	w.StorageClass("one-zone", c)
	w.Deployment("frontend", 1)
	w.StatefulSetOfClass("broker", 1, "one-zone", world.Beside("frontend"), world.CPU("2"))
	w.Settle()
	w.Cordon(p.NodeIn(a), false)
	w.Sleep(2 * w.Beat) // the judge excuses evictions just after an outsider's cordon
	w.OnEviction(func(pod *core.Pod) {
		if pod.Name == "broker-0" {
			w.Expect(slices.ContainsFunc(w.Pods("frontend"), func(f *core.Pod) bool {
				host := kube.Nodes.Named(w, f.Spec.NodeName)
				return host != nil && host.Name != pod.Spec.NodeName && host.Labels[core.LabelTopologyZone] == c
			}), "the frontend has landed in the volume's zone before the broker goes")
		}
	})
	k.Begin()
	k.Finish()
	expectOneForOne(w, k, 2)
	w.Expect(w.MovesOf("broker") == 1, "the broker moves once")
})

// Karpenter would launch the roller's claim whatever the limit says.
var _ = add("pool-at-its-limit", everywhere, func(w *world.World) {
	k, p := storePool(w, c)
	p.Patch(`{"limits": {"cpu": "4"}}`)
	k.Begin()
	w.Says("AtMaximum", "custom", "limits", "cpu")
	w.Holds(3 * w.Beat)
	w.Expect(len(k.Launches) == 0 && len(w.Cordoned()) == 0, "nothing is launched or cordoned")
	p.Patch(`{"limits": {"cpu": "8"}}`)
	k.Finish()
	expectOneForOne(w, k, 1)
})

// The replacement stands empty for as long as Karpenter needs to remove another pool's empty node.
var _ = add("pool-consolidation-race", everywhere, func(w *world.World) {
	const eager = `{"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"}}`
	k, p := storePool(w, c)
	idle := k.NodePool("idle", a)
	idle.Unmanaged, k.NoDriver = true, true
	w.Env["ROLLER_NODEPOOLS"], w.Env["ROLLER_READY_TIMEOUT"] = p.Name, "5m"
	w.Settle()
	p.Patch(eager)
	k.Begin()
	replacement, bait := awaitClaim(w, p, world.Consolidatable), idle.NodeIn(a)
	idle.Patch(eager)
	w.Await("Karpenter has consolidated the idle pool", func() bool { return len(idle.Claims()) == 0 })
	w.Expect(len(w.Moves) == 0, "the replacement is still empty")
	k.NoDriver = false
	k.Finish()
	w.Expect(slices.Equal(k.Removed, []string{bait}), "Karpenter removes only %s, not %v", bait, k.Removed)
	w.Expect(len(k.Launches) == 1 && p.NodeIn(c) == replacement.Status.NodeName, "the first replacement serves")
})

// A database has a member in each, so that the two rolls must take turns. The roller is killed as it
// creates the claim, as it evicts, and as it deletes the old claim, each time before it hears the answer.
var _ = add("pool-and-group-with-kills", everywhere, func(w *world.World) {
	k := w.Karpenter()
	k.NodePool("custom", c)
	w.Group("general", b)
	w.StatefulSet("db", []string{b, c})
	fatal := map[string]bool{"POST nodeclaims": true, "POST pods/eviction": true, "DELETE nodeclaims": true}
	w.OnWrite(func(r world.Request) {
		if fatal[r.Action] {
			delete(fatal, r.Action)
			r.Replica.Crash()
		}
	})
	k.Begin()
	k.Finish()
	expectOneForOne(w, k, 1)
	w.Expect(len(fatal) == 0 && w.MovesOf("db") == 2, "each member moves once, through three kills")
})
