package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/outlook"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller"
	"zoneroller/roller/planner"
)

// planLimit ends a plan whose informers cannot fill.
const planLimit = 3 * time.Minute

var errPlanWith = exit.Usage.Errorf("--with takes one group, and needs one to move from, as in: zoneroller plan blue --with green")

// planQuestion is what the command line asks about.
type planQuestion struct {
	flags          selectionFlags
	groups         []string
	with, handover string
	assumeOutdated bool
}

func planCommand(inv *invocation) *cobra.Command {
	var question planQuestion
	var strict bool
	by, failOn := choose("node", "workload"), choose("none", "blocker", "warning")
	cmd := &cobra.Command{
		Use:   "plan [GROUP...]",
		Short: "Show what a roll would do, and change nothing",
		Long: `Shows, for each group, which nodes are outdated and why, their order, the zone of each launch,
the stateful pods that will restart, the data that will be discarded, and every blocker with its fix.
It starts from the service's settings, which ROLLER_* variables and flags override.
` + exit.Help + `
  3  with --strict or --fail-on: a node is blocked, an order is bad, a group is halted, held or not zoneroller's
     to roll, a deadline will be missed, or there is a warning`,
		Example: `  zoneroller plan general database
  zoneroller plan --assume-outdated --by workload --fail-on warning
  zoneroller plan blue --with green
  zoneroller plan --handover general-2
  zoneroller plan --asg-tags team=platform -o json`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			question.groups = append(question.groups, names...)
			if question.with != "" && len(question.groups) == 0 {
				return errPlanWith
			}
			if question.handover != "" && (len(question.groups) > 0 || question.flags.chosen || question.assumeOutdated) {
				return exit.Usage.Errorf("--handover finds its groups by their lineage; name no other, and leave --assume-outdated out")
			}
			if strict && failOn.is("none") {
				failOn.value = "blocker"
			}
			result, refusal, err := plan(cmd.Context(), inv, question)
			if err != nil {
				return err
			}
			write := result.Write
			if by.is("workload") {
				result.Workloads = show.ByWorkload(result.Groups)
				write = result.WriteByWorkload
			}
			return cmp.Or(inv.printer().Print(result, write), lo.Ternary(failOn.is("none"), nil, refusal), planVerdict(result, failOn))
		},
	}
	cmd.Flags().BoolVar(&question.assumeOutdated, "assume-outdated", false, "plan as if every node were outdated")
	cmd.Flags().StringArrayVar(&question.groups, "group", nil, "the same as naming the group")
	cmd.Flags().StringVar(&question.with, "with", "", "plan to move the group's pods to this group")
	cmd.Flags().StringVar(&question.handover, "handover", "", "plan the handover to this group")
	cmd.Flags().BoolVar(&strict, "strict", false, "the same as --fail-on blocker")
	by.addTo(cmd, "by", "", "arrange the findings by")
	failOn.addTo(cmd, "fail-on", "", "exit with 3 on")
	question.flags.addTo(cmd, inv)
	return cmd
}

// plan also returns why a handover would refuse to begin.
func plan(ctx context.Context, inv *invocation, question planQuestion) (result show.Plan, refusal, err error) {
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	ctx, s, err := inv.openSelection(ctx, question.flags)
	switch {
	case err != nil:
	case question.handover == "":
		result, err = planGroups(ctx, s, question)
	default:
		if result, refusal, err = planHandover(ctx, s, question.handover); err == nil && refusal != nil {
			s.log.Warn().Msg("as things stand, zoneroller handover would refuse to begin")
		}
	}
	return result, refusal, err
}

