package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
)

func replaceCommand(inv *invocation) *cobra.Command {
	var groups []string
	var with string
	var cancel bool
	cmd := &cobra.Command{
		Use:   "replace (NODE... | --group GROUP [--with GROUP])",
		Short: "Replace nodes that are not outdated, or move a group's pods to another",
		Long: `Treats nodes as outdated, for a bad host or a forced roll, with every guard of any other roll.
A node is named by its name or its instance ID. --group covers the nodes that the group has now.

With --with, every node of the group goes, and its pods move to the other group, which grows as they need.
"zoneroller plan GROUP --with GROUP" shows beforehand what cannot move.`,
		Example: `  zoneroller replace ip-10-0-1-23.us-east-2.compute.internal
  zoneroller replace --group general
  zoneroller replace --group blue --with green
  zoneroller replace --group blue --cancel`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case !cmd.Flags().Changed("with") && len(names)+len(groups) == 0:
				return exit.Usage.Errorf("name the nodes to replace, or give --group")
			case !cmd.Flags().Changed("with"):
				return replace(cmd.Context(), inv, names, groups, cancel)
			case len(names) > 0 || len(groups) == 0:
				return exit.Usage.Errorf("--with takes one group, and goes with --group, not with nodes")
			default:
				return move(cmd.Context(), inv, groups, with, cancel)
			}
		},
	}
	cmd.Flags().StringArrayVar(&groups, "group", nil, "replace every node of this group")
	cmd.Flags().StringVar(&with, "with", "", "move the pods to this group, and launch nothing in the old one")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "take the request back")
	_ = cmd.RegisterFlagCompletionFunc("group", inv.completeGroups)
	_ = cmd.RegisterFlagCompletionFunc("with", inv.completeGroups)
	return cmd
}

func replace(ctx context.Context, inv *invocation, names, groupNames []string, cancel bool) error {
	ctx, c, err := inv.openClerk(ctx, slices.Concat(names, groupNames)...)
	if err != nil {
		return err
	}
	groups, err := c.groups(groupNames...)
	if err != nil {
		return err
	}
	all, err := c.records().Nodes(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.view.ResolveNodes(all, names)
	if err != nil {
		return err
	}
	subjects := strings.Join(lo.Compact(append(nodes.Names(), lookup.Join(groups, ", "))), ", ")
	if cancel {
		if err := c.view.RequireMoveByOrder(groups); err != nil {
			return err
		}
		if !c.view.Replaces(nodes, groups) {
			c.log.Warn().Msg("no such request stood; a node that is outdated is still replaced, unless you pause or abort its group")
		}
		result := orderResult{Order: "cancel-replace", Groups: groups, Nodes: nodes.Names()}
		return c.give(ctx, result, []string{"no longer replacing " + subjects}, func(o *orders.Orders) {
			o.Replace = all.Amend(o.Replace, nodes, false)
			for _, group := range groups {
				o.Change(group, func(order *orders.Order) {
					order.ReplaceThrough, order.ReplaceWith, order.CreatedBy = time.Time{}, "", time.Time{}
				})
			}
		})
	}
	if err := cmp.Or(c.requireManaged(ctx, nodes), c.view.RequireRolled(groups, nodes)); err != nil {
		return err
	}
	// The newest node's birth is "now" by the API server's clock, which a laptop's may not match.
	newest := lo.Latest(lo.Map(all, func(node *corev1.Node, _ int) time.Time { return node.CreationTimestamp.UTC() })...)
	result := orderResult{Order: "replace", Groups: groups, Nodes: nodes.Names()}
	return c.give(ctx, result, []string{"replacing " + subjects}, func(o *orders.Orders) {
		o.Replace, o.Remove = all.Amend(o.Replace, nodes, true), all.Amend(o.Remove, nodes, false)
		for _, group := range groups {
			o.Change(group, func(order *orders.Order) { order.ReplaceThrough = newest })
		}
	})
}
