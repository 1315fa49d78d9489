package status

import (
	"time"

	"zoneroller/internal/reason"
)

// Deadline is when some of a group's nodes have to be gone.
type Deadline struct {
	At time.Time `json:"at"`
	// Cause is why the first of them goes.
	Cause string `json:"cause"`
	// Nodes counts all that have a deadline, be it this one or a later.
	Nodes int `json:"nodes"`
	// Missed says which deadline will be missed as things stand, and why. It is zero if all will be met.
	Missed reason.Reason `json:"missed,omitzero"`
	// Obstacles are what blocks those nodes and will not yield, sorted by namespace. The service lists each node's first.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	// Unlisted counts the obstacles left out to keep the status small.
	Unlisted int `json:"unlisted,omitempty"`
}

// Obstacle is what blocks one node that has a deadline.
type Obstacle struct {
	Finding
	// Node is its name, or its instance's ID.
	Node string `json:"node"`
}
