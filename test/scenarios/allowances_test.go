package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const ticket = "ticket 4711"

func allowNodes(w *world.World, instances ...*account.Instance) string {
	nodes := lo.Map(instances, func(i *account.Instance, _ int) string { return i.Node })
	return succeeds(w, slices.Concat([]string{"allow", "--reason", ticket}, nodes)...)
}

var _ = add("allow", embeddedOnly|crashed, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("ledger", 1, world.Annotation(world.DoNotDisrupt, "true"))
	w.Begin()
	w.Holds(4 * w.Beat)
	allowNodes(w, g.Instances[0])
	w.Finish()
	expectMovesOf(w, "ledger", 1)
})

// One node has all that needs consent. Another has the same wish, and is not named.
var _ = add("allow-sets-aside-all-that-needs-consent", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	named, other := g.Instances[0], g.Instances[1]
	w.Deployment("ledger", 1, inZone(a), world.Annotation(world.DoNotDisrupt, "true"))
	w.Deployment("vault", 1, inZone(a), world.Annotation(safeToEvict, "false"))
	w.Deployment("billing", 1, inZone(a), world.Annotation(world.HoldUntil, "2000-01-05"))
	w.Deployment("cache", 1, inZone(a), world.EmptyDir("data"))
	w.Job("build", 10*aDay, inZone(a), world.Annotation(safeToEvict, "on-completion"))
	w.BarePod("debug", inZone(a))
	w.DiskAt("files", core.LabelHostname, named.Node)
	w.StatefulSet("db", []string{a, b})
	w.Deployment("archive", 1, inZone(b), world.Annotation(world.DoNotDisrupt, "true"))
	w.Settle()
	w.Sick = func(p *core.Pod) bool { return p.Name == "db-1" }
	w.Want("db", 1)
	w.Want("debug", 0)
	w.Begin()
	w.Holds(w.AWhile())
	lost := []string{"ledger", "vault", "billing", "cache", "build", "debug", "files"}
	expectWords(w, allowNodes(w, named), append(lost, "db")...)
	awaitGone(w, named)
	w.Holds(w.AWhile())
	w.Expect(other.Alive() && w.MovesOf("archive") == 0, "the consent is for that instance alone")
	entries := historyEntries(w)
	for _, what := range lost {
		w.Expect(slices.ContainsFunc(entries, func(e printedEntry) bool {
			return e.Event == "Discarded" && e.By != "" && strings.Contains(e.Message, ticket) && strings.Contains(e.Workload+e.Message, what)
		}), "the history says who gave up %s, and why: %+v", what, entries)
	}

	// The replacement has the same pods, and no consent.
	moves := len(w.Moves)
	g.Release()
	w.Holds(w.AWhile())
	w.Expect(len(w.Moves) == moves && len(g.Outdated()) == 2, "the next revision needs consent of its own")
})

// Every node is allowed. The members still take turns, as the judge sees to.
var _ = add("allow-covers-no-budget-and-no-missing-destination", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "100%"
	g := w.Group("general", a, b, c)
	old := slices.Clone(g.Instances)
	w.StatefulSet("db", abc, world.StartsIn(30*time.Second))
	w.StatefulSet("vault", []string{a})
	w.MaxUnavailable("vault", "0")
	w.EditNode(old[1].Node, func(n *core.Node) { n.Labels["licence"] = "yes" })
	w.Deployment("licensed", 1, world.NodeAffinity("licence", "yes"))
	w.Begin()
	w.Sleep(time.Minute)
	allowNodes(w, old...)
	awaitGone(w, old[2])
	w.Sleep(2 * w.AWhile())
	shown := printed(w, g.Name, "status")
	w.Expect(shown.node(old[0].Node).Reason.Code == "BudgetNeverOpen" && shown.node(old[1].Node).Reason.Code == "NoDestination",
		"both nodes stay blocked: %+v", shown.Nodes)
	w.Expect(w.MovesOf("vault")+w.MovesOf("licensed") == 0, "their pods stay")
	w.MaxUnavailable("vault", "1")
	scaleDeployment(w, "licensed", 0)
	w.Finish()
})
