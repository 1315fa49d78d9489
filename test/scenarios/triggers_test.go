package scenarios

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

func stillLive(instances []*account.Instance) int {
	return lo.CountBy(instances, (*account.Instance).Alive)
}

var _ = add("max-node-age", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_NODE_AGE"], w.Env["ROLLER_INTERVAL"] = "30d", "5m"
	g := w.Group("general", a, b)
	w.StatefulSet("db", []string{a, b})
	old := slices.Clone(g.Instances)
	w.Sleep(30*24*time.Hour - time.Hour)
	g.Grow(c)
	young := g.Instances[2]
	r := w.Start()
	w.Sleep(59 * time.Minute)
	w.Expect(w.AWS.Launched == 0, "no node goes before its time")

	r.Stop()
	w.Sleep(2 * time.Minute)
	plan := printed(w, "general", "plan")
	w.Expect(plan.Outdated == 2 && plan.node(old[0].Node).Why != "", "the plan has the two old nodes: %+v", plan)
	expectWords(w, succeeds(w, "plan"), "older than 30d")
	r.Start()
	awaitEviction(w)
	expectWords(w, succeeds(w, "status", "-o", "json"), "older than")
	w.Await("the old nodes are gone", func() bool { return stillLive(old) == 0 })
	w.Finish()
	w.Expect(young.Alive() && w.AWS.Launched == 2, "the young node stays")
})

var _ = add("replace-a-node", embeddedOnly|crashed, func(w *world.World) {
	g := small(w)
	bad := g.Instances[1]
	w.Settle()
	succeeds(w, "replace", "node/"+bad.Node+",")
	plan := printed(w, "general", "plan")
	w.Expect(plan.Outdated == 1 && plan.node(bad.Node).Why == "replacement requested", "the plan has that node alone: %+v", plan)
	w.Start()
	w.Await("the node is gone", func() bool { return !bad.Alive() })
	w.Finish()
	w.Expect(w.AWS.Launched == 1 && g.InZone(b) == 1, "one node is launched, in the same zone")
})

// The replacements are as current as the nodes that they replace, and must not be replaced in turn.
var _ = add("replace-a-group", embeddedOnly, func(w *world.World) {
	g := small(w)
	old, others := slices.Clone(g.Instances), slices.Clone(inThreeZones(w, "other").Instances)
	w.Settle()
	r := w.Start()
	w.Sleep(w.AWhile())
	w.Env["ROLLER_ASG"] = "" // the roller has it, but the operator's shell does not
	succeeds(w, "replace", "--group", "asg/general")
	delete(w.Env, "ROLLER_ASG")
	awaitEviction(w)
	expectWords(w, succeeds(w, "status", "-o", "json"), "replacement requested")
	r.Crash()
	w.Await("the nodes are gone", func() bool { return stillLive(old) == 0 })
	w.Finish()
	w.Holds(time.Minute)
	w.Expect(w.AWS.Launched == 3 && stillLive(others) == 3, "each node of that group is replaced once, not %d in all", w.AWS.Launched)
})

var _ = add("replace-taken-back", embeddedOnly, func(w *world.World) {
	g := small(w)
	old := slices.Clone(g.Instances)
	w.Settle()
	w.Start()
	succeeds(w, "replace", "--group", "general")
	w.Await("a replacement is launched", func() bool { return w.AWS.Launched == 1 })
	succeeds(w, "replace", "--group", "general", "--cancel")
	w.Clean()
	w.Expect(stillLive(old) == 3 && len(w.Moves) == 0, "the nodes stay, with their pods")
})

var _ = add("manual-approval", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_APPROVAL"] = "manual"
	g, other := small(w), w.Group("other", a)
	r := w.Begin()
	bothHold(w, "general", "NeedsApproval", "zoneroller approve asg/general", "manual approval")
	w.Expect(w.AWS.Launched == 0 && len(w.Leftovers()) == 0, "nothing is launched or marked before")

	succeeds(w, "approve", "general", "--revision", printed(w, "general", "status").Revision)
	r.Crash()
	w.Await("a node is replaced", func() bool { return len(g.Outdated()) == 2 })
	g.Release()
	w.Clean()
	launched := w.AWS.Launched
	bothHold(w, "general", "NeedsApproval")
	w.Holds(time.Minute)
	w.Expect(w.AWS.Launched == launched && len(other.Current()) == 0, "the approval covers neither a later revision nor another group")

	succeeds(w, "approve", "general,other")
	w.Finish()
})

