package scenarios

import (
	"regexp"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

var _ = add("terminations-denied", embeddedOnly, func(w *world.World) {
	g := small(w)
	r := w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 })
	lift := w.DenyAWS("autoscaling:" + terminateCall)
	awaitAdvice(w, "CallFailed", terminateCall)
	w.Sleep(w.AWhile())
	for range 20 {
		w.Sleep(1700 * time.Millisecond)
		shown := printed(w, "general", "status")
		failing := lo.SomeBy(shown.Nodes, func(n printedNode) bool { return n.Reason.Code == "CallFailed" })
		w.Expect(failing || shown.Reason.Code == "CallFailed", "status shows the failure every time")
		w.Expect(!lo.SomeBy(shown.Nodes, func(n printedNode) bool { return n.Reason.Code == "Terminating" }),
			"status does not say that the instance is being terminated")
		w.Expect(shown.SecondsLeft == nil, "status promises no end while the roll is stuck")
	}
	_, metrics := r.Get("/metrics")
	w.Expect(regexp.MustCompile(`(?m)^zoneroller_.*reason="CallFailed".* [1-9]`).MatchString(metrics), "a metric shows the failure")
	lift()
	w.Finish()
})
