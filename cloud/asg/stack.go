package asg

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	stacktypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// stackUpdate holds while CloudFormation works on the group itself, or may for all that is known.
func (r reading) stackUpdate(ctx context.Context, raw *types.AutoScalingGroup) (other, error) {
	tags := tagsOf(raw)
	id, logicalID := tags[stackTag], tags[logicalIDTag]
	if id == "" {
		return other{}, nil
	}
	var stack stacktypes.Stack
	_, err := r.gaps.optional(ctx, r.id, readStack, func(ctx context.Context) error {
		out, err := call(ctx, string(r.id), r.stacks.DescribeStacks, &cloudformation.DescribeStacksInput{StackName: &id})
		stack = lo.FirstOrEmpty(lo.FromPtr(out).Stacks)
		return unlessAbsent(err)
	})
	work := workOfStack(stack.StackStatus)
	if work == cloud.Changing && logicalID != "" {
		_, err = r.gaps.optional(ctx, r.id, readStackResource, func(ctx context.Context) error {
			out, err := call(ctx, string(r.id), r.stacks.DescribeStackResource,
				&cloudformation.DescribeStackResourceInput{StackName: &id, LogicalResourceId: &logicalID})
			if err == nil && out.StackResourceDetail != nil {
				work = workOnGroup(stack.StackStatus, *out.StackResourceDetail, r.id.Name())
			}
			return unlessAbsent(err)
		})
	}
	name := aws.ToString(stack.StackName)
	switch work {
	case cloud.Deleting:
		return other{reason.StackUpdate.Because("the CloudFormation stack %s is %s, and deletes %s", name, stack.StackStatus, r.id).
			Fix("wait for it"), work}, err
	case cloud.Changing:
		return other{reason.StackUpdate.
			Because("the CloudFormation stack %s is %s, and may replace the instances of %s without regard to their pods", name, stack.StackStatus, r.id).
			Fix("wait for it; to leave replacements to the roller, remove the group's UpdatePolicy from the stack"), work}, err
	}
	return other{}, err
}

// workOfStack is the most that an operation can do to a group. A review and an import change no resource.
func workOfStack(status stacktypes.StackStatus) cloud.Work {
	switch {
	case status == stacktypes.StackStatusDeleteInProgress:
		return cloud.Deleting
	case !strings.HasSuffix(string(status), "_IN_PROGRESS"), status == stacktypes.StackStatusReviewInProgress, strings.HasPrefix(string(status), "IMPORT_"):
		return ""
	}
	return cloud.Changing
}

// workOnGroup narrows that down by the stack's resource. An update may replace the group, and deletes it as it cleans up.
func workOnGroup(status stacktypes.StackStatus, resource stacktypes.StackResourceDetail, group string) cloud.Work {
	switch replaced := aws.ToString(resource.PhysicalResourceId) != group; {
	case replaced && strings.Contains(string(status), "_CLEANUP_"), !replaced && resource.ResourceStatus == stacktypes.ResourceStatusDeleteInProgress:
		return cloud.Deleting
	case replaced, strings.HasSuffix(string(resource.ResourceStatus), "_IN_PROGRESS"):
		return cloud.Changing
	}
	return ""
}
