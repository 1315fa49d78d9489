package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

var _ = add("plan-writes-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	g := small(w)
	w.Settle()
	requests := recordRequests(w)
	expectWords(w, succeeds(w, "plan"), "asg/general is up to date")
	expectWords(w, succeeds(w, "plan", "--assume-outdated", "--strict"), "3 outdated, 0 blocked", "assumed outdated")
	g.Release()
	expectWords(w, succeeds(w, "plan"), "3 outdated, 0 blocked", "default/db-0", g.Instances[2].Node)
	expectNoRequest(w, requests, "write", isWrite)

	// In mid-roll there is a journal that it could be tempted to advance.
	r := w.Start()
	awaitEviction(w)
	r.Kill()
	w.Sleep(w.AWhile())
	requests = recordRequests(w)
	expectWords(w, succeeds(w, "plan"), "outdated")
	expectNoRequest(w, requests, "write", isWrite)
})

var _ = add("dry-run-writes-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DRY_RUN"], w.Env["ROLLER_LEADER_ELECT"] = "True", "true"
	hook := serveWebhook(w)
	g := small(w)
	requests := recordRequests(w)
	w.Begin()
	w.Sleep(2 * time.Minute)
	for _, i := range g.Instances {
		told := lo.CountBy(w.Log, func(l world.Line) bool {
			return l.Reason == "DryRun" && l.Node == i.Node && strings.Contains(l.Message, i.Zone)
		})
		w.Expect(told == 1, "the launch for %s is reported once, not %d times", i.Node, told)
	}
	expectNoRequest(w, requests, "write, Lease or Event", func(r world.Request) bool {
		return r.Write && r.Action != "POST selfsubjectaccessreviews" // which asks for its rights, and stores nothing
	})
	w.Expect(len(hook.messages()) == 0, "nobody is notified")
})

// The primary is on the node that would otherwise go first, and one node has nothing stateful.
var _ = add("plan-predicts-the-roll", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_DELETE_LOCAL_DATA"] = "true"
	g := w.Group("general", c, a, b, b, a)
	webAndDatabase(w)
	w.Disk("ledger", a)
	w.Deployment("primary", 1, world.Claim("ledger"), world.Label("zoneroller/role", "primary"))
	w.Deployment("cache", 2, world.EmptyDir("scratch"))
	w.Settle()
	g.Release()
	plan := printed(w, "general", "plan")

	var order []string
	w.OnTermination(func(i *account.Instance, _ account.Actor) { order = append(order, i.Node) })
	w.Start()
	w.Finish()

	planned := lo.Map(plan.Nodes, func(n printedNode, _ int) string { return n.Node })
	w.Expect(len(order) == 5 && slices.Equal(order, planned), "the nodes go in the order %v, not %v", planned, order)
	for turn, n := range plan.Nodes {
		w.Expect(n.LaunchZone == g.Current()[turn].Zone, "launch %d is in %s", turn+1, n.LaunchZone)
		var restarts []string
		var discards []printedDiscard
		for _, m := range w.Moves {
			switch app := m.Pod.Labels["app"]; {
			case m.Pod.Spec.NodeName != n.Node:
			case app == "db" || app == "primary":
				restarts = append(restarts, "default/"+m.Pod.Name)
			case app == "cache":
				discards = append(discards, printedDiscard{"default", m.Pod.Name, "scratch"})
			}
		}
		w.Expect(lo.ElementsMatch(n.Restarts, restarts), "%s restarts %v, not %v", n.Node, n.Restarts, restarts)
		w.Expect(lo.ElementsMatch(n.Discarded, discards), "%s discards %v, not %v", n.Node, n.Discarded, discards)
	}
})

var _ = add("plan-predicts-a-blocker", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Deployment("cache", 1, world.EmptyDir("scratch"))
	w.Settle()
	node := w.Pods("cache")[0].Spec.NodeName
	succeeds(w, "plan", "--strict") // nothing is outdated yet
	strict := w.Command("plan", "--strict", "--assume-outdated")
	w.Expect(strict.Code == 3, "a blocker makes --strict exit with 3, not %d", strict.Code)
	expectWords(w, strict.Stdout, node+" is blocked", "scratch", "fix:")

	g.Release()
	foretold := printed(w, "general", "plan").node(node)
	w.Expect(foretold.State == "blocked" && foretold.Reason.Code == "LocalData" && foretold.LaunchZone == "", "the plan has %s blocked: %+v", node, foretold)
	w.Start()
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 })
	w.Clean()
	w.Sleep(w.AWhile())
	got := printed(w, "general", "status")
	w.Expect(got.State == "blocked" && got.node(node).Reason == foretold.Reason, "the roll ends as foretold, not with %+v", got)
	w.Expect(g.Outdated()[0].Node == node && w.AWS.Launched == 2, "only the other nodes get a replacement")
})

var _ = add("plan-names-the-maximum", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.Max = 3
	w.Settle()
	g.Release()
	why := printed(w, "general", "plan").Nodes[0].Reason
	w.Expect(why.Code == "AtMaximum" && strings.Contains(why.Remedy, "ROLLER_CAN_INCREASE_MAX"), "the plan names the limit to raise: %+v", why)
	w.Expect(w.Command("plan", "--strict").Code == 3, "--strict fails")
	r := w.Start()
	w.Says("AtMaximum")
	w.Holds(w.AWhile())
	r.Stop()

	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	succeeds(w, "plan", "--strict")
	r.Start()
	w.Finish()
})

var _ = add("plan-warns-of-downtime-and-shut-budgets", embeddedOnly, func(w *world.World) {
	small(w)
	w.Deployment("solo", 1, evictedFirst)
	w.Operated("gateway", []string{a})
	w.MinAvailable("gateway", "1")
	w.Settle()
	plan := printed(w, "general", "plan", "--assume-outdated")
	warned := func(app, code string) bool {
		return slices.ContainsFunc(plan.node(w.Pods(app)[0].Spec.NodeName).Findings, func(r printedReason) bool {
			return r.Code == code && strings.Contains(r.Message, app)
		})
	}
	w.Expect(warned("solo", "Downtime") && warned("gateway", "BudgetNeverOpen"), "both hazards are named on their nodes")
	w.Expect(!warned("web", "Downtime") && !warned("db", "Downtime") && !warned("db", "BudgetNeverOpen"), "replicated workloads get no warning")
	expectWords(w, succeeds(w, "plan", "--assume-outdated"), "solo has one replica", "gateway-min allows no eviction")
})

var _ = add("plan-takes-groups-as-typed", embeddedOnly, func(w *world.World) {
	inThreeZones(w, "general")
	inThreeZones(w, "batch")
	w.Group("other", a).Tags["team"] = "data"
	w.Settle()
	w.Env["ROLLER_ASG"] = ""
	want := succeeds(w, "plan", "--assume-outdated", "--asg", "batch,general")
	expectWords(w, want, "asg/general", "asg/batch")
	w.Expect(!strings.Contains(want, "asg/other"), "no other group is planned")
	for _, typed := range [][]string{{"--asg", " general, batch,general,\r\n"}, {"--asg", "general", "--asg", "batch"}, {"--asg-tags", "team=platform"}} {
		w.Expect(succeeds(w, append([]string{"plan", "--assume-outdated"}, typed...)...) == want, "%q gives the same plan", typed)
	}
	missing := w.Command("plan", "--asg", "general,genral")
	w.Expect(missing.Code == 1, "a group that does not exist fails the plan, with 1 and not %d", missing.Code)
	expectWords(w, missing.Stdout, "asg/general is up to date", "genral")
})
