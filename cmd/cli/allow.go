package cli

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
	"zoneroller/roller"
)

// reasonLimit keeps the orders within their ConfigMap.
const reasonLimit = 300

func allowCommand(inv *invocation) *cobra.Command {
	var why string
	var cancel bool
	cmd := &cobra.Command{
		Use:   "allow NODE... (--reason TEXT | --cancel)",
		Short: "Consent to all that would end with some nodes",
		Long: `Consents, for these nodes alone, to the loss of their local data and of pods that nothing recreates, and sets aside
do-not-disrupt, safe-to-evict, running jobs, the holds of workloads and a member that is down.
It never covers a disruption budget or a pod with nowhere to go, and it makes no node outdated.

It shows what that gives up, as "zoneroller plan" does beforehand. The history has who gave it, why, and what was lost.`,
		Example: `  zoneroller allow ip-10-0-1-23.us-east-2.compute.internal --reason "ticket 4711: agreed with payments"
  zoneroller allow i-0123456789abcdef0 --cancel`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			why = strings.Join(strings.Fields(text.Plain(why)), " ")
			switch {
			case len(names) == 0:
				return exit.Usage.Errorf("name the nodes to allow")
			case why == "" && !cancel:
				return exit.Usage.Errorf("say with --reason why you consent; it goes into the history")
			case utf8.RuneCountInString(why) > reasonLimit:
				return exit.Usage.Errorf("--reason has more than %d characters; refer to a ticket for the rest", reasonLimit)
			}
			ctx, c, err := inv.openClerk(cmd.Context(), names...)
			if err != nil {
				return err
			}
			all, err := c.readNodes(ctx)
			if err != nil {
				return err
			}
			nodes, err := all.Resolve(names)
			switch {
			case err != nil:
				return err
			case cancel:
				return c.cancelAllow(ctx, nodes, why)
			}
			return c.allow(ctx, nodes, why)
		},
	}
	cmd.Flags().StringVar(&why, "reason", "", "why, for the history")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "take the consent back, for all that has not gone yet")
	return cmd
}

func (c *clerk) allow(ctx context.Context, nodes lookup.Nodes, why string) error {
	if err := c.requireManaged(ctx, nodes); err != nil {
		return err
	}
	result := orderResult{Order: "allow", Nodes: nodes.Names(), Reason: why, Consent: c.weigh(ctx, nodes)}
	by := c.user(ctx)
	return c.give(ctx, result, []string{"allowed " + subjects(nodes, nil) + ": " + why}, func(o *orders.Orders) {
		o.Allow = lo.Assign(o.Allow, lo.SliceToMap(nodes, func(node *corev1.Node) (types.UID, orders.Allowance) {
			return node.UID, orders.Allowance{Node: types.NodeName(node.Name), By: by, Reason: why}
		}))
	})
}

func (c *clerk) cancelAllow(ctx context.Context, nodes lookup.Nodes, why string) error {
	if len(lo.PickByKeys(c.view.Orders.Allow, nodes.UIDs())) == 0 {
		c.log.Warn().Msg("no such consent stood")
	}
	result := orderResult{Order: "cancel-allow", Nodes: nodes.Names(), Reason: why}
	return c.give(ctx, result, []string{"no longer allowing " + subjects(nodes, nil)}, func(o *orders.Orders) {
		o.Allow = lo.OmitByKeys(o.Allow, nodes.UIDs())
	})
}

// weigh finds what the consent gives up. Whoever may give orders need not be allowed to read pods or AWS, and then
// sees only the blocker that the service has published for each node.
func (c *clerk) weigh(ctx context.Context, nodes lookup.Nodes) (consent show.Consent) {
	planned, err := planWithoutConsent(ctx, c.session, c.view, nodes)
	for _, name := range nodes.Names() {
		node, found := lookup.Listed(planned, name)
		if !found {
			node, _ = lookup.Listed(c.view.Groups, name)
			consent.Unexamined = append(consent.Unexamined, name)
		}
		consent.Add(name, node)
	}
	if err != nil {
		c.log.Warn().Msgf("the nodes could not be examined: %v", err)
	}
	return consent
}

func planWithoutConsent(ctx context.Context, opened *session, view install.View, nodes lookup.Nodes) ([]status.Group, error) {
	s := &selection{session: new(*opened)}
	if err := s.joinService(ctx); err != nil {
		return nil, err
	}
	s.adoptLoosening(ctx, lookup.IDs(lo.Filter(view.Groups, func(g status.Group, _ int) bool { return len(nodes.MembersOf(g)) > 0 })))
	plan, err := s.preview(ctx, roller.Question{AssumeOutdated: true, Orders: func(o *orders.Orders) { o.Allow = lo.OmitByKeys(o.Allow, nodes.UIDs()) }})
	if err != nil {
		return nil, err
	}
	groups := selectedIn(plan)
	if g, found := lo.Find(groups, unread); found {
		err = errors.New(g.Reason.Message)
	}
	return groups, err
}
