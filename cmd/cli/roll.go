package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	"zoneroller/cloud"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/outlook"
	"zoneroller/cmd/show"
	"zoneroller/internal/history"
	"zoneroller/internal/leader"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
)

func (a *app) rollCommand() *cobra.Command {
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "roll [GROUP...]",
		Short: "Roll in the foreground, with nothing installed",
		Long: `Runs the service's loop until nothing is outdated, or nothing more can be done without a person.
It takes the Lease, and refuses to run beside a service. Ctrl-C stops it before the next eviction;
the same command then continues, and "zoneroller cleanup" undoes the steps in flight.
` + endCodes,
		Example: `  zoneroller roll general
  zoneroller roll --asg-tags team=platform --timeout 2h
  ROLLER_MAX_SURGE=3 zoneroller roll --nodepools batch -o json`,
		ValidArgsFunction: a.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit < 0 {
				return exit.Usage.Errorf("--timeout cannot be negative")
			}
			ctx, cancel := withTimeout(cmd.Context(), limit)
			defer cancel()
			return a.roll(ctx, names)
		},
	}
	cmd.Flags().DurationVar(&limit, "timeout", 0, "stop after this long, as Ctrl-C does (default: no limit)")
	a.selectionFlags(cmd)
	return cmd
}

func (a *app) roll(ctx context.Context, names []string) error {
	run := &foreground{progress: a.startProgress()}
	ctx, err := a.configureToWrite(ctx, "roll")
	if err != nil {
		return err
	}
	if note := a.gatesNote(); note != "" {
		return exit.Usage.Errorf("%s, or give --local-settings to roll without them", note)
	}
	groups, err := a.selectForRoll(ctx, names)
	if err != nil {
		return err
	}
	a.adoptLoosening(ctx, lookup.IDsRead(groups))
	if run.config, err = a.commandConfig(ctx); err != nil {
		return err
	}
	if err := a.requireReady(ctx, groups); err != nil {
		return err
	}
	run.ending.RetryFor = a.settings.StallTimeout
	err = a.leadOnce(ctx, run, groups)
	run.progress.Clear()
	switch {
	case err != nil:
		return err
	case run.ended:
		return a.conclude(run.groups, run.seen)
	case ctx.Err() == nil:
		return a.stoppedShort(errors.New("another zoneroller has taken over, or the cluster could not be reached"))
	}
	return a.stoppedShort(whyEnded(ctx))
}

// selectForRoll narrows the settings to the named groups, and makes sure that each group can be read.
func (a *app) selectForRoll(ctx context.Context, names []string) ([]cloud.Group, error) {
	if len(names) > 0 {
		if err := a.selectOnly(ctx, names); err != nil {
			return nil, err
		}
	}
	if err := a.requireGroups(); err != nil {
		return nil, err
	}
	selected, err := a.readSelected(ctx)
	if err != nil {
		return nil, err
	}
	if len(selected) == 0 {
		return nil, exit.Usage.Errorf("no group matches the settings")
	}
	for _, g := range selected {
		if g.Unread.Holds() {
			return nil, lo.Ternary(g.Unread.Code == reason.GroupMissing, exit.Usage, exit.Failed).Errorf("%s", g.Unread)
		}
	}
	return selected, nil
}

func (a *app) selectOnly(ctx context.Context, names []string) error {
	selected, err := a.readSelected(ctx)
	if err != nil {
		return err
	}
	chosen, err := a.narrowTo(names, selected)
	if err != nil {
		return err
	}
	for _, g := range selected {
		if g.OnlyByOrder && slices.Contains(chosen, g.ID) {
			return exit.Usage.Errorf("%s is a managed node group, whose template EKS owns; move its pods with zoneroller replace --with", g.ID)
		}
	}
	a.settings.ASG, a.settings.ASGTags, a.settings.NodePools = nil, nil, nil
	a.selectAlso(chosen, nil)
	return nil
}

// requireReady looks for the rivals that the Lease does not show, and for rights that would be missed in mid-roll.
func (a *app) requireReady(ctx context.Context, groups []cloud.Group) error {
	if a.kube == nil {
		return nil
	}
	if err := install.RequireUnclaimed(lookup.IDsRead(groups), a.records().Elsewhere(ctx)); err != nil {
		return err
	}
	in, err := a.records().Read(ctx)
	if err != nil {
		return err
	}
	if in.Leaseless() {
		if who, err := a.records().Runner(ctx, in); err != nil || who != "" {
			return cmp.Or(err, a.besideService(who))
		}
	}
	d := doctor.Doctor{Settings: a.settings, Kube: a.kube}
	d.Settings.LeaderElect = true
	return d.RequireRights(ctx, groups)
}

