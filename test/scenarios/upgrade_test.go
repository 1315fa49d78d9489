package scenarios

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// upgrade is a roll of two nodes that release 0.1.0 began, and was killed in.
type upgrade struct {
	// name is that of its recording, its journal and its marks.
	name string
	// shape sets the world up as it was for the recording. The group has no nodes yet.
	shape func(*world.World, *world.Group)
	// held means that the roll is to stand still until someone resumes it.
	held bool
	// launches is the most that the two releases may launch between them, and stay how many old nodes are to be left.
	launches, stay int
}

// unwell keeps pods from starting on the new nodes.
func unwell(w *world.World, _ *world.Group) {
	w.Stuck = func(p *core.Pod) bool {
		i := w.AWS.Instance(p.Spec.NodeName)
		return i != nil && !i.Founding && kube.Workload(p)
	}
}

var upgrades = []upgrade{
	{name: "launching-unsent", launches: 2},
	{name: "launching-unanswered", launches: 2},
	{name: "launching-booting", launches: 2},
	{name: "launching-raise", launches: 2, shape: func(_ *world.World, g *world.Group) { g.Zones, g.MixesSpot = []string{a}, true }},
	{name: "draining", launches: 2},
	{name: "detaching", launches: 2},
	{name: "terminating-unsent", launches: 2},
	{name: "terminating", launches: 2},
	{name: "recovering", launches: 2},
	{name: "halted", launches: 3, held: true, shape: unwell}, // the halt gives an unused replacement back
	{name: "paused", launches: 2, held: true},
	{name: "approved", launches: 2, shape: func(w *world.World, _ *world.Group) { w.Env["ROLLER_APPROVAL"] = "manual" }},
	{name: "replace-order", launches: 1, stay: 1, shape: func(_ *world.World, g *world.Group) { g.Version = "1" }},
	{name: "spare", launches: 1, stay: 2, shape: func(w *world.World, g *world.Group) {
		w.After(6*time.Second, func() { g.Version = "1" })
	}},
	{name: "recalled-loan", launches: 2, shape: func(w *world.World, g *world.Group) {
		w.Timing.Boot = 20 * time.Second
		w.After(8*time.Second, g.ResetDesired)
	}},
	{name: "raised-maximum", launches: 2, shape: func(w *world.World, _ *world.Group) { w.Env["ROLLER_CAN_INCREASE_MAX"] = "true" }},
	{name: "tags", launches: 2, shape: func(w *world.World, _ *world.Group) { w.Env["ROLLER_KUBERNETES"] = "false" }},
}

// stage builds the world as it was when the old release started, five seconds in.
func (u upgrade) stage(w *world.World) *world.Group {
	start := time.Now().Add(5 * time.Second)
	g := w.Group("general")
	g.Zones = []string{a, b}
	if u.shape != nil {
		u.shape(w, g)
	}
	zones := []string{g.Zones[0], g.Zones[len(g.Zones)-1]}
	g.Grow(zones...)
	if w.Env["ROLLER_CAN_INCREASE_MAX"] == "true" {
		g.Max = g.Desired
	}
	if w.Env["ROLLER_KUBERNETES"] != "false" {
		w.Deployment("web", 2, world.StartsIn(3*time.Second))
		w.StatefulSet("db", zones, world.StartsIn(3*time.Second), world.ApartFrom("db"))
		w.MaxUnavailable("db", "1")
	}
	w.Settle()
	sleepUntil(w, start)
	g.Release()
	return g
}

func (u upgrade) play(w *world.World) {
	old := u.stage(w).Live()
	replay(w, u.name)
	w.Start()
	if u.held {
		w.Sleep(time.Minute)
		w.Expect(!slices.ContainsFunc(w.Moves, func(m world.Move) bool { return kube.Ready(m.Pod) }), "only a hurt pod is evicted")
		w.Expect(w.AWS.Launched <= 2 && !w.Rolled(), "the roll stands still")
		w.Stuck = nil
		w.Await("the workloads are Ready", w.Healthy)
		succeeds(w, "resume", "general")
	}
	w.Finish()
	w.Expect(stillLive(old) == u.stay, "%d of the old nodes stay, not %d", u.stay, stillLive(old))
	w.Expect(w.AWS.Launched <= u.launches, "%d instances are launched at most, not %d", u.launches, w.AWS.Launched)
	w.Expect(w.MovesOf("db") <= 2, "no member moves twice")
	w.Expect(!w.Logged("JournalLost") && !w.Logged("BadMarks") && !w.Logged("BadOrder"), "all that was stored is understood")
	w.Expect(u.held || len(linesOf(w, "RollHalted")) == 0, "no revision halts")
}

var _ = lo.Map(upgrades, func(u upgrade, _ int) scenario { return add("upgrade-"+u.name, embeddedOnly|compressed, u.play) })
