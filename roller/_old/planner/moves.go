package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/old/watch"
)

// These bound the journal.
const (
	maxMoves     = 1000
	maxDowntimes = 100
	maxHarmed    = 100
)

// followMoves notes which evicted pods have left and which workloads are back, and what the revisions have harmed.
func (p *pass) followMoves() {
	in := p.snapshot
	var moves []*journal.Move
	for _, s := range p.steps() {
		s.takeAnswers()
		moves = append(moves, s.Moves...)
	}
	for _, g := range p.groups {
		for _, instance := range g.Instances {
			if m := g.byID[instance.ID]; m.State == cloud.Leaving && m.node != nil {
				p.workloads.Discount(m.node)
			}
		}
	}
	p.workloads.Follow(moves, in.Now, min(in.Settings.StallTimeout, time.Minute))
	p.gatherHurt()
	p.followWatches()
	p.each((*group).judgeRevision)
	p.gatherHurt()
	for id := range p.harmed {
		p.workloads.NoteHarm(id)
	}
	for _, g := range p.groups {
		g.shunBadNodes()
	}
	p.pacer = eviction.NewPacer(eviction.Facts{
		Now: in.Now, Interval: in.Settings.Interval, ReadyTimeout: in.Settings.ReadyTimeout, DrainTimeout: in.Settings.DrainTimeout,
		Cluster: in.Cluster, Workloads: p.workloads, Answers: in.Answers, Model: p.placement, MayTaint: p.mayMark,
		LastStays: p.lastStays,
		Steps:     lo.Map(p.steps(), func(s *step, _ int) *journal.Step { return s.Step }),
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
	g := s.group
	s.dropMoves(func(move *journal.Move) bool {
		switch {
		case !move.HasLeft():
			// An eviction that was journalled but never took effect.
			return !s.Phase.Cordons() && !g.pass.snapshot.Answers[move.UID].Pending && (!move.Standing() || g.lasted(move.Asked, g.lag()))
		case !move.Back.IsZero():
			return s.concludeBack(move)
		}
		return s.concludeMissing(move)
	})
}

func moved(move *journal.Move) watch.Moved {
	return watch.Moved{Workload: move.Workload, Member: move.Pod, Version: move.Version, At: move.Asked}
}

// concludeBack reports whether the successor has been Ready for long enough to be available.
func (s *step) concludeBack(move *journal.Move) bool {
	g := s.group
	move.Back = lo.Earliest(move.Back, g.watch().BackAt(moved(move)))
	if !g.lasted(move.Back, g.untilAvailable(move)) {
		g.await(reason.Wait{Until: move.Back.Add(g.untilAvailable(move))})
		return false
	}
	if move.Ready > 0 && !move.Superseded && g.watch().Landed(moved(move)) {
		s.beginSoak()
	}
	g.recordDowntime(move)
	return true
}

// untilAvailable asks nothing of a workload that did not stay Ready for so long before, either.
func (g *group) untilAvailable(move *journal.Move) time.Duration {
	long := g.pass.workloads.MinReady(move.Workload.Namespace, cluster.Controller(move.Owner), move.Stateful, g.settings.Settle)
	if long == 0 || move.Ready == 0 || g.watch().Flaky(moved(move), long) {
		return 0
	}
	return long
}

// concludeMissing reports whether the workload is waited for no longer. That is harm, unless it has an excuse.
func (s *step) concludeMissing(move *journal.Move) bool {
	g, roll, w := s.group, s.group.journal.Roll, s.group.pass.workloads.Named(move.Workload)
	var cause string
	switch {
	// A pod is not started over for a revision that came just as it was starting.
	case move.Superseded && g.downOnOutdated(move, time.Time{}) && g.lasted(move.Gone, g.patience()/10):
	case move.Gone.IsZero():
		return false
	case slices.ContainsFunc(w.Unready, func(pod *cluster.Pod) bool {
		return moved(move).Precedes(pod) && slices.Contains(roll.Watch.Hurt, watch.Hurt{Node: pod.Node, Pod: pod.UID})
	}):
	case g.watch().CannotPull(moved(move)):
		cause = "its image cannot be pulled: " + g.pass.workloads.Trouble(w)
	case !g.overdue(move.Gone):
		return false
	case g.watch().Excused(moved(move)):
		return true
	default:
		cause = fmt.Sprintf("not recovered %s after a move: %s", reason.Span(g.patience()), g.pass.workloads.Trouble(w))
	}
	if s.Harmful = true; cause != "" && !move.Superseded && !g.downOnOutdated(move, roll.Started) {
		roll.Watch = roll.Watch.Convict(move.Workload, cause)
	}
	g.noteHarm(move)
	return true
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
				harm.Move.Down, harm.Move.Back = harm.Since, g.watch().BackAt(moved(&harm.Move))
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
