package guards

import (
	"slices"

	"zoneroller/internal/cluster"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/roll"
)

// Restore hands a released pod back to its ReplicaSet.
type Restore struct {
	Pod *cluster.Pod
	// Evict is set when no ReplicaSet wants the pod any more, so that nothing else would collect it.
	Evict bool
}

// Restores undoes every release that no drain stands behind, whatever became of its step or its journal.
// A pod that its owners no longer want ends even while its step stands still, since nothing else would end it.
func Restores(f *fleet.Fleet, decisions roll.Decisions) (restores []Restore) {
	for _, pod := range f.Cluster.Released {
		node := f.Cluster.Node(pod.Node)
		if pod.Release.Owner != f.Settings.Namespace || node == nil {
			continue
		}
		w := f.Step(func(w *fleet.Work) bool {
			return w.Node == pod.Node && w.Phase == fleet.Draining && !slices.Contains(w.Drain.EvictFirst, pod.UID)
		})
		switch {
		case w == nil && f.MayMark(node):
			restores = append(restores, Restore{Pod: pod, Evict: f.Cluster.Unwanted(pod)})
		case (w == nil || !w.Group.Planned() || w.Old == nil || decisions[w.Group].Frozen()) && eviction.Superfluous(f.Cluster, f.Workloads, pod):
			restores = append(restores, Restore{Pod: pod, Evict: true})
		}
	}
	return restores
}
