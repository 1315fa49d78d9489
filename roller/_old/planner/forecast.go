package planner

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
)

// allBlockers lists all that has to be cleared before the node can go. Only a thorough plan does.
func (m *member) allBlockers() []status.Finding {
	if !m.group.pass.snapshot.Thorough {
		return nil
	}
	all := slices.AppendSeq([]Blocker{m.blocker}, m.podsBlockers)
	if m.extra() == nil {
		all = slices.AppendSeq(slices.AppendSeq(all, m.dearBlockers), m.homeless)
	}
	// Two proofs may count the nodes differently, and yet refuse the same pod.
	all = lo.UniqBy(lo.Filter(all, func(b Blocker, _ int) bool { return b.Holds() }), func(b Blocker) Blocker {
		return lo.Ternary(b.Code == reason.NoDestination && b.Pod != nil, Blocker{Pod: b.Pod}, b)
	})
	return lo.Map(all, func(b Blocker, _ int) status.Finding { return m.group.finding(b.Reason, b.Pod) })
}

func (g *group) finding(why reason.Reason, pod *cluster.Pod) status.Finding {
	f := status.Finding{Reason: why}
	if pod != nil {
		w := g.pass.workloads.ID(pod)
		f.Namespace, f.Pod, f.Workload = pod.Namespace, pod.Name, w.Kind+"/"+w.Name
		if budgets := g.cluster.BudgetsOf(pod); len(budgets) > 0 && (why.Code == reason.TwoBudgets || why.Code == reason.BudgetNeverOpen) {
			f.Budget = budgets[0].Name
		}
	}
	return f
}

// forecast says what replacing the instance will do to its pods. Only a thorough plan has one.
func (m *member) forecast() (f status.Forecast) {
	g := m.group
	if !g.pass.snapshot.Thorough {
		return f
	}
	switch {
	case m.extra() != nil || m.blocker.Holds():
	case m.step != nil && len(m.step.extras()) > 0:
		f.LaunchZone = m.step.extras()[0].Zone
	case m.purpose.Shrinks():
		f.LaunchZone = lo.FirstOrEmpty(m.foreseen)
	case m.step == nil || m.step.Phase == journal.Launching:
		f.LaunchZone, _ = m.launchZone()
	}
	for _, loss := range m.volumeLosses() {
		g.foreseeLoss(&f, loss)
	}
	for _, pod := range m.load().pods {
		if g.consent.Awaited(pod) {
			f.Warn(g.finding(g.leftToFinish(pod), pod))
			continue
		}
		if g.cluster.Stateful(pod) {
			f.Restarts = append(f.Restarts, pod.Key().String())
		}
		if m.startsFirst(pod) {
			f.StartsFirst = lo.Union(f.StartsFirst, []string{g.pass.workloads.ID(pod).String()})
		}
		for loss := range g.consent.Losses(pod) {
			g.foreseeLoss(&f, loss)
		}
		for _, hazard := range lo.Compact(append(m.hazards(pod), m.changesArchitecture(pod), eviction.BadStartFirst(pod))) {
			f.Warn(g.finding(hazard, pod))
		}
	}
	return f
}

// foreseeLoss lists the volumes that may go. A pod that does is among the warnings.
func (g *group) foreseeLoss(f *status.Forecast, loss eviction.Loss) {
	if loss.Name != "" && loss.Rule != "" {
		whose := g.finding(reason.Reason{}, lo.Ternary(loss.Kind == eviction.PersistentVolume, nil, loss.Pod))
		f.Discard(status.Discard{Kind: string(loss.Kind), Namespace: whose.Namespace, Workload: whose.Workload, Pod: whose.Pod, Volume: loss.Name, Rule: loss.Rule})
	}
}

