package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

type check struct{ Group, Topic, Outcome, Message, Remedy string }

// diagnosis is what doctor prints.
type diagnosis struct {
	w      *world.World
	Checks []check
}

func doctor(w *world.World, code int, args ...string) diagnosis {
	result, d := w.Command(append([]string{"doctor", "-o", "json"}, args...)...), diagnosis{w: w}
	w.Expect(result.Code == code, "doctor exits with %d, not %d", code, result.Code)
	w.Expect(json.Unmarshal([]byte(result.Stdout), &d) == nil, "doctor prints JSON")
	for _, c := range d.Checks {
		w.Expect(c.Outcome != "failed" || c.Remedy != "", "the failure of %s has a remedy", c.Topic)
	}
	return d
}

func (d diagnosis) has(topic, outcome string, words ...string) diagnosis {
	d.w.Expect(slices.ContainsFunc(d.Checks, func(c check) bool {
		return c.Topic == topic && c.Outcome == outcome && lo.EveryBy(words, func(word string) bool { return strings.Contains(c.Message+c.Remedy, word) })
	}), "the check %s is %s, and says %q", topic, outcome, words)
	return d
}

// installed is a group that was prepared as the guide says.
func installed(w *world.World) *world.Group {
	g := small(w)
	underPolicy(w, fullPolicy)
	w.Settle()
	return g
}

var _ = add("doctor-passes", everywhere, func(w *world.World) {
	installed(w)
	doctor(w, 0).has("kubernetes-rights", "passed").has("launch", "passed").has("addresses", "passed").has("aws-writes", "notCheckable", "--trial")
	w.Expect(strings.Contains(w.Command("doctor").Stdout, "0 failed"), "the text ends with a tally")
	w.Expect(w.Writes == 0 && len(w.AWS.Denied) == 0, "nothing is written or denied")
})

var _ = add("doctor-names-each-fault", embeddedOnly, func(w *world.World) {
	g := installed(w)
	g.Max, g.Refresh, w.AWS.SubnetsIn(c)[0].Free = g.Desired, "InProgress", 0
	delete(g.Tags, "zoneroller/managed")
	delete(g.Template.Tags, "zoneroller/managed")
	g.Tags["zoneroller/max-surge"] = "many"
	w.Deny("create", "pods/eviction")
	doctor(w, 3, "--trial", "general").
		has("room", "failed", "raise the maximum to 4").has("free-to-roll", "failed", "instance refresh").has("addresses", "failed", c).
		has("tag", "failed").has("launch", "failed", "ec2:RunInstances").has("kubernetes-rights", "failed", "create pods/eviction").
		has("settings", "failed", "many").has("trial", "notCheckable", "nothing was launched")
	doctor(w, 3, "--asg", "typo").has("access", "failed", "typo", "does not exist")
	w.Expect(w.Writes == 0, "nothing is written")
})

var _ = add("doctor-without-a-surge-or-events", embeddedOnly, func(w *world.World) {
	g := installed(w)
	g.Max = g.Desired
	w.DenyAWS("ec2:DescribeInstanceStatus")
	doctor(w, 3).has("room", "failed", "max-surge=0").has("scheduled-events", "notCheckable", "ec2:DescribeInstanceStatus").has("free-to-roll", "passed")
	g.Tags["zoneroller/max-surge"] = "0"
	doctor(w, 0).has("room", "passed", "without a surge")
})

var _ = add("doctor-under-the-smaller-policy", embeddedOnly, func(w *world.World) {
	small(w)
	underPolicy(w, smallerPolicy)
	w.Settle()
	doctor(w, 3).has("launch", "failed", "ROLLER_LAUNCH_INSTANCES=false")
	w.Env["ROLLER_LAUNCH_INSTANCES"] = "false"
	passesTrial(w, "general")
})

var _ = add("doctor-on-a-pool", embeddedOnly, func(w *world.World) {
	_, p := storePool(w, c)
	w.Settle()
	doctor(w, 0, "--trial", p.Name).has("free-to-roll", "passed", "drift budget").has("launch", "passed").has("trial", "passed").has("returned", "passed")
	w.Await("the claim is gone", func() bool { return len(p.Claims()) == 1 })
	w.Expect(len(w.Moves) == 0, "no pod is moved")
	p.Patch(`{"disruption": {"budgets": [{"nodes": "10%"}]}}`)
	doctor(w, 3).has("free-to-roll", "failed", "budget")
})

var _ = add("doctor-refuses-bad-input", embeddedOnly, func(w *world.World) {
	installed(w)
	for _, args := range [][]string{{"--trial", ""}, {"--trial", "general,other"}, {"--timeout", "0s"}} {
		w.Expect(w.Command(append([]string{"doctor"}, args...)...).Code == 2, "%q is refused", args)
	}
	w.Env["ROLLER_DRY_RUN"] = "true"
	w.Expect(w.Command("doctor", "--trial", "general").Code == 2, "a dry run has no trial")
	w.Expect(w.Writes == 0, "nothing is written")
})

func passesTrial(w *world.World, group string) diagnosis {
	d := doctor(w, 0, "--trial", group).has("trial", "passed").has("returned", "passed")
	leftAsFound(w, 1)
	return d
}

