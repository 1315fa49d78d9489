// Package stored holds the one rule for the versions of stored formats: a release reads its own and every earlier one.
//
// A format's version rises with each release in which it gains a field or a meaning, since an older reader would
// overlook that, and an older writer erase it.
package stored

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
)

// Version numbers a format. What was stored without one has version 1.
type Version int

// VersionKey holds the version in a ConfigMap whose document has no place for it.
const VersionKey = "version"

// Label is on every ConfigMap that holds a stored format.
const Label = "zoneroller/record"

// ErrTooNew marks what a later release has stored. It is neither used nor overwritten.
var ErrTooNew = errors.New("written by a newer release of zoneroller")

// Reads fails for a later version.
func (v Version) Reads(found Version) error {
	if found > v {
		return fmt.Errorf("%w: it has format %d, where this release knows %d", ErrTooNew, found, v)
	}
	return nil
}

// ReadsData is Reads for the data of a ConfigMap.
func (v Version) ReadsData(data map[string]string) error {
	found, err := strconv.Atoi(cmp.Or(data[VersionKey], "1"))
	if err != nil {
		return fmt.Errorf("its format is %q, which is no number", data[VersionKey])
	}
	return v.Reads(Version(found))
}

func (v Version) String() string { return strconv.Itoa(int(v)) }
