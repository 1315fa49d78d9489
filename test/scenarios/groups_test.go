package scenarios

import (
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// No roller runs: this holds the embedded controllers to what the real ones do.
var _ = add("cluster-heals-itself", everywhere, func(w *world.World) {
	g := w.Group("general", abc...)
	w.StorageClass("only-c", c)
	w.StatefulSetOfClass("broker", 1, "only-c")
	w.Operated("postgres", abc, world.ApartFrom("postgres"))
	w.Deployment("web", 3, world.Spread(core.LabelTopologyZone))
	w.Job("report", w.Beat, world.NodeAffinity(core.LabelTopologyZone, a))
	w.Settle()
	lost := w.AWS.Instance(w.Pods("broker")[0].Spec.NodeName)
	w.Expect(lost.Zone == c, "the broker starts in the zone that its class allows")
	w.Lose(lost)
	w.Await("the broker has no node", func() bool { return len(kube.Pods.Where(w, kube.Unschedulable)) > 0 })
	w.Await("the backfill has taken the pods", w.Healthy)
	w.Await("the job has finished", func() bool { return len(kube.Pods.Where(w, kube.Finished)) == 1 })
	w.Expect(g.InZone(c) == 1 && w.Pods("broker")[0].Spec.NodeName != lost.Node, "the broker runs on a new node in its zone")
	w.Clean()
})

var _ = add("plain", crashed, func(w *world.World) {
	w.Env["ROLLER_DELETE_LOCAL_DATA"] = "true"
	small(w)
	w.Deployment("cache", 2, world.EmptyDir("scratch"))
	w.Begin()
	w.Finish()
})

var _ = add("nothing-to-do", embeddedOnly, func(w *world.World) {
	small(w)
	w.Settle()
	r := w.Start()
	w.Sleep(w.AWhile())
	r.Stop()
	w.Expect(w.Writes == 1 && len(w.Journals()) == 0, "the settings are published, and an up-to-date group causes no write")
})

var _ = add("volume-zone", crashed, func(w *world.World) {
	lopsided(w)
	w.Begin()
	w.Finish()
})

// The group refuses LaunchInstances, and fills the two other zones first.
var _ = add("volume-zone-by-desired-capacity", crashed, func(w *world.World) {
	lopsided(w).MixesSpot = true
	w.Begin()
	w.Finish()
})

var _ = add("zone-without-capacity", everywhere, func(w *world.World) {
	lopsided(w)
	w.AWS.NoCapacity[c] = true
	w.Begin()
	w.Says(c, "InsufficientInstanceCapacity")
	w.Holds(w.AWhile())
	w.AWS.NoCapacity[c] = false
	w.Finish()
})

var _ = add("local-data", everywhere, func(w *world.World) {
	g := small(w)
	w.Deployment("cache", 1, world.EmptyDir("scratch"))
	w.Begin()
	w.Says(w.Pods("cache")[0].Name, "ROLLER_DELETE_LOCAL_DATA")
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	w.Clean()
	w.Expect(w.AWS.Launched == 2 && w.MovesOf("cache") == 0, "the blocked node gets no replacement, and keeps its pod")
})

// The autoscaler reaps empty nodes, and raises desired capacity in mid-roll for new pods.
var _ = add("autoscaler", everywhere, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Deployment("web", 3, world.CPU("3"))
	w.Begin()
	g.Autoscaler(1500 * time.Millisecond)
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) < 3 && w.Healthy() })
	g.Min, g.Want.Min = 5, 5 // keeps the autoscaler off the new nodes until their pods arrive
	g.Scale(2)
	w.Deployment("burst", 2, world.CPU("3"))
	w.Finish()
})

// Something puts desired capacity back, and the booting replacement goes with it.
var _ = add("stall", crashed, func(w *world.World) {
	g := small(w)
	w.Begin()
	replacement := awaitReplacement(w, g)
	g.ResetDesired()
	w.Lose(replacement)
	w.Finish()
})

// The same, but the replacement survives, so the group looks for an old node to scale in.
var _ = add("stale-write", everywhere, func(w *world.World) {
	g := small(w)
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Await("it joins", func() bool { return kube.Nodes.Named(w, replacement.Node) != nil })
	g.ResetDesired()
	w.Finish()
})

var _ = add("bad-image", compressed, func(w *world.World) {
	w.Env["ROLLER_READY_TIMEOUT"] = "15s"
	g := small(w)
	w.Settle()
	g.Release().Broken = true
	w.Start()
	w.Says("NeverUsable")
	w.Clean()
	w.Expect(w.AWS.Launched == 1 && len(w.Moves) == 0, "one instance is tried, and no pod is moved")
	g.Release()
	w.Finish()
})

