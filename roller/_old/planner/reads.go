package planner

import (
	"time"

	"zoneroller/internal/reason"
)

// lag is how long an obstacle may be a passing one.
func (g *group) lag() time.Duration { return min(g.settings.StallTimeout, time.Minute) }

// readLag is how old anyone's reading of the group may be.
func (g *group) readLag() time.Duration { return g.settings.ReadLag }

// shows reports whether the reading is late enough to show a write that was made at that time.
func (g *group) shows(written time.Time) bool { return !g.ReadAt.Before(written.Add(g.readLag())) }

// freshRead waits for a reading that was made just now, and shows all of the roller's own writes.
func (g *group) freshRead() reason.Wait {
	if g.fresh && g.current {
		return reason.Wait{}
	}
	return g.readAgain()
}

func (g *group) readAgain() reason.Wait {
	return reason.Wait{Reason: reason.Queued.Because("%s is about to be read again", g.ID), Read: true}
}
