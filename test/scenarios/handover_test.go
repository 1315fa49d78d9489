package scenarios

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// inLineage makes a group the managed node group NAME-ng, whose minimum is the size that it was created with.
func inLineage(w *world.World, g *world.Group, lineage string) *world.Group {
	w.Env["ROLLER_ASG_TAGS"] = "team=platform"
	g.Manage(g.Name + "-ng")
	g.Tags["zoneroller/lineage"], g.Min, g.Max = lineage, g.Desired, 6
	w.Settle()
	w.Sleep(time.Second) // the next is newer
	return g
}

// generations is the small cluster on blue, and the newer green with one node.
func generations(w *world.World) (blue, green *world.Group) {
	blue = w.Group("blue", abc...)
	webAndDatabase(w)
	inLineage(w, blue, "general")
	return blue, inLineage(w, w.Group("green", a), "general")
}

// handsOver tells the judge that the older groups end empty, with no minimum, and the receiver at a size.
func handsOver(receiver *world.Group, size int, older ...*world.Group) {
	receiver.Want.Desired = size
	for _, g := range older {
		g.Empties()
		g.Want.Min = 0
	}
}

// expectHandedOver is for the instant at which the command has exited with 0, when Terraform deletes the older groups.
func expectHandedOver(w *world.World, older ...*world.Group) {
	for _, g := range older {
		w.Expect(len(g.Live()) == 0 && g.Desired == 0, "%s is empty when the command ends", g.Name)
	}
	w.Expect(w.Healthy() && len(w.Leftovers()) == 0, "all pods are Ready, and nothing is left behind: %v, %v", w.Missing(), w.Leftovers())
}

func expectOnlyReads(w *world.World, code int, words []string, args ...string) {
	requests := recordRequests(w)
	expectWords(w, exits(w, code, args...).Stderr, words...)
	expectNoRequest(w, requests, "write", isWrite)
}

// The crash test kills the command after each of its writes, and the next apply runs it again.
var _ = add("handover", crashed, func(w *world.World) {
	blue, green := generations(w)
	handsOver(green, 3, blue)
	first := w.Background("handover", "green-ng")
	first.Crashes()
	result := first.Wait()
	if result.Code != 0 {
		expectWords(w, result.Stderr, "interrupted")
		result = exits(w, 0, "handover", "green-ng")
	}
	expectHandedOver(w, blue)
	expectWords(w, result.Stdout, "blue-ng (asg/blue) has no node left")
	w.Expect(w.MovesOf("db") == 3, "each member moves once")
	expectLaunches(w, 2)
	w.Clean()
})

var _ = add("handover-through-the-service", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	handsOver(green, 3, blue)
	w.Start()
	w.Sleep(w.Beat)
	exits(w, 0, "handover", "green")
	expectHandedOver(w, blue)
	w.Clean()
})

var _ = add("handover-outlives-the-service", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	blue, green := generations(w)
	handsOver(green, 3, blue)
	r := serve(w)
	running := w.Background("handover", "green", "--timeout", "1h")
	awaitSize(w, blue, 2)
	r.Kill()
	w.Expect(running.Wait().Code == 0, "it goes on by itself")
	expectHandedOver(w, blue)
})

var _ = add("handover-is-previewed-recorded-and-repeatable", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	expectOnlyReads(w, 0, []string{"newer asg/green"}, "handover", "blue")
	expectOnlyReads(w, 2, []string{`"purple" has the tag zoneroller/lineage`}, "handover", "purple")
	requests := recordRequests(w)
	expectWords(w, succeeds(w, "plan", "--handover", "green-ng", "--strict"), "3 outdated, 0 blocked, moving to asg/green", "asg/green ends with 3 nodes")
	expectNoRequest(w, requests, "write", isWrite)

	handsOver(green, 3, blue)
	expectWords(w, succeeds(w, "handover", "green"), "1/3 replaced")
	expectWords(w, succeeds(w, "handover", "green"), "has no node left")
	expectHandedOver(w, blue)
	expectWords(w, succeeds(w, "history", "blue"), "handover --with asg/green", "RollFinished")
	blue.Delete()
	expectWords(w, succeeds(w, "handover", "green"), "nothing to hand over")
})

