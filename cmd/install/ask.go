package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
)

const (
	// PollEvery is how often a command that waits reads the records.
	PollEvery = 500 * time.Millisecond
	// ProbeFor is how long a service without a Lease has to show that it runs.
	ProbeFor = 5 * time.Second
	// AnswerWithin is how long a leader has to read the groups afresh.
	AnswerWithin = 20 * time.Second
)

// Ask requests a status from a fresh read, and returns the number by which the answer is known.
func (n Namespace) Ask(ctx context.Context, published []status.Group) (question int, err error) {
	// The orders may have been deleted since the last answer, and their count with them.
	last := lo.Max(lo.Map(published, func(g status.Group, _ int) int { return g.Answered }))
	if question, err = orders.Ask(ctx, n.ConfigMaps(), last); err != nil {
		return 0, fmt.Errorf("ask the service for a fresh status: %w", err)
	}
	return question, nil
}

// Answered reports whether every group's status is newer than a question.
func Answered(groups []status.Group, question int) bool {
	return len(groups) > 0 && !slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered < question && !tooNew(g) })
}

// OutwaitReuse makes sure that the next reading shows all that was changed before the command began.
func OutwaitReuse(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(cloud.ReadLag + PollEvery/5):
	}
}

// Refresh asks, and waits for the answer. Without one it returns the groups as they were last published.
func (n Namespace) Refresh(ctx context.Context, published []status.Group, within time.Duration) (groups []status.Group, fresh bool, err error) {
	question, err := n.Ask(ctx, published)
	if err != nil {
		return nil, false, err
	}
	until := time.Now().Add(within)
	err = wait.PollUntilContextCancel(ctx, PollEvery/5, false, func(ctx context.Context) (done bool, err error) {
		groups, err = n.Published(ctx)
		return Answered(groups, question) || !time.Now().Before(until), err
	})
	return groups, Answered(groups, question), err
}

// complete has a service without a Lease publish every group. It publishes none until it has something to say or is
// asked, and then one by one, so only a second answer shows that the first was whole.
func (n Namespace) complete(ctx context.Context, groups []status.Group) ([]status.Group, error) {
	if slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered > 0 }) {
		return groups, nil
	}
	groups, alive, err := n.Refresh(ctx, groups, ProbeFor)
	if err == nil && alive {
		groups, _, err = n.Refresh(ctx, groups, ProbeFor)
	}
	return groups, err
}

// Runner names the service that is alive, if one is.
func (n Namespace) Runner(ctx context.Context, v View) (string, error) {
	alive, err := n.Runs(ctx, v)
	return lo.Ternary(alive, cmp.Or(v.Leader, "a service without leader election"), ""), err
}

// Runs reports whether a service is alive. Without a Lease to go by, it asks.
func (n Namespace) Runs(ctx context.Context, v View) (bool, error) {
	if !v.Leaseless() {
		return v.Leader != "", nil
	}
	groups, _, err := n.Refresh(ctx, v.Groups, ProbeFor)
	return slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered > lookup.ByID(v.Groups, g.ID).Answered }), err
}

// Survey returns every group that the service selects by now, if it answers. Groups are published one by one, so
// only a second answer shows that the first was whole.
func (n Namespace) Survey(ctx context.Context, v View) (groups []status.Group, answered bool, err error) {
	OutwaitReuse(ctx)
	within := lo.Ternary(v.Leaseless(), ProbeFor, AnswerWithin)
	if groups, answered, err = n.Refresh(ctx, v.Groups, within); answered {
		return n.Refresh(ctx, groups, within)
	}
	return groups, false, err
}
