package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

func approveCommand(inv *invocation) *cobra.Command {
	var expected string
	cmd := &cobra.Command{
		Use:   "approve (GROUP... | NODE...)",
		Short: "Let a group roll to its current revision, or just some nodes",
		Long: `With ROLLER_APPROVAL=manual, approves the revision that status shows. It has the service read the group afresh,
and refuses if that finds a newer one. Each revision needs its own approval. Naming nodes lets just those be replaced.
` + exit.Help + `
  3  the group has a revision that had not been shown yet; nothing was approved`,
		Example: `  zoneroller approve database
  zoneroller approve database --revision "$(cat reviewed-revision)"
  zoneroller approve i-0123456789abcdef0`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(lookup.Split(names)) == 0 {
				return exit.Usage.Errorf("name the groups or the nodes to approve")
			}
			return approve(cmd.Context(), inv, names, strings.TrimSpace(expected))
		},
	}
	cmd.Flags().StringVar(&expected, "revision", "", "fail unless this is the revision, or the version of its launch template")
	return cmd
}

func approve(ctx context.Context, inv *invocation, names []string, expected string) error {
	ctx, c, err := inv.openClerk(ctx, names...)
	if err != nil {
		return err
	}
	groups, errGroups := c.groups(names...)
	if errGroups == nil {
		return c.approveGroups(ctx, groups, expected)
	}
	all, err := c.readNodes(ctx)
	if err != nil || !slices.ContainsFunc(lookup.Split(names), func(name string) bool { return all.Find(name) != nil }) {
		return errGroups
	}
	nodes, err := all.Resolve(names)
	switch {
	case err != nil:
		return exit.Usage.Errorf("%w; name only nodes, or only groups", err)
	case expected != "":
		return exit.Usage.Errorf("--revision goes with groups, not with nodes")
	}
	if err := cmp.Or(c.requireManaged(ctx, nodes), c.view.RequireRolled(nil, nodes)); err != nil {
		return err
	}
	said := "approved the replacement of " + strings.Join(nodes.Names(), ", ")
	return c.give(ctx, orderResult{Order: "approve", Nodes: nodes.Names()}, []string{said}, func(o *orders.Orders) {
		o.ApprovedNodes = nodes.AddTo(o.ApprovedNodes)
	})
}

func (c *clerk) approveGroups(ctx context.Context, groups []cloud.GroupID, expected string) error {
	if err := c.view.RequireRolled(groups, nil); err != nil {
		return err
	}
	current, err := c.currentStatus(ctx)
	if err != nil {
		return err
	}
	result := orderResult{Order: "approve", Groups: groups, Revisions: map[cloud.GroupID]cloud.Revision{}}
	var said []string
	for _, group := range groups {
		shown := lookup.ByID(current, group)
		switch {
		case shown.Revision == "":
			return exit.Usage.Errorf("zoneroller has not published a revision of %s yet", group)
		case expected != "" && !lookup.IsRevision(shown.Revision, expected):
			return exit.Usage.Errorf("the revision of %s is %s, not %s", group, shown.Revision, expected)
		case expected == "" && shown.Revision != lookup.ByID(c.view.Seen, group).Revision && (shown.Outdated > 0 || lookup.ByID(c.view.Seen, group).Revision != ""):
			return exit.Blocked.Errorf("%s has the revision %s, which had not been shown yet, so nothing was approved%s\n"+
				"read zoneroller plan %s, and then run zoneroller approve %[4]s --revision %s", group, shown.Revision,
				lo.Ternary(shown.Changes == "", "", "; it changes "+shown.Changes), text.Quote(group), text.Quote(shown.Revision))
		}
		if !shown.Controls.Approval && !shown.Reason.Holds() {
			c.log.Warn().Msgf("%s needs no approval, and rolls to any revision; ROLLER_APPROVAL=manual changes that", group)
		}
		result.Revisions[group] = shown.Revision
		said = append(said, fmt.Sprintf("approved %s at %s", group, shown.Revision))
		if shown.Changes != "" {
			said = append(said, "  changes: "+shown.Changes)
		}
	}
	c.view.Groups = current
	return c.give(ctx, result, said, func(o *orders.Orders) {
		for group, revision := range result.Revisions {
			o.Change(group, func(order *orders.Order) { order.Approved = revision })
		}
	})
}

// currentStatus shows a revision that has come since the service last read the group.
func (c *clerk) currentStatus(ctx context.Context) (groups []status.Group, err error) {
	groups, fresh := c.view.Groups, false
	if c.view.MayRun() {
		install.OutwaitReuse(ctx)
		groups, fresh, err = c.records().Refresh(ctx, c.view.Groups, lo.Ternary(c.view.Leaseless(), install.ProbeFor, install.AnswerWithin))
	}
	if err == nil && !fresh {
		c.log.Warn().Msg("the service has not confirmed the revision, so this is the last that it published")
	}
	return groups, err
}
