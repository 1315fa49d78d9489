package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/internal/cluster"
	"zoneroller/internal/settings"
	"zoneroller/internal/text"
)

// fewAddresses is about what the VPC CNI takes for one mid-sized node and its pods.
const fewAddresses = 64

func (d Doctor) checkScalingGroup(ctx context.Context, g cloud.Group, policy settings.Policy) []Check {
	zonal := policy.LaunchInstances && g.LaunchesInZone
	checks := []Check{d.checkReads(ctx, g), checkTag(g), d.checkMaximum(g, policy.Surge, zonal), d.checkAddresses(ctx, g)}
	if zonal {
		checks = append(checks, d.checkLaunch(ctx, g))
	}
	if g.OnlyByOrder { // it gets no trial
		return append(checks, aboutWrites.unknown("Auto Scaling has no dry run for its writes"))
	}
	return append(checks, aboutWrites.unknown("Auto Scaling has no dry run for its writes").fix("run zoneroller doctor --trial %s", text.Quote(g.ID)))
}

func (d Doctor) checkReads(ctx context.Context, g cloud.Group) Check {
	if err := d.Groups.TryReads(ctx, g.ID); err != nil {
		return failedCall(aboutAccess, err)
	}
	return aboutAccess.passed("the caller can read the group, its instances and what it launches, which is %s", g.Revision)
}

// checkTag compares as IAM does, to the letter.
func checkTag(g cloud.Group) Check {
	if g.Overrides["managed"] != "true" {
		return aboutTag.failed("it is not tagged zoneroller/managed=true, so the IAM policy allows no write to it").
			fix("add that tag, in lower case, where the group is defined")
	}
	return aboutTag.passed("it is tagged zoneroller/managed=true")
}

func (d Doctor) checkMaximum(g cloud.Group, surge settings.Surge, zonal bool) Check {
	s := g.Scaling
	one := max(lo.Max(lo.Map(g.Instances, func(i cloud.Instance, _ int) cloud.Units { return i.Weight })), 1)
	// Raising desired capacity fills the other zones first.
	everyZone := s.Desired + one*cloud.Units(len(g.Zones))
	switch {
	case g.OnlyByOrder && s.Desired+one > s.Max:
		return aboutRoom.passed("its pods can move out, but under its maximum size of %d it cannot grow for those of another group", s.Max).
			fix("before a move into it, run %s", g.ResizeCommand(cloud.MaxSize, s.Desired+one))
	case g.OnlyByOrder:
	case surge.None():
		return aboutRoom.passed(withoutSurge)
	case d.Settings.CanIncreaseMax:
		return aboutRoom.passed("the roller may raise its maximum size of %d", s.Max)
	case s.Desired == 0:
		return aboutRoom.passed("it is empty, so nothing has to be replaced")
	case s.Desired+one > s.Max:
		return aboutRoom.failed("a desired capacity of %d leaves no room under its maximum size of %d", s.Desired, s.Max).
			fix("raise the maximum to %d or more, set ROLLER_CAN_INCREASE_MAX=true, %s", s.Desired+one, orNoSurge)
	case !zonal && everyZone > s.Max:
		return aboutRoom.passed("its maximum size of %d has room for a replacement, but perhaps not for one in a volume's zone", s.Max).
			fix("raise the maximum to %d or more, or set ROLLER_CAN_INCREASE_MAX=true", everyZone)
	}
	return aboutRoom.passed("desired capacity is %d, under a maximum size of %d", s.Desired, s.Max)
}

func (d Doctor) checkAddresses(ctx context.Context, g cloud.Group) Check {
	free, err := d.Groups.FreeAddresses(ctx, g.ID)
	if err != nil {
		unread := failedCall(aboutAddresses, err)
		unread.Outcome = NotCheckable
		return unread
	}
	if len(free) == 0 {
		return aboutAddresses.unknown("it names no subnet with IPv4 addresses")
	}
	fullest := lo.MinBy(slices.Sorted(maps.Keys(free)), func(a, b cluster.Zone) bool { return free[a] < free[b] })
	const remedy = "add a subnet in %s to the group"
	switch left := free[fullest]; {
	case left == 0:
		return aboutAddresses.failed("its subnets in %s have no free address", fullest).fix(remedy, fullest)
	case left < fewAddresses:
		return aboutAddresses.passed("its subnets in %s have only %d free addresses, for a node and its pods", fullest, left).fix(remedy, fullest)
	default:
		return aboutAddresses.passed("every zone has at least %d free addresses", left)
	}
}

func (d Doctor) checkLaunch(ctx context.Context, g cloud.Group) Check {
	err := d.Groups.TryLaunch(ctx, g.ID)
	if action := asg.Denied(err); action != "" {
		return aboutLaunch.failed("%s is denied, so no replacement can be launched into a chosen zone", action).fix("%s", asg.GrantLaunch)
	}
	if err != nil {
		return aboutLaunch.unknown("EC2's dry run gave no verdict on the caller's rights: %v", err)
	}
	return aboutLaunch.passed("the caller may launch from its template, by EC2's dry run")
}
