package eviction

import (
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// LongShutdown is how long a pod may take to stop before nothing else waits for it.
const LongShutdown = 5 * time.Minute

// downsWebhook reports whether the eviction leaves a webhook for new pods with nothing to answer.
// One that fails open would then let pods in without their sidecars, and any other would let none in.
func (p *Pacer) downsWebhook(d Drain, pod *cluster.Pod) bool {
	return pod.Ready && pod.Release == nil && p.facts.Cluster.AdmitsPods(pod) && !d.releases(pod) && p.facts.Workloads.Owning(pod).Ready == 1
}

// webhookHolds keeps the time in which a webhook is down apart from the creation of any other successor.
func (p *Pacer) webhookHolds(d Drain, pod *cluster.Pod) reason.Reason {
	if pod.Release != nil {
		return reason.Reason{}
	}
	own := p.facts.Workloads.ID(pod)
	for _, move := range p.admitting {
		if move.Workload != own && move.Standing() && move.Back.IsZero() {
			return reason.Evicting.Because("pod %s waits until the admission webhook of %s is back", pod.Key(), move.Workload)
		}
	}
	if !p.downsWebhook(d, pod) {
		return reason.Reason{}
	}
	for move := range p.moves {
		if p.awaitsCreation(move) && (!move.HasLeft() || p.facts.Now.Before(move.Left.Add(LongShutdown))) {
			return reason.Evicting.Because("pod %s serves an admission webhook, and waits until the other moved pods have successors", pod.Key())
		}
	}
	return reason.Reason{}
}
