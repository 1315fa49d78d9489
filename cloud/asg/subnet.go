package asg

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// subnetIDs are sorted, so that a launch that is repeated tries them in the same order.
func subnetIDs(raw *types.AutoScalingGroup) []string {
	ids := strings.Fields(strings.ReplaceAll(aws.ToString(lo.FromPtr(raw).VPCZoneIdentifier), ",", " "))
	slices.Sort(ids)
	return ids
}

// subnetsFor returns the group's subnets in a zone, or all of them where it may not ask for their zones.
func (p *Provider) subnetsFor(ctx context.Context, group cloud.GroupID, zone cluster.Zone) ([]string, error) {
	raw, err := p.describeOne(ctx, group)
	if err != nil {
		return nil, err
	}
	ids := subnetIDs(raw)
	subnets, known, err := p.describeSubnets(ctx, group, ids)
	if !known {
		return ids, err
	}
	return lo.FilterMap(subnets, func(s ec2types.Subnet, _ int) (string, bool) {
		return aws.ToString(s.SubnetId), aws.ToString(s.AvailabilityZone) == string(zone)
	}), nil
}

func (p *Provider) describeSubnets(ctx context.Context, group cloud.GroupID, ids []string) (subnets []ec2types.Subnet, known bool, err error) {
	if len(ids) == 0 { // EC2 would describe every subnet
		return nil, false, nil
	}
	known, err = p.gaps.optional(ctx, group, readSubnets, func(ctx context.Context) error {
		out, err := call(ctx, string(group), p.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{SubnetIds: ids})
		subnets = lo.FromPtr(out).Subnets
		return err
	})
	slices.SortFunc(subnets, func(a, b ec2types.Subnet) int { return cmp.Compare(aws.ToString(a.SubnetId), aws.ToString(b.SubnetId)) })
	return subnets, known, err
}
