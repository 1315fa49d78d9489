package turn

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
)

// lookAhead is how many nodes at the head of the queue are examined in full, whether or not they can start.
const lookAhead = 8

// Queue holds one group's outdated instances that have no step.
type Queue struct {
	// Members are in their order.
	Members []*fleet.Member
	// Waiting says why the queue stands although nothing holds the group.
	Waiting reason.Reason
	// AboutToStart is set when a step will start shortly, so that the guards stay up in between.
	AboutToStart bool
	// Behind says what a node waits for, where that is not merely the surge.
	Behind map[*fleet.Member]reason.Reason

	turns    *Turns
	group    *fleet.Group
	stock    *supply.Stock
	verdict  *recovery.Verdict
	decision *roll.Decision
	// briefly is set while the queue stands for a moment only. What each node is behind holds through that.
	briefly bool
}

func (q *Queue) setbacks() setback.State { return q.turns.Room.Setbacks[q.group.ID] }

// Ready returns the nodes that are not known to be blocked.
func (q *Queue) Ready() []*fleet.Member {
	return lo.Reject(q.Members, func(m *fleet.Member, _ int) bool { return q.turns.Checks.Blocked(m) })
}

// GoesOn reports whether a node will start once there is a slot.
func (q *Queue) GoesOn() bool {
	return !q.decision.Hold.Holds() && !q.Waiting.Holds() && len(q.Ready()) > 0
}

// AllBlocked returns a blocker when no outdated node is without one: the first that will not pass by itself, if any.
func (q *Queue) AllBlocked() reason.Reason {
	checks := q.turns.Checks
	if q.decision.Hold.Holds() || len(q.Members) == 0 || len(q.Members) < q.stock.Outdated() || !lo.EveryBy(q.Members, checks.Blocked) {
		return reason.Reason{}
	}
	passes := func(m *fleet.Member) bool { return checks.Found(m).Code == reason.OwnerHold }
	return checks.Found(slices.MinFunc(q.Members, func(a, b *fleet.Member) int { return cmp.Or(fleet.Compare(passes(a), passes(b)), Steady(a, b)) })).Reason
}

// freeSlots is how many more steps may launch.
func (q *Queue) freeSlots() int {
	free := lo.Ternary(q.turns.proved(q.group), q.stock.Surge(), 1) - lo.CountBy(q.group.Steps, (*fleet.Work).Busy)
	if !q.stock.Raises() {
		free -= q.stock.Returnable(q.setbacks())
	}
	return free
}

// Start hands over the nodes that are next, as far as the surge allows. begin has to post the step before it returns.
// guarded says that the group's guards are up.
func (q *Queue) Start(guarded bool, n *news.News, begin func(*fleet.Member)) {
	g := q.group
	q.prune()
	if !q.lookAhead(n) || q.decision.Hold.Holds() {
		q.startWhere(begin, func(m *fleet.Member) bool { return q.mendsDespiteAbort(m) && !g.BackingOff() && q.freeSlots() > 0 })
		return
	}
	switch wait := q.waits(); {
	case !n.Await(wait):
	case wait.Code == reason.Queued:
		q.AboutToStart, q.briefly = guarded, true
	default:
		q.Waiting = wait.Reason
		return
	}
	mayLaunch := !q.stock.Raises() || !q.stock.Returning(q.setbacks())
	if slices.ContainsFunc(q.Members, func(m *fleet.Member) bool { return !m.Goal.By.IsZero() }) {
		q.startAmong(begin, mayLaunch, func(m *fleet.Member) bool { return m.Goal.Pressed || q.turns.recovery.Suspect(m) })
		q.startAmong(begin, mayLaunch, func(m *fleet.Member) bool { return !m.Goal.By.IsZero() })
	}
	q.startAmong(begin, mayLaunch, func(*fleet.Member) bool { return true })
	q.AboutToStart = q.AboutToStart || q.stock.Returning(q.setbacks())
}

