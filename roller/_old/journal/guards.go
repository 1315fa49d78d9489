package journal

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
)

// Guards are the group's settings that the roller changed. What it found already set is not listed.
type Guards struct {
	Protected []cloud.InstanceID `json:"protected,omitempty"`
	Rebalance *Suspension        `json:"rebalance,omitempty"`
	Max       *RaisedMax         `json:"max,omitempty"`
	New       *NewProtection     `json:"new,omitempty"`
}

// Held reports whether any has yet to be released.
func (g Guards) Held() bool {
	return len(g.Protected) > 0 || g.Rebalance != nil || g.Max != nil && !g.Max.Kept || g.New.Lasts()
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

// Set notes a value that is about to be written.
func (m *RaisedMax) Set(size cloud.Units, at time.Time) {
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

// Lasts reports whether it has yet to be undone. p may be nil.
func (p *NewProtection) Lasts() bool { return p != nil && p.Ended.IsZero() }

func (g Guards) clone() Guards {
	g.Protected, g.Rebalance, g.Max, g.New = slices.Clone(g.Protected), copyOf(g.Rebalance), copyOf(g.Max), copyOf(g.New)
	if g.Max != nil {
		g.Max.Values = slices.Clone(g.Max.Values)
	}
	if g.New != nil {
		g.New.Others = slices.Clone(g.New.Others)
	}
	return g
}
