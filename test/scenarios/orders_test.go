package scenarios

import (
	"strings"
	"time"

	"zoneroller/test/world"
)

// drainingSlowly begins a roll, and returns in the middle of a drain that has more pods to evict.
func drainingSlowly(w *world.World) (*world.Group, *world.Replica) {
	g := w.Group("general", abc...)
	w.Deployment("web", 9, world.StartsIn(2*w.Beat))
	w.MaxUnavailable("web", "1")
	r := w.Begin()
	awaitEviction(w)
	return g, r
}

var _ = add("pause-outlives-a-restart", embeddedOnly, func(w *world.World) {
	g, r := drainingSlowly(w)
	expectWords(w, succeeds(w, "pause", "general"), "paused asg/general")
	w.Holds(w.AWhile())
	r.Crash()
	w.Holds(time.Minute)
	w.Expect(len(w.Cordoned()) == 1 && len(g.Outdated()) == 3 && w.AWS.Launched == 1, "the step stays where it was")
	bothHold(w, "general", "Paused", "zoneroller resume asg/general")
	succeeds(w, "resume", "general")
	w.Finish()
	w.Expect(w.AWS.Launched == 3 && !w.Logged("DrainTimeout") && !w.Logged("Stalled"), "the time of the pause counts against nothing")
})

// The watch would bring the order only after the budget has let the next pod go.
var _ = add("pause-with-a-lagging-watch", embeddedOnly, func(w *world.World) {
	w.WatchLag = 1500 * time.Millisecond // less than a successor takes to start, so that no early try is accepted
	drainingSlowly(w)
	w.Await("the successor is Ready", func() bool { return len(w.Pods("web")) == 9 && w.Healthy() && time.Since(w.Moves[0].At) > w.Beat })
	w.Sleep(w.WatchLag / 2)
	w.Expect(len(w.Moves) == 1, "the roller has yet to hear that it may evict again")
	succeeds(w, "pause", "general")
	w.Holds(time.Minute)
	succeeds(w, "resume", "general")
	w.Finish()
})

var _ = add("abort-undoes-the-step", crashed|embeddedOnly, func(w *world.World) {
	g, r := drainingSlowly(w)
	succeeds(w, "abort", "general")
	w.Clean()
	w.Expect(len(g.Outdated()) == 3 && len(g.Current()) == 0, "the old nodes stay, and the replacement is returned")
	r.Crash()
	w.Holds(w.AWhile())
	w.Expect(w.AWS.Launched == 1 && w.Healthy(), "nothing starts again by itself")
	bothHold(w, "general", "Aborted", "zoneroller resume asg/general")
})

var _ = add("orders-for-all", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_ASG_TAGS"] = "team=platform"
	general, batch := inThreeZones(w, "general"), inThreeZones(w, "batch")
	succeeds(w, "pause", "--all")
	w.Begin()
	later := inThreeZones(w, "later")
	w.Settle()
	later.Release()
	w.Holds(time.Minute)
	w.Expect(w.AWS.Launched == 0, "no group starts, not even one that appeared later")

	succeeds(w, "resume", "general")
	w.Await("general is rolled", func() bool { return len(general.Outdated()) == 0 })
	w.Clean()
	w.Expect(len(batch.Outdated()) == 3 && len(later.Outdated()) == 3, "the others stay paused")

	succeeds(w, "abort", "batch")
	succeeds(w, "resume", "--all")
	w.Finish()
})

var _ = add("resume-lifts-a-halt", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	version := g.Release()
	version.Broken = true
	w.Start()
	w.Says("RollHalted")
	w.Clean()
	bothHold(w, "general", "NeverUsable", "halted", "zoneroller resume asg/general")
	w.Expect(w.Command("plan", "--strict").Code == 3, "a halt fails --strict")

	succeeds(w, "resume", "general")
	w.Await("it halts again", func() bool { return len(linesOf(w, "RollHalted")) == 2 })
	w.Clean()
	w.Holds(time.Minute)
	w.Expect(w.AWS.Launched == 2, "one resume buys one more canary, not %d", w.AWS.Launched-1)

	version.Broken = false // the cause was outside the template
	succeeds(w, "resume", "--all")
	w.Finish()
})

