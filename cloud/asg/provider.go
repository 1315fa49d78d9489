package asg

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// Provider is the cloud.Provider and cloud.Scaler for Auto Scaling groups.
type Provider struct {
	api
	*blobs
	selection Selection
	templates *templates
	sizes     *sizes
	gaps      *gaps
	calendar  *calendar

	// launchTurn lets one launch at a time be watched for its effect on desired capacity, and guards raiseSeen.
	launchTurn turn
	// raiseSeen is when LaunchInstances was last seen to raise desired capacity.
	raiseSeen time.Time

	// readTurn lets one Read run at a time, and guards memories, clusters and warned.
	readTurn turn
	memories map[string]*memory
	clusters map[string]clusterShift // by ARN
	// warned is the group that shows a warning about the whole region.
	warned cloud.GroupID
}

var (
	_ cloud.Provider = (*Provider)(nil)
	_ cloud.Examiner = (*Provider)(nil)
	_ cloud.Rereader = (*Provider)(nil)
	_ cloud.Scaler   = (*Provider)(nil)
)

// New makes no call. It reports every attempt at a request to observe, from any goroutine.
func New(config aws.Config, selection Selection, observe func(operation string, err error)) *Provider {
	clients := newAPI(config, observe)
	return &Provider{
		api:        clients,
		blobs:      &blobs{api: clients, states: map[cloud.GroupID]blobState{}},
		selection:  selection,
		templates:  &templates{ec2: clients.ec2, entries: map[templateRef]*templateEntry{}},
		sizes:      &sizes{known: map[string]cluster.Resources{}},
		gaps:       &gaps{open: map[cloud.GroupID]map[string]gap{}},
		calendar:   &calendar{ec2: clients.ec2},
		launchTurn: make(turn, 1),
		readTurn:   make(turn, 1),
		memories:   map[string]*memory{},
		clusters:   map[string]clusterShift{},
	}
}

// turn is a lock that may be held across a call, because waiting for it honours a context.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }
