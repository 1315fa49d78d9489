package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const (
	aDay = 24 * time.Hour
	// atNoon is a window that is closed for the first twelve hours of a world.
	atNoon = "12:00-13:00"
)

type printedDeadline struct {
	At        time.Time
	Cause     string
	Nodes     int
	Missed    printedReason
	Obstacles []struct{ Code, Namespace, Node string }
}

// deadlineIn returns what plan or status says of the first group's deadline.
func deadlineIn(w *world.World, command ...string) printedDeadline {
	var shown struct {
		Groups []struct{ Deadline printedDeadline }
	}
	err := json.Unmarshal([]byte(w.Command(append(command, "-o", "json")...).Stdout), &shown)
	w.Expect(err == nil, "%v prints JSON: %v", command, err)
	return lo.FirstOrEmpty(shown.Groups).Deadline
}

// inZone keeps a workload's pods in one zone.
func inZone(zone string) world.Option { return world.NodeAffinity(core.LabelTopologyZone, zone) }

// terminations collects the instances that the roller terminates, in order.
func terminations(w *world.World) *[]*account.Instance {
	var gone []*account.Instance
	w.OnTermination(func(i *account.Instance, by account.Actor) {
		w.Expect(by == account.Caller, "the roller gets to %s before %s does", i.Node, by)
		gone = append(gone, i)
	})
	return &gone
}

func awaitGone(w *world.World, instances ...*account.Instance) {
	w.Await(fmt.Sprint(len(instances), " instances are replaced"), func() bool { return stillLive(instances) == 0 && w.Healthy() })
}

// EC2 goes on listing the events that are over.
var _ = add("scheduled-event", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.StatefulSet("db", abc)
	retiring := g.Instances[2]
	retiring.Schedule("instance-retirement", time.Now().Add(14*aDay))
	g.Instances[0].Schedule("system-reboot", time.Now().Add(-aDay)).Outcome = account.Completed
	g.Instances[1].Schedule("instance-stop", time.Now().Add(aDay)).Outcome = account.Canceled
	w.Settle()
	w.Start()
	awaitGone(w, retiring)
	w.Clean()
	w.Expect(w.AWS.Launched == 1 && g.InZone(c) == 1 && w.MovesOf("db") == 1, "only that node is replaced, in its zone")
})

// Two events and a lifetime come up while the roller runs. The order of their times is not that of the nodes or the zones.
var _ = add("nodes-go-in-the-order-of-their-deadlines", embeddedOnly, func(w *world.World) {
	g := inThreeZones(w, "general")
	old, began := slices.Clone(g.Instances), time.Now()
	// Nine tenths of its life are over in an hour and a half.
	g.MaxLifetime, old[1].Born = 30*aDay, began.Add(90*time.Minute-27*aDay)
	gone, requests := terminations(w), recordRequests(w)
	w.Settle()
	w.Start()
	w.Holds(10 * time.Minute)
	old[0].Schedule("instance-stop", began.Add(10*aDay))
	first := old[2].Schedule("instance-retirement", began.Add(2*aDay))
	w.Await("a replacement is launched", func() bool { return w.AWS.Launched > 0 })
	for _, command := range []string{"plan", "status"} {
		shown := deadlineIn(w, command)
		w.Expect(shown.At.Equal(first.At.Truncate(time.Millisecond)) && shown.Nodes == 2 && shown.Missed.Code == "", "%s shows that the first of two deadlines will be met: %+v", command, shown)
		expectWords(w, shown.Cause, "instance-retirement")
	}
	awaitGone(w, old[0], old[2])
	w.Holds(time.Until(began.Add(89 * time.Minute)))
	expectLaunchCount(w, 2)
	awaitGone(w, old[1])
	w.Clean()
	w.Expect(slices.Equal(*gone, []*account.Instance{old[2], old[0], old[1]}), "the nearest deadline goes first")
	reads := lo.CountBy(*requests, func(r world.Request) bool { return r.Action == "DescribeInstanceStatus" && r.Replica != nil })
	w.Expect(reads <= 1+int(time.Since(began)/(5*time.Minute)), "events are read every five minutes at most, not %d times", reads)
})

var _ = add("scheduled-events-cannot-be-read", embeddedOnly, func(w *world.World) {
	w.DenyAWS("ec2:DescribeInstanceStatus")
	inThreeZones(w, "general")
	w.Begin()
	w.Finish()
	told := lo.CountBy(w.Log, func(line world.Line) bool { return world.Names(line.Text, "DescribeInstanceStatus") })
	w.Expect(told == 1, "the denial is one warning, not %d", told)
})

