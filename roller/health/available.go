package health

import (
	"cmp"
	"slices"
	"time"

	"zoneroller/internal/cluster"
)

// Discount takes the pods of a node that is being terminated for terminating themselves, Ready as they may look.
func (ws *Workloads) Discount(node *cluster.Node) {
	for _, pod := range node.Pods {
		if ws.ID(pod).Kind != "" && pod.Ready && !pod.Terminating() && pod.Release == nil {
			w := ws.Owning(pod)
			w.Ready, w.bound, w.Terminating = w.Ready-1, w.bound-1, w.Terminating+1
		}
	}
}

// MinReady is how long a pod of this controller has to be Ready to be available. A stateful one also has to settle.
func (ws *Workloads) MinReady(namespace string, c cluster.Controller, stateful bool, settle time.Duration) time.Duration {
	size, _ := ws.cluster.SizeOf(namespace, c)
	if stateful {
		return max(size.MinReady, settle)
	}
	return size.MinReady
}

// LastAvailable reports whether a stateless pod has been Ready for its minReadySeconds, and the siblings that stay are
// Ready but have not.
func (ws *Workloads) LastAvailable(pod *cluster.Pod, now time.Time) (last bool) {
	long := ws.MinReady(pod.Namespace, pod.Controller, false, 0)
	if long == 0 || !pod.ReadyFor(long, now) {
		return false
	}
	w, kinds := ws.Owning(pod), ws.open(pod.Namespace)
	stays := func(sibling *cluster.Pod) bool {
		return sibling.Ready && !sibling.Terminating() && sibling.Release == nil &&
			!slices.ContainsFunc(w.Trips, func(m *Trip) bool { return m.UID == sibling.UID && m.Standing() })
	}
	for _, sets := range [][][]*cluster.Pod{kinds.Stateless[w.ID], kinds.MayBeStateful} {
		for _, siblings := range sets {
			for _, sibling := range siblings {
				if sibling.Controller != pod.Controller {
					break
				}
				if sibling == pod || !stays(sibling) {
					continue
				}
				if sibling.ReadyFor(long, now) {
					return false
				}
				last = true
			}
		}
	}
	return last
}

// Fallen describes pods of one workload that have stopped being Ready, as a trip that it has yet to recover from.
func (ws *Workloads) Fallen(pods []*cluster.Pod, now time.Time) *Trip {
	pod, w := pods[0], ws.Owning(pods[0])
	return &Trip{
		Pod: pod.Name, UID: pod.UID, From: pod.Node, Workload: w.ID, Owner: Owner(pod.Controller), Stateful: ws.cluster.Stateful(pod),
		Bound: w.bound, Ready: w.Ready + len(pods), Asked: cmp.Or(pod.FellAt(), now),
	}
}
