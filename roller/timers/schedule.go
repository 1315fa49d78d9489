// Package timers says when the loop makes a pass, reads the groups, and tries a failed call again.
package timers

import (
	"context"
	"time"
)

// Signal coalesces any number of wake-ups into one.
type Signal chan struct{}

// NewSignal returns a signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Schedule says when the next pass begins.
type Schedule struct {
	// Rest is the least pause, during which events pile up into one pass.
	Rest time.Duration
	// At is when it begins if nothing happens. The zero time means right after the rest.
	At time.Time
	// Watchful means that a change in the cluster begins it sooner.
	Watchful bool
}

// RestAfter keeps planning to a third of one core, however busy the cluster.
func RestAfter(planning time.Duration) time.Duration { return max(2*planning, 10*time.Millisecond) }

// NoLaterThan brings the pass forward. It ignores the zero time.
func (s *Schedule) NoLaterThan(t time.Time) {
	if !t.IsZero() && t.Before(s.At) {
		s.At = t
	}
}

// Sleep returns when the pass is due. Prompted wakes any sleeper, and changed a watchful one.
func (s *Schedule) Sleep(ctx context.Context, changed, prompted Signal) {
	select {
	case <-ctx.Done():
	case <-time.After(s.Rest):
	}
	wakes := changed
	if !s.Watchful {
		wakes = nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(s.At)):
	case <-wakes:
	case <-prompted:
	}
	// The pass answers all that has been raised until now, and the rest of a burst of events.
	time.Sleep(burst)
	changed.lower()
	prompted.lower()
}

const burst = time.Millisecond

func (s Signal) lower() {
	select {
	case <-s:
	default:
	}
}
