package cli

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
)

const (
	watchEvery  = 2 * time.Second
	clearScreen = "\x1b[H\x1b[2J"
)

func statusCommand(inv *invocation) *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [GROUP...]",
		Short: "Show where each roll stands, and why anything waits",
		Long:  "Shows what the service last published: progress, zones, each node's step, and why anything waits.\nIt needs only Kubernetes access.",
		Example: `  zoneroller status
  zoneroller status general --watch
  zoneroller status -o json`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, s, err := inv.openCluster(cmd.Context())
			if err != nil {
				return err
			}
			result, err := readStatus(ctx, s.records(), names)
			if err != nil {
				return err
			}
			if !watch {
				return inv.printer().Print(result, result.Write)
			}
			return watchStatus(ctx, s, inv.printer(), names, result)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing it as it changes")
	return cmd
}

// watchStatus redraws a terminal, and elsewhere prints each change. It outlasts a failed read.
func watchStatus(ctx context.Context, s *session, out show.Printer, names []string, result show.Status) error {
	redraw, changed := show.IsTerminal(out.Out) && !out.JSON, true
	for {
		if redraw {
			_, _ = io.WriteString(out.Out, clearScreen)
		}
		if redraw || changed {
			if err := out.Print(result, func(p *show.Page) { result.Write(p); p.Line("") }); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
		next, err := readStatus(ctx, s.records(), names)
		if changed = err == nil && !reflect.DeepEqual(next, result); changed {
			result = next
		} else if err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("the status may be out of date")
		}
	}
}

func readStatus(ctx context.Context, records install.Namespace, names []string) (show.Status, error) {
	in, err := records.Read(ctx)
	if err != nil {
		return show.Status{}, err
	}
	groups, err := lookup.NamedOrAll(names, in.Groups)
	return show.Status{Namespace: in.Namespace, Leader: in.Leader, Stale: in.Stale(), Groups: show.Groups(groups, in.Orders, in.Stale())}, err
}
