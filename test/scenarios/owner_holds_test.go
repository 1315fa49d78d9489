package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// eventsOn returns the Events that `kubectl describe` shows for a workload, to someone with only the rights of its namespace.
func eventsOn(w *world.World, workload kube.Object) []*core.Event {
	return kube.Events.Where(w, func(e *core.Event) bool {
		return e.Namespace == workload.GetNamespace() && e.InvolvedObject.UID == workload.GetUID()
	})
}

func expectTold(w *world.World, deployment string, words ...string) {
	told := lo.Map(eventsOn(w, kube.Deployments.Get(w, world.Namespace, deployment)), func(e *core.Event, _ int) string { return e.Message })
	w.Expect(slices.ContainsFunc(told, func(message string) bool {
		return lo.EveryBy(words, func(word string) bool { return strings.Contains(message, word) })
	}), "an Event on %s has %q, but they are %q", deployment, words, told)
}

func movedAt(w *world.World, app string) time.Time {
	move, _ := lo.Find(w.Moves, func(m world.Move) bool { return m.Pod.Labels["app"] == app })
	return move.At
}

// The judge sees to it that no pod moves before its time.
var _ = add("owner-hold", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	ends := time.Now().Add(40 * w.Beat).Truncate(time.Second)
	w.Deployment("billing", 1, inZone(a), world.Annotation(world.HoldUntil, ends.Format(time.RFC3339)))
	w.Deployment("web", 1, inZone(b))
	w.Begin()
	sleepUntil(w, ends.Add(-time.Second))
	w.Expect(w.AWS.Launched == 1 && len(g.Outdated()) == 1, "the other node is replaced, and nothing is launched for the held one")
	w.Finish()
	expectLaunchCount(w, 2)
})

var _ = add("misspelt-holds", embeddedOnly, func(w *world.World) {
	w.Group("general", a, b)
	w.Deployment("reports", 1, inZone(a), world.Annotation("zoneroller/window", "22:00-23:00"))
	w.Deployment("billing", 1, inZone(b))
	w.AnnotateNamespace("Zoneroller/hold_until", "2000-01-05")
	w.Begin()
	w.Holds(10 * time.Minute)
	expectTold(w, "billing", `"Zoneroller/hold_until"`, world.HoldUntil)
	kube.Namespaces.Edit(w, kube.Namespaces.Named(w, world.Namespace), func(n *core.Namespace) { n.Annotations = nil })
	w.Await("the other node is replaced", func() bool { return w.MovesOf("billing") == 1 })
	w.Expect(w.MovesOf("reports") == 0, "the pod's own slip still holds it")
	expectWords(w, succeeds(w, "status"), `"zoneroller/window"`)
})

// One pod follows its namespace, one has an earlier window of its own, and one a later hold as well.
var _ = add("windows-of-a-namespace-and-its-pods", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.AnnotateNamespace(world.Windows, "01:00-02:00")
	w.Deployment("early", 1, inZone(a), world.Annotation(world.Windows, "Sat 01:20-01:50 Europe/Berlin"))
	w.Deployment("plain", 1, inZone(b))
	w.Deployment("late", 1, inZone(c), world.Annotation(world.HoldUntil, "2000-01-01T01:30:00Z"))
	w.Begin()
	node, pod := g.Instances[1].Node, w.Pods("plain")[0]
	w.Holds(15 * time.Minute)
	for _, command := range []string{"plan", "status"} {
		shown := printed(w, g.Name, command)
		why := shown.node(node).Reason
		w.Expect(shown.State == "waiting" && why.Code == "OwnerHold" && why.Remedy != "", "%s shows a group that waits for its owners: %+v", command, shown)
	}
	w.Expect(w.AWS.Launched == 0 && len(w.Leftovers()) == 0, "nothing is launched or marked: %v", w.Leftovers())
	expectTold(w, "plain", node, world.Windows)
	w.Finish()
	for app, opens := range map[string]string{"early": "00:20", "plain": "01:00", "late": "01:30"} {
		after := movedAt(w, app).Sub(utc("2000-01-01 " + opens))
		w.Expect(after > 0 && after < 5*time.Minute, "%s moves within a boot of %s, not after %s", app, opens, after)
	}
	expectTold(w, "plain", pod.Name, "general:2")
})

// The roller is away for most of the week, which changes nothing about when the nodes became outdated.
var _ = add("holds-end-at-the-cap", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("day", 1, inZone(a), world.Annotation(world.Windows, "00:00-12:00"))
	w.Deployment("night", 1, inZone(a), world.Annotation(world.Windows, "20:00-23:00"))
	w.Deployment("vague", 1, inZone(b), world.Annotation(world.HoldUntil, "after the sale"))
	w.Deployment("never", 1, inZone(c), world.Annotation(world.HoldUntil, "2099-01-01"))
	w.Settle()
	w.Sleep(30 * aDay) // the age of a node is not what counts
	r, capped := w.Begin(), time.Now().Add(7*aDay)
	w.Holds(15 * time.Minute)
	why := printed(w, g.Name, "status").node(g.Instances[0].Node).Reason
	expectWords(w, why.Code+why.Message, "OwnerHold", w.Pods("day")[0].Name, w.Pods("night")[0].Name)
	expectTold(w, "vague", world.HoldUntil, "after the sale")
	r.Stop()
	sleepUntil(w, capped.Add(-15*time.Minute))
	r.Start()
	w.Holds(14 * time.Minute)
	expectLaunchCount(w, 0)
	w.Finish()
	w.Expect(time.Since(capped) < time.Hour, "the nodes go at the cap")
})

// The node boots for longer than the window has left.
var _ = add("owners-window-closes-on-a-launch", embeddedOnly, func(w *world.World) {
	w.Timing.Boot = 8 * time.Minute
	w.Group("general", a)
	w.Deployment("reports", 1, world.Annotation(world.Windows, "00:00-00:06"))
	w.Begin()
	w.Holds(30 * time.Minute)
	w.Expect(len(w.Leftovers()) == 0, "nothing stays borrowed or marked for the next day: %v", w.Leftovers())
	expectLaunchCount(w, 1)
})

var _ = add("moves-are-told-and-recorded-within-bounds", embeddedOnly, func(w *world.World) {
	const pods = 150
	w.Group("general", abc...)
	w.Deployment("swarm", pods, world.CPU("10m"))
	w.StatefulSet("db", abc)
	w.Begin()
	w.Finish()
	events := kube.Events.Where(w, func(e *core.Event) bool { return e.Namespace == world.Namespace })
	w.Expect(len(events) <= pods/3, "the namespace gets a few Events, not %d", len(events))
	expectTold(w, "swarm", "general:2")
	told := lo.Map(eventsOn(w, kube.StatefulSets.Get(w, world.Namespace, "db")), func(e *core.Event, _ int) string { return e.Message })
	expectWords(w, strings.Join(told, "\n"), "db-0", "db-1", "db-2")
	moved := lo.FilterMap(historyEntries(w), func(e printedEntry, _ int) (string, bool) { return e.Workload, e.Event == "WorkloadMoved" })
	w.Expect(lo.ElementsMatch(moved, []string{"Deployment/swarm", "StatefulSet/db"}), "the history has each moved workload once, not %q", moved)
})

type printedEntry struct{ Event, Node, Workload, By, Message string }

func historyEntries(w *world.World) []printedEntry {
	w.Sleep(time.Minute)
	var shown struct{ Entries []printedEntry }
	err := json.Unmarshal([]byte(succeeds(w, "history", "-o", "json")), &shown)
	w.Expect(err == nil, "the history is JSON: %v", err)
	return shown.Entries
}
