package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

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
