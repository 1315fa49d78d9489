package roller

import (
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/history"
	"zoneroller/roller/journal"
)

// recallHalts finds, for each group that has no journal, the halt that its last roll ended in. The history outlives a
// journal that is lost, or dropped with its group. It is read once, when a group is first found without one.
func (r *Roller) recallHalts(ctx context.Context, journals map[cloud.GroupID]journal.Entry) error {
	lacking := lo.FilterMap(r.clouds.groups, func(g cloud.Group, _ int) (cloud.GroupID, bool) {
		return g.ID, g.Selected && journals[g.ID].Journal == nil
	})
	r.halts = lo.PickByKeys(r.halts, lacking)
	if r.Kube == nil || len(r.halts) == len(lacking) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	entries, err := history.Read(ctx, r.Kube.CoreV1().ConfigMaps(r.Settings.Namespace))
	if err != nil && !errors.Is(err, history.ErrDamaged) {
		return err
	}
	for _, id := range lacking {
		last, _, _ := lo.FindLastIndexOf(entries, func(e history.Entry) bool {
			return e.Group == id && slices.Contains([]history.Event{history.RollStarted, history.RollHalted, history.RollFinished}, e.Event)
		})
		r.halts[id] = lo.Ternary(last.Event == history.RollHalted, last, history.Entry{})
	}
	return nil
}
