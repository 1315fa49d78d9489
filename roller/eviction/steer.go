package eviction

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/health"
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
func (p *Pacer) steeringBusy(d *Drain, route placement.Route) reason.Reason {
	for _, node := range slices.Sorted(maps.Keys(p.steers)) {
		if steer := p.steers[node]; steer.Pod != route.Pod.UID && (steer.Hard || len(route.AwayFrom) > 0) {
			return reason.Evicting.Because("pod %s waits while a pod of node %s is steered", route.Pod.Key(), node)
		}
	}
	if route.Pod.Node != d.Node && d.Strays >= maxStrays && d.Trip(route.Pod.UID) == nil {
		return reason.NoDestination.Because("pod %s keeps landing where the pods tied to it cannot follow", route.Pod.Key()).
			Fix("give it a node selector for %s, or remove its toleration of every taint", d.Zone)
	}
	return reason.Reason{}
}

// steer asks for taints on the nodes that the pod must avoid, and waits for nothing once they are there.
// The taints are soft, unless soft ones have missed, or a miss would leave a volume wanted on two nodes.
func (p *Pacer) steer(d *Drain, route placement.Route) reason.Wait {
	now := p.facts.Now
	if d.Steer == nil {
		d.Steer = &Steer{Pod: route.Pod.UID, Hard: route.Pod.Node != d.Node || len(route.With) > 0, Since: now}
	}
	d.Steer = new(*d.Steer)
	d.Steer.AwayFrom, p.steers[d.Node] = lo.Union(d.Steer.AwayFrom, route.AwayFrom), d.Steer
	for _, name := range route.AwayFrom {
		if node := p.facts.Cluster.Node(name); node != nil && !marks.Steered(node.Object) && p.facts.MayTaint(node) {
			d.Steer.Since = now
		}
	}
	if ready := d.Steer.Since.Add(steerLead); now.Before(ready) {
		return reason.Evicting.Because("other nodes are being tainted, to steer pod %s", route.Pod.Key()).Till(ready)
	}
	return reason.Wait{}
}

// LiftSteer lifts the drain's taints as soon as they have done their work, or cannot.
func (p *Pacer) LiftSteer(node types.NodeName, s State, paused bool) State {
	steer, now := s.Steer, p.facts.Now
	if steer == nil || slices.ContainsFunc(s.Trips, func(t *health.Trip) bool {
		_, unplaced := p.facts.Workloads.Successor(t)
		return unplaced && !t.Asked.Before(steer.Since) && (t.Gone.IsZero() || now.Before(t.Gone.Add(steerLimit)))
	}) {
		return s
	}
	trip := s.Trip(steer.Pod)
	answered := trip != nil && (trip.HasLeft() || !trip.Standing() && !trip.Asked.Before(steer.Since))
	if answered || paused || !now.Before(steer.Since.Add(steerLimit)) {
		s.Steer = nil
		delete(p.steers, node)
	}
	return s
}
