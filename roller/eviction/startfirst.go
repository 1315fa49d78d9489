package eviction

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/health"
)

// A pod that starts first makes two trips. The first releases it from its ReplicaSet, which to its workload is as if
// it had left, and lasts until the successor is Ready. The second evicts it, and expects no successor.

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
func (d *Drain) releases(pod *cluster.Pod) bool {
	if trip := d.Trip(pod.UID); trip != nil && trip.Standing() {
		return trip.Release
	}
	return d.StartsFirst(pod)
}

// releaseHolds has a workload start the successor of one Ready pod at a time, and keeps a released pod until another serves.
func (p *Pacer) releaseHolds(d *Drain, w *health.Workload, pod *cluster.Pod) reason.Reason {
	own := d.Trip(pod.UID)
	busy := slices.ContainsFunc(w.Trips, func(m *health.Trip) bool { return m != own && (m.Standing() || m.Release) && m.Back.IsZero() })
	switch {
	case slices.Contains(d.EvictFirst, pod.UID) && pod.Release != nil:
		return HandingBack(pod)
	case own != nil && own.Release && own.HasLeft(), pod.Release != nil && w.Ready == 0 && !Superfluous(p.facts.Cluster, p.facts.Workloads, pod):
		return reason.Evicting.Because("pod %s serves until its successor is Ready", pod.Key())
	case pod.Release != nil, lo.FromPtr(own).Release && own.Standing():
	case d.releases(pod) && !pod.Ready && !slices.Contains(d.Released, pod.UID): // its budget may need several successors to open
	case w.Released > 0, busy && d.releases(pod):
		return reason.Evicting.Because("pod %s waits while another of %s is replaced", pod.Key(), w.ID)
	case d.releases(pod) && slices.Contains(d.Released, pod.UID):
		return reason.Intervention.Because("someone has put the label %s back on pod %s", cluster.HashLabel, pod.Key()).
			Fix("stop what does that, or annotate the pod %s=false", cluster.StartFirst)
	}
	return reason.Reason{}
}