func planGroups(ctx context.Context, s *selection, question planQuestion) (show.Plan, error) {
	result := show.Plan{Groups: []status.Group{}}
	chosen, receiver, err := selectForPlan(ctx, s, question)
	if err != nil {
		return result, err
	}
	if note := s.gatesNote(); note != "" {
		s.log.Warn().Msgf("%s to check them", note)
	}
	warnOfOtherSettings(ctx, s)
	var before install.View
	asked := roller.Question{AssumeOutdated: question.assumeOutdated}
	if receiver != "" {
		asked.Orders = func(o *orders.Orders) {
			before.Orders.Groups = maps.Clone(o.Groups)
			before.Move(o, chosen, receiver, time.Time{})
		}
	}
	plan, err := s.preview(ctx, asked)
	if err != nil {
		return result, err
	}
	if receiver != "" {
		before.Groups = lo.Map(plan.Groups, func(g *planner.GroupPlan, _ int) status.Group { return g.Status })
		if err := before.CheckMove(chosen[0], receiver); err != nil {
			return result, err
		}
	}
	for _, g := range plan.Groups {
		// The service may roll groups that were not asked about here.
		if g.Selected && (len(chosen) == 0 || slices.Contains(chosen, g.ID) || g.ID == receiver && unread(g.Status)) {
			result.Groups = append(result.Groups, show.ForPeople(g.Status))
		}
	}
	for _, finding := range plan.Stranded {
		result.Stranded = append(result.Stranded, show.Stranded{Pod: finding.Pod.Key().String(), Reason: finding.Reason})
	}
	return result, nil
}

// warnOfOtherSettings keeps a plan from being taken for that of a service in another namespace.
func warnOfOtherSettings(ctx context.Context, s *selection) {
	if s.service != nil || s.flags.local {
		return
	}
	if other, found := lo.Find(s.records().Elsewhere(ctx), install.View.HasService); found {
		s.log.Warn().Msgf("the settings of the service in %s are not used; give --namespace %[1]s for those", other.Namespace)
	}
}

// selectForPlan keeps the groups that the settings select, since their priorities and limits bear on the named ones.
func selectForPlan(ctx context.Context, s *selection, question planQuestion) (chosen []cloud.GroupID, receiver cloud.GroupID, err error) {
	if err := s.requireGroups(); len(question.groups) == 0 && (err != nil || len(s.service.Loosening()) == 0) {
		return nil, "", err
	}
	selected, err := s.readSelected(ctx)
	if err != nil {
		return nil, "", err
	}
	chosen, errChosen := s.narrowTo(question.groups, selected)
	with, errWith := lookup.AmongSelected([]string{question.with}, selected)
	s.selectAlso(slices.Concat(chosen, with), selected)
	if err := cmp.Or(errChosen, errWith); err != nil {
		return nil, "", err
	}
	if len(with) > 0 && (len(with) > 1 || len(chosen) > 1) {
		return nil, "", errPlanWith
	}
	s.adoptLoosening(ctx, lo.CoalesceSliceOrEmpty(slices.Concat(chosen, with), lookup.IDsRead(selected)))
	return chosen, lo.FirstOrEmpty(with), nil
}

func planVerdict(r show.Plan, failOn *choice) error {
	for _, g := range r.Groups {
		if unread(g) {
			return fmt.Errorf("%s could not be planned", g.ID)
		}
	}
	switch {
	case failOn.is("none"):
		return nil
	case len(r.Groups) == 0:
		return exit.Usage.Errorf("no group matches the settings, so nothing was checked")
	case slices.ContainsFunc(r.Groups, outlook.Unknown):
		return errors.New("not every group could be planned")
	case slices.ContainsFunc(r.Groups, isHeldUp):
		return exit.Blocked.Errorf("not every outdated node could be replaced")
	case slices.ContainsFunc(r.Groups, func(g status.Group) bool { return g.Deadline.Missed.Holds() }):
		return exit.Blocked.Errorf("a deadline will be missed")
	case failOn.is("warning") && slices.ContainsFunc(r.Groups, warnsOfWorkloads):
		return exit.Blocked.Errorf("there are warnings about workloads")
	}
	return nil
}

func unread(g status.Group) bool {
	return g.Reason.Code == reason.GroupMissing || g.Reason.Code == reason.GroupUnreadable
}

func isHeldUp(g status.Group) bool {
	return !outlook.Settled(g) && (g.Reason.Holds() && g.State != status.Rolling || g.Doubt.Holds()) || slices.ContainsFunc(g.Nodes, status.Node.Blocked)
}

func warnsOfWorkloads(g status.Group) bool {
	return slices.ContainsFunc(g.Nodes, func(node status.Node) bool { return len(node.Findings) > 0 })
}
