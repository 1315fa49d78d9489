package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/roll"
)

// cordonRules are all that a cordon waits for elsewhere in the cluster, in the order in which they are told.
var cordonRules = []struct {
	check func(*Turns, *fleet.Work) reason.Wait
	// always is false for the rules that a node with hurt pods is spared, since nothing that it has broken may hold it up.
	always bool
}{
	{(*Turns).landed, true},
	{(*Turns).revisionHolds, false},
	{(*Turns).inOrder, false},
	{(*Turns).quorumFree, false},
	{(*Turns).zoneFree, false},
	{(*Turns).emptyHostsGone, false},
	{(*Turns).recoveryKeepsUp, false},
	{(*Turns).withinMaxDraining, true},
}

// MayCordon says what the step's cordon waits for.
func (t *Turns) MayCordon(w *fleet.Work) reason.Wait {
	hurt := t.recovery.Suspect(w.Old)
	for _, rule := range cordonRules {
		if !rule.always && hurt {
			continue
		}
		if wait := rule.check(t, w); wait.Holds() {
			return wait
		}
	}
	return reason.Wait{}
}

func queued(format string, args ...any) reason.Wait {
	return reason.Queued.Because(format, args...).Wait()
}

func (t *Turns) landed(*fleet.Work) reason.Wait {
	if t.Pacer.Crowded() {
		return queued("the pods of other nodes have yet to land")
	}
	return reason.Wait{}
}

// revisionHolds waits for what the watch has found, for the canary, and for a workload's own canary.
func (t *Turns) revisionHolds(w *fleet.Work) reason.Wait {
	if w.Goal.Undoes() {
		return reason.Wait{}
	}
	v := t.recovery.Of(w.Group)
	wait := cmp.Or(v.Calm(w), v.Bystander(), v.AwaitsCanary(w.Old, func(other *fleet.Work) bool { return other.Phase != fleet.Launching }))
	// Stateless pods wait on the cordoned node, so that their neighbours can go. A member would hold its zone's turn.
	for _, pod := range w.Old.Load().Pods {
		if !wait.Holds() && t.fleet.Cluster.Stateful(pod) {
			wait = t.recovery.LastStays(pod)
		}
	}
	return wait
}

// inOrder does not wait for a peer without a step, which may be waiting for this step's slot.
func (t *Turns) inOrder(w *fleet.Work) reason.Wait {
	return t.goesAfter(w.Old, func(peer *fleet.Member) bool { return peer.Work != nil && peer.Work.Busy() }).Wait()
}

// quorumFree keeps to one cordoned node per workload, since a cordon alone can set off a switchover.
func (t *Turns) quorumFree(w *fleet.Work) reason.Wait {
	for _, quorum := range w.Old.Load().Quorums {
		if len(quorum.Trips) > 0 {
			return queued("%s has yet to recover from the eviction of pod %s", quorum.ID, quorum.Trips[0].Pod)
		}
		if why := t.fleet.Workloads.AwaitsTurn(quorum); why.Holds() {
			return why.Wait()
		}
		for _, pod := range quorum.Members {
			if peer := t.fleet.On(pod.Node); peer != nil && peer.Work != nil && peer.Work.Phase.Cordons() {
				return queued("%s has a member on %s, which is being drained", quorum.ID, peer)
			}
		}
	}
	return reason.Wait{}
}

// zoneFree drains nodes with zonal volumes in one zone at a time.
func (t *Turns) zoneFree(w *fleet.Work) reason.Wait {
	if !t.Room.Of(w.Old).Zonal() {
		return reason.Wait{}
	}
	if other := t.fleet.Step(func(other *fleet.Work) bool { return other.Zone != w.Zone && t.movesVolumes(other) }); other != nil {
		return queued("volumes are being moved in %s, from %s, and one zone goes at a time", other.Zone, other)
	}
	return reason.Wait{}
}

func (t *Turns) movesVolumes(w *fleet.Work) bool {
	return w.Drain.Any(func(trip *health.Trip) bool {
		if !trip.Zonal || !trip.Standing() || !trip.Back.IsZero() {
			return false
		}
		pod := t.fleet.Workloads.PodOf(trip)
		return pod == nil || !t.fleet.Stuck(pod)
	}) || w.Phase == fleet.Draining && w.Old != nil && t.Room.Of(w.Old).Zonal() && !w.Slow() && t.Decisions[w.Group].Hold.Effect != roll.Freeze
}