var _ = add("handover-refuses-before-any-change", embeddedOnly, func(w *world.World) {
	blue := labelled(w, "blue", map[string]string{nodeGroupLabel: "blue-ng"}, abc...)
	webAndDatabase(w)
	inLineage(w, blue, "general")
	green := inLineage(w, labelled(w, "green", map[string]string{nodeGroupLabel: "green-ng"}, a), "general")
	refuses := func(words ...string) {
		expectOnlyReads(w, 3, append(words, "nothing was changed", "fix: "), "handover", "green")
		exits(w, 3, "plan", "--handover", "green", "--strict")
	}

	green.Zones = []string{a, b}
	refuses("asg/green does not launch in "+c, "default/db-2")
	green.Zones = abc
	green.Limit(1, 2)
	refuses("--nodegroup-name green-ng --scaling-config maxSize=3")
	green.Limit(1, 6)
	w.Deployment("chosen", 1, func(t *core.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{nodeGroupLabel: "blue-ng"} })
	w.Settle()
	refuses("default/chosen-", nodeGroupLabel)
})

var _ = add("handover-refuses-a-misspelt-lineage", embeddedOnly, func(w *world.World) {
	blue, _ := generations(w)
	delete(blue.Tags, "zoneroller/lineage")
	blue.Tag("Zoneroller/lineage", "general")
	expectOnlyReads(w, 2, []string{"asg/blue", `"Zoneroller/lineage"`}, "handover", "green")
})

// An exit code of 0 would have green deleted, with the pods that the service moves there.
var _ = add("handover-refuses-a-group-that-is-being-emptied", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	handsOver(green, 3, blue)
	serve(w)
	exits(w, 1, "handover", "green", "--timeout", "3m")
	expectWords(w, exits(w, 3, "handover", "blue").Stderr, "asg/blue is itself being replaced with asg/green")
})

var _ = add("handover-needs-a-service-that-selects-both", embeddedOnly, func(w *world.World) {
	generations(w)
	delete(w.Env, "ROLLER_ASG_TAGS")
	w.Env["ROLLER_ASG"], w.Env["ROLLER_LEADER_ELECT"] = "blue", "true"
	w.Start()
	w.Sleep(w.Beat)
	expectWords(w, exits(w, 2, "handover", "green").Stderr, "does not select asg/green", "ROLLER_ASG_TAGS")
	w.Holds(w.AWhile())
})

var _ = add("handover-waits-for-eks-and-an-autoscaler", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	green.SizeLag = time.Hour
	handsOver(green, 3, blue)
	running := w.Background("handover", "green")
	awaitSize(w, blue, 0)
	w.Clean()
	w.Expect(!running.Ended(), "it does not end while EKS shows the size that green was created with")
	blue.Scale(1)
	result := running.Wait()
	w.Expect(result.Code == 0 && green.SizesInEKS().Desired == 3, "it ends with 0 once EKS shows 3")
	expectWords(w, result.Stderr, "EKS shows the desired size of green-ng as 3, and not 1")
	expectHandedOver(w, blue)
})

// The runner has the shipped policy but for that right, and EKS's own templates lack the tag that lets it launch into a zone.
var _ = add("handover-without-the-right-to-ask-eks", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	green.SizeLag = 24 * time.Hour
	w.AWS.Policy = lo.Must(account.ParsePolicy(strings.ReplaceAll(string(lo.Must(os.ReadFile(fullPolicy))), "eks:DescribeNodegroup", "eks:ListNodegroups")))
	blue.Tag("zoneroller/managed", "true")
	green.Tag("zoneroller/managed", "true")
	handsOver(green, 3, blue)
	expectWords(w, exits(w, 0, "handover", "green").Stderr, "change no size of green-ng until EKS shows its desired size of 3")
	expectHandedOver(w, blue)
})

// The lowered minimum is owed all the while.
var _ = add("handover-waits-for-the-next-window", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	handsOver(green, 3, blue)
	blue.Tag("zoneroller/windows", "00:00-00:06 00:40-02:00")
	exits(w, 0, "handover", "green")
	expectHandedOver(w, blue)
})

var _ = add("handover-stops-and-goes-on", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	handsOver(green, 3, blue)
	expectWords(w, exits(w, 1, "handover", "green", "--timeout", "1m").Stderr, "--timeout of 1m0s ran out", "run the same command again")

	running := w.Background("handover", "green")
	awaitSize(w, blue, 2)
	running.Interrupt()
	w.Expect(running.Wait().Code == 1, "Ctrl-C exits with 1")
	succeeds(w, "pause", "blue")
	expectWords(w, exits(w, 3, "handover", "green").Stderr, "zoneroller resume asg/blue")
	succeeds(w, "resume", "blue")

	running = w.Background("handover", "green")
	w.Sleep(w.Beat / 2)
	succeeds(w, "pause", "blue")
	w.Holds(3 * w.AWhile())
	w.Expect(!running.Ended(), "it waits through a pause")
	succeeds(w, "resume", "blue")
	w.Expect(running.Wait().Code == 0, "it ends with 0")
	expectHandedOver(w, blue)
})

