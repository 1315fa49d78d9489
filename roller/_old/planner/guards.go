package planner

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
)

// rolling reports whether a step that takes from the group, or adds to it, is in flight or about to start.
func (g *group) rolling() bool {
	return slices.ContainsFunc(g.pass.groups, func(other *group) bool {
		return other.aboutToStart && (other == g || other.successor == g) || slices.ContainsFunc(other.steps, func(s *step) bool {
			return (other == g || s.source == g) && s.Purpose != journal.Return && s.Phase != journal.Recovering
		})
	})
}

// guard asserts the group's protections while it rolls or has extras, and then releases them.
func (g *group) guard() {
	switch j := g.journal; {
	case g.backingOff():
	case !g.Backfills():
		marked := lo.FilterMap(g.members, func(m *member, _ int) (cloud.InstanceID, bool) {
			return m.ID, m.LaunchMarked && m.State == cloud.InService
		})
		if len(marked) > 0 {
			g.out.Guards = []guards.Change{{Kind: guards.ClearLaunchMarks, Instances: marked}}
		}
	case g.Other == cloud.Deleting:
		j.Guards.Max = nil
		g.out.Guards = guards.Release(j.Guards, g.Group, false, false)
	case g.yields():
		g.releaseGuards()
	case g.rolling() || len(j.Extras) > 0:
		staying := lo.FilterMap(g.members, func(m *member, _ int) (cloud.Instance, bool) {
			return m.Instance, m.step == nil || m.step.Asked.IsZero()
		})
		if j.HasExtra(g.justJoined) {
			g.await(g.readAgain())
		}
		var need cloud.Units
		adds := len(g.out.Launches) > 0 || g.out.Raise != nil
		if adds && g.mayRaiseMax() {
			need = g.promised()
		}
		g.out.Guards = guards.Raise(&j.Guards, *g.Scaling, staying, g.skew(g.startingCounts()), need, g.now)
		if raised := j.Guards.Max; raised != nil && !adds && g.fresh && g.current && g.unschedulable() > 0 {
			g.out.Guards = append(g.out.Guards, guards.LowerMax(raised, *g.Scaling, g.promised()+j.Ledger.Owed(), g.now)...)
		}
		// EKS owns the settings of a managed node group.
		if len(j.Extras) > 0 && g.settings.Kubernetes && !g.Managed {
			g.out.Guards = append(g.out.Guards, guards.RaiseForNew(&j.Guards, g.Group)...)
		}
	case (j.Guards.Held() || j.Guards.Max != nil) && j.Ledger.Balanced():
		g.releaseGuards()
	}
}

// yields reports whether the roll has been undone as far as it soon can, beside someone who may be waiting for its guards to go.
func (g *group) yields() bool {
	if g.Other == "" || g.hold.effect == freeze || g.journal.Ledger.Owed() > 0 {
		return false
	}
	return !slices.ContainsFunc(g.steps, func(s *step) bool { return s.Phase != journal.Recovering && !s.slow() }) &&
		!g.journal.HasExtra(func(e *journal.Extra) bool {
			m := g.byID[e.Instance]
			return m == nil || m.step == nil && !m.blocker.Holds()
		})
}

// lingers reports whether all that goes on is a wait that may take hours, such as for a job.
func (g *group) lingers() bool {
	steps := lo.Filter(g.pass.steps(), func(s *step, _ int) bool { return (s.group == g || s.source == g) && s.Phase != journal.Recovering })
	return slices.ContainsFunc(steps, (*step).slow) && lo.EveryBy(steps, func(s *step) bool {
		return s.slow() || s.Phase == journal.Launching && s.Waits.Code != reason.Booting && g.lasted(s.Since, g.settings.StallTimeout)
	})
}

func (g *group) claimNew() {
	if g.journal.Guards.New != nil {
		instances := lo.Map(g.Instances, func(i cloud.Instance, _ int) cloud.Instance { return g.byID[i.ID].Instance }) // the retired are Leaving
		guards.ClaimNew(&g.journal.Guards, instances, g.ReadAt.Add(-g.readLag()))
	}
}

// justJoined reports whether pods can land on an extra that the last reading came too early to protect.
func (g *group) justJoined(extra *journal.Extra) bool {
	m, node := g.byID[extra.Instance], g.cluster.NodeOf(cluster.Machine(extra.Instance))
	return node != nil && (m == nil || m.State != cloud.InService) && !g.lasted(node.Object.CreationTimestamp.Time, g.readLag())
}

// newNodesProtected holds the group's evictions while a successor could land on a new node that a reset would scale in.
// The wait is bounded, so that a group whose calls fail does not stop the others.
func (g *group) newNodesProtected() reason.Wait {
	for _, other := range g.pass.groups {
		if !other.Backfills() || len(other.journal.Extras) == 0 {
			continue
		}
		for _, m := range other.members {
			// A plan protects its own group's instances before it evicts.
			if m.node == nil || m.Protected || m.node.Cordoned() || other == g && m.State == cloud.InService {
				continue
			}
			if until := m.node.Object.CreationTimestamp.Add(g.lag()); g.now.Before(until) {
				return reason.Evicting.Because("the new %s is not protected from scale-in yet, and pods could land on it", m).Till(until)
			}
		}
	}
	return reason.Wait{}
}

// startingCounts is how the group's own instances are spread.
func (g *group) startingCounts() zoneCounts {
	counts := g.zoneCounts()
	for _, extra := range g.journal.Extras {
		if m := g.byID[extra.Instance]; m != nil && m.Live() {
			counts[m.Zone]--
		}
	}
	return counts
}

func (g *group) releaseGuards() {
	held, ledger := &g.journal.Guards, &g.journal.Ledger
	uneven := g.uneven() && (!g.Scaling.Rebalances || !held.Rebalance.Left)
	if uneven && g.Scaling.Rebalances { // as after an apply in mid-roll
		held.Rebalance.At = g.now
		g.out.Guards = []guards.Change{{Kind: guards.SuspendRebalance}}
		return
	}
	if uneven && g.Selected {
		held.Rebalance.Left = g.shows(held.Rebalance.At)
		g.Warnings = append(g.Warnings, g.zonesUneven().Fix("add capacity in %s, or resume the process yourself", g.emptiestFirst()[0]))
	}
	if held.Max != nil && g.current && g.shows(held.Max.At) {
		if why := guards.SettleMax(held, g.ID, *g.Scaling); why.Holds() {
			g.report(Warning(why))
		}
	}
	// Someone may yet write a size from before the last addition. A surplus is left to whoever is at work on the group.
	exposed := !g.shows(ledger.Added) || !g.shows(ledger.Doubted) || g.excess() > 0 && g.Other == ""
	changes := guards.Release(*held, g.Group, uneven, exposed)
	// The roller does not come back to a group that it has been told to drop.
	leaves := uneven && !g.Selected && len(changes) == 0 && !exposed
	if wait := g.freshRead(); (len(changes) > 0 || leaves) && wait.Holds() {
		g.await(wait)
		return
	}
	g.out.Guards = changes
	if leaves {
		held.Rebalance = nil
		g.report(Warning(g.zonesUneven().Fix("add capacity in %s, then run aws autoscaling resume-processes --auto-scaling-group-name %s --scaling-processes AZRebalance",
			g.emptiestFirst()[0], text.Quote(g.ID.Name()))))
	}
}

func (g *group) zonesUneven() reason.Reason {
	return reason.ZonesUneven.Because("AZRebalance stays suspended on %s, because its zones are uneven and it would terminate a node undrained", g.ID)
}
