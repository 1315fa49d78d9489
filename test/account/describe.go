package account

import (
	"fmt"
	"html"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

func (a *Account) describeGroups(c Call) (string, *Error) {
	names, size := c.members("AutoScalingGroupNames"), c.number("MaxRecords", 50)
	if size > 100 || len(names) > size {
		return "", invalid("The number of group names may not exceed MaxRecords, which is at most 100")
	}
	found := lo.Filter(a.Groups, func(g *Group, _ int) bool {
		return (len(names) == 0 || slices.Contains(names, g.Name)) && g.passesFilters(c)
	})
	found, next := page(c, found, size)
	moment := a.readMoment()
	return tag("AutoScalingGroups", each("member", found, func(g *Group) string { return g.xmlAsOf(moment) })) + next, nil
}

func (g *Group) passesFilters(c Call) bool {
	for n, filter := range c.list("Filters.member", ".Name") {
		values := c.members(fmt.Sprintf("Filters.member.%d.Values", n+1))
		matching := lo.PickBy(g.Tags, func(key, value string) bool {
			return filter == "tag-key" && slices.Contains(values, key) ||
				(filter == "tag-value" || filter == "tag:"+key) && slices.Contains(values, value)
		})
		if len(matching) == 0 {
			return false
		}
	}
	return true
}

func (g *Group) xml() string {
	subnets := lo.Map(g.subnets(), func(s *Subnet, _ int) string { return s.ID })
	suspended := slices.Sorted(maps.Keys(lo.PickByValues(g.Suspended, []bool{true})))
	return g.sourceXML() + text("AutoScalingGroupName", g.Name) + text("AutoScalingGroupARN", g.arn()) +
		lo.Ternary(g.CapacityType != "", text("DesiredCapacityType", g.CapacityType), "") + boolean("CapacityRebalance", g.CapacityRebalance) +
		tag("AvailabilityZoneImpairmentPolicy", boolean("ZonalShiftEnabled", g.ZonalShift)) +
		integer("MinSize", g.Min) + integer("MaxSize", g.Max) + integer("DesiredCapacity", g.Desired) +
		boolean("NewInstancesProtectedFromScaleIn", g.ProtectNew) +
		lo.Ternary(g.WarmPool, tag("WarmPoolConfiguration", text("PoolState", "Stopped"))+integer("WarmPoolSize", len(g.warm)), "") +
		lo.Ternary(g.Balanced, tag("TargetGroupARNs", text("member", g.account.arn("elasticloadbalancing", "targetgroup/"+g.Name+"/0"))), "") +
		stamp("CreatedTime", g.Created) + lo.Ternary(g.MaxLifetime > 0, integer("MaxInstanceLifetime", int(g.MaxLifetime.Seconds())), "") +
		tag("AvailabilityZones", each("member", g.Zones, html.EscapeString)) + text("VPCZoneIdentifier", strings.Join(subnets, ",")) +
		tag("Instances", each("member", g.Instances, (*Instance).xml)) +
		tag("Tags", each("member", slices.Sorted(maps.Keys(g.Tags)), func(key string) string { return text("Key", key) + text("Value", g.Tags[key]) })) +
		tag("SuspendedProcesses", each("member", suspended, func(process string) string { return text("ProcessName", process) }))
}

func (g *Group) sourceXML() string {
	switch {
	case g.LaunchConfiguration:
		return g.Template.configurationXML(g.Template.number(g.Version))
	case len(g.Overrides) == 0 && !g.MixesSpot:
		return tag("LaunchTemplate", g.Template.xml(g.Version))
	}
	overrides := each("member", g.Overrides, func(o Override) string {
		xml := text("InstanceType", o.InstanceType) + o.weightXML()
		if o.Template != nil {
			xml += tag("LaunchTemplateSpecification", o.Template.xml(g.Version))
		}
		return xml
	})
	return tag("MixedInstancesPolicy",
		tag("LaunchTemplate", tag("LaunchTemplateSpecification", g.Template.xml(g.Version)), tag("Overrides", overrides)),
		tag("InstancesDistribution", integer("OnDemandBaseCapacity", 0), integer("OnDemandPercentageAboveBaseCapacity", lo.Ternary(g.MixesSpot, 50, 100))))
}

func (o Override) weightXML() string {
	return lo.Ternary(o.Weight > 0, integer("WeightedCapacity", o.Weight), "")
}

func (t *Template) xml(version string) string {
	return text("LaunchTemplateId", t.id()) + text("LaunchTemplateName", t.Name) + text("Version", version)
}

func (t *Template) configurationXML(number int) string {
	return text("LaunchConfigurationName", fmt.Sprint(t.Name, "-", number))
}

func (i *Instance) xml() string {
	source := tag("LaunchTemplate", i.template.xml(strconv.Itoa(i.number)))
	if i.Group.LaunchConfiguration {
		source = i.template.configurationXML(i.number)
	}
	return source + text("InstanceId", i.ID) + text("InstanceType", i.InstanceType) + i.override.weightXML() +
		text("AvailabilityZone", i.Zone) + text("LifecycleState", i.lifecycle()) +
		text("HealthStatus", lo.Ternary(i.Unhealthy, "Unhealthy", "Healthy")) + boolean("ProtectedFromScaleIn", i.Protected)
}

func (g *Group) describeActivities(c Call) string {
	moment := g.account.readMoment()
	visible := lo.Filter(g.activities, func(a activity, _ int) bool { return moment.IsZero() || !a.at.After(moment) })
	slices.Reverse(visible)
	visible, next := page(c, visible, c.number("MaxRecords", 100))
	return tag("Activities", each("member", visible, g.activityXML)) + next
}

func (g *Group) activityXML(a activity) string {
	return text("ActivityId", fmt.Sprint(a.at.UnixNano(), a.zone)) + text("AutoScalingGroupName", g.Name) + stamp("StartTime", a.at) +
		text("StatusCode", a.status) + text("Description", a.description) + text("StatusMessage", a.message) + text("Cause", "capacity changed") +
		text("Details", fmt.Sprintf(`{"Subnet ID":%q,"Availability Zone":%q}`, subnet(a.zone), a.zone))
}

func (g *Group) describeRefreshes() string {
	if g.Refresh == "" {
		return tag("InstanceRefreshes")
	}
	return tag("InstanceRefreshes", tag("member", text("InstanceRefreshId", "refresh-1"), text("AutoScalingGroupName", g.Name), text("Status", g.Refresh)))
}
