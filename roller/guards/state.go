package guards

import (
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/fleet"
)

// State is the group's settings that the roller changed. What it found already set is not listed.
type State struct {
	Protected []cloud.InstanceID `json:"protected,omitempty"`
	Rebalance *Suspension        `json:"rebalance,omitempty"`
	Max       *RaisedMax         `json:"max,omitempty"`
	Min       *LoweredMin        `json:"min,omitempty"`
	New       *NewProtection     `json:"new,omitempty"`
}

// Held reports whether any has yet to be lifted.
func (s State) Held() bool { return s.Rebalance != nil || s.HeldBeyondRebalance() }

// HeldBeyondRebalance is Held, but for a suspension of AZRebalance.
func (s State) HeldBeyondRebalance() bool {
	return len(s.Protected) > 0 || s.Max != nil && !s.Max.Kept || s.Min != nil || s.New.lasts()
}

// Uneven reports whether resuming AZRebalance would make it terminate a node, where it would not have before the roll.
// Zones do not become even by a loss that the group has yet to make up for.
func (s State) Uneven(g *fleet.Group) bool {
	if s.Rebalance == nil {
		return false
	}
	short := lo.SumBy(g.Members, func(m *fleet.Member) cloud.Units { return m.Weight }) < lo.FromPtr(g.Scaling).Desired
	return s.Rebalance.Left && short || g.Skew(g.Counts()) > max(s.Rebalance.Skew, 1)
}

// Own returns the group's scaling as its owners have set it. That is zero for a group that has none.
func (s State) Own(g *fleet.Group) cloud.Scaling {
	own := lo.FromPtr(g.Scaling)
	if own.Rebalances = own.Rebalances || s.Rebalance != nil; s.Max != nil && slices.Contains(s.Max.Values, own.Max) {
		own.Max = s.Max.Original
	}
	return own
}

// Check says why a stored state cannot be acted on.
func (s State) Check() error {
	if s.Max != nil && len(s.Max.Values) == 0 {
		return errors.New("a raised maximum has no value")
	}
	return nil
}

// LoweredMin records that a handover took the minimum size to zero.
type LoweredMin struct {
	Original cloud.Units `json:"original"`
	At       time.Time   `json:"at,omitzero"`
}

// Suspension records that the roller suspended AZRebalance.
type Suspension struct {
	// Skew is how far apart the fullest and the emptiest zone were.
	Skew int `json:"skew"`
	// At is when it was last suspended.
	At time.Time `json:"at,omitzero"`
	// Left is set once readings must show that, and the roller has said that it leaves it so. Whoever resumes it then means to.
	Left bool `json:"left,omitempty"`
}

// RaisedMax records that the roller raised the maximum size.
type RaisedMax struct {
	Original cloud.Units `json:"original"`
	// Values are all that it has set, since a kill may fall between any two.
	Values []cloud.Units `json:"values"`
	At     time.Time     `json:"at,omitzero"`
	// Kept is set when a roll has ended with the group too large for Original. Nothing waits for it to shrink.
	Kept bool `json:"kept,omitempty"`
}

// set notes a value that is about to be written.
func (m *RaisedMax) set(size cloud.Units, at time.Time) {
	m.Values, m.At, m.Kept = lo.Union(m.Values, []cloud.Units{size}), at, false
}

// NewProtection records that the roller has had the group protect each instance at launch.
type NewProtection struct {
	// Made is set once the change has been answered, and Shown once a reading has shown it.
	Made  bool `json:"made,omitempty"`
	Shown bool `json:"shown,omitempty"`
	// Ended is when it was undone. The record stays until every instance launched before then has been seen.
	Ended time.Time `json:"ended,omitzero"`
	// Others are the instances whose protection, if they have any, is not the roller's.
	Others []cloud.InstanceID `json:"others,omitempty"`
}

// lasts reports whether it has yet to be undone. p may be nil.
func (p *NewProtection) lasts() bool { return p != nil && p.Ended.IsZero() }
