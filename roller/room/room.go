// Package room says whether a node's pods would fit elsewhere, and with what launches.
package room

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/placement"
	"zoneroller/roller/recovery"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
)

// Facts are what decides which nodes may be counted on.
type Facts struct {
	Fleet    *fleet.Fleet
	Stocks   supply.Stocks
	Recovery *recovery.Recovery
	Setbacks setback.Groups
}

// Room is the cluster as all proofs of one pass share it, so that room is reserved across them.
type Room struct {
	Facts
	model *placement.Model
	cases []*Case
	// endsWith is how many nodes each receiver has, once it has made room for the pods that move in.
	endsWith map[*fleet.Group]int
}

// New does no work until it is asked, so that an idle pass costs little.
func New(facts Facts) *Room {
	return &Room{Facts: facts, cases: make([]*Case, facts.Fleet.Size()), endsWith: map[*fleet.Group]int{}}
}

// Model has the cordons and the pods on their way.
func (r *Room) Model() *placement.Model {
	if r.model != nil {
		return r.model
	}
	f := r.Fleet
	r.model = placement.New(f.Cluster)
	for w := range f.Steps {
		if w.Phase.Cordons() && w.Old != nil && w.Old.Node != nil {
			r.model.Cordon(w.Node)
		}
	}
	for trip, pod := range f.Workloads.Unplaced() {
		if pod == nil && f.Cluster.Node(trip.To) != nil {
			r.model.Reserve(trip.To, trip.Requests)
		}
	}
	r.model.SeatPending(f.Workloads.OnItsWay)
	return r.model
}

// Pacer returns the one that chooses this pass's evictions, given what has become of the earlier ones.
func (r *Room) Pacer(answers map[types.UID]eviction.Answer) *eviction.Pacer {
	f, s := r.Fleet, r.Fleet.Settings
	return eviction.NewPacer(eviction.Facts{
		Now: f.Now, Interval: s.Interval, ReadyTimeout: s.ReadyTimeout, DrainTimeout: s.DrainTimeout, Cluster: f.Cluster, Workloads: f.Workloads,
		Answers: answers, Model: r.Model, MayTaint: f.MayMark, LastStays: r.Recovery.LastStays,
		Drains: lo.Map(slices.Collect(f.Steps), func(w *fleet.Work, _ int) eviction.Drain { return eviction.Drain{State: w.Drain, Node: w.Node} }),
	})
}

// Refuses returns nil when the drain can be proved. It reserves nothing.
func (r *Room) Refuses(d placement.Drain) *placement.Refusal {
	_, refusal := r.Model().Try(d)
	return refusal
}

// Rank counts on no node that is about to go, and on an outdated one only when nothing else will do.
func (r *Room) Rank(node *cluster.Node) placement.Rank {
	switch m := r.Fleet.On(node.Name); {
	case m == nil:
		return placement.Welcome
	case !m.Live(), m.InFlight(), r.Recovery.Bad(m):
		return placement.Excluded
	case m.Outdated():
		return placement.LastResort
	}
	return placement.Welcome
}

// Excluding is Rank, but counts on no member that is such.
func (r *Room) Excluding(such func(*fleet.Member) bool) func(*cluster.Node) placement.Rank {
	return func(node *cluster.Node) placement.Rank {
		if m := r.Fleet.On(node.Name); m != nil && such(m) {
			return placement.Excluded
		}
		return r.Rank(node)
	}
}

// shrinks picks the nodes that are to go without a replacement.
func shrinks(m *fleet.Member) bool { return m.Goal.Shrinks() }

// Like returns the node that one which the group launched for old would be like, or nil. old may be nil.
func (r *Room) Like(g *fleet.Group, old *fleet.Member) *cluster.Node {
	doubted := old != nil && old.Group != g &&
		lo.SomeBy(lo.Values(r.Setbacks[old.Group.ID]), func(s setback.Setback) bool { return s.Reason.Code == reason.NoDestination })
	return likeness.Model(g, old, doubted)
}

// Size gives the launches of a group that lets the caller choose their pods, and what those and the DaemonSets request.
func (r *Room) Size(g *fleet.Group, launches []supply.Launch) {
	if !g.SizesLaunches() {
		return
	}
	stock := r.Stocks[g]
	for i := range launches {
		launch := &launches[i]
		extra := stock.Find(func(e *supply.Extra) bool { return e.Token == launch.Token })
		old := lo.FromPtr(stock.User(extra)).Old
		launch.Pods = lo.Filter(g.Cluster.Pending, func(pod *cluster.Pod, _ int) bool { return pod.UID == extra.Rescues })
		if old != nil {
			launch.Pods = old.Load().Pods
		}
		launch.Needs = r.Model().Overhead(likeness.Predict(g, 0, r.Like(g, old), extra.Zone))
		for _, pod := range launch.Pods {
			launch.Needs = launch.Needs.Plus(pod.Requests)
		}
		switch {
		case extra.Refills != nil:
			launch.Needs = placement.LikeForLike(launch.Needs, &cluster.Node{Allocatable: extra.Refills.Size})
		case old != nil && slices.ContainsFunc(launch.Pods, func(pod *cluster.Pod) bool { return pod.Unjudged != "" && r.NeedsDestination(pod) }):
			launch.Needs, launch.Whole = placement.LikeForLike(launch.Needs, old.Node), true
		}
	}
}

// NeedsDestination leaves out pods that are going anyway, those that belong to their node, and those whose local data has been given up.
func (r *Room) NeedsDestination(pod *cluster.Pod) bool {
	return !pod.Terminating() && pod.Release == nil && !pod.Pinned && placement.LocalVolume(r.Fleet.Cluster, pod) == nil
}

// Blocker is why a node cannot go, with the pod that is the cause, if one is.
type Blocker struct {
	reason.Reason
	Pod *cluster.Pod
}

// NoDestination words a refusal, which may be nil.
func NoDestination(refusal *placement.Refusal) Blocker {
	if refusal == nil {
		return Blocker{}
	}
	why := reason.NoDestination.Because("pod %s would have no node: %s", refusal.Pod.Key(), refusal).
		Fix("relax the constraint, or give the pod a node that meets it")
	return Blocker{why, refusal.Pod}
}
