package asg

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// Lineages returns, by name, every group of the account, since no filter finds one whose tag zoneroller/lineage is misspelt.
// They have only what their description tells, and so no revision and no drift.
func (p *Provider) Lineages(ctx context.Context) ([]cloud.Group, error) {
	found, err := p.describe(ctx, "all groups", autoscaling.DescribeAutoScalingGroupsInput{})
	groups := lo.Map(found, func(raw types.AutoScalingGroup, _ int) cloud.Group {
		return newGroup(cloud.ASG.Group(aws.ToString(raw.AutoScalingGroupName)), &raw, tagsOf(&raw))
	})
	slices.SortFunc(groups, func(a, b cloud.Group) int { return cmp.Compare(a.ID, b.ID) })
	return groups, err
}

// NodeGroupSize asks EKS for the desired size that it has stored, which follows the real one late.
// That is not known for a group that is not managed, nor where the call is denied.
func (p *Provider) NodeGroupSize(ctx context.Context, g cloud.Group) (size cloud.Units, known bool, err error) {
	if !g.Managed || g.EKSCluster == "" {
		return 0, false, nil
	}
	out, err := call(ctx, string(g.ID), p.eks.DescribeNodegroup, &eks.DescribeNodegroupInput{ClusterName: &g.EKSCluster, NodegroupName: &g.Aliases[0]})
	if failureOf(err).denied() {
		return 0, false, nil
	}
	desired := lo.FromPtr(lo.FromPtr(lo.FromPtr(out).Nodegroup).ScalingConfig).DesiredSize
	return cloud.Units(aws.ToInt32(desired)), desired != nil, err
}
