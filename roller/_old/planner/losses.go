package planner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
)

const discarded Event = "Discarded"

func (m *member) localVolumes() []eviction.Loss {
	return m.group.pass.volumes.Local(m.group.cluster, m.node, m.extra() != nil)
}

// volumeLosses lists the PersistentVolumes that end, or go out of reach, with the node.
func (m *member) volumeLosses() []eviction.Loss {
	if m.node == nil {
		return nil
	}
	losses := m.localVolumes()
	if loss, found := m.outOfReach(); found && (m.purpose.Shrinks() || m.inFlight() && m.step.Phase.Cordons()) {
		losses = append(losses, loss)
	}
	return losses
}

// nodeMayEnd gives up a drain whose node has gained something that may not end with it.
func (s *step) nodeMayEnd() outcome {
	return s.endure(first(s.old.nodeBlockers).Reason, s.group.lag())
}

// nothingLost asks again, before the termination, about all that would end with the node.
func (s *step) nothingLost() outcome {
	m := s.old
	why := cmp.Or(first(m.nodeBlockers).Reason, m.anchor(), m.strands(m.dependents()))
	return s.endure(why, s.group.lag())
}

// noteLosses journals what ends with each pod, to be recorded once it has left, and warns of what its owners got wrong.
func (s *step) noteLosses(evictions []eviction.Eviction) {
	for _, e := range evictions {
		if why := eviction.BadStartFirst(e.Pod); why.Holds() && e.First {
			s.report(Warning(why))
		}
		var discards []journal.Discard
		for loss := range s.group.consent.Losses(e.Pod) {
			discards = append(discards, loss.Discard())
		}
		s.Move(e.Pod.UID).Discards = lo.Ternary(e.Release, nil, discards)
	}
}

// recordLosses gives each loss that took consent an entry of its own. Scratch shares one, or a service mesh would fill the history.
func (s *step) recordLosses() {
	g := s.group
	var scratch []journal.Discard
	for _, move := range s.Moves {
		if len(move.Discards) == 0 || !move.Standing() || !g.planned() {
			continue
		}
		if pod := g.pass.workloads.PodOf(move); pod != nil && !pod.Terminating() {
			continue
		}
		for _, d := range move.Discards {
			if d.Scratch {
				scratch = append(scratch, d)
				continue
			}
			workload := cmp.Or(move.Workload.Kind, move.Owner.Kind, "Pod") + "/" + cmp.Or(move.Workload.Name, move.Owner.Name, move.Pod)
			s.recordLoss(history.Entry{Namespace: move.Workload.Namespace, Workload: workload, Pod: move.Pod}, d)
		}
		move.Discards = nil
	}
	s.recordLoss(history.Entry{}, scratch...)
}

// recordEnd records what is still on the node when its termination is first asked for.
func (s *step) recordEnd() {
	for _, loss := range s.old.volumeLosses() {
		s.recordLoss(history.Entry{}, loss.Discard())
	}
	var pods []journal.Discard
	for _, pod := range lo.FromPtr(s.old.node).Pods {
		switch {
		case !pod.Movable():
		case eviction.EndsWithNode(s.Step, pod):
			pods = append(pods, eviction.LikeDaemon(pod).Discard())
		default:
			pods = append(pods, journal.Discard{What: "the running pod " + pod.Key().String(), Rule: "ROLLER_DRAIN is off"})
		}
	}
	s.recordLoss(history.Entry{}, pods...)
}

// listedLosses bounds an entry of the history. The log has them all.
const listedLosses = 20

func (s *step) recordLoss(entry history.Entry, discards ...journal.Discard) {
	if len(discards) == 0 {
		return
	}
	parts := lo.Map(discards, func(d journal.Discard, _ int) string { return fmt.Sprintf("%s, because %s", d.What, d.Rule) })
	s.report(tell(discarded, "gave up %s", strings.Join(parts, "; ")))
	if len(parts) > listedLosses {
		parts = append(parts[:listedLosses], fmt.Sprintf("and %d more", len(parts)-listedLosses))
	}
	entry.Event, entry.Message = history.Discarded, "gave up "+strings.Join(parts, "; ")
	entry.Node, entry.Instance, entry.Zone = s.Node, s.Instance, s.Zone
	s.group.record(entry)
}
