package fleet_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
)

func TestWhoseNodesMayBeMarked(t *testing.T) {
	markedBy := func(namespace string) func(*scene) {
		return func(s *scene) { s.one.Node.Annotations = marks.AtLaunch(namespace, s.blue.ID, s.blue.KeepAnnotation) }
	}
	// The node is marked, and no reading lists its instance.
	unlisted := func(why reason.Reason) func(*scene) {
		return func(s *scene) { markedBy("kube-system")(s); s.one.Machine, s.blue.Unread = "other", why }
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"one without marks", asItIs, true},
		{"one with this installation's", markedBy("kube-system"), true},
		{"not one with another's", markedBy("staging"), false},
		{"not one whose record is damaged", func(s *scene) { s.one.Node.Annotations = map[string]string{marks.Annotation: "{"} }, false},
		{"not one of a group that is busy", func(s *scene) { s.blue.Busy = true }, false},
		{"not one of a group that cannot be read", unlisted(reason.GroupUnreadable.Because("throttled")), false},
		{"one whose group is gone, so that its marks can be removed", unlisted(reason.GroupMissing.Because("gone")), true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if f := s.Join(); f.MayMark(f.Cluster.Node("one")) != c.want {
				t.Errorf("want %t", c.want)
			}
		})
	}
}

func TestZonalShiftHoldsEveryGroupThatHasWork(t *testing.T) {
	for sign, shift := range map[string]func(*scene){
		"a taint on any node": func(s *scene) {
			s.Node("elsewhere", "c").Spec.Taints = []corev1.Taint{{Key: "eks-arc-zonal-shift/impaired-zone", Effect: corev1.TaintEffectNoSchedule}}
		},
		"the reading of any group": func(s *scene) { s.green.ClusterShift = reason.ZonalShift.Because("away from c") },
	} {
		t.Run(sign, func(t *testing.T) {
			s := newScene()
			drift(s)
			shift(s)
			if f := s.Join(); f.Of(s.blue).StandBack.Code != reason.ZonalShift || f.Of(s.green).StandBack.Holds() {
				t.Errorf("the outdated group stands back for %q, and the idle one for %q", f.Of(s.blue).StandBack, f.Of(s.green).StandBack)
			}
		})
	}
}
