// Package history keeps the evidence of past rolls, in a ConfigMap that outlives the journals and the process.
//
// The JSON of an entry is a stored format, and the output of the history command.
package history

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Event is what an entry records.
type Event string

// The events.
const (
	RollStarted  Event = "RollStarted"
	RollHalted   Event = "RollHalted"
	RollFinished Event = "RollFinished"
	// MoveCancelled ends a move that left nodes in the old group.
	MoveCancelled Event = "MoveCancelled"
	// NodeReplaced is also for a node that was removed, which has no replacement.
	NodeReplaced Event = "NodeReplaced"
	// NodeLost is a node that someone else terminated undrained.
	NodeLost Event = "NodeLost"
	// WorkloadDown is a time without a Ready pod, and MemberShort one with a stateful member missing.
	WorkloadDown Event = "WorkloadDown"
	MemberShort  Event = "MemberShort"
	// WorkloadMoved is a workload's first eviction in a roll.
	WorkloadMoved Event = "WorkloadMoved"
	// Discarded is data that ended with a pod or a node. Its message names the rule or the consent.
	Discarded Event = "Discarded"
	Ordered   Event = "Ordered"
)

// Entry is one thing that happened. Fields that do not apply stay zero.
type Entry struct {
	// At is when it happened or ended, and Since when it began.
	At    time.Time `json:"at"`
	Since time.Time `json:"since,omitzero"`
	Event Event     `json:"event"`
	// Group is empty for an order that names none.
	Group cloud.GroupID `json:"group,omitempty"`

	// Revision and Image are what the group rolls to. The others are what it comes from.
	Revision     cloud.Revision `json:"revision,omitempty"`
	Image        string         `json:"image,omitempty"`
	FromRevision cloud.Revision `json:"fromRevision,omitempty"`
	FromImage    string         `json:"fromImage,omitempty"`

	Node                types.NodeName   `json:"node,omitempty"`
	Instance            cloud.InstanceID `json:"instance,omitempty"`
	Zone                cluster.Zone     `json:"zone,omitempty"`
	Replacement         types.NodeName   `json:"replacement,omitempty"`
	ReplacementInstance cloud.InstanceID `json:"replacementInstance,omitempty"`

	Namespace string `json:"namespace,omitempty"`
	// Workload is a kind and a name, such as "StatefulSet/db".
	Workload string `json:"workload,omitempty"`
	Pod      string `json:"pod,omitempty"`

	// Order is the command that was given, and By the user who gave it.
	Order string `json:"order,omitempty"`
	By    string `json:"by,omitempty"`

	Reason  reason.Code `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
}

// Took is zero for what has no beginning.
func (e Entry) Took() time.Duration {
	if e.Since.IsZero() {
		return 0
	}
	return e.At.Sub(e.Since)
}
