package asg

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
)

// The tags that EKS and CloudFormation put on the groups that they own.
const (
	eksClusterTag   = "eks:cluster-name"
	eksNodeGroupTag = "eks:nodegroup-name"
	stackTag        = "aws:cloudformation:stack-id"
	logicalIDTag    = "aws:cloudformation:logical-id"
)

// other is someone else who is at work on a group. The zero value is nobody.
type other struct {
	reason.Reason
	work cloud.Work
}

type question func(context.Context, *types.AutoScalingGroup) (other, error)

// findOthersAtWork stands back while something else in AWS replaces or places the group's instances.
// Of a group with nothing to do, it asks only whether EKS updates it.
func (r reading) findOthersAtWork(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) error {
	asked, questions := r.othersAsked, []question{r.nodeGroupUpdate}
	if r.atWork {
		asked, questions = r.allAsked, []question{r.nodeGroupUpdate, r.stackUpdate, r.instanceRefresh, r.zonalShift}
	}
	// Whoever has just told EKS to update the group may be about to ask whether it is done.
	if time.Since(asked) >= lo.Ternary(group.OnlyByOrder || !r.atWork, cloud.ReadLag, activityReuse) {
		found, err := firstAtWork(ctx, raw, questions)
		if err != nil {
			return err
		}
		r.other, r.othersAsked = found, time.Now()
		r.allAsked = lo.Ternary(r.atWork, r.othersAsked, time.Time{})
	}
	group.StandBack, group.Other = cmp.Or(r.other.Reason, group.StandBack), r.other.work
	return nil
}

func firstAtWork(ctx context.Context, raw *types.AutoScalingGroup, questions []question) (other, error) {
	for _, ask := range questions {
		if found, err := ask(ctx, raw); err != nil || found.Holds() {
			return found, err
		}
	}
	return other{}, nil
}

// instanceRefresh reads one page, since AWS lists the newest first.
func (r reading) instanceRefresh(ctx context.Context, _ *types.AutoScalingGroup) (other, error) {
	out, err := call(ctx, string(r.id), r.scaling.DescribeInstanceRefreshes,
		&autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: new(r.id.Name()), MaxRecords: aws.Int32(10)})
	refresh, found := lo.Find(lo.FromPtr(out).InstanceRefreshes, running)
	if !found {
		return other{}, err
	}
	return other{work: cloud.Changing, Reason: reason.InstanceRefresh.
		Because("instance refresh %s is replacing the instances of %s, without regard to their pods", aws.ToString(refresh.InstanceRefreshId), r.id).
		Fix("cancel it with aws autoscaling cancel-instance-refresh, and turn off instance_refresh in Terraform")}, nil
}

func running(refresh types.InstanceRefresh) bool {
	return slices.Contains([]types.InstanceRefreshStatus{
		types.InstanceRefreshStatusPending, types.InstanceRefreshStatusInProgress, types.InstanceRefreshStatusBaking,
		types.InstanceRefreshStatusCancelling, types.InstanceRefreshStatusRollbackInProgress,
	}, refresh.Status)
}

func (r reading) nodeGroupUpdate(ctx context.Context, raw *types.AutoScalingGroup) (other, error) {
	tags := tagsOf(raw)
	cluster, name := tags[eksClusterTag], tags[eksNodeGroupTag]
	if cluster == "" || name == "" {
		return other{}, nil
	}
	var status ekstypes.NodegroupStatus
	_, err := r.gaps.optional(ctx, r.id, readNodeGroup, func(ctx context.Context) error {
		out, err := call(ctx, string(r.id), r.eks.DescribeNodegroup, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
		status = lo.FromPtr(lo.FromPtr(out).Nodegroup).Status
		return unlessAbsent(err)
	})
	if !strings.HasSuffix(string(status), "ING") { // CREATING, UPDATING or DELETING
		return other{}, err
	}
	work := lo.Ternary(status == ekstypes.NodegroupStatusDeleting, cloud.Deleting, cloud.Changing)
	return other{work: work, Reason: reason.ManagedElsewhere.Because("EKS is at work on %s: its managed node group %q is %s", r.id, name, status).
		Fix("wait for it with aws eks wait nodegroup-active --cluster-name %s --nodegroup-name %s", text.Quote(cluster), text.Quote(name))}, nil
}

// unlessAbsent passes over an owner that no longer exists, and so is not at work.
func unlessAbsent(err error) error {
	if failure := failureOf(err); failure.code == "ResourceNotFoundException" || failure.says("does not exist") {
		return nil
	}
	return err
}
