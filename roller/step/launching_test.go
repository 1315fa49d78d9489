package step_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/step"
	"zoneroller/roller/turn/turntest"
)

var (
	cordons = outcome{phase: fleet.Draining, wants: "cordon", waits: reason.Evicting.Because("node old is being cordoned")}
	booting = reason.Booting.Because("a replacement is being launched in a")
)

func givesUp(cause string) outcome {
	return outcome{phase: fleet.Recovering, wants: "give up", tells: cause}
}

func setsBack(long, cause string) outcome {
	return outcome{phase: fleet.Recovering, wants: "give up, set back for " + long, tells: cause}
}

func onePod(s *scene) { s.Pod("web-1", "old") }

func TestAStepGetsItsReplacement(t *testing.T) {
	check(t, fleet.Launching, advance, onePod, []rule{
		{"it launches one in its node's zone", nothing, outcome{wants: "1 in a", waits: booting}},
		{"a spare there serves at once", func(s *scene) { s.Borrow(s.Current("spare", "a"), "") }, outcome{wants: "1 in a"}},
		{"nothing is launched on a stale reading", func(s *scene) { s.Fresh = false }, outcome{waits: reason.Queued.Because("read again")}},
		{"nor in the pause after a loss", func(s *scene) { s.step.RetryAt = s.Now.Add(time.Minute) }, outcome{waits: reason.Queued.Because("was lost")}},
		{"it waits while that boots", func(s *scene) { s.Borrow(s.Launching("new", "a"), "old") }, outcome{waits: reason.Booting.Because("new in a has not joined")}},
		{"it gives up when none can be had", func(s *scene) { s.Scaling.Max = 1 }, givesUp("maximum size of 1")},
		{"but waits for capacity that another step will free", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=2")
			s.Outdated("n2", "b")
			s.Step("n2", fleet.Draining)
			s.Borrow(s.Current("new", "b"), "n2")
			s.Scaling.Max = 3
		}, outcome{waits: reason.AtMaximum.Because("maximum size of 3")}},
		{"a pause leaves it where it is", func(s *scene) { s.Mode(orders.Pause) }, outcome{}},
	})
}

func TestOnlyAReplacementIsLaunchedBeforeTheNextNodeIsChosen(t *testing.T) {
	provide := func(s step.Step, site step.Site, p *turntest.Pass) (step.Step, step.Outcome) {
		return step.Provide(s, step.Facts{Site: site, Turns: p.Turns})
	}
	check(t, fleet.Launching, provide, onePod, []rule{
		{"a roll launches at once", nothing, outcome{wants: "1 in a", waits: booting}},
		{"and only once", func(s *scene) { s.replacement() }, outcome{}},
		{"a move waits until its receiver's room has been shared out", func(s *scene) { s.Move() }, outcome{}},
	})
}

func TestWhenAStepCordons(t *testing.T) {
	check(t, fleet.Launching, advance, func(s *scene) { onePod(s); s.replacement() }, []rule{
		{"once its replacement is usable", nothing, cordons},
		{"on a fresh reading", func(s *scene) { s.Fresh = false }, outcome{waits: reason.Queued.Because("read again")}},
		{"in its turn", func(s *scene) {
			s.Outdated("n2", "b")
			s.Step("n2", fleet.Draining)
		}, outcome{waits: reason.Queued.Because("node n2 is still draining")}},
		{"not in the pause after a failed drain", func(s *scene) { s.step.RetryAt = s.Now.Add(time.Minute) }, outcome{waits: reason.Queued.Because("tried again after a pause")}},
		{"a blocker that has come since makes it wait", func(s *scene) { s.Pod("api-1", "old", turntest.Protected) }, outcome{waits: reason.DoNotDisrupt.Because("api-1")}},
		{"and give up after a minute", func(s *scene) {
			s.Pod("api-1", "old", turntest.Protected)
			s.blockedFor(time.Minute)
		}, givesUp("api-1")},
		{"a closed gate makes it wait", func(s *scene) { s.CloseGate(); s.blockedFor(14 * time.Minute) }, outcome{waits: reason.GateClosed.Because("closed")}},
		{"but holds borrowed capacity only for the ready timeout", func(s *scene) { s.CloseGate(); s.blockedFor(15 * time.Minute) },
			outcome{phase: fleet.Recovering, wants: "give up", waits: reason.GateClosed.Because("closed")}},
		{"and never holds hurt pods", func(s *scene) { s.CloseGate(); s.Hurt(s.Pod("api-1", "old")) }, cordons},
		{"an instance without a node may be about to join", (*scene).withoutNode, outcome{waits: reason.Booting.Because("instance old has no node")}},
		{"after the ready timeout there is nothing to drain", func(s *scene) {
			s.withoutNode()
			s.step.Since = s.Ago(15 * time.Minute)
		}, outcome{phase: fleet.Detaching, wants: "cordon", tells: "has no node to drain"}},
	})
}