func (m *member) hazards(pod *cluster.Pod) (hazards []reason.Reason) {
	g := m.group
	w, covered := g.pass.workloads.Owning(pod), pod.Release != nil || m.startsFirst(pod)
	switch {
	case g.consent.Turn(pod) == eviction.ByOwner:
		hazards = append(hazards, reason.Pinned.
			Because("pod %s is pinned to its node, and blocks it unless an operator removes the pod once its neighbours have left", pod.Key()).
			Fix("if none does, let its %s run it on other nodes", pod.Controller.Kind))
	case pod.Controller.Kind == "" && !pod.LikeDaemon:
		hazards = append(hazards, reason.Downtime.Because("pod %s has no controller, so nothing recreates it", pod.Key()))
	case pod.Pinned, covered:
	case w.Pods() == 1 && m.evictsFirst(pod):
		hazards = append(hazards, reason.Downtime.Because("%s has one replica, and is down until its successor is Ready", w.ID).
			Fix("give it room for a second pod, so that its successor can start first"))
	case w.Pods() == 1:
		hazards = append(hazards, reason.Downtime.Because("%s has one replica, and is down until its successor is Ready", w.ID).
			Fix("%s", g.consent.StartFirstRemedy(pod, "run two replicas to avoid that")))
	}
	if budget, found := lo.Find(g.cluster.BudgetsOf(pod), eviction.NeverOpen); found && !covered && !g.consent.Sealed(pod).Holds() {
		hazards = append(hazards, reason.BudgetNeverOpen.
			Because("the budget %s allows no eviction of pod %s, even with every replica healthy", budget.Name, pod.Key()).
			Fix("%s", g.consent.StartFirstRemedy(pod, "unless an operator moves the pod, add a replica or relax the budget")))
	}
	if w.ID.Kind == "Deployment" && g.cluster.Stateful(pod) {
		hazards = append(hazards, reason.NeedsRecreate.
			Because("%s mounts a ReadWriteOnce volume; a roll moves it safely, but a rolling update of its own meets a Multi-Attach error", w.ID).
			Fix("make sure that its strategy is Recreate"))
	}
	if len(pod.HostPaths) > 0 && !pod.ClaimlessMember() && g.consent.Turn(pod) != eviction.Last {
		hazards = append(hazards, reason.HostPath.
			Because("pod %s can write to %s on its node, and what it keeps there ends with the node", pod.Key(), pod.HostPaths[0].Path).
			Fix("if that is data, move it to a PersistentVolume, or annotate the pod %s=false", cluster.SafeToEvict))
	}
	if pod.Unjudged != "" && !pod.Pinned {
		hazards = append(hazards, reason.Unjudged.
			Because("pod %s depends on %s, which cannot be judged, so it needs a like-for-like replacement", pod.Key(), pod.Unjudged))
	}
	return hazards
}

// The times that an estimate assumes.
const (
	usualBoot  = 2 * time.Minute
	usualDrain = time.Minute
)

// estimate has the first node go alone, and the others in waves. Members of one stateful workload go one at a time.
func (g *group) estimate() (e status.Estimate) {
	going := lo.Filter(g.members, func(m *member, _ int) bool { return m.outdated != "" && !m.blocker.Holds() })
	if !g.pass.snapshot.Thorough {
		return e
	}
	if g.successor != nil && slices.ContainsFunc(g.members, (*member).willMove) {
		e.SuccessorNodes = g.successor.endsWith
	}
	if len(going) == 0 {
		return e
	}
	surge, drain := max(g.surge(), 1), max(usualDrain, g.settings.DeregisterDelay)
	waves := 1 + (len(going)-1+surge-1)/surge
	members := lo.CountValues(lo.FlatMap(going, func(m *member, _ int) []*health.Workload { return lo.Uniq(m.load().quorums) }))
	inTurn := usualBoot + time.Duration(lo.Max(lo.Values(members)))*(usualDrain+g.settings.Settle)
	e.Seconds = int((max(time.Duration(waves)*(usualBoot+drain), inTurn) + g.settings.Soak).Seconds())
	e.ExtraInstances = min(surge, lo.CountBy(going, func(m *member) bool { return !m.purpose.Shrinks() || len(m.foreseen) > 0 }))
	return e
}
