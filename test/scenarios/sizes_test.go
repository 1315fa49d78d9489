package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// surging returns a group of six that has just borrowed three instances.
func surging(w *world.World) (*world.Group, *world.Replica) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", a, a, b, b, c, c)
	w.Deployment("web", 6)
	r := w.Begin()
	w.Await("the surge is launched", func() bool { return g.Desired == 9 })
	w.Sleep(10 * time.Second)
	return g, r
}

// awaitPendingPod adds a pod that fits nowhere, for whose sake a rise of one passes for an autoscaler's.
func awaitPendingPod(w *world.World) {
	w.Deployment("giant", 1, world.CPU("64"))
	w.Want("giant", 0)
	w.Await("it is unschedulable", func() bool { return slices.ContainsFunc(w.Pods("giant"), kube.Unschedulable) })
}

func setInMidRoll(size int) func(*world.World) {
	return func(w *world.World) {
		g, _ := surging(w)
		g.Set(size)
		w.Finish()
		w.Expect(!w.Logged("Terraform"), "nothing is blamed on Terraform")
	}
}

var (
	_ = add("scheduled-action-raises-the-size", embeddedOnly, setInMidRoll(12))
	_ = add("scheduled-action-sets-less-than-is-borrowed", embeddedOnly, setInMidRoll(8))
	_ = add("scheduled-action-lowers-the-size", embeddedOnly, setInMidRoll(3))
)

// One pod that fits nowhere does not make an autoscaler's write of every rise.
var _ = add("scheduled-action-beside-a-pending-pod", embeddedOnly, func(w *world.World) {
	g, _ := surging(w)
	awaitPendingPod(w)
	g.Set(12)
	w.Finish()
})

var _ = add("stall-after-a-reset-names-terraform", embeddedOnly, func(w *world.World) {
	g := packed(w, "general", 3)
	w.Begin()
	replacement := awaitReplacement(w, g)
	g.ResetDesired()
	w.Lose(replacement)
	awaitAdvice(w, "Stalled", "ignore_changes")
	w.Finish()
})

// The bound on stale reads does not shrink with the stall timeout.
var _ = add("stale-reads-outlast-the-stall-timeout", embeddedOnly, func(w *world.World) {
	g := packed(w, "general", 3)
	g.Max, w.Env["ROLLER_STALL_TIMEOUT"] = 20, "5s"
	w.AWS.Staleness = func() time.Duration { return 9 * time.Second }
	w.Begin()
	w.Finish()
	expectLaunchCount(w, 3)
})

// journalLostAfterALaunch has the roller stay down until the replacement has joined.
func journalLostAfterALaunch(protectsNew bool) func(*world.World) {
	return func(w *world.World) {
		g := packed(w, "general", 3)
		if g.MayGrow = true; !protectsNew {
			w.DenyAWS(updateRight)
			g.Manage("blue")
		}
		r := w.Begin()
		replacement := awaitReplacement(w, g)
		w.Await("it is protected", func() bool { return replacement.Protected })
		r.Kill()
		deleteJournal(w)
		w.Await("it joins", func() bool { return kube.Nodes.Named(w, replacement.Node) != nil })
		r.Start()
		w.Says("JournalLost")
		w.Await("the roll has finished", w.Rolled)
		g.Want.Desired = max(g.Want.Desired, min(g.Desired, 4)) // the loan itself may be lost, as the warning says
		w.Await("every instance is released", func() bool { return protectedIn(g) == 0 })
	}
}

var (
	_ = add("journal-lost-after-a-launch", embeddedOnly, journalLostAfterALaunch(true))
	_ = add("journal-lost-after-a-managed-launch", embeddedOnly, journalLostAfterALaunch(false))
)

// oldJournalRestored puts back a backup from when three instances were borrowed.
func oldJournalRestored(whileDown bool, outdatedLeft int) func(*world.World) {
	return func(w *world.World) {
		g, r := surging(w)
		backup := w.Journals()[0].Data["journal"]
		w.Await("the roll has gone on", func() bool { return len(g.Outdated()) <= outdatedLeft })
		if w.Sleep(30 * time.Second); whileDown {
			r.Kill()
		}
		w.Note("someone restores an old journal")
		kube.ConfigMaps.Edit(w, w.Journals()[0], func(c *core.ConfigMap) { c.Data["journal"] = backup })
		r.Start()
		w.Sleep(time.Minute)
		w.Finish()
	}
}

