package scenarios

import (
	"slices"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

const (
	safeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// zonalGroup has one node, and can launch only in zone a, so that it may grow without a rebalance.
func zonalGroup(w *world.World, name string) *world.Group {
	g := w.Group(name)
	g.Zones = []string{a}
	g.Grow(a)
	return g
}

// zoneOfPod is empty for a pod without a node.
func zoneOfPod(w *world.World, p *core.Pod) string {
	if n := kube.Nodes.Named(w, p.Spec.NodeName); n != nil {
		return n.Labels[core.LabelTopologyZone]
	}
	return ""
}

// onOutdatedNode reports whether a pod is bound to an instance that a roll has to replace.
func onOutdatedNode(w *world.World, p *core.Pod) bool {
	i := w.AWS.Instance(p.Spec.NodeName)
	return i != nil && i.Outdated()
}

func nodeIsCordoned(w *world.World, name string) bool {
	n := kube.Nodes.Named(w, name)
	return n != nil && n.Spec.Unschedulable
}

// awaitRunningPod returns a Ready pod of a workload that Healthy does not ask for.
func awaitRunningPod(w *world.World, app string) *core.Pod {
	w.Await(app+" runs", func() bool { return slices.ContainsFunc(w.Pods(app), kube.Ready) })
	pods := w.Pods(app)
	return pods[slices.IndexFunc(pods, kube.Ready)]
}

func annotatePod(w *world.World, app, key, value string) {
	kube.Pods.Edit(w, w.Pods(app)[0], func(p *core.Pod) { meta.SetMetaDataAnnotation(&p.ObjectMeta, key, value) })
}

func scaleDeployment(w *world.World, app string, replicas int) {
	w.Want(app, replicas)
	kube.Deployments.Edit(w, kube.Deployments.Get(w, world.Namespace, app), func(d *apps.Deployment) { d.Spec.Replicas = new(int32(replicas)) })
}

// expectPlanToShow runs `zoneroller plan`, and returns what it printed.
func expectPlanToShow(w *world.World, phrases ...string) string {
	result := w.Command("plan")
	text := strings.Join(strings.Fields(result.Stdout), " ")
	for _, phrase := range phrases {
		w.Expect(strings.Contains(text, phrase), "the plan shows %q", phrase)
	}
	return text
}

func expectMovesOf(w *world.World, app string, want int) {
	w.Expect(w.MovesOf(app) == want, "pods of %s are evicted %d times, not %d", app, want, w.MovesOf(app))
}

func expectLaunchCount(w *world.World, want int) {
	w.Expect(w.AWS.Launched == want, "%d instances are launched, not %d", want, w.AWS.Launched)
}

// expectNoHalt outwaits the ready timeout first.
func expectNoHalt(w *world.World) {
	w.Sleep(6 * w.AWhile())
	w.Expect(!w.Logged("NotRecovered"), "the revision does not halt")
}
