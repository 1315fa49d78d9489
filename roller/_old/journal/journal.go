// Package journal is what the roller remembers of each group, and where it keeps that.
//
// Intent is written before the action, and live state outranks the journal.
// The JSON of these types is a stored format: add fields, but never rename or reuse one.
package journal

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/window"
	"zoneroller/roller/capacity"
	"zoneroller/roller/old/watch"
)

// Journal is the memory of one group.
type Journal struct {
	Version int             `json:"version"`
	Roll    *Roll           `json:"roll,omitempty"`
	Halt    *Halt           `json:"halt,omitempty"`
	Steps   []*Step         `json:"steps,omitempty"`
	Extras  []*Extra        `json:"extras,omitempty"`
	Ledger  capacity.Ledger `json:"ledger,omitzero"`
	Guards  Guards          `json:"guards,omitzero"`
	Retired []Retired       `json:"retired,omitempty"`
	Trial   *Trial          `json:"trial,omitempty"`
	// Setbacks hold back single instances, and Shortages every launch into a zone.
	Setbacks  map[cloud.InstanceID]Setback `json:"setbacks,omitempty"`
	Shortages map[cluster.Zone]Setback     `json:"shortages,omitempty"`
	// Rescues hold back the stranded pods that a node was launched for in vain.
	Rescues map[types.UID]Setback `json:"rescues,omitempty"`
	// Latest is what the open roll, or else the last, has done.
	Latest status.Tally `json:"latest,omitzero"`
	// Inherited is set once aws-asg-roller's tag has been considered, since that tag is never removed.
	Inherited    bool      `json:"inherited,omitempty"`
	LastProgress time.Time `json:"lastProgress,omitzero"`
	LastCordon   time.Time `json:"lastCordon,omitzero"`
}

// Owes reports whether anything is in flight, borrowed or changed, and so has to be finished or undone.
func (j *Journal) Owes() bool {
	return len(j.Steps) > 0 || len(j.Extras) > 0 || j.Guards.Held() || !j.Ledger.Balanced()
}

// Step returns nil when the instance has none.
func (j *Journal) Step(id cloud.InstanceID) *Step {
	step, _ := lo.Find(j.Steps, func(s *Step) bool { return s.Instance == id })
	return step
}

// ExtrasWhere returns a new slice, so the caller may drop extras as it goes.
func (j *Journal) ExtrasWhere(chosen func(*Extra) bool) []*Extra {
	return lo.Filter(j.Extras, func(e *Extra, _ int) bool { return chosen(e) })
}

// HasExtra reports whether any extra is such.
func (j *Journal) HasExtra(such func(*Extra) bool) bool { return slices.ContainsFunc(j.Extras, such) }

// DropExtra forgets an extra. Its instance, if it has one, becomes an ordinary member.
func (j *Journal) DropExtra(extra *Extra) { j.Extras = lo.Without(j.Extras, extra) }

// Retire remembers that an instance is gone.
func (j *Journal) Retire(id cloud.InstanceID, node types.NodeName, at time.Time) {
	if !slices.ContainsFunc(j.Retired, func(r Retired) bool { return r.Instance == id }) {
		j.Retired = append(j.Retired, Retired{Instance: id, Node: node, At: at})
	}
	j.Guards.Protected = lo.Without(j.Guards.Protected, id)
}

// Roll is the progress of one revision.
type Roll struct {
	Revision cloud.Revision `json:"revision"`
	// Started is when its first step began.
	Started time.Time `json:"started,omitzero"`
	// From is the revision that most of its nodes had then, where that is known.
	From cloud.Revision `json:"from,omitempty"`
	// OriginalDesired is for reports. It is never written back.
	OriginalDesired cloud.Units `json:"originalDesired,omitempty"`
	// Proven is set once a node of the revision has been usable.
	Proven bool `json:"proven,omitempty"`
	// Duds holds when an instance last proved useless in a zone, until one that was launched later proves usable.
	Duds map[cluster.Zone]time.Time `json:"duds,omitempty"`
	// Misses count the replacements that came to nothing.
	Misses Misses `json:"misses,omitzero"`
	// Soaked is set once the pods of its canary have lasted for ROLLER_SOAK.
	Soaked bool `json:"soaked,omitempty"`
	// SoakEnds and Canary outlast the step that soaks, which an abort ends early.
	SoakEnds time.Time        `json:"soakEnds,omitzero"`
	Canary   cloud.InstanceID `json:"canary,omitempty"`
	// NoZonalLaunch is set once the group has refused to launch into a chosen zone.
	NoZonalLaunch bool `json:"noZonalLaunch,omitempty"`
	Replaced      int  `json:"replaced,omitempty"`
	// Removed counts those of Replaced that left the group smaller.
	Removed int `json:"removed,omitempty"`
	// Kept counts the extra instances that the group keeps, because its pods need the room.
	Kept int `json:"kept,omitempty"`
	// BlockedSince is when only blocked nodes were left, and BlockedTold whether that has been announced.
	BlockedSince time.Time  `json:"blockedSince,omitzero"`
	BlockedTold  bool       `json:"blockedTold,omitempty"`
	Downtimes    []Downtime `json:"downtimes,omitempty"`
	// Overrun is the last time that a window closed on a booting instance.
	Overrun window.Overrun `json:"overrun,omitzero"`
	// ExcessSince is when the group was first found to hold more than its extras account for.
	ExcessSince time.Time `json:"excessSince,omitzero"`
	Harmed      []Harm    `json:"harmed,omitempty"`
	// WaysBack counts how often hurt pods have been taken off each node.
	WaysBack map[cloud.InstanceID]int `json:"waysBack,omitempty"`
	Watch    watch.State              `json:"watch,omitzero"`
}

// Downtime is how long a stateful pod took from its eviction until its successor was Ready.
type Downtime struct {
	Pod  string        `json:"pod"`
	Took time.Duration `json:"took"`
}

// Harm is a workload that has not recovered from a move which is no longer waited for.
type Harm struct {
	Workload Workload  `json:"workload"`
	Since    time.Time `json:"since"`
	// Move says what the workload should get back to.
	Move Move `json:"move"`
}

// Halt stops a revision until the target changes or an operator resumes it.
type Halt struct {
	Revision cloud.Revision `json:"revision"`
	Reason   reason.Reason  `json:"reason"`
	// At is when it began, and Resumed the time of the latest order to resume that was known then.
	At      time.Time `json:"at,omitzero"`
	Resumed time.Time `json:"resumed,omitzero"`
	// Suspects are the instances on which moved pods did not become Ready.
	Suspects []cloud.InstanceID `json:"suspects,omitempty"`
}

// Retired is an instance that is gone, although a stale read or its lingering node may say otherwise.
type Retired struct {
	Instance cloud.InstanceID `json:"instance"`
	Node     types.NodeName   `json:"node,omitempty"`
	At       time.Time        `json:"at"`
}
