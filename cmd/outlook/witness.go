package outlook

import (
	"fmt"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/status"
)

// Witness remembers what a command has seen of its groups, since a roll that has ended leaves little to see.
type Witness struct {
	// Before are the groups as they were when the command began, and moves the receivers that any has had since.
	Before []status.Group
	moves  map[cloud.GroupID]cloud.GroupID
}

// See notes the moves that the groups show.
func (w *Witness) See(groups []status.Group) {
	for _, g := range groups {
		if g.ReplaceWith != "" {
			w.ExpectMove(g.ID, g.ReplaceWith)
		}
	}
}

// ExpectMove notes one that has been ordered.
func (w *Witness) ExpectMove(old, receiver cloud.GroupID) {
	w.moves = lo.Assign(w.moves, map[cloud.GroupID]cloud.GroupID{old: receiver})
}

// Recount gives a group the count of a roll that has ended meanwhile.
func (w *Witness) Recount(g status.Group, _ int) status.Group {
	if before := lookup.ByID(w.Before, g.ID); g.Started.IsZero() && (!before.Started.IsZero() || !before.LatestRoll.Started.Equal(g.LatestRoll.Started)) {
		g.Replaced = g.LatestRoll.Replaced
	}
	return g
}

// CalledOff fails for a group whose move has ended with nodes left, which the next step of a pipeline may delete.
func (w *Witness) CalledOff(g status.Group) error {
	if receiver := w.moves[g.ID]; receiver != "" && g.ReplaceWith == "" && len(g.Zones) > 0 && Settled(g) {
		return fmt.Errorf("the move of %s to %s was called off, and %[1]s still has nodes", g.Title(), receiver)
	}
	return nil
}
