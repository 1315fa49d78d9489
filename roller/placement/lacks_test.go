package placement_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
	pt "zoneroller/roller/placement/placementtest"
)

func TestLacks(t *testing.T) {
	type world struct {
		*pt.Builder
		old, new *corev1.Node
		pod      *cluster.Pod
	}
	taint := func(node *corev1.Node, key string) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	gpus := func(w world) { w.pod.Requests.Extended = map[corev1.ResourceName]int64{"x/gpu": 4} }
	agent := func(w world, node string) *cluster.Pod {
		if w.DaemonSets == nil {
			w.DaemonSets = []*appsv1.DaemonSet{{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "agent"}}}
		}
		return w.Pod("agent-"+node, node, func(p *cluster.Pod) { p.Controller.Kind = "DaemonSet" })
	}
	for _, c := range []struct {
		name, want string
		change     func(world)
	}{
		{"alike", "", func(world) {}},
		{"startup taint", "still has the taint x/agent-not-ready", func(w world) { taint(w.old, "x/agent-not-ready"); taint(w.new, "x/agent-not-ready") }},
		{"new taint", "still has the taint warming", func(w world) { taint(w.new, "warming") }},
		{"the group's taint", "", func(w world) { taint(w.old, "db"); taint(w.new, "db") }},
		{"no GPU", "does not offer x/gpu, which pod apps/web requests", gpus},
		{"fewer GPUs", "", func(w world) { gpus(w); w.new.Status.Allocatable["x/gpu"] = resource.MustParse("1") }},
		{"unused GPUs", "", func(w world) { w.old.Status.Allocatable["x/gpu"] = resource.MustParse("1") }},
		{"inline volume", "has not registered the CSI driver secrets", func(w world) { w.pod.InlineDrivers = []cluster.Driver{"secrets"} }},
		{"ephemeral volume", "has not registered the CSI driver lvm", func(w world) {
			w.Class("fast", "a").Provisioner = "lvm"
			w.pod.Claims = []cluster.Claim{{Name: "web-tmp", Ephemeral: &corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}}}
		}},
		{"daemon missing", "has no Ready pod of the DaemonSet apps/agent", func(w world) { agent(w, "old") }},
		{"daemon starting", "has no Ready pod of the DaemonSet apps/agent", func(w world) { agent(w, "old"); agent(w, "new").Ready = false }},
		{"daemon Ready", "", func(w world) { agent(w, "old"); agent(w, "new") }},
		{"daemon was sick", "", func(w world) { agent(w, "old").Ready = false }},
		{"daemon is kept off", "", func(w world) { agent(w, "old"); taint(w.new, "zoneroller/x") }},
		{"daemon is for the old image", "", func(w world) {
			agent(w, "old")
			w.DaemonSets[0].Spec.Template.Spec.NodeSelector = map[string]string{host: "old"}
		}},
		{"smaller", "", func(w world) { w.new.Status.Allocatable["cpu"] = resource.MustParse("2") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := &pt.Builder{}
			c.change(world{b, b.Node("old", "a"), b.Node("new", "a"), b.Pod("web", "old")})
			state := b.State()
			expect(t, placement.Lacks(state, state.Node("new"), state.Node("old"), cloud.Template{}), c.want)
			if c.name != "startup taint" {
				expect(t, placement.Lacks(state, state.Node("new"), nil, cloud.Template{}), "")
			}
		})
	}
}

func TestHostPathVolumeIsLocal(t *testing.T) {
	var b pt.Builder
	pv := b.Disk("files", "a")
	pv.Spec.CSI, pv.Spec.NodeAffinity, pv.Spec.HostPath = nil, nil, &corev1.HostPathVolumeSource{Path: "/srv"}
	if pod := b.Pod("store", "old", pt.Mounts("files")); placement.LocalVolume(b.State(), pod) != pv {
		t.Error("the volume was taken for one that follows its pod")
	}
}

func TestToleratesCordon(t *testing.T) {
	for key, want := range map[string]bool{"": true, corev1.TaintNodeUnschedulable: true, "db": false} {
		pod := &cluster.Pod{Spec: &cluster.Spec{Tolerations: []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}}}
		if placement.ToleratesCordon(pod) != want {
			t.Errorf("a toleration of %q: want %t", key, want)
		}
	}
}
