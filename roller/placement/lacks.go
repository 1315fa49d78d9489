package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// Lacks says what keeps a Ready node from standing in for old, which may be nil. It completes "it ...", or is empty.
// It asks for kinds of things and not for amounts, since whether the pods fit is for a proof to say.
func Lacks(state *cluster.State, node, old *cluster.Node, template cloud.Template) string {
	var pods []*cluster.Pod
	for _, pod := range lo.FromPtr(old).Pods {
		if pod.Movable() {
			pods = append(pods, state.Successor(pod))
		}
	}
	for _, taint := range node.Object.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && (startupTaint(taint, template) || newlyRepels(taint, old, pods)) {
			return "still has the taint " + taint.Key
		}
	}
	if old == nil {
		return ""
	}
	for _, pod := range pods {
		if lacks := lacksForPod(state, node, pod); lacks != "" {
			return lacks
		}
	}
	return lacksDaemon(state, node, old)
}

func startupTaint(taint corev1.Taint, template cloud.Template) bool {
	return taint.Key == corev1.TaintNodeNotReady || strings.HasSuffix(taint.Key, "/agent-not-ready") ||
		taint.Key == "node.cloudprovider.kubernetes.io/uninitialized" || taint.Key == "karpenter.sh/unregistered" ||
		slices.ContainsFunc(template.StartupTaints, func(t corev1.Taint) bool { return t.Key == taint.Key })
}

// newlyRepels recognises a startup taint of any name: the old node lacks it, and one of its pods cannot bear it.
// A cordon, an autoscaler's taint or the roller's own says nothing of the revision.
func newlyRepels(taint corev1.Taint, old *cluster.Node, pods []*cluster.Pod) bool {
	incidental := []string{corev1.TaintNodeUnschedulable, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}
	if old == nil || strings.HasPrefix(taint.Key, ownPrefix) || slices.Contains(incidental, taint.Key) ||
		slices.ContainsFunc(old.Object.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		return false
	}
	return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return !pod.Pinned && !tolerates(pod, &taint) })
}

func lacksForPod(state *cluster.State, node *cluster.Node, pod *cluster.Pod) string {
	for _, driver := range Drivers(state, pod) {
		if !node.HasDriver(driver) {
			return "has not registered the CSI driver " + string(driver)
		}
		if key := node.MissingTopology(driver); key != "" {
			return "has yet to get the label " + key
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pod.Requests.Extended)) {
		if node.Allocatable.Extended[name] == 0 {
			return fmt.Sprintf("does not offer %s, which pod %s requests", name, pod.Key())
		}
	}
	return ""
}

// lacksDaemon does not wait for a DaemonSet that was unwell on the old node too, or that a taint keeps off the new one.
func lacksDaemon(state *cluster.State, node, old *cluster.Node) string {
	for _, daemon := range state.Daemons {
		ready := func(pod *cluster.Pod) bool {
			return pod.Daemon() && pod.Controller.Name == daemon.Name && pod.Namespace == daemon.Namespace && pod.Ready && !pod.Terminating()
		}
		if slices.ContainsFunc(node.Pods, ready) || !slices.ContainsFunc(old.Pods, ready) {
			continue
		}
		if untolerated(daemon, node, true) == nil && wants(nodeaffinity.NewRequiredNodeAffinity(daemon.NodeSelector, daemon.Affinity), node) {
			return fmt.Sprintf("has no Ready pod of the DaemonSet %s", daemon.Key())
		}
	}
	return ""
}

// nearly allows 5%, because allocatable memory differs a little between images on the same instance type.
func nearly(amount int64) int64 { return amount - amount/20 }

// LikeForLike raises what pods need to what the proof demands of old's replacement, when one of them is unjudged.
func LikeForLike(needs cluster.Resources, old *cluster.Node) cluster.Resources {
	was := old.Allocatable
	needs.MilliCPU, needs.Memory = max(needs.MilliCPU, nearly(was.MilliCPU)), max(needs.Memory, nearly(was.Memory))
	needs.Extended = lo.Assign(needs.Extended)
	for name, amount := range was.Extended {
		needs.Extended[name] = max(needs.Extended[name], nearly(amount))
	}
	return needs
}

// likeForLike reports whether a node is nearly as large as old.
func likeForLike(node, old *cluster.Node) bool {
	if unsized(node) {
		return true
	}
	was, is := old.Allocatable, node.Allocatable
	enough := func(was, is int64) bool { return is >= nearly(was) }
	for name, amount := range was.Extended {
		if !enough(amount, is.Extended[name]) {
			return false
		}
	}
	return enough(was.MilliCPU, is.MilliCPU) && enough(was.Memory, is.Memory)
}
