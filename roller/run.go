package roller

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"zoneroller/cloud"
	"zoneroller/roller/guards"
	"zoneroller/roller/planner"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
)

// errNotSent is the answer to an action that was never attempted.
var errNotSent = fmt.Errorf("not sent: %w", cloud.ErrRefused)

// run makes the calls of one group's plan. The loop reads its results only once done is closed.
type run struct {
	roller    *Roller
	plan      *planner.GroupPlan
	plannedAt time.Time
	// orders is the version of the orders that the plan obeys.
	orders   string
	provider cloud.Provider
	// late is set when the pass has gone on without it.
	late     atomic.Bool
	rechecks singleflight.Group

	done     chan struct{}
	guarded  []guards.Change
	answers  supply.Answers
	advanced bool
	// failed is set by the first call that fails. Each later one was decided on its outcome, and is not sent.
	failed bool
}

func (r *Roller) newRun(g *planner.GroupPlan, snapshot planner.Snapshot) *run {
	return &run{
		roller: r, plan: g, plannedAt: snapshot.Now, orders: r.orders.version, provider: r.clouds.providers[g.ID.Kind()],
		done:    make(chan struct{}),
		answers: supply.Answers{Group: g.ID, Terminations: map[cloud.InstanceID]error{}, Launches: map[cloud.Token]supply.Launched{}},
	}
}

func (r *run) do(ctx context.Context) {
	patched, err := r.roller.mark(ctx, r.plan.Marks)
	r.advanced, r.failed = patched, err != nil
	if r.failed {
		r.roller.fail(ctx, r.plan.ID, marking, err)
	}
	for _, change := range r.plan.Guards {
		if r.send(ctx, guarding, func() error { return r.guard(ctx, change) }) == nil {
			r.guarded = append(r.guarded, change)
		}
	}
	if r.failed {
		r.roller.evictions.void(r.plan)
	} else {
		r.evict(ctx)
	}
	r.resize(ctx)
	if len(r.plan.Evictions) == 0 && r.plan.Acts() {
		r.roller.retries.Clear(r.plan.ID, r.plannedAt, true)
	}
	r.answers.At = time.Now().UTC()
	close(r.done)
	if r.late.Load() {
		r.roller.prompted.Raise()
	}
}

// send makes a call, and backs the group off for an error that the planner has no use for.
func (r *run) send(ctx context.Context, action action, call func() error) error {
	if r.failed {
		return errNotSent
	}
	err := call()
	r.failed = err != nil && !errors.Is(err, cloud.ErrNoCapacity)
	// A launch that is refused backs off its zone alone.
	if err == nil || action == launching && r.plan.Raise == nil && errors.Is(err, cloud.ErrRefused) {
		r.advanced = true
	} else {
		r.roller.fail(ctx, r.plan.ID, action, err)
	}
	return err
}

func (r *run) guard(ctx context.Context, change guards.Change) error {
	scaler, _ := r.provider.(cloud.Scaler) // only a group that backfills gets the guards that need one
	switch change.Kind {
	case guards.Protect, guards.Unprotect:
		return scaler.SetProtection(ctx, r.plan.ID, change.Instances, change.Kind == guards.Protect)
	case guards.SuspendRebalance, guards.ResumeRebalance:
		return scaler.SetRebalance(ctx, r.plan.ID, change.Kind == guards.ResumeRebalance)
	case guards.ProtectNew, guards.StopProtectingNew:
		return scaler.SetProtectsNew(ctx, r.plan.ID, change.Kind == guards.ProtectNew)
	case guards.RaiseMax, guards.RestoreMax:
		return scaler.SetMax(ctx, r.plan.ID, change.Size)
	case guards.LowerMin, guards.RestoreMin:
		return scaler.SetMin(ctx, r.plan.ID, change.Size)
	case guards.ClearLaunchMarks:
		return r.provider.ClearLaunchMarks(ctx, r.plan.ID, change.Instances[0])
	}
	panic("no call for the guard " + change.Kind)
}

// resize makes the calls that change desired capacity one after another, since a group refuses them side by side.
func (r *run) resize(ctx context.Context) {
	id := r.plan.ID
	if raise := r.plan.Raise; raise != nil {
		r.answers.Raise = r.send(ctx, launching, func() error { return r.provider.(cloud.Scaler).RaiseDesired(ctx, id, raise.From, raise.To) })
	}
	for _, t := range r.plan.Terminations {
		r.answers.Terminations[t.Instance] = r.send(ctx, terminating, func() error { return r.terminate(ctx, t) })
	}
	for _, launch := range r.plan.Launches {
		var answer supply.Launched
		answer.Err = r.send(ctx, launching, func() (err error) {
			switch examiner, can := r.provider.(cloud.Examiner); {
			case launch.LookUp:
				answer.Instances, err = r.provider.FindLaunch(ctx, id, launch.Token)
			case r.plan.Journal.Trial.Stage == trial.Launching && can:
				answer.Instances, answer.Findings, err = examiner.ExamineLaunch(ctx, id, launch.Launch)
			default:
				answer.Instances, err = r.provider.Launch(ctx, id, launch.Launch)
			}
			return err
		})
		// An earlier request with this token may have been sent, so one that is not sent now stays in doubt.
		if !errors.Is(answer.Err, errNotSent) {
			r.answers.Launches[launch.Token] = answer
		}
	}
}

func (r *run) terminate(ctx context.Context, t supply.Termination) error {
	if t.Node != nil {
		if err := limited(ctx, func(ctx context.Context) error { return r.roller.drainer.VerifyDrained(ctx, t.Node) }); err != nil {
			return fmt.Errorf("%w, so the termination is %w", err, cloud.ErrRefused)
		}
	}
	return r.provider.Terminate(ctx, r.plan.ID, t.Instance, t.Decrement)
}

func limited(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return call(ctx)
}
