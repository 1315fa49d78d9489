package asg

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// slowStep is a generous time for one node's replacement.
const slowStep = 15 * time.Minute

// findLifetimes asks EC2 once for each instance's launch time, and only in a group with a MaxInstanceLifetime.
func (r reading) findLifetimes(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) error {
	life := time.Duration(aws.ToInt32(raw.MaxInstanceLifetime)) * time.Second
	if life <= 0 {
		r.births = nil
		return nil
	}
	r.births = lo.PickByKeys(r.births, lo.Map(group.Instances, func(i cloud.Instance, _ int) cloud.InstanceID { return i.ID }))
	unknown := lo.FilterMap(group.Instances, func(i cloud.Instance, _ int) (string, bool) {
		return string(i.ID), i.State != cloud.Leaving && !lo.HasKey(r.births, i.ID)
	})
	for batch := range slices.Chunk(unknown, filterValues) {
		if _, err := r.gaps.optional(ctx, r.id, readLaunchTimes, func(ctx context.Context) error {
			born, err := r.launchTimes(ctx, r.id, batch)
			maps.Copy(r.births, born)
			return err
		}); err != nil {
			return err
		}
	}
	for i, instance := range group.Instances {
		if born, known := r.births[instance.ID]; known {
			group.Instances[i].Born, group.Instances[i].Expires = born, born.Add(life)
		}
	}
	return nil
}

// launchTimes leaves out an instance that EC2 does not list yet.
func (a api) launchTimes(ctx context.Context, group cloud.GroupID, ids []string) (map[cloud.InstanceID]time.Time, error) {
	instances, err := a.describeInstances(ctx, group, "instance-id", ids...)
	born := map[cloud.InstanceID]time.Time{}
	for _, instance := range instances {
		if instance.LaunchTime != nil {
			born[cloud.InstanceID(aws.ToString(instance.InstanceId))] = instance.LaunchTime.UTC()
		}
	}
	return born, err
}

// nearDeadline reports whether a roll for an event or a lifetime may be about to begin.
// It errs early: by twice the last tenth of a life, and the time to replace every node, one by one.
func nearDeadline(group *cloud.Group) bool {
	work := slowStep * time.Duration(len(group.Instances))
	return slices.ContainsFunc(group.Instances, func(i cloud.Instance) bool {
		ending := !i.Expires.IsZero() && time.Until(i.Expires) <= i.Expires.Sub(i.Born)/5+work
		return i.State != cloud.Leaving && (ending || i.Event != cloud.Event{})
	})
}
