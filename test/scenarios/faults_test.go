package scenarios

import (
	"net/http"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const terminateCall = "TerminateInstanceInAutoScalingGroup"

// eachNodeOnce rolls small, and expects no launch, termination or eviction to have been made twice.
func eachNodeOnce(w *world.World, g *world.Group) {
	asked := 0
	w.OnWrite(func(r world.Request) {
		asked += lo.Ternary(r.Action == terminateCall, 1, 0)
		w.Expect(g.Desired >= 3, "desired capacity never falls below 3, as it did after %s", r.Action)
	})
	w.Finish()
	w.Expect(g.MixesSpot || w.AWS.Launched == 3, "three instances are launched, not %d", w.AWS.Launched)
	w.Expect(asked == w.AWS.Launched, "%d terminations are asked for, not %d", w.AWS.Launched, asked)
	w.Expect(w.MovesOf("db") == 3, "each member of the database moves once, not %d times in all", w.MovesOf("db"))
}

// loseReplies loses the reply to every other write of each kind, beginning with the first.
func loseReplies(w *world.World) (sent map[string]int) {
	sent = map[string]int{}
	w.Intercept = func(r world.Request) world.Fate {
		if !r.Write {
			return world.Delivered
		}
		sent[r.Action]++
		return lo.Ternary(sent[r.Action]%2 == 1, world.ReplyLost, world.Delivered)
	}
	return sent
}

func rollWithLostReplies(w *world.World, g *world.Group, launchCall string) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	w.Limits.Wait, g.Max = 20*time.Minute, 3
	sent := loseReplies(w)
	w.Begin()
	eachNodeOnce(w, g)
	for _, action := range []string{
		launchCall, terminateCall, "UpdateAutoScalingGroup", "SetInstanceProtection", "SuspendProcesses", "ResumeProcesses",
		"POST configmaps", "PUT configmaps", "PATCH nodes", "POST pods/eviction",
	} {
		w.Expect(sent[action] > 0, "a reply to %s is lost", action)
	}
}

var _ = add("lost-replies", embeddedOnly, func(w *world.World) {
	rollWithLostReplies(w, small(w), "LaunchInstances")
})

var _ = add("lost-replies-by-desired-capacity", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.MixesSpot = true
	rollWithLostReplies(w, g, "SetDesiredCapacity")
})

// everyOtherReadStale makes the group seem to go back and forth in time.
func everyOtherReadStale(w *world.World) {
	reads := 0
	w.AWS.Staleness = func() time.Duration {
		reads++
		return time.Duration(reads%2) * 3 * time.Second
	}
}

var _ = add("stale-aws-reads", embeddedOnly, func(w *world.World) {
	g := small(w)
	everyOtherReadStale(w)
	w.Begin()
	eachNodeOnce(w, g)
})

var _ = add("stale-aws-reads-by-desired-capacity", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.MixesSpot = true
	w.AWS.Staleness = func() time.Duration { return 3 * time.Second }
	w.Begin()
	eachNodeOnce(w, g)
})

var _ = add("lagging-watches", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"], w.WatchLag = "3", 3*time.Second
	g := small(w)
	w.Begin()
	eachNodeOnce(w, g)
})

// Every third call is throttled: of AWS, and of the API server apart from its reads.
var _ = add("throttling", everywhere, func(w *world.World) {
	g := w.Group("general", c)
	w.StatefulSet("db", []string{c})
	calls := map[bool]int{}
	w.Intercept = func(r world.Request) world.Fate {
		if !r.AWS && !r.Write {
			return world.Delivered
		}
		calls[r.AWS]++
		return lo.Ternary(calls[r.AWS]%3 == 0, world.Throttled, world.Delivered)
	}
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched == 1 && g.InZone(c) == 1 && len(w.Moves) == 1, "one launch and one eviction suffice")
})

