package health

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
)

// A trip notes how many pods its workload should get back to, and whatever the workload lacks is put down to
// its latest trips. What the controller wants now is the ceiling, so a scale-down is no failure.

// Follow enters in the trips which pods have left, and which workloads are back. It is called once, with all trips.
// After quiet, a Deployment whose size cannot be read and whose pods are all well counts as scaled down.
func (ws *Workloads) Follow(trips []*Trip, now time.Time, quiet time.Duration) {
	var moved []*Workload
	for _, trip := range trips {
		pod := ws.PodOf(trip)
		if !trip.HasLeft() && (pod == nil || pod.Terminating() || trip.Release && pod.Release != nil) {
			trip.Left, trip.Refusal, trip.Denied = now, "", false
		}
		if trip.HasLeft() && trip.Gone.IsZero() && (pod == nil || ReplacesAtOnce(trip.Workload)) {
			trip.Gone = now
		}
		w := ws.Named(trip.Workload)
		w.addController(cluster.Controller(trip.Owner))
		w.Trips = append(w.Trips, trip)
		if len(w.Trips) == 1 {
			moved = append(moved, w)
		}
	}
	for _, w := range moved {
		ws.attribute(w, now, quiet)
	}
}

// attribute puts what the workload lacks down to its trips, latest first.
func (ws *Workloads) attribute(w *Workload, now time.Time, quiet time.Duration) {
	slices.SortStableFunc(w.Trips, func(a, b *Trip) int { return b.Left.Compare(a.Left) })
	pending := lo.Filter(w.Unready, func(pod *cluster.Pod, _ int) bool { return pod.Node == "" })
	slices.SortStableFunc(pending, func(a, b *cluster.Pod) int { return byAge(b, a) })
	bound, ready := w.bound, w.Ready
	for _, trip := range w.Trips {
		if !trip.HasLeft() {
			continue
		}
		trip.Created = trip.Created || w.Pods() >= trip.Bound
		wantBound, wantReady := ws.owed(w, trip, now.Add(-quiet))
		if bound >= wantBound && ready >= wantReady && w.runsAgain(trip) {
			trip.Back = cmp.Or(trip.Back, now)
			continue
		}
		if !trip.Back.IsZero() {
			trip.Back, trip.Gone = time.Time{}, now // a relapse starts the timeout anew
		}
		if ready < wantReady {
			ready++
		}
		if bound >= wantBound {
			continue
		}
		if pod := w.successor(trip, pending); pod == nil || pod.Node == "" {
			bound++
			ws.unplaced[trip], pending = cmp.Or(pod, ws.PodOf(trip)), lo.Without(pending, pod)
		}
	}
}

// runsAgain is false while a member that ran, and so may have voted, has a successor that does not.
func (w *Workload) runsAgain(trip *Trip) bool {
	return !trip.Running || !slices.ContainsFunc(w.Unready, func(pod *cluster.Pod) bool {
		return !pod.Running && !pod.CreationTimestamp.Time.Before(trip.Asked.Truncate(time.Second))
	})
}

// successor is the pod that has taken the moved one's name or, where names are not kept, the newest without a node.
func (w *Workload) successor(trip *Trip, pending []*cluster.Pod) *cluster.Pod {
	namesake, found := lo.Find(w.Members, func(pod *cluster.Pod) bool { return pod.Name == trip.Pod && pod.UID != trip.UID })
	if found || trip.Owner.Kind == "StatefulSet" {
		return namesake
	}
	return lo.FirstOrEmpty(pending)
}

// owed is how many pods with a node, and how many Ready ones, mean that the workload is over a trip.
func (ws *Workloads) owed(w *Workload, trip *Trip, quietSince time.Time) (bound, ready int) {
	if size, known := ws.Wants(w); known {
		// A controller that scales down may keep a sick pod in preference to the successor.
		sick, unplaced := min(trip.Sick, len(w.Unready)), min(trip.Sick, w.Pods()-w.bound)
		return min(trip.Bound, size.Replicas-unplaced), min(trip.Ready, size.Replicas-sick)
	}
	// An operator that gives a member up deletes its claim too.
	claim := ws.cluster.Claims[types.NamespacedName{Namespace: trip.Workload.Namespace, Name: trip.Claim}]
	givenUp := trip.Claim != "" && (claim == nil || claim.DeletionTimestamp != nil)
	// Without the size, a scale-down shows in a successor that came and went, or in pods that nobody evicted.
	shrank := ReplacesAtOnce(w.ID) && (trip.Created || w.Pods()+lo.CountBy(w.Trips, (*Trip).HasLeft) < trip.Bound)
	if (givenUp || shrank) && len(w.Unready) == 0 && !trip.Gone.IsZero() && !trip.Gone.After(quietSince) {
		return 0, 0
	}
	return trip.Bound, trip.Ready
}

