package scenarios

import (
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const replaceWith = "zoneroller/replace-with"

// successorOf adds the group green once the pods run on blue, and lets blue shrink to nothing.
func successorOf(w *world.World, blue *world.Group, zones ...string) *world.Group {
	w.Settle()
	green := w.Group("green", zones...)
	blue.Min, green.Min, green.Max = 0, 0, 12
	w.Settle()
	return green
}

// blueAndGreen is the small cluster on blue, and green with a node in each of zones.
func blueAndGreen(w *world.World, zones ...string) (blue, green *world.Group) {
	blue = w.Group("blue", abc...)
	webAndDatabase(w)
	return blue, successorOf(w, blue, zones...)
}

// moveByTag orders the move, after which green has to end at the size.
func moveByTag(blue, green *world.Group, size int) {
	blue.Tag(replaceWith, green.Name)
	blue.Empties()
	green.Want.Desired = size
}

func awaitSize(w *world.World, g *world.Group, size int) {
	w.Await(g.Name+" has shrunk", func() bool { return len(g.Live()) == size && w.Healthy() })
}

func finishMove(w *world.World, blue *world.Group) {
	awaitSize(w, blue, 0)
	w.Clean()
	w.Says("RollFinished", "the pods of asg/"+blue.Name+" have moved to")
}

// managed makes managed node groups that are found by tag. EKS gives their Auto Scaling groups names of its own.
func managed(w *world.World, groups ...*world.Group) {
	w.Env["ROLLER_ASG_TAGS"] = "team=platform"
	for _, g := range groups {
		g.Manage(g.Name + "-ng")
	}
	w.Settle()
}

func zonesOf(g *world.Group) map[string]int {
	return lo.CountValuesBy(g.Live(), func(i *account.Instance) string { return i.Zone })
}

func expectLaunches(w *world.World, n int) {
	w.Expect(w.AWS.Launched == n, "%d instances are launched, not %d", n, w.AWS.Launched)
}

var _ = add("move-to-an-empty-group", crashed, func(w *world.World) {
	blue, green := blueAndGreen(w)
	moveByTag(blue, green, 3)
	w.Start()
	finishMove(w, blue)
	expectLaunches(w, 3)
	w.Expect(w.MovesOf("db") == 3, "each member moves once")
})

var _ = add("move-between-managed-groups", everywhere, func(w *world.World) {
	blue, green := blueAndGreen(w, a, b)
	managed(w, blue, green)
	blue.Limit(1, 3)
	moveByTag(blue, green, 3)
	blue.Tag(replaceWith, "green-ng")
	w.Start()
	awaitSize(w, blue, 1)
	w.Says("Blocked", "AtMinimum", "aws eks update-nodegroup-config --cluster-name test --nodegroup-name blue-ng --scaling-config minSize=0")
	blue.Limit(0, 3)
	finishMove(w, blue)
	expectLaunches(w, 1)
})

// The pods of nine nodes fit on three, however many nodes go at once.
var _ = add("move-launches-only-what-the-pods-need", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "100%"
	blue := w.Group("blue", a, b, c, a, b, c, a, b, c)
	w.Deployment("web", 9, world.CPU("1200m"))
	green := successorOf(w, blue)
	moveByTag(blue, green, 3)
	w.Start()
	finishMove(w, blue)
	expectLaunches(w, 3)
	w.Expect(len(zonesOf(green)) == 3, "the successor is even, not %v", zonesOf(green))
})

// The members go one at a time, but their nodes boot side by side.
var _ = add("move-launches-ahead-of-the-drains", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	blue := w.Group("blue", abc...)
	w.StatefulSet("db", abc, world.StartsIn(5*w.Beat))
	green := successorOf(w, blue)
	moveByTag(blue, green, 3)
	w.OnEviction(func(*core.Pod) {
		w.Expect(w.MovesOf("db") == 1 || w.AWS.Launched == 3, "all launches are made by the second eviction")
	})
	w.Start()
	w.Await("the canary is launched", func() bool { return w.AWS.Launched > 0 })
	w.Sleep(w.Timing.Boot)
	expectLaunches(w, 1)
	finishMove(w, blue)
})

// One node's pods need four of the successor's, which has to stay even.
var _ = add("move-to-smaller-nodes", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue")
	blue.Template.Versions[0].InstanceType = "m6i.2xlarge"
	blue.Grow(a)
	w.Deployment("web", 4, world.CPU("1500m"))
	green := successorOf(w, blue)
	green.Template.Versions[0].InstanceType = "m6i.large"
	moveByTag(blue, green, 4)
	w.Start()
	finishMove(w, blue)
	expectLaunches(w, 4)
	w.Expect(w.MovesOf("web") == 4, "each pod moves once, not %d in all", w.MovesOf("web"))
})

// Terraform creates the successor and sets the tag in one apply.
var _ = add("move-to-a-group-that-still-boots", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	blue, green := blueAndGreen(w)
	green.Scale(3)
	w.Await("its instances are launched", func() bool { return len(green.Live()) == 3 })
	moveByTag(blue, green, 3)
	w.Start()
	finishMove(w, blue)
	expectLaunches(w, 3)
})

// The job needs no room until its time is up, and then the successor does not launch in its zone.
var _ = add("move-a-job-that-outlasts-its-time", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "10s"
	blue := w.Group("blue", c)
	w.Job("build", untilTold)
	awaitRunningPod(w, "build")
	green := successorOf(w, blue)
	green.Zones = []string{a}
	moveByTag(blue, green, 1)
	w.Start()
	finishMove(w, blue)
	w.Expect(w.MovesOf("build") == 1 && !w.Logged("CallFailed"), "the job moves once, and no launch is refused")
})

