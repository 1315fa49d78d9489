package scenarios

import (
	"time"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

// utc reads a time of the virtual clock, which starts on Saturday, 1 January 2000, at midnight.
func utc(text string) time.Time { return lo.Must(time.Parse("2006-01-02 15:04", text)) }

func sleepUntil(w *world.World, t time.Time) { w.Sleep(time.Until(t)) }

// withWindows has an interval far longer than the promptness asked for, so the roller must wake for the opening.
func withWindows(w *world.World, windows string) {
	w.Env["ROLLER_WINDOWS"], w.Env["ROLLER_INTERVAL"] = windows, "7m"
	w.Limits.Silence = 48 * time.Hour // a closed window needs no remedy
}

func expectOpening(w *world.World, opening time.Time) {
	launched, moves := w.AWS.Launched, len(w.Moves)
	sleepUntil(w, opening.Add(-time.Second))
	w.Expect(w.AWS.Launched == launched && len(w.Moves) == moves, "nothing starts before %s", opening)
	w.Expect(len(w.Leftovers()) == 0, "no guard is held outside the window: %v", w.Leftovers())
	w.Expect(w.Until(time.Minute, func() bool { return w.AWS.Launched > launched }), "a step starts at %s", opening)
}

// Monday's window runs into Tuesday, and the small hours of Monday belong to Sunday's, which does not exist.
var _ = add("window-across-midnight", embeddedOnly, func(w *world.World) {
	withWindows(w, "Mon 23:50-01:00")
	small(w)
	w.Timing.Boot = 6 * time.Minute
	sleepUntil(w, utc("2000-01-03 00:10"))
	w.Begin()
	bothHold(w, "general", "OutsideWindow", "2000-01-03T23:50:00Z")
	expectOpening(w, utc("2000-01-03 23:50"))
	w.Finish()
	w.Expect(time.Now().After(utc("2000-01-04 00:08")) && w.AWS.Launched == 3, "the roll runs through midnight")
})

// In Berlin, 02:00 became 03:00 on 26 March 2000, and 03:00 became 02:00 on 29 October.
var _ = add("window-and-daylight-saving", embeddedOnly, func(w *world.World) {
	withWindows(w, "04:00-05:00 Europe/Berlin")
	g := small(w)
	w.Settle()
	for _, night := range []struct{ from, opens, shown string }{
		{"2000-03-25 23:00", "2000-03-26 02:00", "2000-03-26T04:00:00+02:00"},
		{"2000-10-28 23:00", "2000-10-29 03:00", "2000-10-29T04:00:00+01:00"},
	} {
		sleepUntil(w, utc(night.from))
		g.Release()
		r := w.Start()
		bothHold(w, "general", "OutsideWindow", night.shown)
		expectOpening(w, utc(night.opens))
		w.Finish()
		r.Stop()
	}
})

var _ = add("window-closes-on-a-drain", embeddedOnly|compressed, func(w *world.World) {
	withWindows(w, "00:00-00:01 02:00-03:00")
	g := w.Group("general", abc...)
	w.Deployment("web", 9, world.ExitsIn(time.Second), world.StartsIn(30*time.Second))
	w.MaxUnavailable("web", "1")
	w.Begin()
	sleepUntil(w, utc("2000-01-01 00:01"))
	w.Expect(len(w.Cordoned()) == 1 && len(w.Moves) < 3, "the window closes with pods still to evict")
	w.Clean()
	w.Expect(len(g.Outdated()) == 2 && w.AWS.Launched == 1, "that drain finishes, and no other starts")
	bothHold(w, "general", "OutsideWindow", "2000-01-01T02:00:00Z")
	expectOpening(w, utc("2000-01-01 02:00"))
	w.Finish()
})

var _ = add("window-closes-on-a-launch", embeddedOnly, func(w *world.World) {
	withWindows(w, "00:00-00:01 02:00-03:00")
	g := small(w)
	w.Begin()
	awaitReplacement(w, g)
	w.Holds(time.Hour)
	w.Expect(len(g.Outdated()) == 3 && len(w.Leftovers()) == 0, "no drain starts, and the replacement is returned: %v", w.Leftovers())
	expectOpening(w, utc("2000-01-01 02:00"))
	w.Finish()
})
