package eviction

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

const (
	// steerLead lets the taints reach the scheduler before the pod does.
	steerLead = 250 * time.Millisecond
	// steerLimit is how long the taints outlast the pod, when no successor takes the hint.
	steerLimit = 30 * time.Second
	// maxStrays bounds how often a step fetches a pod back from a node where it should not have landed.
	maxStrays = 3
)

// steeringBusy keeps to one steered pod at a time, because the taints of two could leave neither a node.
// No other pod goes while the taints are firm.
func (p *Pacer) steeringBusy(step *journal.Step, move placement.Route) reason.Reason {
	for _, other := range p.facts.Steps {
		if steer := other.Steer; steer != nil && steer.Pod != move.Pod.UID && (steer.Hard || len(move.AwayFrom) > 0) {
			return reason.Evicting.Because("pod %s waits while a pod of node %s is steered", move.Pod.Key(), other.Node)
		}
	}
	if move.Pod.Node != step.Node && step.Strays >= maxStrays && step.Move(move.Pod.UID) == nil {
		return reason.NoDestination.Because("pod %s keeps landing where the pods tied to it cannot follow", move.Pod.Key()).
			Fix("give it a node selector for %s, or remove its toleration of every taint", step.Zone)
	}
	return reason.Reason{}
}

// steer asks for taints on the nodes that the pod must avoid, and waits for nothing once they are there.
// The taints are soft, unless soft ones have missed, or a miss would leave a volume wanted on two nodes.
func (p *Pacer) steer(step *journal.Step, move placement.Route) reason.Wait {
	now := p.facts.Now
	if step.Steer == nil {
		step.Steer = &journal.Steer{Pod: move.Pod.UID, Hard: move.Pod.Node != step.Node || len(move.With) > 0, Since: now}
	}
	step.Steer.AwayFrom = lo.Union(step.Steer.AwayFrom, move.AwayFrom)
	for _, name := range move.AwayFrom {
		if node := p.facts.Cluster.Node(name); node != nil && !marks.Steered(node.Object) && p.facts.MayTaint(node) {
			step.Steer.Since = now
		}
	}
	if ready := step.Steer.Since.Add(steerLead); now.Before(ready) {
		return reason.Evicting.Because("other nodes are being tainted, to steer pod %s", move.Pod.Key()).Till(ready)
	}
	return reason.Wait{}
}

// ReleaseSteer lifts the step's taints as soon as they have done their work, or cannot.
func (p *Pacer) ReleaseSteer(step *journal.Step, paused bool) {
	steer, now := step.Steer, p.facts.Now
	if steer == nil || slices.ContainsFunc(step.Moves, func(m *journal.Move) bool {
		_, unplaced := p.facts.Workloads.Successor(m)
		return unplaced && !m.Asked.Before(steer.Since) && (m.Gone.IsZero() || now.Before(m.Gone.Add(steerLimit)))
	}) {
		return
	}
	move := step.Move(steer.Pod)
	answered := move != nil && (move.HasLeft() || !move.Standing() && !move.Asked.Before(steer.Since))
	if answered || paused || !now.Before(steer.Since.Add(steerLimit)) {
		step.Steer = nil
	}
}