// emptyHostsGone launches nothing for a pod that lacks room only while a hard spread counts a kept node as an empty host.
func (t *Turns) emptyHostsGone(w *fleet.Work) reason.Wait {
	return t.spreadsOverKept(w, w.Old.Load().Pods)
}

func (t *Turns) spreadsOverKept(w *fleet.Work, pods []*cluster.Pod) reason.Wait {
	pod, spreads := lo.Find(pods, func(pod *cluster.Pod) bool {
		return slices.ContainsFunc(pod.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == corev1.LabelHostname })
	})
	if !spreads {
		return reason.Wait{}
	}
	kept := t.fleet.Step(func(other *fleet.Work) bool {
		return other.Phase.Cordons() && other.Phase != fleet.Draining && !other.Slow() && !t.Decisions[other.Group].Frozen()
	})
	if kept == nil || t.Room.Of(w.Old).FitsNow() == nil {
		return reason.Wait{}
	}
	return queued("pod %s spreads by host, and %s counts as an empty one until it has gone", pod.Key(), kept)
}

// recoveryKeepsUp frees a slot for the next launch at termination, but for the next drain only at recovery.
// Otherwise a revision on which pods do not start would take the whole group before the first timeout.
func (t *Turns) recoveryKeepsUp(w *fleet.Work) reason.Wait {
	ahead := lo.Filter(w.Group.Steps, func(other *fleet.Work, _ int) bool {
		return other.Phase != fleet.Launching && !other.Goal.Undoes() && !other.Slow()
	})
	if w.Goal.Undoes() || len(ahead) < t.stocks[w.Group].Surge() {
		return reason.Wait{}
	}
	return queued("%s is still %s", ahead[0], ahead[0].Phase)
}

// withinMaxDraining lets through a node that is down already, since its drain takes nothing more away.
func (t *Turns) withinMaxDraining(w *fleet.Work) reason.Wait {
	limit := t.fleet.Settings.MaxDraining
	if limit == 0 || t.down(w.Old) || w.Old.Node != nil && !w.Old.Node.Ready {
		return reason.Wait{}
	}
	var taken []fmt.Stringer
	drains := 0
	for other := range t.fleet.Steps {
		if !other.Slow() && (other.Phase.Cordons() || other.Old != nil && t.down(other.Old)) {
			taken, drains = append(taken, other), drains+lo.Ternary(other.Phase.Cordons(), 1, 0)
		}
	}
	for _, g := range t.fleet.Groups {
		for _, m := range g.Where(func(m *fleet.Member) bool { return m.Work == nil && t.down(m) }) {
			taken = append(taken, m)
		}
	}
	if len(taken) < limit {
		return reason.Wait{}
	}
	wait := queued("ROLLER_MAX_DRAINING is %d, and %s is draining or down", limit, taken[0])
	if len(taken)-drains >= limit { // a drain ends by itself
		wait.Remedy = "repair or uncordon the nodes that are down, or raise the limit"
	}
	return wait
}

func (t *Turns) down(m *fleet.Member) bool {
	return m.Group.Selected && m.State == cloud.InService && m.Node != nil && (!m.Node.Ready || m.Node.Cordoned()) && t.stocks.Extra(m) == nil
}

// MayLaunch counts against the surge the steps that have an extra, and the spares. A step that has begun to borrow
// may go past it, and waits only for empty spares, whose return cannot be waiting for it.
func (t *Turns) MayLaunch(w *fleet.Work) reason.Wait {
	g, stock := w.Group, t.stocks[w.Group]
	if w.Supplier != g || stock.Raises() {
		return reason.Wait{}
	}
	borrowed := stock.Returnable(t.Room.Setbacks[g.ID]) + lo.CountBy(g.Steps, func(other *fleet.Work) bool { return len(t.stocks.For(other)) > 0 && !other.Slow() })
	spent := borrowed >= stock.Surge()
	if len(stock.For(w.Instance)) > 0 {
		spent = g.HasStep(func(other *fleet.Work) bool { return other.Busy() && other.DisturbsNothing() })
	}
	if !spent {
		return reason.Wait{}
	}
	return queued("%s has to return a spare instance before it launches another", g.ID)
}
