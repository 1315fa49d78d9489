package cli

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
)

const (
	watchEvery  = 2 * time.Second
	clearScreen = "\x1b[H\x1b[2J"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [GROUP...]",
		Short: "Show where each roll stands, and why anything waits",
		Long:  "Shows what the service last published: progress, zones, each node's step, and why anything waits.\nIt needs only Kubernetes access.",
		Example: `  zoneroller status
  zoneroller status general --watch
  zoneroller status -o json`,
		ValidArgsFunction: a.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, err := a.connectCluster(cmd.Context())
			if err != nil {
				return err
			}
			result, err := a.status(ctx, names)
			if err != nil {
				return err
			}
			if !watch {
				return a.printer().Print(result, result.Write)
			}
			return a.watchStatus(ctx, names, result)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing it as it changes")
	return cmd
}

// watchStatus redraws a terminal, and elsewhere prints each change. It outlasts a failed read.
func (a *app) watchStatus(ctx context.Context, names []string, result show.Status) error {
	redraw, changed := show.IsTerminal(a.Stdout) && a.format.is("text"), true
	for {
		if redraw {
			_, _ = io.WriteString(a.Stdout, clearScreen)
		}
		if redraw || changed {
			if err := a.printer().Print(result, func(p *show.Page) { result.Write(p); p.Line("") }); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
		next, err := a.status(ctx, names)
		if changed = err == nil && !reflect.DeepEqual(next, result); changed {
			result = next
		} else if err != nil && ctx.Err() == nil {
			a.log.Warn().Err(err).Msg("the status may be out of date")
		}
	}
}

func (a *app) status(ctx context.Context, names []string) (show.Status, error) {
	in, err := a.records().Read(ctx)
	if err != nil {
		return show.Status{}, err
	}
	groups, err := lookup.NamedOrAll(names, in.Groups)
	return show.Status{Namespace: a.settings.Namespace, Leader: in.Leader, Stale: in.Stale(), Groups: show.Groups(groups, in.Orders, in.Stale())}, err
}
