package journal

import (
	"context"
	"errors"

	"zoneroller/cloud"
	"zoneroller/internal/status"
)

// Entry is a group's journal as a store holds it.
type Entry struct {
	// Journal is nil when the stored one cannot be used.
	Journal *Journal
	// Trouble says that the stored journal is corrupt, too new, or has been deleted.
	Trouble error
}

// TooNew reports whether the journal is a later release's, and so must not be overwritten.
func (e Entry) TooNew() bool { return errors.Is(e.Trouble, ErrTooNew) }

// Store keeps the journals of one leader.
type Store interface {
	// Load returns at least the entries that these groups have. It reflects every Save. The journals are shared.
	Load(ctx context.Context, groups []cloud.GroupID) (map[cloud.GroupID]Entry, error)
	// Save fails if anyone else has written since Load. It writes nothing when nothing has changed.
	Save(ctx context.Context, journal *Journal, shown status.Group) (wrote bool, err error)
	Delete(ctx context.Context, group cloud.GroupID) error
}
