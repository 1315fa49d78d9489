// Package asg reads and changes EC2 Auto Scaling groups.
package asg

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

const maxBackoff = time.Second

// Provider is the cloud.Provider and cloud.Scaler for Auto Scaling groups.
type Provider struct {
	scaling   *autoscaling.Client
	ec2       *ec2.Client
	eks       *eks.Client
	stacks    *cloudformation.Client
	shifts    *arczonalshift.Client
	selection Selection

	// launchTurn lets one launch at a time be watched for its effect on desired capacity, and guards raiseSeen.
	launchTurn turn
	// raiseSeen is when LaunchInstances was last seen to raise desired capacity.
	raiseSeen time.Time

	// readTurn lets one Read run at a time, and guards memories and clusters.
	readTurn turn
	memories map[string]*memory
	clusters map[string]clusterShift // by ARN

	mu        sync.Mutex
	templates map[templateRef]*templateEntry
	blobs     map[cloud.GroupID]blobState
	gaps      map[cloud.GroupID]map[string]gap // by IAM action
	sizes     map[string]cluster.Resources     // by instance type
}

var (
	_ cloud.Provider = (*Provider)(nil)
	_ cloud.Examiner = (*Provider)(nil)
	_ cloud.Rereader = (*Provider)(nil)
	_ cloud.Scaler   = (*Provider)(nil)
)

// New makes no call. It reports every attempt at a request to observe, from any goroutine.
func New(config aws.Config, selection Selection, observe func(operation string, err error)) *Provider {
	config.Retryer = func() aws.Retryer { return newRetryer(retry.DefaultRetryables...) }
	config.APIOptions = append(slices.Clone(config.APIOptions), watchAttempts(observe))
	return &Provider{
		scaling:    autoscaling.NewFromConfig(config),
		ec2:        ec2.NewFromConfig(config),
		eks:        eks.NewFromConfig(config),
		stacks:     cloudformation.NewFromConfig(config),
		shifts:     arczonalshift.NewFromConfig(config),
		selection:  selection,
		launchTurn: make(turn, 1),
		readTurn:   make(turn, 1),
		memories:   map[string]*memory{},
		clusters:   map[string]clusterShift{},
		templates:  map[templateRef]*templateEntry{},
		blobs:      map[cloud.GroupID]blobState{},
		gaps:       map[cloud.GroupID]map[string]gap{},
		sizes:      map[string]cluster.Resources{},
	}
}

// newRetryer gives up soon, because the next pass tries again. It has no quota, whose exhaustion would hide AWS's error.
func newRetryer(retryables ...retry.IsErrorRetryable) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxBackoff, o.RateLimiter, o.Retryables = maxBackoff, ratelimit.None, retryables
	})
}

// atMostOnce repeats a request only when it was throttled, and so had no effect.
func atMostOnce(o *autoscaling.Options) {
	o.Retryer = newRetryer(retry.RetryableErrorCode{Codes: retry.DefaultThrottleErrorCodes})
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
