package journal

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"zoneroller/roller/supply"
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
	j := New()
	if err := lo.Ternary(header.Version == Version, j.read, j.migrate)(data); err != nil {
		return nil, err
	}
	if err := j.check(); err != nil {
		return nil, err
	}
	return j, nil
}

func (j *Journal) read(data []byte) error { return json.Unmarshal(data, j) }

func (j *Journal) check() error {
	if j.Supply.Has(func(e *supply.Extra) bool { return e == nil || !e.Valid() }) {
		return errors.New("an extra instance has no size, or a state that does not fit it")
	}
	// A time can parse and yet be one that JSON cannot write.
	_, err := json.Marshal(j)
	return errors.Join(j.Steps.Check(), j.Guards.Check(), err)
}