var _ = add("raised-maximum", crashed, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := small(w)
	g.Min, g.Max = 3, 3
	w.Begin()
	w.Finish()
})

var _ = add("at-maximum", embeddedOnly, func(w *world.World) {
	small(w).Max = 3
	w.Begin()
	w.Says("AtMaximum", "ROLLER_CAN_INCREASE_MAX")
	w.Holds(w.AWhile())
	w.Clean()
})

// One node stays, blocked, with marks that are also the roller's kind of mark.
var _ = add("marks-of-others", embeddedOnly|crashed, func(w *world.World) {
	g := small(w)
	w.BarePod("debug")
	w.Settle()
	stays := w.AWS.Instance(w.Pods("debug")[0].Spec.NodeName)
	stays.Protected, g.Suspended["AZRebalance"] = true, true
	w.EditNode(stays.Node, func(n *core.Node) {
		meta.SetMetaDataAnnotation(&n.ObjectMeta, world.ScaleDownDisabled, "true")
		n.Spec.Taints = append(n.Spec.Taints, core.Taint{Key: "example.com/slow", Effect: core.TaintEffectPreferNoSchedule})
	})
	w.Begin()
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 1 && w.Healthy() })
	w.Clean()
})

var _ = add("launch-configuration", embeddedOnly, func(w *world.World) {
	small(w).LaunchConfiguration = true
	w.Begin()
	w.Finish()
})

var _ = add("warm-pool", embeddedOnly, func(w *world.World) {
	lopsided(w).WarmPool = true
	w.Begin()
	w.Finish()
})

var _ = add("weights", embeddedOnly, func(w *world.World) {
	g := w.Group("general")
	g.Overrides = []account.Override{{InstanceType: "m6i.xlarge", Weight: 4}}
	g.Grow(abc...)
	webAndDatabase(w)
	w.Begin()
	w.Finish()
})

var _ = add("default-version", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.Version = "$Default"
	w.Begin()
	w.Sleep(w.AWhile())
	w.Expect(w.AWS.Launched == 0, "a version that is not the default starts no roll")
	g.Template.Default = 2
	w.Finish()
})

var _ = add("image-behind-an-alias", embeddedOnly, func(w *world.World) {
	g := w.Group("general")
	g.Template.Versions[0].Image, w.AWS.Parameters["/eks/image"] = "resolve:ssm:/eks/image", "ami-old"
	g.Grow(abc...)
	webAndDatabase(w)
	w.Settle()
	w.AWS.Parameters["/eks/image"] = "ami-new"
	w.Start()
	w.Finish()
})

var _ = add("standby", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	g.Grow(a)
	parked := g.Instances[3]
	parked.State, g.Desired = account.Standby, 3
	w.Cordon(parked.Node, true)
	w.Begin()
	w.Finish()
	w.Expect(parked.State == account.Standby, "the instance on standby is left alone")
})

var _ = add("instance-refresh", embeddedOnly, func(w *world.World) {
	g := small(w)
	g.Refresh = "InProgress"
	w.Begin()
	w.Says("InstanceRefresh", g.Name)
	w.Holds(w.AWhile())
	w.Expect(w.AWS.Launched == 0, "nothing is launched during a refresh")
	g.Refresh = "Cancelled"
	w.Finish()
})

var _ = add("discovery-by-tag", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_ASG_TAGS"] = "team=platform"
	small(w)
	foreign, managed := w.Group("foreign", a), w.Group("managed", b)
	foreign.Tags["team"], managed.Tags["eks:nodegroup-name"] = "data", "managed"
	foreign.Unmanaged, managed.Unmanaged = true, true
	w.Begin()
	w.Says("ManagedElsewhere", managed.Name)
	w.Finish()
	w.Expect(len(foreign.Current())+len(managed.Current()) == 0, "the other groups are not rolled")
})

var _ = add("missing-group", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_ASG"] = "mistyped, general"
	small(w)
	w.Begin()
	w.Says("GroupMissing", "mistyped")
	w.Finish()
})

var _ = add("denied-calls", embeddedOnly, func(w *world.World) {
	small(w)
	w.AWS.Allowed = []string{"autoscaling:DescribeAutoScalingGroups"}
	w.Begin()
	w.Says("general", "not authorized")
	w.Holds(w.AWhile())
	w.AWS.Allowed = nil
	w.Finish()
})
