package fleet

import (
	"fmt"
	"slices"
	"time"
)

const (
	// margin is how many times its estimate a roll is given, to meet a deadline.
	margin = 3
	// near is how close a deadline has to be for the soft rules to yield, however little work is left.
	near = 2 * time.Hour
)

// EndOf says when someone else would take the instance, with no proof and no replacement first.
// It is zero while that is too far off to act on.
func (g *Group) EndOf(m *Member) (end Goal) {
	life := m.Expires.Sub(m.Born)
	// However far behind the surge is, a node serves for half its life, or the roll would never end.
	early := !m.Expires.After(g.Goals.Due) && !g.Now.Before(m.Born.Add(life/2))
	if !m.Expires.IsZero() && (early || !g.Now.Before(m.Expires.Add(-life/10))) {
		end = Goal{Why: "its life ends at " + m.Expires.UTC().Format(time.RFC3339), By: m.Expires}
	}
	if event := m.Event; !event.At.IsZero() && (end.By.IsZero() || event.At.Before(end.By)) {
		end = Goal{Why: fmt.Sprintf("AWS has scheduled %s for %s", event.Code, event.At.UTC().Format(time.RFC3339)), By: event.At}
	}
	return end
}

// dueThrough returns the latest end of life that the surge would not reach in time, if it began later than now.
func (g *Group) dueThrough(known time.Time) time.Time {
	return g.outOfTime(known, 0, func(m *Member) time.Time { return m.Expires })
}

// press lets the soft rules yield for the nodes whose deadlines are near, and for all that have to go before them.
func (g *Group) press(known time.Time) {
	g.Goals.Pressed = g.outOfTime(known, near, func(m *Member) time.Time { return m.Goal.By })
	for _, m := range g.Members {
		m.Goal.Pressed = !m.Goal.By.IsZero() && !m.Goal.By.After(g.Goals.Pressed)
	}
}

// outOfTime returns the latest of the members' times that leaves no more than the work before it needs, or than least.
// One that is known to have done so still counts, while a member has it or an earlier one.
func (g *Group) outOfTime(known time.Time, least time.Duration, timeOf func(*Member) time.Time) (through time.Time) {
	due := g.Where(func(m *Member) bool { return !timeOf(m).IsZero() })
	slices.SortFunc(due, func(a, b *Member) int { return timeOf(a).Compare(timeOf(b)) })
	work := g.Estimate()
	for _, m := range due {
		work.Add(m)
		if t := timeOf(m); !t.After(known) || t.Sub(g.Now) <= max(least, margin*work.Takes()) {
			through = t.UTC()
		}
	}
	return through
}
