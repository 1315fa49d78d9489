package roller

import (
	"context"
	"errors"

	"zoneroller/drain"
	"zoneroller/roller/guards"
)

// restore ends the releases that no drain needs any more. A failure holds up none of the others.
func (r *Roller) restore(ctx context.Context, restores []guards.Restore) (failures error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	for _, one := range restores {
		if err := r.restoreOne(ctx, one); !errors.Is(err, drain.ErrStale) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// restoreOne puts the label back on an unwanted pod too, if it may not be evicted: a budget that expects no pods
// never opens, and a ReplicaSet at zero removes what it adopts.
func (r *Roller) restoreOne(ctx context.Context, one guards.Restore) error {
	if one.Evict {
		err := r.drainer.Evict(ctx, one.Pod)
		if _, refused := errors.AsType[*drain.RefusedError](err); !refused {
			return err
		}
	}
	return r.drainer.Restore(ctx, one.Pod)
}
