package consent

import (
	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/placement"
)

// Wave is when a pod leaves its node. Each wave begins once the pods of the earlier ones are gone.
type Wave int

// The waves, in order.
const (
	// Ordinary pods move, or are left to finish.
	Ordinary Wave = iota
	// ByOwner is for a pod whose successor would be pinned to the same host. Only its owner can remove it.
	ByOwner
	// Last is for the node's own pods, such as storage agents and mount helpers, which the others may be using.
	Last
)

// Wave takes a pod on a local volume for an ordinary one, since the consent to lose that volume covers the pod.
func (c *Rules) Wave(pod *cluster.Pod) Wave {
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

// Due returns those of a node's pods whose wave has come, terminating ones too.
func (c *Rules) Due(pods []*cluster.Pod) (due []*cluster.Pod, wave Wave) {
	wave = lo.Min(lo.Map(pods, func(pod *cluster.Pod, _ int) Wave { return c.Wave(pod) }))
	return lo.Filter(pods, func(pod *cluster.Pod, _ int) bool { return c.Wave(pod) == wave }), wave
}

// StillWanted is the block for a pod that its owner has not removed in its wave.
func StillWanted(pod *cluster.Pod) reason.Reason {
	return reason.NoDestination.
		Because("pod %s is pinned to node %s, where its %s %s still wants it", pod.Key(), pod.Node, pod.Controller.Kind, pod.Controller.Name).
		Fix("let it run on other nodes, or scale it to zero")
}

func (c *Rules) pinnedDisk(pod *cluster.Pod) reason.Reason {
	if !pod.Pinned || !c.Cluster.HasDisk(pod) || placement.LocalVolume(c.Cluster, pod) != nil {
		return reason.Reason{}
	}
	return reason.NoDestination.Because("pod %s keeps data on a volume, and is pinned to node %s", pod.Key(), pod.Node).
		Fix("let it run on other nodes of its zone, or delete it when it may go")
}
