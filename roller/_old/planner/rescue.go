package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/stranded"
)

// rescueStranded reports the pods that are stranded already, and with ROLLER_RESCUE_STRANDED launches a node for one.
func (p *pass) rescueStranded() {
	in := p.snapshot
	p.plan.Stranded = slices.DeleteFunc(stranded.Diagnose(in.Cluster, in.Groups), func(f stranded.Finding) bool { return p.workloads.OnItsWay(f.Pod) })
	p.each((*group).concludeRescues)
	if in.Settings.RescueStranded {
		p.each((*group).rescue)
	}
}

// concludeRescues leaves the node to the group once the pod runs on it, and returns one that was of no use.
func (g *group) concludeRescues() {
	j := g.journal
	among := func(pods []*cluster.Pod, uid types.UID) bool {
		return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.UID == uid })
	}
	for _, extra := range j.ExtrasWhere(func(e *journal.Extra) bool { return e.Rescues != "" }) {
		switch m, uid := g.byID[extra.Instance], extra.Rescues; {
		case m != nil && m.node != nil && among(m.node.Pods, uid):
			m.keep()
			m.report(tell(rescued, "the stranded pod runs on %s, which %s keeps", m, g.ID))
		case !among(g.cluster.Pending, uid), g.hold.effect == unwind:
		case extra.State == journal.Usable && g.lasted(extra.Since, g.settings.ReadyTimeout):
			setback := j.Rescues[uid].Again(reason.Reason{}, g.now, 6*g.settings.StallTimeout, 144*g.settings.StallTimeout)
			j.Rescues = lo.Assign(j.Rescues, map[types.UID]journal.Setback{uid: setback})
		default:
			g.rescuing = true
			continue
		}
		extra.Rescues = ""
	}
	maps.DeleteFunc(j.Rescues, func(uid types.UID, _ journal.Setback) bool { return !among(g.cluster.Pending, uid) })
}

// rescue launches for one pod at a time. A pod that the node did not help waits longer for each further one.
func (g *group) rescue() {
	j, findings := g.journal, g.pass.plan.Stranded
	if g.rescuing || g.OnlyByOrder || g.standingHold().Holds() {
		return
	}
	for i, finding := range findings {
		if finding.Rescue == nil || finding.Rescue.Group != g.ID || g.now.Before(j.Rescues[finding.Pod.UID].Until) {
			continue
		}
		zone := finding.Rescue.Zone
		if why := cmp.Or(g.shortage(zone), g.overLimit(lo.FirstOrEmpty(g.members), zone, 1)); why.Holds() {
			findings[i].Reason.Remedy = "it cannot be rescued: " + why.String()
			continue
		}
		g.rescuing, j.Roll = true, cmp.Or(j.Roll, &journal.Roll{Revision: g.target()})
		extra := journal.Extra{Rescues: finding.Pod.UID, Zone: zone, Units: 1}
		wait := g.mayBorrow(extra)
		g.await(wait)
		if !wait.Holds() {
			g.borrow(extra)
			g.report(tell(rescuing, "launching a node in %s for the stranded pod %s", zone, finding.Pod.Key()).about("", "", zone))
		}
		return
	}
}
