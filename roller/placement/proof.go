package placement

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Drain asks where the pods of one node would go.
type Drain struct {
	// Node counts as cordoned for this proof, and stays in the cluster.
	Node *cluster.Node
	// Pods need a destination: pods on Node, terminating or not, and Pending successors of pods already evicted.
	Pods []*cluster.Pod
	// Prefer holds the node's replacements, which are tried first.
	Prefer []types.NodeName
	// Predicted holds extra nodes for this proof only. They are tried next, with their DaemonSet pods.
	Predicted []*cluster.Node
	// Rank orders every other node. Nil welcomes them all.
	Rank func(*cluster.Node) Rank
	// MayMove allows a pod on another node to be moved too, because one of Pods is tied to it. Nil allows none.
	MayMove func(*cluster.Pod) bool
	// StartsFirst picks those of Pods that stay on Node until their successor runs. Nil picks none.
	StartsFirst func(*cluster.Pod) bool
}

// Rank says how willingly a node is used as a destination.
type Rank int

// The ranks, best first.
const (
	Welcome Rank = iota
	LastResort
	Excluded
)

// Route is one pod's way off its node.
type Route struct {
	Pod *cluster.Pod
	To  types.NodeName
	// After holds pods that it is tied to by required affinity, which must leave and land first.
	After []*cluster.Pod
	// With holds pods to evict together with it: they share a ReadWriteOnce volume, or each requires the others.
	With []*cluster.Pod
	// AwayFrom holds nodes that the scheduler could choose for it, and that would strand or split its unit.
	AwayFrom []types.NodeName
}

// Proof is a way to empty a node.
type Proof struct {
	// Routes are in eviction order: most constrained first, and a unit's free pod before its followers.
	Routes         []Route
	UsesLastResort bool
}

// promise is a move that a kept proof relies on.
type promise struct {
	Route
	by types.NodeName
}

// reorderings bounds how often a proof starts again with the unit that failed at the front.
const reorderings = 3

// Try looks for a proof, and changes nothing.
func (m *Model) Try(d Drain) (Proof, *Refusal) {
	if refusal := m.hopeless(d); refusal != nil {
		return Proof{}, refusal
	}
	s := m.newSearch(d)
	defer m.rollback(s.start)
	return s.prove()
}

// Prove is Try, but a success cordons the node and holds the pods' new places against later proofs.
func (m *Model) Prove(d Drain) (Proof, *Refusal) {
	s := m.newSearch(d)
	proof, refusal := s.prove()
	if refusal != nil {
		m.rollback(s.start)
		return Proof{}, refusal
	}
	for _, route := range proof.Routes {
		if r := m.resident(route.Pod); r.promise == nil || r.promise.To != route.To {
			r.promise = &promise{route, d.Node.Name}
		}
	}
	m.dropPredicted()
	m.keep()
	return proof, nil
}

func (s *search) prove() (Proof, *Refusal) {
	promised, movers := s.sortOut()
	arrivals := s.clearNode(movers)
	units := s.units(append(movers, arrivals...))
	var first *Refusal
	for range 1 + reorderings {
		start := s.m.checkpoint()
		routes, failed, refusal := s.placeAll(units)
		if refusal == nil {
			routes = slices.DeleteFunc(routes, func(route Route) bool {
				return lo.SomeBy(arrivals, func(arrival *resident) bool { return arrival.listed == route.Pod })
			})
			return Proof{Routes: append(promised, routes...), UsesLastResort: lo.SomeBy(routes, s.lastResort)}, nil
		}
		if failed == 0 {
			return Proof{}, refusal
		}
		s.m.rollback(start)
		first = lo.CoalesceOrEmpty(first, refusal)
		units = slices.Concat(units[failed:failed+1], units[:failed], units[failed+1:])
	}
	return Proof{}, first
}

// sortOut keeps the move of a pod that another drain has already taken into one of its units.
func (s *search) sortOut() (promised []Route, movers []*resident) {
	for _, r := range s.pods {
		if r.promise != nil && r.promise.by != s.Node.Name && r.host != s.drained {
			promised = append(promised, r.promise.Route)
		} else {
			movers = append(movers, r)
		}
	}
	return promised, movers
}

// clearNode lifts the pods that are already on their way, and returns those that earlier proofs sent to this node.
// The cordon takes their place away, so they need another.
func (s *search) clearNode(movers []*resident) (arrivals []*resident) {
	for _, r := range slices.Concat(movers, s.drained.load().residents) {
		if r.host == nil || !r.moved && !r.Terminating() {
			continue
		}
		if r.promise != nil && !slices.Contains(movers, r) {
			arrivals = append(arrivals, r)
		}
		s.m.lift(r)
	}
	return arrivals
}

func (s *search) placeAll(units []unit) (routes []Route, failed int, refusal *Refusal) {
	for i, u := range units {
		placed, refusal := s.place(u, pullDepth)
		if refusal != nil {
			return nil, i, refusal
		}
		routes = append(routes, placed...)
	}
	return routes, 0, nil
}

func (s *search) lastResort(route Route) bool {
	h := s.m.host(route.To)
	return h != nil && s.rank(h) == LastResort
}