var _ = add("move-to-a-group-that-can-only-be-raised", crashed|embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", c)
	w.StatefulSet("db", []string{c})
	green := successorOf(w, blue)
	green.MixesSpot = true
	moveByTag(blue, green, 1)
	w.Start()
	finishMove(w, blue)
	w.Expect(zonesOf(green)[c] == 1, "the node in the volume's zone stays")
})

var _ = add("move-waits-for-the-successors-maximum", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"], w.Env["ROLLER_MAX_SURGE"] = "true", "3"
	blue, green := blueAndGreen(w)
	green.Limit(0, 1)
	moveByTag(blue, green, 1)
	w.Start()
	awaitSize(w, blue, 2)
	w.Says("Blocked", "AtMaximum", "aws autoscaling update-auto-scaling-group --auto-scaling-group-name green --max-size 3")
	w.Clean()
	green.Limit(0, 3)
	green.Want.Desired = 3
	finishMove(w, blue)
})

var _ = add("move-waits-for-an-eks-update", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, abc...)
	managed(w, blue, green)
	w.Start()
	w.Sleep(w.AWhile())
	blue.NodeGroupStatus = "UPDATING"
	moveByTag(blue, green, 3)
	w.Says("ManagedElsewhere", "aws eks wait nodegroup-active", "blue-ng")
	blue.NodeGroupStatus, green.NodeGroupStatus = "ACTIVE", "UPDATING"
	w.Says("ManagedElsewhere", "aws eks wait nodegroup-active", "green-ng")
	w.Expect(len(w.Moves) == 0 && len(w.Leftovers()) == 0, "nothing is touched meanwhile")
	green.NodeGroupStatus = "ACTIVE"
	finishMove(w, blue)
})

// The zones of the old group shrink in turn, so that a move which stops leaves it even.
var _ = add("move-leaves-the-minimum-even", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue", a, a, b, b, c, c)
	w.StatefulSet("db", []string{a, a, b, b, c, c}, world.ApartFrom("db"))
	green := successorOf(w, blue)
	blue.Limit(3, 6)
	moveByTag(blue, green, 3)
	w.Start()
	awaitSize(w, blue, 3)
	w.Clean()
	w.Expect(len(zonesOf(blue)) == 3, "a node stays in each zone, not %v", zonesOf(blue))
})

// Every volume is in one zone, so AZRebalance would terminate one of the successor's nodes.
var _ = add("move-never-hands-back-an-uneven-successor", embeddedOnly, func(w *world.World) {
	blue := w.Group("blue")
	blue.Suspended["AZRebalance"] = true
	blue.Grow(c, c)
	w.StatefulSet("db", []string{c, c}, world.CPU("3"))
	green := successorOf(w, blue)
	moveByTag(blue, green, 2)
	green.Want.Suspended["AZRebalance"] = true
	w.Start()
	finishMove(w, blue)
	w.Says("ZonesUneven", "green")
	expectLaunches(w, 2)
})

// The autoscaler adds a node for a Pending pod. Taking that node before the pod has landed would start a loop.
var _ = add("move-while-the-old-group-grows", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"], w.Timing.Driver = "4", 6*time.Second
	blue := w.Group("blue", a)
	w.Deployment("web", 2, world.StartsIn(5*w.Beat))
	green := successorOf(w, blue, a)
	blue.Limit(0, 4)
	moveByTag(blue, green, 2)
	w.Start()
	awaitEviction(w)
	w.StatefulSet("late", []string{b})
	blue.Scale(1)
	finishMove(w, blue)
	w.Expect(w.MovesOf("late") == 1, "the pod lands on the new node, and is moved from there")
})

// Terraform scales the old group to nothing in mid-move. Its nodes are protected, and go without a decrement.
var _ = add("move-while-the-old-group-is-scaled-to-zero", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w)
	moveByTag(blue, green, 3)
	w.Start()
	awaitEviction(w)
	blue.Scale(-3)
	finishMove(w, blue)
})

// A move is the way out of a group whose template is broken, so that halt does not hold it.
var _ = add("move-out-of-a-halted-roll", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, abc...)
	blue.Release().Broken = true
	w.Start()
	w.Says("RollHalted")
	w.Clean()
	moveByTag(blue, green, 3)
	finishMove(w, blue)
})

var _ = add("move-ordered-in-mid-roll", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w)
	blue.Release()
	w.Start()
	awaitEviction(w)
	moveByTag(blue, green, 3)
	finishMove(w, blue)
})

var _ = add("move-while-the-successor-rolls", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, a, b)
	green.Release()
	moveByTag(blue, green, 3)
	w.Start()
	finishMove(w, blue)
	w.Finish()
})

var _ = add("move-with-a-bad-tag", embeddedOnly, func(w *world.World) {
	blue, green := blueAndGreen(w, abc...)
	w.Start()
	for _, bad := range []struct{ blue, green, says string }{
		{"blue", "", "the same group"},
		{"grene", "", "not among the roller's groups"},
		{"green", "blue", "itself being replaced"},
	} {
		blue.Tag(replaceWith, bad.blue)
		green.Tag(replaceWith, bad.green)
		w.Says("BadOrder", "asg/blue", bad.says)
		w.Holds(w.AWhile())
		w.Expect(len(w.Leftovers()) == 0 && w.AWS.Launched == 0, "%q changes nothing", bad.blue)
	}
	green.Tag(replaceWith, "")
	moveByTag(blue, green, 3)
	blue.Tag(replaceWith, " asg/green\r\n")
	finishMove(w, blue)
})
