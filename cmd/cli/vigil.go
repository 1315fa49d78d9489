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

// vigil is what a command keeps while it follows rolls to their end, be they its own or the service's.
type vigil struct {
	progress *show.Progress
	ending   outlook.Ending
	seen     outlook.Witness
	// only, unless nil, picks the groups that matter.
	only func([]status.Group) []status.Group
	// groups are those, as last seen.
	groups []status.Group
}

func (v *vigil) see(groups []status.Group) {
	if v.groups = groups; v.only != nil {
		v.groups = v.only(groups)
	}
	v.seen.See(v.groups)
	v.progress.Show(v.groups)
}

func (v *vigil) verdict() error {
	verdict := outlook.Verdict(v.groups)
	if off := errors.Join(lo.Map(v.groups, func(g status.Group, _ int) error { return v.seen.CalledOff(g) })...); off != nil {
		return cmp.Or(exit.CodeOf(verdict), exit.Blocked).Wrap(errors.Join(verdict, off))
	}
	return verdict
}

// conclude prints where the groups stand, and returns the verdict.
func (v *vigil) conclude(out show.Printer) error {
	result := endResult{show.Groups(lo.Map(v.groups, v.seen.Recount), orders.Orders{}, false)}
	return cmp.Or(out.Print(result, func(p *show.Page) {
		for _, g := range result.Groups {
			if outlook.Finished(g.Group, v.groups) && v.seen.CalledOff(g.Group) == nil {
				p.Styled(show.Green, "%s", show.Done(g.Group))
			} else {
				g.Write(p)
			}
		}
		show.WriteObstacles(p, v.groups)
	}), v.verdict())
}

// withTimeout takes zero for no limit.
func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the --timeout of %s ran out", limit))
}

// errRepeat is in each error that says how to go on after an interruption.
var errRepeat = errors.New("run the same command again")

// whyEnded names what ended the context of withTimeout.
func whyEnded(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return errors.New("interrupted")
}
