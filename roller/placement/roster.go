package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// roster finds a model's nodes and pods, and knows which pods bear on each other. No answer of its depends on where
// the model has put a pod, and it moves none.
type roster struct {
	state *cluster.State
	index *index
	// hosts are in the order of the state's nodes.
	hosts []*host
	// pending holds the pods that have no node in the state.
	pending map[*cluster.Pod]*resident
	// unlisted holds pods that the state does not have, and that the index therefore misses.
	unlisted []*resident
	// bySet holds the residents of the index's siblings.
	bySet map[*siblings][]*resident
}

func newRoster(state *cluster.State) roster {
	ro := roster{
		state: state, index: newIndex(), hosts: make([]*host, len(state.Nodes)),
		pending: make(map[*cluster.Pod]*resident, len(state.Pending)), bySet: map[*siblings][]*resident{},
	}
	hosts := make([]host, len(state.Nodes))
	for i, node := range state.Nodes {
		hosts[i], ro.hosts[i] = host{Node: node, cordoned: node.Cordoned()}, &hosts[i]
	}
	for _, pod := range state.Pending {
		ro.pending[pod] = newResident(pod)
	}
	return ro
}

// host returns nil for a node that the state does not have.
func (ro *roster) host(name types.NodeName) *host {
	if i, found := ro.state.Place(name); found {
		return ro.hosts[i]
	}
	return nil
}

func (ro *roster) resident(pod *cluster.Pod) *resident {
	if h := ro.host(pod.Node); h != nil {
		// Comparing addresses reads no other pod.
		i := slices.Index(h.Pods, pod)
		if i < 0 {
			i = slices.IndexFunc(h.Pods, func(p *cluster.Pod) bool { return p.Name == pod.Name && p.Namespace == pod.Namespace })
		}
		if i >= 0 {
			return h.originalAt(i)
		}
	}
	if ro.pending[pod] == nil {
		ro.pending[pod] = newResident(pod)
		ro.unlisted = append(ro.unlisted, ro.pending[pod])
	}
	return ro.pending[pod]
}
