package journal

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// ExtraState is how far an extra instance has come.
type ExtraState string

// The states.
const (
	// Requested is a launch into a zone that has had no answer. Its token is replayed.
	Requested ExtraState = "requested"
	// Awaited is an instance that the group has yet to launch by itself, after a raise or a loss.
	Awaited ExtraState = "awaited"
	Booting ExtraState = "booting"
	Usable  ExtraState = "usable"
	// Faulty instances are returned, never used.
	Faulty ExtraState = "faulty"
)

// Extra is an instance above the group's own size. The ledger says how many there are, and this what each is for.
type Extra struct {
	State    ExtraState       `json:"state"`
	Instance cloud.InstanceID `json:"instance,omitempty"`
	Token    cloud.Token      `json:"token,omitempty"`
	// For is the instance whose step uses it, and Rescues the stranded pod that it was launched for.
	For     cloud.InstanceID `json:"for,omitempty"`
	Rescues types.UID        `json:"rescues,omitempty"`
	// Zone is where it is wanted, and then where it is.
	Zone  cluster.Zone `json:"zone"`
	Units cloud.Units  `json:"units"`
	// Revision is what it should have been launched from, where that is known.
	Revision cloud.Revision `json:"revision,omitempty"`
	Since    time.Time      `json:"since"`
	// NeededSince is when its return was first found impossible.
	NeededSince time.Time `json:"neededSince,omitzero"`
}

// Spare reports whether nothing uses it.
func (e *Extra) Spare() bool { return e.For == "" && e.Rescues == "" }

// Is returns a test for a state.
func Is(state ExtraState) func(*Extra) bool { return func(e *Extra) bool { return e.State == state } }

func (e *Extra) valid() bool {
	switch e.State {
	case Requested:
		return e.Units > 0 && e.Instance == "" && e.Token != ""
	case Awaited:
		return e.Units > 0 && e.Instance == ""
	case Booting, Usable, Faulty:
		return e.Units > 0 && e.Instance != ""
	}
	return false
}

// Misses count the replacements that came to nothing, one after another, since one was last usable.
type Misses struct {
	Revision cloud.Revision `json:"revision,omitempty"`
	// Vanished were removed by someone else before they were usable. Overstayed are those of them that had had time to boot.
	Vanished   int `json:"vanished,omitempty"`
	Overstayed int `json:"overstayed,omitempty"`
	// Warm came outdated from a warm pool.
	Warm int `json:"warm,omitempty"`
}
