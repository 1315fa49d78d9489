package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"zoneroller/cloud"
	"zoneroller/internal/status"
)

// Blobs keeps a few kilobytes with a group.
type Blobs interface {
	// LoadBlob returns nil when there is none.
	LoadBlob(ctx context.Context, group cloud.GroupID) ([]byte, error)
	// SaveBlob deletes when given nil.
	SaveBlob(ctx context.Context, group cloud.GroupID, blob []byte) error
}

// Tags keeps each journal in its group's tags, for groups that have no cluster.
// The tags exist only during a roll.
type Tags struct {
	blobs Blobs
	held  map[cloud.GroupID]Entry
	// stored is what the tags hold, where that is known.
	stored map[cloud.GroupID][]byte
}

// NewTags returns a store that is the only writer of its groups.
func NewTags(blobs Blobs) *Tags {
	return &Tags{blobs: blobs, held: map[cloud.GroupID]Entry{}, stored: map[cloud.GroupID][]byte{}}
}

// Load reads the tags of each group once.
func (t *Tags) Load(ctx context.Context, groups []cloud.GroupID) (map[cloud.GroupID]Entry, error) {
	for _, group := range groups {
		if _, ok := t.held[group]; ok {
			continue
		}
		blob, err := t.blobs.LoadBlob(ctx, group)
		if errors.Is(err, cloud.ErrCorruptBlob) {
			t.held[group] = Entry{Trouble: err}
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("load the journal of %s: %w", group, err)
		}
		entry := Entry{Journal: New()}
		if blob != nil {
			if entry.Journal, err = Decode(blob); err != nil {
				entry.Trouble = fmt.Errorf("the journal in the tags of %s: %w", group, err)
			}
		}
		t.held[group], t.stored[group] = entry, blob
	}
	return t.held, nil
}

// Save leaves out the status, which nothing could read.
func (t *Tags) Save(ctx context.Context, j *Journal, shown status.Group) (bool, error) {
	var blob []byte
	if j.Roll != nil || j.Owes() {
		blob = j.Encode()
	}
	stored, known := t.stored[shown.ID]
	differs := !known || !bytes.Equal(blob, stored)
	if differs {
		if err := t.blobs.SaveBlob(ctx, shown.ID, blob); err != nil {
			delete(t.stored, shown.ID)
			return false, fmt.Errorf("write the journal of %s: %w", shown.ID, err)
		}
	}
	t.held[shown.ID], t.stored[shown.ID] = Entry{Journal: j.Clone()}, blob
	return differs, nil
}

// Delete removes the tags, unless they went with the group.
func (t *Tags) Delete(ctx context.Context, group cloud.GroupID) error {
	if t.stored[group] != nil {
		if err := t.blobs.SaveBlob(ctx, group, nil); err != nil && !errors.Is(err, cloud.ErrRefused) {
			return fmt.Errorf("delete the journal of %s: %w", group, err)
		}
	}
	delete(t.stored, group)
	delete(t.held, group)
	return nil
}
