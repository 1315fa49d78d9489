package asg

import (
	"net/url"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

func codes(warnings []reason.Reason) []reason.Code {
	return lo.Map(warnings, func(why reason.Reason, _ int) reason.Code { return why.Code })
}

func TestOptionalReads(t *testing.T) {
	rolling := from("4") + tags(stackTag, "stack") + instances(instance("i-1", from("3")))
	updating := ok(el("Stacks", member(el("StackStatus", "UPDATE_ROLLBACK_IN_PROGRESS"))))
	run(t, "a denial warns, and is not repeated for a while", func(f *fixture) {
		f.on(describeStacks, denied(), updating)
		f.readAs(rolling)
		time.Sleep(denialReuse / 2)
		f.equal("warnings", codes(f.read()[0].Warnings), []reason.Code{reason.MissingRight})
		f.sent(describeStacks, 1)
		time.Sleep(denialReuse)
		g := f.read()[0]
		f.equal("once granted", append(codes(g.Warnings), g.StandBack.Code), []reason.Code{reason.StackUpdate})
	})
	run(t, "a service out of reach warns", func(f *fixture) {
		f.on(describeStacks, lost())
		f.equal("warnings", codes(f.readAs(rolling).Warnings), []reason.Code{reason.CallFailed})
	})
	run(t, "throttling is waited out", func(f *fixture) {
		f.on(describeStacks, throttled())
		f.equal("unread", f.readAs(rolling).Unread.Code, reason.GroupUnreadable)
	})
	run(t, "a stack that is gone is no trouble", func(f *fixture) {
		f.on(describeStacks, invalid("Stack with id stack does not exist"))
		g := f.readAs(rolling)
		f.equal("trouble", g.Unread.Holds() || g.StandBack.Holds() || len(g.Warnings) > 0, false)
	})
}

func TestManagedGroupsFoundByTag(t *testing.T) {
	managed := func(name string, more ...string) string {
		return group("eks-"+name, from("4"), instances(instance("i-"+name, from("3"))), tags(append(more, "roll", "", eksNodeGroupTag, name)...))
	}
	run(t, "are asked about only for a move", func(f *fixture) {
		f.start(Selection{Tags: map[string]string{"roll": ""}})
		f.on(describeGroups, groups(managed("blue", successorTag, " green"), managed("green"), managed("idle")))
		idle := f.read()[2]
		f.equal("aliases", idle.Aliases, []string{"idle"})
		f.equal("outdated, but only by order", idle.Instances[0].Drift != "" && idle.OnlyByOrder, true)
		asked := lo.Map(f.requests[describeRefreshes], func(q url.Values, _ int) string { return q.Get("AutoScalingGroupName") })
		f.equal("only blue and green", lo.ElementsMatch(asked, []string{"eks-blue", "eks-green"}), true)
	})
}

func TestSizes(t *testing.T) {
	size := func(name, cpus, memory string) string {
		return el("item", el("instanceType", name), el("vCpuInfo", el("defaultVCpus", cpus)), el("memoryInfo", el("sizeInMiB", memory)))
	}
	known := ok(el("instanceTypeSet", size("c", "8", "1024"), size("r", "2", "4096")))
	counted := func(parts ...string) string {
		return from("4") + el("DesiredCapacityType", inVCPUs) + instances(instance("i-1", append(parts, from("4"), el("InstanceType", "c"))...))
	}
	run(t, "the least of several types, asked for once", func(f *fixture) {
		f.on(describeTypes, known)
		g := f.readAs(mixed("", member(el("InstanceType", "c")), member(el("InstanceType", "r"))), instances(instance("i-1", from("3"))))
		f.equal("capacity", g.Template.Capacity, cluster.Resources{MilliCPU: 2000, Memory: 1 << 30})
		f.read()
		f.sent(describeTypes, 1)
	})
	run(t, "a weight in vCPUs", func(f *fixture) {
		f.on(describeTypes, denied(), known)
		f.equal("as AWS gives it", f.readAs(counted(el("WeightedCapacity", "6"))).Instances[0].Weight, cloud.Units(6))
		f.contains(f.readAs(counted()).Unread.Message, "ec2:DescribeInstanceTypes")
		time.Sleep(denialReuse)
		f.equal("from the type", f.read()[0].Instances[0].Weight, cloud.Units(8))
	})
}

func TestHistory(t *testing.T) {
	run(t, "changes", func(f *fixture) {
		f.handlers[describeVersions] = func(q url.Values) reply {
			n := q.Get("LaunchTemplateVersion.1")
			return ok(el("launchTemplateVersionSet", el("item", el("versionNumber", n),
				el("launchTemplateData", el("imageId", "ami-"+n), el("instanceType", "m"+n), el("userData", n), el("keyName", "same")))))
		}
		g := f.readAs(from("4"), instances(instance("i-1", from("3"))))
		f.equal("changes", g.Changes, "image ami-3 to ami-4, instance type m3 to m4, user data")
		f.equal("revision", g.Instances[0].Revision, cloud.Revision("general:3"))
	})
	const update = "aws autoscaling update-auto-scaling-group --region us-east-2 --auto-scaling-group-name general "
	for name, c := range map[string]struct{ group, instance, want string }{
		"latest":        {from("$Latest"), from("3"), update + "--launch-template LaunchTemplateId=lt-general,Version=3"},
		"default":       {from("$Default"), from("3"), "aws ec2 modify-launch-template --region us-east-2 --launch-template-id lt-general --default-version 3"},
		"configuration": {configuration("b"), configuration("it's $old"), update + `--launch-configuration-name 'it'\''s $old'`},
		"mixed":         {mixed(""), from("3"), ""},
		"managed":       {from("4") + tags(eksNodeGroupTag, "blue"), from("3"), ""},
		"current":       {from("4"), from("4"), ""},
	} {
		run(t, "restore "+name, func(f *fixture) {
			f.equal("command", f.readAs(c.group, instances(instance("i-1", c.instance))).Instances[0].Restore, c.want)
		})
	}
}

func TestWhatAWSReplacesItself(t *testing.T) {
	run(t, "fields", func(f *fixture) {
		sick := from("4") + instances(instance("i-1", from("4"), el("HealthStatus", "UNHEALTHY")))
		f.equal("doomed", f.readAs(sick).Instances[0].Doomed, true)
		f.equal("spared", f.readAs(sick, el("SuspendedProcesses", member(el("ProcessName", "ReplaceUnhealthy")))).Instances[0].Doomed, false)
		f.equal("rebalancing", f.readAs(from("4"), el("CapacityRebalance", "true")).Scaling.LaunchesAhead, true)
		f.equal("policy", f.readAs(from("4"), el("InstanceMaintenancePolicy", el("MaxHealthyPercentage", "110"))).Scaling.LaunchesAhead, true)
	})
}

func TestStackOperations(t *testing.T) {
	for name, c := range map[string]struct {
		stack, resource, physical string
		want                      cloud.Work
	}{
		"a change set":               {stack: "REVIEW_IN_PROGRESS"},
		"an import":                  {stack: "IMPORT_IN_PROGRESS"},
		"an update of other things":  {"UPDATE_IN_PROGRESS", "CREATE_COMPLETE", "general", ""},
		"an update of the group":     {"UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "general", cloud.Changing},
		"its cleanup":                {"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_COMPLETE", "general", ""},
		"the group's replacement":    {"UPDATE_IN_PROGRESS", "UPDATE_COMPLETE", "next", cloud.Changing},
		"the cleanup of the old one": {"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_COMPLETE", "next", cloud.Deleting},
		"a failed creation":          {"ROLLBACK_IN_PROGRESS", "DELETE_IN_PROGRESS", "general", cloud.Deleting},
		"a deletion":                 {stack: "DELETE_IN_PROGRESS", want: cloud.Deleting},
		"no right to ask":            {stack: "UPDATE_IN_PROGRESS", want: cloud.Changing},
	} {
		run(t, name, func(f *fixture) {
			f.on(describeStacks, ok(el("Stacks", member(el("StackStatus", c.stack)))))
			f.on("DescribeStackResource", lo.Ternary(c.resource == "", denied(),
				ok(el("StackResourceDetail", el("ResourceStatus", c.resource), el("PhysicalResourceId", c.physical)))))
			g := f.readAs(from("4"), tags(stackTag, "stack", logicalIDTag, "NodeGroup"), instances(instance("i-1", from("3"))))
			f.equal("work", g.Other, c.want)
			f.equal("held", g.StandBack.Holds(), c.want != "")
		})
	}
}

func TestAddToLoadBalancerSuspended(t *testing.T) {
	stopped := el("SuspendedProcesses", member(el("ProcessName", "AddToLoadBalancer")))
	for attached, want := range map[string]reason.Code{
		"":                                     "",
		el("TargetGroupARNs", member("arn")):   reason.ProcessSuspended,
		el("LoadBalancerNames", member("web")): reason.ProcessSuspended,
		el("TrafficSources", member(el("Identifier", "arn"))): reason.ProcessSuspended,
	} {
		run(t, attached, func(f *fixture) { f.equal("hold", f.readAs(from("4"), stopped, attached).StandBack.Code, want) })
	}
}
