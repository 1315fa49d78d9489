package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
)

func pauseCommand(inv *invocation) *cobra.Command {
	return modeCommand(inv, "pause", "paused", orders.Pause, "Stop a roll where it stands",
		"Stops before the next eviction or termination. Cordons and replacements stay as they are until you resume or abort.")
}

func resumeCommand(inv *invocation) *cobra.Command {
	return modeCommand(inv, "resume", "resumed", orders.Run, "Go on after a pause, an abort or a halt",
		"Lets a paused or aborted group roll again, and lifts the halt of its revision.")
}

func abortCommand(inv *invocation) *cobra.Command {
	return modeCommand(inv, "abort", "aborted", orders.Abort, "Undo the steps in flight",
		"Uncordons the nodes in flight, and drains and returns the borrowed instances. Nodes that are already\nreplaced stay so. The group does not roll again until you resume it.")
}

func modeCommand(inv *invocation, verb, done string, mode orders.Mode, short, long string) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: verb + " (GROUP... | --all)", Short: short, Long: long,
		Example:           fmt.Sprintf("  zoneroller %[1]s general\n  zoneroller %[1]s asg/general nodepool/batch\n  zoneroller %[1]s --all", verb),
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if all == (len(lookup.Split(names)) > 0) {
				return exit.Usage.Errorf("name the groups to %s, or give --all, but not both", verb)
			}
			ctx, c, err := inv.openClerk(cmd.Context(), names...)
			if err != nil {
				return err
			}
			if mode == orders.Abort && c.view.Empty() {
				return exit.Usage.Errorf("nothing is on record in namespace %s, so there is nothing to abort; check --namespace and --context", c.settings.Namespace)
			}
			groups, err := c.groups(names...)
			if err != nil {
				return err
			}
			said := done + " " + cmp.Or(lookup.Join(groups, ", "), "all groups")
			return c.give(ctx, orderResult{Order: verb, All: all, Groups: groups}, []string{said}, func(o *orders.Orders) {
				if all {
					o.SetAll(mode, time.Now())
				}
				for _, group := range groups {
					o.Change(group, func(order *orders.Order) { order.Set(mode, time.Now()) })
					if mode == orders.Run {
						c.view.LiftReceiversHalt(o, group)
					}
				}
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every group, including any that appears later")
	return cmd
}