// requireNoOtherRoll protects the rolls that the loop would undo. They stand still only once the Lease is taken.
func (a *app) requireNoOtherRoll(ctx context.Context, selected []cloud.Group) error {
	published, err := a.records().Published(ctx)
	for _, g := range published {
		if install.Unsettled(g) && !slices.ContainsFunc(selected, func(s cloud.Group) bool { return s.ID == g.ID }) {
			return exit.Usage.Errorf("%s is on record in namespace %s with an unfinished or halted roll, which this would undo and forget; "+
				"select it too, or run zoneroller cleanup first", g.ID, a.settings.Namespace)
		}
	}
	return err
}

func (a *app) besideService(who string) error {
	return fmt.Errorf("zoneroller is running in namespace %s, as %s; stop it first, or follow it with zoneroller wait", a.settings.Namespace, who)
}

// leadOnce takes the Lease whatever ROLLER_LEADER_ELECT says, since nothing else keeps two people from rolling at once.
func (a *app) leadOnce(ctx context.Context, run *foreground, groups []cloud.Group) error {
	defer a.startReporting(ctx, run.config.Reporter)()
	if a.kube == nil {
		run.lead(ctx)
		return nil
	}
	election := leader.Election{Client: a.kube, Namespace: a.settings.Namespace, Identity: cmp.Or(a.Env["USER"], "someone") + "-roll_" + rand.String(8)}
	run.config.Leader = journal.Leader{Name: election.Identity, Confirm: election.Confirm}
	run.order = history.Entry{At: time.Now(), Event: history.Ordered, Order: "roll", By: a.user(ctx)}
	var refusal error
	err := election.Once(ctx, func(term context.Context) {
		if refusal = a.requireNoOtherRoll(term, groups); refusal == nil {
			run.lead(term)
		}
	})
	if held, ok := errors.AsType[leader.HeldError](err); ok {
		return a.besideService(held.Holder)
	}
	return cmp.Or(err, refusal)
}

func (a *app) stoppedShort(cause error) error {
	undo := "zoneroller cleanup"
	if a.kube != nil {
		undo += " --namespace " + a.settings.Namespace
	}
	return fmt.Errorf("%w; any step in flight stays as it is, with its cordon and its replacement\n"+
		"to continue, run the same command again\nto undo those steps, run %s", cause, undo)
}

// foreground is one run of the loop that ends with its rolls.
type foreground struct {
	config   roller.Config
	progress *show.Progress
	ending   outlook.Ending
	seen     outlook.Witness
	// order says who ran the command. It is recorded for each group that then rolls.
	order    history.Entry
	recorded []cloud.GroupID

	groups []status.Group
	ended  bool
}

func (f *foreground) lead(ctx context.Context) {
	// A roller cannot be built only when the term ends first.
	if r, err := roller.New(ctx, f.config); err == nil {
		f.ended = r.RunUntil(ctx, f.done)
	}
}

func (f *foreground) done(plan *planner.Plan) bool {
	f.groups = lo.FilterMap(plan.Groups, func(g *planner.GroupPlan, _ int) (status.Group, bool) { return g.Status, g.Selected })
	slices.SortFunc(f.groups, func(a, b status.Group) int { return cmp.Compare(a.ID, b.ID) })
	if f.seen.Before == nil {
		f.seen.Before = f.groups
	}
	f.seen.See(f.groups)
	f.progress.Show(f.groups)
	f.recordOrder()
	writes := len(plan.Marks)+len(plan.Restores) > 0 || slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool { return g.Acts() || len(g.Marks) > 0 })
	return f.ending.Reached(f.groups, f.groups, time.Now()) && !writes
}

func (f *foreground) recordOrder() {
	for _, g := range f.groups {
		if g.State == status.Rolling && !slices.Contains(f.recorded, g.ID) {
			f.recorded = append(f.recorded, g.ID)
			f.order.Group, f.order.Revision = g.ID, g.Revision
			f.config.Reporter.History.Record(f.order)
		}
	}
}
