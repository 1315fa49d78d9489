package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
)

// removal is what the command line asks for: nodes, or a number of a group's.
type removal struct {
	nodes  []string
	group  string
	count  int
	cancel bool
}

func removeCommand(inv *invocation) *cobra.Command {
	var asked removal
	cmd := &cobra.Command{
		Use:   "remove (NODE... | --group GROUP --count N)",
		Short: "Take nodes out without a replacement",
		Long: `Has the service drain and terminate nodes, and lower their group by as much. A node with a pod that would fit
nowhere else is blocked, and the others go. A node is named by its name or its instance ID.

--count has the service pick the emptiest nodes that keep the zones even, and a node in each zone that has a volume.
Nodes that are already to be removed count towards it. The command returns once the order is stored.`,
		Example: `  zoneroller remove ip-10-0-1-23.us-east-2.compute.internal
  zoneroller remove --group general --count 2
  zoneroller remove --group general --cancel`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			asked.nodes = lookup.Split(names)
			switch grouped := asked.group != ""; {
			case (len(asked.nodes) > 0) == grouped:
				return exit.Usage.Errorf("name the nodes to remove, or give one --group, but not both")
			case cmd.Flags().Changed("count") && !grouped:
				return exit.Usage.Errorf("--count goes with --group")
			case grouped && !asked.cancel && asked.count < 1:
				return exit.Usage.Errorf("--group needs a --count of 1 or more")
			}
			return remove(cmd.Context(), inv, asked)
		},
	}
	cmd.Flags().StringVar(&asked.group, "group", "", "pick the nodes from this group")
	cmd.Flags().IntVar(&asked.count, "count", 0, "how many to pick")
	cmd.Flags().BoolVar(&asked.cancel, "cancel", false, "take the request back; with --group, for all its nodes")
	_ = cmd.RegisterFlagCompletionFunc("group", inv.completeGroups)
	return cmd
}

func remove(ctx context.Context, inv *invocation, asked removal) error {
	ctx, c, err := inv.openClerk(ctx, append(asked.nodes, asked.group)...)
	if err != nil {
		return err
	}
	all, err := c.readNodes(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.nodesToRemove(ctx, all, asked)
	if err != nil {
		return err
	}
	result, subjects := orderResult{Order: "remove", Nodes: nodes.Names()}, strings.Join(nodes.Names(), ", ")
	if asked.cancel {
		result.Order = "cancel-remove"
		return c.give(ctx, result, []string{"no longer removing " + subjects}, func(o *orders.Orders) {
			o.Remove = lo.OmitByKeys(o.Remove, nodes.UIDs())
		})
	}
	if err := c.requireManaged(ctx, nodes); err != nil {
		return err
	}
	return c.give(ctx, result, []string{"removing " + subjects}, func(o *orders.Orders) {
		o.Remove, o.Replace = nodes.AddTo(o.Remove), lo.OmitByKeys(o.Replace, nodes.UIDs())
	})
}

func (c *clerk) nodesToRemove(ctx context.Context, all lookup.Nodes, asked removal) (lookup.Nodes, error) {
	if len(asked.nodes) > 0 {
		return c.view.ResolveNodes(all, asked.nodes)
	}
	groups, err := lookup.Groups([]string{asked.group}, c.view.Groups)
	if _, err := lookup.One("--group", groups, err); err != nil {
		return nil, err
	}
	members := all.MembersOf(lookup.ByID(c.view.Groups, groups[0]))
	going := lo.Filter(members, func(node *corev1.Node, _ int) bool { return c.view.Orders.Remove[node.UID] != "" })
	switch {
	case asked.cancel && len(going) == 0:
		return nil, exit.Usage.Errorf("no node of %s is to be removed", groups[0])
	case asked.cancel || asked.count == len(going):
		return going, nil
	case asked.count < len(going):
		return nil, exit.Usage.Errorf("%s of %s are already to be removed; first cancel that", reason.Count(len(going), "node"), groups[0])
	case asked.count > len(members):
		return nil, exit.Usage.Errorf("%s has only %s", groups[0], reason.Count(len(members), "node"))
	}
	names, err := c.pick(ctx, groups[0], asked.count-len(going))
	if err != nil {
		return nil, err
	}
	picked := lo.Compact(lo.Map(names, func(name types.NodeName, _ int) *corev1.Node { return all.Find(string(name)) }))
	if found := len(going) + len(picked); found < asked.count {
		return nil, exit.Usage.Errorf("only %s of %s can go while each zone that has a volume keeps one; to remove others, name them",
			reason.Count(found, "node"), groups[0])
	}
	return append(going, picked...), nil
}

// pick asks the service, which can see the pods.
func (c *clerk) pick(ctx context.Context, group cloud.GroupID, count int) ([]types.NodeName, error) {
	askFor := func(count int) error {
		return orders.Give(ctx, c.records().ConfigMaps(), func(o *orders.Orders) { o.Change(group, func(order *orders.Order) { order.Pick = count }) })
	}
	if err := askFor(count); err != nil {
		return nil, fmt.Errorf("ask the service for the emptiest nodes: %w", err)
	}
	groups, fresh, err := c.records().Refresh(ctx, c.view.Groups, install.AnswerWithin)
	shown := lookup.ByID(groups, group)
	switch err := cmp.Or(err, askFor(0)); {
	case err != nil:
		return nil, err
	case !fresh:
		return nil, fmt.Errorf("no service in namespace %s has answered which nodes are the emptiest; name the nodes to remove", c.view.Namespace)
	case shown.Revision == "":
		return nil, fmt.Errorf("the nodes of %s are unknown: %s", group, shown.Reason)
	}
	return lo.Slice(shown.Emptiest, 0, count), nil
}
