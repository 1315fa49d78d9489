package health

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// ownedSets makes one workload of the StatefulSets that have one controller. A lone set keeps its own name.
// Either name finds the workload, so that a move is still followed when a second set comes or goes.
func ownedSets(state *cluster.State) map[journal.Workload]journal.Workload {
	byOwner := map[journal.Workload][]journal.Workload{}
	for _, set := range state.StatefulSets {
		for _, ref := range set.OwnerReferences {
			owner := journal.Workload{Namespace: set.Namespace, Kind: ref.Kind, Name: ref.Name}
			byOwner[owner] = append(byOwner[owner], journal.Workload{Namespace: set.Namespace, Kind: "StatefulSet", Name: set.Name})
		}
	}
	owned := map[journal.Workload]journal.Workload{}
	for owner, sets := range byOwner {
		id := lo.Ternary(len(sets) > 1, owner, sets[0])
		for _, name := range append(sets, owner) {
			owned[name] = id
		}
	}
	return owned
}

func (ws *Workloads) withOwner(id journal.Workload) journal.Workload {
	if ReplacesAtOnce(id) {
		return id
	}
	return cmp.Or(ws.owned()[id], id)
}

// releaseLabel is the same on all that one installation of a chart creates.
const releaseLabel = "app.kubernetes.io/instance"

// release is a namespace, and a value of releaseLabel.
type release types.NamespacedName

func (ws *Workloads) noteRelease(w *Workload, pod *cluster.Pod) {
	if w.release.Name != "" || !pod.StatefulSetMember() {
		return
	}
	name := pod.Labels[releaseLabel]
	if set := ws.cluster.StatefulSets[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Controller.Name}]; set != nil {
		name = cmp.Or(name, set.Labels[releaseLabel])
	}
	if name != "" {
		w.release = release{pod.Namespace, name}
		ws.releases[w.release] = append(ws.releases[w.release], w)
	}
}

// AwaitsTurn says that another StatefulSet of the same installation has a member on the move. They may hold copies of
// each other's data. But they may as well be unrelated, so one that is down for reasons of its own holds up nothing.
func (ws *Workloads) AwaitsTurn(w *Workload) reason.Reason {
	for _, other := range ws.releases[w.release] {
		i := slices.IndexFunc(other.Moves, func(m *journal.Move) bool { return m.Standing() && m.Back.IsZero() && m.Ready > 0 })
		if other != w && i >= 0 {
			return reason.Queued.Because("%s takes turns with %s, which has yet to recover from the move of pod %s", w.ID, other.ID, other.Moves[i].Pod)
		}
	}
	return reason.Reason{}
}
