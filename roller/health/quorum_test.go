package health_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

func inSet(p *cluster.Pod) { p.Controller.Kind = "StatefulSet" }

func TestSetsOfOneOwner(t *testing.T) {
	for want, sets := range map[string][]string{"leader": {"leader"}, "cache": {"leader", "follower"}} {
		var b pt.Builder
		b.Node("n", "a")
		for _, set := range sets {
			b.Pod(set+"-0", "n", inSet)
			b.StatefulSets = append(b.StatefulSets, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
				Namespace: pt.Namespace, Name: set, OwnerReferences: []metav1.OwnerReference{{Kind: "Redis", Name: "cache", Controller: new(true)}},
			}})
		}
		ws := health.Of(b.State())
		w := ws.Owning(b.Pods[0])
		if w.ID.Name != want || len(w.Members) != len(sets) {
			t.Errorf("%v make %s, with %d members", sets, w.ID, len(w.Members))
		}
		for kind, name := range map[string]string{"StatefulSet": "leader", "Redis": "cache"} {
			if ws.Named(cluster.Workload{Namespace: pt.Namespace, Kind: kind, Name: name}) != w {
				t.Errorf("of %v, a trip of %s %s is not followed", sets, kind, name)
			}
		}
	}
}

// The pod db-0 is of the quorum db. The controller other has that label in its template.
func TestControllerWithoutAPodIsAMissingMember(t *testing.T) {
	const declared, strimzi = "zoneroller/quorum", "strimzi.io/cluster"
	for _, c := range []struct {
		rule, kind, label string
		replicas          int32
		hasPod, stays     bool
	}{
		{"a StatefulSet", "StatefulSet", strimzi, 1, false, true},
		{"a Deployment", "Deployment", declared, 1, false, true},
		{"not one that is scaled to zero", "StatefulSet", declared, 0, false, false},
		{"not an operator's stateless helper", "Deployment", strimzi, 1, false, false},
		{"not one whose pod is older than the label", "StatefulSet", declared, 1, true, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var b pt.Builder
			b.Node("n", "a")
			pod := b.Pod("db-0", "n", inSet, func(p *cluster.Pod) { p.Labels[c.label] = "db" })
			named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: pt.Namespace, Name: name} }
			template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{c.label: "db", cluster.HashLabel: "1"}}}
			b.StatefulSets = []*appsv1.StatefulSet{{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{Template: template}}}
			if c.kind == "Deployment" {
				b.ReplicaSets = []*appsv1.ReplicaSet{{ObjectMeta: named("other-1"), Spec: appsv1.ReplicaSetSpec{Replicas: &c.replicas, Template: template}}}
			} else {
				b.StatefulSets = append(b.StatefulSets, &appsv1.StatefulSet{ObjectMeta: named("other"), Spec: appsv1.StatefulSetSpec{Replicas: &c.replicas, Template: template}})
			}
			if c.hasPod {
				b.Pod("other-0", "n", inSet)
			}
			if why := health.Of(b.State()).MustStay(pod); why.Holds() != c.stays {
				t.Errorf("got %q", why)
			}
		})
	}
}

func TestMemberThatRunsMayVote(t *testing.T) {
	ready := func(*cluster.Pod) {}
	runs := func(p *cluster.Pod) { p.Ready, p.Running = false, true }
	down := func(p *cluster.Pod) { p.Ready = false }
	for name, c := range map[string]struct {
		pod, peer pt.Option
		stays     bool
	}{
		"Ready beside one that runs": {ready, runs, true},
		"both run":                   {runs, runs, false},
		"its peer is down":           {runs, down, true},
		"its peer is stopping":       {runs, pt.Terminating, true},
		"both are down":              {down, down, false},
	} {
		var b pt.Builder
		b.Node("n", "a")
		pod := b.Pod("db-0", "n", inSet, c.pod)
		b.Pod("db-1", "n", inSet, c.peer)
		if why := health.Of(b.State()).MustStay(pod); why.Holds() != c.stays {
			t.Errorf("%s: got %q", name, why)
		}
	}
}

func TestTaskWithADiskIsMovedAsAMemberButNotWatched(t *testing.T) {
	var b pt.Builder
	b.Disk("work", "a")
	pod := b.Pod("step-1", "", pt.Mounts("work"), func(p *cluster.Pod) { p.RunsOnce, p.Controller.Kind = true, "Workflow" })
	if ws := health.Of(b.State()); ws.ID(pod).Name != "step" || ws.Lasting(pod).Name != "" {
		t.Errorf("it belongs to %q, and is watched as %q", ws.ID(pod), ws.Lasting(pod))
	}
}
