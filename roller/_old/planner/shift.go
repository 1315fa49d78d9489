package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/reason"
)

// impairedZone is the taint that EKS puts on the nodes of a zone from which it has shifted the cluster away.
const impairedZone = "eks-arc-zonal-shift/impaired-zone"

// standBackFromShift holds every group that has work while the cluster is shifted away from a zone.
// The pods there may look Ready, but get no traffic, so the other zones need every pod that they have.
func (p *pass) standBackFromShift() {
	why := p.clusterShift()
	if !why.Holds() {
		return
	}
	for _, g := range p.groups {
		mayRescue := g.settings.RescueStranded && len(g.cluster.Pending) > 0
		if g.outdatedLeft() > 0 || g.receives() || g.journal.Owes() || g.order.Trial != "" || mayRescue {
			g.StandBack = cmp.Or(g.StandBack, why)
		}
	}
}

func (p *pass) clusterShift() reason.Reason {
	for _, node := range p.snapshot.Cluster.Nodes {
		if slices.ContainsFunc(node.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == impairedZone }) {
			return reason.ZonalShift.Because("EKS has shifted the cluster away from %s, whose nodes have the taint %s", node.Zone, impairedZone).
				Fix("wait for it to end; aws arc-zonal-shift list-zonal-shifts and list-autoshifts show it")
		}
	}
	for _, g := range p.groups {
		if g.ClusterShift.Holds() {
			return g.ClusterShift
		}
	}
	return reason.Reason{}
}
