package planner

import (
	"cmp"
	"iter"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// Blocker is why a node cannot go, with the pod that is the cause, if one is.
type Blocker struct {
	reason.Reason
	Pod *cluster.Pod
}

func first(blockers iter.Seq[Blocker]) Blocker {
	for blocker := range blockers {
		if blocker.Holds() {
			return blocker
		}
	}
	return Blocker{}
}

func (m *member) podsBlocker() Blocker { return first(m.podsBlockers) }

func (m *member) budgetsBlocker() Blocker { return first(m.budgetsBlockers) }

// podsBlockers yields why the node's pods may not be evicted, among zero values. It is cheap enough for every node.
func (m *member) podsBlockers(yield func(Blocker) bool) {
	g := m.group
	if m.node == nil {
		return
	}
	for blocker := range m.nodeBlockers {
		if !yield(blocker) {
			return
		}
	}
	for _, pod := range m.load().pods {
		if pod.Terminating() || g.consent.Awaited(pod) {
			continue
		}
		for why := range g.consent.Objections(pod) {
			if !yield(Blocker{why, pod}) {
				return
			}
		}
	}
	if m.suspect() {
		return
	}
	for _, pod := range m.load().pods {
		// A member that the roller took down is a wait, not a block.
		why := g.pass.workloads.MustStay(pod)
		if why.Holds() && len(g.pass.workloads.Owning(pod).Moves) == 0 && !g.consent.Awaited(pod) && !yield(Blocker{why, pod}) {
			return
		}
	}
	yield(m.behindSlowPeer())
}

// nodeBlockers yields why the node itself may not end, whatever becomes of its pods.
func (m *member) nodeBlockers(yield func(Blocker) bool) {
	if m.node == nil || m.step != nil && len(m.step.Only) > 0 || !yield(m.nodeBlocker()) {
		return
	}
	for _, loss := range m.localVolumes() {
		if !yield(Blocker{loss.Objection, loss.Pod}) {
			return
		}
	}
}

func (m *member) nodeBlocker() Blocker {
	g := m.group
	record, err := m.record()
	// In a NodePool the roller sets that annotation itself, and a claim has it from its launch.
	ours := record.Keep == cloud.DoNotDisrupt || g.KeepAnnotation == cloud.DoNotDisrupt && m.extra() != nil
	daemon, _ := lo.Find(m.node.Pods, (*cluster.Pod).Daemon)
	switch protected := eviction.NodeProtected(m.node); {
	case err != nil:
		return Blocker{Reason: badMarks(m.node, err)}
	case protected.Holds() && !ours:
		return Blocker{Reason: protected}
	case daemon != nil && g.settings.Drain && !g.settings.IgnoreDaemonSets:
		return Blocker{reason.DaemonSetPod.Because("pod %s belongs to a DaemonSet", daemon.Key()).Fix("set ROLLER_IGNORE_DAEMONSETS=true"), daemon}
	}
	return Blocker{}
}

func (m *member) budgetsBlockers(yield func(Blocker) bool) {
	consent := &m.group.consent
	for _, pod := range m.load().pods {
		if pod.Terminating() || consent.Awaited(pod) {
			continue
		}
		why := consent.TwoBudgets(pod)
		if !why.Holds() && m.load().immovable && !m.startsFirst(pod) {
			why = consent.Sealed(pod)
		}
		if !yield(Blocker{why, pod}) {
			return
		}
	}
}

// setback says why the instance is left alone for now, after a step of its own has failed.
func (m *member) setback() reason.Reason {
	g := m.group
	switch setback := g.journal.Setbacks[m.ID]; {
	case !g.now.Before(setback.Until), setback.Resumes != g.order.Resumes,
		setback.ByBudget && !slices.ContainsFunc(m.load().pods, func(pod *cluster.Pod) bool {
			return m.shutOut(pod) || setback.ReleaseDenied && g.pass.pacer.Shut(pod)
		}),
		setback.Pod != "" && !slices.ContainsFunc(m.load().pods, func(pod *cluster.Pod) bool { return pod.UID == setback.Pod }),
		setback.Reason.Code == reason.NoDestination && m.foundLabel(setback.Pod):
		return reason.Reason{}
	default:
		return setback.Reason
	}
}

// keepsGetting reports whether that pod is on the node, and a cordon would not keep its successor away.
func (m *member) keepsGetting(uid types.UID) bool {
	return slices.ContainsFunc(m.load().pods, func(pod *cluster.Pod) bool {
		return pod.UID == uid && (pod.Pinned || placement.ToleratesCordon(pod))
	})
}

// shutOut reports whether the pod's budget is shut, and no successor that starts first would open it.
func (m *member) shutOut(pod *cluster.Pod) bool {
	return m.group.pass.pacer.Shut(pod) && pod.Release == nil && !m.startsFirst(pod)
}

// examine makes the dearer checks, once, for a node that is among the next.
func (m *member) examine() Blocker {
	if !m.examined && !m.blocker.Holds() {
		m.examined, m.blocker = true, first(m.dearBlockers)
	}
	return m.blocker
}

func (m *member) dearBlockers(yield func(Blocker) bool) {
	// Whether a second pod has room decides whether its budget is in the way.
	room := m.roomAtAll()
	for blocker := range m.budgetsBlockers {
		if !yield(blocker) {
			return
		}
	}
	_ = yield(room) && m.purpose.Shrinks() && yield(Blocker{Reason: m.atMinimum()})
}

// roomBlocker says why the node's pods could not be given room.
func (m *member) roomBlocker() Blocker {
	switch m.purpose {
	case journal.Remove:
		return cmp.Or(m.removalBlocker(), Blocker{Reason: m.anchor()})
	case journal.Transfer:
		return m.successorBlocker()
	}
	g := m.source()
	zone, why := m.launchZone()
	if !why.Holds() && !g.roomWillFree(m) && !g.returningSpares() {
		why = g.overLimit(m, zone, 1)
	}
	if why.Holds() && g.spareIn(zone) == nil {
		return Blocker{Reason: why}
	}
	if refusal := m.wouldFit(zone); refusal != nil {
		return noDestination(refusal)
	}
	return m.backlog(zone)
}

func noDestination(refusal *placement.Refusal) Blocker {
	if refusal == nil {
		return Blocker{}
	}
	why := reason.NoDestination.Because("pod %s would have no node: %s", refusal.Pod.Key(), refusal).
		Fix("relax the constraint, or give the pod a node that meets it")
	return Blocker{why, refusal.Pod}
}
