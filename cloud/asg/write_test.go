package asg

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"zoneroller/cloud"
)

// verdict words what an error promises to the caller.
func verdict(err error) string {
	if err == nil {
		return "done"
	}
	if !errors.Is(err, cloud.ErrRefused) {
		return "unknown"
	}
	return lo.FindOrElse([]error{cloud.ErrNoCapacity, cloud.ErrNoZonalLaunch, cloud.ErrAtMaximum}, cloud.ErrRefused,
		func(precise error) bool { return errors.Is(err, precise) }).Error()
}

func TestLaunch(t *testing.T) {
	launched := instances(member(el("InstanceIds", member("i-1"))))
	failure := func(code string) string {
		return el("Errors", member(el("ErrorCode", code), el("ErrorMessage", "sorry")))
	}
	for name, c := range map[string]struct {
		replies       []reply
		search        reply
		verdict, text string
	}{
		"in part":               {replies: []reply{ok(launched, failure("InsufficientInstanceCapacity"))}, verdict: "done"},
		"lost, then repeated":   {replies: []reply{lost(), ok(launched)}, verdict: "done"},
		"no capacity":           {replies: []reply{ok(failure("InsufficientInstanceCapacity"))}, verdict: "no capacity", text: "asg/general in b launched nothing: InsufficientInstanceCapacity: sorry"},
		"over quota":            {replies: []reply{ok(failure("VcpuLimitExceeded"))}, verdict: "refused"},
		"denied inside":         {replies: []reply{ok(failure("UnauthorizedOperation"))}, verdict: "cannot launch into a chosen zone"},
		"a key denied inside":   {replies: []reply{ok(failure("InvalidKMSKey.InvalidState"))}, verdict: "cannot launch into a chosen zone"},
		"only the token, found": {[]reply{ok()}, ec2Instance(), "done", ""},
		"only the token":        {[]reply{ok()}, ok(), "unknown", "still under way"},
		"throttled":             {replies: []reply{throttled()}, verdict: "unknown"},
		"lost, then refused":    {replies: []reply{lost(), denied()}, verdict: "unknown"},
		"in progress":           {replies: []reply{rejected("IdempotentCallInProgress", "wait")}, verdict: "unknown"},
		"token used":            {[]reply{rejected("IdempotentParameterMismatch", "no")}, ok(), "unknown", ""},
		"denied":                {[]reply{denied()}, ok(), "cannot launch into a chosen zone", "IAM action autoscaling:LaunchInstances"},
		"unsupported":           {[]reply{invalid("LaunchInstances is not supported here")}, ok(), "cannot launch into a chosen zone", ""},
		"at the maximum":        {[]reply{invalid("The request exceeds the Maximum Size of 3")}, ok(), "at its maximum", ""},
		"denied after a launch": {[]reply{denied()}, ec2Instance(), "done", ""},
		"denied, search failed": {[]reply{denied()}, throttled(), "unknown", ""},
	} {
		run(t, name, func(f *fixture) {
			f.on(launchInstances, c.replies...)
			f.on(describeInstances, c.search)
			ids, err := f.provider.Launch(f.Context(), general, cloud.Launch{Token: "abc", Zone: "b", Units: 2})
			f.equal("verdict", verdict(err), c.verdict)
			f.equal("instances", ids, lo.Ternary(err == nil, []cloud.InstanceID{"i-1"}, nil))
			f.contains(fmt.Sprint(err), c.text)
			for _, request := range f.requests[launchInstances] {
				f.equal("request", request.Encode(),
					"Action=LaunchInstances&AutoScalingGroupName=general&AvailabilityZones.member.1=b&ClientToken=abc&RequestedCapacity=2&RetryStrategy=none&Version=2011-01-01")
			}
		})
	}
}

