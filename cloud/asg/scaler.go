package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

const protectionBatch = 50

// RaiseDesired implements cloud.Scaler.
func (p *Provider) RaiseDesired(ctx context.Context, group cloud.GroupID, from, to cloud.Units) error {
	desired, err := p.desired(ctx, group)
	if err != nil {
		return refused(err)
	}
	if desired != from || to < from {
		return refused(fmt.Errorf("raising the desired capacity of %s from %d to %d: it is %d", group, from, to, desired))
	}
	err = write(ctx, group, p.scaling.SetDesiredCapacity,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new(group.Name()), DesiredCapacity: new(int32(to))}, atMostOnce)
	if failureOf(err).says("above max value") {
		return fmt.Errorf("%w: %w", cloud.ErrAtMaximum, err)
	}
	return err
}

// SetMax implements cloud.Scaler. It refuses a size below desired capacity, which AWS would answer by scaling in.
func (p *Provider) SetMax(ctx context.Context, group cloud.GroupID, size cloud.Units) error {
	desired, err := p.desired(ctx, group)
	if err != nil {
		return refused(err)
	}
	if size < desired {
		return refused(fmt.Errorf("setting the maximum size of %s to %d: desired capacity is %d", group, size, desired))
	}
	return write(ctx, group, p.scaling.UpdateAutoScalingGroup,
		&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(group.Name()), MaxSize: new(int32(size))})
}

// SetMin implements cloud.Scaler. A managed node group is changed through its Auto Scaling group as well,
// since EKS's own call may send a desired size that is out of date.
func (p *Provider) SetMin(ctx context.Context, group cloud.GroupID, size cloud.Units) error {
	return write(ctx, group, p.scaling.UpdateAutoScalingGroup,
		&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(group.Name()), MinSize: new(int32(size))})
}

func (p *Provider) desired(ctx context.Context, group cloud.GroupID) (cloud.Units, error) {
	raw, err := p.describeOne(ctx, group)
	if err != nil {
		return 0, err
	}
	if raw == nil {
		return 0, fmt.Errorf("%s does not exist", group)
	}
	return cloud.Units(aws.ToInt32(raw.DesiredCapacity)), nil
}

// SetRebalance implements cloud.Scaler.
func (p *Provider) SetRebalance(ctx context.Context, group cloud.GroupID, on bool) error {
	name, processes := new(group.Name()), []string{rebalanceProcess}
	if on {
		return write(ctx, group, p.scaling.ResumeProcesses, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: name, ScalingProcesses: processes})
	}
	return write(ctx, group, p.scaling.SuspendProcesses, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: processes})
}

// SetProtectsNew implements cloud.Scaler. A denial is an error only if it leaves the group protecting.
func (p *Provider) SetProtectsNew(ctx context.Context, group cloud.GroupID, on bool) error {
	err := write(ctx, group, p.scaling.UpdateAutoScalingGroup,
		&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(group.Name()), NewInstancesProtectedFromScaleIn: &on})
	if !failureOf(err).denied() {
		return err
	}
	if on {
		p.gaps.noteDenial(group, protectNew)
		return nil
	}
	if raw, unread := p.describeOne(ctx, group); unread != nil || aws.ToBool(lo.FromPtr(raw).NewInstancesProtectedFromScaleIn) {
		return err
	}
	return nil
}

// SetProtection implements cloud.Scaler. It also passes over pending instances, which AWS does not let it change.
func (p *Provider) SetProtection(ctx context.Context, group cloud.GroupID, ids []cloud.InstanceID, on bool) error {
	left := lo.Map(lo.Uniq(ids), func(id cloud.InstanceID, _ int) string { return string(id) })
	for touched := false; len(left) > 0; touched = true {
		batch := lo.Slice(left, 0, protectionBatch)
		err := write(ctx, group, p.scaling.SetInstanceProtection,
			&autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: new(group.Name()), InstanceIds: batch, ProtectedFromScaleIn: &on})
		if err == nil {
			left = left[len(batch):]
			continue
		}
		failure := failureOf(err)
		if failure.code == "ValidationError" {
			if fewer := p.protectable(ctx, group, left, failure.message, on); len(fewer) < len(left) {
				left = fewer
				continue
			}
		}
		if touched {
			return failure // no longer ErrRefused, since an earlier request may have had an effect
		}
		return err
	}
	return nil
}

// protectable drops the instances that a refusal names. It may name only the first of many, so the group is read too.
// A release is not repeated by later passes, and so trusts a read, which may be stale, only when nothing is named.
func (p *Provider) protectable(ctx context.Context, group cloud.GroupID, all []string, refusal string, on bool) []string {
	named := strings.FieldsFunc(refusal, func(r rune) bool { return strings.ContainsRune(" ,.:[]()'\"", r) })
	ids := lo.Without(all, named...)
	if !on && len(ids) < len(all) {
		return ids
	}
	raw, err := p.describeOne(ctx, group)
	if err != nil {
		return ids
	}
	return lo.Filter(ids, func(id string, _ int) bool {
		return slices.ContainsFunc(lo.FromPtr(raw).Instances, func(i types.Instance) bool {
			state := stateOf(i.LifecycleState)
			return string(idOf(i)) == id && (state == cloud.InService || state == cloud.Standby)
		})
	})
}
