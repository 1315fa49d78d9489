// Package journal is what the roller remembers of each group, and where it keeps that.
//
// Intent is written before the action, and live state outranks the journal.
// Its JSON is a stored format: a field that is renamed or given another meaning needs a new Version and a migration.
package journal

import (
	"time"

	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/recovery"
	"zoneroller/roller/rescue"
	"zoneroller/roller/roll"
	"zoneroller/roller/setback"
	"zoneroller/roller/spare"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
	"zoneroller/roller/wayback"
)

// Journal is the memory of one group. Each key has one owner, which alone changes what is under it.
type Journal struct {
	Version  int            `json:"version"`
	Goals    fleet.State    `json:"goals,omitzero"`
	Roll     roll.State     `json:"roll,omitzero"`
	Supply   supply.State   `json:"supply,omitzero"`
	Steps    step.State     `json:"steps,omitempty"`
	Recovery recovery.State `json:"recovery,omitzero"`
	Setbacks setback.State  `json:"setbacks,omitempty"`
	Spares   spare.State    `json:"spares,omitzero"`
	WayBack  wayback.State  `json:"wayBack,omitempty"`
	Guards   guards.State   `json:"guards,omitzero"`
	Trial    trial.State    `json:"trial,omitzero"`
	Rescues  rescue.State   `json:"rescues,omitempty"`
}

// Owes reports whether anything is in flight, borrowed or changed, and so has to be finished or undone.
func (j *Journal) Owes() bool { return len(j.Steps) > 0 || j.Supply.Owes() || j.Guards.Held() }

// Clone returns a copy that shares nothing.
func (j *Journal) Clone() *Journal { return deepCopy(j) }

//go:generate go run github.com/jmattheis/goverter/cmd/goverter@v1.11.1 gen .

// deepCopy is generated, in copy.go.
//
// goverter:variables
// goverter:output:file copy.go
// goverter:enum no
// goverter:extend sameTime
var (
	deepCopy func(*Journal) *Journal
)

func sameTime(t time.Time) time.Time { return t }
