// Package supply says which instances a group adds, keeps and gives back. It alone calls capacity.
//
// A Stock answers questions, and any part may have one. The Books change it, and only the planner has those.
package supply

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/capacity"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/setback"
)

// State is what a group remembers of its extra instances.
type State struct {
	// Extras say what each instance above the group's own size is for, and Ledger how many there are.
	Extras  []*Extra        `json:"extras,omitempty"`
	Ledger  capacity.Ledger `json:"ledger,omitzero"`
	Retired []Retired       `json:"retired,omitempty"`
	// Shortages hold back every launch into a zone.
	Shortages map[cluster.Zone]setback.Setback `json:"shortages,omitempty"`
	Boots     boot.State                       `json:"boots,omitzero"`
	// NoZonalLaunch is set once the group has refused to launch into a chosen zone.
	NoZonalLaunch bool `json:"noZonalLaunch,omitempty"`
	// Kept counts the extra instances that the group keeps, because its pods need the room.
	Kept int `json:"kept,omitempty"`
	// Inherited is set once aws-asg-roller's tag has been considered, since that tag is never removed.
	Inherited bool `json:"inherited,omitempty"`
}

// Stage is how far an extra instance has come.
type Stage string

// The stages.
const (
	// Requested is a launch into a zone that has had no answer. Its token is replayed.
	Requested Stage = "requested"
	// Awaited has yet to be launched: by the group itself after a raise or a loss, or as a refill.
	Awaited Stage = "awaited"
	Booting Stage = "booting"
	Usable  Stage = "usable"
	// Faulty instances are returned, never used.
	Faulty Stage = "faulty"
)

// Extra is an instance that the roller has added, or is waiting for.
type Extra struct {
	Stage    Stage            `json:"state"`
	Instance cloud.InstanceID `json:"instance,omitempty"`
	Token    cloud.Token      `json:"token,omitempty"`
	// For is the instance whose step uses it, and Rescues the stranded pod that it was launched for.
	For     cloud.InstanceID `json:"for,omitempty"`
	Rescues types.UID        `json:"rescues,omitempty"`
	// Refills is set if it is not borrowed, but takes the place of an instance that has gone.
	Refills *Gap `json:"refills,omitempty"`
	// Zone is where it is wanted, and then where it is.
	Zone  cluster.Zone `json:"zone"`
	Units cloud.Units  `json:"units"`
	// Revision is what it should have been launched from, where that is known.
	Revision cloud.Revision `json:"revision,omitempty"`
	Since    time.Time      `json:"since"`
	// NeededSince is when its return was first found impossible.
	NeededSince time.Time `json:"neededSince,omitzero"`
}

// Gap is an instance that went without a surge.
type Gap struct {
	Instance cloud.InstanceID `json:"instance"`
	// Size is what its node could hold.
	Size cluster.Resources `json:"size,omitzero"`
}

// Spare reports whether nothing uses it.
func (e *Extra) Spare() bool { return e.For == "" && e.Rescues == "" && e.Refills == nil }

// Is returns a test for a stage.
func Is(stage Stage) func(*Extra) bool { return func(e *Extra) bool { return e.Stage == stage } }

// Valid reports whether the planner can act on it.
func (e *Extra) Valid() bool {
	switch e.Stage {
	case Requested:
		return e.Units > 0 && e.Instance == "" && e.Token != ""
	case Awaited:
		return e.Units > 0 && e.Instance == ""
	case Booting, Usable, Faulty:
		return e.Units > 0 && e.Instance != ""
	}
	return false
}

// Retired is an instance that is gone, although a stale read or its lingering node may say otherwise.
type Retired struct {
	Instance cloud.InstanceID `json:"instance"`
	Node     types.NodeName   `json:"node,omitempty"`
	At       time.Time        `json:"at"`
}

// Remains reports whether its node is still in the cluster, and not a new one that has been given the same address.
func (r Retired) Remains(f *fleet.Fleet) bool {
	node, m := f.Cluster.Node(r.Node), f.On(r.Node)
	return node != nil && (m == nil || m.ID == r.Instance) && !node.Object.CreationTimestamp.After(r.At)
}

// Gone returns when each retired instance went.
func (s *State) Gone() map[cloud.InstanceID]time.Time {
	return lo.SliceToMap(s.Retired, func(r Retired) (cloud.InstanceID, time.Time) { return r.Instance, r.At })
}

// Owes reports whether anything is borrowed, awaited or in doubt.
func (s *State) Owes() bool { return len(s.Extras) > 0 || !s.Ledger.Balanced() }

// Extra returns nil for one of the group's own instances.
func (s *State) Extra(id cloud.InstanceID) *Extra {
	return s.Find(func(e *Extra) bool { return e.Instance == id })
}

// For returns the extras that take an instance's place. That of a return is the instance itself.
func (s *State) For(id cloud.InstanceID) []*Extra {
	return s.Where(func(e *Extra) bool { return e.For == id })
}

// Find returns the first extra that is such, or nil.
func (s *State) Find(such func(*Extra) bool) *Extra {
	extra, _ := lo.Find(s.Extras, such)
	return extra
}

// Has reports whether any extra is such.
func (s *State) Has(such func(*Extra) bool) bool { return slices.ContainsFunc(s.Extras, such) }

// Where returns the extras that are such, in a new slice.
func (s *State) Where(such func(*Extra) bool) []*Extra {
	return lo.Filter(s.Extras, func(e *Extra, _ int) bool { return such(e) })
}

// drop forgets an extra. Its instance, if it has one, becomes an ordinary member.
func (s *State) drop(extra *Extra) { s.Extras = lo.Without(s.Extras, extra) }

func (s *State) retire(id cloud.InstanceID, node types.NodeName, at time.Time) {
	if !slices.ContainsFunc(s.Retired, func(r Retired) bool { return r.Instance == id }) {
		s.Retired = append(s.Retired, Retired{Instance: id, Node: node, At: at})
	}
}

// await has the extra wait for another instance. The revision is left open, since the group may have launched that one
// before the last change.
func (e *Extra) await(now time.Time) {
	*e = Extra{Stage: Awaited, For: e.For, Rescues: e.Rescues, Refills: e.Refills, Zone: e.Zone, Units: e.Units, Since: now}
}

// backOff holds back the launches into a zone. Those that fail together count once.
func (s *State) backOff(zone cluster.Zone, why reason.Reason, now time.Time, stall time.Duration) []news.Transition {
	earlier := s.Shortages[zone]
	if now.Before(earlier.Until) {
		return nil
	}
	switch {
	case why.Remedy != "":
	case why.Code == reason.NoCapacity:
		why.Remedy = "the launch is retried, and nothing is evicted meanwhile; more instance types would make it likelier to succeed"
	default:
		why.Remedy = "correct that; the launch is retried"
	}
	s.Shortages = lo.Assign(s.Shortages, map[cluster.Zone]setback.Setback{zone: earlier.Again(why, now, Pause(0, stall), stall)})
	return []news.Transition{news.Warning(why).About("", "", zone)}
}

// Pause is how long a launch waits after so many failures, given ROLLER_STALL_TIMEOUT.
func Pause(earlier int, stall time.Duration) time.Duration {
	return setback.Backoff(earlier, stall/16, stall)
}
