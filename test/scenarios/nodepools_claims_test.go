package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

// shapedPool is a pool with one node, made from a template that is patched first.
func shapedPool(w *world.World, template string) (*world.Karpenter, *world.NodePool) {
	k := w.Karpenter()
	p := k.NodePool("custom")
	p.Patch(`{"template": ` + template + `}`)
	w.Sleep(w.Beat)
	p.Grow(c)
	return k, p
}

// No type that is left holds all the pods of the old node.
var _ = add("pool-types-shrink", embeddedOnly, func(w *world.World) {
	const types = `{"spec": {"requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "`
	k, p := shapedPool(w, types+`In", "values": ["`+world.LargeType+`"]}]}}`)
	w.StatefulSet("store", []string{c, c, c}, world.CPU("3"))
	w.Settle()
	p.Patch(`{"template": ` + types + `NotIn", "values": ["` + world.LargeType + `"]}]}}}`)
	p.Size = 3
	k.Begin()
	k.Finish()
	w.Expect(w.MovesOf("store") == 3, "each pod moves once, not %d times in all", w.MovesOf("store"))
})

var _ = add("pool-keeps-on-demand", embeddedOnly, func(w *world.World) {
	k, p := storePool(w, c)
	p.Patch(`{"template": {"spec": {"requirements": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot", "on-demand"]}]}}}`)
	k.Begin()
	k.Finish()
	market := p.Claims()[0].Labels["karpenter.sh/capacity-type"]
	w.Expect(market == "on-demand", "the replacement is On-Demand, not %s", market)
})

// Karpenter deletes the claim before the roller's own timeout has run out.
var _ = add("pool-image-never-joins", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_READY_TIMEOUT"] = "20m"
	k, _ := storePool(w, c)
	k.NeverJoins = true
	k.Begin()
	w.Says("RollHalted", "NeverUsable", "was removed before")
	w.Holds(time.Minute)
	w.Expect(len(k.Launches) == 1 && len(w.Moves) == 0, "the canary is all that it costs")
})

// The pod is small, but only a node like its own is known to suit its scheduler.
var _ = add("pool-pod-of-another-scheduler", embeddedOnly, func(w *world.World) {
	const types = `{"spec": {"requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "`
	k, p := shapedPool(w, types+`In", "values": ["`+world.LargeType+`"]}]}}`)
	w.Deployment("gang", 1, func(t *core.PodTemplateSpec) { t.Spec.SchedulerName = "volcano" })
	w.Settle()
	p.Patch(`{"template": ` + types + `Exists"}]}}}`)
	k.Begin()
	k.Finish()
	w.Expect(len(k.Launches) == 1, "one claim is enough, not %d", len(k.Launches))
})
