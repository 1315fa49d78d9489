package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

const (
	// maxSurge keeps a journal far below the size limit of a ConfigMap.
	maxSurge = 100
	// lookAhead is how many nodes at the head of the queue are examined in full, whether or not they can start.
	lookAhead = 8
)

// fillQueue orders the outdated instances, and makes the cheap checks. Nodes with hurt pods come first, and those with
// other pods that are down next. The oldest revision goes before newer ones, or frequent revisions would move the same
// pods again and again. Stateful nodes come early, because they go one at a time, and those whose drain may well time
// out come late, where they hold up no other.
func (g *group) fillQueue() {
	g.queue = lo.Filter(g.members, func(m *member, _ int) bool { return m.outdated != "" && m.step == nil && m.extra() == nil })
	for _, m := range g.queue {
		m.ailing = m.isAiling()
		if !g.hold.Holds() {
			m.blocker.Reason = m.unapproved()
		}
		if !m.blocker.Holds() {
			m.blocker = cmp.Or(m.podsBlocker(), Blocker{Reason: m.setback()})
		}
	}
	born := g.revisionsBorn()
	slices.SortFunc(g.queue, func(a, b *member) int {
		return cmp.Or(
			compareBools(b.suspect(), a.suspect()),
			comparePrecedence(a, b),
			g.journal.Setbacks[a.ID].Count-g.journal.Setbacks[b.ID].Count,
			compareBools(a.load().immovable, b.load().immovable),
			compareBools(b.ailing, a.ailing),
			born[a.Revision].Compare(born[b.Revision]),
			compareBools(len(b.load().quorums) > 0, len(a.load().quorums) > 0),
			cmp.Compare(a.zoneOfVolumes(), b.zoneOfVolumes()),
			cmp.Compare(a.ID, b.ID))
	})
	g.takeZonesInTurn()
}

// isAiling reports whether a pod has stopped being Ready on a node that a roll may just have brought.
func (m *member) isAiling() bool {
	g := m.group
	return !g.journal.LastProgress.IsZero() && m.joinedAfter(g.now.Add(-24*time.Hour)) &&
		slices.ContainsFunc(m.load().pods, func(pod *cluster.Pod) bool { return !pod.FellAt().IsZero() })
}

// revisionsBorn returns when the oldest node of each revision joined.
func (g *group) revisionsBorn() map[cloud.Revision]time.Time {
	born := map[cloud.Revision]time.Time{}
	for _, m := range g.members {
		born[m.Revision] = cmp.Or(born[m.Revision], g.now)
		if m.node != nil {
			born[m.Revision] = lo.Earliest(born[m.Revision], m.node.Object.CreationTimestamp.Time)
		}
	}
	return born
}

// comparePrecedence puts primaries late and the roller's own node last. It holds across groups.
func comparePrecedence(a, b *member) int {
	return cmp.Or(compareBools(a.load().self, b.load().self), a.load().primaries-b.load().primaries)
}

func compareBools(a, b bool) int { return count(a) - count(b) }

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func (m *member) zoneOfVolumes() cluster.Zone {
	if m.load().zonal {
		return m.Zone
	}
	return ""
}

// surge is the number of steps in flight that the group's policy allows.
func (g *group) surge() int {
	own := len(g.members) - lo.CountBy(g.journal.Extras, func(e *journal.Extra) bool { m := g.byID[e.Instance]; return m != nil && m.Live() })
	return min(g.policy.Surge.Of(own+lo.FromPtr(g.journal.Roll).Removed), maxSurge)
}

// freeSlots is how many more steps may launch.
func (g *group) freeSlots() int {
	surge := g.surge()
	if !g.proven() {
		surge = 1
	}
	busy := lo.CountBy(g.steps, func(s *step) bool { return s.Phase != journal.Recovering && !s.slow() })
	if !g.raises() {
		busy += len(g.returnableSpares())
	}
	return surge - busy
}

// startSteps gives steps to the nodes that are next, as far as the surge allows.
func (g *group) startSteps() {
	g.queue = slices.DeleteFunc(g.queue, func(m *member) bool { return m.step != nil })
	passed := 0
	for _, m := range g.queue {
		if (passed < lookAhead || g.pass.snapshot.Thorough) && !m.examine().Holds() {
			passed++
		}
		if source := m.source(); !g.hold.Holds() && source.retriesSoon(m.Zone) && source.shortage(m.Zone) == m.blocker.Reason {
			g.aboutToStart = true
			g.await(m.blocker.Till(source.journal.Shortages[m.Zone].Until))
		}
	}
	if passed == 0 || g.hold.Holds() {
		g.startWhere(func(m *member) bool { return m.mendsDespiteAbort() && !g.backingOff() && g.freeSlots() > 0 })
		return
	}
	if wait := g.queueWaits(); wait.Holds() {
		g.await(wait)
		if wait.Code == reason.Queued {
			g.aboutToStart = g.journal.Guards.Held()
		} else {
			g.waiting = wait.Reason
		}
		return
	}
	mayLaunch := !g.raises() || !g.returningSpares()
	if mayLaunch && !g.journal.Roll.Soaked {
		g.startWhere(func(m *member) bool { return g.freeSlots() > 0 && (m.suspect() || m.ailing || m.makesGoodCanary()) })
	}
	// Spares are used first. But one that a drain made free would send the next raise to its zone again.
	if !g.seeking() {
		g.startWhere(func(m *member) bool { return m.purpose == journal.Replace && g.spareIn(m.Zone) != nil })
	}
	if g.freeSlots() > 0 && mayLaunch {
		// A step that has to wait for another holds its slot idle, so such nodes are taken last.
		scarce := g.turnsAreScarce()
		g.startWhere(func(m *member) bool { return g.freeSlots() > 0 && !m.contends(scarce) })
		g.startWhere(func(*member) bool { return g.freeSlots() > 0 })
	}
	g.aboutToStart = g.aboutToStart || g.returningSpares()
}

