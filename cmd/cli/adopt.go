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

// joinService connects, and puts the settings that a service has published under the command's own.
func (s *selection) joinService(ctx context.Context) error {
	if err := s.connect(); err != nil || s.kube == nil || s.flags.local {
		return err
	}
	published, err := s.records().Settings(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; get that right, or give --local-settings to do without them", err)
	case err != nil || published == nil:
		return err
	}
	return s.adopt(published)
}

// adopt leaves out the service's loosening settings, until it is known which groups they would apply to.
func (s *selection) adopt(published settings.Published) error {
	_, told, _ := settings.Parse(s.Env)
	merged, lacking := lo.OmitByKeys(published, published.Loosening()).Under(s.Env)
	parsed, warnings, err := settings.Parse(merged)
	if err != nil {
		return exit.Usage.Errorf("%w\nthese include the service's settings, which --local-settings leaves out", err)
	}
	parsed.Namespace = s.settings.Namespace
	s.settings, s.lackingGates, s.service = parsed, lacking, published
	s.log.Info().Msgf("starting from the settings of the service in %s", parsed.Namespace)
	for _, warning := range warnings {
		if !slices.Contains(told, warning) {
			s.log.Warn().Msgf("in the service's settings: %s", warning)
		}
	}
	return nil
}

// adoptLoosening adds the service's loosening settings, if every one of the groups is one that it selects.
func (s *selection) adoptLoosening(ctx context.Context, groups []cloud.GroupID) {
	names := lo.Filter(s.service.Loosening(), func(name string, _ int) bool { return strings.TrimSpace(s.Env[name]) == "" })
	if len(names) == 0 {
		return
	}
	listed := strings.Join(lo.Map(names, func(name string, _ int) string { return name + "=" + text.Quote(s.service[name]) }), " ")
	if others := s.notOfService(ctx, groups); len(others) > 0 {
		s.log.Warn().Msgf("not using the service's %s, because it does not select %s; set that yourself if you mean it", listed, lookup.Join(others, ", "))
		return
	}
	merged, _ := s.service.Under(s.Env)
	looser, _, err := settings.Parse(merged)
	if err != nil {
		s.log.Warn().Msgf("not using the service's %s: %v", listed, err)
		return
	}
	looser.Namespace, looser.ASG, looser.ASGTags, looser.NodePools = s.settings.Namespace, s.settings.ASG, s.settings.ASGTags, s.settings.NodePools
	s.settings = looser
	s.log.Warn().Msgf("using the service's %s", listed)
}

// notOfService returns those of the groups that the service is not known to select.
func (s *selection) notOfService(ctx context.Context, groups []cloud.GroupID) []cloud.GroupID {
	theirs, _, _ := settings.Parse(lo.PickByKeys(s.service, []string{"ROLLER_ASG", "ROLLER_ASG_TAGS", "ROLLER_NODEPOOLS"})) // if bad, they select nothing
	others := lo.Reject(groups, func(id cloud.GroupID, _ int) bool {
		if id.Kind() == cloud.NodePool {
			return lo.Some(theirs.NodePools, []string{"*", id.Name()})
		}
		return slices.Contains(theirs.ASG, id.Name())
	})
	if len(others) == 0 || len(theirs.ASGTags) == 0 {
		return others
	}
	service := *s.session
	service.settings.ASG, service.settings.ASGTags, service.settings.NodePools, service.asTagged = nil, theirs.ASGTags, nil, nil
	tagged, _ := service.readSelected(ctx) // none, if that fails
	return lo.Without(others, lo.FilterMap(tagged, func(g cloud.Group, _ int) (cloud.GroupID, bool) { return g.ID, g.Selected })...)
}

// gatesNote is empty unless the service has gates that this command cannot check.
func (s *selection) gatesNote() string {
	if len(s.lackingGates) == 0 {
		return ""
	}
	return "the service has health gates, whose addresses are not published: set " + strings.Join(s.lackingGates, " and ")
}

// requireGates keeps a command from rolling past gates that the service would heed.
func (s *selection) requireGates() error {
	if note := s.gatesNote(); note != "" {
		return exit.Usage.Errorf("%s, or give --local-settings to roll without them", note)
	}
	return nil
}
