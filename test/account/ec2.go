package account

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

func (a *Account) ec2(c Call) (string, *Error) {
	switch c.Action {
	case "DescribeLaunchTemplates":
		return a.describeTemplates(c), nil
	case "DescribeLaunchTemplateVersions":
		return a.describeVersions(c)
	case "DescribeInstances":
		return a.describeInstances(c)
	case "DescribeInstanceStatus":
		return a.describeStatus(c)
	case "DescribeSubnets":
		return a.describeSubnets(c), nil
	case "DescribeInstanceTypes":
		return tag("instanceTypeSet", each("item", c.list("InstanceType", ""), func(name string) string {
			return text("instanceType", name) + tag("vCpuInfo", integer("defaultVCpus", vCPUs(name))) +
				tag("memoryInfo", integer("sizeInMiB", mebibytes(name)))
		})), nil
	}
	return "", a.unmodelled(c.Action)
}

func vCPUs(instanceType string) int {
	_, size, _ := strings.Cut(instanceType, ".")
	return map[string]int{"large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16}[size]
}

func mebibytes(instanceType string) int { return vCPUs(instanceType) * 4096 }

// dryRun answers RunInstances, which is modelled only as a question about rights.
func (a *Account) dryRun(c Call) *Error {
	found := a.templates(c.Get("LaunchTemplate.LaunchTemplateId"))
	if c.Writes() || len(found) == 0 {
		return a.unmodelled("RunInstances that is no dry run from a template")
	}
	return cmp.Or(a.authorize(a.launchAccess("ec2:RunInstances", found[0])...),
		&Error{"DryRunOperation", "Request would have succeeded, but DryRun flag is set."})
}

// templates finds templates by ID or name; no key finds them all.
func (a *Account) templates(keys ...string) []*Template {
	var all []*Template
	for _, g := range a.Groups {
		all = append(all, g.Template)
		for _, o := range g.Overrides {
			all = append(all, o.Template)
		}
	}
	return lo.Filter(lo.Uniq(lo.Compact(all)), func(t *Template, _ int) bool {
		return len(keys) == 0 || slices.Contains(keys, t.id()) || slices.Contains(keys, t.Name)
	})
}

func (a *Account) describeTemplates(c Call) string {
	found := a.templates(slices.Concat(c.list("LaunchTemplateId", ""), c.list("LaunchTemplateName", ""))...)
	return tag("launchTemplates", each("item", found, func(t *Template) string {
		return text("launchTemplateId", t.id()) + text("launchTemplateName", t.Name) +
			integer("latestVersionNumber", len(t.Versions)) + integer("defaultVersionNumber", t.Default)
	}))
}

func (a *Account) describeVersions(c Call) (string, *Error) {
	found := a.templates(lo.Compact([]string{c.Get("LaunchTemplateId"), c.Get("LaunchTemplateName")})...)
	if len(found) == 0 {
		return "", &Error{"InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist."}
	}
	var items string
	for _, t := range found {
		numbers := lo.Uniq(lo.Map(c.list("LaunchTemplateVersion", ""), func(version string, _ int) int { return t.number(version) }))
		if slices.Contains(numbers, 0) {
			return "", &Error{"InvalidLaunchTemplateId.VersionNotFound", "The specified launch template version does not exist."}
		}
		if len(numbers) == 0 {
			numbers = lo.RangeFrom(1, len(t.Versions))
		}
		items += each("item", numbers, func(n int) string {
			v := t.Versions[n-1]
			image := lo.Ternary(c.Get("ResolveAlias") == "true", a.resolve(v.Image), v.Image)
			return text("launchTemplateId", t.id()) + text("launchTemplateName", t.Name) + integer("versionNumber", n) + boolean("defaultVersion", n == t.Default) +
				tag("launchTemplateData", text("imageId", image), text("instanceType", v.InstanceType), text("userData", v.UserData))
		})
	}
	return tag("launchTemplateVersionSet", items), nil
}

func (a *Account) describeInstances(c Call) (string, *Error) {
	filters := map[string][]string{}
	for n, name := range c.list("Filter", ".Name") {
		filters[name] = c.list(fmt.Sprintf("Filter.%d.Value", n+1), "")
	}
	if ids := c.list("InstanceId", ""); len(ids) > 0 {
		filters["instance-id"] = ids
	}
	moment := a.readMoment()
	found := slices.DeleteFunc(slices.Concat(a.gone, a.Instances()), func(i *Instance) bool { return !moment.IsZero() && i.Born.After(moment) })
	for name, values := range filters {
		field := instanceFields[name]
		if field == nil {
			return "", a.unmodelled("DescribeInstances with the filter " + name)
		}
		found = slices.DeleteFunc(found, func(i *Instance) bool { return !patterns(values).match(field(i)) })
	}
	return tag("reservationSet", each("item", found, func(i *Instance) string { return tag("instancesSet", tag("item", i.ec2XML())) })), nil
}

var instanceFields = map[string]func(*Instance) string{
	"instance-id":                   func(i *Instance) string { return i.ID },
	"client-token":                  func(i *Instance) string { return i.token },
	"instance-state-name":           (*Instance).ec2State,
	"tag:aws:autoscaling:groupName": func(i *Instance) string { return i.Group.Name },
}

func (i *Instance) ec2State() string {
	switch {
	case i.State == Pending:
		return "pending"
	case i.State != Terminating:
		return "running"
	case slices.Contains(i.Group.Instances, i):
		return "shutting-down"
	}
	return "terminated"
}

func (i *Instance) ec2XML() string {
	pair := func(key, value string) string { return tag("item", text("key", key), text("value", value)) }
	return text("instanceId", i.ID) + text("imageId", i.Image) + text("instanceType", i.InstanceType) + text("privateDnsName", i.Node) +
		text("clientToken", i.token) + stamp("launchTime", i.Born) + text("subnetId", subnet(i.Zone)) +
		tag("instanceState", text("name", i.ec2State())) + tag("placement", text("availabilityZone", i.Zone)) +
		tag("tagSet", pair("aws:autoscaling:groupName", i.Group.Name), pair("aws:ec2launchtemplate:version", strconv.Itoa(i.number)))
}
