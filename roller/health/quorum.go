package health

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// ownedSets makes one workload of the StatefulSets that have one controller. A lone set keeps its own name.
// Either name finds the workload, so that a trip is still followed when a second set comes or goes.
func ownedSets(state *cluster.State) map[cluster.Workload]cluster.Workload {
	byOwner := map[cluster.Workload][]cluster.Workload{}
	for _, set := range state.StatefulSets {
		for _, ref := range set.OwnerReferences {
			owner := cluster.Workload{Namespace: set.Namespace, Kind: ref.Kind, Name: ref.Name}
			byOwner[owner] = append(byOwner[owner], cluster.Workload{Namespace: set.Namespace, Kind: "StatefulSet", Name: set.Name})
		}
	}
	owned := map[cluster.Workload]cluster.Workload{}
	for owner, sets := range byOwner {
		id := lo.Ternary(len(sets) > 1, owner, sets[0])
		for _, name := range append(sets, owner) {
			owned[name] = id
		}
	}
	return owned
}

func (ws *Workloads) withOwner(id cluster.Workload) cluster.Workload {
	if ReplacesAtOnce(id) {
		return id
	}
	return cmp.Or(ws.owned()[id], id)
}

// Templates returns the pod that each controller of a quorum would create, in no order. It may leave out a sole controller.
func (ws *Workloads) Templates(w *Workload) []*cluster.Pod {
	if len(w.Members) == 0 {
		return nil
	}
	if ws.templates == nil {
		ws.templates = lo.GroupBy(ws.cluster.MemberTemplates(), ws.ID)
	}
	return ws.templates[w.ID]
}

// withoutPods returns the quorum's controllers that no pod or trip leads to. One that has pods counts where those do,
// since their labels need not be its template's.
func (ws *Workloads) withoutPods(w *Workload) (missing []cluster.Controller) {
	for _, template := range ws.Templates(w) {
		same := template.Controller.Same
		its := func(set []*cluster.Pod) bool {
			return same(set[0].Controller) && slices.ContainsFunc(set, (*cluster.Pod).Movable)
		}
		if !slices.ContainsFunc(w.controllers, same) && !slices.ContainsFunc(ws.cluster.Space(w.ID.Namespace).Siblings, its) {
			missing = append(missing, template.Controller)
		}
	}
	slices.SortFunc(missing, func(a, b cluster.Controller) int { return cmp.Compare(a.Name, b.Name) })
	return missing
}

// chartLabel is the same on all that one installation of a chart creates.
const chartLabel = "app.kubernetes.io/instance"

// chart is a namespace, and a value of chartLabel.
type chart types.NamespacedName

func (ws *Workloads) noteChart(w *Workload, pod *cluster.Pod) {
	if w.chart.Name != "" || !pod.StatefulSetMember() {
		return
	}
	name := pod.Labels[chartLabel]
	if set := ws.cluster.StatefulSets[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Controller.Name}]; set != nil {
		name = cmp.Or(name, set.Labels[chartLabel])
	}
	if name != "" {
		w.chart = chart{pod.Namespace, name}
		ws.charts[w.chart] = append(ws.charts[w.chart], w)
	}
}

// AwaitsTurn says that another StatefulSet of the same installation has a member on its way, as it is until its
// successor is available. They may hold copies of each other's data. But they may as well be unrelated, so one that is
// down for reasons of its own holds up nothing.
func (ws *Workloads) AwaitsTurn(w *Workload) reason.Reason {
	for _, other := range ws.charts[w.chart] {
		i := slices.IndexFunc(other.Trips, func(m *Trip) bool { return m.Standing() && m.Ready > 0 })
		if other != w && i >= 0 {
			return reason.Queued.Because("%s takes turns with %s, which has yet to recover from the eviction of pod %s", w.ID, other.ID, other.Trips[i].Pod)
		}
	}
	return reason.Reason{}
}
