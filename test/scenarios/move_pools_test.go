package scenarios

import (
	"zoneroller/test/world"
)

// The pool is empty, and has the budgets of one whose drift is left to Karpenter.
var _ = add("move-to-a-nodepool", crashed, func(w *world.World) {
	blue := w.Group("blue", b, c)
	w.StatefulSet("db", []string{b, c}, world.CPU("2"))
	w.Deployment("web", 2)
	w.Settle()
	k := w.Karpenter()
	p := k.NodePool("custom")
	p.Patch(`{"disruption": {"budgets": [{"nodes": "10%"}]}}`)
	// kwok picks no instance type by itself, and an empty pool shows none.
	p.Patch(`{"template": {"spec": {"requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["m6i.xlarge"]}]}}}`)
	blue.Limit(0, 2)
	blue.Tag(replaceWith, "nodepool/custom")
	blue.Empties()
	p.Size = 2
	w.Start()
	finishMove(w, blue)
	k.Clean()
	expectOneForOne(w, k, 2)
	w.Expect(w.MovesOf("db") == 2 && w.AWS.Launched == 0, "each member moves once, and the group launches nothing")
})

// The pool's one node is too small for the database, but the pool can launch a larger.
var _ = add("move-to-a-nodepool-with-a-small-node", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue")
	blue.Template.Versions[0].InstanceType = "m6i.4xlarge"
	blue.Grow(b)
	w.StatefulSet("db", []string{b}, world.CPU("10"))
	w.Settle()
	k := w.Karpenter()
	p := k.NodePool("custom", b)
	blue.Limit(0, 1)
	blue.Tag(replaceWith, "custom")
	blue.Empties()
	p.Size = 2
	w.Start()
	finishMove(w, blue)
	k.Clean()
})

var _ = add("move-from-a-nodepool", embeddedOnly, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("custom", b, c)
	w.StatefulSet("db", []string{b, c})
	w.Settle()
	green := w.Group("green")
	green.Limit(0, 3)
	serve(w)
	p.Size, green.Want.Desired = 0, 2
	succeeds(w, "replace", "--group", "custom", "--with", "green")
	w.Says("RollFinished", "the pods of nodepool/custom have moved to asg/green")
	k.Clean()
	expectOneForOne(w, k, 0)
})

var _ = add("move-between-nodepools", embeddedOnly, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("old", b, c)
	w.StatefulSet("db", []string{b, c}, world.CPU("3"))
	w.Settle()
	successor := k.NodePool("new")
	successor.Patch(`{"limits": {"cpu": "4"}}`)
	p.Annotate(replaceWith, "new")
	w.Start()
	w.Says("Blocked", "AtMaximum", "spec.limits.cpu")
	w.Sleep(w.AWhile())
	w.Expect(len(p.Claims()) == 1 && len(k.Launches) == 1, "what the limit allows has moved")
	successor.Patch(`{"limits": {"cpu": "8"}}`)
	p.Size, successor.Size = 0, 2
	w.Says("RollFinished", "the pods of nodepool/old have moved to nodepool/new")
	k.Clean()
	expectOneForOne(w, k, 2)
})

// No type of the pool holds all the pods of the old node, which is not the pool's to compare with.
var _ = add("move-to-smaller-types", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue")
	blue.Template.Versions[0].InstanceType = world.LargeType
	blue.Grow(b)
	w.StatefulSet("store", []string{b, b, b}, world.CPU("3"))
	w.Settle()
	k := w.Karpenter()
	p := k.NodePool("custom")
	p.Patch(`{"template": {"spec": {"requirements": [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["m6i.xlarge"]}]}}}`)
	blue.Limit(0, 1)
	blue.Tag(replaceWith, "custom")
	blue.Empties()
	p.Size = 3
	w.Start()
	finishMove(w, blue)
	k.Clean()
	w.Expect(w.MovesOf("store") == 3, "each pod moves once, not %d times in all", w.MovesOf("store"))
})
