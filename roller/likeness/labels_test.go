package likeness_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/likeness"
	pt "zoneroller/roller/placement/placementtest"
)

func TestLabelThatAnotherLaunchWouldLackToo(t *testing.T) {
	byAffinity := func(pod *cluster.Pod) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: pt.Requiring("team", "data")}}
	}
	for _, c := range []struct {
		rule    string
		selects pt.Option
		labels  []string
		want    string
	}{
		{"one that the pod selects on is named", pt.On("team", "data"), nil, "team=data"},
		{"also by an affinity", byAffinity, nil, "team=data"},
		{"also if it has another value", pt.On("team", "data"), []string{"team=web"}, "team=data"},
		{"not if the new node has it", pt.On("team", "data"), []string{"team=data"}, ""},
		{"not the zone, which the next launch can change", pt.On(corev1.LabelTopologyZone, "a"), nil, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.blue.Current("new", "b", c.labels...)
			pod := s.Pod("web-1", "old", c.selects)
			f := s.Join()
			if got := likeness.MissingLabel(pod, f.Member("old"), f.Member("new")); got.Holds() != (c.want != "") || !strings.Contains(got.Message, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
