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

func (a *app) doctorCommand() *cobra.Command {
	var trial string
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
		ValidArgsFunction: a.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			if limit <= 0 {
				return exit.Usage.Errorf("--timeout has to be positive")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), limit)
			defer cancel()
			checks, err := a.doctor(ctx, names, trial)
			if err != nil && ctx.Err() != nil {
				err = errors.New("doctor was interrupted, or did not finish within --timeout")
			}
			if len(checks) == 0 {
				return err
			}
			result := doctorResult{Version: buildVersion(), Checks: checks}
			return cmp.Or(a.printer().Print(result, result.write), err, result.verdict())
		},
	}
	cmd.Flags().StringVar(&trial, "trial", "", "launch one instance of this group, and return it")
	cmd.Flags().DurationVar(&limit, "timeout", time.Hour, "how long to try in all")
	_ = cmd.RegisterFlagCompletionFunc("trial", a.completeGroups)
	a.selectionFlags(cmd)
	return cmd
}

func (a *app) doctor(ctx context.Context, names []string, trial string) ([]doctor.Check, error) {
	ctx, only, onTrial, err := a.configureDoctor(ctx, names, trial)
	if err != nil {
		return nil, err
	}
	config, err := a.rollerConfig(ctx)
	if err != nil {
		return nil, err
	}
	// The providers outlive an interruption, to see that a trial's instance is returned.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	providers := config.Providers(watching, func() {})
	d := doctor.Doctor{Settings: a.settings, Kube: a.kube, Only: only, Groups: providers[cloud.ASG].(*asg.Provider)}
	d.Pools, _ = providers[cloud.NodePool].(*karpenter.Provider) // there is none without a cluster

	limited, cancel := context.WithTimeout(ctx, examineLimit)
	defer cancel()
	checks := d.Examine(limited)
	if onTrial == "" || ctx.Err() != nil {
		return checks, ctx.Err()
	}
	return a.trial(ctx, d, onTrial, checks)
}

// configureDoctor also finds the groups that are named, and that of the trial if there is to be one, and selects them.
func (a *app) configureDoctor(ctx context.Context, names []string, trial string) (_ context.Context, only []cloud.GroupID, onTrial cloud.GroupID, err error) {
	if trial == "" {
		ctx, err = a.configureLikeService(ctx)
	} else {
		ctx, err = a.configureToWrite(ctx, "doctor --trial")
	}
	if err == nil && trial == "" && len(names) == 0 {
		err = a.requireGroups()
	}
	if err != nil || trial == "" && len(names) == 0 && len(a.service.Loosening()) == 0 {
		return ctx, nil, "", err
	}
	selected, _ := a.readSelected(ctx) // the checks say why, if it fails
	only, errOnly := lookup.AmongSelected(names, selected)
	tried, errTried := lookup.AmongSelected([]string{trial}, selected)
	if trial != "" {
		onTrial, errTried = lookup.One("--trial", tried, errTried)
	}
	named := lo.Union(only, tried)
	if err := cmp.Or(errOnly, errTried); err != nil {
		return ctx, nil, "", err
	}
	if i := slices.IndexFunc(named, func(id cloud.GroupID) bool { return id.Kind() == cloud.NodePool }); i >= 0 && a.kube == nil {
		return ctx, nil, "", exit.Usage.Errorf("%s needs a cluster, and ROLLER_KUBERNETES is false", named[i])
	}
	a.selectAlso(named, selected)
	if len(only) == 0 {
		a.adoptLoosening(ctx, lo.Union(named, lookup.IDsRead(selected)))
		return ctx, nil, onTrial, nil
	}
	a.adoptLoosening(ctx, named)
	return ctx, named, onTrial, nil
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
