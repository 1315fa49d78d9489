package eviction

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// holdsBack says why a pod, and those that share its volume, cannot go in this pass.
func (p *Pacer) holdsBack(d *Drain, route placement.Route) reason.Wait {
	pod, unit := route.Pod, unitOf(route)
	earlier := d.Trip(pod.UID)
	switch {
	case len(route.After) > 0:
		return reason.Evicting.Because("pod %s follows pod %s, which has to land first", pod.Key(), route.After[0].Key()).Wait()
	case p.facts.Answers[pod.UID].Pending, p.use(pod).busy, earlier == nil && d.Full:
		return evicting(d).Wait()
	case earlier != nil && p.facts.Now.Before(p.retryAt(pod, earlier)):
		return evicting(d).Till(p.retryAt(pod, earlier))
	}
	if wait := p.unproved(d, pod); wait.Holds() && len(unit) == 1 {
		return wait
	}
	for _, pod := range unit {
		if why := p.podHolds(d, pod, unit); why.Holds() {
			return why.Wait()
		}
	}
	return p.steeringBusy(d, route).Wait()
}

// unproved keeps a pod until its peers are available, and the last of its workload until another has lasted elsewhere.
func (p *Pacer) unproved(d *Drain, pod *cluster.Pod) reason.Wait {
	if !pod.Ready || pod.Release != nil || asked(d, pod) {
		return reason.Wait{}
	}
	for _, peer := range p.facts.Workloads.Owning(pod).Members {
		long := p.facts.Workloads.MinReady(peer.Namespace, peer.Controller, true, 0)
		if peer != pod && peer.Ready && !peer.ReadyFor(long, p.facts.Now) && long > 0 {
			return reason.Recovering.Because("pod %s waits until its peer %s has been Ready for its minReadySeconds", pod.Key(), peer.Name).
				Till(peer.SteadySince().Add(long))
		}
	}
	if p.facts.LastStays == nil {
		return reason.Wait{}
	}
	return p.facts.LastStays(pod)
}

// podHolds asks no budget about a release, which takes nothing down.
func (p *Pacer) podHolds(d *Drain, pod *cluster.Pod, unit []*cluster.Pod) reason.Reason {
	switch why := p.releaseHolds(d, p.facts.Workloads.Owning(pod), pod); {
	case why.Holds(), d.releases(pod):
		return why
	case d.Consent.Expendable(pod), pod.Release != nil:
		return p.budgetHolds(d, pod, unit)
	}
	return cmp.Or(p.workloadHolds(d, pod, unit), p.budgetHolds(d, pod, unit))
}

// retryAt spaces out the repeats of an eviction. One that a budget refused is due as soon as the budget allows.
func (p *Pacer) retryAt(pod *cluster.Pod, trip *health.Trip) time.Time {
	pause := min(p.facts.Interval, 5*time.Second)
	if !trip.Standing() && !trip.Denied && p.allowance(pod) > 0 {
		pause /= 10
	}
	return trip.Asked.Add(pause)
}

// workloadHolds keeps a quorum to one member down, and any workload to the loss of one node's pods, and never its last.
func (p *Pacer) workloadHolds(d *Drain, pod *cluster.Pod, unit []*cluster.Pod) reason.Reason {
	w, stateful := p.facts.Workloads.Owning(pod), p.facts.Cluster.Stateful(pod)
	// Pods that share a volume were journalled together, so a repeat need not wait for its fellows.
	others := lo.Reject(w.Trips, func(m *health.Trip, _ int) bool {
		return slices.ContainsFunc(unit, func(p *cluster.Pod) bool { return p.UID == m.UID })
	})
	if d.Trip(pod.UID) == nil {
		for _, trip := range others {
			// A rescue that landed on another bad node must not hold up the next.
			if !pod.Ready && !trip.Down.IsZero() && !trip.Gone.IsZero() {
				continue
			}
			// A refused eviction counts for a quorum, since it may be accepted at any repeat.
			if stateful || pod.Ready && trip.From != pod.Node && p.awaitsCreation(trip) {
				return reason.Evicting.Because("pod %s waits until %s has recovered from the eviction of pod %s", pod.Key(), w.ID, trip.Pod)
			}
		}
	}
	if !stateful && len(unit) == 1 && p.lastReady(w, pod, others) {
		why := reason.Evicting.Because("pod %s is the last Ready pod of %s, and waits for another to start", pod.Key(), w.ID)
		if len(others) == 0 && !p.starting(w) {
			why = why.Fix("repair its other pods, or scale them away")
		}
		return why
	}
	if !stateful && len(unit) == 1 && p.facts.Workloads.LastAvailable(pod, p.facts.Now) {
		return reason.Recovering.Because("pod %s is the last available pod of %s, and waits until another has been Ready for its minReadySeconds", pod.Key(), w.ID)
	}
	return d.Consent.MustStay(pod)
}