// Over reports whether the workload is back from a trip that Follow is no longer given.
func (ws *Workloads) Over(trip *Trip) bool {
	w := ws.Named(trip.Workload)
	w.addController(cluster.Controller(trip.Owner))
	bound, ready := ws.owed(w, trip, trip.Gone)
	return w.bound >= bound && w.Ready >= ready
}

// ReplacesAtOnce reports whether a successor is created as soon as a pod begins to terminate.
func ReplacesAtOnce(w cluster.Workload) bool { return w.Kind == "Deployment" || w.Kind == "ReplicaSet" }

// PodOf returns nil once the trip's pod is gone.
func (ws *Workloads) PodOf(trip *Trip) *cluster.Pod {
	node := ws.cluster.Node(trip.From)
	if node == nil {
		return nil
	}
	pod, _ := lo.Find(node.Pods, func(pod *cluster.Pod) bool { return pod.UID == trip.UID })
	return pod
}

// Successor reports whether the trip's successor has yet to get a node. The pod is that successor, or the
// terminating pod that stands for it, or nil in between.
func (ws *Workloads) Successor(trip *Trip) (pod *cluster.Pod, unplaced bool) {
	pod, unplaced = ws.unplaced[trip]
	return pod, unplaced
}

// Unplaced yields each trip whose successor has yet to get a node, as Successor answers for it.
func (ws *Workloads) Unplaced() iter.Seq2[*Trip, *cluster.Pod] { return maps.All(ws.unplaced) }

// OnItsWay reports whether Successor returns the pod for some trip.
func (ws *Workloads) OnItsWay(pod *cluster.Pod) bool {
	return len(ws.unplaced) > 0 && slices.ContainsFunc(ws.Owning(pod).Trips, func(m *Trip) bool { return ws.unplaced[m] == pod })
}

// Expect fills in what the pod's workload should get back to after the trip.
// A pod that an earlier trip left unready is expected to be Ready again.
func (ws *Workloads) Expect(trip *Trip, pod *cluster.Pod, to types.NodeName) {
	if trip.Stateful {
		trip.To, trip.Requests = to, pod.Requests
	}
	w := ws.Owning(pod)
	trip.Bound, trip.Ready, trip.Sick = w.bound, w.Ready, len(w.Unready)
	for _, earlier := range w.Trips {
		if _, unplaced := ws.unplaced[earlier]; unplaced {
			trip.Bound++
		}
		if earlier.Missing() && earlier.Ready > 0 {
			trip.Ready++
			trip.Sick = max(trip.Sick-1, 0)
		}
	}
	switch {
	case !trip.Down.IsZero():
		trip.Ready += 1 + lo.CountBy(w.Trips, func(m *Trip) bool { return m != trip && !m.Down.IsZero() && !m.HasLeft() })
		trip.Sick = 0
	case !pod.Ready:
		trip.Ready, trip.Running = 0, trip.Stateful && pod.Running
	}
	// The successor of a pod on a local volume has no node until the old one is gone.
	if placement.LocalVolume(ws.cluster, pod) != nil {
		trip.Bound = 0
	}
}

// Add counts a new trip among its workload's.
func (ws *Workloads) Add(trip *Trip) {
	w := ws.Named(trip.Workload)
	w.Trips = append(w.Trips, trip)
}

// Drop stops watching a trip.
func (ws *Workloads) Drop(trip *Trip) {
	w := ws.Named(trip.Workload)
	w.Trips = lo.Without(w.Trips, trip)
	delete(ws.unplaced, trip)
}
