package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// target is one thing that a group launches.
type target struct {
	template
	// instanceType is empty when the target is not for one type.
	instanceType string
	// launchedType is instanceType or the template's, and empty where attributes choose the type.
	launchedType string
	// ownImage means that the version does not settle the image: an alias or an override does.
	ownImage bool
}

func (t target) String() string {
	if t.ownImage {
		return fmt.Sprintf("%s:%d@%s", t.name, t.version, t.image)
	}
	return fmt.Sprintf("%s:%d", t.name, t.version)
}

// targets has one entry for each override of a mixed instances policy, and otherwise just one.
type targets []target

func (ts *templates) targetsOf(ctx context.Context, raw *types.AutoScalingGroup, since time.Time) (targets, error) {
	base, overrides := raw.LaunchTemplate, []types.LaunchTemplateOverrides{{}}
	if policy := lo.FromPtr(raw.MixedInstancesPolicy).LaunchTemplate; policy != nil {
		base, overrides = policy.LaunchTemplateSpecification, lo.CoalesceSliceOrEmpty(policy.Overrides, overrides)
	}
	var all targets
	for _, override := range overrides {
		spec := lo.CoalesceOrEmpty(override.LaunchTemplateSpecification, base)
		if spec == nil {
			return nil, errors.New("it has neither a launch template nor a launch configuration")
		}
		resolved, err := ts.resolve(ctx, refOf(spec), since)
		if err != nil {
			return nil, err
		}
		t := target{template: resolved, instanceType: aws.ToString(override.InstanceType), ownImage: resolved.aliased}
		if override.InstanceRequirements == nil {
			t.launchedType = cmp.Or(t.instanceType, t.defaultType)
		}
		if image := aws.ToString(override.ImageId); image != "" {
			t.image, t.ownImage = image, true
		}
		all = append(all, t)
	}
	return all, nil
}

// of returns the targets that an instance of this type may match. A type that the policy
// no longer lists may match any, since dropping a type does not outdate its instances.
func (all targets) of(instanceType string) targets {
	return lo.CoalesceSliceOrEmpty(lo.Filter(all, func(t target, _ int) bool { return t.instanceType == instanceType }), all)
}

// image is empty unless all have the same.
func (all targets) image() string {
	if images := lo.UniqMap(all, func(t target, _ int) string { return t.image }); len(images) == 1 {
		return images[0]
	}
	return ""
}

// revision is like "general:4". Several different targets add a checksum of them all.
func (all targets) revision() cloud.Revision {
	names := lo.Uniq(lo.Map(all, func(t target, _ int) string { return t.String() }))
	slices.Sort(names)
	if len(names) == 1 {
		return cloud.Revision(names[0])
	}
	return cloud.Revision(fmt.Sprintf("%s+%08x", names[0], crc32.ChecksumIEEE([]byte(strings.Join(names, " ")))))
}
