package asg

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"zoneroller/cloud"
)

const (
	// outdatedImageReuse bounds how long a root volume replaced through EC2 goes unnoticed.
	outdatedImageReuse = 5 * time.Minute
	filterValues       = 200
	versionTag         = "aws:ec2launchtemplate:version"
)

// origin is what an instance was launched from. A zero field is unknown.
type origin struct {
	version int64
	image   string
	asked   time.Time
}

// originOf prefers what the group says, which is always fresh, to what EC2 once said.
func (r reading) originOf(member types.Instance) origin {
	known := r.origins[idOf(member)]
	known.image = cmp.Or(aws.ToString(member.ImageId), known.image)
	if member.LaunchTemplate != nil {
		known.version = cmp.Or(refOf(member.LaunchTemplate).number(), known.version)
	}
	return known
}

// learnOrigins asks EC2 about the instances that cannot be judged without it, in general once each.
func (r reading) learnOrigins(ctx context.Context, members []types.Instance, all targets) error {
	var ids []string
	for _, member := range members {
		if strings.Contains(string(member.LifecycleState), "RootVolume") {
			delete(r.origins, idOf(member))
		}
		if r.needsOrigin(member, all.of(aws.ToString(member.InstanceType))) {
			ids = append(ids, string(idOf(member)))
		}
	}
	if r.origins == nil {
		r.origins = map[cloud.InstanceID]origin{}
	}
	for batch := range slices.Chunk(ids, filterValues) {
		// Unlike a list of IDs, a filter does not fail on an instance that EC2 does not know yet.
		instances, err := r.describeInstances(ctx, r.id, "instance-id", batch...)
		if err != nil {
			return err
		}
		for _, instance := range instances {
			r.origins[cloud.InstanceID(aws.ToString(instance.InstanceId))] = newOrigin(instance)
		}
	}
	return nil
}

func (r reading) needsOrigin(member types.Instance, candidates targets) bool {
	if stateOf(member.LifecycleState) == cloud.Leaving {
		return false
	}
	from := r.originOf(member)
	return slices.ContainsFunc(candidates, func(t target) bool {
		switch {
		case !t.launched(member):
			return false
		case from.version == 0:
			return from.asked.IsZero() || time.Since(from.asked) > outdatedImageReuse
		case from.version != t.version || !t.ownImage || member.ImageId != nil:
			return false
		}
		return from.asked.IsZero() || candidates.drift(member, from) != "" && time.Since(from.asked) > outdatedImageReuse
	})
}

func newOrigin(instance ec2types.Instance) origin {
	from := origin{image: aws.ToString(instance.ImageId), asked: time.Now()}
	for _, tag := range instance.Tags {
		if aws.ToString(tag.Key) == versionTag {
			from.version, _ = strconv.ParseInt(aws.ToString(tag.Value), 10, 64)
		}
	}
	return from
}

func (a api) describeInstances(ctx context.Context, group cloud.GroupID, filter string, values ...string) ([]ec2types.Instance, error) {
	input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: &filter, Values: values}}}
	var instances []ec2types.Instance
	for pages := ec2.NewDescribeInstancesPaginator(a.ec2, input); pages.HasMorePages(); {
		page, err := nextPage(ctx, string(group), pages.NextPage)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances, nil
}