// makesGoodCanary reports whether the node would try the revision with stateless pods alone, and no other step does.
func (m *member) makesGoodCanary() bool {
	return len(m.load().quorums) == 0 && !m.load().immovable && m.group.journal.Setbacks[m.ID].Count == 0 && m.proves() &&
		!slices.ContainsFunc(m.group.steps, (*step).isCanary)
}

// queueWaits holds the whole queue for a failed call, what the watch has found, the soak or the gates.
func (g *group) queueWaits() reason.Wait {
	ready := lo.Filter(g.queue, func(m *member, _ int) bool { return !m.blocker.Holds() })
	switch back, soak := g.goingBack(), g.soakWait(); {
	case g.backingOff():
		return reason.Queued.Because("a call has failed").Till(g.failure().RetryAt)
	case back.Holds():
		return back
	case slices.ContainsFunc(ready, (*member).suspect):
		return reason.Wait{}
	case g.watch().Relapse.Holds():
		return g.watch().Relapse
	case g.watch().Bystander.Holds():
		return g.watch().Bystander
	case soak.Holds() && g.soaking() && lo.EveryBy(ready, (*member).proves):
		return soak
	}
	return g.gateSince(time.Time{})
}

// seeking reports whether a step is raising desired capacity until an instance lands in its zone.
func (g *group) seeking() bool {
	return g.raises() && slices.ContainsFunc(g.served(), func(s *step) bool {
		return s.Phase == journal.Launching && (len(s.extras()) == 0 || slices.ContainsFunc(s.extras(), journal.Is(journal.Awaited)))
	})
}

func (g *group) startWhere(wanted func(*member) bool) {
	for _, m := range g.queue {
		if m.blocker.Holds() || len(g.steps) >= 2*maxSurge || !wanted(m) || m.examine().Holds() {
			continue
		}
		m.wait = m.goesAfter(func(peer *member) bool { return peer.step == nil })
		if g.soaking() {
			m.wait = cmp.Or(m.wait, m.awaitsCanary(func(*step) bool { return true }).Reason)
		}
		if m.wait.Holds() {
			continue
		}
		if m.mustWaitForRoom() {
			g.aboutToStart = true
			continue
		}
		g.markStarted()
		s := m.begin(m.purpose, "%s %s: %s", verb(m.purpose), m, m.outdated)
		for s.Phase == journal.Launching && len(s.extras()) == 0 && !s.Purpose.Shrinks() {
			if waits := s.follow(s.provided()); waits {
				break
			}
		}
	}
	g.queue = slices.DeleteFunc(g.queue, func(m *member) bool { return m.step != nil })
}

func verb(purpose journal.Purpose) string {
	if purpose.Shrinks() {
		return "removing"
	}
	return "replacing"
}

// mustWaitForRoom reports whether the steps ahead hold what the group's limits leave.
func (m *member) mustWaitForRoom() bool {
	if m.purpose.Shrinks() {
		return m.atMinimum().Holds()
	}
	zone, _ := m.launchZone()
	return m.group.spareIn(zone) == nil && m.group.overLimit(m, zone, 1).Holds()
}

// turnsAreScarce reports whether the nodes with zonal volumes, at one zone in each round of boots, would take half as long
// again as the queue.
func (g *group) turnsAreScarce() bool {
	zonal := func(m *member) bool { return !m.blocker.Holds() && m.load().zonal }
	return lo.SumBy(g.pass.groups, func(other *group) int { return lo.CountBy(other.queue, zonal) }) > 3*len(g.queue)/2
}

// contends reports whether the node would wait for the steps in flight. Where turns are scarce, it may boot beside
// another group's zone, or the turn would lie unused for a while each time that it passed between groups.
func (m *member) contends(scarce bool) bool {
	if len(m.load().quorums) == 0 {
		return false
	}
	ahead := lo.Filter(m.group.pass.steps(), func(s *step, _ int) bool {
		if s.old == nil || s.Phase == journal.Recovering {
			return false
		}
		other := s.old.load()
		return lo.Some(other.quorums, m.load().quorums) || other.zonal && m.load().zonal && s.Zone != m.Zone
	})
	return slices.ContainsFunc(ahead, func(s *step) bool {
		return s.group == m.group || s.Zone != ahead[0].Zone || s.Phase == journal.Launching && !scarce
	})
}

// goesAfter names an outdated node that has to go before this one, and is still to be waited for.
// A primary follows its replicas, so that a roll costs one switchover. The roller's own node follows its group.
func (m *member) goesAfter(pending func(*member) bool) reason.Reason {
	if m.suspect() {
		return reason.Reason{}
	}
	ahead := func(peer *member) bool {
		return peer != nil && peer.outdated != "" && peer.Live() && comparePrecedence(peer, m) < 0 && peer.extra() == nil &&
			!peer.group.hold.Holds() && pending(peer) && (peer.step != nil || !peer.examine().Holds())
	}
	if m.load().self {
		if peer, found := lo.Find(m.group.members, ahead); found {
			return reason.Queued.Because("the roller's own node goes after %s", peer)
		}
	}
	for _, w := range m.load().quorums {
		for _, pod := range w.Members {
			if peer := m.group.pass.members[pod.Node]; m.load().primaries > 0 && ahead(peer) {
				return reason.Queued.Because("a primary goes last, after pod %s on %s", pod.Key(), peer)
			}
		}
	}
	return reason.Reason{}
}
