package asg

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"zoneroller/cloud"
)

const (
	// raiseTrusted is limited because an autoscaler's raise at the same moment looks the same as AWS's.
	raiseTrusted = 30 * time.Minute
	// listingTries, a second apart, wait for the group to list what was launched.
	listingTries = 5
)

// raisingDesired runs a launch, and raises desired capacity if that did not. AWS does not document whether it does,
// and a group above its desired capacity would scale the new instance in.
//
// It never fails a launch that has succeeded. Where it cannot tell or cannot write, the caller sees a desired
// capacity that is too low, as when someone else has put it back.
func (p *Provider) raisingDesired(
	ctx context.Context, group cloud.GroupID, units cloud.Units, launch func() ([]cloud.InstanceID, error),
) ([]cloud.InstanceID, error) {
	if err := p.launchTurn.take(ctx); err != nil {
		return nil, err
	}
	if time.Since(p.raiseSeen) < raiseTrusted {
		p.launchTurn.release()
		return launch()
	}
	defer p.launchTurn.release()

	before, _ := p.describeOne(ctx, group)
	ids, err := launch()
	if err != nil || before == nil || lists(before, ids[0]) {
		return ids, err
	}
	desired := cloud.Units(aws.ToInt32(before.DesiredCapacity))
	after := p.awaitListing(ctx, group, ids[0])
	switch {
	case after == nil:
	case cloud.Units(aws.ToInt32(after.DesiredCapacity)) > desired:
		p.raiseSeen = time.Now()
	case p.sizes.excess(after) > max(p.sizes.excess(before), 0):
		_ = p.RaiseDesired(ctx, group, desired, desired+max(units, 1))
	}
	return ids, nil
}

// awaitListing returns a description that has the instance, and so is no older than its launch, or nil.
func (p *Provider) awaitListing(ctx context.Context, group cloud.GroupID, id cloud.InstanceID) *types.AutoScalingGroup {
	for range listingTries {
		raw, _ := p.describeOne(ctx, group)
		if raw == nil || lists(raw, id) {
			return raw
		}
		if !sleep(ctx, time.Second) {
			break
		}
	}
	return nil
}

// sleep is false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func lists(raw *types.AutoScalingGroup, id cloud.InstanceID) bool {
	return slices.ContainsFunc(raw.Instances, func(i types.Instance) bool { return idOf(i) == id })
}

// excess is the capacity that a group holds above what it desires.
func (s *sizes) excess(raw *types.AutoScalingGroup) cloud.Units {
	excess := -cloud.Units(aws.ToInt32(raw.DesiredCapacity))
	for _, member := range membersOf(raw) {
		if newInstance(member).Live() {
			weight, _ := s.weightOf(raw, member)
			excess += weight
		}
	}
	return excess
}
