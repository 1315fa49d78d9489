package recovery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
	"zoneroller/roller/watch"
)

// conclude finds the trips of a step that need no more watching.
func (v *Verdict) conclude(w *fleet.Work) {
	g, p := v.group, v.Steps[w.Instance]
	for _, trip := range w.Drain.Trips {
		var over bool
		switch {
		case !trip.HasLeft(): // an eviction that was journalled but never took effect
			over = !w.Phase.Cordons() && !v.facts.Answers[trip.UID].Pending && (!trip.Standing() || g.Lasted(trip.Asked, g.Lag()))
		case trip.Back.IsZero():
			over = v.concludeMissing(trip, &p)
		default:
			over = v.concludeBack(w, trip, &p)
		}
		if v.recordMoved(w, trip); over {
			p.Over = append(p.Over, trip)
		}
	}
	for _, trip := range p.Over {
		g.Workloads.Drop(trip)
	}
	v.Steps[w.Instance] = p
}

func moved(trip *health.Trip) watch.Moved {
	return watch.Moved{Workload: trip.Workload, Member: trip.Pod, Version: trip.Version, At: trip.Asked}
}

// concludeBack reports whether the successor has been Ready for long enough to be available.
func (v *Verdict) concludeBack(w *fleet.Work, trip *health.Trip, p *Progress) bool {
	trip.BackBy(v.found.BackAt(moved(trip)))
	if long := v.untilAvailable(trip); !v.group.Lasted(trip.Back, long) {
		v.facts.News.Await(reason.Wait{Until: trip.Back.Add(long)})
		return false
	}
	if trip.Ready > 0 && !trip.Superseded && !v.Soaked && w.Goal.BringsRevision() && v.found.Landed(moved(trip)) {
		if p.Tried = true; v.found.InUse() {
			v.Try(w)
		}
	}
	if !trip.Down.IsZero() {
		v.Harmed = lo.Reject(v.Harmed, func(h Harm, _ int) bool { return h.Workload == trip.Workload })
	}
	v.recordDowntime(trip, cmp.Or(trip.Down, trip.Asked), trip.Back)
	return true
}

// untilAvailable asks nothing of a workload that did not stay Ready for so long before, either.
func (v *Verdict) untilAvailable(trip *health.Trip) time.Duration {
	long := v.group.Workloads.MinReady(trip.Workload.Namespace, cluster.Controller(trip.Owner), trip.Stateful, v.group.Settings.Settle)
	if long == 0 || trip.Ready == 0 || v.found.Flaky(moved(trip), long) {
		return 0
	}
	return long
}

// PodsBack waits for a step's trips. While its node exists, it passes over the pods whose successors can have none.
func (v *Verdict) PodsBack(w *fleet.Work) reason.Wait {
	trip, found := lo.Find(w.Drain.Trips, func(t *health.Trip) bool { return t.Bound > 0 || !w.Active() })
	switch {
	case !found:
		return reason.Wait{}
	case trip.Back.IsZero():
		return reason.Recovering.Because("%s has yet to recover from the eviction of pod %s", trip.Workload, trip.Pod).Wait()
	}
	long := v.untilAvailable(trip)
	return reason.Recovering.Because("the successor of pod %s has to be Ready for %s, by its minReadySeconds or ROLLER_SETTLE", trip.Key(), reason.Span(long)).
		Till(trip.Back.Add(long))
}

// concludeMissing reports whether the workload is waited for no longer. That is harm, unless it has an excuse.
func (v *Verdict) concludeMissing(trip *health.Trip, p *Progress) bool {
	g, w := v.group, v.group.Workloads.Named(trip.Workload)
	var cause string
	switch {
	// A pod is not started over for a revision that came just as it was starting.
	case trip.Superseded && v.downOnOutdated(trip, time.Time{}) && g.Lasted(trip.Gone, g.Patience/10):
	case trip.Gone.IsZero():
		return false
	case slices.ContainsFunc(w.Unready, func(pod *cluster.Pod) bool {
		return moved(trip).Precedes(pod) && slices.Contains(v.Watch.Hurt, watch.Hurt{Node: pod.Node, Pod: pod.UID})
	}):
	case v.found.CannotPull(moved(trip)):
		cause = "its image cannot be pulled: " + g.Workloads.Trouble(w)
	case !g.Overdue(trip.Gone):
		return false
	case v.found.Excused(moved(trip)):
		return true
	case v.crowdedOut(w):
	default:
		cause = fmt.Sprintf("not recovered %s after an eviction: %s", reason.Span(g.Patience), g.Workloads.Trouble(w))
	}
	if p.Harmful = true; cause != "" && !trip.Superseded && !v.downOnOutdated(trip, v.facts.Started) {
		v.Watch = v.Watch.Convict(trip.Workload, cause)
	}
	v.noteHarm(trip)
	return true
}

