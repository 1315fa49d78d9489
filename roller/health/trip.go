package health

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Trip follows a pod from its eviction until its workload has recovered. It is stored in the journal.
type Trip struct {
	Pod  string         `json:"pod"`
	UID  types.UID      `json:"uid"`
	From types.NodeName `json:"from"`
	// Workload has only a namespace when no successor is expected.
	Workload cluster.Workload `json:"workload"`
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

// Discard is something that ends with a pod or a node.
type Discard struct {
	What string `json:"what"`
	// Rule says why it may, in words that follow "because".
	Rule string `json:"rule"`
	// By is the operator who allowed it, if one did.
	By string `json:"by,omitempty"`
	// Scratch is set when it is known to be of no worth, so that nobody had to consent.
	Scratch bool `json:"scratch,omitempty"`
}

// Standing reports whether the pod has left, or may be about to: its eviction is not being refused.
func (t *Trip) Standing() bool { return t.Refusal == "" }

// HasLeft reports whether the pod has begun to terminate.
func (t *Trip) HasLeft() bool { return !t.Left.IsZero() }

// InDoubt reports whether the pod may yet leave, by a request that has been sent.
func (t *Trip) InDoubt() bool { return t.Standing() && !t.HasLeft() }

// Missing reports whether the pod has left, and its workload is not back yet.
func (t *Trip) Missing() bool { return t.HasLeft() && t.Back.IsZero() }

// Key is the pod's namespace and name.
func (t *Trip) Key() string { return t.Workload.Namespace + "/" + t.Pod }

// Request is one try at an eviction or a release.
type Request struct {
	At              time.Time
	Release, Admits bool
	Discards        []Discard
}

// Ask enters a request. A repeat keeps the last refusal until there is a new answer.
func (t *Trip) Ask(r Request) {
	if t.Release != r.Release {
		t.Answer("", false) // what was refused is no longer asked
	}
	t.Asked, t.Release, t.Admits, t.Discards = r.At, r.Release, t.Admits || r.Admits, r.Discards
}

// Answer enters the API server's refusal, or with an empty one its consent.
func (t *Trip) Answer(refusal string, denied bool) { t.Refusal, t.Denied = refusal, denied }

// TakeDiscards returns what has ended with the pod, once.
func (t *Trip) TakeDiscards() (discards []Discard) {
	discards, t.Discards = t.Discards, nil
	return discards
}

// Supersede notes that the revision which the pod was moved for has been given up.
func (t *Trip) Supersede() { t.Superseded = true }

// BackBy enters that the workload was back no later than this.
func (t *Trip) BackBy(at time.Time) { t.Back = lo.Earliest(t.Back, at) }
