package journal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Purpose is why a step removes its instance.
type Purpose string

// The purposes.
const (
	// Replace removes an outdated instance.
	Replace Purpose = "replace"
	// Return removes a spare.
	Return Purpose = "return"
	// Rebalance moves an instance to the emptiest zone, before AZRebalance would do so without a drain.
	Rebalance Purpose = "rebalance"
	// Transfer removes an instance whose pods go to another group, and Remove one that nothing replaces.
	Transfer Purpose = "transfer"
	Remove   Purpose = "remove"
)

// Shrinks reports whether the group ends smaller by the instance.
func (p Purpose) Shrinks() bool { return p == Transfer || p == Remove }

// Phase is how far a step has come.
type Phase string

// The phases, in order.
const (
	Launching   Phase = "launching"
	Draining    Phase = "draining"
	Detaching   Phase = "detaching"
	Watching    Phase = "watching"
	Terminating Phase = "terminating"
	Recovering  Phase = "recovering"
)

// Phases lists them all.
var Phases = []Phase{Launching, Draining, Detaching, Watching, Terminating, Recovering}

// Cordons reports whether the step's node is cordoned in this phase.
func (p Phase) Cordons() bool {
	return p == Draining || p == Detaching || p == Watching || p == Terminating
}

// Step is the removal of one instance.
type Step struct {
	Instance cloud.InstanceID `json:"instance"`
	Node     types.NodeName   `json:"node,omitempty"`
	// Zone is the instance's own.
	Zone    cluster.Zone `json:"zone"`
	Purpose Purpose      `json:"purpose"`
	// Source is the group that takes the pods of a transfer. The step's extras are in that group's journal.
	Source cloud.GroupID `json:"source,omitempty"`
	Phase  Phase         `json:"phase"`
	// Began is when the step did.
	Began time.Time `json:"began,omitzero"`
	// Since is when the phase began.
	Since time.Time `json:"since"`
	// Waits is what it waited for when it was last planned.
	Waits reason.Reason `json:"waits,omitzero"`

	// Stalls counts the replacements that it has lost, and RetryAt delays the next.
	Stalls  int       `json:"stalls,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// BlockedSince is when it first met an obstacle that it has not got past.
	BlockedSince time.Time `json:"blockedSince,omitzero"`

	// Cordoned is when its drain began.
	Cordoned time.Time `json:"cordoned,omitzero"`
	// CordonSeen is set once the cluster has shown a cordon since, be that the roller's or someone else's.
	CordonSeen bool `json:"cordonSeen,omitempty"`
	// Progress starts the drain timeout. It is zero while that clock stands still.
	Progress time.Time `json:"progress,omitzero"`
	// Excluded is since when the node has been seen out of the load balancers.
	Excluded time.Time `json:"excluded,omitzero"`
	Moves    []*Move   `json:"moves,omitempty"`
	Steer    *Steer    `json:"steer,omitempty"`
	// Strays counts the pods that it has evicted from other nodes.
	Strays int `json:"strays,omitempty"`
	// Released holds the pods that this drain has released from their ReplicaSets. None is released twice.
	Released []types.UID `json:"released,omitempty"`
	// ReleaseDenied is set once the roller has proved to lack the right to do that.
	ReleaseDenied bool `json:"releaseDenied,omitempty"`
	// EvictFirst holds the pods whose successors cannot start beside them, and so are evicted in the ordinary way.
	EvictFirst []types.UID `json:"evictFirst,omitempty"`
	// Only, unless empty, holds the hurt pods that it takes back to good nodes. The other pods and the instance stay.
	Only []types.UID `json:"only,omitempty"`
	// Returns counts, by workload, the evictions of pods that came to the node although it was cordoned.
	Returns map[string]int `json:"returns,omitempty"`

	// Asked is when termination was last asked for, unless that certainly failed.
	Asked time.Time `json:"asked,omitzero"`
	// Abandoned is set when the instance stays, and only the moved pods remain to be watched.
	Abandoned bool `json:"abandoned,omitempty"`
	// Harmful is set when a workload has not recovered from one of its moves.
	Harmful bool `json:"harmful,omitempty"`
	// Mends is set for a bad node that had hurt pods when the step began. Nothing that a bad revision has caused holds it up.
	Mends bool `json:"mends,omitempty"`
	// Tried is when the last of its pods was back on a revision that had yet to soak.
	Tried time.Time `json:"tried,omitzero"`
}

// Move returns nil for a pod whose eviction has not been asked for.
func (s *Step) Move(pod types.UID) *Move {
	if i := slices.IndexFunc(s.Moves, func(m *Move) bool { return m.UID == pod }); i >= 0 {
		return s.Moves[i]
	}
	return nil
}

// Workload names a controller, or a quorum that spans several.
type Workload = cluster.Workload

// Move follows a pod from its eviction until its workload has recovered.
type Move struct {
	Pod  string         `json:"pod"`
	UID  types.UID      `json:"uid"`
	From types.NodeName `json:"from"`
	// Workload has only a namespace when no successor is expected.
	Workload Workload `json:"workload"`
	// Owner is the pod's own controller, which says how many pods it wants.
	Owner   Owner           `json:"owner,omitzero"`
	Version cluster.Version `json:"version,omitempty"`
	// Budget names the pod's PodDisruptionBudget.
	Budget   string `json:"budget,omitempty"`
	Stateful bool   `json:"stateful,omitempty"`
	Zonal    bool   `json:"zonal,omitempty"`
	// Release is set when the pod is not evicted, but leaves its ReplicaSet and serves on.
	Release bool `json:"release,omitempty"`
	// Target is set for a pod that a load balancer reaches only through its node.
	Target bool `json:"target,omitempty"`
	// Discards is what ends with the pod, until that has been recorded.
	Discards []Discard `json:"discards,omitempty"`
	// Admits is set for the last Ready pod behind an admission webhook.
	Admits bool `json:"admits,omitempty"`
	// Claim is one of its claims. While that exists, a successor is to be expected.
	Claim string `json:"claim,omitempty"`
	// To and Requests keep room for a stateful pod's successor until that exists.
	To       types.NodeName    `json:"to,omitempty"`
	Requests cluster.Resources `json:"requests,omitzero"`
	// Bound and Ready are the counts of pods that the workload should get back to. Zero expects nothing.
	Bound int `json:"bound,omitempty"`
	Ready int `json:"ready,omitempty"`
	// Running is set for a stateful pod that ran without being Ready. Its successor has to run too.
	Running bool `json:"running,omitempty"`
	// Sick counts the workload's pods that were not Ready for reasons of their own.
	Sick int `json:"sick,omitempty"`
	// Down is when the pod's predecessor was evicted, if it has not been Ready since.
	Down time.Time `json:"down,omitzero"`
	// Created is set once the workload has been seen with a successor, so its controller can make pods.
	Created bool `json:"created,omitempty"`
	// Superseded is set once the group has another revision than the one that the pod was moved for.
	Superseded bool `json:"superseded,omitempty"`

	Asked time.Time `json:"asked"`
	// Refusal is the API server's answer, while it refuses. Denied means that no budget was the cause.
	Refusal string `json:"refusal,omitempty"`
	Denied  bool   `json:"denied,omitempty"`
	// Left is when the pod began to terminate, Gone when it had, and Back when the workload had recovered.
	Left time.Time `json:"left,omitzero"`
	Gone time.Time `json:"gone,omitzero"`
	Back time.Time `json:"back,omitzero"`
}

// Owner names a controller.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Standing reports whether the pod has left, or may be about to: its eviction is not being refused.
func (m *Move) Standing() bool { return m.Refusal == "" }

// HasLeft reports whether the pod has begun to terminate.
func (m *Move) HasLeft() bool { return !m.Left.IsZero() }

// Missing reports whether the pod has left, and its workload is not back yet.
func (m *Move) Missing() bool { return m.HasLeft() && m.Back.IsZero() }

// Key is the pod's namespace and name.
func (m *Move) Key() string { return m.Workload.Namespace + "/" + m.Pod }

// Steer taints other nodes for a moment, so that a pod lands where the pods tied to it can follow.
type Steer struct {
	Pod      types.UID        `json:"pod"`
	AwayFrom []types.NodeName `json:"awayFrom"`
	Hard     bool             `json:"hard,omitempty"`
	Since    time.Time        `json:"since"`
}
