package eviction

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// State is what a step stores of its drain.
type State struct {
	// Cordoned is when the drain began.
	Cordoned time.Time      `json:"cordoned,omitzero"`
	Trips    []*health.Trip `json:"trips,omitempty"`
	Steer    *Steer         `json:"steer,omitempty"`
	// Strays counts the pods that it has evicted from other nodes.
	Strays int `json:"strays,omitempty"`
	// Released holds the pods that it has released from their ReplicaSets. None is released twice.
	Released []types.UID `json:"released,omitempty"`
	// EvictFirst holds the pods whose successors cannot start beside them, and so are evicted in the ordinary way.
	EvictFirst []types.UID `json:"evictFirst,omitempty"`
	// Comebacks counts, by workload, the evictions of pods that came to the node although it was cordoned.
	Comebacks map[string]int `json:"comebacks,omitempty"`
}

// Steer taints other nodes for a moment, so that a pod lands where the pods tied to it can follow.
type Steer struct {
	Pod      types.UID        `json:"pod"`
	AwayFrom []types.NodeName `json:"awayFrom"`
	Hard     bool             `json:"hard,omitempty"`
	Since    time.Time        `json:"since"`
}

// Trip returns nil for a pod whose eviction has not been asked for.
func (s State) Trip(pod types.UID) *health.Trip {
	trip, _ := lo.Find(s.Trips, func(t *health.Trip) bool { return t.UID == pod })
	return trip
}

// Any reports whether one of its trips is such.
func (s State) Any(such func(*health.Trip) bool) bool { return slices.ContainsFunc(s.Trips, such) }

// Refused returns the first trip whose eviction is being refused, or nil.
func (s State) Refused() *health.Trip {
	trip, _ := lo.Find(s.Trips, func(t *health.Trip) bool { return !t.Standing() })
	return trip
}

// Begin starts a drain, or starts it again.
func (s State) Begin(now time.Time) State {
	s.Cordoned, s.Comebacks, s.Released = now, nil, nil
	return s
}

// Unsteered has no taints on other nodes.
func (s State) Unsteered() State {
	s.Steer = nil
	return s
}

// Without stops following some trips, here and in their workloads.
func (s State) Without(ws *health.Workloads, over func(*health.Trip) bool) State {
	var dropped []*health.Trip
	dropped, s.Trips = lo.FilterReject(s.Trips, func(t *health.Trip, _ int) bool { return over(t) })
	for _, trip := range dropped {
		ws.Drop(trip)
	}
	return s
}

// EvictingFirst has the pod go in the ordinary way. If it has been released, it is handed back first.
func (s State) EvictingFirst(ws *health.Workloads, pod types.UID) State {
	s.EvictFirst = lo.Union(s.EvictFirst, []types.UID{pod})
	return s.Without(ws, func(t *health.Trip) bool { return t.UID == pod })
}

// EndsWithNode reports whether a pod of the cordoned node asks to be treated as a DaemonSet's and, like one, has come all the same.
func (s State) EndsWithNode(pod *cluster.Pod) bool {
	return pod.LikeDaemon && !pod.Replicated() && s.cameBack(pod)
}

// cameBack reports whether a pod of the node came after the cordon. Its age is in whole seconds, so in the cordon's
// own second that holds only for a pod that a cordon does not stop.
func (s State) cameBack(pod *cluster.Pod) bool {
	created := pod.CreationTimestamp.Time
	unstoppable := pod.Pinned || pod.LikeDaemon || placement.ToleratesCordon(pod)
	return created.After(s.Cordoned) || unstoppable && !created.Before(s.Cordoned.Truncate(time.Second))
}
