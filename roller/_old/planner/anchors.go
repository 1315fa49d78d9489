package planner

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	storagev1 "k8s.io/api/storage/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// A node may be needed for what is not on it: a volume in its zone, or a pod that is about to want it.

// outOfReach names a bound volume for which this is the last node. A spare was not there before the roll,
// so its return takes nothing away, unless it stands in for another group's node.
func (m *member) outOfReach() (eviction.Loss, bool) {
	g := m.group
	if m.node == nil || m.extra() != nil && !g.receives() {
		return eviction.Loss{}, false
	}
	return g.pass.volumes.OutOfReach(g.cluster, m.node, func(zone cluster.Zone) bool {
		for _, node := range slices.Backward(g.cluster.NodesIn(zone)) {
			if node != m.node && m.outlastedBy(node) {
				return true
			}
		}
		return false
	})
}

// anchor says why the node's zone has to keep a node.
func (m *member) anchor() reason.Reason {
	loss, _ := m.outOfReach()
	return loss.Objection
}

// outlastedBy puts the nodes that are all to go in one order, so that only the last of them is held for the zone.
// An earlier one that is blocked stays anyway.
func (m *member) outlastedBy(node *cluster.Node) bool {
	switch other := m.group.pass.members[node.Name]; {
	case !node.Ready || other != nil && !other.Live():
		return false
	case other != nil && other.inFlight():
		return m.inFlight() && other.step.Asked.IsZero() && other.extra() == nil &&
			cmp.Or(other.step.Began.Compare(m.step.Began), cmp.Compare(other.ID, m.ID)) > 0
	case other != nil && other.purpose.Shrinks() && m.purpose.Shrinks() && !m.inFlight():
		removedToo := m.purpose == journal.Remove && other.group == m.group
		return !node.Cordoned() && (other.ID > m.ID || removedToo && other.examine().Holds())
	}
	return !node.Cordoned()
}

// keepZone holds a move's cordon until the successor has a node in the zone, or gives the step up if none is coming.
func (s *step) keepZone() outcome {
	why := s.old.anchor()
	if s.source.countsToBe()[s.Zone] > 0 && !s.group.overdue(s.BlockedSince) {
		return blockedBy(reason.Booting.Because("%s, and the successor's node there is not Ready", why.Message))
	}
	if !s.group.lasted(s.BlockedSince, s.group.lag()) {
		return blockedBy(why)
	}
	return s.setBack(journal.Setback{Reason: why}, s.group.settings.StallTimeout)
}

// maxDependents bounds the proofs that are spent on a backlog.
const maxDependents = 8

// dependents are the pods without a node of their own that would need one elsewhere, if this one went for good.
func (m *member) dependents() []*cluster.Pod {
	if !m.purpose.Shrinks() && (m.step == nil || m.step.Purpose != journal.Return) {
		return nil
	}
	if l := m.load(); l.dependents == nil {
		l.dependents = m.wantedBy()
	}
	return m.load().dependents
}

// wantedBy returns the members that are restarting here, and the Pending pods that the node could take, if the roller
// has moved them or a volume ties them to a zone.
func (m *member) wantedBy() []*cluster.Pod {
	g := m.group
	if m.node == nil {
		return []*cluster.Pod{}
	}
	zonal := func(pod *cluster.Pod) bool {
		_, tied := placement.Zones(g.cluster, pod)
		return tied && placement.LocalVolume(g.cluster, pod) == nil
	}
	restarting := lo.Filter(m.load().pods, func(pod *cluster.Pod, _ int) bool {
		return pod.Terminating() && !pod.Pinned && g.pass.workloads.ID(pod).Kind != "" && zonal(pod)
	})
	var pending []*cluster.Pod
	tried := 0
	for _, pod := range g.cluster.Pending {
		counts := len(pod.Claims) > 0 && zonal(pod) || pod.Unschedulable && g.pass.workloads.OnItsWay(pod)
		if !counts || pod.Gated || !placement.CouldTake(g.cluster, m.node, pod) {
			continue
		}
		if with := append(slices.Clone(pending), pod); m.couldHold(with) {
			pending = with
		}
		if tried++; tried == maxDependents {
			break
		}
	}
	return append(restarting, pending...)
}

// couldHold reports whether the pods would fit the node if it were empty, and had all their drivers.
func (m *member) couldHold(pods []*cluster.Pod) bool {
	g := m.group
	twin := placement.Predict("twin", m.node, m.Zone, cloud.Template{})
	for _, pod := range pods {
		for _, driver := range placement.Drivers(g.cluster, pod) {
			if !twin.HasDriver(driver) && m.young() {
				twin.Drivers = append(slices.Clone(twin.Drivers), storagev1.CSINodeDriver{Name: string(driver)})
			}
		}
	}
	nowhereElse := func(*cluster.Node) placement.Rank { return placement.Excluded }
	_, refusal := g.pass.placement().Try(placement.Drain{Node: m.node, Pods: pods, Predicted: []*cluster.Node{twin}, Rank: nowhereElse})
	return refusal == nil
}

// strands names one of these pods that no other node has room for.
func (m *member) strands(pods []*cluster.Pod) reason.Reason {
	if len(pods) == 0 {
		return reason.Reason{}
	}
	_, refusal := m.group.pass.placement().Try(placement.Drain{Node: m.node, Pods: pods, Rank: m.group.pass.rankStaying})
	return noDestination(refusal).Reason
}

// staysNeeded says why the node is not to be returned, although its pods might fit elsewhere.
// What its owners have scaled away has to go, and costs a member a restart if need be.
func (m *member) staysNeeded() reason.Reason {
	g := m.group
	for _, pod := range m.load().pods {
		if pod.Ready && !pod.Terminating() && g.cluster.Stateful(pod) && !g.consent.Awaited(pod) && !g.hurt(pod) && g.journal.Ledger.Surplus() <= 0 {
			return reason.NoDestination.Because("pod %s is stateful, and is not restarted only to return a node", pod.Key()).
				Fix("to move it all the same, run zoneroller remove %s", m.node.Name)
		}
	}
	if m.faulty {
		return reason.Reason{}
	}
	return cmp.Or(m.anchor(), m.strands(m.wantedBy()))
}