// A window, another group's priority and two owners are in the way. They hold until the deadline is near, and no longer.
var _ = add("deadline-outranks-the-soft-rules", embeddedOnly, func(w *world.World) {
	withWindows(w, atNoon)
	g, first := inThreeZones(w, "general"), w.Group("first", a)
	first.Tags["zoneroller/priority"] = "1"
	w.Deployment("billing", 1, world.On(g.Name), inZone(a), world.Annotation(world.HoldUntil, "2000-01-05"))
	w.Deployment("reports", 1, world.On(g.Name), inZone(b), world.Annotation(world.Windows, "22:00-23:00"))
	old, by := slices.Clone(g.Instances), utc("2000-01-01 04:00")
	w.Begin()
	w.Sleep(time.Minute)
	succeeds(w, "replace", "--group", g.Name, "--by", by.Format(time.RFC3339))
	w.Holds(55 * time.Minute)
	expectLaunchCount(w, 0)
	shown := deadlineIn(w, "status", g.Name)
	w.Expect(shown.At.Equal(by) && shown.Missed.Code == "" && len(shown.Obstacles) == 0, "what will yield is no obstacle: %+v", shown)
	sleepUntil(w, by.Add(-2*time.Hour+time.Minute))
	w.Expect(w.AWS.Launched > 0, "the roll has begun two hours before the deadline")
	awaitGone(w, old...)
	w.Clean()
	w.Expect(time.Now().Before(by) && w.AWS.Launched == 3, "the deadline is met, and the other group waits for its window")
})

// Each hard rule is lifted in turn, the last after the deadline has passed.
var _ = add("deadline-yields-to-the-hard-rules", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_APPROVAL"] = "manual"
	g := w.Group("general", a, b)
	w.StatefulSet("db", []string{a})
	w.MaxUnavailable("db", "0")
	w.Deployment("ledger", 1, inZone(b), world.Annotation(world.DoNotDisrupt, "true"))
	old := slices.Clone(g.Instances)
	r := w.Begin()
	w.Sleep(time.Minute)
	succeeds(w, "pause", g.Name)
	by := time.Now().Add(30 * time.Minute).Truncate(time.Second)
	succeeds(w, "replace", "--group", g.Name, "--by", by.Format(time.RFC3339))
	missedFor := func(words ...string) {
		w.Holds(5 * time.Minute)
		for _, command := range []string{"plan", "status"} {
			shown := deadlineIn(w, command)
			w.Expect(shown.Missed.Code == "DeadlineMissed" && shown.Missed.Remedy != "", "%s says that the deadline will be missed: %+v", command, shown)
			expectWords(w, shown.Missed.Message, words...)
		}
		expectSeries(w, r, `deadline_missed{group="asg/general"} 1`, fmt.Sprintf(`deadline_timestamp_seconds{group="asg/general"} %g`, float64(by.Unix())))
		expectLaunchCount(w, 0)
	}
	missedFor("pause")
	succeeds(w, "resume", g.Name)
	succeeds(w, "approve", g.Name)
	missedFor()
	var obstacles []string
	for _, o := range deadlineIn(w, "status").Obstacles {
		obstacles = append(obstacles, o.Namespace+" "+o.Code+" "+o.Node)
	}
	w.Expect(lo.ElementsMatch(obstacles, []string{"default BudgetNeverOpen " + old[0].Node, "default DoNotDisrupt " + old[1].Node}),
		"the obstacles are listed by namespace: %q", obstacles)
	annotatePod(w, "ledger", world.DoNotDisrupt, "false")
	awaitGone(w, old[1])
	sleepUntil(w, by.Add(5*time.Minute))
	w.Expect(w.MovesOf("db") == 0 && old[0].Alive(), "the budget outlasts the deadline")
	awaitAdvice(w, "DeadlineMissed", g.Name)
	w.MaxUnavailable("db", "1")
	w.Finish()
	w.Sleep(time.Minute)
	expectSeries(w, r, `deadline_missed{group="asg/general"} 0`)
})

var _ = add("scheduled-event-in-a-group-that-eks-rolls", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	managed(w, g)
	g.Instances[1].Schedule("instance-retirement", time.Now().Add(3*time.Hour))
	serve(w)
	expectWords(w, exits(w, 3, "plan", "--strict").Stdout, "instance-retirement", g.Instances[1].Node)
	expectWords(w, exits(w, 3, "wait").Stderr, "not rolled", "instance-retirement")
	expectLaunchCount(w, 0)
})