func TestWritesThatMustNotRepeat(t *testing.T) {
	for action, do := range map[string]func(*fixture) error{
		"TerminateInstanceInAutoScalingGroup": func(f *fixture) error { return f.provider.Terminate(f.Context(), general, "i-1", true) },
		"SetDesiredCapacity":                  func(f *fixture) error { return f.provider.RaiseDesired(f.Context(), general, 3, 4) },
	} {
		for name, c := range map[string]struct {
			first   reply
			sent    int
			verdict string
		}{
			"throttled": {throttled(), 2, "done"}, "lost": {lost(), 1, "unknown"}, "5xx": {contended(), 1, "unknown"}, "4xx": {invalid("no"), 1, "refused"},
		} {
			run(t, action+" "+name, func(f *fixture) {
				f.on(describeGroups, groups(group("general", el("DesiredCapacity", "3"))))
				f.on(action, c.first, ok())
				f.equal("verdict", verdict(do(f)), c.verdict)
				f.sent(action, c.sent)
			})
		}
	}
	run(t, "an instance that is gone", func(f *fixture) {
		f.on("TerminateInstanceInAutoScalingGroup", invalid("Instance Id not found - No managed instance found for instance ID: i-1"))
		f.equal("verdict", verdict(f.provider.Terminate(f.Context(), general, "i-1", true)), "refused")
	})
}

func TestScaler(t *testing.T) {
	run(t, "never lowers desired capacity", func(f *fixture) {
		f.on(describeGroups, groups(group("general", el("DesiredCapacity", "9"))))
		f.on("UpdateAutoScalingGroup", ok())
		f.equal("stale raise", verdict(f.provider.RaiseDesired(f.Context(), general, 3, 4)), "refused")
		f.equal("low maximum", verdict(f.provider.SetMax(f.Context(), general, 8)), "refused")
		f.must(f.provider.SetMax(f.Context(), general, 9))
		f.equal("request", f.requests["UpdateAutoScalingGroup"][0].Encode(), "Action=UpdateAutoScalingGroup&AutoScalingGroupName=general&MaxSize=9&Version=2011-01-01")
	})
	run(t, "a minimum goes without the other sizes", func(f *fixture) {
		f.on("UpdateAutoScalingGroup", ok(), invalid("Max bound, 2, must be greater than or equal to min bound, 3"))
		f.must(f.provider.SetMin(f.Context(), general, 0))
		f.equal("request", f.requests["UpdateAutoScalingGroup"][0].Encode(), "Action=UpdateAutoScalingGroup&AutoScalingGroupName=general&MinSize=0&Version=2011-01-01")
		f.equal("above the maximum", verdict(f.provider.SetMin(f.Context(), general, 3)), "refused")
	})
	run(t, "a throttle after a lost reply is no refusal", func(f *fixture) {
		f.on("SuspendProcesses", lost(), throttled())
		f.on("ResumeProcesses", throttled())
		f.equal("suspend", verdict(f.provider.SetRebalance(f.Context(), general, false)), "unknown")
		f.equal("resume", verdict(f.provider.SetRebalance(f.Context(), general, true)), "refused")
		f.equal("process", f.requests["SuspendProcesses"][0].Get("ScalingProcesses.member.1"), "AZRebalance")
	})
	const protect = "SetInstanceProtection"
	ids := lo.Times(51, func(i int) cloud.InstanceID { return cloud.InstanceID(fmt.Sprint("i-", i)) })
	run(t, "protection goes in batches", func(f *fixture) {
		f.on(protect, ok(), denied())
		f.equal("half done", verdict(f.provider.SetProtection(f.Context(), general, ids, true)), "unknown")
		f.equal("second batch", f.requests[protect][1].Get("InstanceIds.member.1"), "i-50")
	})
	run(t, "protection passes over those that left", func(f *fixture) {
		f.on(protect, invalid("The instance i-1 is not in InService or EnteringStandby or Standby."), ok())
		f.on(describeGroups, groups(group("general", instances(instance("i-1"), inState("i-2", "Terminating"), instance("i-10")))))
		f.must(f.provider.SetProtection(f.Context(), general, ids, true))
		f.contains(f.requests[protect][1].Encode(), "general&InstanceIds.member.1=i-10&ProtectedFromScaleIn=true")
	})
	run(t, "a release passes over only those that AWS names", func(f *fixture) {
		f.on(protect, invalid("The instance i-1 is not in InService or EnteringStandby or Standby."), ok())
		f.must(f.provider.SetProtection(f.Context(), general, ids[:3], false))
		f.contains(f.requests[protect][1].Encode(), "InstanceIds.member.1=i-0&InstanceIds.member.2=i-2&ProtectedFromScaleIn=false")
	})
	run(t, "protection reports any other refusal", func(f *fixture) {
		f.on(protect, invalid("no"))
		f.on(describeGroups, groups(group("general", instances(instance("i-0")))))
		f.equal("verdict", verdict(f.provider.SetProtection(f.Context(), general, ids[:1], true)), "refused")
	})
}
