package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func expectSeries(w *world.World, r *world.Replica, series ...string) {
	_, body := r.Get("/metrics")
	for _, s := range series {
		w.Expect(strings.Contains(body, "\nzoneroller_"+s+"\n"), "the metrics have %s", s)
	}
	w.Expect(!strings.Contains(body, "ec2.internal") && !strings.Contains(body, "db-0"), "no label names a node or a pod")
}

func expectProbes(w *world.World, r *world.Replica, readyz int) {
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": readyz} {
		got, _ := r.Get(path)
		w.Expect(got == want, "%s of %s answers %d, not %d", path, r.Name, want, got)
	}
}

var _ = add("metrics-follow-the-roll", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.BarePod("manual")
	r := w.Begin()
	const group = `group="asg/general"`
	awaitEviction(w)
	expectSeries(w, r, "leader 1", "group_rolling{"+group+"} 1")

	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 })
	w.Clean()
	zone := g.Outdated()[0].Zone
	expectSeries(w, r, "group_rolling{"+group+"} 0", "nodes_replaced_total{"+group+"} 2",
		"blocked_nodes{"+group+`,reason="NoController"} 1`,
		fmt.Sprintf(`nodes{%s,state="blocked",zone=%q} 1`, group, zone),
		fmt.Sprintf(`nodes{%s,state="current",zone=%q} 0`, group, zone),
		fmt.Sprintf(`evictions_total{%s,result="accepted"} %d`, group, len(w.Moves)),
		"step_phase_duration_seconds_count{"+group+`,phase="draining"} 2`,
		`api_calls_total{api="aws",operation="LaunchInstances"} 2`)

	succeeds(w, "pause", "general")
	w.Sleep(w.AWhile())
	expectSeries(w, r, "group_held{"+group+`,reason="Paused"} 1`)
})

// A restart cures no outage, so none may fail the liveness probe.
var _ = add("probes", embeddedOnly|compressed, func(w *world.World) {
	w.Env["ROLLER_INTERVAL"] = "1m"
	small(w)
	w.Settle()
	w.APIOutage(time.Minute)
	r := w.Start()
	w.Sleep(w.AWhile())
	expectProbes(w, r, http.StatusServiceUnavailable)
	w.Sleep(3 * time.Minute)
	expectProbes(w, r, http.StatusOK)
	w.AWS.Allowed = []string{}
	w.Sleep(time.Hour)
	expectProbes(w, r, http.StatusOK)
})

var _ = add("standby-is-ready", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	small(w)
	first := w.Start()
	w.Sleep(w.AWhile())
	second := w.Start()
	w.Sleep(w.AWhile())
	expectProbes(w, second, http.StatusOK)
	expectSeries(w, first, "leader 1")
	expectSeries(w, second, "leader 0")
	first.Stop()
	w.Sleep(w.AWhile())
	expectSeries(w, second, "leader 1")
})

var _ = add("one-line-and-one-event-per-transition", embeddedOnly, func(w *world.World) {
	old := slices.Clone(small(w).Instances)
	requests := recordRequests(w)
	w.Begin()
	w.Finish()
	w.Sleep(w.AWhile())
	once := func(event, node string) {
		lines := lo.CountBy(linesOf(w, event), func(l world.Line) bool { return l.Node == node && l.Group == "asg/general" })
		events := kube.Events.Where(w, func(e *core.Event) bool {
			return e.Reason == event && (node == "" || e.InvolvedObject.Kind == "Node" && e.InvolvedObject.Name == node)
		})
		// An Event is named after its nanosecond, which on virtual time these share with Terminating.
		stored := event == "Replaced" || event == "Recovered" || len(events) == 1 && events[0].Count == 1
		w.Expect(lines == 1 && stored, "%s %s has one line and one Event, not %d and %d", event, node, lines, len(events))
	}
	once("RollStarted", "")
	once("RollFinished", "")
	for _, i := range old {
		for _, event := range []string{"StepStarted", "Cordoned", "Drained", "Terminating", "Replaced", "Recovered"} {
			once(event, i.Node)
		}
	}
	sent := lo.CountBy(*requests, func(r world.Request) bool { return strings.HasSuffix(r.Action, " events") })
	told := len(w.Log) - len(linesOf(w, "")) - len(linesOf(w, "Waiting")) // the soak is logged, and is no transition
	w.Expect(sent == told+len(w.Moves), "an Event is sent for each of the %d transitions and %d evictions, not %d in all", told, len(w.Moves), sent)
	repeated := lo.FindDuplicatesBy(w.Log, func(l world.Line) string { return l.Message })
	w.Expect(len(repeated) == 0, "no line is repeated: %v", repeated)
	w.Expect(lo.EveryBy(w.Log, func(l world.Line) bool { return l.Level == "info" }), "a plain roll logs no warning")
})

var _ = add("idle-costs-the-same-at-any-size", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	w.Finish()
	idle := func() int {
		w.Sleep(2 * time.Minute)
		requests, lines := recordRequests(w), len(w.Log)
		w.Sleep(2 * time.Minute) // shorter than the life of a watch
		expectNoRequest(w, requests, "write", isWrite)
		w.Expect(len(w.Log) == lines, "nothing is logged")
		byAPI := lo.CountValuesBy(*requests, func(r world.Request) bool { return r.AWS })
		w.Expect(byAPI[false] <= 15, "Kubernetes is asked only to renew the 15 watches, not %d times", byAPI[false])
		return byAPI[true]
	}
	few := idle()
	g.Grow(slices.Repeat(abc, 20)...)
	many := idle()
	w.Expect(few > 0 && many <= few+few/10, "63 nodes cost no more AWS requests than 3: %d against %d", many, few)
})

// Each zone has an app that fails after four minutes on the new revision. Something ends the first soak early.
func soakCutShort(cut func(*world.World, *world.Group)) func(*world.World) {
	return func(w *world.World) {
		g := w.Group("general", abc...)
		for _, zone := range abc {
			w.Deployment("app-"+zone, 1, world.NodeAffinity(core.LabelTopologyZone, zone))
		}
		w.Settle()
		bad := g.Runs(g.Release())
		for _, zone := range abc {
			w.Fails("app-"+zone, world.Failure{Up: 4 * time.Minute}, bad)
		}
		w.Start()
		w.Says("Soaking", "first pods")
		cut(w, g)
		w.Says("RollHalted")
		w.Sleep(30 * time.Minute)
		w.Expect(len(g.Outdated()) == 3 && w.Healthy(), "no good node is lost: %d are left, and %v are down", len(g.Outdated()), w.Missing())
	}
}

var (
	_ = add("soak-begins-anew-after-an-abort", embeddedOnly, soakCutShort(func(w *world.World, _ *world.Group) {
		succeeds(w, "abort", "general")
		w.Sleep(20 * time.Minute)
		succeeds(w, "resume", "general")
	}))
	_ = add("soak-begins-anew-after-a-spot-loss", embeddedOnly, soakCutShort(func(w *world.World, g *world.Group) { w.Lose(g.Current()[0]) }))
)

// The old node is then the last in the zone of a volume, which must not get the new one returned unjudged.
var _ = add("canary-node-fails-under-a-member", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.NodesFail(g.Release(), 3*time.Minute)
	w.Start()
	w.Says("RollHalted", "NotReady")
	w.Await("the pods are back", w.Healthy)
	w.Clean()
	w.Expect(len(g.Outdated()) == 3, "no good node is lost")
})
