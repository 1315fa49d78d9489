package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lineage"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

func handoverCommand(inv *invocation) *cobra.Command {
	var limit time.Duration
	flags := selectionFlags{writer: "handover"}
	cmd := &cobra.Command{
		Use:   "handover NEW",
		Short: "Move the pods of a lineage's older groups to a new one, and wait",
		Long: `Moves the pods of every older Auto Scaling group or managed node group that has NEW's tag zoneroller/lineage to NEW,
and ends with 0 only when those groups have no node, so that they can be deleted. It lowers their minimum sizes, and
puts those back on a halt. It works through the service if one runs, and otherwise by itself, as roll does.

It refuses before any change if NEW cannot take the pods: "zoneroller plan --handover NEW" shows that beforehand.
After Ctrl-C, a kill or a timeout, the same command goes on.
` + exit.Help + `
  3  a person has to act: NEW cannot take the pods, or there is a halt, a blocked node, an abort or a cancelled move`,
		Example: `  zoneroller handover general-20260131120000000000000001 --timeout 4h
  zoneroller handover asg/green -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit < 0 {
				return exit.Usage.Errorf("--timeout cannot be negative")
			}
			ctx, cancel := withTimeout(cmd.Context(), limit)
			defer cancel()
			progress := inv.startProgress()
			ctx, s, err := inv.openLocally(ctx, flags)
			if err != nil {
				return err
			}
			h := &handover{selection: s, out: inv.printer(), vigil: &vigil{progress: progress}}
			if err = h.run(ctx, names[0]); err != nil && ctx.Err() != nil && !errors.Is(err, errRepeat) {
				return fmt.Errorf("%w; to continue, %w", whyEnded(ctx), errRepeat)
			}
			return err
		},
	}
	cmd.Flags().Var(newSpan(&limit, 0), "timeout", "stop after this long, as Ctrl-C does (default: no limit)")
	flags.addLocalTo(cmd)
	return cmd
}

// handoverRounds is how often an older group may be found to have grown again, as under an autoscaler.
const handoverRounds = 5

// handover orders a lineage's moves, and sees them to their end.
type handover struct {
	*selection
	*vigil
	out     show.Printer
	account lineages
	// moves is as the account was last read.
	moves lineage.Handover
}

func (h *handover) run(ctx context.Context, receiver string) (err error) {
	if h.account, err = h.lineages(ctx); err != nil {
		return err
	}
	if h.moves, err = h.account.find(ctx, receiver); err != nil {
		return err
	}
	if len(h.moves.Newer) > 0 {
		h.log.Warn().Msgf("the lineage also has the newer %s, which this leaves alone", lookup.Join(lookup.IDsRead(h.moves.Newer), ", "))
	}
	if len(h.moves.Older) == 0 {
		if err := h.requireStaying(ctx); err != nil {
			return err
		}
		return h.out.Print(endResult{[]show.Group{}}, func(p *show.Page) { p.Line("%s", nothingToHandOver(h.moves)) })
	}
	if err := h.joinService(ctx); err != nil {
		return err
	}
	h.selectAsTagged(h.moves.Groups())
	h.adoptLoosening(ctx, h.moves.Groups())
	h.ending.Patient = true
	for range handoverRounds {
		if err := h.move(ctx); err != nil {
			return err
		}
		if h.verdict() != nil {
			return h.fail()
		}
		if err := h.awaitEKS(ctx); err != nil {
			return err
		}
		if len(h.moves.Occupied()) == 0 {
			return h.conclude(h.out)
		}
		install.OutwaitReuse(ctx)
	}
	return exit.Blocked.Errorf("%s keeps getting new instances; stop whatever grows it, and run the same command again", lookup.Join(h.moves.Occupied(), ", "))
}

// requireStaying refuses a receiver whose own pods are ordered away, since its caller may go on to delete the newer group.
// A lineage's first group may come with its cluster, for which there is no kubeconfig yet.
func (h *handover) requireStaying(ctx context.Context) error {
	if len(h.moves.Newer) == 0 {
		return nil
	}
	if err := h.connect(); err != nil {
		return lo.Ternary(errors.Is(err, errNoCluster), nil, err)
	}
	view, err := h.records().Read(ctx)
	if err != nil {
		return err
	}
	g := h.moves.Receiver
	if next := cmp.Or(view.Orders.For(g.ID).Receiver(g.Created), lookup.ByID(view.Groups, g.ID).TaggedReplaceWith); next != "" {
		return exit.Blocked.Errorf("%s is itself being replaced with %s, so do not delete that; to go back, hand over to a new group", g.ID, next)
	}
	return nil
}

func (h *handover) fail() error {
	next := "once that is seen to, run the same command again"
	if slices.ContainsFunc(h.groups, func(g status.Group) bool { return g.State == status.Halted }) {
		next = "to go back, hand over to a new group that has the earlier image: in Terraform, revert the change and apply"
	}
	return fmt.Errorf("%w\ndo not delete %s; %s", h.conclude(h.out), lookup.Join(h.moves.Sources(), ", "), next)
}

// move fails unless the moves have gone as far as they can.
func (h *handover) move(ctx context.Context) error {
	h.only = h.moves.Judged
	for _, source := range h.moves.Sources() {
		h.seen.ExpectMove(source, h.moves.Receiver.ID)
	}
	if err := h.awaitFirstNode(ctx); err != nil {
		return err
	}
	for {
		c, err := newClerk(ctx, h.session, h.out, nil)
		if err != nil {
			return err
		}
		served, err := h.served(ctx, c.view)
		if err == nil {
			err = h.check(ctx, c.view)
		}
		if err != nil {
			return err
		}
		if served {
			if err := h.throughService(ctx, c); !errors.Is(err, errDeserted) {
				return err
			}
			h.log.Warn().Msgf("%s, so this command goes on without it", errDeserted)
			continue
		}
		if err := h.alone(ctx, c); !errors.Is(err, errRunning) {
			return err
		}
		if err := h.awaitTurn(ctx); err != nil {
			return err
		}
	}
}

// served reports whether a service runs, and fails if that one could not follow the orders.
func (h *handover) served(ctx context.Context, view install.View) (bool, error) {
	if !view.MayRun() || view.LedByCommand() {
		return false, nil
	}
	groups, answered, err := h.records().Survey(ctx, view)
	if err == nil && !answered {
		view, err = h.records().Read(ctx) // the Lease of a service that has died runs out meanwhile
	}
	switch missing := lo.Without(h.moves.Groups(), lookup.IDs(lo.Reject(groups, dropped))...); {
	case err != nil || !answered && view.Leader == "":
		return false, err
	case !answered && len(groups) > 0:
		return true, fmt.Errorf("the service in %s has not answered; see its log, and run the same command again", view.Namespace)
	case len(missing) > 0:
		return true, exit.Usage.Errorf("the service in %s does not select %s; have it find its groups by a tag that each new one gets, "+
			"as with ROLLER_ASG_TAGS=zoneroller/managed=true", view.Namespace, lookup.Join(missing, ", "))
	}
	return true, nil
}

func dropped(g status.Group, _ int) bool { return g.Reason.Code == reason.GroupDropped }

// check refuses nothing that has begun, which would be left with its cordons.
func (h *handover) check(ctx context.Context, view install.View) error {
	for _, id := range h.moves.Groups() {
		if view.Orders.For(id).Mode == orders.Pause {
			return exit.Blocked.Errorf("%s is paused; run zoneroller resume %s, and then the same command again", id, text.Quote(id))
		}
	}
	if h.moves.Begun(view.Orders) {
		return nil
	}
	planned, err := previewHandover(ctx, h.session, h.moves)
	if err != nil {
		return err
	}
	return h.moves.Refusal(planned)
}

func (h *handover) order(ctx context.Context, c *clerk) error {
	h.log.Info().Msgf("handing the pods of %s over to %s", lookup.Join(h.moves.Sources(), ", "), h.moves.Receiver.ID)
	if h.moves.Begun(c.view.Orders) {
		return nil
	}
	return c.store(ctx, orderResult{Order: "handover", Groups: h.moves.Sources(), With: h.moves.Receiver.ID}, h.moves.Order)
}

func (h *handover) throughService(ctx context.Context, c *clerk) error {
	if err := h.order(ctx, c); err != nil {
		return err
	}
	w := &waiter{session: h.session, vigil: h.vigil, standsIn: true}
	w.names = lo.Map(h.moves.Groups(), func(id cloud.GroupID, _ int) string { return string(id) })
	err := w.run(ctx)
	if err != nil && ctx.Err() != nil {
		if w.lacks == w.silence() && time.Since(w.askedAt) > install.AnswerWithin {
			return fmt.Errorf("%w; to continue, %w", err, errRepeat)
		}
		return fmt.Errorf("%w\nthe service goes on with the handover; to follow it, %w\nto stop it, run zoneroller pause %s",
			err, errRepeat, strings.Join(lo.Map(h.moves.Sources(), func(id cloud.GroupID, _ int) string { return text.Quote(id) }), " "))
	}
	return err
}

// alone also carries on the unfinished handovers of other lineages, which a roller that was not given them would undo.
func (h *handover) alone(ctx context.Context, c *clerk) error {
	if err := h.requireGates(); err != nil {
		return err
	}
	h.selectAsTagged(lo.Union(h.moves.Groups(), c.view.InHandovers()))
	selected, err := h.readSelected(ctx)
	if err != nil {
		return err
	}
	run := &foreground{session: h.session, vigil: h.vigil, command: "handover", begin: func(ctx context.Context) error { return h.order(ctx, c) }}
	if err := run.prepare(ctx, selected); err != nil {
		return err
	}
	return run.run(ctx)
}
