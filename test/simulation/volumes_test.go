package simulation

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// idle is a bound volume that no pod uses: a local disk, or one in a zone.
func (r *roll) idle(l workload) {
	if r.chance(50) {
		r.Disk(l.app, l.zones[0])
		return
	}
	nodes := kube.Nodes.Where(r, func(n *core.Node) bool { return n.Labels["pool"] == l.home.name })
	r.DiskAt(l.app, core.LabelHostname, oneOf(r.dice, nodes...).Name)
}

// restarting has its owner delete a member now and then, while all are well. Beside a backlog, that would give its room away.
func (r *roll) restarting(l workload) {
	r.StatefulSet(l.app, l.zones, l.with(world.ExitsIn(5*time.Second))...)
	for range 3 {
		n := r.IntN(len(l.zones))
		r.After(r.seconds(2, 40), func() {
			if pods := r.Pods(l.app); len(pods) == len(l.zones) && lo.EveryBy(pods, kube.Ready) && !slices.ContainsFunc(r.Pods(backlog), kube.Unschedulable) {
				r.Note("its owner restarts pod %s", pods[n].Name)
				r.Disturb()
				kube.Pods.Delete(r, pods[n])
			}
		})
	}
}

// longBuild outlasts every timeout, and must not be evicted.
func (r *roll) longBuild(l workload) {
	refusal := oneOf(r.dice, world.Annotation(safeToEvict, "on-completion"), world.Annotation("karpenter.sh/do-not-disrupt", "true"))
	r.Job(l.app, r.seconds(120, 240), l.with(refusal)...)
}

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// hasLocalVolume reports whether a bound volume would end with the node.
func (r *roll) hasLocalVolume(node string) bool {
	return slices.ContainsFunc(r.onlyOn(node), func(v *core.PersistentVolume) bool { return v.Spec.Local != nil })
}

// onlyOn returns the volumes that can be mounted on the node, and on no other.
func (r *roll) onlyOn(node string) []*core.PersistentVolume {
	return kube.Volumes.Where(r, func(v *core.PersistentVolume) bool {
		if v.Spec.NodeAffinity == nil {
			return false
		}
		term := v.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0]
		nodes := kube.Nodes.Where(r, func(n *core.Node) bool { return slices.Contains(term.Values, n.Labels[term.Key]) })
		return len(nodes) == 1 && nodes[0].Name == node
	})
}
