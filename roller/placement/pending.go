package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
)

// SeatPending lets the Pending pods that fit somewhere take that room, highest priority first. except may be nil.
func (m *Model) SeatPending(except func(*cluster.Pod) bool) {
	for _, replicas := range m.pendingReplicas() {
		if waiting := slices.Collect(unseated(replicas, except)); len(waiting) > 0 {
			m.seatReplicas(waiting)
		}
	}
	m.keep()
}

// Backlog returns a Pending pod without a seat that the scheduler would put on a predicted node, or nil.
// It leaves out pods of negative priority, which are there to be preempted, and those that except picks.
func (m *Model) Backlog(node *cluster.Node, except func(*cluster.Pod) bool) *cluster.Pod {
	defer m.rollback(m.checkpoint())
	var h *host
	for _, replicas := range m.pendingReplicas() {
		if replicas[0].Priority < 0 {
			break
		}
		for r := range unseated(replicas, except) {
			if h == nil {
				h = m.addPredicted(node)
			}
			if !lo.FromPtr(r.repelled).contain(h) && m.mightTake(h, r) && m.fit(r, nil).schedulable(h) {
				return r.listed
			}
			break
		}
	}
	return nil
}

// mightTake makes the checks that need no look at other pods.
func (m *Model) mightTake(h *host, r *resident) bool {
	return lacking(r.Requests, h) == "" && untolerated(r.Pod, h.Node, false) == nil && h.selectedBy(m.needs(r).selection)
}

// pendingReplicas returns the Pending pods that are not gated, highest priority first, in runs that are alike.
// A backlog is mostly replicas, and their names keep them together.
func (m *Model) pendingReplicas() [][]*resident {
	if m.replicas != nil {
		return m.replicas
	}
	waiting := lo.FilterMap(m.state.Pending, func(pod *cluster.Pod, _ int) (*resident, bool) { return m.pending[pod], !pod.Gated })
	slices.SortStableFunc(waiting, func(a, b *resident) int { return cmp.Compare(b.Priority, a.Priority) })
	m.replicas = [][]*resident{}
	for len(waiting) > 0 {
		n := 1
		for n < len(waiting) && waiting[n].Priority == waiting[0].Priority && waiting[n].Alike(waiting[0].Pod) {
			n++
		}
		m.replicas, waiting = append(m.replicas, waiting[:n]), waiting[n:]
	}
	return m.replicas
}

func unseated(replicas []*resident, except func(*cluster.Pod) bool) iter.Seq[*resident] {
	return func(yield func(*resident) bool) {
		for _, r := range replicas {
			if r.host == nil && (except == nil || !except(r.listed)) && !yield(r) {
				return
			}
		}
	}
}

// seatReplicas goes round the nodes, each replica starting where the last one landed, until one finds no node.
func (m *Model) seatReplicas(replicas []*resident) {
	f, hosts := m.fit(replicas[0], nil), m.candidates(replicas[0]).hosts
	for at, refused := 0, 0; len(replicas) > 0 && refused < len(hosts); {
		if !f.schedulable(hosts[at]) {
			at, refused = (at+1)%len(hosts), refused+1
			if refused == fewNodes && f.repelledEverywhere() {
				replicas[0].repelled = &f.repelled
				return
			}
			continue
		}
		m.seat(replicas[0], hosts[at])
		replicas, refused = replicas[1:], 0
		if len(replicas) > 0 {
			f = f.next(replicas[0])
		}
	}
}

// next returns the fit of a replica of f's pod, which has just been seated. It uses f up.
func (f *fit) next(replica *resident) *fit {
	seated := f.r
	if f.attraction.first || len(seated.Claims) > 0 {
		return f.m.fit(replica, nil)
	}
	terms := antiAffinityTerms(seated.Pod)
	for i := range terms {
		if f.m.selects(replica, &terms[i], seated) {
			f.repelled.add(terms[i].TopologyKey, seated.host)
		}
	}
	for _, s := range f.spreads {
		s.count(seated)
	}
	f.r = replica
	return f
}
