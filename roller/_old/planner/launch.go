package planner

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// tokenLife is how long a launch is replayed. AWS forgets a token after eight hours, and would launch again.
const tokenLife = 7 * time.Hour

// raises reports whether the only way to an instance is to raise desired capacity and see where it lands.
func (g *group) raises() bool {
	return g.Backfills() && (!g.LaunchesInZone || !g.policy.LaunchInstances || lo.FromPtr(g.journal.Roll).NoZonalLaunch)
}

// desired is the desired capacity by the books, which may be ahead of the reading.
func (g *group) desired() cloud.Units {
	if ledger := &g.journal.Ledger; ledger.Open || !g.Backfills() {
		return ledger.Expected
	}
	return g.Scaling.Desired
}

// ownSize is the size that the group's owners want.
func (g *group) ownSize() cloud.Units { return g.desired() - g.journal.Ledger.Borrowed }

// promised is the desired capacity once the launches under way have been answered.
// The room that this pass's terminations free is not counted on, since they may fail.
func (g *group) promised() cloud.Units {
	return g.desired() + g.journal.Ledger.Raise.Units + unitsOf(g.journal.ExtrasWhere(journal.Is(journal.Requested)))
}

// uncovered is the surplus that desired capacity has to cover before a launch. A raise launches nothing until it has,
// and an instance that is launched beside a surplus is scaled in, unless it is protected from birth.
func (g *group) uncovered() cloud.Units {
	ledger := &g.journal.Ledger
	surplus := ledger.Surplus()
	switch {
	case g.raises():
	case !g.Backfills() || g.Scaling.ProtectsNew:
		return 0
	case g.launchesAhead():
		surplus = min(surplus, ledger.Recalled)
	}
	return max(surplus-ledger.Raise.Units, 0)
}

// launchesAhead reports whether an instance above desired capacity may be AWS's own replacement for another.
func (g *group) launchesAhead() bool {
	return g.Scaling.LaunchesAhead || slices.ContainsFunc(g.members, func(m *member) bool { return m.Doomed })
}

// launchesFrom is what a launch adds to.
func (g *group) launchesFrom() cloud.Units { return g.promised() + g.uncovered() }

func unitsOf(extras []*journal.Extra) cloud.Units {
	return lo.SumBy(extras, func(e *journal.Extra) cloud.Units { return e.Units })
}

// weightFor is the capacity to launch for an instance, which may be nil or another group's.
func (g *group) weightFor(old *member) cloud.Units {
	if old == nil || old.group != g {
		return 1
	}
	return old.Weight
}

// overLimit says why n more instances for this one, which may be nil, cannot be launched in the zone.
func (g *group) overLimit(old *member, zone cluster.Zone, n int) reason.Reason {
	if g.Backfills() && old != nil && old.group == g && g.ownSize() <= 0 {
		return reason.Surplus.Because("%s has been scaled to zero, so nothing is launched for %s", g.ID, old)
	}
	if g.Backfills() && !g.mayRaiseMax() {
		if g.raises() {
			n = max(n, g.raisesToReach(zone)-len(g.journal.ExtrasWhere(journal.Is(journal.Awaited))))
		}
		if need := g.launchesFrom() + cloud.Units(n)*g.weightFor(old); need > g.Scaling.Max {
			why := reason.AtMaximum.Because("%s has a maximum size of %d, and a launch in %s may need %d", g.ID, g.Scaling.Max, zone, need)
			if old != nil && old.group != g { // enough for the rest of the move, node for node
				need = max(need, g.launchesFrom()+cloud.Units(old.group.outdatedLeft()))
			}
			if g.OnlyByOrder || g.receives() {
				return why.Fix("run %s", g.ResizeCommand(cloud.MaxSize, need))
			}
			if raised := g.journal.Guards.Max; raised != nil && g.settings.CanIncreaseMax {
				return why.Fix("others have grown it past its own maximum of %d, so the roller raises that no further; run %s",
					raised.Original, g.ResizeCommand(cloud.MaxSize, need))
			}
			return why.Fix("raise the maximum to %d, or set ROLLER_CAN_INCREASE_MAX=true", need)
		}
	}
	n += lo.CountBy(g.journal.Extras, func(e *journal.Extra) bool { return g.byID[e.Instance] == nil })
	for _, limit := range g.Limits {
		if need := limit.Used + int64(n)*capacityOf(old, limit.Resource); need > limit.Max {
			return reason.AtMaximum.
				Because("%s has a limit of %s, and one more node needs %s", g.ID, amount(limit.Resource, limit.Max), amount(limit.Resource, need)).
				Fix("raise spec.limits.%s", limit.Resource)
		}
	}
	return reason.Reason{}
}