var _ = add("handover-is-called-off", embeddedOnly, func(w *world.World) {
	blue, _ := generations(w)
	w.Shut("web")
	running := w.Background("handover", "green")
	w.Await("a node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	succeeds(w, "replace", "--group", "blue", "--cancel")
	result := running.Wait()
	w.Expect(result.Code == 3, "a handover that is called off exits with 3, not %d", result.Code)
	expectWords(w, result.Stderr, "was called off")
	w.Expect(blue.Min == 3 && len(blue.Live()) == 3 && len(w.Cordoned()) == 0, "blue is as it was")
})

var _ = add("handover-halts-and-is-reverted", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	green.StartsNoPods(green.Template.Versions[0])
	for range 2 {
		expectWords(w, exits(w, 3, "handover", "green").Stderr, "halted")
		w.Expect(w.Healthy() && len(blue.Live()) == 3 && blue.Min == 3 && len(w.Cordoned()) == 0, "blue is whole, with every pod Ready")
	}
	reverted := inLineage(w, w.Group("reverted", a), "general")
	handsOver(reverted, 3, blue, green)
	exits(w, 0, "handover", "reverted")
	expectHandedOver(w, blue, green)
	w.Clean()
})

// One apply replaces the node groups of two lineages, and Terraform runs both commands at once.
var _ = add("handovers-of-two-lineages", embeddedOnly, func(w *world.World) {
	blue, green := generations(w)
	oldBatch := w.Group("batch-1", b)
	w.Deployment("batch", 2, world.NodeAffinity("pool", "batch-1", "batch-2"))
	inLineage(w, oldBatch, "batch")
	newBatch := inLineage(w, w.Group("batch-2", b), "batch")
	handsOver(green, 3, blue)
	handsOver(newBatch, 1, oldBatch)
	both := []*world.Running{w.Background("handover", "green"), w.Background("handover", "batch-2")}
	w.Expect(!slices.ContainsFunc(both, func(r *world.Running) bool { return r.Wait().Code != 0 }), "both end with 0")
	w.Expect(len(blue.Live())+len(oldBatch.Live()) == 0 && w.Healthy(), "both older groups are empty")
})

// AZRebalance has to stay suspended in the receiver, which must not fail every apply.
var _ = add("handover-of-volumes-in-one-zone", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue")
	blue.Zones = []string{c}
	blue.Grow(c, c, c)
	w.StatefulSet("db", []string{c, c, c}, world.ApartFrom("db"))
	inLineage(w, blue, "general")
	green := inLineage(w, w.Group("green", c), "general")
	green.Want.Suspended["AZRebalance"] = true
	handsOver(green, 3, blue)
	exits(w, 0, "handover", "green")
	w.Expect(len(blue.Live()) == 0 && w.Healthy() && green.Suspended["AZRebalance"], "blue is empty, and green is kept from rebalancing")
})

// Terraform has created a self-managed group once its instances are in service, which is before they join.
var _ = add("handover-to-a-group-that-is-booting", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", abc...)
	webAndDatabase(w)
	blue.Tags["zoneroller/lineage"] = "general"
	w.Settle()
	w.Sleep(time.Second)
	green := w.Group("green")
	green.Tag("zoneroller/lineage", "general")
	green.Limit(0, 6)
	green.Scale(1)
	w.Sleep(w.Timing.React + w.Timing.Pending + time.Second)
	handsOver(green, 3, blue)
	expectWords(w, exits(w, 0, "handover", "green").Stderr, "the first node of asg/green has joined")
	expectHandedOver(w, blue)
})

// midHandover has the service leave the old group with one node, and EKS begin to update the receiver.
func midHandover(w *world.World) (blue, green *world.Group) {
	blue, green = generations(w)
	handsOver(green, 3, blue)
	serve(w)
	exits(w, 1, "handover", "green", "--timeout", "10s")
	awaitSize(w, blue, 1)
	w.Sleep(30 * time.Second)
	green.NodeGroupStatus = "UPDATING"
	return blue, green
}

var _ = add("handover-keeps-the-minimum-down-through-a-hold", embeddedOnly, func(w *world.World) {
	blue, green := midHandover(w)
	w.Sleep(3 * time.Minute)
	w.Expect(len(blue.Live()) == 1, "the old group launches nothing, but has %d instances", len(blue.Live()))
	green.NodeGroupStatus = "ACTIVE"
	awaitSize(w, blue, 0)
})

// Any change to scaling_config sends the size that EKS has stored.
var _ = add("handover-keeps-its-nodes-through-a-stale-size", embeddedOnly, func(w *world.World) {
	_, green := midHandover(w)
	green.Desired = 1
	w.Disturb()
	w.Sleep(4 * time.Minute)
	w.Expect(protectedIn(green) == 2 && w.Healthy(), "the two nodes with pods stay protected")
})
