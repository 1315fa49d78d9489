package roller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
	"zoneroller/roller/planner"
)

// saveEvery spaces out the writes that nothing waits for.
const saveEvery = time.Second

// draft is a journal that differs from the stored one only by what could be observed again after a kill.
type draft struct{ stored, current *journal.Journal }

// withDrafts drops each draft whose stored journal has been read anew.
func (r *Roller) withDrafts(journals map[cloud.GroupID]journal.Entry) map[cloud.GroupID]journal.Entry {
	journals = maps.Clone(journals)
	for group, d := range r.drafts {
		if entry := journals[group]; entry.Journal == d.stored && entry.Trouble == nil {
			journals[group] = journal.Entry{Journal: d.current}
		} else {
			delete(r.drafts, group)
		}
	}
	return journals
}

// saved is the last write of a journal.
type saved struct {
	at       time.Time
	answered int
	// told are the transitions that have been reported since, and whose journal could not be written.
	told []news.Transition
}

// record writes a group's intent before anything is done, and reports whether its plan may go ahead.
// It tells the transitions first, so that a kill may repeat a line but never loses one.
func (r *Roller) record(ctx context.Context, g *planner.GroupPlan, planned journal.Entry) bool {
	last := r.saved[g.ID]
	r.Reporter.transitions(g.ID, lo.Reject(g.Transitions, func(t news.Transition, _ int) bool {
		return slices.ContainsFunc(last.told, func(told news.Transition) bool { return told.Event == t.Event && told.Instance == t.Instance })
	}))
	last.told = g.Transitions
	r.saved[g.ID], g.Status.Answered = last, r.answered

	// A group that cannot be planned keeps its journal, and only its status changes.
	j := lo.CoalesceOrEmpty(g.Journal, planned.Journal)
	// The nodes of a large surge are drained and kept within moments of each other, and that would be seen again after a kill.
	eventful := slices.ContainsFunc(g.Transitions, func(t news.Transition) bool { return t.Event != news.Drained && t.Event != news.Kept })
	urgent := len(g.Marks) > 0 || g.Acts() || eventful || len(g.History) > 0 || last.answered != r.answered
	switch {
	case g.Forget:
		return r.written(ctx, g.ID, limited(ctx, func(ctx context.Context) error { return r.Journals.Delete(ctx, g.ID) }))
	case j == nil:
		return true
	case planned == journal.Entry{} && !r.Settings.LeaderElect && uneventful(g):
		return true // a roller without a Lease has written nothing so far, and this is no reason to begin
	case !urgent && planned.Journal != nil && planned.Trouble == nil && time.Since(last.at) < saveEvery:
		r.drafts[g.ID] = draft{stored: lo.CoalesceOrEmpty(r.drafts[g.ID].stored, planned.Journal), current: j}
		return true
	case !r.save(ctx, g, j):
		return false
	}
	for _, entry := range g.History {
		r.Reporter.History.Record(entry)
	}
	return true
}

func uneventful(g *planner.GroupPlan) bool {
	return g.Status.State == status.UpToDate && !g.Journal.Roll.Open && g.Journal.Trial.Order == "" && g.Journal.Roll.LastProgress.IsZero() &&
		len(g.Status.Warnings) == 0 && g.Status.Answered == 0
}

func (r *Roller) save(ctx context.Context, g *planner.GroupPlan, j *journal.Journal) bool {
	return r.written(ctx, g.ID, limited(ctx, func(ctx context.Context) error {
		wrote, err := r.Journals.Save(ctx, j, g.Status.Abridged())
		if err != nil {
			return err
		}
		last := saved{at: r.saved[g.ID].at, answered: g.Status.Answered}
		if wrote {
			last.at = time.Now()
		}
		r.saved[g.ID] = last
		return nil
	}))
}

func (r *Roller) written(ctx context.Context, group cloud.GroupID, err error) bool {
	delete(r.drafts, group)
	if err != nil {
		// If the orders cannot be read either, the trouble is not this journal's.
		r.orders.touched.Store(true)
		r.fail(ctx, group, saving, err)
	}
	return err == nil
}
