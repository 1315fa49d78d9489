package roller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"zoneroller/cloud"
	"zoneroller/drain"
	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/planner"
)

const (
	// width is how many nodes of a group are patched at once.
	width = 8
	// runWait is how long a pass waits for its groups' calls. A slower group goes on beside the next passes.
	runWait = time.Second
	// wholePass stands for the failures that belong to no group.
	wholePass cloud.GroupID = ""
)

// act carries a plan out, the groups side by side. It reports whether anything changed that the next pass can build on.
func (r *Roller) act(ctx context.Context, snapshot planner.Snapshot, plan *planner.Plan) (again bool) {
	// Every intent is written before anything is done, because one group's steering taints another's nodes.
	var started []*run
	for _, g := range plan.Groups {
		r.evictions.confine(g)
		if r.retries.ShutOut(g.ID) || !r.record(ctx, g, snapshot.Journals[g.ID]) {
			continue
		}
		r.evictions.forget(g.ID, snapshot.Answers)
		switch {
		case g.Acts() || len(g.Marks) > 0:
			started = append(started, r.newRun(g, snapshot))
		case g.Forget:
			r.clouds.forget(g.ID)
			r.retries.Clear(g.ID, snapshot.Now, true)
		case snapshot.Fresh[g.ID] && !r.evictions.pending(g.ID):
			r.retries.Clear(g.ID, snapshot.Now, false)
		}
	}
	for _, run := range started {
		r.runs[run.plan.ID] = run
		r.running.Go(func() { run.do(ctx) })
	}
	if !r.retries.ShutOut(wholePass) {
		patched, err := r.mark(ctx, plan.Marks)
		again, err = patched, errors.Join(err, r.restore(ctx, plan.Restores))
		if err != nil {
			r.passFailed(err)
		}
	}
	deadline, cancel := context.WithTimeout(ctx, runWait)
	defer cancel()
	for _, run := range started {
		select {
		case <-run.done:
		case <-deadline.Done():
			run.late.Store(true)
		}
	}
	return r.collect(ctx) || again
}

// collect enters the answers of the runs that have ended, and reports whether any got something done.
func (r *Roller) collect(ctx context.Context) (advanced bool) {
	for _, id := range slices.Sorted(maps.Keys(r.runs)) {
		run := r.runs[id]
		select {
		case <-run.done:
		default:
			continue
		}
		delete(r.runs, id)
		advanced = advanced || run.advanced
		r.clouds.show(id, run.guarded)
		if g := run.plan; g.Acts() {
			j, told := planner.Apply(g, run.guarded, run.answers, &r.Settings)
			r.Reporter.transitions(id, told)
			r.save(ctx, g, j)
		}
	}
	return advanced
}

// fail backs the group off. It may be called from any goroutine.
func (r *Roller) fail(ctx context.Context, group cloud.GroupID, action action, err error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	r.retries.Failed(group, callFailed(err), action == saving || action == marking)
	// A cache that lags is worth a pause, but no warning unless that lasts.
	if !errors.Is(err, drain.ErrStale) {
		r.Reporter.callFailed(group, action, callFailed(err))
	}
}

func (r *Roller) passFailed(err error) (retryAt time.Time) {
	r.Reporter.passFailed(callFailed(err))
	return r.retries.Failed(wholePass, callFailed(err), true)
}

func callFailed(err error) reason.Reason {
	if errors.Is(err, drain.ErrNotEvicted) {
		return reason.EvictionRefused.Because("%v", err).
			Fix("it is retried; grant the right if it is missing, or see to the API server's flow control")
	}
	return reason.CallFailed.Because("%v", err).Fix("it is retried; if it is denied, grant the permission")
}

// action labels a failed write in the metrics.
type action string

const (
	saving      action = "journal"
	marking     action = "mark"
	guarding    action = "guard"
	evicting    action = "evict"
	launching   action = "launch"
	terminating action = "terminate"
)

func (r *Roller) mark(ctx context.Context, changes []marks.Change) (patched bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	var patches errgroup.Group
	var some atomic.Bool
	patches.SetLimit(width)
	for _, change := range changes {
		patches.Go(func() error {
			node, err := r.drainer.Patch(ctx, change)
			switch {
			case err == nil:
				r.cache.Wrote(node)
				some.Store(true)
			case !errors.Is(err, drain.ErrStale):
				return err
			}
			return nil
		})
	}
	err = patches.Wait()
	return some.Load(), err
}
