package likeness_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/likeness"
	pt "zoneroller/roller/placement/placementtest"
)

func (s *scene) database() {
	s.Disk("data", "a")
	s.Pod("db-0", "old", pt.Mounts("data"))
}

func TestWhatKeepsANewInstanceFromTakingPods(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene, *ft.Instance)
		want  string
	}{
		{"nothing, once it is Ready and in service", func(*scene, *ft.Instance) {}, ""},
		{"it needs a node", func(s *scene, _ *ft.Instance) { s.Nodes = s.Nodes[:1] }, "has not joined the cluster"},
		{"unless there is no cluster", func(s *scene, _ *ft.Instance) { s.Nodes = nil; s.Set("ROLLER_KUBERNETES=false") }, ""},
		{"that node has to be Ready", func(_ *scene, i *ft.Instance) { i.Node.Status.Conditions = nil }, "is not Ready"},
		{"and past its startup taints", func(_ *scene, i *ft.Instance) {
			i.Node.Spec.Taints = []corev1.Taint{{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}}
		}, "still has the taint node.cilium.io/agent-not-ready"},
		{"it needs the drivers of the old node's pods", func(s *scene, _ *ft.Instance) { s.database(); s.withoutDrivers() },
			"has not registered the CSI driver " + pt.Driver},
		{"and no others", func(s *scene, _ *ft.Instance) { s.Pod("web-1", "old"); s.withoutDrivers() }, ""},
		{"a Ready node may still be in a lifecycle hook", func(_ *scene, i *ft.Instance) { i.State = cloud.Pending }, likeness.NotInService},
		{"or about to be replaced by AWS", func(_ *scene, i *ft.Instance) { i.Healthy = false }, "is not healthy"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s, s.blue.Current("new", "a"))
			f := s.Join()
			if got := likeness.Unusable(f.Member("new"), f.Member("old").Node); got != c.want {
				t.Errorf("it %q, want %q", got, c.want)
			}
		})
	}
}

// The receiver's node has no driver for the database's volume.
func TestReceiverIsJudgedOnlyByThePodsThatItCouldTake(t *testing.T) {
	for age, want := range map[time.Duration]int{time.Hour: 1, time.Minute: 2} {
		s := newScene()
		s.database()
		s.Pod("web-1", "old")
		s.green.Current("new", "a").Node.CreationTimestamp.Time = s.Ago(age)
		s.withoutDrivers()
		f := s.Join()
		if got := likeness.Narrowed(f.Member("old").Node, f.Member("new")).Pods; len(got) != want || got[want-1].Name != "web-1" {
			t.Errorf("with a node that is %s old, %d pods count, want %d", age, len(got), want)
		}
	}
}
