package cli

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cloud/karpenter"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/internal/gate"
	"zoneroller/internal/metrics"
	"zoneroller/roller"
	"zoneroller/roller/journal"
)

// awsConfig needs no credentials, which are fetched only for a call.
func (a *app) awsConfig(ctx context.Context) (aws.Config, error) {
	if a.AWS != nil {
		return *a.AWS, nil
	}
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
		a.log.Debug().Str("component", "aws-sdk").Msgf(format, args...)
	})))
	switch {
	case err != nil:
		return config, exit.Usage.Errorf("read the AWS configuration: %w", err)
	case config.Region == "" && len(a.settings.ASG)+len(a.settings.ASGTags) > 0:
		return config, exit.Usage.Errorf("no AWS region is set: set AWS_REGION")
	}
	return config, nil
}

// rollerConfig wires a roller to the groups that the settings select.
func (a *app) rollerConfig(ctx context.Context) (roller.Config, error) {
	s := a.settings
	account, err := a.awsConfig(ctx)
	if err != nil {
		return roller.Config{}, err
	}
	gates, err := gate.New(s.GateURL, s.GatePrometheusURL, s.GateQuery, a.Transport)
	if err != nil {
		return roller.Config{}, exit.Usage.Errorf("set up the health gates: %w", err)
	}
	groups := asg.New(account, asg.Selection{Names: s.ASG, Tags: s.ASGTags}, func(operation string, err error) {
		a.metrics.APICall(metrics.AWS, operation, err != nil)
	})
	config := roller.Config{
		Settings: s, Kube: a.kube, Gates: gates, Self: a.Env["HOSTNAME"],
		Reporter: &roller.Reporter{Log: a.log, Metrics: a.metrics, Namespace: s.Namespace},
		Providers: func(ctx context.Context, changed func()) map[cloud.Kind]cloud.Provider {
			providers := map[cloud.Kind]cloud.Provider{cloud.ASG: groups}
			if s.Kubernetes {
				providers[cloud.NodePool] = karpenter.New(ctx, a.dynamic, s.NodePools, changed)
			}
			return providers
		},
	}
	if !s.Kubernetes {
		config.Journals = journal.NewTags(groups)
	}
	return config, nil
}

// commandRoller builds a roller for a command that only looks or undoes.
func (a *app) commandRoller(ctx context.Context) (*roller.Roller, error) {
	config, err := a.commandConfig(ctx)
	if err != nil {
		return nil, err
	}
	return roller.New(ctx, config)
}

// commandConfig wires a roller for a command. Unlike the service, it fails at once if the cluster cannot be read.
func (a *app) commandConfig(ctx context.Context) (roller.Config, error) {
	if err := a.requireReads(ctx); err != nil {
		return roller.Config{}, err
	}
	return a.rollerConfig(ctx)
}

func (a *app) requireReads(ctx context.Context) error {
	if a.kube == nil {
		return nil
	}
	if err := (doctor.Doctor{Settings: a.settings, Kube: a.kube}).RequireReads(ctx); err != nil {
		return fmt.Errorf("read the cluster: %w", err)
	}
	return nil
}

// readSelected reads the groups that the settings choose.
func (a *app) readSelected(ctx context.Context) ([]cloud.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	if len(a.settings.NodePools) > 0 { // their informers would wait for a missing right
		if err := a.requireReads(ctx); err != nil {
			return nil, err
		}
	}
	config, err := a.rollerConfig(ctx)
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