// staysAlive expects a good /healthz throughout a time.
func staysAlive(w *world.World, r *world.Replica, long time.Duration) {
	for range 10 {
		w.Sleep(long / 10)
		code, body := r.Get("/healthz")
		w.Expect(code == http.StatusOK, "/healthz is good, not %d %s", code, body)
	}
}

func awsOutage(w *world.World, fate world.Fate, cause string) {
	const long = 40 * time.Minute // beyond every timeout
	w.Env["ROLLER_INTERVAL"] = "30s"
	g := small(w)
	r := w.Begin()
	awaitReplacement(w, g)
	calls := 0
	w.Intercept = func(r world.Request) world.Fate {
		calls += lo.Ternary(r.AWS, 1, 0)
		return lo.Ternary(r.AWS, fate, world.Delivered)
	}
	staysAlive(w, r, long)
	w.Expect(w.Logged("general", cause), "the log names the cause")
	w.Expect(calls < int(long/(5*time.Second)), "the roller backs off, but made %d calls", calls)
	w.Intercept = nil
	eachNodeOnce(w, g)
}

var _ = add("aws-outage", embeddedOnly, func(w *world.World) { awsOutage(w, world.Unavailable, "ServiceUnavailable") })

var _ = add("aws-throttles-everything", embeddedOnly, func(w *world.World) { awsOutage(w, world.Throttled, "Throttling") })

// The outage begins while pods are moving, and outlasts the timeouts, which must not be held against them.
func apiOutage(w *world.World) {
	const long = 40 * time.Minute
	w.Env["ROLLER_INTERVAL"] = "30s"
	g := small(w)
	r := w.Begin()
	w.Await("the database's first member is evicted", func() bool { return w.MovesOf("db") > 0 })
	w.APIOutage(long)
	staysAlive(w, r, long)
	eachNodeOnce(w, g)
}

var _ = add("api-outage", embeddedOnly, apiOutage)

var _ = add("api-outage-with-a-lease", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	apiOutage(w)
})

// The informers are blind, so the replacement seems never to join.
var _ = add("api-outage-while-booting", embeddedOnly, func(w *world.World) {
	g := small(w)
	r := w.Begin()
	awaitReplacement(w, g)
	w.APIOutage(3 * time.Minute)
	staysAlive(w, r, 3*time.Minute)
	eachNodeOnce(w, g)
	noise := lo.CountBy(w.Log, func(line world.Line) bool { return strings.Contains(line.Text, "client-go") })
	w.Expect(noise > 0 && noise <= 40, "client-go's complaints do not drown the log, but there are %d", noise)
})

// The roller dies before it hears of its launch, and stays down until AWS has forgotten the token.
var _ = add("expired-launch-token", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.OnWrite(func(r world.Request) {
		if r.Action == "LaunchInstances" && w.AWS.Launched == 1 {
			r.Replica.Kill()
		}
	})
	r := w.Begin()
	first := awaitReplacement(w, g)
	w.Sleep(9 * time.Hour)
	r.Start()
	eachNodeOnce(w, g)
	w.Expect(first.Alive(), "the first launch is found and used")
})

var _ = add("launch-instances-denied", embeddedOnly|crashed, func(w *world.World) {
	g := lopsided(w)
	w.AWS.Allowed = []string{
		"autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities", "autoscaling:DescribeInstanceRefreshes",
		"autoscaling:SetDesiredCapacity", "autoscaling:SetInstanceProtection", "autoscaling:SuspendProcesses", "autoscaling:ResumeProcesses",
		"autoscaling:" + terminateCall, "ec2:DescribeInstances", "ec2:DescribeLaunchTemplates", "ec2:DescribeLaunchTemplateVersions",
	}
	w.Begin()
	w.Finish()
	w.Expect(g.InZone(c) == 1 && w.MovesOf("store") == 1, "raising desired capacity reaches the volume's zone")
})

// expectBackfillUsed finishes the roll of small after one loss, which costs one launch more at most.
func expectBackfillUsed(w *world.World) {
	w.Finish()
	w.Expect(w.AWS.Launched <= 4, "at most 4 instances are launched, not %d", w.AWS.Launched)
	w.Expect(!w.Logged("RollHalted"), "a lost instance halts nothing")
}

