package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
)

// targetsPerEarly is how many targets a zone must have for each node that leaves the load balancers before its cordon.
const targetsPerEarly = 3

// leavingEarly picks the steps whose nodes leave the load balancers while their replacements boot, so that
// ROLLER_DEREGISTER_DELAY holds no surge slot. Their pods are reached through the other nodes meanwhile.
func (g *group) leavingEarly() []*step {
	// Whoever caps the drains wants no more nodes than that out of service.
	wanted := g.settings.DeregisterDelay > 0 && g.settings.MaxDraining == 0
	if !wanted || !g.cluster.KnowsServices() || !g.proven() || g.soaking() || g.hold.Holds() {
		return nil
	}
	out, in := lo.FilterReject(g.steps, func(s *step, _ int) bool { return !s.Excluded.IsZero() })
	// It takes a recent check of the gates to begin, and a closed gate to go back.
	switch gate := g.gateSince(time.Time{}); {
	case gate.Code == reason.GateClosed:
		return nil
	case gate.Holds():
		in = nil
	}
	targets := lo.CountValuesBy(lo.Filter(g.members, func(m *member, _ int) bool { return m.countsAsTarget() }),
		func(m *member) cluster.Zone { return m.Zone })
	var early []*step
	for _, s := range slices.Concat(out, in) {
		if s.mayLeaveEarly() && targets[s.Zone] >= targetsPerEarly {
			targets[s.Zone] -= targetsPerEarly
			early = append(early, s)
		}
	}
	return early
}

// countsAsTarget includes the nodes that have left early, or their leaving would take away the grounds for it.
func (m *member) countsAsTarget() bool {
	if m.node == nil || !m.node.Ready {
		return false
	}
	if m.inFlight() {
		return m.step.Phase == journal.Launching
	}
	return !marks.Excluded(m.node.Object)
}

// mayLeaveEarly is true for a step that goes as planned, and none of whose pods depends on its node being a target.
func (s *step) mayLeaveEarly() bool {
	if s.Phase != journal.Launching || s.Purpose != journal.Replace || !s.Cordoned.IsZero() || s.old == nil || s.old.node == nil {
		return false
	}
	return slices.ContainsFunc(s.replacements(), func(m *member) bool { return m.Machine != "" }) &&
		!slices.ContainsFunc(s.old.node.Pods, func(pod *cluster.Pod) bool { return len(s.group.cluster.LocalServices(pod)) > 0 })
}

// observeExclusion starts the delay anew for a node that has been back in the load balancers.
func (s *step) observeExclusion() {
	if marks.Excluded(s.old.node.Object) {
		s.Excluded = cmp.Or(s.Excluded, s.group.now)
	} else {
		s.Excluded = time.Time{}
	}
}

// staysTarget says why the node may not leave the load balancers yet. Once it has, it stays out.
func (s *step) staysTarget() reason.Wait {
	g := s.group
	if s.old.node == nil || !s.Excluded.IsZero() {
		return reason.Wait{}
	}
	return eviction.Targets{Now: g.now, Cluster: g.cluster, Warmup: g.settings.DeregisterDelay, Stays: func(node *cluster.Node) bool {
		m := g.pass.members[node.Name]
		return m == nil || m.Live() && (m.step == nil || !m.step.Phase.Cordons())
	}}.Needs(s.Step, s.old.load().pods)
}

func (s *step) deregistering() reason.Wait {
	g, delay := s.group, s.group.settings.DeregisterDelay
	if s.old.node == nil || g.lasted(s.Excluded, delay) {
		return reason.Wait{}
	}
	if wait := s.staysTarget(); wait.Holds() {
		return wait
	}
	return reason.Deregistering.Because("load balancers are given ROLLER_DEREGISTER_DELAY (%s) to drop %s", reason.Span(delay), s).
		Till(s.Excluded.Add(delay))
}
