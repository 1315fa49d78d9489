package journal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Trial borrows one instance, waits until its node is usable, and returns it. The instance is an ordinary spare.
// The record stays for as long as its order does, so that the order is followed once.
type Trial struct {
	Order cloud.TrialID `json:"order"`
	State TrialState    `json:"state"`
	Began time.Time     `json:"began"`
	// Zone is set once the launch has been asked for.
	Zone     cluster.Zone     `json:"zone,omitempty"`
	Instance cloud.InstanceID `json:"instance,omitempty"`
	Node     types.NodeName   `json:"node,omitempty"`
	// Usable is when the node could have taken pods. Failure says why that never came.
	Usable   time.Time       `json:"usable,omitzero"`
	Failure  reason.Reason   `json:"failure,omitzero"`
	Findings []cloud.Finding `json:"findings,omitempty"`
}

// TrialState is how far a trial has come.
type TrialState string

// The states, in order.
const (
	TrialLaunching TrialState = "launching"
	TrialReturning TrialState = "returning"
	TrialEnded     TrialState = "ended"
)

// In may be asked of no trial.
func (t *Trial) In(states ...TrialState) bool { return t != nil && slices.Contains(states, t.State) }

// Note keeps the first finding on each assumption, since a later request is a repeat.
func (t *Trial) Note(findings []cloud.Finding) {
	for _, finding := range findings {
		if !slices.ContainsFunc(t.Findings, func(f cloud.Finding) bool { return f.Assumption == finding.Assumption }) {
			t.Findings = append(slices.Clip(t.Findings), finding)
		}
	}
}
