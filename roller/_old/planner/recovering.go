package planner

import (
	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// watching keeps the drained node until its pods are back, and the revision has done no harm.
func (s *step) watching() outcome {
	if s.Phase == journal.Terminating {
		return outcome{}
	}
	if o := s.successorsPlaced(); o.decided() {
		return o
	}
	if g := s.group; !g.seesPods() && g.soaking() && s.bringsRevision() && s.Tried.IsZero() {
		return act(func() outcome {
			s.beginSoak()
			return outcome{}
		})
	}
	o := outcome{wait: reason.First(s.podsBack, s.calm, s.soaked)}
	if o.wait.Holds() && s.Phase == journal.Detaching {
		o.edge = tell(kept, "%s is kept until its pods have proved to work elsewhere", s)
	}
	return o
}

// podsBack passes over the pods whose successors can have no node while this one exists.
func (s *step) podsBack() reason.Wait {
	move, found := lo.Find(s.Moves, func(m *journal.Move) bool { return m.Bound > 0 || s.Phase == journal.Recovering })
	switch {
	case !found:
		return reason.Wait{}
	case move.Back.IsZero():
		return reason.Recovering.Because("%s has yet to recover from the move of pod %s", move.Workload, move.Pod).Wait()
	}
	long := s.group.untilAvailable(move)
	return reason.Recovering.Because("the successor of pod %s has to be Ready for %s, by its minReadySeconds or ROLLER_SETTLE", move.Key(), reason.Span(long)).
		Till(move.Back.Add(long))
}

// recovering follows what the node was not kept for: the pods of a step that was given up, or that could not start
// beside it. The gates then have their say.
func (s *step) recovering() outcome {
	g := s.group
	if wait := s.podsBack(); wait.Holds() {
		return outcome{wait: wait}
	}
	if s.Abandoned || s.Harmful || s.Purpose == journal.Return || s.Node == "" {
		return outcome{edge: Transition{Event: recovered}}
	}
	if wait := g.gateSince(s.Since); wait.Holds() && g.hold.effect != unwind {
		return outcome{wait: wait}
	}
	return next(recovered, "the workloads of %s have recovered", s)
}
