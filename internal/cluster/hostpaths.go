package cluster

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// sightings holds, for each hostPath or local volume, the nodes on which a pod has been seen to use it.
// Such a volume need not name its node, and then nothing else tells where its data is.
type sightings map[string][]types.NodeName

// note returns the sightings with those of a new state, and without the volumes and nodes that are gone.
func (earlier sightings) note(s *State, onHost map[string]*corev1.PersistentVolume) sightings {
	if len(onHost) == 0 {
		return nil
	}
	seen := sightings{}
	for name, nodes := range earlier {
		if onHost[name] != nil {
			seen[name] = lo.Filter(nodes, func(node types.NodeName, _ int) bool { return s.Node(node) != nil })
		}
	}
	for _, node := range s.Nodes {
		for _, pod := range node.Pods {
			for _, claim := range pod.Claims {
				if v := s.Volume(pod, claim); v != nil && onHost[v.Name] != nil && !slices.Contains(seen[v.Name], node.Name) {
					seen[v.Name] = append(seen[v.Name], node.Name)
				}
			}
		}
	}
	return seen
}

// SeenOn returns the nodes on which this process has seen a pod use a hostPath or local volume, and that still exist.
// known is false if it has seen none use it.
func (s *State) SeenOn(volume string) (nodes []types.NodeName, known bool) {
	nodes, known = s.sightings[volume]
	return nodes, known
}
