package asg

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

const (
	mebibyte = 1 << 20
	// The values of DesiredCapacityType under which a group does not count instances.
	inVCPUs     = "vcpu"
	inMebibytes = "memory-mib"
)

// learnSizes asks about each instance type once, since a type never changes.
func (r reading) learnSizes(ctx context.Context, names []string) error {
	for batch := range slices.Chunk(r.sizes.unknown(names), pageSize) {
		var found []ec2types.InstanceTypeInfo
		answered, err := r.gaps.optional(ctx, r.id, readInstanceTypes, func(ctx context.Context) error {
			out, err := call(ctx, string(r.id), r.ec2.DescribeInstanceTypes, &ec2.DescribeInstanceTypesInput{
				InstanceTypes: lo.Map(batch, func(name string, _ int) ec2types.InstanceType { return ec2types.InstanceType(name) }),
			})
			found = lo.FromPtr(out).InstanceTypes
			return err
		})
		if !answered {
			return err
		}
		r.sizes.note(batch, found)
	}
	return nil
}

// sizes holds the CPU and memory of instance types, by name.
type sizes struct {
	mu    sync.Mutex
	known map[string]cluster.Resources
}

func (s *sizes) unknown(names []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return lo.Filter(lo.Uniq(names), func(name string, _ int) bool { return name != "" && !lo.HasKey(s.known, name) })
}

func (s *sizes) note(asked []string, found []ec2types.InstanceTypeInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range asked {
		info, _ := lo.Find(found, func(info ec2types.InstanceTypeInfo) bool { return string(info.InstanceType) == name })
		s.known[name] = cluster.Resources{
			MilliCPU: int64(aws.ToInt32(lo.FromPtr(info.VCpuInfo).DefaultVCpus)) * 1000,
			Memory:   aws.ToInt64(lo.FromPtr(info.MemoryInfo).SizeInMiB) * mebibyte,
		}
	}
}

// sizeOf is zero for a type that is not known.
func (s *sizes) sizeOf(instanceType string) cluster.Resources {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known[instanceType]
}

// weightOf is how much of desired capacity an instance is, and false if that takes a size which is not known.
func (s *sizes) weightOf(raw *types.AutoScalingGroup, member types.Instance) (cloud.Units, bool) {
	unit := aws.ToString(raw.DesiredCapacityType)
	if member.WeightedCapacity != nil || unit != inVCPUs && unit != inMebibytes {
		return newInstance(member).Weight, true
	}
	size := s.sizeOf(aws.ToString(member.InstanceType))
	weight := size.MilliCPU / 1000
	if unit == inMebibytes {
		weight = size.Memory / mebibyte
	}
	return cloud.Units(max(weight, 1)), weight > 0
}

// findWeights is for a group that counts vCPUs or memory. With a wrong weight every sum would be wrong, so it is not guessed.
func (r reading) findWeights(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) error {
	members := membersOf(raw)
	unweighed := lo.FilterMap(members, func(member types.Instance, _ int) (string, bool) {
		_, known := r.sizes.weightOf(raw, member)
		return aws.ToString(member.InstanceType), !known
	})
	if err := r.learnSizes(ctx, unweighed); err != nil {
		return err
	}
	for i, member := range members {
		weight, known := r.sizes.weightOf(raw, member)
		if !known {
			return fmt.Errorf("%s counts its capacity in %s, and the size of %s is unknown without %s",
				r.id, aws.ToString(raw.DesiredCapacityType), aws.ToString(member.InstanceType), readInstanceTypes.action)
		}
		group.Instances[i].Weight = weight
	}
	return nil
}

// findCapacity leaves it zero for a group that chooses types by their attributes.
func (r reading) findCapacity(ctx context.Context, group *cloud.Group, all targets) {
	names := lo.Map(all, func(t target, _ int) string { return t.launchedType })
	if len(names) == 0 || r.learnSizes(ctx, names) != nil {
		return
	}
	least := r.sizes.sizeOf(names[0])
	for _, name := range names {
		size := r.sizes.sizeOf(name)
		least.MilliCPU, least.Memory = min(least.MilliCPU, size.MilliCPU), min(least.Memory, size.Memory)
	}
	group.Template.Capacity = least
	if names = lo.Uniq(names); len(names) == 1 && least.MilliCPU > 0 {
		group.Template.Labels = lo.Assign(group.Template.Labels, map[string]string{corev1.LabelInstanceTypeStable: names[0]})
	}
}