var (
	_ = add("old-journal-restored", embeddedOnly, oldJournalRestored(false, 2))
	_ = add("old-journal-restored-while-down", embeddedOnly, oldJournalRestored(true, 2))
	_ = add("old-journal-restored-after-the-roll", embeddedOnly, oldJournalRestored(true, 0))
)

// unevenInMidRoll stops the roller over zones that AZRebalance would even out by terminating a node with a volume.
func unevenInMidRoll(w *world.World) *world.Group {
	g := small(w)
	r := w.Begin()
	awaitReplacement(w, g)
	r.Kill()
	g.Desired, g.Want.Desired = g.Desired+2, g.Want.Desired+2
	g.Launch(a)
	g.Launch(a)
	g.MayGrow, g.Unmanaged, g.Want.Suspended["AZRebalance"] = true, true, true
	return g
}

var _ = add("group-dropped-over-uneven-zones", embeddedOnly, func(w *world.World) {
	g := unevenInMidRoll(w)
	w.Group("other")
	w.Env["ROLLER_ASG"] = "other"
	w.Start()
	awaitAdvice(w, "ZonesUneven", "general", "resume-processes")
	w.Await("the journal is removed", func() bool { return len(w.Journals()) == 0 })
	w.Expect(g.Suspended["AZRebalance"] && protectedIn(g) == 0, "only the suspension stays")
})

var _ = add("cleanup-over-uneven-zones", embeddedOnly, func(w *world.World) {
	g := unevenInMidRoll(w)
	result := w.Command("cleanup")
	w.Expect(result.Code == 0 && strings.Contains(result.Stdout+result.Stderr, "AZRebalance"), "cleanup ends, and says what stays: %v", result)
	w.Expect(g.Suspended["AZRebalance"] && protectedIn(g) == 0 && len(w.Journals()) == 0, "only the suspension stays")
})

// keptAndReturned has a member stay on the replacement of a first try, so that the second leaves a node that nothing needs.
func keptAndReturned(w *world.World, begin func() *world.Replica) {
	w.Env["ROLLER_START_FIRST"] = "false"
	w.StatefulSet("db", []string{a})
	w.Deployment("web", 1)
	w.Shut("web")
	begin()
	w.Await("the member has moved", func() bool { return w.MovesOf("db") == 1 && w.Healthy() })
	w.MaxUnavailable("web", "0")
	w.Command("abort", "general")
	w.Says("keeps the borrowed")
	w.MaxUnavailable("web", "1")
	w.Command("resume", "general")
}

var _ = add("kept-node-is-returned-later", embeddedOnly|compressed, func(w *world.World) {
	g := zonalGroup(w, "general")
	keptAndReturned(w, w.Begin)
	w.Finish()
	w.Expect(g.Desired == 1 && w.MovesOf("db") == 1, "the group is back at its size, and the member has moved once")
})

var _ = add("kept-claim-is-returned-later", embeddedOnly|compressed, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("general", a)
	keptAndReturned(w, k.Begin)
	k.Finish()
	w.Expect(len(p.Claims()) == 1 && w.MovesOf("db") == 1, "the pool is back at its size, and the member has moved once")
})

// The reset leaves the replacement in the place of the lost node, so that one zone has both instances.
var _ = add("terraform-resumes-rebalance-over-uneven-zones", embeddedOnly|compressed, func(w *world.World) {
	w.Timing.Rebalance = time.Minute
	g := w.Group("general", c, a)
	g.Max = 3
	w.StatefulSet("db", []string{c})
	r := w.Begin()
	replacement := awaitReplacement(w, g)
	w.Await("it is protected", func() bool { return replacement.Protected })
	r.Kill()
	w.Command("abort", "general")
	g.Terraform()
	w.Lose(g.Instances[lo.Ternary(replacement.Zone == c, 1, 0)])
	r.Start()
	w.Says("ZonesUneven")
	w.Sleep(2 * time.Minute)
	w.Expect(g.Suspended["AZRebalance"], "the process is suspended again")
	g.Suspended["AZRebalance"], w.Timing.Rebalance = false, time.Hour
	w.Sleep(time.Minute)
	w.Expect(!g.Suspended["AZRebalance"], "its owner may resume it after the warning")
})

var _ = add("owners-size-beside-pods-that-fit-no-node", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	g := w.Group("general", a, a, b, b, c, c)
	w.Deployment("web", 6)
	w.Deployment("giant", 3, world.CPU("64"))
	w.Want("giant", 0)
	w.Sleep(time.Hour)
	w.Begin()
	w.Await("the surge is launched", func() bool { return g.Desired == 9 })
	w.Sleep(100 * time.Second)
	g.Set(12)
	w.Finish()
})
