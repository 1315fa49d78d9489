package step

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/placement"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
)

// launch wants n more instances for the step: a spare if there is one, else new ones.
func (m mover) launch(n int) Outcome {
	g, stock := m.group, m.stocks[m.work.Supplier]
	zone, why := m.at().LaunchZone()
	want := m.at().Want(zone, n)
	switch {
	case stock.Group == g && stock.SpareIn(zone) != nil:
		return Outcome{Want: &want}
	case why.Holds():
		return waitFor(why)
	case g.Now.Before(m.RetryAt):
		return Outcome{wait: reason.Queued.Because("the replacement of %s was lost, and is launched again after a pause", m).Till(m.RetryAt)}
	}
	if wait := cmp.Or(m.turns.MayLaunch(m.work), limit.Over(stock, want).Wait(), stock.MayBorrow(want)); wait.Holds() {
		return Outcome{wait: wait}
	}
	return Outcome{Want: &want, wait: cmp.Or(m.booting(), stock.Coming(&supply.Extra{Zone: zone}, nil).Wait())}
}

// outOfReach tells a launch that cannot be had from one that waits its turn.
func (m mover) outOfReach(o Outcome) bool {
	code := o.wait.Code
	return o.Want == nil && code != "" && code != reason.Queued && code != reason.Booting &&
		(code != reason.AtMaximum || !limit.WillFree(m.stocks[m.work.Supplier], m.old))
}

// addCapacity launches as many more instances as prove the drain. It decides nothing when more would not help.
func (m mover) addCapacity(d placement.Drain) Outcome {
	n, why := m.at().More(d)
	if n == 0 || why.Holds() {
		return waitFor(why)
	}
	return m.launch(n)
}

// makeRoom answers a refused proof: wait for nodes on their way, or launch more, or give the refusal.
func (m mover) makeRoom(d placement.Drain, refusal *placement.Refusal) Outcome {
	at, pod := m.at(), refusal.Pod
	if wait := m.booting(); wait.Holds() {
		return Outcome{wait: wait}
	}
	if !m.group.Lasted(m.BlockedSince, m.group.Settings.ReadyTimeout) && at.OthersWouldDo(d) {
		return blockedBy(reason.Booting.Because("pod %s needs room on a node that %s is already launching", pod.Key(), m.work.Supplier.ID))
	}
	switch o := m.addCapacity(d); {
	case o.decided() && !m.outOfReach(o):
		return o
	case at.OnlySecondPodLacksRoom(d, pod):
		return m.evictFirst(pod, "a second pod would have no node: "+refusal.String())
	case !o.decided():
		return blockedBy(at.Refused(refusal))
	default:
		o.wait.Message = fmt.Sprintf("pod %s needs the room of another node, but %s", pod.Key(), o.wait.Message)
		return blockedBy(o.wait.Reason)
	}
}

// evictFirst has the pod go in the ordinary way.
func (m mover) evictFirst(pod *cluster.Pod, cause string) Outcome {
	m.Drain = m.Drain.EvictingFirst(m.group.Workloads, pod.UID)
	m.warn(reason.Downtime.Because("pod %s is evicted before its successor starts, because %s", pod.Key(), cause).
		Fix("to keep it up, make room for a second pod"))
	return Outcome{Again: true}
}

// successorsPlaced lifts the cordon when the scheduler cannot place a successor after all, since the old node
// is the one place known to suit it. The step then proves its drain again, and launches more if that helps.
func (m mover) successorsPlaced() Outcome {
	g, pod := m.group, cmp.Or(m.strandedSuccessor(), m.strandedSince())
	if pod == nil {
		return Outcome{}
	}
	why, long := reason.NoDestination.Because("the scheduler finds no node for pod %s, which may need %s", pod.Key(), m).Fix("see the pod's events"), g.Lag()
	if m.room.Refuses(m.at().Rest()) != nil {
		long /= 8
	}
	switch {
	case !g.Lasted(m.BlockedSince, long):
		return Outcome{wait: why.Till(cmp.Or(m.BlockedSince, g.Now).Add(long)), clock: obstacleClock}
	case m.Stalls > 0:
		return m.setBack(setback.Setback{Reason: why}, g.Settings.StallTimeout)
	}
	m.Stalls, m.RetryAt = 1, g.Now.Add(supply.Pause(1, g.Settings.StallTimeout))
	return m.uncordon(why.Fix("the node is uncordoned, and its drain proved again"))
}

func (m mover) strandedSuccessor() *cluster.Pod {
	ws := m.group.Workloads
	for _, trip := range m.Drain.Trips {
		// A successor may rightly wait for its predecessor to vacate a port, a zone or a volume.
		if pod, _ := ws.Successor(trip); pod != nil && pod.Node == "" && pod.Unschedulable && m.old.Node != nil && (trip.Release || ws.PodOf(trip) == nil) {
			return pod
		}
	}
	return nil
}

// strandedSince returns a pod that has lost its node since this one was cordoned, and whose volume no other node can reach.
func (m mover) strandedSince() *cluster.Pod {
	if m.Phase == fleet.Draining || !m.Goal.Replaces() {
		return nil
	}
	pod, _ := lo.Find(m.at().WantedBy(), func(pod *cluster.Pod) bool {
		return pod.Unschedulable && len(pod.Claims) > 0 && pod.CreationTimestamp.After(m.Drain.Cordoned) && m.at().Strands(pod).Holds()
	})
	return pod
}

// booting names an extra of the step that is not usable yet.
func (m mover) booting() reason.Wait {
	for _, extra := range m.stocks.For(m.work) {
		if extra.Instance != m.Instance && extra.Stage != supply.Usable {
			return m.stocks[m.work.Supplier].Coming(extra, m.old).Wait()
		}
	}
	return reason.Wait{}
}
