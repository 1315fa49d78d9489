package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/outlook"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
)

const endCodes = exit.Help + `
  3  a person has to act: a halt, a blocked node, a hold, a bad order, a move that was called off,
     or an outdated group that zoneroller does not roll`

// endResult is where the groups stood when roll or wait ended.
type endResult struct {
	Groups []show.Group `json:"groups"`
}

// conclude prints the result, and returns the verdict on it.
func conclude(out show.Printer, groups []status.Group, seen outlook.Witness) error {
	result := endResult{show.Groups(lo.Map(groups, seen.Recount), orders.Orders{}, false)}
	verdict := outlook.Verdict(groups)
	if off := errors.Join(lo.Map(groups, func(g status.Group, _ int) error { return seen.CalledOff(g) })...); off != nil {
		verdict = cmp.Or(exit.CodeOf(verdict), exit.Blocked).Wrap(errors.Join(verdict, off))
	}
	return cmp.Or(out.Print(result, func(p *show.Page) {
		for _, g := range result.Groups {
			if outlook.Finished(g.Group, groups) && seen.CalledOff(g.Group) == nil {
				p.Styled(show.Green, "%s", show.Done(g.Group))
			} else {
				g.Write(p)
			}
		}
		show.WriteObstacles(p, groups)
	}), verdict)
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
