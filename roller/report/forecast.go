package report

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/consent"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/room"
)

// forecast says what replacing the instance will do to its pods. Only a thorough plan has one.
func (r *reporter) forecast(m *fleet.Member) (f status.Forecast) {
	g := r.Group
	if !g.Thorough {
		return f
	}
	at := r.room.Of(m)
	f.LaunchZone = r.launchZone(at)
	r.foreseeLosses(&f, at.VolumeLosses())
	for _, pod := range m.Load().Pods {
		if g.Consent.Awaited(pod) && !g.Consent.Allows(pod) {
			f.Warn(r.finding(g.Consent.LeftToFinish(pod), pod))
			continue
		}
		if g.Cluster.Stateful(pod) {
			f.Restarts = append(f.Restarts, pod.Key().String())
		}
		if at.StartsFirst(pod) {
			f.StartsFirst = lo.Union(f.StartsFirst, []string{g.Workloads.ID(pod).String()})
		}
		r.foreseeLosses(&f, g.Consent.Losses(pod))
		for _, hazard := range lo.Compact(append(hazards(at, pod), changesArchitecture(at, pod), consent.BadStartFirst(pod))) {
			f.Warn(r.finding(hazard, pod))
		}
	}
	return f
}

func (r *reporter) launchZone(at *room.Case) (zone cluster.Zone) {
	switch w := at.Work; {
	case r.stock.Extra(at.ID) != nil || r.checks.Blocked(at.Member):
	case w != nil && len(r.room.Stocks.For(w)) > 0:
		zone = r.room.Stocks.For(w)[0].Zone
	case at.Outdated() && !at.Goal.Replaces():
		zone = lo.FirstOrEmpty(at.Foreseen)
	case w == nil || w.Phase == fleet.Launching:
		zone, _ = at.LaunchZone()
	}
	return zone
}

// foreseeLosses lists the volumes that may go. A pod that does is among the warnings.
func (r *reporter) foreseeLosses(f *status.Forecast, losses []consent.Loss) {
	for _, loss := range losses {
		if loss.Name != "" && loss.Rule != "" {
			whose := r.finding(reason.Reason{}, lo.Ternary(loss.Kind == consent.PersistentVolume, nil, loss.Pod))
			f.Discard(status.Discard{Kind: string(loss.Kind), Namespace: whose.Namespace, Workload: whose.Workload, Pod: whose.Pod, Volume: loss.Name, Rule: loss.Rule})
		}
	}
}

func hazards(at *room.Case, pod *cluster.Pod) (hazards []reason.Reason) {
	g := at.Group
	w, covered := g.Workloads.Owning(pod), pod.Release != nil || at.StartsFirst(pod)
	switch {
	case g.Consent.Wave(pod) == consent.ByOwner:
		hazards = append(hazards, reason.Pinned.
			Because("pod %s is pinned to its node, and blocks it unless an operator removes the pod once its neighbours have left", pod.Key()).
			Fix("if none does, let its %s run it on other nodes", pod.Controller.Kind))
	case pod.Controller.Kind == "" && !pod.LikeDaemon:
		hazards = append(hazards, reason.Downtime.Because("pod %s has no controller, so nothing recreates it", pod.Key()))
	case pod.Pinned, covered:
	case w.Pods() == 1 && at.EvictsFirst(pod):
		hazards = append(hazards, reason.Downtime.Because("%s has one replica, and is down until its successor is Ready", w.ID).
			Fix("give it room for a second pod, so that its successor can start first"))
	case w.Pods() == 1:
		hazards = append(hazards, reason.Downtime.Because("%s has one replica, and is down until its successor is Ready", w.ID).
			Fix("%s", g.Consent.StartFirstRemedy(pod, "run two replicas to avoid that")))
	}
	if budget, found := lo.Find(g.Cluster.BudgetsOf(pod), consent.NeverOpen); found && !covered && !g.Consent.Sealed(pod).Holds() {
		hazards = append(hazards, reason.BudgetNeverOpen.
			Because("the budget %s allows no eviction of pod %s, even with every replica healthy", budget.Name, pod.Key()).
			Fix("%s", g.Consent.StartFirstRemedy(pod, "unless an operator moves the pod, add a replica or relax the budget")))
	}
	if w.ID.Kind == "Deployment" && g.Cluster.Stateful(pod) {
		hazards = append(hazards, reason.NeedsRecreate.
			Because("%s mounts a ReadWriteOnce volume; a roll moves it safely, but a rolling update of its own meets a Multi-Attach error", w.ID).
			Fix("make sure that its strategy is Recreate"))
	}
	if len(pod.HostPaths) > 0 && !pod.ClaimlessMember() && g.Consent.Wave(pod) != consent.Last {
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

// changesArchitecture warns of what no proof can show: whether the pod's images run on the receiver's nodes.
func changesArchitecture(at *room.Case, pod *cluster.Pod) reason.Reason {
	if !at.Goal.Moves() {
		return reason.Reason{}
	}
	to := at.Supplier()
	here, there := at.Node.Object.Labels[corev1.LabelArchStable], likeness.Predict(to, 0, at.Like(), at.Zone).Object.Labels[corev1.LabelArchStable]
	if here == there || here == "" || there == "" || slices.Contains(likeness.SelectedKeys(pod), corev1.LabelArchStable) {
		return reason.Reason{}
	}
	return reason.Unjudged.Because("%s runs on %s, and the nodes of %s are %s", to.Workloads.ID(pod), here, to.ID, there).
		Fix("make sure that its images are built for both, or have it select %s=%s", corev1.LabelArchStable, here)
}

// estimate is made only for a preview, and leaves out the nodes that are blocked.
func (r *reporter) estimate() (e status.Estimate) {
	g := r.Group
	if !g.Thorough {
		return e
	}
	if g.Receiver != nil && g.Has(r.Turns.WillMove) {
		e.ReceiverNodes = r.room.EndsWith(g.Receiver)
	}
	going := g.Where(func(m *fleet.Member) bool { return m.Outdated() && !r.checks.Blocked(m) })
	if len(going) == 0 {
		return e
	}
	e.Seconds = int(g.Estimate(going...).Takes().Seconds())
	e.ExtraInstances = min(r.stock.Surge(), lo.CountBy(going, func(m *fleet.Member) bool { return m.Goal.Replaces() || len(r.room.Of(m).Foreseen) > 0 }))
	return e
}
