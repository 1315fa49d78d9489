package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// A step is queued before it has a phase, and done after its last.
const queued, done journal.Phase = "queued", "done"

type edge struct {
	from []journal.Phase
	to   journal.Phase
}

var cordonedPhases = []journal.Phase{journal.Draining, journal.Detaching, journal.Watching, journal.Terminating}

// edges are all the ways in which a step changes phase. A test holds the diagram in the docs to them.
var edges = map[Event]edge{
	stepStarted:   {[]journal.Phase{queued}, journal.Launching},
	cordoned:      {[]journal.Phase{journal.Launching}, journal.Draining},
	drained:       {[]journal.Phase{journal.Launching, journal.Draining}, journal.Detaching},
	kept:          {[]journal.Phase{journal.Detaching}, journal.Watching},
	terminating:   {[]journal.Phase{journal.Detaching, journal.Watching}, journal.Terminating},
	takenBack:     {[]journal.Phase{journal.Detaching}, journal.Recovering},
	Replaced:      {[]journal.Phase{journal.Terminating}, journal.Recovering},
	spareReturned: {[]journal.Phase{journal.Terminating}, journal.Recovering},
	recovered:     {[]journal.Phase{journal.Recovering}, done},
	podArrived:    {[]journal.Phase{journal.Detaching, journal.Watching, journal.Terminating}, journal.Draining},
	uncordoned:    {cordonedPhases, journal.Launching},
	stepAbandoned: {append([]journal.Phase{journal.Launching}, cordonedPhases...), journal.Recovering},
}

// outcome is what a phase decides: an action, an edge, or a wait. The zero value has the step decide again.
type outcome struct {
	// action changes the journal or the plan, and says what follows from that.
	action func() outcome
	// edge is named by its event. One without a message is not reported.
	edge Transition
	wait reason.Wait
	// clock runs for as long as the step's waits name it.
	clock clock
}

type clock int

const (
	// obstacleClock is Step.BlockedSince, and drainClock is Step.Progress.
	obstacleClock clock = iota + 1
	drainClock
)

func act(action func() outcome) outcome { return outcome{action: action} }

func next(event Event, format string, args ...any) outcome {
	return outcome{edge: tell(event, format, args...)}
}

func waitFor(why reason.Reason) outcome { return outcome{wait: why.Wait()} }

func blockedBy(why reason.Reason) outcome { return outcome{wait: why.Wait(), clock: obstacleClock} }

func (o outcome) decided() bool { return o.action != nil || o.edge.Event != "" || o.wait.Holds() }

// firstOutcome returns the first that is decided, and asks no later question.
func firstOutcome(questions ...func() outcome) outcome {
	for _, ask := range questions {
		if o := ask(); o.decided() {
			return o
		}
	}
	return outcome{}
}

// decide changes nothing.
func (s *step) decide() outcome {
	switch s.Phase {
	case journal.Launching:
		return s.launching()
	case journal.Draining:
		return s.draining()
	case journal.Detaching, journal.Watching, journal.Terminating:
		return s.terminating()
	case journal.Recovering:
		return s.recovering()
	}
	panic("the journal has let through the phase " + s.Phase)
}

// advance takes the step as far as it can go within these phases.
func (s *step) advance(phases ...journal.Phase) {
	for slices.Contains(phases, s.Phase) && !s.standsStill() {
		if waits := s.follow(s.decide()); waits {
			return
		}
	}
}

// follow carries an outcome out, and reports whether the step now waits.
func (s *step) follow(o outcome) (waits bool) {
	for o.action != nil {
		o = o.action()
	}
	if o.edge.Event != "" {
		s.enter(o.edge)
	}
	if !o.wait.Holds() {
		return false
	}
	run := func(which clock, since time.Time) time.Time {
		if o.clock != which {
			return time.Time{}
		}
		return cmp.Or(since, s.group.now)
	}
	s.Waits, s.BlockedSince, s.Progress = o.wait.Reason, run(obstacleClock, s.BlockedSince), run(drainClock, s.Progress)
	s.group.await(o.wait)
	return true
}

// enter is the one place where a step changes phase.
func (s *step) enter(t Transition) {
	g, way := s.group, edges[t.Event]
	lo.Assertf(slices.Contains(way.from, s.Phase), "a step that is %s has no edge %s", s.Phase, t.Event)
	if t.Message != "" {
		if s.Phase != queued && t.Event != stepAbandoned && t.Event != uncordoned && t.Event != podArrived {
			t.Ended, t.Took = s.Phase, g.now.Sub(s.Since)
		}
		s.report(t)
	}
	s.Phase, s.Since, s.Waits = way.to, g.now, reason.Reason{}
	s.BlockedSince, s.Progress, s.Asked, s.Steer = time.Time{}, time.Time{}, time.Time{}, nil
	switch {
	case t.Event == cordoned:
		s.Cordoned, s.CordonSeen, s.Returns, s.Released = g.now, false, nil, nil
	case s.Phase == done:
		g.untrack(s)
	case !s.Phase.Cordons():
		s.Excluded = time.Time{}
		s.dropMoves(func(move *journal.Move) bool { return !move.Standing() })
	}
}

// Stateful pods have the first word, because their evictions may need the others to hold still.
func (g *group) advanceCordoned() {
	stateful, others := lo.FilterReject(g.steps, func(s *step, _ int) bool { return s.old != nil && len(s.old.load().quorums) > 0 })
	for _, s := range slices.Concat(stateful, others) {
		g.pass.pacer.ReleaseSteer(s.Step, g.hold.effect == freeze)
		s.advance(cordonedPhases...)
	}
}

func (g *group) advanceRecovering() {
	for _, s := range slices.Clone(g.steps) {
		s.advance(journal.Recovering)
	}
}

// A node that is cordoned here is drained once the cluster shows the cordon.
func (g *group) advanceLaunching() {
	for _, s := range slices.Clone(g.steps) {
		if s.Phase == journal.Launching {
			s.advance(journal.Launching, journal.Detaching, journal.Terminating, journal.Recovering)
		}
	}
}
