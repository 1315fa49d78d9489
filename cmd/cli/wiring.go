package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cloud/karpenter"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/internal/gate"
	"zoneroller/internal/metrics"
	"zoneroller/internal/status"
	"zoneroller/roller"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
)

// awsConfig needs no credentials, which are fetched only for a call.
func (s *session) awsConfig(ctx context.Context) (aws.Config, error) {
	if s.AWS != nil {
		return *s.AWS, nil
	}
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
		s.log.Debug().Str("component", "aws-sdk").Msgf(format, args...)
	})))
	switch {
	case err != nil:
		return config, exit.Usage.Errorf("read the AWS configuration: %w", err)
	case config.Region == "" && len(s.settings.ASG)+len(s.settings.ASGTags) > 0:
		return config, errNoRegion
	}
	return config, nil
}

var errNoRegion = exit.Usage.Errorf("no AWS region is set: set AWS_REGION")

func (s *session) groupsIn(account aws.Config) *asg.Provider {
	return asg.New(account, asg.Selection{Names: s.settings.ASG, Tags: s.settings.ASGTags, AsTagged: s.asTagged}, func(operation string, err error) {
		s.metrics.APICall(metrics.AWS, operation, err != nil)
	})
}

// rollerConfig wires a roller to the groups that the settings select.
func (s *session) rollerConfig(ctx context.Context) (roller.Config, error) {
	account, err := s.awsConfig(ctx)
	if err != nil {
		return roller.Config{}, err
	}
	gates, err := gate.New(s.settings.GateURL, s.settings.GatePrometheusURL, s.settings.GateQuery, s.Transport)
	if err != nil {
		return roller.Config{}, exit.Usage.Errorf("set up the health gates: %w", err)
	}
	groups := s.groupsIn(account)
	config := roller.Config{
		Settings: s.settings, Kube: s.kube, Gates: gates, Self: s.Env["HOSTNAME"],
		Reporter: &roller.Reporter{Log: s.log, Metrics: s.metrics, Namespace: s.settings.Namespace},
		Providers: func(ctx context.Context, changed func()) map[cloud.Kind]cloud.Provider {
			providers := map[cloud.Kind]cloud.Provider{cloud.ASG: groups}
			if s.settings.Kubernetes {
				providers[cloud.NodePool] = karpenter.New(ctx, s.dynamic, s.settings.NodePools, changed)
			}
			return providers
		},
	}
	if !s.settings.Kubernetes {
		config.Journals = journal.NewTags(groups)
	}
	return config, nil
}

// commandRoller builds a roller for a command that only looks or undoes.
func (s *session) commandRoller(ctx context.Context) (*roller.Roller, error) {
	config, err := s.commandConfig(ctx)
	if err != nil {
		return nil, err
	}
	return roller.New(ctx, config)
}

// commandConfig wires a roller for a command. Unlike the service, it fails at once if the cluster cannot be read.
func (s *session) commandConfig(ctx context.Context) (roller.Config, error) {
	if err := s.requireReads(ctx); err != nil {
		return roller.Config{}, err
	}
	return s.rollerConfig(ctx)
}

func (s *session) requireReads(ctx context.Context) error {
	if s.kube == nil {
		return nil
	}
	if err := (doctor.Doctor{Settings: s.settings, Kube: s.kube}).RequireReads(ctx); err != nil {
		return fmt.Errorf("read the cluster: %w", err)
	}
	return nil
}

// readSelected reads the groups that the settings choose.
func (s *session) readSelected(ctx context.Context) ([]cloud.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	if len(s.settings.NodePools) > 0 { // their informers would wait for a missing right
		if err := s.requireReads(ctx); err != nil {
			return nil, err
		}
	}
	config, err := s.rollerConfig(ctx)
	if err != nil {
		return nil, err
	}
	var all []cloud.Group
	for kind, provider := range config.Providers(ctx, func() {}) {
		groups, err := provider.Read(ctx, nil)
		if err != nil {
			return nil, fmt.Errorf("read the groups of kind %s: %w", kind, err)
		}
		all = append(all, groups...)
	}
	return all, nil
}

// preview returns what a pass would do, and writes nothing.
func (s *session) preview(ctx context.Context, question roller.Question) (*planner.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	r, err := s.commandRoller(ctx)
	if err != nil {
		return nil, err
	}
	return r.Preview(ctx, question)
}

// selectedIn leaves out the groups that a plan has only because something of theirs is on record.
func selectedIn(plan *planner.Plan) []status.Group {
	groups := lo.FilterMap(plan.Groups, func(g *planner.GroupPlan, _ int) (status.Group, bool) { return g.Status, g.Selected })
	slices.SortFunc(groups, func(a, b status.Group) int { return cmp.Compare(a.ID, b.ID) })
	return groups
}
