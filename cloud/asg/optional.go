package asg

import (
	"context"
	"maps"
	"slices"
	"sync"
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
	readLaunchTimes   = right{"ec2:DescribeInstances", "is not rolled ahead of its MaxInstanceLifetime"}
	protectNew        = right{"autoscaling:UpdateAutoScalingGroup", "may scale a new node in before the roller can protect it"}
)

// gap is a right that a group has to do without for now.
type gap struct {
	why   reason.Reason
	until time.Time
}

// gaps remembers which rights and services each group lacks.
type gaps struct {
	mu   sync.Mutex
	open map[cloud.GroupID]map[string]gap // by IAM action
}

// optional makes a read that a roll can do without, and reports whether it was answered. A denial or silence
// becomes a warning. The error is for trouble that passes, such as throttling, when it is better to wait.
func (g *gaps) optional(ctx context.Context, group cloud.GroupID, need right, read func(context.Context) error) (bool, error) {
	if g.lacks(group, need) {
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
		g.noteDenial(group, need)
	default:
		g.note(group, need.action, silenceReuse, reason.CallFailed.Because("%s failed, so %s %s: %s", need.action, group, need.loss, failure.answer()).
			Fix("check that the roller can reach that service"))
	}
	return false, nil
}

func (g *gaps) lacks(group cloud.GroupID, need right) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Before(g.open[group][need.action].until)
}

func (g *gaps) noteDenial(group cloud.GroupID, need right) {
	g.note(group, need.action, denialReuse, reason.MissingRight.Because("%s is denied, so %s %s", need.action, group, need.loss).
		Fix("allow %s in the roller's IAM policy", need.action))
}

func (g *gaps) note(group cloud.GroupID, action string, lasts time.Duration, why reason.Reason) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[group] == nil {
		g.open[group] = map[string]gap{}
	}
	g.open[group][action] = gap{why, time.Now().Add(lasts)}
}

// warnings returns a warning for each gap that was open at that time or since, and forgets the others.
func (g *gaps) warnings(group cloud.GroupID, at time.Time) (warnings []reason.Reason) {
	g.mu.Lock()
	defer g.mu.Unlock()
	open := g.open[group]
	maps.DeleteFunc(open, func(_ string, each gap) bool { return !at.Before(each.until) })
	for _, action := range slices.Sorted(maps.Keys(open)) {
		warnings = append(warnings, open[action].why)
	}
	return warnings
}
