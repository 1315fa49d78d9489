package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/journal"
)

// These bound the journal.
const (
	maxMoves     = 1000
	maxDowntimes = 100
	maxHarmed    = 100
)

// followMoves notes which evicted pods have left and which workloads are back, and halts for one that is not.
func (p *pass) followMoves() {
	in := p.snapshot
	var moves []*journal.Move
	for _, s := range p.steps() {
		s.takeAnswers()
		moves = append(moves, s.Moves...)
	}
	p.workloads.Follow(moves, in.Now, min(in.Settings.StallTimeout, time.Minute))
	p.each(func(g *group) {
		for _, s := range g.steps {
			s.concludeMoves()
		}
		g.forgetHealed()
	})
	for _, g := range p.groups {
		for _, harm := range lo.FromPtr(g.journal.Roll).Harmed {
			p.workloads.NoteHarm(harm.Workload)
		}
	}
	p.pacer = eviction.NewPacer(eviction.Facts{
		Now: in.Now, Interval: in.Settings.Interval, ReadyTimeout: in.Settings.ReadyTimeout, DrainTimeout: in.Settings.DrainTimeout,
		Cluster: in.Cluster, Workloads: p.workloads, Answers: in.Answers, Model: p.placement, MayTaint: p.mayMark,
		Steps: lo.Map(p.steps(), func(s *step, _ int) *journal.Step { return s.Step }),
	})
}

func (s *step) dropMoves(which func(*journal.Move) bool) {
	var dropped []*journal.Move
	dropped, s.Moves = lo.FilterReject(s.Moves, func(move *journal.Move, _ int) bool { return which(move) })
	for _, move := range dropped {
		s.group.pass.workloads.Drop(move)
	}
}

// concludeMoves drops the moves that need no more watching.
func (s *step) concludeMoves() {
	g, halts := s.group, false
	s.dropMoves(func(move *journal.Move) bool {
		switch {
		case !move.HasLeft():
			// An eviction that was journalled but never took effect.
			return !s.Phase.Cordons() && !g.pass.snapshot.Answers[move.UID].Pending && (!move.Standing() || g.lasted(move.Asked, g.lag()))
		case !move.Back.IsZero():
			if move.Stateful && !g.lasted(move.Back, g.settings.Settle) || s.soaks() {
				return false
			}
			g.recordDowntime(move)
			return true
		case !g.overdue(move.Gone) && (!move.Superseded || !g.downOnOutdated(move, time.Time{})):
			return false
		}
		s.Harmful, halts = true, halts || !move.Superseded && !g.downOnOutdated(move, g.journal.Roll.Started)
		g.noteHarm(move)
		return true
	})
	if halts {
		g.haltForHarm()
	}
}

// downOnOutdated reports whether the move's workload waits on a node that itself has to go, and joined after that time.
// One that has joined during the roll is of a revision that has been given up.
func (g *group) downOnOutdated(move *journal.Move, joined time.Time) bool {
	return slices.ContainsFunc(g.pass.workloads.Named(move.Workload).Unready, func(pod *cluster.Pod) bool {
		m := g.pass.members[pod.Node]
		return m != nil && m.outdated != "" && pod.Node != move.From && m.node.Object.CreationTimestamp.After(joined)
	})
}

func (g *group) noteHarm(move *journal.Move) {
	roll := g.journal.Roll
	known := slices.ContainsFunc(roll.Harmed, func(h journal.Harm) bool { return h.Workload == move.Workload })
	if !known && len(roll.Harmed) < maxHarmed {
		roll.Harmed = append(roll.Harmed, journal.Harm{Workload: move.Workload, Since: cmp.Or(move.Down, move.Asked), Move: *move})
	}
}

// forgetHealed drops the harm to workloads that are back, by a later move or by themselves.
func (g *group) forgetHealed() {
	if roll := g.journal.Roll; roll != nil {
		roll.Harmed = lo.Reject(roll.Harmed, func(harm journal.Harm, _ int) bool {
			healed := g.pass.workloads.Over(&harm.Move)
			if w := g.pass.workloads.Named(harm.Workload); healed && len(w.Moves) == 0 {
				harm.Move.Down, harm.Move.Back = harm.Since, g.now
				g.recordDowntime(&harm.Move)
			}
			return healed
		})
	}
}

// recordDowntime keeps the longest for the summary, and all for the history.
func (g *group) recordDowntime(move *journal.Move) {
	roll, since := g.journal.Roll, cmp.Or(move.Down, move.Asked)
	roll.Harmed = lo.Reject(roll.Harmed, func(h journal.Harm, _ int) bool { return h.Workload == move.Workload && !move.Down.IsZero() })
	entry := history.Entry{
		Event: history.MemberShort, At: move.Back, Since: since, Node: move.From, Pod: move.Pod,
		Namespace: move.Workload.Namespace, Workload: move.Workload.Kind + "/" + move.Workload.Name,
	}
	if move.Ready == 1 {
		entry.Event = history.WorkloadDown
	}
	if move.Ready == 1 && !move.Release || move.Stateful {
		g.record(entry)
	}
	if move.Stateful {
		roll.Downtimes = append(roll.Downtimes, journal.Downtime{Pod: move.Key(), Took: move.Back.Sub(since)})
		slices.SortStableFunc(roll.Downtimes, func(a, b journal.Downtime) int { return cmp.Compare(b.Took, a.Took) })
		roll.Downtimes = lo.Slice(roll.Downtimes, 0, maxDowntimes)
	}
}

// down lists the workloads that the group's moves have left short, given up on or not.
func (g *group) down() []journal.Workload {
	down := lo.Map(g.journal.Roll.Harmed, func(h journal.Harm, _ int) journal.Workload { return h.Workload })
	for _, s := range g.steps {
		for _, move := range s.Moves {
			if move.Missing() {
				down = append(down, move.Workload)
			}
		}
	}
	return lo.Uniq(down)
}

func (g *group) describeHarm() string {
	const listed = 20
	down := g.down()
	troubles := lo.Map(lo.Slice(down, 0, listed), func(id journal.Workload, _ int) string {
		return id.String() + " (" + g.pass.workloads.Trouble(g.pass.workloads.Named(id)) + ")"
	})
	if len(down) > listed {
		troubles = append(troubles, reason.Count(len(down)-listed, "other workload"))
	}
	return strings.Join(troubles, ", ")
}

// haltForHarm names every workload that is down, and suspects the new nodes that their pods wait on.
func (g *group) haltForHarm() {
	if g.halt().Code != reason.NotRecovered {
		g.journal.Halt = nil
	}
	g.haltRevision(reason.NotRecovered.
		Because("not recovered within ROLLER_READY_TIMEOUT (%s) of a move: %s", reason.Span(g.settings.ReadyTimeout), g.describeHarm()).
		Fix("find out why those pods are not Ready"))
	halt := g.journal.Halt
	for _, id := range g.down() {
		for _, pod := range g.pass.workloads.Named(id).Unready {
			if m := g.pass.members[pod.Node]; m != nil && m.outdated == "" && !slices.Contains(halt.Suspects, m.ID) {
				halt.Suspects = append(halt.Suspects, m.ID)
			}
		}
	}
}
