package asg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const launchAction = "autoscaling:LaunchInstances"

// unlaunched is the errors inside a successful reply that holds no instance.
type unlaunched struct {
	subject, message string
	cause            cause
}

func (e *unlaunched) Error() string {
	return fmt.Sprintf("%s for %s launched nothing: %s", launchAction, e.subject, e.message)
}

// Launch implements cloud.Provider.
func (p *Provider) Launch(ctx context.Context, group cloud.GroupID, launch cloud.Launch) ([]cloud.InstanceID, error) {
	return p.raisingDesired(ctx, group, launch.Units, func() ([]cloud.InstanceID, error) { return p.launchInZone(ctx, group, launch, p.sendLaunch) })
}

// sender makes one call of LaunchInstances.
type sender func(ctx context.Context, subject string, input *autoscaling.LaunchInstancesInput) (*autoscaling.LaunchInstancesOutput, error)

func (p *Provider) sendLaunch(ctx context.Context, subject string, input *autoscaling.LaunchInstancesInput) (*autoscaling.LaunchInstancesOutput, error) {
	return call(ctx, subject, p.scaling.LaunchInstances, input)
}

// launchInZone names only the zone, and goes on to its subnets if AWS wants one or chose one that is full.
func (p *Provider) launchInZone(ctx context.Context, group cloud.GroupID, launch cloud.Launch, send sender) ([]cloud.InstanceID, error) {
	ids, refusal := p.request(ctx, group, launch, "", send)
	if !aboutSubnet(refusal) {
		return ids, refusal
	}
	subnets, err := p.subnetsFor(ctx, group, launch.Zone)
	if err != nil {
		return nil, err // no refusal, since an earlier call may have got further
	}
	for _, subnet := range subnets {
		ids, err = p.request(ctx, group, launch, subnet, send)
		switch {
		case rejectedAsInvalid(err): // as for a subnet of another zone
		case aboutSubnet(err):
			refusal = err
		default:
			return ids, err
		}
	}
	if rejectedAsInvalid(refusal) {
		return nil, fmt.Errorf("%w: %w", cloud.ErrNoZonalLaunch, refusal)
	}
	return nil, refusal
}

func aboutSubnet(err error) bool {
	inside, ok := errors.AsType[*unlaunched](err)
	return ok && inside.cause == noAddresses || rejectedAsInvalid(err) && failureOf(err).says("subnet")
}

func rejectedAsInvalid(err error) bool {
	return errors.Is(err, cloud.ErrRefused) && failureOf(err).code == "ValidationError" &&
		!errors.Is(err, cloud.ErrAtMaximum) && !errors.Is(err, cloud.ErrNoZonalLaunch)
}

// request depends on nothing but its arguments, since AWS rejects a token whose request changes.
// For the same reason each subnet has a token of its own, which starts with the launch's.
func (p *Provider) request(ctx context.Context, group cloud.GroupID, launch cloud.Launch, subnet string, send sender) ([]cloud.InstanceID, error) {
	subject := fmt.Sprintf("%s in %s", group, launch.Zone)
	input := &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: new(group.Name()),
		ClientToken:          new(string(launch.Token)),
		RequestedCapacity:    new(int32(max(launch.Units, 1))),
		AvailabilityZones:    []string{string(launch.Zone)},
		// The other strategy would hand a failure to ordinary scaling, which picks its own zone.
		RetryStrategy: types.RetryStrategyNone,
	}
	if subnet != "" {
		input.SubnetIds, input.ClientToken = []string{subnet}, new(string(launch.Token)+"-"+strings.TrimPrefix(subnet, "subnet-"))
	}
	out, err := send(ctx, subject, input)
	if err != nil {
		return p.settleLaunch(ctx, group, launch.Token, failureOf(err))
	}
	ids := instancesIn(out)
	switch {
	case len(ids) > 0:
		return ids, nil
	case len(out.Errors) > 0:
		return nil, p.nothingLaunched(group, subject, out.Errors)
	}
	// A launch that outlasts the call is answered with the token alone.
	ids, err = p.FindLaunch(ctx, group, launch.Token)
	if len(ids) == 0 && err == nil {
		return nil, fmt.Errorf("%s for %s is still under way, and AWS names no instance yet", launchAction, subject)
	}
	return ids, err
}

func instancesIn(out *autoscaling.LaunchInstancesOutput) (ids []cloud.InstanceID) {
	for _, collection := range lo.FromPtr(out).Instances {
		for _, id := range collection.InstanceIds {
			ids = append(ids, cloud.InstanceID(id))
		}
	}
	return ids
}

