package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/settings"
	"zoneroller/internal/text"
)

// configureLikeService configures and connects a command, with the service's settings under its own.
func (a *app) configureLikeService(ctx context.Context) (context.Context, error) {
	ctx, err := a.configure(ctx, settings.Console)
	if err != nil {
		return ctx, err
	}
	return ctx, a.connectLikeService(ctx)
}

// configureToWrite is configureLikeService for a command that has no dry run.
func (a *app) configureToWrite(ctx context.Context, command string) (context.Context, error) {
	ctx, err := a.configure(ctx, settings.Console)
	switch {
	case err != nil:
		return ctx, err
	case a.settings.DryRun:
		return ctx, exit.Usage.Errorf("%s writes, and ROLLER_DRY_RUN is set", command)
	}
	return ctx, a.connectLikeService(ctx)
}

func (a *app) connectLikeService(ctx context.Context) error {
	if err := a.connect(); err != nil || a.kube == nil || a.localSettings {
		return err
	}
	published, err := a.records().Settings(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; get that right, or give --local-settings to do without them", err)
	case err != nil || published == nil:
		return err
	}
	return a.adopt(published)
}

// adopt leaves out the service's loosening settings, until it is known which groups they would apply to.
func (a *app) adopt(published settings.Published) error {
	_, told, _ := settings.Parse(a.Env)
	merged, lacking := lo.OmitByKeys(published, published.Loosening()).Under(a.Env)
	parsed, warnings, err := settings.Parse(merged)
	if err != nil {
		return exit.Usage.Errorf("%w\nthese include the service's settings, which --local-settings leaves out", err)
	}
	parsed.Namespace = a.settings.Namespace
	a.settings, a.lackingGates, a.service = parsed, lacking, published
	a.log.Info().Msgf("starting from the settings of the service in %s", parsed.Namespace)
	for _, warning := range warnings {
		if !slices.Contains(told, warning) {
			a.log.Warn().Msgf("in the service's settings: %s", warning)
		}
	}
	return nil
}

// adoptLoosening adds the service's loosening settings, if every one of the groups is one that it selects.
func (a *app) adoptLoosening(ctx context.Context, groups []cloud.GroupID) {
	names := lo.Filter(a.service.Loosening(), func(name string, _ int) bool { return strings.TrimSpace(a.Env[name]) == "" })
	if len(names) == 0 {
		return
	}
	listed := strings.Join(lo.Map(names, func(name string, _ int) string { return name + "=" + text.Quote(a.service[name]) }), " ")
	if others := a.notOfService(ctx, groups); len(others) > 0 {
		a.log.Warn().Msgf("not using the service's %s, because it does not select %s; set that yourself if you mean it", listed, lookup.Join(others, ", "))
		return
	}
	merged, _ := a.service.Under(a.Env)
	looser, _, err := settings.Parse(merged)
	if err != nil {
		a.log.Warn().Msgf("not using the service's %s: %v", listed, err)
		return
	}
	looser.Namespace, looser.ASG, looser.ASGTags, looser.NodePools = a.settings.Namespace, a.settings.ASG, a.settings.ASGTags, a.settings.NodePools
	a.settings = looser
	a.log.Warn().Msgf("using the service's %s", listed)
}

// notOfService returns those of the groups that the service is not known to select.
func (a *app) notOfService(ctx context.Context, groups []cloud.GroupID) []cloud.GroupID {
	theirs, _, _ := settings.Parse(lo.PickByKeys(a.service, []string{"ROLLER_ASG", "ROLLER_ASG_TAGS", "ROLLER_NODEPOOLS"})) // if bad, they select nothing
	others := lo.Reject(groups, func(id cloud.GroupID, _ int) bool {
		if id.Kind() == cloud.NodePool {
			return lo.Some(theirs.NodePools, []string{"*", id.Name()})
		}
		return slices.Contains(theirs.ASG, id.Name())
	})
	if len(others) == 0 || len(theirs.ASGTags) == 0 {
		return others
	}
	service := *a
	service.settings.ASG, service.settings.ASGTags, service.settings.NodePools = nil, theirs.ASGTags, nil
	tagged, _ := service.readSelected(ctx) // none, if that fails
	return lo.Without(others, lo.FilterMap(tagged, func(g cloud.Group, _ int) (cloud.GroupID, bool) { return g.ID, g.Selected })...)
}

// gatesNote is empty unless the service has gates that this command cannot check.
func (a *app) gatesNote() string {
	if len(a.lackingGates) == 0 {
		return ""
	}
	return "the service has health gates, whose addresses are not published: set " + strings.Join(a.lackingGates, " and ")
}
