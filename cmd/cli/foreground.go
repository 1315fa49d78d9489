package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/history"
	"zoneroller/internal/leader"
	"zoneroller/internal/status"
	"zoneroller/roller"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
)

// foreground is one run of the loop that ends with its rolls.
type foreground struct {
	*session
	*vigil
	// command names it in the Lease.
	command string
	// begin, unless nil, gives the command's order once the Lease is taken. Without one, each group that rolls
	// is recorded as ordered by whoever ran the command.
	begin func(context.Context) error

	selected []cloud.Group
	config   roller.Config
	order    history.Entry
	recorded []cloud.GroupID
	ended    bool
}

var errRunning = errors.New("zoneroller is running")

// prepare wires a roller to the groups, and changes nothing.
func (f *foreground) prepare(ctx context.Context, selected []cloud.Group) (err error) {
	f.selected, f.ending.RetryFor = selected, f.settings.StallTimeout
	if f.config, err = f.commandConfig(ctx); err != nil {
		return err
	}
	return f.requireReady(ctx)
}

// run fails unless the rolls have gone as far as they can.
func (f *foreground) run(ctx context.Context) error {
	err := f.leadOnce(ctx)
	f.progress.Clear()
	switch {
	case err != nil || f.ended:
		return err
	case ctx.Err() == nil:
		return f.stoppedShort(errors.New("another zoneroller has taken over, or the cluster could not be reached"))
	}
	return f.stoppedShort(whyEnded(ctx))
}

// requireReady looks for the rivals that the Lease does not show, and for rights that would be missed in mid-roll.
func (f *foreground) requireReady(ctx context.Context) error {
	if f.kube == nil {
		return nil
	}
	if err := install.RequireUnclaimed(lookup.IDsRead(f.selected), f.records().Elsewhere(ctx)); err != nil {
		return err
	}
	in, err := f.records().Read(ctx)
	if err != nil {
		return err
	}
	if in.Leaseless() {
		if who, err := f.records().Runner(ctx, in); err != nil || who != "" {
			return cmp.Or(err, f.besideService(who))
		}
	}
	d := doctor.Doctor{Settings: f.settings, Kube: f.kube}
	d.Settings.LeaderElect = true
	return d.RequireRights(ctx, f.selected)
}

// requireNoOtherRoll protects the rolls that the loop would undo. They stand still only once the Lease is taken.
func (f *foreground) requireNoOtherRoll(ctx context.Context) error {
	published, err := f.records().Published(ctx)
	for _, g := range published {
		if install.Unsettled(g) && !slices.ContainsFunc(f.selected, func(s cloud.Group) bool { return s.ID == g.ID }) {
			return exit.Usage.Errorf("%s is on record in namespace %s with an unfinished or halted roll, which this would undo and forget; "+
				"select it too, or run zoneroller cleanup first", g.ID, f.settings.Namespace)
		}
	}
	return err
}

func (f *foreground) besideService(who string) error {
	return fmt.Errorf("%w in namespace %s, as %s; stop it first, or follow it with zoneroller wait", errRunning, f.settings.Namespace, who)
}

// leadOnce takes the Lease whatever ROLLER_LEADER_ELECT says, since nothing else keeps two people from rolling at once.
func (f *foreground) leadOnce(ctx context.Context) error {
	defer f.startReporting(ctx, f.config.Reporter)()
	if f.kube == nil {
		f.lead(ctx)
		return nil
	}
	election := leader.Election{Client: f.kube, Namespace: f.settings.Namespace, Identity: install.CommandIdentity(f.Env["USER"], f.command)}
	f.config.Leader = journal.Leader{Name: election.Identity, Confirm: election.Confirm}
	f.order = history.Entry{At: time.Now(), Event: history.Ordered, Order: f.command, By: f.user(ctx)}
	var refusal error
	err := election.Once(ctx, func(term context.Context) {
		if refusal = f.requireNoOtherRoll(term); refusal == nil && f.begin != nil {
			refusal = f.begin(term)
		}
		if refusal == nil {
			f.lead(term)
		}
	})
	if held, ok := errors.AsType[leader.HeldError](err); ok {
		return f.besideService(held.Holder)
	}
	return cmp.Or(err, refusal)
}

func (f *foreground) stoppedShort(cause error) error {
	undo := "zoneroller cleanup"
	if f.kube != nil {
		undo += " --namespace " + f.settings.Namespace
	}
	return fmt.Errorf("%w; any step in flight stays as it is, with its cordon and its replacement\n"+
		"to continue, %w\nto undo those steps, run %s", cause, errRepeat, undo)
}

func (f *foreground) lead(ctx context.Context) {
	// A roller cannot be built only when the term ends first.
	if r, err := roller.New(ctx, f.config); err == nil {
		f.ended = r.RunUntil(ctx, f.done)
	}
}

func (f *foreground) done(plan *planner.Plan) bool {
	all := selectedIn(plan)
	if f.seen.Before == nil {
		f.seen.Before = all
	}
	if f.see(all); f.begin == nil {
		f.recordOrder()
	}
	writes := len(plan.Marks)+len(plan.Restores) > 0 || slices.ContainsFunc(plan.Groups, func(g *planner.GroupPlan) bool { return g.Acts() || len(g.Marks) > 0 })
	return f.ending.Reached(f.groups, all, time.Now()) && !writes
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
