package eviction

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/placement"
)

// hardestFirst keeps only the pods that may never leave, so that no neighbour moves in vain, and says why the others wait.
// Pods that are down already go before their siblings, and a member stands in for the peers that wait for it.
//
// Some operators let a pod go only once its neighbours have left. So a refusal holds them only briefly,
// unless an earlier drain has shown that their leaving does not help.
func (p *Pacer) hardestFirst(d *Drain) ([]placement.Route, reason.Wait) {
	down, up := lo.FilterReject(d.Routes, func(m placement.Route, _ int) bool { return !m.Pod.Ready && len(m.After) == 0 })
	routes := slices.Concat(down, up)
	behind := p.nextMembers(d)
	holdEnds, inVain := d.Cordoned.Add(p.neighboursHold()), p.stillShut(d)

	var first []*cluster.Pod
	for _, route := range routes {
		hard := placement.ToleratesCordon(route.Pod)
		if p.refuses(d, route.Pod) {
			hard = p.facts.Now.Before(holdEnds) || slices.Contains(inVain, p.budgetName(route.Pod))
		}
		if hard || route.Pod.UID == d.Refused {
			first = append(append(first, cmp.Or(behind[route.Pod], route.Pod)), route.After...)
		}
	}
	routes = lo.Filter(routes, func(m placement.Route, _ int) bool { return behind[m.Pod] == nil })
	held := evicting(d).Till(holdEnds)
	switch {
	case len(inVain) > 0:
		held = reason.BudgetSpent.
			Because("the budget %s stayed shut in an earlier drain, so the other pods of node %s wait for it", inVain[0], d.Node).
			Fix("relax that PodDisruptionBudget; or, if it opens only once they have left, run zoneroller resume").Wait()
	case len(first) == 0:
		return routes, reason.Wait{}
	}
	return lo.Filter(routes, func(m placement.Route, _ int) bool { return slices.Contains(first, m.Pod) }), held
}

// neighboursHold ends well before the drain would time out.
func (p *Pacer) neighboursHold() time.Duration {
	return min(2*p.facts.Interval, p.facts.DrainTimeout/2)
}

// refuses reports whether a budget or a webhook stands against the pod's eviction.
func (p *Pacer) refuses(d *Drain, pod *cluster.Pod) bool {
	return lo.FromPtr(d.Trip(pod.UID)).Denied || p.Shut(pod) && pod.Release == nil && !d.releases(pod)
}

// stillShut returns the budgets that an earlier drain was left with, if all of them are shut on this node too.
// One alone proves nothing, since it may have been waiting for the pod under another.
func (p *Pacer) stillShut(d *Drain) []string {
	if len(d.StayedShut) == 0 {
		return nil
	}
	pods := lo.FromPtr(p.facts.Cluster.Node(d.Node)).Pods
	shut := lo.FilterMap(pods, func(pod *cluster.Pod, _ int) (string, bool) {
		return p.budgetName(pod), pod.Movable() && !pod.Terminating() && p.refuses(d, pod)
	})
	budgets, _ := lo.Find(d.StayedShut, func(budgets []string) bool { return lo.Every(shut, budgets) })
	return budgets
}

// StayedShut returns what to remember of a drain that has timed out, given the pods whose turn it was: their budgets,
// if nothing else kept any of them. Neighbours that were held for what was remembered before do not count.
func (p *Pacer) StayedShut(d *Drain, due []*cluster.Pod) []string {
	if known := p.stillShut(d); known != nil {
		return known
	}
	if !lo.EveryBy(due, func(pod *cluster.Pod) bool { return p.refuses(d, pod) && !lo.FromPtr(d.Trip(pod.UID)).Denied }) {
		return nil
	}
	return lo.Uniq(lo.Map(due, func(pod *cluster.Pod, _ int) string { return p.budgetName(pod) }))
}

func (p *Pacer) budgetName(pod *cluster.Pod) string {
	if budget := p.budgetOf(pod); budget != nil {
		return budget.Namespace + "/" + budget.Name
	}
	return ""
}

// maxComebacks makes three evictions of a pod that comes back, with the first.
const maxComebacks = 2

// Returning finds a pod that has come back to the step's cordoned node as often as it is allowed to, and says why it does.
func (p *Pacer) Returning(d *Drain, pods []*cluster.Pod) (*cluster.Pod, reason.Reason) {
	pod, found := lo.Find(pods, func(pod *cluster.Pod) bool {
		return pod.Node == d.Node && d.cameBack(pod) && d.Trip(pod.UID) == nil && d.Comebacks[p.facts.Workloads.ID(pod).String()] >= maxComebacks
	})
	switch {
	case !found:
		return nil, reason.Reason{}
	case pod.Pinned:
		return pod, reason.NoDestination.Because("pod %s is pinned to node %s, and its owner keeps putting it back", pod.Key(), d.Node).
			Fix("have its owner leave cordoned nodes, or annotate it %s=true if it may end with its node", cluster.DaemonSetPod)
	}
	return pod, reason.NoDestination.Because("pod %s tolerates the cordon, and keeps coming back to node %s", pod.Key(), d.Node).
		Fix("remove its toleration of every taint, or of node.kubernetes.io/unschedulable")
}