// mayRaiseMax is false for a successor, which keeps what it gains, so that its maximum could not be put back.
func (g *group) mayRaiseMax() bool {
	return g.settings.CanIncreaseMax && !g.OnlyByOrder && !g.receives() &&
		(g.journal.Guards.Max == nil || guards.MayRaiseAgain(*g.journal.Guards.Max, *g.Scaling, g.ownSize(), g.surgeUnits(), g.unschedulable() > 0))
}

// surgeUnits is the capacity that a full surge borrows.
func (g *group) surgeUnits() cloud.Units {
	return cloud.Units(g.surge()) * g.weightFor(lo.FirstOrEmpty(g.members))
}

// roomWillFree reports whether capacity that is in use now is on its way back, by a step that can end without a launch.
func (g *group) roomWillFree(except *member) bool {
	return g.journal.HasExtra(func(e *journal.Extra) bool {
		old := g.byID[e.For]
		return old != nil && old != except && (old.step == nil || old.step.Waits.Code != reason.AtMaximum)
	}) ||
		!g.Backfills() && slices.ContainsFunc(lo.Values(g.byID), func(m *member) bool { return m.State == cloud.Leaving && m.node != nil })
}

func capacityOf(m *member, name corev1.ResourceName) int64 {
	switch {
	case name == "nodes":
		return 1
	case m == nil || m.node == nil:
		return 0
	}
	quantity := m.node.Object.Status.Capacity[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func amount(name corev1.ResourceName, n int64) string {
	switch name {
	case corev1.ResourceCPU:
		return fmt.Sprintf("%g cpu", float64(n)/1000)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return fmt.Sprintf("%.1fGi %s", float64(n)/(1<<30), name)
	default:
		return fmt.Sprintf("%d %s", n, name)
	}
}

// servesAnother reports whether another step has an extra, and can end without a launch. Of two that have one, neither waits.
func (g *group) servesAnother(than cloud.InstanceID) bool {
	return !g.journal.HasExtra(func(e *journal.Extra) bool { return e.For == than }) && g.journal.HasExtra(func(e *journal.Extra) bool {
		s := g.stepUsing(e)
		return s != nil && !s.slow() && (s.Phase != journal.Launching || s.Waits.Code != reason.Queued)
	})
}

// mayBorrow says what a launch that is within the limits still waits for.
func (g *group) mayBorrow(extra journal.Extra) reason.Wait {
	j := g.journal
	canary := func(e *journal.Extra) bool {
		return e.Instance == "" || e.State == journal.Booting && e.Revision == g.Revision
	}
	switch {
	case g.backingOff():
		return reason.Queued.Because("a call for %s has failed, and is about to be retried", g.ID).Wait()
	case !j.Roll.Proven && j.HasExtra(canary):
		return reason.Booting.Because("the first node of revision %s has yet to prove usable", g.Revision).Wait()
	case j.Ledger.Kept >= g.ownSize()-j.Ledger.Kept && j.Ledger.Kept > 0 && g.Backfills() && g.servesAnother(extra.For):
		return reason.Queued.Because("%s has doubled in this roll, so it borrows for one node at a time", g.ID).Wait()
	case g.fresh && !g.raises() && g.uncovered() == 0 && j.Ledger.Unexplained.IsZero() && len(j.Extras)+len(j.Retired) > 0, !g.Backfills():
		return reason.Wait{}
	}
	// A raise has no compare-and-set. And beside a launch, what others have done meanwhile could be read in two ways.
	return g.freshRead()
}

func (g *group) borrow(extra journal.Extra) {
	extra.Revision, extra.Since = g.Revision, g.now
	if g.raises() {
		extra.State = journal.Awaited
		g.raiseTo(g.launchesFrom() + extra.Units)
	} else {
		if g.uncovered() > 0 {
			g.raiseTo(g.launchesFrom())
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", g.ID, extra.For, g.now.UnixNano(), len(g.journal.Extras)))
		extra.State, extra.Token = journal.Requested, cloud.Token(fmt.Sprintf("%x", sum[:10]))
	}
	g.journal.Extras = append(g.journal.Extras, &extra)
}

func (g *group) raiseTo(size cloud.Units) {
	g.journal.Ledger.AskRaise(size-g.promised(), g.now)
	g.sendRaise()
}

func (g *group) sendRaise() {
	g.out.Raise = &Raise{From: g.desired(), To: g.desired() + g.journal.Ledger.Raise.Units}
}

// sendLaunches asks for every launch that has no answer, for the first time or again.
func (g *group) sendLaunches() {
	if g.backingOff() {
		return
	}
	// For as long as a raise is in doubt, an autoscaler's would pass for it.
	ledger := &g.journal.Ledger
	inDoubt := ledger.Raise.Units > 0 && !ledger.Raise.Repeated && g.out.Raise == nil
	if inDoubt && g.fresh && g.Scaling.Desired == ledger.Expected && !g.hold.Holds() {
		ledger.RepeatRaise(g.now)
		g.sendRaise()
	}
	// Without this, AWS would scale in an instance that the group keeps, has paid for twice, or has lost to a stale write.
	if owed := ledger.Owed(); owed > 0 && g.Other != cloud.Deleting && g.out.Raise == nil && len(g.out.Terminations) == 0 {
		wait := g.freshRead()
		g.await(wait)
		if !wait.Holds() {
			g.raiseTo(g.promised() + owed)
		}
	}
	for _, extra := range g.journal.ExtrasWhere(journal.Is(journal.Requested)) {
		request := cloud.Launch{
			Token: extra.Token, Zone: extra.Zone, Units: extra.Units,
			Marks: marks.AtLaunch(g.settings.Namespace, g.ID, g.keepAnnotation()),
		}
		old := lo.FromPtr(g.stepUsing(extra)).old
		if old != nil && old.group == g {
			request.Replaces = old.ID
		}
		if g.SizesLaunches() {
			g.size(&request, extra, old)
		}
		g.out.Launches = append(g.out.Launches, Launch{
			Launch: request, LookUp: g.lasted(extra.Since, tokenLife), Examine: g.journal.Trial.In(journal.TrialLaunching),
		})
	}
}

// size gives a launch the pods that it is for, and what they and the DaemonSets request.
func (g *group) size(request *cloud.Launch, extra *journal.Extra, old *member) {
	request.Pods = lo.Filter(g.cluster.Pending, func(pod *cluster.Pod, _ int) bool { return pod.UID == extra.Rescues })
	if old != nil {
		request.Pods = old.load().pods
	}
	request.Needs = g.pass.placement().Overhead(g.predict(0, g.modelFor(old), extra.Zone))
	for _, pod := range request.Pods {
		request.Needs = request.Needs.Plus(pod.Requests)
	}
	if old != nil && slices.ContainsFunc(request.Pods, func(pod *cluster.Pod) bool { return pod.Unjudged != "" && g.needsDestination(pod) }) {
		request.Needs, request.Whole = placement.LikeForLike(request.Needs, old.node), true
	}
}
