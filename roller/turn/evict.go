package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement"
)

// MayEvict says what the eviction of these pods of a cordoned node waits for, beyond their own workloads and budgets.
func (t *Turns) MayEvict(w *fleet.Work, pods []*cluster.Pod) reason.Wait {
	if t.Pacer.Crowded() {
		return reason.Evicting.Because("the pods of %s wait for those of other nodes to land", w).Wait()
	}
	return cmp.Or(t.seesCluster(), t.recovery.Of(w.Group).Calm(w), t.newNodesProtected(w.Group), t.shareOfDrains(w), t.spreadsOverKept(w, pods), t.emptyNodesGone(w, pods))
}

// seesCluster holds what cannot be undone while the proof would be of a cluster that may have changed.
func (t *Turns) seesCluster() reason.Wait {
	if !t.fleet.Cluster.Stale {
		return reason.Wait{}
	}
	return reason.Queued.Because("a watch of the API server has ended, and has yet to be opened again").Wait()
}

// newNodesProtected holds the group's evictions while a successor could land on a new node that a reset would scale in.
// The wait is bounded, so that a group whose calls fail does not stop the others.
func (t *Turns) newNodesProtected(g *fleet.Group) reason.Wait {
	for _, other := range t.fleet.Groups {
		if !other.Backfills() || len(t.stocks[other].Extras) == 0 {
			continue
		}
		for _, m := range other.Members {
			// A plan protects its own group's instances before it evicts.
			if m.Protected || m.Node == nil || m.Node.Cordoned() || other == g && m.State == cloud.InService {
				continue
			}
			if until := m.Joined().Add(g.Lag()); g.Now.Before(until) {
				return reason.Evicting.Because("the new %s is not protected from scale-in yet, and pods could land on it", m).Till(until)
			}
		}
	}
	return reason.Wait{}
}

// shareOfDrains holds the evictions of a node that did not count toward ROLLER_MAX_DRAINING at its cordon, or since.
func (t *Turns) shareOfDrains(w *fleet.Work) reason.Wait {
	limit := t.fleet.Settings.MaxDraining
	if limit == 0 {
		return reason.Wait{}
	}
	draining := lo.Filter(slices.Collect(t.fleet.Steps), func(other *fleet.Work, _ int) bool {
		return other != w && other.Phase == fleet.Draining && other.Old != nil && !other.Old.StuckPod().Holds() &&
			slices.ContainsFunc(other.Old.Load().Pods, func(pod *cluster.Pod) bool {
				trip := other.Drain.Trip(pod.UID)
				return pod.Terminating() || trip != nil && trip.Standing()
			})
	})
	if len(draining) < limit {
		return reason.Wait{}
	}
	return queued("ROLLER_MAX_DRAINING is %d, and %s is draining", limit, draining[0])
}

// emptyNodesGone holds a pod that tolerates the cordon for a while, since the scheduler would favour an emptied node.
func (t *Turns) emptyNodesGone(w *fleet.Work, pods []*cluster.Pod) reason.Wait {
	until := w.Drain.Cordoned.Add(t.fleet.Lag())
	pod, tolerant := lo.Find(pods, func(pod *cluster.Pod) bool { return !pod.Pinned && placement.ToleratesCordon(pod) })
	if !tolerant {
		return reason.Wait{}
	}
	if empty := t.fleet.Step(func(other *fleet.Work) bool {
		soon := t.fleet.Now.Before(until) || other.Asked && !t.fleet.Lasted(other.Since, t.fleet.Lag())
		return soon && other.Phase.Cordons() && other.Old != nil && other.Old.Empty()
	}); empty != nil {
		return reason.Evicting.Because("pod %s tolerates the cordon, and could land on %s, which is about to go", pod.Key(), empty).Till(until)
	}
	return reason.Wait{}
}

// MayTerminate says what the termination of a drained node waits for elsewhere.
func (t *Turns) MayTerminate(w *fleet.Work) reason.Wait {
	return cmp.Or(t.seesCluster(), t.tolerantLanded(w), t.whole(w).Wait())
}

// whole keeps a node that goes without a surge while its group is making up for another.
func (t *Turns) whole(w *fleet.Work) reason.Reason {
	g, stock := w.Group, t.stocks[w.Group]
	if w.Goal.Then != fleet.Refill || w.Mends {
		return reason.Reason{}
	}
	why := reason.Refilling.Because("%s stays until %s has a usable node for each of its instances", w, g.ID)
	if m, lacks := boot.Unready(g); m != nil {
		why.Message += fmt.Sprintf(", and %s %s", m, lacks)
		return why
	}
	return lo.Ternary(g.Backfills() && stock.Ledger.Surplus() < 0, why, reason.Reason{})
}

// tolerantLanded keeps a drained node for a moment while the successor of a pod that tolerates the cordon looks for one.
// It could land there between the last check and the termination.
func (t *Turns) tolerantLanded(w *fleet.Work) reason.Wait {
	ws := t.fleet.Workloads
	for other := range t.fleet.Steps {
		for _, trip := range other.Drain.Trips {
			pod, _ := ws.Successor(trip)
			if trip.InDoubt() {
				pod = ws.PodOf(trip)
			}
			if until := trip.Asked.Add(t.fleet.Lag()); pod != nil && !pod.Pinned && placement.ToleratesCordon(pod) && t.fleet.Now.Before(until) {
				return reason.Queued.Because("the successor of pod %s tolerates the cordon, and could land on %s", trip.Key(), w).Till(until)
			}
		}
	}
	return reason.Wait{}
}
