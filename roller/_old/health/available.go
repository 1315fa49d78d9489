package health

import (
	"cmp"
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/roller/old/journal"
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

// Fallen describes pods of one workload that have stopped being Ready, as a move that it has yet to recover from.
func (ws *Workloads) Fallen(pods []*cluster.Pod, now time.Time) *journal.Move {
	pod, w := pods[0], ws.Owning(pods[0])
	return &journal.Move{
		Pod: pod.Name, UID: pod.UID, From: pod.Node, Workload: w.ID, Owner: journal.Owner(pod.Controller), Stateful: ws.cluster.Stateful(pod),
		Bound: w.bound, Ready: w.Ready + len(pods), Asked: cmp.Or(pod.FellAt(), now),
	}
}
