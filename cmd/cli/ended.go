package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
)

const endCodes = exitCodes + `
  3  a person has to act: a halt, a blocked node, a hold, a bad order, a move that was called off,
     or an outdated group that zoneroller does not roll`

// endResult is where the groups stood when roll or wait ended.
type endResult struct {
	Groups []groupStatus `json:"groups"`
}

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

// conclude prints the result, and returns the verdict on it.
func (a *app) conclude(groups []status.Group, seen witness) error {
	result := endResult{statusOf(lo.Map(groups, seen.recount), orders.Orders{}, false)}
	verdict := verdictOn(groups)
	if off := errors.Join(lo.Map(groups, func(g status.Group, _ int) error { return seen.calledOff(g) })...); off != nil {
		coded, _ := errors.AsType[exitError](verdict)
		verdict = exitError{errors.Join(verdict, off), cmp.Or(coded.code, exitBlocked)}
	}
	return cmp.Or(a.print(result, func(p *page) {
		for _, g := range result.Groups {
			if outlookOf(g.Group, groups) == finished && seen.calledOff(g.Group) == nil {
				p.styled(green, "%s", doneLine(g.Group))
			} else {
				g.write(p)
			}
		}
	}), verdict)
}

// doneLine is for a group that is settled.
func doneLine(g status.Group) string {
	if g.ReplaceWith != "" {
		return fmt.Sprintf("%s has no node left: its pods have moved to %s", g.Title(), g.ReplaceWith)
	}
	return fmt.Sprintf("%s is up to date at %s", g.Title(), g.Revision)
}

// withTimeout takes zero for no limit.
func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the --timeout of %s ran out", limit))
}

// whyEnded names what ended the context of withTimeout.
func whyEnded(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return errors.New("interrupted")
}