var _ = add("priority", embeddedOnly, func(w *world.World) {
	last, first, second := inThreeZones(w, "batch"), inThreeZones(w, "canary"), inThreeZones(w, "general")
	last.Tags["zoneroller/priority"], first.Tags["zoneroller/priority"] = "-1", "10"
	w.OnWrite(func(world.Request) {
		w.Expect(len(second.Current()) == 0 || len(first.Outdated()) == 0, "general starts after canary has finished")
		w.Expect(len(last.Current()) == 0 || len(second.Outdated()) == 0, "batch starts after general has finished")
	})
	w.Begin()
	bothHold(w, "general", "LowerPriority", "asg/canary has a higher priority", "priority 10", "priority -1")
	w.Finish()
})

var _ = add("priority-holds-behind-a-halt", embeddedOnly, func(w *world.World) {
	canary, general := inThreeZones(w, "canary"), inThreeZones(w, "general")
	canary.Tags["zoneroller/priority"] = "1"
	w.Settle()
	canary.Release().Broken = true
	general.Release()
	w.Start()
	w.Says("RollHalted")
	w.Holds(2 * time.Minute)
	w.Expect(len(general.Current()) == 0, "what failed in the first group does not reach the next")
	succeeds(w, "abort", "canary")
	canary.Unmanaged = true
	w.Finish()
})

var _ = add("kubelet-newer-than-the-api-server", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.Release().Kubelet = "v1.35.0-eks-4f2d9c1"
	w.Start()
	w.Says("RollHalted", "KubeletTooNew")
	w.Clean()
	bothHold(w, "general", "KubeletTooNew", "1.35", "1.34")
	w.Expect(len(w.Moves) == 0 && w.AWS.Launched == 1 && len(g.Outdated()) == 3, "the canary is returned before any pod moves")

	g.Release().Kubelet = "v1.34.9-eks-4f2d9c1" // a later patch is allowed
	w.Finish()
})

var _ = add("overrides", embeddedOnly, func(w *world.World) {
	wide, narrow, closed := w.Group("wide", slices.Repeat(abc, 2)...), inThreeZones(w, "narrow"), w.Group("closed", a)
	wide.Tags["zoneroller/max-surge"], wide.Tags["zoneroller/delete-local-data"] = " 50%", "True"
	closed.Tags["zoneroller/windows"] = "Mon"
	w.Deployment("cache", 1, world.On("wide"), world.EmptyDir("scratch"))
	w.Deployment("kept", 1, world.On("narrow"), world.EmptyDir("scratch"))
	surge := map[*world.Group]int{}
	w.OnWrite(func(world.Request) {
		for _, g := range []*world.Group{wide, narrow, closed} {
			surge[g] = max(surge[g], g.Desired-g.Want.Desired)
		}
	})
	w.Begin()
	w.Sleep(time.Minute)
	for _, command := range []string{"plan", "status"} {
		expectWords(w, succeeds(w, command), "surge 3", "surge 1", "windows Mon")
	}
	w.Await("all that may roll has", func() bool { return len(wide.Outdated()) == 0 && len(narrow.Outdated()) == 1 })
	w.Clean()
	w.Expect(surge[wide] == 3 && surge[narrow] == 1 && surge[closed] == 0, "the surges are 3, 1 and 0, not %d, %d and %d", surge[wide], surge[narrow], surge[closed])
	w.Expect(w.MovesOf("cache") == 1 && w.MovesOf("kept") == 0, "consent to losing data covers one group")
})

var _ = add("bad-override", embeddedOnly, func(w *world.World) {
	good, value, key := inThreeZones(w, "good"), inThreeZones(w, "value"), inThreeZones(w, "key")
	value.Tags["zoneroller/max-surge"], key.Tags["zoneroller/prority"] = "lots", "1"
	w.Begin()
	w.Await("the good group is rolled", func() bool { return len(good.Outdated()) == 0 })
	w.Clean()
	bothHold(w, "value", "BadOverride", `zoneroller/max-surge="lots"`)
	bothHold(w, "key", "BadOverride", "the nearest is zoneroller/priority")
	w.Expect(w.AWS.Launched == 3, "the other two launch nothing")

	value.Tags["zoneroller/max-surge"] = "2"
	delete(key.Tags, "zoneroller/prority")
	w.Settle()
	w.Finish()
})