var _ = add("orders-take-names-as-typed", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_APPROVAL"] = "manual"
	for _, name := range []string{"general", "Workers (GPU)", "other"} {
		w.Group(name, a)
	}
	w.Begin()
	w.Sleep(w.AWhile())
	w.Env["ROLLER_ASG"] = ""
	for _, typed := range [][]string{
		{"general", "Workers (GPU)"}, {"general, Workers (GPU),"}, {"asg/general,", "general", " asg/Workers (GPU)\r"},
	} {
		said := succeeds(w, append([]string{"pause"}, typed...)...)
		w.Expect(said == "paused asg/general, asg/Workers (GPU)\n", "%q names the two groups, not %q", typed, said)
		w.Expect(printed(w, "Workers (GPU)", "status").Order == "pause" && printed(w, "other", "status").Order == "", "only they are paused")
		succeeds(w, "resume", "--all")
	}
})

var _ = add("bad-orders-change-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_APPROVAL"] = "manual"
	node := small(w).Instances[0].Node
	w.Begin()
	w.Sleep(w.AWhile())
	// This one has to ask the service, so it writes its question, but no approval.
	stale := w.Command("approve", "general", "--revision", "earlier")
	w.Expect(stale.Code == 2 && stale.Stdout == "", "another revision exits with 2, not %d, and prints no result", stale.Code)
	expectWords(w, stale.Stderr, "not earlier")
	bothHold(w, "general", "NeedsApproval")
	requests := recordRequests(w)
	for _, bad := range []struct {
		args []string
		says string
	}{
		{[]string{"pause", "general", "genral"}, `no group "genral" is on record; there are asg/general`},
		{[]string{"abort", "pool/general"}, "pool/general"},
		{[]string{"status", "genral"}, "genral"},
		{[]string{"approve", "genral"}, "genral"},
		{[]string{"replace", node, "ip-10-9-9-9"}, `no node "ip-10-9-9-9"`},
		{[]string{"replace", "--group", "genral"}, "genral"},
	} {
		result := w.Command(bad.args...)
		w.Expect(result.Code == 2 && result.Stdout == "", "%v exits with 2, not %d, and prints no result", bad.args, result.Code)
		expectWords(w, result.Stderr, bad.says)
	}
	expectNoRequest(w, requests, "write", isWrite)

	w.APIOutage(time.Minute)
	for _, args := range [][]string{{"status"}, {"plan"}, {"pause", "--all"}, {"cleanup"}} {
		result := w.Command(args...)
		w.Expect(result.Code == 1 && result.Stdout == "", "%v exits with 1 while the cluster is out of reach, not %d", args, result.Code)
	}
})

var _ = add("uncordon-while-paused", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("web", 3, world.StartsIn(2*w.Beat))
	w.MaxUnavailable("web", "1")
	w.Settle()
	node := g.Instances[0].Node
	w.Cordon(node, true)
	w.Begin()
	awaitEviction(w)
	succeeds(w, "pause", "general")
	w.Cordon(node, false)
	w.Sleep(w.AWhile())
	w.Expect(len(w.Cordoned()) == 0, "a paused roll cordons nothing")
	w.Says("Intervention", node)
	succeeds(w, "resume", "general")
	w.Finish()
})

var _ = add("cancelling-one-node-of-a-group-order", embeddedOnly, func(w *world.World) {
	node := w.Group("general", a, b).Instances[1].Node
	w.Settle()
	serve(w)
	succeeds(w, "pause", "general")
	succeeds(w, "replace", node)
	succeeds(w, "replace", "--group", "general")
	said := succeeds(w, "replace", node, "--cancel")
	expectWords(w, said, "still replacing "+node, "zoneroller replace --group asg/general --cancel")
	w.Expect(!strings.Contains(said, "no longer"), "it does not say the opposite too: %s", said)
})
