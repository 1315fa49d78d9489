package cli

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/reason"
)

func rollCommand(inv *invocation) *cobra.Command {
	var limit time.Duration
	flags := selectionFlags{writer: "roll"}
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
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit < 0 {
				return exit.Usage.Errorf("--timeout cannot be negative")
			}
			ctx, cancel := withTimeout(cmd.Context(), limit)
			defer cancel()
			return roll(ctx, inv, flags, names)
		},
	}
	cmd.Flags().Var(newSpan(&limit, 0), "timeout", "stop after this long, as Ctrl-C does (default: no limit)")
	flags.addTo(cmd, inv)
	return cmd
}

func roll(ctx context.Context, inv *invocation, flags selectionFlags, names []string) error {
	progress := inv.startProgress()
	ctx, s, err := inv.openSelection(ctx, flags)
	if err != nil {
		return err
	}
	if err := s.requireGates(); err != nil {
		return err
	}
	groups, err := selectForRoll(ctx, s, names)
	if err != nil {
		return err
	}
	s.adoptLoosening(ctx, lookup.IDsRead(groups))
	run := &foreground{session: s.session, vigil: &vigil{progress: progress}, command: "roll"}
	if err := run.prepare(ctx, groups); err != nil {
		return err
	}
	if err := run.run(ctx); err != nil {
		return err
	}
	return run.conclude(inv.printer())
}

// selectForRoll narrows the settings to the named groups, and makes sure that each group can be read.
func selectForRoll(ctx context.Context, s *selection, names []string) ([]cloud.Group, error) {
	if len(names) > 0 {
		if err := selectOnly(ctx, s, names); err != nil {
			return nil, err
		}
	}
	if err := s.requireGroups(); err != nil {
		return nil, err
	}
	selected, err := s.readSelected(ctx)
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

func selectOnly(ctx context.Context, s *selection, names []string) error {
	selected, err := s.readSelected(ctx)
	if err != nil {
		return err
	}
	chosen, err := s.narrowTo(names, selected)
	if err != nil {
		return err
	}
	for _, g := range selected {
		if g.OnlyByOrder && slices.Contains(chosen, g.ID) {
			return exit.Usage.Errorf("%s is a managed node group, whose template EKS owns; move its pods with zoneroller replace --with", g.ID)
		}
	}
	s.settings.ASG, s.settings.ASGTags, s.settings.NodePools = nil, nil, nil
	s.selectAlso(chosen, nil)
	return nil
}
