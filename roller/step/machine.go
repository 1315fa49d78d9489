package step

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/blocker"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
)

type edge struct {
	from []fleet.Phase
	to   fleet.Phase
}

// Cordoned are the phases in which the node is.
var Cordoned = []fleet.Phase{fleet.Draining, fleet.Detaching, fleet.Watching, fleet.Terminating}

// edges are all the ways in which a step changes phase. A test holds the diagram in the docs to them.
var edges = map[news.Event]edge{
	news.StepStarted:   {[]fleet.Phase{fleet.Queued}, fleet.Launching},
	news.Cordoned:      {[]fleet.Phase{fleet.Launching}, fleet.Draining},
	news.Drained:       {[]fleet.Phase{fleet.Launching, fleet.Draining}, fleet.Detaching},
	news.Kept:          {[]fleet.Phase{fleet.Detaching}, fleet.Watching},
	news.Terminating:   {[]fleet.Phase{fleet.Detaching, fleet.Watching}, fleet.Terminating},
	news.TakenBack:     {[]fleet.Phase{fleet.Detaching}, fleet.Recovering},
	news.Replaced:      {[]fleet.Phase{fleet.Terminating}, fleet.Recovering},
	news.SpareReturned: {[]fleet.Phase{fleet.Terminating}, fleet.Recovering},
	news.Recovered:     {[]fleet.Phase{fleet.Recovering}, fleet.Done},
	news.PodArrived:    {[]fleet.Phase{fleet.Detaching, fleet.Watching, fleet.Terminating}, fleet.Draining},
	news.Uncordoned:    {Cordoned, fleet.Launching},
	news.StepAbandoned: {append([]fleet.Phase{fleet.Launching}, Cordoned...), fleet.Recovering},
}

