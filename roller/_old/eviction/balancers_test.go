package eviction_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/old/eviction"
	pt "zoneroller/roller/placement/placementtest"
)

func TestStaysTarget(t *testing.T) {
	const serves, last, tooNew = "until the successor", "last target", "to take up another"
	sibling := func(s *scene) { s.pod("ingress-b", "new") }
	evicted := func(successor ...pt.Option) func(*scene) {
		return func(s *scene) {
			s.sends(0, "ingress-a")
			s.Pods = nil
			s.pod("ingress-b", "new", successor...)
			s.pass()
		}
	}
	for name, c := range map[string]struct {
		arrange              func(*scene)
		endsWithNode, drains bool
		want                 string
	}{
		"it has yet to move":        {arrange: sibling, want: serves},
		"its successor is starting": {arrange: evicted(unready), want: serves},
		"its successor is Ready":    {arrange: evicted()},
		"it does not serve":         {arrange: func(s *scene) { unready(s.Pods[0]) }},
		"any node forwards to it":   {arrange: func(s *scene) { s.Services[0].Spec.ExternalTrafficPolicy = "Cluster" }},
		"a daemon alone":            {arrange: func(*scene) {}, endsWithNode: true, want: last},
		"a daemon among others":     {arrange: sibling, endsWithNode: true},
		"the other is drained too":  {arrange: sibling, endsWithNode: true, drains: true, want: last},
		"the other has just started": {
			arrange:      func(s *scene) { sibling(s); s.Pods[1].ReadyChanged = noon.Add(-time.Second) },
			endsWithNode: true, want: tooNew,
		},
		"the only other node has just joined": {
			arrange: func(s *scene) { s.Services, s.Nodes[1].CreationTimestamp = nil, metav1.NewTime(noon.Add(-time.Second)) }, want: tooNew,
		},
		"the other is excluded": {
			arrange:      func(s *scene) { sibling(s); s.Nodes[1].Labels[corev1.LabelNodeExcludeBalancers] = "true" },
			endsWithNode: true, want: last,
		},
	} {
		s := newScene(t)
		s.pod("ingress-a", "old")
		s.Services = []*corev1.Service{{
			ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "ingress"},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "ingress"}, ExternalTrafficPolicy: "Local"},
		}}
		c.arrange(s)
		leaving := s.Pods
		if c.endsWithNode {
			leaving = nil
		}
		stays := func(node *cluster.Node) bool { return node.Name == "new" && !c.drains }
		why := eviction.Targets{Now: noon, Cluster: s.State(), Warmup: time.Minute, Stays: stays}.Needs(s.step, leaving)
		if why.Holds() != (c.want != "") || !strings.Contains(why.Message, c.want) {
			t.Errorf("%s: got %q, want %q", name, why, c.want)
		}
	}
}
