package step_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn"
	"zoneroller/roller/turn/turntest"
)

var terminates = outcome{phase: fleet.Terminating, wants: "terminate", tells: "terminating instance old"}

// drained has been out of the load balancers for their delay.
func drained(s *scene) {
	s.replacement()
	s.step.Excluded = s.Ago(time.Minute)
}

func (s *scene) attached(mounted bool) {
	s.Disk("data", "a")
	if s.Attach("data", "old"); mounted {
		s.NodeNamed("old").Status.VolumesInUse = []corev1.UniqueVolumeName{"data"}
	}
}

func kept(why reason.Reason) outcome {
	return outcome{phase: fleet.Watching, waits: why, tells: "node old is kept"}
}

func TestWhenADrainedNodeIsTerminated(t *testing.T) {
	check(t, fleet.Detaching, advance, drained, []rule{
		{"when nothing is left to wait for", nothing, terminates},
		{"a pod that has come is drained first", onePod, outcome{phase: fleet.Draining}},
		{"not without its cordon", func(s *scene) { s.NodeNamed("old").Spec.Unschedulable = false }, outcome{waits: reason.Evicting.Because("being cordoned")}},
		{"not on a stale reading", func(s *scene) { s.Fresh = false }, outcome{waits: reason.Queued.Because("read again")}},
		{"not before the load balancers have dropped it", func(s *scene) { s.step.Excluded = s.Ago(59 * time.Second) },
			outcome{waits: reason.Deregistering.Because("ROLLER_DEREGISTER_DELAY")}},
		{"not below the minimum", func(s *scene) { s.Removal("old"); s.Scaling.Min = 1 }, outcome{waits: reason.AtMinimum.Because("minimum size of 1")}},
		{"not with a local volume that it has gained", func(s *scene) { s.LocalDisk("data", "old") }, outcome{waits: reason.LocalVolume.Because("pv-data")}},
		{"for which it is given up after a minute", func(s *scene) { s.LocalDisk("data", "old"); s.blockedFor(time.Minute) }, givesUp("pv-data")},
		{"not as the last node in a volume's zone", func(s *scene) { s.IdleDisk("archive", "a"); s.Down("new") }, outcome{waits: reason.LastInZone.Because("archive")}},
		{"never on the way back", func(s *scene) { s.step.Goal = fleet.Goal{Then: fleet.Stay, Only: []types.UID{"web-1"}} },
			outcome{phase: fleet.Recovering, tells: "the hurt pods of node old have other nodes"}},

		{"it is kept until its pods are back", func(s *scene) { s.evicted("new", turntest.Unready) }, kept(reason.Recovering.Because("eviction of pod api-1"))},
		{"whatever deadline presses", func(s *scene) { s.evicted("new", turntest.Unready); s.Due("old", time.Minute) }, kept(reason.Recovering.Because("api-1"))},
		{"a canary's is kept through the soak", func(s *scene) {
			s.Recovery.Soaked, s.Recovery.SoakEnds, s.Recovery.Canary = false, s.Now.Add(time.Minute), "old"
			s.Pod("web-9", "new")
		}, kept(reason.Soaking.Because("ROLLER_SOAK"))},
		{"where no pod is moved, the soak begins here", func(s *scene) { s.Set("ROLLER_DRAIN=false"); s.Recovery.Soaked = false }, outcome{wants: "soak"}},

		{"a volume has to detach", func(s *scene) { s.attached(false) }, outcome{waits: reason.Detaching.Because("is still attached")}},
		{"one that is mounted holds it past any timeout", func(s *scene) { s.attached(true); s.step.Since = s.Ago(24 * time.Hour) },
			outcome{waits: reason.Detaching.Because("is still mounted").Fix("check the CSI driver")}},
		{"one that nothing uses is passed over after the drain timeout", func(s *scene) {
			s.attached(false)
			s.step.Since = s.Ago(15 * time.Minute)
			s.blockedFor(time.Minute)
		}, outcome{phase: fleet.Terminating, wants: "terminate", tells: "so it is passed over"}},
	})
}

func TestATerminationIsAskedForOnce(t *testing.T) {
	check(t, fleet.Terminating, advance, drained, []rule{
		{"a request that may have worked is not repeated", func(s *scene) { s.step.Asked = s.Now }, outcome{waits: reason.Terminating.Because("being terminated")}},
		{"one that certainly failed is", nothing, outcome{wants: "terminate"}},
		{"but only of a node that is still empty", onePod, outcome{phase: fleet.Draining}},
		{"and that no pod has come to need", func(s *scene) {
			s.NodeNamed("new").Spec.Unschedulable = true
			s.Node("other", "a").Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
			s.Stranded("db-0", "a").CreationTimestamp.Time, s.step.Drain.Cordoned = s.Now, s.Ago(time.Minute)
		}, outcome{waits: reason.NoDestination.Because("db-0, which may need node old")}},
	})
}

func TestWhenAStepIsDone(t *testing.T) {
	done := outcome{phase: fleet.Done}
	check(t, fleet.Recovering, advance, func(s *scene) { s.Current("new", "a") }, []rule{
		{"when its pods are back", nothing, outcome{phase: fleet.Done, tells: "have recovered"}},
		{"and not before", func(s *scene) { s.evicted("new", turntest.Unready) }, outcome{waits: reason.Recovering.Because("api-1")}},
		{"the gates have their say", func(s *scene) { s.CloseGate() }, outcome{waits: reason.GateClosed.Because("closed")}},
		{"by a check that began after the node had gone", func(s *scene) { s.Gate = &turn.Gate{Began: s.Ago(time.Second), Ended: s.Now} },
			outcome{waits: reason.Queued.Because("being checked")}},
		{"but not on a step that was given up", func(s *scene) { s.CloseGate(); s.step.Abandoned = true }, done},
		{"nor after an abort", func(s *scene) { s.CloseGate(); s.Mode(orders.Abort) }, done},
	})
}