// settleLaunch decides whether a failed call means that the token has launched nothing.
func (p *Provider) settleLaunch(ctx context.Context, group cloud.GroupID, token cloud.Token, failure *callError) ([]cloud.InstanceID, error) {
	if failure.inDoubt || failure.throttled() || failure.code == "" || failure.code == "IdempotentCallInProgress" {
		return nil, failure
	}
	// AWS may turn a request down before it looks at the token, which an earlier call may have used.
	ids, err := p.FindLaunch(ctx, group, token)
	switch {
	case len(ids) > 0:
		return ids, nil
	case err != nil && !failureOf(err).denied(), failure.code == "IdempotentParameterMismatch":
		return nil, failure
	case failure.says("maximum size", "above max value"):
		return nil, refused(fmt.Errorf("%w: %w", cloud.ErrAtMaximum, failure))
	case failure.denied(), failure.says("not authorized"):
		p.noteLaunchDenied(group, failure.message)
		return nil, refused(fmt.Errorf("%w: %w", cloud.ErrNoZonalLaunch, failure))
	case failure.code == "UnsupportedOperation", failure.code == "InvalidAction", failure.says("not support", "unsupported"):
		return nil, refused(fmt.Errorf("%w: %w", cloud.ErrNoZonalLaunch, failure))
	}
	return nil, refused(failure)
}

// nothingLaunched gives up on this way of launching where the caller's rights are the trouble.
// Ordinary scaling launches with Auto Scaling's own.
func (p *Provider) nothingLaunched(group cloud.GroupID, subject string, failures []types.LaunchInstancesError) error {
	message := strings.Join(lo.Uniq(lo.Map(failures, func(f types.LaunchInstancesError, _ int) string {
		return aws.ToString(f.ErrorCode) + ": " + withoutEncodedPart(aws.ToString(f.ErrorMessage))
	})), "; ")
	why := causeOf(message)
	err := &unlaunched{subject, why.explain(message), why}
	switch {
	case why == noRights:
		p.noteLaunchDenied(group, message)
		return refused(fmt.Errorf("%w: %w", cloud.ErrNoZonalLaunch, err))
	case why == noKey:
		return refused(fmt.Errorf("%w: %w", cloud.ErrNoZonalLaunch, err))
	case why.code == reason.NoCapacity:
		return refused(fmt.Errorf("%w: %w", cloud.ErrNoCapacity, err))
	}
	return refused(err)
}

var deniedAction = regexp.MustCompile(`perform: ([\w-]+:\w+)`)

func (p *Provider) noteLaunchDenied(group cloud.GroupID, message string) {
	denied := "one of " + launchAction + ", ec2:CreateFleet, ec2:RunInstances, ec2:CreateTags and iam:PassRole"
	if named := deniedAction.FindStringSubmatch(message); named != nil {
		denied = named[1]
	}
	p.gaps.note(group, launchAction, denialReuse, reason.MissingRight.
		Because("%s is denied, so %s grows by its desired capacity, which may launch in other zones first", denied, group).
		Fix("%s", GrantLaunch))
}

// GrantLaunch is the remedy for a launch into a zone that is denied.
const GrantLaunch = "grant the launch statements of deploy/iam/policy.json and tag the launch template zoneroller/managed=true, " +
	"or set ROLLER_LAUNCH_INSTANCES=false"

// FindLaunch implements cloud.Provider.
func (p *Provider) FindLaunch(ctx context.Context, group cloud.GroupID, token cloud.Token) ([]cloud.InstanceID, error) {
	instances, err := p.describeInstances(ctx, group, "client-token", string(token), string(token)+"-*")
	return lo.Map(instances, func(i ec2types.Instance, _ int) cloud.InstanceID { return cloud.InstanceID(aws.ToString(i.InstanceId)) }), err
}

// Terminate implements cloud.Provider.
func (p *Provider) Terminate(ctx context.Context, group cloud.GroupID, id cloud.InstanceID, decrement bool) error {
	return write(ctx, group, p.scaling.TerminateInstanceInAutoScalingGroup,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: new(string(id)), ShouldDecrementDesiredCapacity: &decrement}, atMostOnce)
}

// ClearLaunchMarks implements cloud.Provider. An EC2 instance has none.
func (*Provider) ClearLaunchMarks(context.Context, cloud.GroupID, cloud.InstanceID) error { return nil }
