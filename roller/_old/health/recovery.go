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
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// A move notes how many pods its workload should get back to, and whatever the workload lacks is put down to
// its latest moves. What the controller wants now is the ceiling, so a scale-down is no failure.

// Follow enters in the moves which pods have left, and which workloads are back. It is called once, with all moves.
// After quiet, a Deployment whose size cannot be read and whose pods are all well counts as scaled down.
func (ws *Workloads) Follow(moves []*journal.Move, now time.Time, quiet time.Duration) {
	var moved []*Workload
	for _, move := range moves {
		pod := ws.PodOf(move)
		if !move.HasLeft() && (pod == nil || pod.Terminating() || move.Release && pod.Release != nil) {
			move.Left, move.Refusal, move.Denied = now, "", false
		}
		if move.HasLeft() && move.Gone.IsZero() && (pod == nil || ReplacesAtOnce(move.Workload)) {
			move.Gone = now
		}
		w := ws.Named(move.Workload)
		w.addController(cluster.Controller(move.Owner))
		w.Moves = append(w.Moves, move)
		if len(w.Moves) == 1 {
			moved = append(moved, w)
		}
	}
	for _, w := range moved {
		ws.attribute(w, now, quiet)
	}
}

// attribute puts what the workload lacks down to its moves, latest first.
func (ws *Workloads) attribute(w *Workload, now time.Time, quiet time.Duration) {
	slices.SortStableFunc(w.Moves, func(a, b *journal.Move) int { return b.Left.Compare(a.Left) })
	pending := lo.Filter(w.Unready, func(pod *cluster.Pod, _ int) bool { return pod.Node == "" })
	slices.SortStableFunc(pending, func(a, b *cluster.Pod) int { return byAge(b, a) })
	bound, ready := w.bound, w.Ready
	for _, move := range w.Moves {
		if !move.HasLeft() {
			continue
		}
		move.Created = move.Created || w.Pods() >= move.Bound
		wantBound, wantReady := ws.owed(w, move, now.Add(-quiet))
		if bound >= wantBound && ready >= wantReady && w.runsAgain(move) {
			move.Back = cmp.Or(move.Back, now)
			continue
		}
		if !move.Back.IsZero() {
			move.Back, move.Gone = time.Time{}, now // a relapse starts the timeout anew
		}
		if ready < wantReady {
			ready++
		}
		if bound >= wantBound {
			continue
		}
		if pod := w.successor(move, pending); pod == nil || pod.Node == "" {
			bound++
			ws.unplaced[move], pending = cmp.Or(pod, ws.PodOf(move)), lo.Without(pending, pod)
		}
	}
}

// runsAgain is false while a member that ran, and so may have voted, has a successor that does not.
func (w *Workload) runsAgain(move *journal.Move) bool {
	return !move.Running || !slices.ContainsFunc(w.Unready, func(pod *cluster.Pod) bool {
		return !pod.Running && !pod.CreationTimestamp.Time.Before(move.Asked.Truncate(time.Second))
	})
}

// successor is the pod that has taken the moved one's name or, where names are not kept, the newest without a node.
func (w *Workload) successor(move *journal.Move, pending []*cluster.Pod) *cluster.Pod {
	namesake, found := lo.Find(w.Members, func(pod *cluster.Pod) bool { return pod.Name == move.Pod && pod.UID != move.UID })
	if found || move.Owner.Kind == "StatefulSet" {
		return namesake
	}
	return lo.FirstOrEmpty(pending)
}

