package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/outlook"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
)

func waitCommand(inv *invocation) *cobra.Command {
	var limit time.Duration
	var revision string
	cmd := &cobra.Command{
		Use:   "wait [GROUP...]",
		Short: "Wait until the service has finished rolling",
		Long: `Has the service read the groups afresh, and waits until nothing is outdated and all is returned.
It cannot succeed on what the service knew before, nor once that has died.
` + endCodes,
		Example: `  terraform apply && zoneroller wait --timeout 2h
  zoneroller wait general --revision general:7`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit < 0 {
				return exit.Usage.Errorf("--timeout cannot be negative")
			}
			ctx, cancel := withTimeout(cmd.Context(), limit)
			defer cancel()
			progress := inv.startProgress()
			ctx, s, err := inv.openCluster(ctx)
			if err != nil {
				return err
			}
			w := &waiter{session: s, vigil: &vigil{progress: progress}, names: names, revision: strings.TrimSpace(revision)}
			if err := w.run(ctx); err != nil {
				return err
			}
			return w.conclude(inv.printer())
		},
	}
	cmd.Flags().Var(newSpan(&limit, 0), "timeout", "give up after this long (default: no limit)")
	cmd.Flags().StringVar(&revision, "revision", "", "also wait until the named groups, or else any, have this revision or launch template version")
	return cmd
}

// waiter follows the status that the service publishes.
type waiter struct {
	*session
	*vigil
	names    []string
	revision string
	// standsIn ends the wait with errDeserted once the service has died, for a command that can do the work itself.
	standsIn bool

	// question is the last that was asked. It is confirming if the status before it had reached the end.
	question   int
	askedAt    time.Time
	confirming bool
	// lacks says what is still to come.
	lacks, warned string
	// had holds the groups that have been seen at the revision.
	had []cloud.GroupID
}

// run fails unless the rolls have gone as far as they can.
func (w *waiter) run(ctx context.Context) error {
	in, err := w.records().Approach(ctx, w.names)
	if err != nil {
		return err
	}
	w.seen.Before = in.Seen
	for _, g := range in.Groups {
		if receiver := in.Orders.For(g.ID).Receiver(g.Created); receiver != "" {
			w.seen.ExpectMove(g.ID, receiver)
		}
	}
	merged, _ := in.Settings.Under(w.Env)
	if service, _, err := settings.Parse(merged); err == nil {
		w.settings.StallTimeout = service.StallTimeout
	}
	w.ending.RetryFor = w.settings.StallTimeout
	install.OutwaitReuse(ctx)
	if w.lacks, err = w.silence(), w.ask(ctx, in.Groups); err == nil {
		err = wait.PollUntilContextCancel(ctx, install.PollEvery, false, w.poll)
	}
	w.progress.Clear()
	if ctx.Err() != nil {
		return fmt.Errorf("%w; %s", whyEnded(ctx), w.lacks)
	}
	return err
}

func (w *waiter) ask(ctx context.Context, published []status.Group) error {
	question, err := w.records().Ask(ctx, published)
	if err == nil {
		w.question, w.askedAt, w.lacks = question, time.Now(), w.silence()
	}
	return err
}

func (w *waiter) silence() string {
	return fmt.Sprintf("no service in namespace %s has answered: it is not running, or selects no group", w.settings.Namespace)
}

// poll takes an end for real only once a second answer repeats it. The first shows that the read was fresh, but
// groups are published one by one, and the service may have died since.
func (w *waiter) poll(ctx context.Context) (done bool, err error) {
	all, err := w.records().Published(ctx)
	if err != nil {
		return false, w.outlast(ctx, err)
	}
	groups, unknown := lookup.NamedOrAll(w.names, all)
	if !install.Answered(groups, w.question) {
		if time.Since(w.askedAt) > install.AnswerWithin {
			if w.standsIn && w.deserted(ctx) {
				return false, errDeserted
			}
			w.warn(w.silence())
		}
		return false, w.outlast(ctx, w.askIfForgotten(ctx, all))
	}
	refusal := unknown
	ended := unknown != nil
	if !ended {
		ended, refusal = w.judge(groups, all)
	}
	switch {
	case !ended:
		w.confirming = false
		return false, w.outlast(ctx, w.checkAlive(ctx, all))
	case w.confirming:
		return true, refusal
	}
	err = w.ask(ctx, all)
	w.confirming = err == nil
	return false, w.outlast(ctx, err)
}

var errDeserted = errors.New("the service has stopped, and its Lease has run out")

func (w *waiter) deserted(ctx context.Context) bool {
	view, err := w.records().Read(ctx)
	return err == nil && (!view.MayRun() || view.LedByCommand())
}

func (w *waiter) judge(groups, all []status.Group) (ended bool, refusal error) {
	w.see(groups)
	groups = w.groups
	for _, g := range w.expectedAtRevision(groups) {
		switch {
		case w.revision == "" || g.Revision == "":
		case lookup.IsRevision(g.Revision, w.revision):
			w.had = lo.Union(w.had, []cloud.GroupID{g.ID})
		case slices.Contains(w.had, g.ID):
			return true, exit.Blocked.Errorf("%s has gone on from %s to %s", g.ID, w.revision, g.Revision)
		default:
			w.lacks = fmt.Sprintf("the revision of %s is %s, not %s", g.ID, g.Revision, w.revision)
			w.warn(w.lacks)
			return false, nil
		}
	}
	// A pause keeps its steps for as long as it lasts.
	unpaused := lo.Reject(groups, func(g status.Group, _ int) bool { return g.Reason.Code == reason.Paused && !w.ending.Patient })
	unfinished := lo.Reject(groups, func(g status.Group, _ int) bool { return outlook.Finished(g, all) })
	w.lacks = "not finished: " + lookup.Join(lookup.IDs(unfinished), ", ")
	return w.ending.Reached(unpaused, all, time.Now()), nil
}

// expectedAtRevision are the named groups. Without names, the others are excused once any has the revision.
func (w *waiter) expectedAtRevision(groups []status.Group) []status.Group {
	having := lo.Filter(groups, func(g status.Group, _ int) bool {
		return lookup.IsRevision(g.Revision, w.revision) || slices.Contains(w.had, g.ID)
	})
	return lo.Ternary(len(w.names) == 0 && len(having) > 0, having, groups)
}

// askIfForgotten asks again once the orders have been deleted or put back, and the question with them.
func (w *waiter) askIfForgotten(ctx context.Context, published []status.Group) error {
	object, err := orders.Fetch(ctx, w.records().ConfigMaps())
	if err != nil {
		return err
	}
	if standing, err := orders.Decode(object); err != nil || standing.Asked >= w.question {
		return err
	}
	return w.ask(ctx, published)
}

// checkAlive asks again now and then, so that a service which dies in mid-roll is not taken for a slow one.
func (w *waiter) checkAlive(ctx context.Context, published []status.Group) error {
	if time.Since(w.askedAt) < askEvery {
		return nil
	}
	return w.ask(ctx, published)
}

const askEvery = 5 * time.Minute

// outlast passes over a failed call, unless that will fail again.
func (w *waiter) outlast(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || apierrors.IsForbidden(err) || errors.Is(err, orders.ErrUnreadable) {
		return err
	}
	w.lacks = err.Error()
	w.warn(w.lacks)
	return nil
}

// warn does not repeat itself.
func (w *waiter) warn(text string) {
	if text != w.warned {
		w.warned = text
		w.log.Warn().Msgf("still waiting: %s", text)
	}
}
