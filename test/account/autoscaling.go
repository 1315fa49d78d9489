package account

import (
	"fmt"
	"slices"
)

func (a *Account) autoScaling(c Call) (string, *Error) {
	switch c.Action {
	case "DescribeAutoScalingGroups":
		return a.describeGroups(c)
	case "CreateOrUpdateTags", "DeleteTags":
		return "", a.writeTags(c)
	case "TerminateInstanceInAutoScalingGroup":
		return a.terminate(c)
	}
	g := a.Group(c.Get("AutoScalingGroupName"))
	switch {
	case !c.Has("AutoScalingGroupName"):
		return "", a.unmodelled(c.Action)
	case g == nil:
		return "", invalid("AutoScalingGroup name not found - %s", c.Get("AutoScalingGroupName"))
	}
	switch c.Action {
	case "DescribeScalingActivities":
		return g.describeActivities(c), nil
	case "DescribeInstanceRefreshes":
		return g.describeRefreshes(), nil
	case "LaunchInstances":
		return g.launchInstances(c)
	case "SetDesiredCapacity", "UpdateAutoScalingGroup":
		return "", g.resize(c)
	case "SetInstanceProtection":
		return "", g.protect(c)
	case "SuspendProcesses", "ResumeProcesses":
		g.suspend(c)
		return "", nil
	}
	return "", a.unmodelled(c.Action)
}

func (g *Group) resize(c Call) *Error {
	const protectNew = "NewInstancesProtectedFromScaleIn"
	modelled := []string{"Action", "Version", "AutoScalingGroupName", "MinSize", "MaxSize", "DesiredCapacity", "HonorCooldown", protectNew}
	for name := range c.Values {
		if !slices.Contains(modelled, name) {
			return g.account.unmodelled(c.Action + " with " + name)
		}
	}
	low, high := c.number("MinSize", g.Min), c.number("MaxSize", g.Max)
	desired := c.number("DesiredCapacity", max(low, min(high, g.Desired)))
	switch {
	case desired > high:
		return invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, high)
	case desired < low:
		return invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, low)
	}
	g.Min, g.Max, g.Desired = low, high, desired
	if c.Has(protectNew) {
		g.ProtectNew = c.Get(protectNew) == "true"
	}
	return nil
}

func (g *Group) protect(c Call) *Error {
	ids := c.members("InstanceIds")
	if len(ids) > 50 {
		return invalid("The number of instance ids that may be passed in is limited to 50")
	}
	for _, id := range ids {
		switch i := g.account.Instance(id); {
		case i == nil || i.Group != g:
			return invalid("The instance %s is not part of Auto Scaling group %s.", id, g.Name)
		case i.State != InService && i.State != Standby:
			return invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
	}
	for _, id := range ids {
		g.account.Instance(id).Protected = c.Get("ProtectedFromScaleIn") == "true"
	}
	return nil
}

func (g *Group) suspend(c Call) {
	processes := c.members("ScalingProcesses")
	if len(processes) == 0 {
		processes = []string{"Launch", "Terminate", "AZRebalance", "HealthCheck", "ReplaceUnhealthy", "AlarmNotification", "ScheduledActions"}
	}
	for _, process := range processes {
		if delete(g.Suspended, process); c.Action == "SuspendProcesses" {
			g.Suspended[process] = true
		}
	}
}

func (a *Account) writeTags(c Call) *Error {
	keys := c.list("Tags.member", ".Key")
	if len(keys) > 25 {
		return invalid("At most 25 tags may be passed in one call")
	}
	for n, key := range keys {
		prefix := fmt.Sprintf("Tags.member.%d.", n+1)
		g, value := a.Group(c.Get(prefix+"ResourceId")), c.Get(prefix+"Value")
		if g == nil {
			return invalid("AutoScalingGroup name not found - %s", c.Get(prefix+"ResourceId"))
		}
		switch _, exists := g.Tags[key]; {
		case len(key) > 128 || len(value) > 256:
			return invalid("A tag's key is limited to 128 characters, and its value to 256")
		case c.Action == "DeleteTags":
			delete(g.Tags, key)
		case !exists && len(g.Tags) >= 50:
			return &Error{"LimitExceeded", "A group may have at most 50 tags"}
		default:
			g.Tags[key] = value
		}
	}
	return nil
}

func (a *Account) terminate(c Call) (string, *Error) {
	i := a.Instance(c.Get("InstanceId"))
	if i == nil {
		return "", invalid("Instance Id not found - No managed instance found for instance ID: %s", c.Get("InstanceId"))
	}
	g := i.Group
	// A repeat decrements again: AWS does not promise otherwise.
	if c.Get("ShouldDecrementDesiredCapacity") == "true" {
		if g.Desired-i.Weight() < g.Min {
			return "", invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.", g.Min)
		}
		g.Desired -= i.Weight()
	}
	i.Terminate(Caller)
	return tag("Activity", g.activityXML(g.activities[len(g.activities)-1])), nil
}
