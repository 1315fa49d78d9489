package journal

import (
	"encoding/json"
	"errors"
	"time"

	"zoneroller/cloud"
)

// formatOne is what format 1 has and format 2 lacks. It tied borrowed capacity to instances, as loans.
type formatOne struct {
	Loans []*loan
	Steps []struct {
		Instance  cloud.InstanceID
		Decrement bool
	}
}

type loan struct {
	Extra
	// RaisesTo is the desired capacity that an unanswered raise asked for.
	RaisesTo       cloud.Units
	Usable, Faulty bool
}

// migrate completes a journal that was decoded from format 1. Its ledger is left for the first reading to open,
// which also finds the loans that a reset has taken back.
func (j *Journal) migrate(data []byte) error {
	var old formatOne
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	}
	j.Version = Version
	var raisesTo cloud.Units
	for _, l := range old.Loans {
		if l == nil || l.For != "" && j.Step(l.For) == nil {
			return errors.New("a loan is empty, or is for a step that does not exist")
		}
		l.State = l.state()
		j.Extras = append(j.Extras, &l.Extra)
		switch {
		case l.Instance != "":
			j.Ledger.Launched(l.Instance, l.Units, l.Since)
		case l.State == Awaited && l.RaisesTo == 0:
			j.Ledger.Borrowed += l.Units
			j.Ledger.Rose = l.Since
		case l.State == Awaited:
			j.Ledger.AskRaise(l.Units, l.Since)
			raisesTo = max(raisesTo, l.RaisesTo)
		}
	}
	j.Ledger.Expected = raisesTo - j.Ledger.Raise.Units
	for _, r := range j.Retired {
		j.Ledger.Terminated(r.Instance, r.At)
	}
	for _, s := range old.Steps {
		j.migrateStep(j.Step(s.Instance), s.Decrement)
	}
	j.Ledger.Had, j.Ledger.Added = nil, time.Time{} // format 1 does not tell what sizes the group had
	return nil
}

func (l *loan) state() ExtraState {
	switch {
	case l.Instance == "" && l.Token != "":
		return Requested
	case l.Instance == "":
		return Awaited
	case l.Faulty:
		return Faulty
	case l.Usable:
		return Usable
	}
	return Booting
}

func (j *Journal) migrateStep(s *Step, decrement bool) {
	if s.Phase.Cordons() {
		s.Cordoned = s.Since
	}
	for _, move := range s.Moves {
		if kind := move.Workload.Kind; kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet" {
			move.Owner = Owner{APIVersion: "apps/v1", Kind: kind, Name: move.Workload.Name}
		}
	}
	if own := j.ExtrasWhere(func(e *Extra) bool { return e.For == s.Instance }); decrement && !s.Asked.IsZero() && len(own) > 0 {
		j.Ledger.AskTermination(s.Instance, own[0].Units, s.Asked)
	}
}
