package turn

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
)

// targetsPerEarly is how many targets a zone must have for each node that leaves the load balancers before its cordon.
const targetsPerEarly = 3

// LeavingEarly picks the steps whose nodes leave the load balancers while their replacements boot, so that
// ROLLER_DEREGISTER_DELAY holds no surge slot. Their pods are reached through the other nodes meanwhile.
func (t *Turns) LeavingEarly(g *fleet.Group) (early []*fleet.Work) {
	// Whoever caps the drains wants no more nodes than that out of service.
	wanted := g.Settings.DeregisterDelay > 0 && g.Settings.MaxDraining == 0 && len(g.Steps) > 0
	if !wanted || !t.proved(g) || t.recovery.Of(g).Soaking() || t.Decisions[g].Hold.Holds() {
		return nil
	}
	out, in := lo.FilterReject(g.Steps, func(w *fleet.Work, _ int) bool { return !w.Excluded.IsZero() })
	// It takes a recent check of the gates to begin, and a closed gate to go back.
	switch gate := t.Gates(time.Time{}); {
	case gate.Code == reason.GateClosed:
		return nil
	case gate.Holds():
		in = nil
	}
	targets := lo.CountValuesBy(g.Where(countsAsTarget), func(m *fleet.Member) cluster.Zone { return m.Zone })
	for _, w := range slices.Concat(out, in) {
		if t.mayLeaveEarly(w) && targets[w.Zone] >= targetsPerEarly {
			targets[w.Zone] -= targetsPerEarly
			early = append(early, w)
		}
	}
	return early
}

// countsAsTarget includes the nodes that have left early, or their leaving would take away the grounds for it.
func countsAsTarget(m *fleet.Member) bool {
	if m.Node == nil || !m.Node.Ready {
		return false
	}
	if m.InFlight() {
		return m.Work.Phase == fleet.Launching
	}
	return !marks.Excluded(m.Node.Object)
}

// mayLeaveEarly is true for a step that goes as planned, and none of whose pods depends on its node being a target.
func (t *Turns) mayLeaveEarly(w *fleet.Work) bool {
	if w.Phase != fleet.Launching || !w.Goal.Replaces() || !w.Drain.Cordoned.IsZero() || w.Old == nil || w.Old.Node == nil {
		return false
	}
	return slices.ContainsFunc(t.stocks.Replacements(w), func(m *fleet.Member) bool { return m.Machine != "" }) &&
		!slices.ContainsFunc(w.Old.Pods(), func(pod *cluster.Pod) bool { return len(t.fleet.Cluster.LocalServices(pod)) > 0 })
}

// StaysTarget says why the step's node may not leave the load balancers yet. Once it has, it stays out.
func (t *Turns) StaysTarget(w *fleet.Work) reason.Wait {
	f := t.fleet
	if w.Old.Node == nil || !w.Excluded.IsZero() {
		return reason.Wait{}
	}
	return eviction.Targets{Now: f.Now, Cluster: f.Cluster, Warmup: f.Settings.DeregisterDelay, Stays: func(node *cluster.Node) bool {
		m := f.On(node.Name)
		return m == nil || m.Live() && (m.Work == nil || !m.Work.Phase.Cordons())
	}}.Needs(&eviction.Drain{State: w.Drain, Node: w.Node}, w.Old.Load().Pods)
}