// owed is how many pods with a node, and how many Ready ones, mean that the workload is over a move.
func (ws *Workloads) owed(w *Workload, move *journal.Move, quietSince time.Time) (bound, ready int) {
	if size, known := ws.Wants(w); known {
		// A controller that scales down may keep a sick pod in preference to the successor.
		sick, unplaced := min(move.Sick, len(w.Unready)), min(move.Sick, w.Pods()-w.bound)
		return min(move.Bound, size.Replicas-unplaced), min(move.Ready, size.Replicas-sick)
	}
	// An operator that gives a member up deletes its claim too.
	claim := ws.cluster.Claims[types.NamespacedName{Namespace: move.Workload.Namespace, Name: move.Claim}]
	givenUp := move.Claim != "" && (claim == nil || claim.DeletionTimestamp != nil)
	// Without the size, a scale-down shows in a successor that came and went, or in pods that nobody evicted.
	shrank := ReplacesAtOnce(w.ID) && (move.Created || w.Pods()+lo.CountBy(w.Moves, (*journal.Move).HasLeft) < move.Bound)
	if (givenUp || shrank) && len(w.Unready) == 0 && !move.Gone.IsZero() && !move.Gone.After(quietSince) {
		return 0, 0
	}
	return move.Bound, move.Ready
}

// Over reports whether the workload is back from a move that Follow is no longer given.
func (ws *Workloads) Over(move *journal.Move) bool {
	w := ws.Named(move.Workload)
	w.addController(cluster.Controller(move.Owner))
	bound, ready := ws.owed(w, move, move.Gone)
	return w.bound >= bound && w.Ready >= ready
}

// ReplacesAtOnce reports whether a successor is created as soon as a pod begins to terminate.
func ReplacesAtOnce(w journal.Workload) bool { return w.Kind == "Deployment" || w.Kind == "ReplicaSet" }

// PodOf returns nil once the move's pod is gone.
func (ws *Workloads) PodOf(move *journal.Move) *cluster.Pod {
	node := ws.cluster.Node(move.From)
	if node == nil {
		return nil
	}
	pod, _ := lo.Find(node.Pods, func(pod *cluster.Pod) bool { return pod.UID == move.UID })
	return pod
}

// Successor reports whether the move's successor has yet to get a node. The pod is that successor, or the
// terminating pod that stands for it, or nil in between.
func (ws *Workloads) Successor(move *journal.Move) (pod *cluster.Pod, unplaced bool) {
	pod, unplaced = ws.unplaced[move]
	return pod, unplaced
}

// Unplaced yields each move whose successor has yet to get a node, as Successor answers for it.
func (ws *Workloads) Unplaced() iter.Seq2[*journal.Move, *cluster.Pod] { return maps.All(ws.unplaced) }

// OnItsWay reports whether Successor returns the pod for some move.
func (ws *Workloads) OnItsWay(pod *cluster.Pod) bool {
	return len(ws.unplaced) > 0 && slices.ContainsFunc(ws.Owning(pod).Moves, func(m *journal.Move) bool { return ws.unplaced[m] == pod })
}

// Expect fills in what the pod's workload should get back to after the move.
// A pod that an earlier move left unready is expected to be Ready again.
func (ws *Workloads) Expect(move *journal.Move, pod *cluster.Pod) {
	w := ws.Owning(pod)
	move.Bound, move.Ready, move.Sick = w.bound, w.Ready, len(w.Unready)
	for _, earlier := range w.Moves {
		if _, unplaced := ws.unplaced[earlier]; unplaced {
			move.Bound++
		}
		if earlier.Missing() && earlier.Ready > 0 {
			move.Ready++
			move.Sick = max(move.Sick-1, 0)
		}
	}
	switch {
	case !move.Down.IsZero():
		move.Ready += 1 + lo.CountBy(w.Moves, func(m *journal.Move) bool { return m != move && !m.Down.IsZero() && !m.HasLeft() })
		move.Sick = 0
	case !pod.Ready:
		move.Ready, move.Running = 0, move.Stateful && pod.Running
	}
	// The successor of a pod on a local volume has no node until the old one is gone.
	if placement.LocalVolume(ws.cluster, pod) != nil {
		move.Bound = 0
	}
}

// Add counts a new move among its workload's.
func (ws *Workloads) Add(move *journal.Move) {
	w := ws.Named(move.Workload)
	w.Moves = append(w.Moves, move)
}

// Drop stops watching a move.
func (ws *Workloads) Drop(move *journal.Move) {
	w := ws.Named(move.Workload)
	w.Moves = lo.Without(w.Moves, move)
	delete(ws.unplaced, move)
}
