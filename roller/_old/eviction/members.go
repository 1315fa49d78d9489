package eviction

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/operators"
	"zoneroller/roller/old/health"
	"zoneroller/roller/placement"
)

// nextMembers picks, of each quorum that has several members on the node, the one to go next, and maps the others to it.
// Only one is asked at a time, since a refused eviction may be accepted at any repeat. So it must not be a primary
// whose protection ends only once its replica has moved.
func (p *Pacer) nextMembers(d Drain) map[*cluster.Pod]*cluster.Pod {
	members := lo.FilterMap(d.Moves, func(m placement.Route, _ int) (*cluster.Pod, bool) {
		return m.Pod, len(m.After) == 0 && len(m.With) == 0 && p.facts.Cluster.Stateful(m.Pod)
	})
	behind := map[*cluster.Pod]*cluster.Pod{}
	for _, peers := range lo.PartitionBy(members, func(pod *cluster.Pod) *health.Workload { return p.facts.Workloads.Owning(pod) }) {
		next := p.nextMember(d, peers)
		for _, pod := range lo.Without(peers, next) {
			behind[pod] = next
		}
	}
	return behind
}

// nextMember keeps to the one that has been asked. One that stays refused gives way, but never to one that has had its turn.
func (p *Pacer) nextMember(d Drain, peers []*cluster.Pod) *cluster.Pod {
	late := func(pod *cluster.Pod) int {
		return lo.Ternary(pod.Ready, 4, 0) + lo.Ternary(p.Shut(pod), 2, 0) + lo.Ternary(operators.IsPrimary(pod.Labels), 1, 0)
	}
	slices.SortFunc(peers, func(a, b *cluster.Pod) int { return cmp.Or(late(a)-late(b), cmp.Compare(a.Name, b.Name)) })
	i := slices.IndexFunc(peers, func(pod *cluster.Pod) bool { return d.Step.Move(pod.UID) != nil })
	if i < 0 {
		return peers[0]
	}
	pod, move := peers[i], d.Step.Move(peers[i].UID)
	heir, found := lo.Find(lo.Ternary(p.Shut(pod), peers, peers[i+1:]), func(peer *cluster.Pod) bool { return peer != pod && !p.Shut(peer) })
	if !found || move.Standing() || p.facts.Answers[pod.UID].Pending || p.facts.Now.Before(d.Step.Cordoned.Add(p.neighboursHold())) {
		return pod
	}
	d.Step.Moves = lo.Without(d.Step.Moves, move)
	p.facts.Workloads.Drop(move)
	return heir
}