// lookAhead examines the head of the queue, and reports whether any node could go.
func (q *Queue) lookAhead(n *news.News) bool {
	t, stall, passed := q.turns, q.group.Settings.StallTimeout, 0
	for _, m := range q.Members {
		if (passed < lookAhead || q.group.Thorough) && !t.Checks.Examine(m).Holds() {
			passed++
		}
		found := t.Checks.Found(m)
		if !found.Holds() || q.decision.Hold.Holds() {
			continue
		}
		if found.Code == reason.OwnerHold {
			_, held := m.Held(m.Load().Pods)
			n.Await(held)
		}
		// A zone's backoff may be too short to be worth lifting the guards for.
		stock := t.stocks[m.Supplier()]
		if short := stock.Shortages[m.Zone]; stock.Shortage(m.Zone) == found.Reason && supply.Pause(short.Count-1, stall) <= stall/4 {
			q.AboutToStart = n.Await(found.Till(short.Until))
		}
	}
	return passed > 0
}

// waits holds the whole queue for a failed call, what the watch has found, the soak or the gates.
func (q *Queue) waits() reason.Wait {
	g, v, ready := q.group, q.verdict, q.Ready()
	switch back, soak := q.goingBack(), v.Soak(); {
	case g.BackingOff():
		return reason.Queued.Because("a call has failed").Till(g.Failure.RetryAt)
	case back.Holds():
		return back.Wait()
	case q.Refilling().Holds():
		return q.Refilling().Wait()
	case slices.ContainsFunc(ready, q.turns.recovery.Suspect):
		return reason.Wait{}
	case v.Relapse().Holds():
		return v.Relapse()
	case v.Bystander().Holds():
		return v.Bystander()
	case soak.Holds() && v.Soaking() && lo.EveryBy(ready, (*fleet.Member).Proves):
		return soak
	}
	return q.turns.Gates(time.Time{})
}

// goingBack holds the queue, whose steps would take the good nodes that hurt pods are about to return to.
func (q *Queue) goingBack() reason.Reason {
	t := q.turns
	m, found := lo.Find(q.group.Members, func(m *fleet.Member) bool {
		if m.Work != nil {
			// One that waits for other nodes to be repaired may be waiting for the queue.
			return m.Work.Goal.Then == fleet.Stay && m.Work.Busy() && (m.Work.Phase.Cordons() || m.Work.Waits.Remedy == "")
		}
		return t.recovery.Bad(m) && q.stock.Extra(m.ID) != nil && t.recovery.Suspect(m) && !t.Checks.Setback(m).Holds()
	})
	if !found {
		return reason.Reason{}
	}
	return reason.Recovering.Because("the hurt pods of %s go back first", m)
}

// mendsDespiteAbort reports whether the node is replaced although the roll is aborted: an abort undoes what a roll
// has done, and only a newer revision can undo the harm to its pods.
func (q *Queue) mendsDespiteAbort(m *fleet.Member) bool {
	r := q.turns.recovery
	return q.decision.OnlyAborted && m.Goal.Rolls() && r.Bad(m) && r.Suspect(m) && !q.decision.Unapproved(m).Holds() && q.group.Policy.Windows.Open(q.group.Now)
}

// startAmong takes first a canary, then the nodes that have a spare, and last those that would hold their slot idle.
func (q *Queue) startAmong(begin func(*fleet.Member), mayLaunch bool, among func(*fleet.Member) bool) {
	launch := func(wanted func(*fleet.Member) bool) {
		if mayLaunch && q.freeSlots() > 0 {
			q.startWhere(begin, func(m *fleet.Member) bool { return among(m) && q.freeSlots() > 0 && wanted(m) })
		}
	}
	if !q.verdict.Soaked {
		launch(func(m *fleet.Member) bool { return q.turns.recovery.Suspect(m) || q.ailing(m) || q.makesGoodCanary(m) })
	}
	// A spare that a drain made free would send the next raise to its zone again.
	if q.stock.Has((*supply.Extra).Spare) && !q.seeking() {
		q.startWhere(begin, func(m *fleet.Member) bool { return among(m) && m.Goal.Replaces() && q.stock.SpareIn(m.Zone) != nil })
	}
	scarce := sync.OnceValue(q.turnsAreScarce)
	launch(func(m *fleet.Member) bool { return !q.contends(m, scarce) })
	launch(func(*fleet.Member) bool { return true })
}

// makesGoodCanary reports whether the node would try the revision with stateless pods alone, and no other step does.
func (q *Queue) makesGoodCanary(m *fleet.Member) bool {
	return len(m.Load().Quorums) == 0 && !m.Load().Immovable && q.setbacks()[m.ID].Count == 0 && m.Proves() && !q.group.HasStep(recovery.IsCanary)
}

