// Package wayback takes the hurt pods of bad nodes to good ones, as far as those have room. All other pods stay.
package wayback

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/room"
	"zoneroller/roller/turn"
)

// State counts how often hurt pods have been taken off each node, for as long as a roll lasts.
type State map[cloud.InstanceID]int

// maxTries bounds that, since they may land there again.
const maxTries = 3

// Choose hands over each node that has pods to take back. begin has to post the step before it returns.
func Choose(s State, g *fleet.Group, t *turn.Turns, begin func(*fleet.Member, fleet.Goal)) State {
	r := t.Room
	if !g.Selected || !t.Decisions[g].Open || t.Decisions[g].Frozen() || g.MayStillEvict() {
		return s
	}
	for _, m := range g.Where(r.Recovery.Bad) {
		if m.Work != nil || s[m.ID] >= maxTries || t.Checks.Setback(m).Holds() {
			continue
		}
		if pods := canGoBack(m, r); len(pods) > 0 {
			s = lo.Assign(s, State{m.ID: s[m.ID] + 1})
			begin(m, fleet.Goal{Why: "its pods are hurt", Then: fleet.Stay, Only: pods})
		}
	}
	return s
}

// canGoBack returns the hurt pods that may be evicted, and fit on good nodes together.
func canGoBack(m *fleet.Member, r *room.Room) (uids []types.UID) {
	d := r.Of(m).Drain()
	hurt := lo.Filter(d.Pods, func(pod *cluster.Pod, _ int) bool {
		return r.Recovery.Hurt(pod) && !m.Group.Consent.Objection(pod).Holds()
	})
	d.Pods, d.MayMove = nil, func(*cluster.Pod) bool { return false }
	for _, pod := range hurt {
		if d.Pods = append(d.Pods, pod); r.Refuses(d) != nil {
			d.Pods = d.Pods[:len(d.Pods)-1]
		} else {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}
