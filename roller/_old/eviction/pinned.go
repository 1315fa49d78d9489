package eviction

import (
	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// Turn is when a pod leaves its node. Each turn begins once the pods of the earlier ones are gone.
type Turn int

// The turns, in order.
const (
	// Ordinary pods move, or are left to finish.
	Ordinary Turn = iota
	// ByOwner is for a pod whose successor would be pinned to the same host. Only its owner can remove it.
	ByOwner
	// Last is for the node's own pods, such as storage agents and mount helpers, which the others may be using.
	Last
)

// Turn takes a pod on a local volume for an ordinary one, since the consent to lose that volume covers the pod.
func (c *Consent) Turn(pod *cluster.Pod) Turn {
	switch {
	case !pod.Pinned && !pod.LikeDaemon, c.Awaited(pod), placement.LocalVolume(c.Cluster, pod) != nil:
		return Ordinary
	case pod.Pinned && pod.Replicated():
		return ByOwner
	case pod.Controller.Kind != "" && pod.SelectsHost() && !pod.LikeDaemon && !IsTrue(pod.Annotations[cluster.SafeToEvict]):
		return ByOwner
	}
	return Last
}

// Due returns those of a node's pods whose turn it is, terminating ones too.
func (c *Consent) Due(pods []*cluster.Pod) (due []*cluster.Pod, turn Turn) {
	turn = lo.Min(lo.Map(pods, func(pod *cluster.Pod, _ int) Turn { return c.Turn(pod) }))
	return lo.Filter(pods, func(pod *cluster.Pod, _ int) bool { return c.Turn(pod) == turn }), turn
}

// StillWanted is the block for a pod that its owner has not removed in its turn.
func StillWanted(pod *cluster.Pod) reason.Reason {
	return reason.NoDestination.
		Because("pod %s is pinned to node %s, where its %s %s still wants it", pod.Key(), pod.Node, pod.Controller.Kind, pod.Controller.Name).
		Fix("let it run on other nodes, or scale it to zero")
}

func (c *Consent) pinnedDisk(pod *cluster.Pod) reason.Reason {
	if !pod.Pinned || !c.Cluster.HasDisk(pod) || placement.LocalVolume(c.Cluster, pod) != nil {
		return reason.Reason{}
	}
	return reason.NoDestination.Because("pod %s keeps data on a volume, and is pinned to node %s", pod.Key(), pod.Node).
		Fix("let it run on other nodes of its zone, or delete it when it may go")
}

// EndsWithNode reports whether a pod asks to be treated as a DaemonSet's and, like one, has come in spite of the cordon.
func EndsWithNode(step *journal.Step, pod *cluster.Pod) bool {
	return pod.LikeDaemon && !pod.Replicated() && step.Phase.Cordons() && returned(step, pod)
}
