package doctor

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cloud/karpenter"
	"zoneroller/internal/settings"
)

const parallelCalls = 8

// Doctor examines one installation.
type Doctor struct {
	Settings settings.Settings
	Groups   *asg.Provider
	// Kube and Pools are nil without a cluster.
	Kube  kubernetes.Interface
	Pools *karpenter.Provider
	// Only, unless empty, are the groups to examine among those selected.
	Only []cloud.GroupID
}

// Examine changes nothing. It returns the checks of the installation, and then those of each group.
func (d Doctor) Examine(ctx context.Context) []Check {
	checks := checkSettings(d.Settings)
	all, unread := d.read(ctx)
	groups := lo.Filter(all, func(g cloud.Group, _ int) bool { return len(d.Only) == 0 || slices.Contains(d.Only, g.ID) })
	var site site
	if d.Kube != nil {
		checks = append(checks, d.checkRights(ctx, groups))
		site = d.survey(ctx)
	}
	if site.noEvents = d.Groups.EventsUnread(ctx); site.noEvents.Holds() {
		checks = append(checks, aboutEvents.because(NotCheckable, site.noEvents))
	}
	checks = append(checks, unread...)
	if len(groups)+len(unread) == 0 {
		checks = append(checks, aboutSettings.failed("the settings match no group").
			fix("check ROLLER_ASG_TAGS and ROLLER_NODEPOOLS, the region and the account"))
	}
	return append(checks, slices.Concat(inParallel(groups, func(g cloud.Group) []Check {
		return lo.Map(d.checkGroup(ctx, g, all, site), func(c Check, _ int) Check { c.Group, c.Alias = g.ID, lo.FirstOrEmpty(g.Aliases); return c })
	})...)...)
}

// read returns the selected groups, and a failure for each provider that gave none.
func (d Doctor) read(ctx context.Context) (groups []cloud.Group, unread []Check) {
	providers := []cloud.Provider{d.Groups}
	if d.Pools != nil {
		providers = append(providers, d.Pools)
	}
	for _, provider := range providers {
		found, err := provider.Read(ctx, nil)
		// What would hold up a roll is looked for only in a group that is outdated, or asked for.
		current := lo.FilterMap(found, func(g cloud.Group, _ int) (cloud.GroupID, bool) { return g.ID, !g.Unread.Holds() })
		if len(current) > 0 {
			found, err = provider.Read(ctx, current)
		}
		if err != nil {
			unread = append(unread, failedCall(aboutAccess, err))
		}
		groups = append(groups, lo.Filter(found, func(g cloud.Group, _ int) bool { return g.Selected })...)
	}
	return groups, unread
}

func failedCall(topic Topic, err error) Check {
	if action := asg.Denied(err); action != "" {
		return topic.failed("%v", err).fix("allow %s in the roller's IAM policy", action)
	}
	return topic.failed("%v", err).fix("check the credentials and the region, and that the service's endpoint can be reached")
}

func checkSettings(s settings.Settings) (checks []Check) {
	if s.Hold.Holds() {
		checks = append(checks, aboutSettings.because(Failed, s.Hold))
	}
	if s.AgeHold.Holds() {
		checks = append(checks, aboutSettings.because(Failed, s.AgeHold))
	}
	switch {
	case len(checks) > 0:
		return checks
	case s.DryRun:
		return []Check{aboutSettings.passed("valid, but a dry run replaces nothing").fix("unset ROLLER_DRY_RUN when you are ready")}
	}
	return []Check{aboutSettings.passed("valid")}
}

func inParallel[In, Out any](inputs []In, ask func(In) Out) []Out {
	answers := make([]Out, len(inputs))
	var running errgroup.Group
	running.SetLimit(parallelCalls)
	for i, input := range inputs {
		running.Go(func() error {
			answers[i] = ask(input)
			return nil
		})
	}
	_ = running.Wait() // none fails
	return answers
}
