package asg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	shifttypes "github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	shiftRemedy      = "wait for it to end; aws arc-zonal-shift list-zonal-shifts and list-autoshifts show it"
)

// zonalShift holds the whole group: a zone is impaired, and the others need every node that they have.
func (r reading) zonalShift(ctx context.Context, raw *types.AutoScalingGroup) (other, error) {
	if !aws.ToBool(lo.FromPtr(raw.AvailabilityZoneImpairmentPolicy).ZonalShiftEnabled) {
		return other{}, nil
	}
	closed, err := r.shiftedFrom(ctx, r.id, aws.ToString(raw.AutoScalingGroupARN))
	if closed == "" {
		return other{}, err
	}
	return other{Reason: reason.ZonalShift.Because("a zonal shift keeps %s from launching in the zone with the ID %s", r.id, closed).Fix(shiftRemedy)}, nil
}

// clusterShift is the last answer about a cluster.
type clusterShift struct {
	closed string
	asked  time.Time
}

// findClusterShift asks once for all the groups of a cluster. A gap is no group's warning, since the nodes' taints tell too.
func (p *Provider) findClusterShift(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) {
	name := clusterOf(tagsOf(raw))
	resource, err := arn.Parse(aws.ToString(raw.AutoScalingGroupARN))
	if name == "" || err != nil || p.gaps.lacks(group.ID, readZonalShifts) {
		return
	}
	resource.Service, resource.Resource = "eks", "cluster/"+name
	known := p.clusters[resource.String()]
	if time.Since(known.asked) >= activityReuse {
		if closed, err := p.shiftedFrom(ctx, cloud.GroupID(resource.Resource), resource.String()); err == nil {
			known.closed = closed
		}
		known.asked = time.Now()
		p.clusters[resource.String()] = known
	}
	if known.closed != "" {
		group.ClusterShift = reason.ZonalShift.Because("EKS has shifted the cluster %s away from the zone with the ID %s", name, known.closed).Fix(shiftRemedy)
		group.StandBack = cmp.Or(group.StandBack, group.ClusterShift)
	}
}

// clusterOf returns the name of the group's EKS cluster, or nothing.
func clusterOf(tags map[string]string) string {
	return cmp.Or(tags[eksClusterTag], lo.FirstOrEmpty(slices.Sorted(maps.Keys(under(clusterTagPrefix, tags)))))
}

// shiftedFrom returns the ID of the zone that a resource is shifted away from, or nothing.
func (p *Provider) shiftedFrom(ctx context.Context, subject cloud.GroupID, resource string) (closed string, err error) {
	_, err = p.gaps.optional(ctx, subject, readZonalShifts, func(ctx context.Context) error {
		out, err := call(ctx, string(subject), p.shifts.GetManagedResource, &arczonalshift.GetManagedResourceInput{ResourceIdentifier: &resource})
		closed = closedZone(lo.FromPtr(out))
		return unlessAbsent(err)
	})
	return closed, err
}

func closedZone(resource arczonalshift.GetManagedResourceOutput) string {
	for _, shift := range resource.ZonalShifts {
		if shift.AppliedStatus == shifttypes.AppliedStatusApplied {
			return aws.ToString(shift.AwayFrom)
		}
	}
	for _, shift := range resource.Autoshifts {
		if shift.AppliedStatus == shifttypes.AutoshiftAppliedStatusApplied {
			return aws.ToString(shift.AwayFrom)
		}
	}
	return ""
}