// awaitsCreation reports whether it is still unknown that the controller can create a successor for the move.
func (p *Pacer) awaitsCreation(trip *health.Trip) bool {
	pod, unplaced := p.facts.Workloads.Successor(trip)
	return trip.Bound > 0 && (trip.Standing() && !trip.HasLeft() || unplaced && (pod == nil || pod.UID == trip.UID))
}

// lastReady reports whether only this pod serves, while a sibling is on its way or has a node. That wait has no end of its own.
func (p *Pacer) lastReady(w *health.Workload, pod *cluster.Pod, others []*health.Trip) bool {
	leaving := lo.CountBy(others, func(m *health.Trip) bool { return m.Standing() && !m.HasLeft() && m.Ready > 0 })
	if !pod.Ready || w.Ready-leaving > 1 {
		return false
	}
	return slices.ContainsFunc(others, func(m *health.Trip) bool { return m.Standing() && m.Back.IsZero() }) ||
		slices.ContainsFunc(w.Unready, func(sibling *cluster.Pod) bool { return sibling.Node != "" })
}

// starting reports whether a pod of the workload has a node, and has not had its time to become Ready.
func (p *Pacer) starting(w *health.Workload) bool {
	return slices.ContainsFunc(w.Unready, func(pod *cluster.Pod) bool {
		return pod.Node != "" && p.facts.Now.Before(pod.CreationTimestamp.Add(p.facts.ReadyTimeout))
	})
}

// behindOthers reports whether the pod's workload or budget has pods in flight, for which the ready timeout or
// their minReadySeconds runs.
func (p *Pacer) behindOthers(pod *cluster.Pod) bool {
	w := p.facts.Workloads.Owning(pod)
	return p.use(pod).missing || slices.ContainsFunc(w.Trips, (*health.Trip).HasLeft) || w.Ready == 1 && p.starting(w) ||
		p.facts.LastStays != nil && p.facts.LastStays(pod).Holds()
}

// burst bounds each wait of burstEnds.
const burst = time.Second

// burstEnds keeps a burst of evictions apart from that of a pod whose successor takes its name. It returns when
// the pod may go, or zero for now.
//
// A budget lists an evicted pod by name until the disruption controller has seen it go. That controller has one
// worker. If it is kept busy until the successor exists, the name stays listed, and the budget shut, for two minutes.
func (p *Pacer) burstEnds(pod *cluster.Pod) time.Time {
	keepsName := p.keepsName(pod)
	switch {
	case keepsName && p.budgetOf(pod) == nil:
		return time.Time{}
	case !keepsName && p.quiet:
		return p.facts.Now.Add(burst)
	}
	for _, trip := range p.trips {
		clashes := trip.Stateful && trip.Gone.IsZero() && !health.ReplacesAtOnce(trip.Workload)
		if keepsName {
			clashes = !trip.Stateful && trip.Back.IsZero()
		}
		if end := lo.Latest(trip.Asked, trip.Left).Add(burst); clashes && trip.Standing() && p.facts.Now.Before(end) {
			return end
		}
	}
	return time.Time{}
}

func (p *Pacer) keepsName(pod *cluster.Pod) bool {
	return p.facts.Cluster.Stateful(pod) && !health.ReplacesAtOnce(p.facts.Workloads.ID(pod))
}
