package step

import (
	"cmp"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/roll"
)

// ending takes a drained node to its termination. It checks before each request that the node is still empty, has let
// its volumes go, and has nothing that may not end with it.
type ending struct{ mover }

func (m ending) decide() Outcome {
	g, node := m.group, m.old.Node
	switch {
	case !m.Asked.IsZero():
		wait := cmp.Or(g.Failure.Reason, reason.Terminating.Because("instance %s is being terminated", m.Instance)).Wait()
		wait.Read = g.Lasted(m.Asked, g.Settings.ReadLag)
		return Outcome{wait: wait}
	case !m.old.Empty():
		return next(news.PodArrived, "")
	case m.Goal.Then == fleet.Stay:
		return next(news.TakenBack, "the hurt pods of %s have other nodes", m)
	case node != nil && !node.Cordoned():
		return Outcome{wait: m.beingCordoned()}
	}
	// A new node that has failed is no reason to give up, and so to return it, before the watch has its verdict.
	if relapse := m.verdict.Calm(m.work); relapse.Holds() && m.Phase == fleet.Watching {
		return Outcome{wait: relapse}
	}
	at := m.at()
	if o := m.endure(cmp.Or(m.checks.Node(m.old).Reason, at.Anchor(), at.Strands(at.Dependents()...)), g.Lag()); o.decided() {
		return o
	}
	volume, mounted := m.old.Attached()
	// A pod whose volume never detaches is back only once the instance has gone.
	if volume == "" {
		if o := first(m.successorsPlaced, m.watching); o.decided() {
			return o
		}
	}
	switch wait := cmp.Or(m.detaching(volume, mounted), m.deregistering(), m.aboveMinimum(), m.turns.MayTerminate(m.work), m.stocks[g].FreshRead()); {
	case wait.Holds() && volume != "" && !mounted:
		return Outcome{wait: wait, clock: obstacleClock}
	case wait.Holds():
		return Outcome{wait: wait}
	case m.Phase == fleet.Terminating:
		return Outcome{Again: true, Terminate: true}
	case volume != "":
		m.warn(reason.StaleAttachment.Because("%s is still attached to %s, which no longer uses it, so it is passed over", volume, m).
			Fix("check the CSI driver's attacher, and delete the attachment if it remains"))
	}
	m.recordEnd()
	return Outcome{Terminate: true, edge: news.Terminating.Say("terminating instance %s", m.Instance)}
}

// watching keeps the drained node until its pods are back, and the revision has done no harm.
func (m ending) watching() Outcome {
	v := m.verdict
	if m.Phase == fleet.Terminating {
		return Outcome{}
	}
	if v.Untried(m.work, m.Tried) {
		m.Tried = m.group.Now
		return Outcome{Again: true, Tries: true}
	}
	o := Outcome{wait: cmp.Or(v.PodsBack(m.work), v.Calm(m.work), v.Keeps(m.work, m.Tried))}
	if o.wait.Holds() && m.Phase == fleet.Detaching {
		o.edge = news.Kept.Say("%s is kept until its pods have proved to work elsewhere", m)
	}
	return o
}

// detaching passes over an attachment that nothing has used for a while, once the drain timeout is up.
func (m ending) detaching(volume string, mounted bool) reason.Wait {
	switch g := m.group; {
	case volume == "", m.Phase == fleet.Terminating && !mounted:
	case !g.Lasted(m.Since, g.Settings.DrainTimeout), !mounted && !g.Lasted(m.BlockedSince, g.Lag()):
		return reason.Detaching.Because("%s is still attached to %s", volume, m).Wait()
	case mounted:
		return reason.Detaching.Because("%s is still mounted on %s after ROLLER_DRAIN_TIMEOUT (%s)", volume, m, reason.Span(g.Settings.DrainTimeout)).
			Fix("check the CSI driver and the kubelet there; the instance stays until the volume is unmounted").Wait()
	}
	return reason.Wait{}
}

func (m ending) deregistering() reason.Wait {
	delay := m.group.Settings.DeregisterDelay
	if m.old.Node == nil || m.group.Lasted(m.Excluded, delay) {
		return reason.Wait{}
	}
	return cmp.Or(m.turns.StaysTarget(m.work),
		reason.Deregistering.Because("load balancers are given ROLLER_DEREGISTER_DELAY (%s) to drop %s", reason.Span(delay), m).Till(m.Excluded.Add(delay)))
}

func (m ending) aboveMinimum() reason.Wait {
	if !m.Goal.Shrinks() {
		return reason.Wait{}
	}
	return m.checks.AtMinimum(m.old).Wait()
}

// recovering follows what the node was not kept for: the pods of a step that was given up, or that could not start
// beside it. The gates then have their say.
func (m mover) recovering() Outcome {
	if wait := m.verdict.PodsBack(m.work); wait.Holds() {
		return Outcome{wait: wait}
	}
	if replaced := !m.Abandoned && !m.Goal.Undoes(); !replaced || m.Harmful || m.Node == "" {
		return next(news.Recovered, "")
	}
	if wait := m.turns.Gates(m.Since); wait.Holds() && m.decision.Hold.Effect != roll.Unwind {
		return Outcome{wait: wait}
	}
	return next(news.Recovered, "the workloads of %s have recovered", m)
}
