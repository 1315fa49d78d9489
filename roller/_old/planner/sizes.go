package planner

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/capacity"
	"zoneroller/roller/old/journal"
)

// toBeDeleted is the taint of a node that cluster-autoscaler has begun to remove.
const toBeDeleted = "ToBeDeletedByClusterAutoscaler"

// reading is the group as the ledger sees it. What explains a change is looked up only when there is one.
func (g *group) reading() capacity.Reading {
	ledger := &g.journal.Ledger
	r := capacity.Reading{Scaling: *g.Scaling, Instances: g.Instances, At: g.ReadAt, Lag: g.readLag()}
	if !ledger.Open || r.Desired == ledger.Expected && ledger.Raise.Units == 0 && len(ledger.Terminations) == 0 {
		return r
	}
	weight := cloud.Units(1)
	for _, m := range g.members {
		weight = max(weight, m.Weight)
		// Whoever is at work on the group has not acted on a stale reading.
		if m.node != nil && g.Other == "" && slices.ContainsFunc(m.node.Pods, (*cluster.Pod).Movable) {
			r.Occupied += m.Weight
		}
	}
	if waiting := g.unschedulable(); waiting > 0 {
		// Others that waited with them may have taken a borrowed node since.
		taken := lo.CountBy(g.members, func(m *member) bool { return m.extra() != nil && len(m.load().pods) > 0 })
		r.Demand = weight * cloud.Units(waiting+taken)
	}
	r.Extras = lo.Map(g.journal.Extras, func(e *journal.Extra, _ int) cloud.InstanceID { return e.Instance })
	for id := range ledger.Members {
		node := g.cluster.NodeOf(cluster.Machine(id))
		if node != nil && slices.ContainsFunc(node.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == toBeDeleted }) {
			r.Unneeded = append(r.Unneeded, id)
		}
	}
	return r
}

// unschedulable counts the pods for which an autoscaler would add a node.
func (g *group) unschedulable() int {
	return lo.CountBy(g.cluster.Pending, func(pod *cluster.Pod) bool { return pod.Unschedulable && !pod.Daemon() })
}

// reportResize tells when the group may end larger than whoever changed its size meant.
func (g *group) reportResize(resize capacity.Resize) {
	if resize.Size <= resize.Least {
		return
	}
	g.report(Warning(reason.Resized.
		Because("someone changed the desired capacity of %s from %d to %d, which may mean a size of %d or of %d, so it gets the larger",
			g.ID, resize.From, resize.To, resize.Least, resize.Size).
		Fix("if that is too large, set the size again once the roll has ended")))
}

// lossRemedy names what to do about whoever last took borrowed capacity back.
func (g *group) lossRemedy() string {
	switch g.journal.Ledger.Cause {
	case capacity.Reset:
		return "something put the size back; if Terraform manages " + string(g.ID) + ", add desired_capacity to ignore_changes"
	case capacity.Autoscaler:
		return "an autoscaler wrote the size while pods were Pending, which needs no action"
	case capacity.Owner:
		return "someone set a new size, which needs no action"
	case capacity.Removal:
		return "something terminated an instance and lowered the size, as cluster-autoscaler does with one that is slow to join; " +
			"see the activity history of " + string(g.ID)
	}
	return "see the activity history of " + string(g.ID)
}
