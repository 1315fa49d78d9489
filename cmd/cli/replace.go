package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/text"
)

// replacement is what the command line asks for.
type replacement struct {
	nodes, groups []string
	with          string
	deadline      time.Time
	cancel        bool
}

func replaceCommand(inv *invocation) *cobra.Command {
	var asked replacement
	var by string
	cmd := &cobra.Command{
		Use:   "replace (NODE... | --group GROUP [--with GROUP]) [--by TIME]",
		Short: "Replace nodes that are not outdated, or move a group's pods to another",
		Long: `Treats nodes as outdated, for a bad host or a forced roll, with every guard of any other roll.
A node is named by its name or its instance ID. --group covers the nodes that the group has now.

With --with, every node of the group goes, and its pods move to the other group, which grows as they need.
"zoneroller plan GROUP --with GROUP" shows beforehand what cannot move.

With --by, windows, priorities and the holds of workloads yield as that time nears. Budgets, placement, quorums,
consent, gates, approval, pauses and halts never do: "zoneroller status" says what stands in the way.`,
		Example: `  zoneroller replace ip-10-0-1-23.us-east-2.compute.internal
  zoneroller replace --group general --by "18:00 Europe/Berlin"
  zoneroller replace --group blue --with green
  zoneroller replace --group blue --cancel`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			asked.nodes = names
			if asked.cancel && by != "" {
				return exit.Usage.Errorf("--cancel takes the deadline back too; leave --by out")
			}
			if asked.deadline, err = parseDeadline(by, time.Now()); err != nil {
				return err
			}
			switch {
			case asked.with == "" && len(names)+len(asked.groups) == 0:
				return exit.Usage.Errorf("name the nodes to replace, or give --group")
			case asked.with == "":
				return replace(cmd.Context(), inv, asked)
			case len(names) > 0 || len(asked.groups) == 0:
				return exit.Usage.Errorf("--with takes one group, and goes with --group, not with nodes")
			default:
				return move(cmd.Context(), inv, asked)
			}
		},
	}
	cmd.Flags().StringArrayVar(&asked.groups, "group", nil, "replace every node of this group")
	cmd.Flags().StringVar(&asked.with, "with", "", "move the pods to this group, and launch nothing in the old one")
	cmd.Flags().StringVar(&by, "by", "", "when the nodes have to be gone: "+deadlineForms)
	cmd.Flags().BoolVar(&asked.cancel, "cancel", false, "take the request back, with its deadline")
	_ = cmd.RegisterFlagCompletionFunc("group", inv.completeGroups)
	_ = cmd.RegisterFlagCompletionFunc("with", inv.completeGroups)
	return cmd
}

func replace(ctx context.Context, inv *invocation, asked replacement) error {
	ctx, c, err := inv.openClerk(ctx, slices.Concat(asked.nodes, asked.groups)...)
	if err != nil {
		return err
	}
	groups, err := c.groups(asked.groups...)
	if err != nil {
		return err
	}
	all, err := c.readNodes(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.view.ResolveNodes(all, asked.nodes)
	if err != nil {
		return err
	}
	if asked.cancel {
		return c.cancelReplace(ctx, nodes, groups)
	}
	if err := cmp.Or(c.requireManaged(ctx, nodes), c.view.RequireRolled(groups, nodes)); err != nil {
		return err
	}
	// The newest node's birth is "now" by the API server's clock, which a laptop's may not match.
	newest := lo.Latest(lo.Map(all, func(node *corev1.Node, _ int) time.Time { return node.CreationTimestamp.UTC() })...)
	result := orderResult{Order: "replace", Groups: groups, Nodes: nodes.Names(), Deadline: asked.deadline}
	return c.give(ctx, result, c.withDeadline("replacing "+subjects(nodes, groups), asked.deadline, nodes, groups), func(o *orders.Orders) {
		o.Replace, o.Remove = nodes.AddTo(o.Replace), lo.OmitByKeys(o.Remove, nodes.UIDs())
		if !asked.deadline.IsZero() {
			o.Deadlines = lo.Assign(o.Deadlines, lo.SliceToMap(nodes.UIDs(), func(node types.UID) (types.UID, time.Time) { return node, asked.deadline }))
		}
		for _, group := range groups {
			o.Change(group, func(order *orders.Order) {
				order.ReplaceThrough, order.Deadline = newest, orders.NextDeadline(order.Deadline, asked.deadline, time.Now())
			})
		}
	})
}

func (c *clerk) cancelReplace(ctx context.Context, nodes lookup.Nodes, groups []cloud.GroupID) error {
	if err := c.view.RequireMoveByOrder(groups); err != nil {
		return err
	}
	if !c.view.Replaces(nodes, groups) {
		c.log.Warn().Msg("no such request stood; a node that is outdated is still replaced, unless you pause or abort its group")
	}
	result := orderResult{Order: "cancel-replace", Groups: groups, Nodes: nodes.Names()}
	return c.give(ctx, result, c.cancelled(nodes, groups), func(o *orders.Orders) {
		o.Replace = lo.OmitByKeys(o.Replace, nodes.UIDs())
		for _, group := range groups {
			o.Change(group, func(order *orders.Order) {
				order.ReplaceThrough = time.Time{}
				order.CancelMove()
			})
		}
	})
}

// cancelled tells the nodes that are let off from those which an order for their group still covers.
func (c *clerk) cancelled(nodes lookup.Nodes, groups []cloud.GroupID) (lines []string) {
	for _, g := range c.view.Groups {
		order := c.view.Orders.For(g.ID)
		covered := lo.Filter(nodes.MembersOf(g), func(node *corev1.Node, _ int) bool {
			return order.Receiver(g.Created) != "" || !node.CreationTimestamp.After(order.ReplaceThrough)
		})
		if len(covered) > 0 && !slices.Contains(groups, g.ID) {
			nodes = lo.Without(nodes, covered...)
			lines = append(lines, fmt.Sprintf("still replacing %s, by the order for %s; zoneroller replace --group %s --cancel takes that back",
				subjects(covered, nil), g.ID, text.Quote(g.ID)))
		}
	}
	if off := subjects(nodes, groups); off != "" {
		lines = append(lines, "no longer replacing "+off)
	}
	return lines
}

func subjects(nodes lookup.Nodes, groups []cloud.GroupID) string {
	return strings.Join(lo.Compact(append(nodes.Names(), lookup.Join(groups, ", "))), ", ")
}

// withDeadline adds to what is said of an order how its time was understood, or else which earlier deadlines stay.
func (c *clerk) withDeadline(said string, deadline time.Time, nodes lookup.Nodes, groups []cloud.GroupID) []string {
	if !deadline.IsZero() {
		return []string{
			fmt.Sprintf("%s by %s, which is in %s", said, show.Time(deadline), duration.HumanDuration(time.Until(deadline).Round(time.Second))),
			"zoneroller status says whether that will be met, and what stands in the way",
		}
	}
	lines := []string{said}
	stays := func(subject string, standing time.Time) {
		if !standing.IsZero() {
			lines = append(lines, fmt.Sprintf("%s keeps its deadline of %s", subject, show.Time(standing)))
		}
	}
	for _, node := range nodes {
		stays(node.Name, c.view.Orders.Deadlines[node.UID])
	}
	for _, group := range groups {
		stays(string(group), orders.NextDeadline(c.view.Orders.For(group).Deadline, deadline, time.Now()))
	}
	return lines
}
