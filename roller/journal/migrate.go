package journal

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/health"
	"zoneroller/roller/rescue"
	"zoneroller/roller/roll"
	"zoneroller/roller/setback"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
)

// Formats 1 and 2 are flat: most fields have the names that they have now, at the top or under "roll".
// Format 1 also tied borrowed capacity to instances, as loans, where later ones have extras and a ledger.

type flat struct {
	Version int
	Roll    json.RawMessage
	Halt    *roll.Halt
	Steps   []*flatStep
	Loans   []*loan

	LastProgress, LastCordon time.Time
}

type flatStep struct {
	step.Step
	eviction.State
	Purpose string
	Source  cloud.GroupID
	Moves   []*health.Trip
	Returns map[string]int
	// Decrement is format 1's.
	Decrement bool
}

type loan struct {
	supply.Extra
	// RaisesTo is the desired capacity that an unanswered raise asked for.
	RaisesTo       cloud.Units
	Usable, Faulty bool
}

// migrate gives each field of an earlier format to its owner.
func (j *Journal) migrate(data []byte) error {
	var old flat
	same := struct {
		Setbacks *setback.State
		Guards   *guards.State
		Trial    *trial.State
		Rescues  *rescue.State
	}{&j.Setbacks, &j.Guards, &j.Trial, &j.Rescues}
	if err := errors.Join(json.Unmarshal(data, &old), json.Unmarshal(data, &same), json.Unmarshal(data, &j.Supply)); err != nil {
		return err
	}
	j.Roll = roll.State{Halt: old.Halt, LastProgress: old.LastProgress, LastCordon: old.LastCordon}
	if r := old.Roll; r != nil {
		j.Roll.Open = true
		err := errors.Join(json.Unmarshal(r, &j.Roll.Roll), json.Unmarshal(r, &j.Supply), json.Unmarshal(r, &j.Supply.Boots),
			json.Unmarshal(r, &j.Recovery), json.Unmarshal(r, &j.Spares))
		if err != nil {
			return err
		}
	}
	for _, s := range old.Steps {
		j.Steps = append(j.Steps, lo.FromPtr(s).migrated())
	}
	if err := j.Steps.Check(); err != nil || old.Version > 1 {
		return err
	}
	return j.migrateLoans(old)
}

func (s flatStep) migrated() step.Step {
	s.Goal = map[string]fleet.Goal{
		"replace":   {Why: "outdated", Source: fleet.Itself, Then: fleet.Repay},
		"return":    {Why: "spare", Then: fleet.Repay},
		"rebalance": {Why: "its zone is too full", Source: fleet.Itself, Then: fleet.Even},
		"transfer":  {Why: "its pods move to " + string(s.Source), Source: s.Source, Then: fleet.Shrink},
		"remove":    {Why: "removal requested", Then: fleet.Shrink},
	}[s.Purpose]
	s.Drain = s.State
	s.Drain.Trips, s.Drain.Comebacks = s.Moves, s.Returns
	return s.Step
}

// migrateLoans leaves the ledger for the first reading to open, which also finds the loans that a reset has taken back.
func (j *Journal) migrateLoans(old flat) error {
	ledger := &j.Supply.Ledger
	var raisesTo cloud.Units
	for _, l := range old.Loans {
		if l == nil || l.For != "" && !slices.ContainsFunc(j.Steps, func(s step.Step) bool { return s.Instance == l.For }) {
			return errors.New("a loan is empty, or is for a step that does not exist")
		}
		l.Stage = l.stage()
		j.Supply.Extras = append(j.Supply.Extras, &l.Extra)
		switch {
		case l.Instance != "":
			ledger.Launched(l.Instance, l.Units, l.Since)
		case l.Stage == supply.Awaited && l.RaisesTo == 0:
			ledger.Borrowed, ledger.Rose = ledger.Borrowed+l.Units, l.Since
		case l.Stage == supply.Awaited:
			ledger.AskRaise(l.Units, l.Since)
			raisesTo = max(raisesTo, l.RaisesTo)
		}
	}
	ledger.Expected = raisesTo - ledger.Raise.Units
	for _, r := range j.Supply.Retired {
		ledger.Terminated(r.Instance, r.At)
	}
	for i := range j.Steps {
		j.migrateStep(&j.Steps[i], old.Steps[i].Decrement)
	}
	ledger.Had, ledger.Added = nil, time.Time{} // format 1 does not tell what sizes the group had
	return nil
}

func (l *loan) stage() supply.Stage {
	switch {
	case l.Instance == "" && l.Token != "":
		return supply.Requested
	case l.Instance == "":
		return supply.Awaited
	case l.Faulty:
		return supply.Faulty
	case l.Usable:
		return supply.Usable
	}
	return supply.Booting
}

func (j *Journal) migrateStep(s *step.Step, decrement bool) {
	if s.Phase.Cordons() {
		s.Drain.Cordoned = s.Since
	}
	for _, trip := range s.Drain.Trips {
		if kind := trip.Workload.Kind; kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet" {
			trip.Owner = health.Owner{APIVersion: "apps/v1", Kind: kind, Name: trip.Workload.Name}
		}
	}
	if own := lo.Filter(j.Supply.Extras, func(e *supply.Extra, _ int) bool { return e != nil && e.For == s.Instance }); decrement && !s.Asked.IsZero() && len(own) > 0 {
		j.Supply.Ledger.AskTermination(s.Instance, own[0].Units, s.Asked)
	}
}
