package asg

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
)

const maxBackoff = time.Second

// api holds the SDK's clients. It remembers nothing.
type api struct {
	scaling *autoscaling.Client
	ec2     *ec2.Client
	eks     *eks.Client
	stacks  *cloudformation.Client
	shifts  *arczonalshift.Client
}

func newAPI(config aws.Config, observe func(operation string, err error)) api {
	config.Retryer = func() aws.Retryer { return newRetryer(retry.DefaultRetryables...) }
	config.APIOptions = append(slices.Clone(config.APIOptions), watchAttempts(observe))
	return api{
		scaling: autoscaling.NewFromConfig(config),
		ec2:     ec2.NewFromConfig(config),
		eks:     eks.NewFromConfig(config),
		stacks:  cloudformation.NewFromConfig(config),
		shifts:  arczonalshift.NewFromConfig(config),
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