var _ = add("replacement-lost", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Sleep(1500 * time.Millisecond)
	w.Lose(replacement)
	expectBackfillUsed(w)
})

// It comes and goes between two reads of the group.
var _ = add("replacement-lost-unseen", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	w.Lose(awaitReplacement(w, g))
	expectBackfillUsed(w)
})

// oldInstance is the outdated instance that a replacement is for.
func oldInstance(g *world.Group, replacement *account.Instance) *account.Instance {
	old, _ := lo.Find(g.Outdated(), func(i *account.Instance) bool { return i.Zone == replacement.Zone })
	return old
}

var _ = add("old-instance-lost", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Begin()
	w.Lose(oldInstance(g, awaitReplacement(w, g)))
	expectBackfillUsed(w)
})

// A stale read still lists the instance, so the roller asks for a termination that decrements nothing.
var _ = add("old-instance-lost-before-its-termination", embeddedOnly, func(w *world.World) {
	w.Timing.Shutdown = 0
	g := small(w)
	w.Begin()
	old := oldInstance(g, awaitReplacement(w, g))
	w.AWS.Staleness = func() time.Duration { return 3 * time.Second }
	w.Await("its node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	w.Lose(old)
	expectBackfillUsed(w)
})

// As cluster-autoscaler does it: one instance is terminated by ID, with a decrement.
var _ = add("group-shrinks-in-mid-roll", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, a, b, b, c)
	w.Deployment("web", 5)
	w.Begin()
	replacement := awaitReplacement(w, g)
	victim, _ := lo.Find(g.Outdated(), func(i *account.Instance) bool { return i.Zone != replacement.Zone && g.InZone(i.Zone) == 2 })
	g.TaintForRemoval(victim)
	g.Scale(-1)
	w.Lose(victim)
	w.Finish()
	w.Expect(g.Desired == 4 && w.AWS.Launched == 4, "the group keeps its new size, with %d launches", w.AWS.Launched)
})

// The loss is backfilled in another zone, while AZRebalance is suspended and so cannot put that right.
var _ = add("zones-even-before-rebalance-resumes", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 6)
	w.OnWrite(func(r world.Request) {
		counts := []int{g.InZone(a), g.InZone(b), g.InZone(c)}
		w.Expect(r.Action != "ResumeProcesses" || lo.Max(counts)-lo.Min(counts) <= 1, "AZRebalance is not resumed over the zone counts %v", counts)
	})
	w.Begin()
	awaitReplacement(w, g)
	w.AWS.NoCapacity[c] = true
	w.Lose(g.Instances[2])
	w.Await("the other nodes are replaced", w.Rolled)
	w.Sleep(w.AWhile())
	w.Expect(g.InZone(c) == 0 && g.Suspended["AZRebalance"], "AZRebalance stays suspended while the zones are uneven")
	w.AWS.NoCapacity[c] = false
	w.Finish()
	w.Expect(g.InZone(a) == 1 && g.InZone(b) == 1 && g.InZone(c) == 1, "the zones end even")
})

// The cordon reaches the roller's cache long after it has reached the scheduler's.
var _ = add("destination-cordoned-unseen", embeddedOnly, func(w *world.World) {
	w.WatchLag = 3 * time.Second
	g := lopsided(w)
	w.Begin()
	replacement := awaitReplacement(w, g)
	cordoned := false
	w.OnWrite(func(r world.Request) {
		if !cordoned && strings.Contains(r.Object, `"unschedulable":true`) {
			cordoned = true
			w.Cordon(replacement.Node, true)
		}
	})
	w.Await("both nodes are cordoned", func() bool { return cordoned })
	w.Sleep(2 * w.Beat)
	w.Expect(len(w.Moves) == 0, "the pod stays")
	w.Cordon(replacement.Node, false)
	w.Finish()
})
