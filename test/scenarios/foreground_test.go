package scenarios

import (
	"github.com/samber/lo"

	"zoneroller/test/world"
)

var _ = add("roll-delivers-its-last-notification", embeddedOnly, func(w *world.World) {
	hook := serveWebhook(w)
	g := small(w)
	w.Settle()
	g.Release()
	succeeds(w, "roll")
	expectWords(w, lo.LastOrEmpty(hook.messages()), "asg/general is up to date")
	w.Expect(len(w.Leftovers()) == 0, "nothing is left when it exits: %v", w.Leftovers())
})

var _ = add("roll-outlasts-a-short-lack-of-capacity", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	w.Settle()
	g.Release()
	w.AWS.NoCapacity[c] = true
	lasting := w.Command("roll")
	w.Expect(lasting.Code == 3 && len(w.Leftovers()) == 0, "a lasting lack ends it with 3, not %d, and with nothing left: %v", lasting.Code, w.Leftovers())
	expectWords(w, lasting.Stderr, "InsufficientInstanceCapacity")

	w.After(10*w.Beat, func() { w.AWS.NoCapacity[c] = false })
	succeeds(w, "roll")
	w.Expect(w.Rolled(), "a short one does not")
})

var _ = add("roll-continues-after-a-kill", everywhere, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.Release()
	first := w.Background("roll")
	awaitEviction(w)
	first.Kill()
	succeeds(w, "roll")
	w.Expect(w.Rolled() && w.Healthy() && w.AWS.Launched == 3 && len(w.Leftovers()) == 0, "it ends the roll with one launch a node: %v", w.Leftovers())
})

var _ = add("roll-without-kubernetes", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_KUBERNETES"] = "false"
	g := w.Group("general", a, b)
	w.Settle()
	g.Release()
	succeeds(w, "roll")
	w.Expect(w.Rolled(), "the roll is over")
	w.Clean()
})
