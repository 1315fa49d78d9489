package cli

import (
	"fmt"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/status"
)

// witness remembers what a command has seen of its groups, since a roll that has ended leaves little to see.
type witness struct {
	// before are the groups as they were when the command began, and moves the successors that any has had since.
	before []status.Group
	moves  map[cloud.GroupID]cloud.GroupID
}

func (w *witness) see(groups []status.Group) {
	for _, g := range groups {
		if g.ReplaceWith != "" {
			w.expectMove(g.ID, g.ReplaceWith)
		}
	}
}

func (w *witness) expectMove(old, successor cloud.GroupID) {
	w.moves = lo.Assign(w.moves, map[cloud.GroupID]cloud.GroupID{old: successor})
}

// recount gives a group the count of a roll that has ended meanwhile.
func (w *witness) recount(g status.Group, _ int) status.Group {
	if before := groupOf(w.before, g.ID); g.Started.IsZero() && (!before.Started.IsZero() || !before.LatestRoll.Started.Equal(g.LatestRoll.Started)) {
		g.Replaced = g.LatestRoll.Replaced
	}
	return g
}

// calledOff fails for a group whose move has ended with nodes left, which the next step of a pipeline may delete.
func (w *witness) calledOff(g status.Group) error {
	if successor := w.moves[g.ID]; successor != "" && g.ReplaceWith == "" && len(g.Zones) > 0 && settled(g) {
		return fmt.Errorf("the move of %s to %s was called off, and %[1]s still has nodes", g.Title(), successor)
	}
	return nil
}
