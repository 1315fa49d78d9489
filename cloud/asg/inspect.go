package asg

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Denied returns the IAM action whose denial caused err, or nothing.
func Denied(err error) string {
	failure := failureOf(err)
	if !failure.denied() {
		return ""
	}
	// EC2 names the action that it checked on the call's behalf.
	if named := deniedAction.FindStringSubmatch(failure.message); named != nil {
		return named[1]
	}
	return failure.action
}

// TryReads makes the reads that a roll needs, and that Read makes only at times.
func (p *Provider) TryReads(ctx context.Context, group cloud.GroupID) error {
	_, err := call(ctx, string(group), p.scaling.DescribeScalingActivities,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: new(group.Name()), MaxRecords: aws.Int32(1)})
	if err != nil {
		return err
	}
	_, err = p.FindLaunch(ctx, group, "unused")
	return err
}

// EventsUnread says why Read has gone without EC2's scheduled events, if it has.
func (p *Provider) EventsUnread(ctx context.Context) reason.Reason {
	_, why := p.calendar.known(ctx)
	return why
}

// FreeAddresses counts the unused addresses of the group's subnets, by zone. It is empty for a group that names no subnets.
func (p *Provider) FreeAddresses(ctx context.Context, group cloud.GroupID) (map[cluster.Zone]int, error) {
	raw, err := p.describeOne(ctx, group)
	if err != nil || len(subnetIDs(raw)) == 0 {
		return nil, err
	}
	out, err := call(ctx, string(group), p.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{SubnetIds: subnetIDs(raw)})
	if err != nil {
		return nil, err
	}
	free := map[cluster.Zone]int{}
	for _, subnet := range out.Subnets {
		if !aws.ToBool(subnet.Ipv6Native) { // the count is of IPv4 addresses
			free[cluster.Zone(aws.ToString(subnet.AvailabilityZone))] += int(aws.ToInt32(subnet.AvailableIpAddressCount))
		}
	}
	return free, nil
}

// TryLaunch asks EC2, in a dry run, whether the caller may launch from each of the group's templates.
// Auto Scaling's own calls have no dry run.
func (p *Provider) TryLaunch(ctx context.Context, group cloud.GroupID) error {
	raw, err := p.describeOne(ctx, group)
	if err != nil {
		return err
	}
	if raw == nil {
		return fmt.Errorf("%s does not exist", group)
	}
	all, err := p.templates.targetsOf(ctx, raw, time.Time{})
	if err != nil {
		return err
	}
	for _, t := range lo.UniqBy(all, func(t target) string { return t.id }) {
		if err := p.dryRun(ctx, t, lo.EmptyableToPtr(lo.FirstOrEmpty(subnetIDs(raw)))); err != nil {
			return err
		}
	}
	return nil
}

func (a api) dryRun(ctx context.Context, t target, subnet *string) error {
	input := &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), InstanceType: ec2types.InstanceType(t.launchedType), SubnetId: subnet,
		LaunchTemplate: &ec2types.LaunchTemplateSpecification{LaunchTemplateId: &t.id, Version: new(strconv.FormatInt(t.version, 10))},
	}
	_, err := call(ctx, "launch template "+t.name, a.ec2.RunInstances, input)
	// A template with network interfaces takes its subnet there.
	if failureOf(err).code == "InvalidParameterCombination" {
		input.SubnetId, input.NetworkInterfaces = nil, []ec2types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: subnet}}
		_, err = call(ctx, "launch template "+t.name, a.ec2.RunInstances, input)
	}
	switch {
	case failureOf(err).code == "DryRunOperation":
		return nil
	case err == nil:
		return errors.New("EC2 answered a dry run as if it were a launch")
	}
	return err
}
