package window

import (
	"time"

	"github.com/samber/lo"
)

// Shortest is what a launch, a boot and the start of a drain usually take.
const Shortest = 5 * time.Minute

// Overrun records that a window closed on an instance that was still booting. It is stored in the journal.
type Overrun struct {
	// Had is how long the instance had been booting.
	Had time.Duration `json:"had"`
	// At is when the window closed.
	At time.Time `json:"at"`
}

// NextLasting is NextOpening among the stretches that stay open for some time in all, however many windows make one up.
// It is false if there is none.
func (s Set) NextLasting(t time.Time, least time.Duration) (time.Time, bool) {
	// Windows open and close on the minute, and each comes again within a week, or two where a clock change skips it.
	from, end := t.Add(-least).Truncate(time.Minute), t.Add(2*week)
	for from = s.NextOpening(from); from.Before(end); {
		closes := from
		for s.Open(closes) && (closes.Sub(from) < least || !closes.After(t)) {
			closes = closes.Add(time.Minute)
		}
		if closes.Sub(from) >= least && closes.After(t) {
			return lo.Latest(t, from), true
		}
		from = s.NextOpening(closes)
	}
	return time.Time{}, false
}
