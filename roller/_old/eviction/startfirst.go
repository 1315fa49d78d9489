package eviction

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
)

// A pod that starts first makes two moves. The first releases it from its ReplicaSet, which to its workload is as if
// it had left, and lasts until the successor is Ready. The second evicts it, and expects no successor.

// WantsStartFirst reports whether the pod's annotation, or else the setting, asks for it.
func (c *Consent) WantsStartFirst(pod *cluster.Pod) bool {
	if value := pod.Annotations[cluster.StartFirst]; strings.TrimSpace(value) != "" {
		return IsTrue(value)
	}
	return c.Settings.StartFirst
}

// StartsFirst reports whether the pod is to be released, and not evicted, because it is all that its Deployment
// has or its budget can never open. The roller's own pod is not, since two of those must not run unasked.
func (c *Consent) StartsFirst(pod *cluster.Pod) bool {
	if !c.WantsStartFirst(pod) || !pod.Ready || pod.Terminating() || pod.Release != nil || pod.Name == c.Self ||
		c.Awaited(pod) || c.Cluster.BarsSecondPod(pod) != "" {
		return false
	}
	w := c.Workloads.Owning(pod)
	sole := w.Ready == 1 && !slices.ContainsFunc(w.Moves, func(m *journal.Move) bool { return m.UID != pod.UID && m.Missing() })
	return sole || slices.ContainsFunc(c.Cluster.BudgetsOf(pod), func(budget *policyv1.PodDisruptionBudget) bool {
		// A budget that gives minAvailable as a number expects every pod that exists, even one that is shutting down.
		byPods := budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.Int
		return NeverOpen(budget) || byPods && w.Terminating > 0 && int(budget.Status.ExpectedPods-budget.Status.DesiredHealthy) <= w.Terminating
	})
}

// StartFirstRemedy adds to another remedy how the pod could start first, or why it cannot although that is asked for.
func (c *Consent) StartFirstRemedy(pod *cluster.Pod, other string) string {
	switch bar := c.Cluster.BarsSecondPod(pod); {
	case bar != "" && c.WantsStartFirst(pod):
		return other + "; its successor cannot start first, because " + bar
	case bar == "" && !c.WantsStartFirst(pod):
		return other + ", or start its successor first with ROLLER_START_FIRST=true or the pod annotation " + cluster.StartFirst + "=true"
	}
	return other
}

// Superfluous reports whether a released pod's Deployment has been scaled to zero, or serves with another template.
func Superfluous(state *cluster.State, ws *health.Workloads, pod *cluster.Pod) bool {
	if !state.Unwanted(pod) {
		return false
	}
	w := ws.Owning(pod)
	size, _ := ws.Wants(w)
	return w.Ready > 0 || size.Replicas == 0
}

// OverQuota returns the words with which a quota refuses the successor of a released pod, or nothing. The pod's own
// end would make room. Any other refusal would meet the successor all the same, so the pod had better serve on.
func OverQuota(ws *health.Workloads, pod *cluster.Pod) string {
	w := ws.Owning(pod)
	if size, _ := ws.Wants(w); pod.Release != nil && w.Pods() < size.Replicas && strings.Contains(size.Failure, "exceeded quota") {
		return size.Failure
	}
	return ""
}

// HandingBack is the wait for a ReplicaSet to adopt a pod whose release is being undone.
func HandingBack(pod *cluster.Pod) reason.Reason {
	return reason.Evicting.Because("pod %s is being handed back to its ReplicaSet", pod.Key())
}

// releases keeps to the earlier choice for as long as that request may have taken effect.
func (d Drain) releases(pod *cluster.Pod) bool {
	if move := d.Step.Move(pod.UID); move != nil && move.Standing() {
		return move.Release
	}
	return d.StartsFirst(pod)
}

// releaseHolds has a workload start one successor at a time, and keeps a released pod until another serves.
func (p *Pacer) releaseHolds(d Drain, w *health.Workload, pod *cluster.Pod) reason.Reason {
	own := d.Step.Move(pod.UID)
	busy := slices.ContainsFunc(w.Moves, func(m *journal.Move) bool { return m != own && (m.Standing() || m.Release) && m.Back.IsZero() })
	switch {
	case slices.Contains(d.Step.EvictFirst, pod.UID) && pod.Release != nil:
		return HandingBack(pod)
	case own != nil && own.Release && own.HasLeft(), pod.Release != nil && w.Ready == 0 && !Superfluous(p.facts.Cluster, p.facts.Workloads, pod):
		return reason.Evicting.Because("pod %s serves until its successor is Ready", pod.Key())
	case pod.Release != nil, lo.FromPtr(own).Release && own.Standing():
	case w.Released > 0, busy && d.releases(pod):
		return reason.Evicting.Because("pod %s waits while another of %s is replaced", pod.Key(), w.ID)
	case d.releases(pod) && slices.Contains(d.Step.Released, pod.UID):
		return reason.Intervention.Because("someone has put the label %s back on pod %s", cluster.HashLabel, pod.Key()).
			Fix("stop what does that, or annotate the pod %s=false", cluster.StartFirst)
	}
	return reason.Reason{}
}
