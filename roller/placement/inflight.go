package placement

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
)

const (
	// maxInFlight bounds the work of one pass, which grows with the square of their number.
	maxInFlight = 100
	// fewNodes is the most for which it pays to ask which rivals could use them.
	fewNodes = 16
)

// InFlight holds the evicted pods whose successor has no node yet. It judges further evictions
// against the cluster as it really is, since the scheduler may choose differently from a proof.
type InFlight struct {
	m      *Model
	pods   []*mover
	load   load
	movers map[*resident]*mover
	// knownSafe holds the movers whose safeUnder is set.
	knownSafe []*mover
}

// mover is a pod that is in flight, or might be soon.
type mover struct {
	*resident
	demand  map[corev1.ResourceName]int64
	evicted bool
	// safeUnder is a load under which it is known to keep a node. It is forgotten once a pod related to it is evicted.
	safeUnder *load
	// stuck is true for a pod in flight that has no node even now, so that no eviction can take one from it.
	stuck bool
}

// InFlight starts from the model's state, without the model's changes.
// It takes the evicted pods whose successor is not bound yet: the terminating pod, or its Pending successor.
func (m *Model) InFlight(inFlight []*cluster.Pod) *InFlight {
	in := &InFlight{m: New(m.state), movers: map[*resident]*mover{}}
	in.m.index = m.index
	for _, pod := range inFlight {
		if r := in.mover(pod); !r.evicted {
			in.m.lift(r.resident)
			in.join(r)
		}
	}
	for _, r := range in.pods[:min(len(in.pods), maxInFlight)] {
		r.stuck = !in.survives(r, nil, load{})
	}
	return in
}

// Full reports whether no more pods are admitted, wherever they would go.
func (in *InFlight) Full() bool { return len(in.pods) >= maxInFlight }

// Admit reports whether the pod may be evicted now: wherever the scheduler puts it and the pods in flight,
// each of them still has a node, and so has each pod that is ahead of it in the order and not evicted yet.
// The test errs toward waiting, but with nothing in flight or ahead it asks only that the pod has a node.
// An admitted pod counts as in flight from then on.
func (in *InFlight) Admit(pod *cluster.Pod, ahead []*cluster.Pod) bool {
	r := in.mover(pod)
	if r.evicted {
		return true
	}
	if in.Full() {
		return false
	}
	start, inFlight, before := in.m.checkpoint(), in.pods, in.load.times(1)
	in.m.lift(r.resident)
	in.join(r)
	in.forgetAround(r)
	if in.safe(r) && lo.EveryBy(ahead, func(p *cluster.Pod) bool { return in.safe(in.mover(p)) }) && lo.EveryBy(inFlight, in.safe) {
		return true
	}
	in.m.rollback(start)
	in.pods, in.load, r.evicted = inFlight, before, false
	in.forgetAround(r)
	return false
}

// forgetAround drops what is known of the pods that the mover bears on, because it has been admitted, or refused after all.
func (in *InFlight) forgetAround(r *mover) {
	in.knownSafe = slices.DeleteFunc(in.knownSafe, func(other *mover) bool {
		if other == r || in.related(other.resident, r.resident) {
			other.safeUnder = nil
		}
		return other.safeUnder == nil
	})
}

func (in *InFlight) mover(pod *cluster.Pod) *mover {
	r := in.m.resident(pod)
	if in.movers[r] == nil {
		in.movers[r] = &mover{resident: r, demand: in.m.demand(newResident(in.m.successor(r.listed)))}
	}
	return in.movers[r]
}

func (in *InFlight) join(r *mover) {
	r.evicted = true
	in.pods = append(in.pods, r)
	in.load.add(r.demand)
}

// safe first tries a load well above the present one, so that a roomy cluster is not judged anew for every pod.
func (in *InFlight) safe(r *mover) bool {
	if r.stuck || r.safeUnder != nil && in.load.within(r.safeUnder, r.demand) {
		return true
	}
	rivals := lo.FilterMap(in.pods, func(other *mover, _ int) (*resident, bool) { return other.resident, other != r })
	if heavier := in.load.times(2); in.survives(r, rivals, heavier) {
		if r.safeUnder == nil {
			in.knownSafe = append(in.knownSafe, r)
		}
		r.safeUnder = &heavier
		return true
	}
	rivals = in.withinReach(r, rivals)
	var l load
	for _, rival := range rivals {
		l.add(in.movers[rival].demand)
	}
	return in.survives(r, rivals, l)
}

// withinReach leaves out the rivals that could use none of the pod's nodes, such as those of another pool or zone.
// Otherwise one slow pod with a tight fit would hold up the whole cluster.
func (in *InFlight) withinReach(r *mover, rivals []*resident) []*resident {
	defer in.m.rollback(in.m.checkpoint())
	in.m.lift(r.resident)
	f := in.m.fit(r.resident, in.m.host(r.Node))
	f.spreads, f.attraction = nil, attraction{}
	var hosts []*host
	for _, h := range in.m.candidates(r.resident).hosts {
		if f.destination(h) {
			hosts = append(hosts, h)
			if len(hosts) > fewNodes {
				return rivals
			}
		}
	}
	return lo.Filter(rivals, func(rival *resident, _ int) bool {
		alone := fit{m: in.m, r: rival, needs: in.m.needs(rival)}
		return in.related(r.resident, rival) || slices.ContainsFunc(hosts, func(h *host) bool {
			return alone.judgeNode(h, false).passed() && h.selectedBy(alone.selection) &&
				alone.judgeVolumes(h, false).passed()
		})
	})
}

// related reports whether the other pod's place matters to this one beyond the room it takes.
func (in *InFlight) related(r, other *resident) bool {
	return len(in.m.clashes(r, other)) > 0 || in.m.follows(r, other) || len(r.Claims) > 0 && slices.Contains(in.m.sharers(r), other) ||
		lo.SomeBy(in.m.needs(r).spreadTerms, func(term corev1.PodAffinityTerm) bool { return in.m.selects(r, &term, other) })
}

// survives reports whether the pod is sure of a node, wherever the rivals land with at most that load between them.
func (in *InFlight) survives(r *mover, rivals []*resident, l load) bool {
	defer in.m.rollback(in.m.checkpoint())
	home := in.m.host(r.Node)
	in.m.lift(r.resident)
	if in.m.newWorstCase(r, home, rivals, l).keepsNode() {
		return true
	}
	// Pods that each require the others can only leave their node together.
	peers := lo.Filter(in.m.leaders(r.resident), func(peer *resident, _ int) bool {
		return home != nil && peer.host == home && in.m.follows(peer, r.resident)
	})
	for _, peer := range peers {
		in.m.lift(peer)
	}
	return len(peers) > 0 && in.m.newWorstCase(r, home, rivals, l).keepsNode()
}
