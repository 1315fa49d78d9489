package status

import (
	"time"

	"zoneroller/cloud"
)

// Tally is what a group's latest roll has done. It outlasts that roll, and is stored in the journal too.
type Tally struct {
	Started time.Time `json:"started"`
	// Replaced includes the nodes that were removed or moved.
	Replaced int `json:"replaced"`
	// MovedTo is the receiver, if the roll was a move at any time.
	MovedTo cloud.GroupID `json:"movedTo,omitempty"`
}
