package planner

import (
	"slices"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// launching lasts until the node's pods have somewhere to go, and nothing else stands in the way of its cordon.
func (s *step) launching() outcome {
	return firstOutcome(s.stillAllowed, s.provided, s.oldNodeJoined, s.hasTurn, s.hasRoom, s.gatesOpen, s.cordon)
}

func (s *step) stillAllowed() outcome {
	why := s.old.podsBlocker()
	if !why.Holds() && !s.booting().Holds() {
		why = s.old.budgetsBlocker()
	}
	return s.endure(why.Reason, s.group.lag())
}

// endure waits for an obstacle, which may be none, and gives the step up when it lasts.
func (s *step) endure(why reason.Reason, long time.Duration) outcome {
	if why.Holds() && s.group.lasted(s.BlockedSince, long) {
		return s.giveUp(why.Message)
	}
	return blockedBy(why)
}

// provided sees to it that a replacement is usable. A step that shrinks its group launches only for want of room.
func (s *step) provided() outcome {
	if s.Purpose == journal.Transfer {
		return s.roomInSuccessor()
	}
	if len(s.extras()) > 0 || s.Purpose == journal.Return || s.Purpose == journal.Remove {
		return outcome{wait: s.booting()}
	}
	o := s.launch(1)
	if s.outOfReach(o.wait.Reason) {
		return s.giveUp(o.wait.Message)
	}
	return o
}

// outOfReach tells a launch that cannot be had from one that waits its turn.
func (s *step) outOfReach(why reason.Reason) bool {
	return why.Holds() && why.Code != reason.Queued && why.Code != reason.Booting &&
		(why.Code != reason.AtMaximum || !s.source.roomWillFree(s.old))
}

// launch gets the step n more instances: spares where there are any, else new ones.
func (s *step) launch(n int) outcome {
	g := s.source
	zone, why := s.old.launchZone()
	if spare := g.spareIn(zone); spare != nil && g == s.group { // a move has counted on the spares already
		return act(func() outcome { return s.assign(spare) })
	}
	switch {
	case why.Holds():
		return waitFor(why)
	case g.now.Before(s.RetryAt):
		return outcome{wait: reason.Queued.Because("the replacement of %s was lost, and is launched again after a pause", s).Till(s.RetryAt)}
	case !g.raises() && g == s.group && s.surgeSpent():
		return waitFor(reason.Queued.Because("%s has to return a spare instance before it launches another", g.ID))
	}
	extra := journal.Extra{For: s.Instance, Zone: zone, Units: g.weightFor(s.old)}
	wait := reason.First(g.overLimit(s.old, zone, n).Wait, func() reason.Wait { return g.mayBorrow(extra) })
	if wait.Holds() {
		return outcome{wait: wait}
	}
	return act(func() outcome {
		for ; n > 0 && !g.mayBorrow(extra).Holds(); n-- {
			g.borrow(extra)
		}
		return outcome{wait: s.booting()}
	})
}

// surgeSpent counts the steps that have an extra, and the spares. A step that has begun to borrow may go past the
// surge, and waits only for empty spares, whose return cannot be waiting for it.
func (s *step) surgeSpent() bool {
	if len(s.extras()) > 0 {
		return slices.ContainsFunc(s.group.steps, func(other *step) bool {
			return other.Phase != journal.Recovering && other.old != nil && other.disturbsNothing() && !other.slow()
		})
	}
	borrowed := len(s.source.returnableSpares())
	for _, other := range s.group.steps {
		if len(other.extras()) > 0 && !other.slow() {
			borrowed++
		}
	}
	return borrowed >= s.group.surge()
}

// assign judges the spare anew, for what this node's pods rely on.
func (s *step) assign(spare *journal.Extra) outcome {
	m := s.source.byID[spare.Instance]
	spare.For, spare.State, spare.NeededSince = s.Instance, journal.Booting, time.Time{}
	if m.unusable(s.old) == "" {
		spare.State = journal.Usable
	}
	if m.node != nil {
		spare.Since = s.group.now
	}
	s.report(tell(spareAssigned, "the spare %s replaces %s", m, s))
	return outcome{}
}

// booting names an extra of the step that is not usable yet.
func (s *step) booting() reason.Wait {
	g := s.source
	for _, extra := range s.extras() {
		switch m := g.byID[extra.Instance]; {
		case extra.Instance == s.Instance || extra.State == journal.Usable:
		case m != nil:
			return reason.Booting.Because("replacement %s in %s %s", m.ID, m.Zone, m.unusable(s.old)).Wait()
		case extra.State == journal.Awaited && g.Scaling.LaunchFailure != "":
			return launchCode(g.Scaling.LaunchFailureCode).
				Because("%s has not launched the replacement wanted in %s: %s", g.ID, extra.Zone, g.Scaling.LaunchFailure).
				Fix("the group keeps trying, and nothing is evicted meanwhile").Wait()
		default:
			return reason.Booting.Because("a replacement is being launched in %s", extra.Zone).Wait()
		}
	}
	return reason.Wait{}
}

// oldNodeJoined holds back an instance that may be about to join, since pods could land on it undrained.
func (s *step) oldNodeJoined() outcome {
	if g := s.group; s.old.node != nil || !g.settings.Kubernetes || s.Purpose == journal.Return || g.overdue(s.Since) {
		return outcome{}
	}
	return waitFor(reason.Booting.Because("instance %s has no node; it is terminated if none joins within ROLLER_READY_TIMEOUT", s.Instance))
}

// gatesOpen lets a roll be undone, and the pods that it broke be rescued, even while the gates are closed.
func (s *step) gatesOpen() outcome {
	g := s.group
	if g.hold.effect == unwind || s.disturbsNothing() || s.old.suspect() {
		return outcome{}
	}
	if wait := g.outsideWindow(); wait.Holds() && s.Purpose == journal.Return {
		return outcome{wait: wait}
	}
	wait := g.gateSince(time.Time{})
	if wait.Code != reason.GateClosed {
		return outcome{wait: wait}
	}
	// A gate that stays closed should not hold borrowed capacity and the guards with it.
	o := s.endure(wait.Reason, g.settings.ReadyTimeout)
	o.wait = wait
	return o
}

func (s *step) cordon() outcome {
	g := s.group
	if !g.fresh || !s.source.fresh || slices.ContainsFunc(s.extras(), s.source.unseen) {
		return outcome{wait: s.source.readAgain()}
	}
	return act(func() outcome {
		g.journal.LastCordon = g.now
		if s.old.node == nil {
			return next(drained, "%s has no node to drain", s)
		}
		g.pass.placement().Prove(s.drain()) // reserves the room that hasRoom found
		o := next(cordoned, "cordoning %s to move %s", s, reason.Count(len(s.old.load().pods), "pod"))
		o.wait = reason.Evicting.Because("%s is being cordoned", s).Wait()
		return o
	})
}
