package account

import (
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
)

const tokenLife = 8 * time.Hour

var validToken = regexp.MustCompile(`^[A-Za-z0-9\-_/]{1,64}$`)

// Quirks are the ways in which LaunchInstances may behave, where AWS does not say or says that it varies.
type Quirks struct {
	// LeavesDesired launches without raising desired capacity.
	LeavesDesired bool
	// WantsSubnet refuses a request that names only a zone.
	WantsSubnet bool
	// ForgetsTokens launches again for a token that it has seen.
	ForgetsTokens bool
	// TokenOnly is for how long after a launch its answer holds nothing but the token.
	TokenOnly time.Duration
}

// launch is the stored answer to a client token.
type launch struct {
	at               time.Time
	request, outcome string
}

func (g *Group) launchInstances(c Call) (string, *Error) {
	a, token := g.account, c.Get("ClientToken")
	earlier, seen := a.launches[token]
	if !seen || a.Quirks.ForgetsTokens || time.Since(earlier.at) >= tokenLife {
		outcome, err := g.launchAsAsked(c)
		if err != nil {
			return "", err
		}
		earlier = launch{time.Now(), c.Encode(), outcome}
		a.launches[token] = earlier
	}
	reply := text("AutoScalingGroupName", g.Name) + text("ClientToken", token)
	switch {
	case earlier.request != c.Encode():
		return "", &Error{"IdempotentParameterMismatch", "The client token was used with other parameters."}
	case time.Since(earlier.at) < a.Quirks.TokenOnly:
		return reply, nil
	}
	return reply + earlier.outcome, nil
}

func (g *Group) launchAsAsked(c Call) (string, *Error) {
	token, units := c.Get("ClientToken"), c.number("RequestedCapacity", 0)
	asked := slices.Concat(c.members("AvailabilityZones"), c.members("AvailabilityZoneIds"), c.members("SubnetIds"))
	subnets := lo.Filter(g.subnets(), func(s *Subnet, _ int) bool { return lo.Every([]string{s.Zone, ZoneID(s.Zone), s.ID}, asked) })
	switch {
	case c.Get("RetryStrategy") != "" && c.Get("RetryStrategy") != "none":
		return "", g.account.unmodelled("LaunchInstances with a retry strategy")
	case !validToken.MatchString(token) || units < 1 || len(lo.UniqBy(subnets, func(s *Subnet) string { return s.Zone })) != 1:
		return "", invalid("A valid client token, a capacity and exactly one of the group's zones are required")
	case g.WarmPool:
		return "", &Error{"UnsupportedOperation", "LaunchInstances is not supported for groups with a warm pool"}
	case g.MixesSpot || g.LaunchConfiguration || g.Suspended["Launch"]:
		return "", invalid("LaunchInstances is not supported for this group's configuration")
	case g.account.Quirks.WantsSubnet && len(c.members("SubnetIds")) == 0:
		return "", invalid("SubnetIds must be specified for a group in a VPC")
	case g.Desired+units > g.Max:
		return "", invalid("The requested capacity exceeds the Maximum Size of %d", g.Max)
	}
	return g.launchInto(subnets[0], units, token), nil
}

// launchInto reports what EC2 refuses inside a successful response, as AWS does. It tries one subnet only.
func (g *Group) launchInto(s *Subnet, units int, token string) string {
	a := g.account
	where := text("MarketType", "OnDemand") + text("SubnetId", s.ID) + text("AvailabilityZone", s.Zone) + text("AvailabilityZoneId", ZoneID(s.Zone))
	failure := a.authorize(slices.Concat(a.launchAccess("ec2:RunInstances", g.Template), a.launchAccess("ec2:CreateFleet", g.Template))...)
	if failure == nil {
		failure = g.obstacle(s)
	}
	if failure != nil {
		return tag("Errors", tag("member", where, text("ErrorCode", failure.Code), text("ErrorMessage", failure.Message)))
	}
	if !a.Quirks.LeavesDesired {
		g.Desired += units
	}
	var members string
	for units > 0 {
		i := g.Launch(s.Zone)
		i.token, units = token, units-i.Weight()
		members += tag("member", where, text("InstanceType", i.InstanceType), tag("InstanceIds", text("member", i.ID)))
	}
	return tag("Instances", members)
}

// obstacle says why EC2 launches nothing for the group in a subnet, whoever asks.
func (g *Group) obstacle(s *Subnet) *Error {
	switch {
	case g.LaunchError != nil:
		return g.LaunchError
	case s.Free == 0:
		return &Error{"InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '" + s.ID + "' to satisfy the requested number of instances."}
	case g.account.NoCapacity[s.Zone]:
		return &Error{"InsufficientInstanceCapacity", "We currently do not have sufficient capacity in the Availability Zone you requested (" + s.Zone + ")."}
	}
	return nil
}

// zoneObstacle is nil if any of the group's subnets in the zone can take an instance.
func (g *Group) zoneObstacle(zone string) (failure *Error) {
	for _, s := range g.account.SubnetsIn(zone) {
		if failure = g.obstacle(s); failure == nil {
			break
		}
	}
	return failure
}
