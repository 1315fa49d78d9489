package roller

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/drain"
	"zoneroller/internal/cluster"
	"zoneroller/roller/eviction"
)

// planLasts is how long a plan covers evictions that are queued behind others. Later ones check again.
const planLasts = 100 * time.Millisecond

// queued is an eviction, with the checks that it shares with other evictions.
type queued struct {
	eviction.Eviction
	// drains is the step's node. A pod that has strayed, or is tied to one there, is on another.
	drains types.NodeName
	cause  string
	checks []func() error
}

// evict starts the evictions side by side, except under one budget, where they would conflict.
func (r *run) evict(ctx context.Context) {
	roller := r.roller
	// Each check starts at once, and any number of evictions wait for its result.
	shared := func(check func(context.Context) error) func() error {
		var result error
		done := make(chan struct{})
		roller.running.Go(func() {
			defer close(done)
			result = limited(ctx, check)
		})
		return func() error {
			<-done
			return result
		}
	}
	var all []queued
	destinations := map[*cluster.Node]func() error{nil: func() error { return nil }}
	for _, batch := range r.plan.Evictions {
		source := shared(func(ctx context.Context) error { return roller.drainer.VerifyPods(ctx, batch.Node, batch.Judged) })
		for _, e := range batch.Pods {
			if destinations[e.To] == nil {
				destinations[e.To] = shared(func(ctx context.Context) error { return roller.drainer.VerifyDestination(ctx, e.To) })
			}
			roller.evictions.set(r.plan.ID, e.Pod.UID, eviction.Answer{Pending: true})
			all = append(all, queued{e, batch.Node, batch.Cause, []func() error{source, destinations[e.To]}})
		}
	}
	for _, lane := range lo.PartitionBy(all, func(q queued) types.UID { return lo.CoalesceOrEmpty(q.Budget, q.Pod.UID) }) {
		roller.running.Go(func() {
			for _, q := range lane {
				roller.evictions.set(r.plan.ID, q.Pod.UID, r.evictOne(ctx, q))
				roller.changed.Raise()
			}
		})
	}
}

func (r *run) evictOne(ctx context.Context, q queued) eviction.Answer {
	roller, group, void := r.roller, r.plan.ID, eviction.Answer{Void: q.First}
	for _, check := range q.checks {
		if err := check(); err != nil {
			roller.fail(ctx, group, evicting, err)
			return void
		}
	}
	if err := limited(ctx, func(ctx context.Context) error { return roller.drainer.VerifyReady(ctx, q.Peers) }); err != nil {
		roller.fail(ctx, group, evicting, err)
		return void
	}
	if !r.stillWanted(ctx, q.drains) {
		return void
	}
	err := limited(ctx, func(ctx context.Context) error { return r.ask(ctx, q) })
	refused, isRefusal := errors.AsType[*drain.RefusedError](err)
	if err != nil && !isRefusal {
		roller.fail(ctx, group, evicting, err)
		return eviction.Answer{Void: q.First && errors.Is(err, drain.ErrNotEvicted)}
	}
	roller.retries.Clear(group, r.plannedAt, true)
	if isRefusal {
		return eviction.Answer{Refusal: refused.Message, ByBudget: refused.ByBudget}
	}
	return eviction.Answer{Accepted: true}
}

func (r *run) ask(ctx context.Context, e queued) error {
	if e.Release {
		return r.roller.drainer.Release(ctx, e.Pod, r.roller.Settings.Namespace)
	}
	err := r.roller.drainer.Evict(ctx, e.Pod)
	r.roller.Reporter.evicted(r.plan.ID, e, err)
	return err
}

// stillWanted is false after a halt, a new order or an uncordon.
func (r *run) stillWanted(ctx context.Context, node types.NodeName) bool {
	roller := r.roller
	if time.Since(r.plannedAt) > planLasts {
		cordoned := r.recheck(ctx, "cordon of "+string(node), func(ctx context.Context) error { return roller.drainer.VerifyCordoned(ctx, node) })
		ordered := r.recheck(ctx, "orders", func(ctx context.Context) error { return roller.orders.verify(ctx, r.orders) })
		if errors.Join((<-cordoned).Err, (<-ordered).Err) != nil {
			return false
		}
	}
	return ctx.Err() == nil && roller.evictions.wanted(r.plan.ID, node)
}

// recheck starts a check, or joins the one of that name that is under way, so that a busy API server is asked less.
func (r *run) recheck(ctx context.Context, name string, check func(context.Context) error) <-chan singleflight.Result {
	return r.rechecks.DoChan(name, func() (any, error) { return nil, limited(ctx, check) })
}