func leftAsFound(w *world.World, launched int) {
	w.Sleep(w.AWhile())
	w.Clean()
	w.Expect(w.AWS.Launched == launched && len(w.Moves) == 0, "%d launches and no move, not %d and %d", launched, w.AWS.Launched, len(w.Moves))
}

func confirmsAll(d diagnosis) {
	for _, topic := range []string{"launch-subnet", "launch-answer", "launch-zone", "launch-desired", "launch-search", "launch-repeat"} {
		d.has(topic, "passed")
	}
	d.w.Expect(!slices.ContainsFunc(d.Checks, func(c check) bool { return c.Remedy != "" && c.Topic != "aws-writes" }), "all is as assumed")
}

// Both groups are outdated, and neither is rolled.
var _ = add("trial-alone", everywhere, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	other := w.Group("other", a)
	installed(w).Release()
	other.Release()
	confirmsAll(passesTrial(w, " asg/general, "))
	w.Expect(len(w.Journals()) == 0, "no journal is left")
})

func besideTheService(elects string) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_LEADER_ELECT"] = elects
		installed(w)
		w.Start()
		w.Sleep(w.AWhile())
		w.OnWrite(func(r world.Request) { w.Expect(!r.AWS || r.Replica != nil, "only the service writes to AWS") })
		confirmsAll(passesTrial(w, "general"))
		doctor(w, 0, "--trial", "general")
		leftAsFound(w, 2)
	}
}

var (
	_ = add("trial-by-the-leader", embeddedOnly, besideTheService("true"))
	_ = add("trial-by-a-service-without-a-lease", embeddedOnly, besideTheService("false"))
)

var _ = add("trial-outlives-a-kill", embeddedOnly, func(w *world.World) {
	installed(w)
	w.Start()
	w.Sleep(w.AWhile())
	killed := map[string]bool{}
	w.OnWrite(func(r world.Request) {
		if r.AWS && !killed[r.Action] {
			killed[r.Action] = true
			r.Replica.Crash()
		}
	})
	passesTrial(w, "general")
})

var _ = add("trial-reports-what-differs", embeddedOnly, func(w *world.World) {
	w.AWS.Quirks = account.Quirks{LeavesDesired: true, WantsSubnet: true, TokenOnly: time.Hour}
	installed(w)
	passesTrial(w, "general").has("launch-desired", "passed", "left desired capacity at 3", "report").
		has("launch-subnet", "passed", "wants a subnet").has("launch-answer", "passed", "token alone").has("launch-repeat", "notCheckable")
})

var _ = add("trial-returns-what-a-repeat-launches", embeddedOnly, func(w *world.World) {
	w.AWS.Quirks.ForgetsTokens = true
	installed(w)
	doctor(w, 3, "--trial", "general").has("launch-repeat", "failed").has("returned", "passed")
	leftAsFound(w, 2)
})

var _ = add("trial-without-capacity", embeddedOnly, func(w *world.World) {
	installed(w)
	w.AWS.NoCapacity[c] = true
	doctor(w, 3, "--trial", "general").has("trial", "failed", "InsufficientInstanceCapacity").has("returned", "passed")
	leftAsFound(w, 0)
})

var _ = add("trial-of-a-bad-image", embeddedOnly, func(w *world.World) {
	installed(w).Release().Broken = true
	doctor(w, 3, "--trial", "general").has("trial", "failed", "has not joined").has("returned", "passed")
	leftAsFound(w, 1)
})

var _ = add("trial-runs-out-of-time", embeddedOnly, func(w *world.World) {
	installed(w)
	doctor(w, 1, "--trial", "general", "--timeout", "10s").has("trial", "notCheckable", "called off").has("returned", "passed")
	leftAsFound(w, 1)
})

var _ = add("trial-cannot-return", embeddedOnly, func(w *world.World) {
	installed(w)
	w.Intercept = func(r world.Request) world.Fate {
		return lo.Ternary(r.Action == "TerminateInstanceInAutoScalingGroup", world.Throttled, world.Delivered)
	}
	doctor(w, 3, "--trial", "general").has("returned", "failed", "TerminateInstanceInAutoScalingGroup", "cleanup")
	w.Intercept = nil
	w.Expect(w.Command("cleanup").Code == 0, "cleanup returns the instance")
	leftAsFound(w, 1)
})

var _ = add("trial-leaves-a-stopped-roll-alone", embeddedOnly, func(w *world.World) {
	g := installed(w)
	g.Release()
	roller := w.Start()
	awaitReplacement(w, g)
	roller.Kill()
	result := w.Command("doctor", "--trial", "general")
	w.Expect(result.Code == 1 && strings.Contains(result.Stderr, "middle of a roll") && len(w.Moves) == 0, "the trial is refused")
	roller.Start()
	w.Finish()
})

var _ = add("trial-without-a-cluster", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_KUBERNETES"] = "false"
	w.Group("general", abc...)
	underPolicy(w, fullPolicy)
	w.Settle()
	confirmsAll(passesTrial(w, "general"))
})