// crowdedOut reports whether all that the workload lacks is room, which others have taken on nodes that would suit it.
func (v *Verdict) crowdedOut(w *health.Workload) bool {
	state := v.group.Cluster
	model := placement.New(state)
	return len(w.Unready) > 0 && lo.EveryBy(w.Unready, func(pod *cluster.Pod) bool {
		return pod.Node == "" && pod.Unjudged == "" && model.Explain(pod) != nil &&
			slices.ContainsFunc(v.newNodes, func(m *fleet.Member) bool {
				return lo.EveryBy(placement.Drivers(state, pod), m.Node.HasDriver) && model.WouldHost(placement.Predict("twin", m.Node, m.Zone, cloud.Template{}), pod)
			})
	})
}

// downOnOutdated reports whether the trip's workload waits on a node that itself has to go, and that joined after that
// time or is of a revision which has been given up.
func (v *Verdict) downOnOutdated(trip *health.Trip, joined time.Time) bool {
	return slices.ContainsFunc(v.group.Workloads.Named(trip.Workload).Unready, func(pod *cluster.Pod) bool {
		m := v.all.fleet.On(pod.Node)
		return m != nil && m.Outdated() && pod.Node != trip.From && (m.Joined().After(joined) || slices.Contains(v.GivenUp, m.Revision))
	})
}

func (v *Verdict) noteHarm(trip *health.Trip) {
	if len(v.Harmed) < maxHarmed && !slices.ContainsFunc(v.Harmed, func(h Harm) bool { return h.Workload == trip.Workload }) {
		v.Harmed = append(v.Harmed, Harm{Workload: trip.Workload, Since: cmp.Or(trip.Down, trip.Asked), Trip: *trip})
	}
}

// noteHurt has the workloads of hurt pods awaited, as those are that have not recovered from a trip.
func (v *Verdict) noteHurt() {
	g := v.group
	down := lo.FilterMap(v.Watch.Hurt, func(h watch.Hurt, _ int) (*cluster.Pod, bool) {
		pod := h.Find(g.Cluster)
		return pod, pod != nil && !pod.Ready && g.Workloads.ID(pod).Kind != ""
	})
	for _, pods := range lo.PartitionBy(down, g.Workloads.ID) {
		v.noteHarm(g.Workloads.Fallen(pods, g.Now))
	}
}

// forgetHealed drops the harm to workloads that are back, by a later trip or by themselves.
func (v *Verdict) forgetHealed() {
	ws := v.group.Workloads
	v.Harmed = lo.Reject(v.Harmed, func(harm Harm, _ int) bool {
		healed := ws.Over(&harm.Trip)
		if healed && len(ws.Named(harm.Workload).Trips) == 0 {
			v.recordDowntime(&harm.Trip, harm.Since, v.found.BackAt(moved(&harm.Trip)))
		}
		return healed
	})
}

func entryOf(event history.Event, trip *health.Trip) history.Entry {
	return history.Entry{Event: event, Node: trip.From, Pod: trip.Pod, Namespace: trip.Workload.Namespace, Workload: trip.Workload.Kind + "/" + trip.Workload.Name}
}

// recordMoved enters each workload in the history once in a roll.
func (v *Verdict) recordMoved(w *fleet.Work, trip *health.Trip) {
	if !trip.Left.Equal(v.group.Now) || trip.Workload.Kind == "" {
		return
	}
	if key := watch.KeyOf(trip.Workload, 0); !slices.Contains(v.Moved, key) {
		v.Moved = append(v.Moved[max(0, len(v.Moved)+1-maxMoved):], key)
		entry := entryOf(history.WorkloadMoved, trip)
		entry.Message = w.Cause()
		v.facts.News.Record(entry)
	}
}

// recordDowntime keeps the longest for the summary, and all for the history.
func (v *Verdict) recordDowntime(trip *health.Trip, since, back time.Time) {
	if trip.Ready == 1 && !trip.Release || trip.Stateful {
		entry := entryOf(lo.Ternary(trip.Ready == 1, history.WorkloadDown, history.MemberShort), trip)
		entry.Since, entry.At = since, back
		v.facts.News.Record(entry)
	}
	if trip.Stateful {
		v.Downtimes = append(v.Downtimes, Downtime{Pod: trip.Key(), Took: back.Sub(since)})
		slices.SortStableFunc(v.Downtimes, func(a, b Downtime) int { return cmp.Compare(b.Took, a.Took) })
		v.Downtimes = lo.Slice(v.Downtimes, 0, maxDowntimes)
	}
}