func TestWhenTheReturnOfASpareCordons(t *testing.T) {
	check(t, fleet.Launching, advance, func(s *scene) { s.asSpare(); s.Current("other", "a") }, []rule{
		{"an empty one goes whatever the windows and the gates say", func(s *scene) { s.CloseWindow(); s.CloseGate() }, cordons},
		{"one with pods waits for the window", func(s *scene) { s.CloseWindow(); onePod(s) }, outcome{waits: reason.OutsideWindow.Because("22:00")}},
		{"unless the roll is being undone", func(s *scene) { s.CloseWindow(); onePod(s); s.Mode(orders.Abort) }, cordons},
	})
}

func TestNoCordonWithoutADestination(t *testing.T) {
	smallReplacement := func(s *scene) {
		s.Pod("web-1", "old", placementtest.CPU(1500))
		s.Pod("web-2", "old", placementtest.CPU(1500))
		s.replacement()
		s.NodeNamed("new").Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("2")
	}
	lacksLabel := func(s *scene, age time.Duration) {
		s.NodeNamed("old").Labels["gpu"] = "yes"
		s.Pod("web-1", "old", placementtest.On("gpu", "yes"))
		s.replacement().Since = s.Ago(age)
		s.blockedFor(time.Minute)
	}
	withoutSurge := func(s *scene) {
		s.Set("ROLLER_MAX_SURGE=0")
		s.Big("web-1", "old")
		s.Current("other", "b")
	}
	check(t, fleet.Launching, advance, nothing, []rule{
		{"a smaller replacement is joined by another", smallReplacement, outcome{wants: "1 in a", waits: booting}},
		{"rather than have pods moved twice, by way of an outdated node", func(s *scene) { smallReplacement(s); s.Outdated("n2", "a") }, outcome{wants: "1 in a", waits: booting}},
		{"which will do if no other can be had", func(s *scene) { smallReplacement(s); s.Outdated("n2", "a"); s.Scaling.Max = 3 }, cordons},
		{"an instance that someone else has launched is waited for", func(s *scene) { smallReplacement(s); s.Launching("theirs", "a") },
			outcome{waits: reason.Booting.Because("is already launching")}},
		{"at the maximum it names the pod that lacks room", func(s *scene) { smallReplacement(s); s.Scaling.Max = 2 },
			outcome{waits: reason.AtMaximum.Because("needs the room of another node")}},
		{"and is set back after a minute", func(s *scene) { smallReplacement(s); s.Scaling.Max = 2; s.blockedFor(time.Minute) }, setsBack("10m", "maximum size of 2")},
		{"a label may yet reach a young replacement", func(s *scene) { lacksLabel(s, 14*time.Minute) }, outcome{waits: reason.NoDestination.Because("web-1")}},
		{"one that never does is not launched for again", func(s *scene) { lacksLabel(s, 15*time.Minute) }, setsBack("30d", "selects on the label gpu=yes")},
		{"a pod whose successor cannot run beside it is evicted first", func(s *scene) {
			s.Sole("web-1", "old", placementtest.Apart("web", corev1.LabelTopologyZone))
			s.replacement()
		}, outcome{tells: "is evicted before its successor starts"}},

		{"without a surge, room that exists will do", withoutSurge, cordons},
		{"and nothing is launched if that has gone", func(s *scene) { withoutSurge(s); s.Big("api-1", "other") }, outcome{waits: reason.NoDestination.Because("web-1")}},
		{"the node then goes back to the queue, with no setback", func(s *scene) {
			withoutSurge(s)
			s.Big("api-1", "other")
			s.blockedFor(time.Minute)
		}, givesUp("web-1")},

		{"a move launches nothing where its receiver has room", func(s *scene) { onePod(s); s.Move().Current("g1", "b") }, cordons},
		{"and otherwise launches there", func(s *scene) { onePod(s); s.Move() }, outcome{wants: "1 in a", waits: booting}},
		{"it waits for the node that keeps a volume's zone", func(s *scene) {
			s.IdleDisk("archive", "a")
			s.Move().Launching("g1", "a")
		}, outcome{waits: reason.Booting.Because("the node of asg/green there is not Ready")}},
		{"and is set back if none can come", func(s *scene) {
			s.IdleDisk("archive", "a")
			s.Move().Zones = []cluster.Zone{"b"}
			s.blockedFor(time.Minute)
		}, setsBack("10m", "node old is the last in a")},
	})
}
