package asg

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

func TestDiscovery(t *testing.T) {
	run(t, "nothing to read makes no call", func(f *fixture) {
		f.start(Selection{})
		f.equal("groups", len(f.read("nodepool/general")), 0)
		f.sent(describeGroups, 0)
	})
	run(t, "names, paged tags and dropped groups", func(f *fixture) {
		f.start(Selection{Names: []string{"deleted", "eks-named", "eks-named"}, Tags: map[string]string{"roll": "", "team": "data"}})
		both := []string{"roll", "yes", "team", "data"}
		eks := tags(append(both, eksNodeGroupTag, "ng")...) + from("4") + instances(instance("i-1", from("4")))
		f.on(describeGroups,
			ok(groups(group("tagged", from("4"), tags(both...))).body, el("NextToken", "2")),
			groups(group("eks", eks), group("eks-named", eks)),
			groups(group("deleted", el("Status", "Delete in progress")), group("dropped", from("4"), tags("roll", "yes"))))
		f.equal("groups", lo.Map(f.read("asg/dropped", "asg/tagged"), func(g cloud.Group, _ int) string {
			return fmt.Sprintf("%s %t %d %s %t", g.ID, g.Selected, len(g.Instances), g.Unread.Code, g.OnlyByOrder)
		}), []string{
			"asg/deleted true 0 GroupMissing false", "asg/dropped false 0  false", "asg/eks true 1  true", "asg/eks-named true 1  false", "asg/tagged true 0  false",
		})
		f.contains(f.requests[describeGroups][0].Encode(), "Filters.member.1.Name=tag-key&Filters.member.1.Values.member.1=roll&Filters.member.2.Name=tag%3Ateam")
		f.sent(describeVersions, 1)
	})
	run(t, "names go a hundred at a time", func(f *fixture) {
		f.start(Selection{Names: lo.Times(101, func(i int) string { return fmt.Sprint("g", i) })})
		f.on(describeGroups, groups())
		f.equal("groups", len(f.read()), 101)
		f.sent(describeGroups, 2)
	})
	run(t, "a failed search by tags drops no group", func(f *fixture) {
		f.start(Selection{Names: []string{"general"}, Tags: map[string]string{"roll": ""}})
		f.on(describeGroups, denied(), groups(group("general", from("4"))))
		found := f.read()
		f.equal("search", found[0].Unread.Remedy, "allow autoscaling:DescribeAutoScalingGroups in the roller's IAM policy")
		f.equal("named", found[1].Revision, cloud.Revision("general:4"))
	})
	run(t, "an error reads the same each time", func(f *fixture) {
		f.on(describeGroups, throttled())
		for range 200 {
			_, err := f.provider.Read(f.Context(), nil)
			f.equal("error", fmt.Sprint(err), "autoscaling:DescribeAutoScalingGroups for asg/general: Throttling: Rate exceeded")
		}
		f.sent(describeGroups, 600)
	})
	run(t, "a bad template stops no other group", func(f *fixture) {
		f.start(Selection{Names: []string{"bad", "general"}})
		f.on(describeGroups, groups(group("bad", el("LaunchTemplate", spec("bad", "1"))), group("general", from("$Latest"))))
		f.handlers[describeVersions] = func(q url.Values) reply {
			return lo.Ternary(q.Get("LaunchTemplateId") == "lt-bad", rejected("UnauthorizedOperation", "no"), version(4, "ami-4"))
		}
		found := f.read()
		f.contains(found[0].Unread.Message, "asg/bad launches: the IAM action ec2:DescribeLaunchTemplateVersions is denied")
		f.equal("general", found[1].Unread, reason.Reason{})
	})
}

