package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/old/journal"
)

// step is a journalled step, joined with its instance.
type step struct {
	*journal.Step
	// group loses the instance, and source makes room for its pods.
	group, source *group
	// old is the instance to remove. It is nil when the reading lacks it.
	old *member
}

func (g *group) track(entry *journal.Step) *step {
	s := &step{Step: entry, group: g, source: cmp.Or(g.pass.group(entry.Source), g), old: g.byID[entry.Instance]}
	g.steps = append(g.steps, s)
	if s.old != nil {
		s.old.step = s
	}
	return s
}

func (g *group) untrack(s *step) {
	s.dropMoves(func(*journal.Move) bool { return true })
	g.steps, g.journal.Steps = lo.Without(g.steps, s), lo.Without(g.journal.Steps, s.Step)
	if s.old != nil {
		s.old.step = nil
	}
}

func (m *member) begin(purpose journal.Purpose, format string, args ...any) *step {
	g := m.group
	entry := &journal.Step{Instance: m.ID, Node: m.nodeName(), Zone: m.Zone, Purpose: purpose, Phase: queued, Began: g.now, Mends: m.faulty && m.suspect()}
	if purpose == journal.Transfer {
		entry.Source = g.successor.ID
	}
	g.journal.Steps = append(g.journal.Steps, entry)
	s := g.track(entry)
	s.follow(next(stepStarted, format, args...))
	return s
}

func (s *step) String() string { return label(s.Node, s.Instance) }

// extras are the instances that take its place. That of a return is the instance itself.
func (s *step) extras() []*journal.Extra {
	return s.source.journal.ExtrasWhere(func(e *journal.Extra) bool { return e.For == s.Instance })
}

func (s *step) standsStill() bool {
	return s.Phase != journal.Recovering && (s.old == nil || s.group.frozen())
}

func (g *group) observeSteps() {
	for _, s := range slices.Clone(g.steps) {
		if s.Phase == journal.Recovering {
			continue
		}
		if s.old != nil && s.old.Live() && s.old.node != nil {
			s.Node = s.old.node.Name
			s.CordonSeen = s.CordonSeen || s.Phase.Cordons() && s.old.node.Cordoned()
			s.observeExclusion()
		}
		// A repeat could decrement twice, so a request counts as lost only once a reading must show it.
		if s.old != nil && s.old.Live() && g.shows(s.Asked) {
			s.Asked = time.Time{}
		}
		s.follow(s.observed())
	}
}

// observed lets what has happened to the instance and its node outrank the journal.
func (s *step) observed() outcome {
	g, gone := s.group, s.old == nil || !s.old.Live()
	switch {
	case s.old == nil && s.Purpose == journal.Return && s.Asked.IsZero() && slices.ContainsFunc(s.extras(), g.unseen):
	case gone && !s.Asked.IsZero():
		return act(s.terminated)
	case gone:
		return act(s.vanished)
	case !s.Asked.IsZero():
		// The instance may be terminating already, so nothing about it is undone.
	case s.Purpose == journal.Return && len(s.extras())+len(s.Only) == 0:
		return s.giveUp(fmt.Sprintf("%s needs it after all", g.ID))
	case s.Purpose == journal.Return || s.Purpose == journal.Rebalance || !g.Selected:
		return s.intervention()
	case s.old.purpose == "" && s.Purpose == journal.Replace:
		return s.giveUp(fmt.Sprintf("%s is up to date again", s))
	case s.old.purpose != s.Purpose || s.old.source() != s.source:
		return s.giveUp(fmt.Sprintf("the orders for %s have changed", s))
	default:
		return s.intervention()
	}
	return outcome{}
}

func (s *step) intervention() outcome {
	if node := s.old.node; !s.Phase.Cordons() || node == nil || node.Cordoned() || !s.CordonSeen && !marks.Of(node.Object).Cordon {
		return outcome{}
	}
	return s.uncordon(reason.Intervention.Because("someone uncordoned %s, so its drain is proved and begun again", s).
		Fix("to keep the node, run zoneroller pause %s", text.Quote(s.group.ID)))
}

// uncordon sends the step back to prove its drain again.
func (s *step) uncordon(why reason.Reason) outcome {
	return act(func() outcome {
		s.report(Warning(why))
		return outcome{edge: Transition{Event: uncordoned}}
	})
}

// vanished handles an instance that someone else removed. Its replacement takes its place for good, and the extra
// is now the instance that the group launches to fill the gap, if it does.
func (s *step) vanished() outcome {
	g := s.group
	for _, extra := range s.extras() {
		switch {
		case extra.Instance == "" || extra.State == journal.Faulty || s.Purpose == journal.Return || s.source != g:
		case g.Backfills():
			*extra = journal.Extra{State: journal.Awaited, Zone: extra.Zone, Units: extra.Units, Since: g.now}
		default:
			g.journal.DropExtra(extra)
		}
	}
	if s.old == nil || s.old.State != cloud.Standby {
		g.journal.Retire(s.Instance, s.Node, g.now)
	}
	return s.giveUp(fmt.Sprintf("%s was removed by someone else", s))
}

// giveUp leaves the instance where it is. The cordon is lifted, and the extras become spares.
func (s *step) giveUp(cause string) outcome {
	return act(func() outcome {
		s.releaseExtras()
		s.Abandoned = true
		return next(stepAbandoned, "gave up the step of %s: %s", s, cause)
	})
}

// releaseExtras leaves to a successor the nodes that pods have moved to.
func (s *step) releaseExtras() {
	for _, extra := range s.extras() {
		extra.For = ""
		if m := s.source.byID[extra.Instance]; s.Purpose == journal.Transfer && m != nil && len(m.load().pods) > 0 {
			m.keep()
		}
	}
}

// setBack gives the step up, and keeps its instance out of the queue for a time that grows with each failure.
func (s *step) setBack(setback journal.Setback, first time.Duration) outcome {
	return act(func() outcome {
		wait := s.old.setBack(setback, first)
		s.report(Warning(setback.Reason))
		return s.giveUp("it is tried again within " + reason.Span(wait))
	})
}

func (m *member) setBack(setback journal.Setback, first time.Duration) time.Duration {
	g := m.group
	earlier := g.journal.Setbacks[m.ID].Count
	wait := journal.Backoff(earlier, first, 4*first)
	setback.Count, setback.Until, setback.Resumes = earlier+1, g.now.Add(wait), g.order.Resumes
	g.journal.SetBack(m.ID, setback)
	return wait
}
