package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
)

// Version is the format that this release writes.
const Version = 3

// ErrTooNew marks a journal from a later release, which is left as it is.
var ErrTooNew = errors.New("written by a newer release")

// New returns an empty journal.
func New() *Journal { return &Journal{Version: Version} }

// Encode gives equal journals equal bytes.
func (j *Journal) Encode() []byte { return lo.Must(json.Marshal(j)) }

// Decode accepts only a journal that the planner can act on.
func Decode(data []byte) (*Journal, error) {
	// The version is read alone, because a later format may give the other fields other types.
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	switch {
	case header.Version > Version:
		return nil, fmt.Errorf("format %d, where this release knows %d: %w", header.Version, Version, ErrTooNew)
	case header.Version < 1:
		return nil, errors.New("no format version")
	}
	var j Journal
	if err := json.Unmarshal(data, &j); err != nil {
		return nil, err
	}
	if err := j.validateSteps(); err != nil {
		return nil, err
	}
	if header.Version == 1 {
		if err := j.migrate(data); err != nil {
			return nil, err
		}
	}
	j.Version = Version // format 3 only adds to format 2
	if err := j.validate(); err != nil {
		return nil, err
	}
	return &j, nil
}

func (j *Journal) validateSteps() error {
	seen := map[cloud.InstanceID]bool{}
	for _, s := range j.Steps {
		switch {
		case s == nil || s.Instance == "" || seen[s.Instance]:
			return errors.New("a step has no instance of its own")
		case !slices.Contains([]Purpose{Replace, Return, Rebalance, Transfer, Remove}, s.Purpose):
			return fmt.Errorf("the step of %s has the unknown purpose %q", s.Instance, s.Purpose)
		case !slices.Contains(Phases, s.Phase):
			return fmt.Errorf("the step of %s has the unknown phase %q", s.Instance, s.Phase)
		case slices.Contains(s.Moves, nil):
			return fmt.Errorf("the step of %s has an empty move", s.Instance)
		}
		seen[s.Instance] = true
	}
	return nil
}

func (j *Journal) validate() error {
	for _, e := range j.Extras {
		if e == nil || !e.valid() {
			return errors.New("an extra instance has no size, or a state that does not fit it")
		}
	}
	if raised := j.Guards.Max; raised != nil && len(raised.Values) == 0 {
		return errors.New("a raised maximum has no value")
	}
	// A time can parse and yet be one that JSON cannot write.
	_, err := json.Marshal(j)
	return err
}

// Memo is the part of a journal that is copied onto nodes, from which a lost journal is rebuilt.
type Memo struct {
	// Protected is true when the roller protected this node's instance.
	Protected bool        `json:"protected,omitempty"`
	Rebalance *Suspension `json:"rebalance,omitempty"`
	Max       *RaisedMax  `json:"max,omitempty"`
	// ProtectsNew is true while the roller has the group protect each instance at launch.
	ProtectsNew bool `json:"protectsNew,omitempty"`
	// Extras are the instances added to replace this node, or its own when it is a spare.
	Extras []cloud.InstanceID `json:"loans,omitempty"`
}