func TestGroup(t *testing.T) {
	run(t, "fields", func(f *fixture) {
		g := f.readAs(from("4"), el("MinSize", "1"), el("MaxSize", "9"), el("DesiredCapacity", "3"), el("AvailabilityZones", member("b"), member("a")),
			el("SuspendedProcesses", member(el("ProcessName", "AZRebalance"))),
			tags("zoneroller/max-surge", "2", blobPrefix+"00", "x", inheritedDesiredTag, "2", labelPrefix+"team", "data", taintPrefix+"gpu", "yes:NoSchedule", taintPrefix+"odd", "x"),
			instances(instance("i-1", from("4"), el("AvailabilityZone", "a"), el("WeightedCapacity", "3"), el("HealthStatus", "Healthy"), el("ProtectedFromScaleIn", "true")),
				inState("i-2", "Warmed:Stopped")))
		f.equal("group", g, cloud.Group{
			ID: general, Selected: true, Revision: "general:4", Image: "ami-4", Zones: []cluster.Zone{"a", "b"}, LaunchesInZone: true, KeepAnnotation: cloud.ScaleDownDisabled,
			Instances: []cloud.Instance{{ID: "i-1", Machine: "i-1", Zone: "a", State: cloud.InService, Weight: 3, Healthy: true, Protected: true, Revision: "general:4"}},
			Scaling:   &cloud.Scaling{Min: 1, Max: 9, Desired: 3, InheritedDesired: new(cloud.Units(2))},
			Template:  cloud.Template{Labels: map[string]string{"team": "data"}, Taints: []corev1.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}}},
			Overrides: map[string]string{"max-surge": "2"},
			OtherKeys: []string{inheritedDesiredTag, labelPrefix + "team", taintPrefix + "gpu", taintPrefix + "odd"},
		})
	})
	run(t, "states", func(f *fixture) {
		for state, want := range map[string]cloud.State{
			"Pending:Wait": cloud.Pending, "ReplacingRootVolume:Wait": cloud.Pending, "EnteringStandby": cloud.Standby, "Invented": cloud.Standby,
			"Terminating:Retained": cloud.Leaving, "Detaching": cloud.Leaving,
		} {
			f.equal(state, f.readAs(from("4"), instances(inState("i-1", state, from("4")))).Instances[0].State, want)
		}
	})
	run(t, "launches in a zone", func(f *fixture) {
		share := func(base, percent string) string {
			return mixed(el("OnDemandBaseCapacity", base) + el("OnDemandPercentageAboveBaseCapacity", percent))
		}
		for source, want := range map[string]bool{
			configuration("c"): false, from("4") + el("WarmPoolConfiguration", el("MinSize", "1")): false,
			mixed(""): true, share("0", "0"): true, share("2", "100"): true, share("1", "0"): false, share("0", "50"): false,
		} {
			f.equal(source, f.readAs(source).LaunchesInZone, want)
		}
	})
	run(t, "stands back", func(f *fixture) {
		f.equal("operator", f.readAs(from("4"), el("Operator", el("Principal", "ecs.amazonaws.com"))).StandBack.Code, reason.ManagedElsewhere)
		f.equal("suspended", f.readAs(from("4"), el("SuspendedProcesses", member(el("ProcessName", "Terminate")))).StandBack.Code, reason.ProcessSuspended)
	})
}

func TestRefresh(t *testing.T) {
	refresh := func(status string) reply { return ok(el("InstanceRefreshes", member(el("Status", status)))) }
	run(t, "is asked about only for a roll", func(f *fixture) {
		f.on(describeRefreshes, refresh("Baking"), refresh("Successful"))
		f.readAs(from("4"), instances(instance("i-1", from("4"))))
		f.sent(describeRefreshes, 0)
		f.equal("wanted", f.read(general)[0].StandBack.Code, reason.InstanceRefresh)
		f.equal("outdated", f.readAs(from("4"), instances(instance("i-1", from("3")))).StandBack.Code, reason.InstanceRefresh)
		f.sent(describeRefreshes, 1)
		time.Sleep(activityReuse)
		f.equal("finished", f.read()[0].StandBack, reason.Reason{})
	})
}

func TestLaunchFailure(t *testing.T) {
	failed := func(description string, age time.Duration) string {
		return member(el("StatusCode", "Failed"), el("Description", description), el("StatusMessage", "no capacity"),
			el("Details", `{"Availability Zone":"us-east-2b"}`), el("StartTime", time.Now().Add(-age).UTC().Format(time.RFC3339)))
	}
	run(t, "while capacity is missing", func(f *fixture) {
		f.on(describeActivities, ok(el("Activities", failed("Terminating", 0), failed("Launching", time.Hour))), ok(el("Activities", failed("Launching", 0))))
		f.equal("old or other failures", f.readAs(from("4"), el("DesiredCapacity", "1")).Scaling.LaunchFailure, "")
		f.read()
		f.sent(describeActivities, 1)
		time.Sleep(activityReuse)
		f.equal("failure", f.read()[0].Scaling.LaunchFailure, "no capacity (in us-east-2b)")
		time.Sleep(failureRecent)
		f.equal("later", f.readAs(from("4")).Scaling.LaunchFailure, "")
		f.sent(describeActivities, 2)
	})
	run(t, "covered by another zone", func(f *fixture) {
		f.on(describeActivities, ok(el("Activities", failed("Launching", 0))))
		f.readAs(configuration("c"))
		f.readAs(configuration("c"), instances(instance("i-1", configuration("c"))))
		f.contains(f.read()[0].Scaling.LaunchFailure, "no capacity")
		f.sent(describeActivities, 1)
	})
}