// Outcome is what a step wants of the other parts. It may want nothing.
type Outcome struct {
	// Again means that it could get further in this pass, once that is done.
	Again bool
	Want  *supply.Want
	// Cordons means that its drain begins, and Tries that the revision's soak does.
	Cordons, Tries bool
	Evictions      []eviction.Eviction
	Terminate      bool
	// Ending says how it has let go of its instance, and Failure keeps that out of the queue.
	Ending  supply.Ending
	Failure setback.Failure

	// edge is named by its event. One without a message is not reported.
	edge news.Transition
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

func next(event news.Event, format string, args ...any) Outcome {
	return Outcome{edge: event.Say(format, args...)}
}

func waitFor(why reason.Reason) Outcome { return Outcome{wait: why.Wait()} }

func blockedBy(why reason.Reason) Outcome { return Outcome{wait: why.Wait(), clock: obstacleClock} }

func (o Outcome) decided() bool {
	return o.Again || o.Want != nil || o.edge.Event != "" || o.wait.Holds()
}

// first returns the first that is decided, and asks no later question.
func first(questions ...func() Outcome) Outcome {
	for _, ask := range questions {
		if o := ask(); o.decided() {
			return o
		}
	}
	return Outcome{}
}

// Site is what any change to a step needs.
type Site struct {
	// Work is the step as it was last posted, with its groups and its instance.
	Work   *fleet.Work
	Stocks supply.Stocks
	News   *news.News
}

// Facts are what it takes to go forward.
type Facts struct {
	Site
	Turns *turn.Turns
	// Watched is since when the group has been planned without a gap.
	Watched time.Time
}

// machine changes one step.
type machine struct {
	Step
	work   *fleet.Work
	stocks supply.Stocks
	news   *news.News
	group  *fleet.Group
	// old is the instance to remove. It is nil when the reading lacks it.
	old *fleet.Member
}

func load(s Step, site Site) *machine {
	return &machine{s, site.Work, site.Stocks, site.News, site.Work.Group, site.Work.Old}
}

func (m *machine) String() string { return m.work.String() }

// mover is a machine that can go forward. Each phase has a type of its own around it.
type mover struct {
	*machine
	turns    *turn.Turns
	checks   *blocker.Checks
	room     *room.Room
	verdict  *recovery.Verdict
	decision *roll.Decision
	watched  time.Time
}

func moverOf(s Step, f Facts) mover {
	t, g := f.Turns, f.Work.Group
	return mover{load(s, f.Site), t, t.Checks, t.Room, t.Room.Recovery.Of(g), t.Decisions[g], f.Watched}
}

// Advance makes one decision.
func Advance(s Step, f Facts) (Step, Outcome) {
	m := moverOf(s, f)
	m.Drain = f.Turns.Pacer.LiftSteer(s.Node, s.Drain, m.decision.Hold.Effect == roll.Freeze)
	switch {
	case s.Phase == fleet.Recovering:
		return m.follow(m.recovering())
	case m.old == nil || m.decision.Frozen():
		return m.Step, Outcome{}
	case s.Phase == fleet.Launching:
		return m.follow(launching{m}.decide())
	case s.Phase == fleet.Draining:
		return m.follow(draining{m}.decide())
	}
	return m.follow(ending{m}.decide())
}

// follow enters an outcome in the step.
func (m *machine) follow(o Outcome) (Step, Outcome) {
	now := m.group.Now
	if o.Again = o.decided() && !o.wait.Holds(); o.edge.Event != "" {
		m.enter(o.edge)
	}
	if o.Terminate {
		m.Asked = now
	}
	run := func(which clock, since time.Time) time.Time {
		return lo.Ternary(o.clock == which, cmp.Or(since, now), time.Time{})
	}
	if o.wait.Holds() {
		m.Waits, m.BlockedSince, m.Progress = o.wait.Reason, run(obstacleClock, m.BlockedSince), run(drainClock, m.Progress)
		m.news.Await(o.wait)
	}
	return m.Step, o
}

// enter is the one place where a step changes phase.
func (m *machine) enter(t news.Transition) {
	now, way := m.group.Now, edges[t.Event]
	lo.Assertf(slices.Contains(way.from, m.Phase), "a step that is %s has no edge %s", m.Phase, t.Event)
	if !slices.Contains([]news.Event{news.StepStarted, news.StepAbandoned, news.Uncordoned}, t.Event) {
		t.Ended, t.Took = status.NodeState(m.Phase), now.Sub(m.Since)
	}
	if t.Message != "" {
		m.tell(t)
	}
	m.Phase, m.Since, m.Waits, m.Drain = way.to, now, reason.Reason{}, m.Drain.Unsteered()
	m.BlockedSince, m.Progress, m.Asked = time.Time{}, time.Time{}, time.Time{}
	switch {
	case t.Event == news.Cordoned:
		m.Drain, m.CordonSeen = m.Drain.Begin(now), false
	case !m.Phase.Cordons():
		m.Excluded = time.Time{}
		m.Drain = m.Drain.Without(m.group.Workloads, func(trip *health.Trip) bool { return !trip.Standing() })
	}
}

func (m *machine) tell(t news.Transition) { m.news.Tell(t.About(m.Instance, m.Node, m.Zone)) }

func (m *machine) warn(why reason.Reason) { m.tell(news.Warning(why)) }

// giveUp leaves the instance where it is. The cordon is lifted, and the extras become spares.
func (m *machine) giveUp(cause string) Outcome {
	m.Abandoned = true
	return Outcome{Ending: supply.GivenUp, edge: news.StepAbandoned.Say("gave up the step of %s: %s", m, cause)}
}

// uncordon sends the step back to prove its drain again.
func (m *machine) uncordon(why reason.Reason) Outcome {
	m.warn(why)
	return next(news.Uncordoned, "")
}

// endure waits for an obstacle, which may be none, and gives the step up when it lasts.
func (m *machine) endure(why reason.Reason, long time.Duration) Outcome {
	if why.Holds() && m.group.Lasted(m.BlockedSince, long) {
		return m.giveUp(why.Message)
	}
	return blockedBy(why)
}

// untilItGoes is a setback that in effect only the pod's end, a new revision or an order to resume lifts.
const untilItGoes = 30 * 24 * time.Hour

// setBack gives the step up, and keeps its instance out of the queue for a time that grows with each failure.
func (m mover) setBack(s setback.Setback, first time.Duration) Outcome {
	failure := setback.Failure{Setback: s, First: first}
	m.warn(s.Reason)
	o := m.giveUp("it is tried again within " + reason.Span(m.room.Setbacks[m.group.ID].Lasts(m.Instance, failure)))
	o.Failure = failure
	return o
}

// at is what is known of room for the node's pods.
func (m mover) at() *room.Case { return m.room.Of(m.old) }
