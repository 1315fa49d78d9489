package scenarios

import (
	"fmt"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// withOthersMarks is a full group, some of whose marks and settings look like the roller's and are not.
func withOthersMarks(w *world.World) *world.Group {
	w.Env["ROLLER_CAN_INCREASE_MAX"], w.Env["ROLLER_DEREGISTER_DELAY"] = "true", "2s"
	g := w.Group("general", a, b)
	g.Max, g.Suspended["AlarmNotification"], g.Instances[1].Protected = 2, true, true
	w.EditNode(g.Instances[1].Node, func(n *core.Node) {
		n.Annotations[world.ScaleDownDisabled], n.Labels[core.LabelNodeExcludeBalancers] = "true", "true"
	})
	w.Deployment("web", 2)
	w.StatefulSet("db", []string{a, b})
	return g
}

func expectRecordsGone(w *world.World) {
	records := kube.ConfigMaps.Where(w, func(c *core.ConfigMap) bool { return c.Labels["zoneroller/record"] != "" })
	w.Expect(len(records) == 0 && kube.Leases.Get(w, world.RollerNamespace, "zoneroller") == nil, "the journal, the orders and the Lease are gone")
}

// expectRestored gives cleanup no time after its exit, since the roller's rights end there.
func expectRestored(w *world.World, g *world.Group) {
	w.Expect(len(w.Leftovers()) == 0, "nothing is left when cleanup exits: %v", w.Leftovers())
	expectRecordsGone(w)
	w.Await("the workloads are Ready", w.Healthy)
	w.Clean()
	w.Expect(g.InZone(a) == 1 && g.InZone(b) == 1, "each zone has its node")
}

// TestCrashThenCleanup kills the roller for good after write k, for every k until a roll ends with fewer writes.
func TestCrashThenCleanup(t *testing.T) {
	for name, build := range map[string]func(*world.World) *world.Group{
		"launching": withOthersMarks,
		"raising": func(w *world.World) *world.Group {
			g := withOthersMarks(w)
			g.MixesSpot = true
			return g
		},
		"without-kubernetes": func(w *world.World) *world.Group {
			w.Env["ROLLER_KUBERNETES"], w.Env["ROLLER_ASG"] = "false", "general"
			return w.Group("general", a, b)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			writes := virtual(t, func(w *world.World) { build(w); w.Begin(); w.Finish() }).Writes
			for k := 1; k <= writes && !t.Failed(); k++ {
				t.Run(fmt.Sprint(k), func(t *testing.T) {
					virtual(t, func(w *world.World) { cleanUpAfterWrite(w, build(w), k) })
				})
			}
		})
	}
}

func cleanUpAfterWrite(w *world.World, g *world.Group, k int) {
	r := w.Begin()
	w.OnWrite(func(world.Request) {
		if w.Writes == k {
			r.Kill()
		}
	})
	w.Until(time.Minute, func() bool { return w.Writes >= k })
	r.Kill()
	if w.Env["ROLLER_KUBERNETES"] == "" {
		w.Env["ROLLER_ASG"] = "" // the journals and the marks name the groups
	}
	succeeds(w, "cleanup")
	expectRestored(w, g)
}

var _ = add("cleanup-waits-for-the-leader", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	g := withOthersMarks(w)
	kube.ConfigMaps.Create(w, &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Namespace: world.RollerNamespace, Name: "zoneroller-notes"}})
	r := w.Begin()
	awaitEviction(w)
	succeeds(w, "pause", "general")
	requests := recordRequests(w)
	refused := w.Command("cleanup")
	w.Expect(refused.Code == 1, "it refuses to run beside a leader, with 1 and not %d", refused.Code)
	expectWords(w, refused.Stderr, "stop it first")
	expectNoRequest(w, requests, "write by cleanup", func(r world.Request) bool { return r.Replica == nil && r.Write })

	r.Kill()
	expectWords(w, succeeds(w, "cleanup"), "cleaned up asg/general")
	expectRestored(w, g)
	w.Expect(kube.ConfigMaps.Get(w, world.RollerNamespace, "zoneroller-notes") != nil, "the ConfigMap of others stays")
	writes := w.Writes
	succeeds(w, "cleanup")
	w.Expect(w.Writes == writes, "a second cleanup changes nothing")
})

var _ = add("cleanup-says-that-it-failed", embeddedOnly, func(w *world.World) {
	g := withOthersMarks(w)
	r := w.Begin()
	awaitEviction(w)
	r.Kill()
	w.AWS.Allowed = []string{}
	failed := w.Command("cleanup", "--timeout", "1m")
	w.Expect(failed.Code == 1 && len(w.Journals()) == 1, "without AWS it exits with 1, not %d, and keeps the journal", failed.Code)
	expectWords(w, failed.Stderr, "not authorized", "did not finish")
	w.AWS.Allowed = nil
	succeeds(w, "cleanup")
	expectRestored(w, g)
})

// The chart runs cleanup as a Job, which the taints on outdated nodes steer onto the borrowed one.
var _ = add("cleanup-on-the-borrowed-node", embeddedOnly, func(w *world.World) {
	g := withOthersMarks(w)
	r := w.Begin()
	awaitReplacement(w, g)
	r.Kill()
	w.Sleep(w.AWhile())
	w.Job("cleanup", time.Hour)
	w.Sleep(w.AWhile())
	own := w.Pods("cleanup")[0]
	w.Expect(own.Spec.NodeName == g.Current()[0].Node, "the Job lands on the borrowed node")
	w.Env["HOSTNAME"] = own.Name
	succeeds(w, "cleanup", "--timeout", "5m")
	w.Expect(w.MovesOf("cleanup") == 1, "it evicts its own pod, and does not wait for it")
	expectRestored(w, g)
})

// The pause has kept the hurt pod from going back, so its old node is empty.
var _ = add("cleanup-after-a-halt-keeps-the-good-nodes", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a, b)
	w.Deployment("shop", 2, world.ApartFrom("shop"))
	w.Settle()
	w.Fails("shop", world.Failure{Up: time.Minute, Down: time.Minute}, g.Runs(g.Release()))
	r := w.Start()
	w.Says("Relapse")
	pauseRoll(w)
	w.Sleep(20 * time.Minute)
	r.Kill()
	succeeds(w, "cleanup")
	w.Expect(len(g.Outdated()) == 2 && len(g.Current()) == 0 && len(w.Cordoned()) == 0, "the bad node goes, and no other")
})

// A burst lands on some of the spares, and the others are its only room.
var _ = add("cleanup-returns-no-spare-that-another-needs", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_MAX_SURGE"] = "3"
	packed(w, "general", 6).MayGrow = true
	r := w.Begin()
	w.Sleep(8 * time.Minute)
	w.Deployment("burst", 2, world.CPU("3"))
	r.Kill()
	succeeds(w, "cleanup")
})