// seeking reports whether a step is raising desired capacity until an instance lands in its zone.
func (q *Queue) seeking() bool {
	return q.stock.Raises() && slices.ContainsFunc(q.group.Served(), func(w *fleet.Work) bool {
		extras := q.stock.For(w.Instance)
		return w.Phase == fleet.Launching && (len(extras) == 0 || slices.ContainsFunc(extras, supply.Is(supply.Awaited)))
	})
}

func (q *Queue) startWhere(begin func(*fleet.Member), wanted func(*fleet.Member) bool) {
	t := q.turns
	for _, m := range q.Members {
		if t.Checks.Blocked(m) || len(q.group.Steps) >= 2*fleet.MaxSurge || !wanted(m) || t.Checks.Examine(m).Holds() {
			continue
		}
		behind := t.goesAfter(m, func(peer *fleet.Member) bool { return peer.Work == nil })
		if q.verdict.Soaking() {
			behind = cmp.Or(behind, q.verdict.AwaitsCanary(m, func(*fleet.Work) bool { return true }).Reason)
		}
		switch q.Behind[m] = behind; {
		case behind.Holds():
		case q.briefly:
			return
		case q.mustWaitForRoom(m):
			q.AboutToStart = true
		default:
			begin(m)
		}
	}
	q.prune()
}

func (q *Queue) prune() {
	q.Members = slices.DeleteFunc(q.Members, func(m *fleet.Member) bool { return m.Work != nil })
}

// mustWaitForRoom reports whether the steps ahead hold what the group's limits leave.
func (q *Queue) mustWaitForRoom(m *fleet.Member) bool {
	switch {
	case m.Goal.Shrinks():
		return q.turns.Checks.AtMinimum(m).Holds()
	case m.Goal.Then == fleet.Refill: // one at a time, however slow, and only from a group that is whole
		return q.group.HasStep((*fleet.Work).Active) || q.Refilling().Holds() || q.group.Backfills() && q.stock.Ledger.Surplus() < 0
	}
	c := q.turns.Room.Of(m)
	zone, _ := c.LaunchZone()
	return q.stock.SpareIn(zone) == nil && limit.Over(q.stock, c.Want(zone, 1)).Holds()
}

// turnsAreScarce reports whether the nodes with zonal volumes, at one zone in each round of boots, would take half as long
// again as the queue.
func (q *Queue) turnsAreScarce() bool {
	zonal := 0
	for _, other := range q.turns.queues {
		zonal += lo.CountBy(other.Ready(), func(m *fleet.Member) bool { return q.turns.Room.Of(m).Zonal() })
	}
	return zonal > 3*len(q.Members)/2
}

// contends reports whether the node would wait for the steps in flight. Where turns are scarce, it may boot beside
// another group's zone, or the turn would lie unused for a while each time that it passed between groups.
func (q *Queue) contends(m *fleet.Member, scarce func() bool) bool {
	if len(m.Load().Quorums) == 0 {
		return false
	}
	var first *fleet.Work
	r := q.turns.Room
	return q.turns.fleet.Step(func(w *fleet.Work) bool {
		if w.Old == nil || !w.Active() || !lo.Some(w.Old.Load().Quorums, m.Load().Quorums) && (w.Zone == m.Zone || !r.Of(w.Old).Zonal() || !r.Of(m).Zonal()) {
			return false
		}
		first = cmp.Or(first, w)
		return w.Group == m.Group || w.Zone != first.Zone || w.Phase == fleet.Launching && !scarce()
	}) != nil
}

// Refilling waits for the node that takes the place of one which went without a surge.
func (q *Queue) Refilling() reason.Reason {
	s := q.stock
	g, extra := s.Group, s.Find(func(e *supply.Extra) bool { return e.Refills != nil })
	if extra == nil {
		return reason.Reason{}
	}
	coming := cmp.Or(s.Shortage(extra.Zone), s.Coming(extra, nil))
	why := reason.Refilling.Because("no other node of %s goes until instance %s is made up for: %s", g.ID, extra.Refills.Instance, coming.Message)
	if why.Remedy = coming.Remedy; why.Remedy == "" && g.Overdue(extra.Since) {
		why.Remedy = "nothing has come within ROLLER_READY_TIMEOUT, so see whether " + string(g.ID) + " can launch"
	}
	return why
}
