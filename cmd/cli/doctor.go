package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cloud/karpenter"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/status"
)

// examineLimit ends checks whose calls get no answer, as in a VPC without an endpoint.
const examineLimit = 3 * time.Minute

type doctorResult struct {
	Version string         `json:"version"`
	Checks  []doctor.Check `json:"checks"`
}

func doctorCommand(inv *invocation) *cobra.Command {
	var trial string
	var flags selectionFlags
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "doctor [GROUP...]",
		Short: "Check that a roll can work here",
		Long: `Checks the settings, the rights in Kubernetes and AWS, and each group, and changes nothing.
The rights are the caller's: helm test runs it with those of the service.

--trial also launches one instance, waits for its node, returns it, and reports how AWS behaved.
It evicts no pod that was running before. A running service conducts the trial, with its own rights.
` + exit.Help + `
  3  a check failed`,
		Example: `  zoneroller doctor
  zoneroller doctor general -o json
  zoneroller doctor --trial general`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit <= 0 {
				return exit.Usage.Errorf("--timeout has to be positive")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), limit)
			defer cancel()
			checks, err := examine(ctx, inv, flags, names, trial)
			if err != nil && ctx.Err() != nil {
				err = errors.New("doctor was interrupted, or did not finish within --timeout")
			}
			if len(checks) == 0 {
				return err
			}
			result := doctorResult{Version: buildVersion(), Checks: checks}
			return cmp.Or(inv.printer().Print(result, result.write), err, result.verdict())
		},
	}
	cmd.Flags().StringVar(&trial, "trial", "", "launch one instance of this group, and return it")
	cmd.Flags().Var(newSpan(&limit, time.Hour), "timeout", "how long to try in all")
	_ = cmd.RegisterFlagCompletionFunc("trial", inv.completeGroups)
	flags.addTo(cmd, inv)
	return cmd
}

func examine(ctx context.Context, inv *invocation, flags selectionFlags, names []string, trial string) ([]doctor.Check, error) {
	if trial != "" {
		flags.writer = "doctor --trial"
	}
	ctx, s, err := inv.openSelection(ctx, flags)
	if err != nil {
		return nil, err
	}
	only, onTrial, err := selectForDoctor(ctx, s, names, trial)
	if err != nil {
		return nil, err
	}
	config, err := s.rollerConfig(ctx)
	if err != nil {
		return nil, err
	}
	// The providers outlive an interruption, to see that a trial's instance is returned.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	providers := config.Providers(watching, func() {})
	d := doctor.Doctor{Settings: s.settings, Kube: s.kube, Only: only, Groups: providers[cloud.ASG].(*asg.Provider)}
	d.Pools, _ = providers[cloud.NodePool].(*karpenter.Provider) // there is none without a cluster

	limited, cancel := context.WithTimeout(ctx, examineLimit)
	defer cancel()
	checks := d.Examine(limited)
	if onTrial == "" || ctx.Err() != nil {
		return checks, ctx.Err()
	}
	return runTrial(ctx, s.session, d, onTrial, checks)
}

// selectForDoctor finds the groups that are named, and that of the trial if there is to be one, and selects them.
func selectForDoctor(ctx context.Context, s *selection, names []string, trial string) (only []cloud.GroupID, onTrial cloud.GroupID, err error) {
	if trial == "" && len(names) == 0 {
		err = s.requireGroups()
	}
	if err != nil || trial == "" && len(names) == 0 && len(s.service.Loosening()) == 0 {
		return nil, "", err
	}
	selected, _ := s.readSelected(ctx) // the checks say why, if it fails
	only, errOnly := lookup.AmongSelected(names, selected)
	tried, errTried := lookup.AmongSelected([]string{trial}, selected)
	if trial != "" {
		onTrial, errTried = lookup.One("--trial", tried, errTried)
	}
	named := lo.Union(only, tried)
	if err := cmp.Or(errOnly, errTried); err != nil {
		return nil, "", err
	}
	if i := slices.IndexFunc(named, func(id cloud.GroupID) bool { return id.Kind() == cloud.NodePool }); i >= 0 && s.kube == nil {
		return nil, "", exit.Usage.Errorf("%s needs a cluster, and ROLLER_KUBERNETES is false", named[i])
	}
	s.selectAlso(named, selected)
	if len(only) == 0 {
		s.adoptLoosening(ctx, lo.Union(named, lookup.IDsRead(selected)))
		return nil, onTrial, nil
	}
	s.adoptLoosening(ctx, named)
	return named, onTrial, nil
}

func (r doctorResult) count(outcome doctor.Outcome) int {
	return lo.CountBy(r.Checks, func(c doctor.Check) bool { return c.Outcome == outcome })
}

func (r doctorResult) verdict() error {
	if failed := r.count(doctor.Failed); failed > 0 {
		return exit.Blocked.Errorf("%d of %d checks failed", failed, len(r.Checks))
	}
	return nil
}

func (r doctorResult) write(p *show.Page) {
	p.Styled(show.Bold, "zoneroller %s", r.Version)
	var group cloud.GroupID
	for _, c := range r.Checks {
		if c.Group != group {
			group = c.Group
			p.Line("")
			p.Styled(show.Bold, "%s", status.Group{ID: group, Aliases: lo.Compact([]string{c.Alias})}.Title())
		}
		label, colour := "passed", show.Green
		switch {
		case c.Outcome == doctor.Failed:
			label, colour = "FAILED", show.Red
		case c.Outcome == doctor.NotCheckable:
			label, colour = "unknown", show.Yellow
		case c.Remedy != "":
			colour = show.Yellow
		}
		p.Styled(colour, "  %-7s  %s: %s", label, c.Topic.Words(), c.Message)
		if c.Remedy != "" {
			p.Line("  %-7s  fix: %s", "", c.Remedy)
		}
	}
	p.Line("")
	p.Line("%d passed, %d failed, %d could not be checked", r.count(doctor.Passed), r.count(doctor.Failed), r.count(doctor.NotCheckable))
}
