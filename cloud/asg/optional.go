package asg

import (
	"context"
	"maps"
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const (
	// denialReuse is how long a denied call is reported, and not repeated.
	denialReuse = 10 * time.Minute
	// silenceReuse is the same for a service that does not answer, as from a VPC without an endpoint for it.
	silenceReuse    = time.Minute
	optionalTimeout = 5 * time.Second
)

// right is an IAM action that a roll can do without.
type right struct {
	action string
	// loss completes a sentence about the group.
	loss string
}

var (
	readNodeGroup     = right{"eks:DescribeNodegroup", "may be changed while EKS updates it"}
	readStack         = right{"cloudformation:DescribeStacks", "may be changed while CloudFormation updates it"}
	readStackResource = right{"cloudformation:DescribeStackResource", "waits for any operation on its stack"}
	readZonalShifts   = right{"arc-zonal-shift:GetManagedResource", "may be changed during a zonal shift"}
	readInstanceTypes = right{"ec2:DescribeInstanceTypes", "is planned without the size of its new instances"}
	readSubnets       = right{"ec2:DescribeSubnets", "has its subnets tried in turn, whatever their zone"}
	protectNew        = right{"autoscaling:UpdateAutoScalingGroup", "may scale a new node in before the roller can protect it"}
)

// gap is a right that a group has to do without for now.
type gap struct {
	why   reason.Reason
	until time.Time
}

// optional makes a read that a roll can do without, and reports whether it was answered. A denial or silence
// becomes a warning. The error is for trouble that passes, such as throttling, when it is better to wait.
func (p *Provider) optional(ctx context.Context, group cloud.GroupID, need right, read func(context.Context) error) (bool, error) {
	if p.lacks(group, need) {
		return false, nil
	}
	limited, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	err := read(limited)
	switch failure := failureOf(err); {
	case err == nil:
		return true, nil
	case ctx.Err() != nil, failure.throttled(), failure.code != "" && failure.inDoubt:
		return false, err
	case failure.denied():
		p.noteDenial(group, need)
	default:
		p.noteGap(group, need.action, silenceReuse, reason.CallFailed.Because("%s failed, so %s %s: %s", need.action, group, need.loss, failure.answer()).
			Fix("check that the roller can reach that service"))
	}
	return false, nil
}

func (p *Provider) lacks(group cloud.GroupID, need right) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.gaps[group][need.action].until)
}

func (p *Provider) noteDenial(group cloud.GroupID, need right) {
	p.noteGap(group, need.action, denialReuse, reason.MissingRight.Because("%s is denied, so %s %s", need.action, group, need.loss).
		Fix("allow %s in the roller's IAM policy", need.action))
}

func (p *Provider) noteGap(group cloud.GroupID, action string, lasts time.Duration, why reason.Reason) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gaps[group] == nil {
		p.gaps[group] = map[string]gap{}
	}
	p.gaps[group][action] = gap{why, time.Now().Add(lasts)}
}

// gapsOf returns a warning for each gap that was open at that time or since, and forgets the others.
func (p *Provider) gapsOf(group cloud.GroupID, at time.Time) (warnings []reason.Reason) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gaps := p.gaps[group]
	maps.DeleteFunc(gaps, func(_ string, g gap) bool { return !at.Before(g.until) })
	for _, action := range slices.Sorted(maps.Keys(gaps)) {
		warnings = append(warnings, gaps[action].why)
	}
	return warnings
}
