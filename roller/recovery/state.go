// Package recovery says whether each moved pod is back, whether the revision has soaked, and what it has harmed.
//
// A revision soaks from when a moved pod is back on it. Until then, and until ROLLER_SOAK has passed without a relapse,
// one node with pods goes at a time. That node is the canary.
package recovery

import (
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
	"zoneroller/roller/watch"
)

// These bound the journal.
const (
	maxDowntimes = 100
	maxHarmed    = 100
	maxMoved     = 5000
	maxGivenUp   = 20
)

// State lasts as long as a roll.
type State struct {
	Watch watch.State `json:"watch,omitzero"`
	// Soaked is set once the pods of the canary have lasted for ROLLER_SOAK.
	Soaked bool `json:"soaked,omitempty"`
	// SoakEnds and Canary outlast the step that soaks, which an abort ends early.
	SoakEnds  time.Time        `json:"soakEnds,omitzero"`
	Canary    cloud.InstanceID `json:"canary,omitempty"`
	Harmed    []Harm           `json:"harmed,omitempty"`
	Downtimes []Downtime       `json:"downtimes,omitempty"`
	// Moved are the workloads whose first eviction the history has.
	Moved []watch.Key `json:"moved,omitempty"`
	// GivenUp are the revisions that the roll has had nodes of, and turned away from.
	GivenUp []cloud.Revision `json:"givenUp,omitempty"`
}

// Downtime is how long a stateful pod took from its eviction until its successor was Ready.
type Downtime struct {
	Pod  string        `json:"pod"`
	Took time.Duration `json:"took"`
}

// Harm is a workload that has not recovered from a trip which is no longer waited for.
type Harm struct {
	Workload cluster.Workload `json:"workload"`
	Since    time.Time        `json:"since"`
	// Trip says what the workload should get back to.
	Trip health.Trip `json:"move"`
}

// Resume forgives what has happened so far. The soak begins again.
func (s State) Resume(now time.Time) State {
	s.Watch, s.SoakEnds = s.Watch.Resume(now), time.Time{}
	return s
}

// Down returns since when each harmed workload has been.
func (s State) Down() map[cluster.Workload]time.Time {
	return lo.SliceToMap(s.Harmed, func(h Harm) (cluster.Workload, time.Time) { return h.Workload, h.Since })
}
