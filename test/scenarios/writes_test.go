package scenarios

import (
	"time"

	"zoneroller/test/world"
)

func expectNoWrite(w *world.World, d time.Duration, while string) {
	before := w.Writes
	w.Sleep(d)
	w.Expect(w.Writes == before, "nothing is written %s, but there were %d writes in %s", while, w.Writes-before, d)
}

var _ = add("waiting-writes-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := w.Group("general", a)
	g.Max = 1
	w.Deployment("web", 2, world.StartsIn(time.Minute))
	w.MaxUnavailable("web", "1")
	w.Begin()
	awaitReplacement(w, g)
	w.Sleep(w.Timing.Pending + 10*time.Second)
	expectNoWrite(w, 40*time.Second, "while the replacement boots")
	awaitEviction(w)
	w.Sleep(10 * time.Second)
	expectNoWrite(w, 40*time.Second, "while the budget is spent")
	w.Finish()
	expectNoWrite(w, time.Minute, "after the roll")
})

// The roller dies before it hears of each launch, and finds the instance on its return.
var _ = add("unanswered-launch-counts-once", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := small(w)
	g.Max = 3
	r := w.Begin()
	heard := 0
	w.OnWrite(func(request world.Request) {
		w.Expect(g.Max <= 4, "the maximum is raised by one, not to %d", g.Max)
		if request.Action == "LaunchInstances" && w.AWS.Launched > heard {
			heard = w.AWS.Launched
			r.Crash()
		}
	})
	eachNodeOnce(w, g)
})

// No launch gets an answer for a minute, so every pass finds the same.
var _ = add("unanswered-launch-repatches-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := small(w)
	g.Max = 3
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "LaunchInstances" {
			return world.ReplyLost
		}
		return world.Delivered
	}
	w.Begin()
	awaitReplacement(w, g)
	w.Sleep(w.AWhile())
	requests := 0
	w.OnWrite(func(r world.Request) {
		if r.Action == "PATCH nodes" {
			requests++
		}
	})
	w.Sleep(time.Minute)
	w.Expect(requests == 0 && g.Max == 4, "no node is patched and the maximum is 4, but there were %d patches and it is %d", requests, g.Max)
	w.Intercept, w.Timing.Boot = nil, 2*time.Second
	eachNodeOnce(w, g)
})

// A line may be repeated after a kill, but is never lost.
var _ = add("every-transition-is-logged", embeddedOnly|crashed, func(w *world.World) {
	lopsided(w)
	w.Begin()
	w.Finish()
	for _, event := range []string{
		"RollStarted", "StepStarted", "Usable", "Cordoned", "Drained", "Terminating", "Replaced", "Recovered", "RollFinished",
	} {
		w.Expect(len(linesOf(w, event)) > 0, "the log has the event %s", event)
	}
})
