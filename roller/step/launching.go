package step

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/news"
	"zoneroller/roller/placement"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
)

// launching lasts until the node's pods have somewhere to go, and nothing else stands in the way of its cordon.
type launching struct{ mover }

func (m launching) decide() Outcome {
	return first(m.stillAllowed, m.provided, m.oldNodeJoined, m.hasTurn, m.hasRoom, m.gatesOpen, m.cordon)
}

// Provide gets a new step its replacement, before the next node is chosen.
func Provide(s Step, f Facts) (Step, Outcome) {
	m := launching{moverOf(s, f)}
	if !s.Goal.Replaces() || len(m.stocks.For(m.work)) > 0 {
		return s, Outcome{}
	}
	return m.follow(m.provided())
}

func (m launching) stillAllowed() Outcome {
	why := m.checks.Pods(m.old)
	if !why.Holds() && !m.booting().Holds() {
		why = m.checks.Budgets(m.old)
	}
	return m.endure(why.Reason, m.group.Lag())
}

// provided sees to it that a replacement is usable. A move launches only for want of room, and one instance a pass.
// If none can be had, it may yet find room when its turn comes.
func (m launching) provided() Outcome {
	at, extras := m.at(), len(m.stocks.For(m.work))
	switch {
	case m.Goal.Moves():
		if len(at.Foreseen) > 0 && extras < room.MaxReplacements && !at.Backlog(at.Foreseen[0]).Holds() {
			if o := m.launch(1); !m.outOfReach(o) {
				return o
			}
		}
		return Outcome{wait: cmp.Or(m.booting(), at.AwaitsPending())}
	case extras > 0 || !m.Goal.Launches():
		return Outcome{wait: m.booting()}
	}
	o := m.launch(1)
	if m.outOfReach(o) {
		return m.giveUp(o.wait.Message)
	}
	return o
}

// oldNodeJoined holds back an instance that may be about to join, since pods could land on it undrained.
func (m launching) oldNodeJoined() Outcome {
	if m.old.Node != nil || !m.group.Settings.Kubernetes || m.Goal.Undoes() || m.group.Overdue(m.Since) {
		return Outcome{}
	}
	return waitFor(reason.Booting.Because("instance %s has no node; it is terminated if none joins within ROLLER_READY_TIMEOUT", m.Instance))
}

func (m launching) hasTurn() Outcome {
	switch {
	case m.work.DisturbsNothing():
		return Outcome{}
	case m.group.Now.Before(m.RetryAt):
		return Outcome{wait: reason.Queued.Because("the drain of %s is tried again after a pause", m).Till(m.RetryAt)}
	}
	return Outcome{wait: m.turns.MayCordon(m.work)}
}

// hasRoom decides nothing when every pod has a destination, and otherwise sets about making one.
func (m launching) hasRoom() Outcome {
	if m.old.Node == nil {
		return Outcome{}
	}
	d := m.at().Rest()
	switch proof, refusal := m.room.Model().Try(d); {
	case refusal != nil:
		return m.lacksRoom(d, refusal)
	case m.Goal.Moves() && m.at().Anchor().Holds():
		return m.keepZone()
	case proof.UsesLastResort && likeness.Smaller(m.stocks.Replacements(m.work), m.old):
		// Pods that a smaller replacement cannot hold would only be moved twice.
		d.Rank = m.room.Excluding((*fleet.Member).Outdated)
		if o := m.addCapacity(d); !m.outOfReach(o) {
			return o
		}
	}
	return Outcome{}
}

func (m launching) lacksRoom(d placement.Drain, refusal *placement.Refusal) Outcome {
	g, extras, o := m.group, m.stocks.For(m.work), m.makeRoom(d, refusal)
	// Labels and devices can reach a node well after it is Ready.
	young := o.wait.Code == reason.NoDestination && slices.ContainsFunc(extras, func(e *supply.Extra) bool {
		return e.Instance != m.Instance && !g.Lasted(e.Since, g.Settings.ReadyTimeout)
	})
	if o.clock != obstacleClock || o.wait.Code == reason.Booting || young || !g.Lasted(m.BlockedSince, g.Lag()) {
		return o
	}
	// A setback would hold a node longer than the queue does, which looks for room again in each pass.
	// A step that has launched takes one all the same, since the return of its spares would let it start again.
	queueHolds := (!m.Goal.Launches() || m.Goal.Moves() && o.wait.Code == reason.AtMaximum) && len(extras) == 0
	if m.Goal.Undoes() || queueHolds && m.at().Blocker().Holds() {
		return m.giveUp(o.wait.Message)
	}
	if why := likeness.MissingLabel(refusal.Pod, m.old, lo.FirstOrEmpty(m.stocks.Replacements(m.work))); why.Holds() {
		return m.setBack(setback.Setback{Reason: why, Pod: refusal.Pod.UID}, untilItGoes)
	}
	return m.setBack(setback.Setback{Reason: o.wait.Reason}, g.Settings.StallTimeout)
}

// keepZone holds a move's cordon until the receiver has a node in the zone, or gives the step up if none is coming.
func (m launching) keepZone() Outcome {
	switch g, why := m.group, m.at().Anchor(); {
	case room.CountsToBe(m.stocks[m.work.Supplier])[m.Zone] > 0 && !g.Overdue(m.BlockedSince):
		return blockedBy(reason.Booting.Because("%s, and the node of %s there is not Ready", why.Message, m.work.Supplier.ID))
	case !g.Lasted(m.BlockedSince, g.Lag()):
		return blockedBy(why)
	default:
		return m.setBack(setback.Setback{Reason: why}, g.Settings.StallTimeout)
	}
}

// gatesOpen lets a roll be undone, and the pods that it broke be rescued, even while the gates are closed.
func (m launching) gatesOpen() Outcome {
	if m.decision.Hold.Effect == roll.Unwind || m.work.DisturbsNothing() || m.room.Recovery.Suspect(m.old) {
		return Outcome{}
	}
	if wait := m.decision.Window; wait.Holds() && m.Goal.Undoes() && m.group.Goals.Pressed.IsZero() {
		return Outcome{wait: wait}
	}
	wait := m.turns.Gates(time.Time{})
	if wait.Code != reason.GateClosed {
		return Outcome{wait: wait}
	}
	// A gate that stays closed should not hold borrowed capacity and the guards with it.
	o := m.endure(wait.Reason, m.group.Settings.ReadyTimeout)
	o.wait = wait
	return o
}

func (m launching) cordon() Outcome {
	supplier := m.work.Supplier
	if !m.group.Fresh || !supplier.Fresh || slices.ContainsFunc(m.stocks.For(m.work), m.stocks[supplier].Unseen) {
		return Outcome{wait: supplier.ReadAgain()}
	}
	if m.old.Node == nil {
		return Outcome{Cordons: true, edge: news.Drained.Say("%s has no node to drain", m)}
	}
	m.room.Model().Prove(m.at().Rest()) // reserves the room that hasRoom found
	return Outcome{Cordons: true, edge: news.Cordoned.Say("cordoning %s to move %s", m, reason.Count(len(m.old.Load().Pods), "pod")), wait: m.beingCordoned()}
}

func (m mover) beingCordoned() reason.Wait {
	return reason.Evicting.Because("%s is being cordoned", m).Wait()
}
