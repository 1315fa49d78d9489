package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/reason"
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
