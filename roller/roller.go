package roller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"zoneroller/cloud"
	"zoneroller/drain"
	"zoneroller/internal/cluster"
	"zoneroller/internal/gate"
	"zoneroller/internal/history"
	"zoneroller/internal/orders"
	"zoneroller/internal/settings"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
	"zoneroller/roller/planner"
	"zoneroller/roller/report"
	"zoneroller/roller/timers"
)

// Config is what a roller works with.
type Config struct {
	Settings settings.Settings
	// Kube is nil with ROLLER_KUBERNETES=false, and then Journals has to be set.
	Kube     kubernetes.Interface
	Journals journal.Store
	Leader   journal.Leader
	// Providers builds the providers, which call changed when they learn of a change by themselves.
	Providers func(ctx context.Context, changed func()) map[cloud.Kind]cloud.Provider
	// Gates is nil when none is set.
	Gates *gate.Gates
	// Self is the name of the roller's own pod.
	Self     string
	Reporter *Reporter
}

// Roller makes passes for one term as leader. It is not safe for concurrent use, except for Wedged.
type Roller struct {
	Config
	cache   *cluster.Cache
	drainer drain.Drainer
	clouds  *clouds
	orders  *orderBook
	gate    *prober
	retries *timers.Retries
	// runs are the groups whose calls are under way, and running counts every goroutine that may still write.
	runs      map[cloud.GroupID]*run
	running   sync.WaitGroup
	evictions *evictions
	// last is the latest plan of each group.
	last map[cloud.GroupID]*planner.GroupPlan

	// halts is Snapshot.Halts, with a zero entry for a group whose last roll did not halt.
	halts map[cloud.GroupID]history.Entry
	// former are the groups to read at first, although nothing selects them.
	former []cloud.GroupID
	// trial is nil unless the roller runs for one.
	trial *errand
	// involved are the groups of moves and removals.
	involved  []cloud.GroupID
	apiServer *version.Version
	// outage is when a whole pass last failed.
	outage time.Time
	// watched is since when each group has been planned without a gap.
	watched map[cloud.GroupID]time.Time
	// answered is Orders.Asked as it was before the last reading.
	answered int
	// saved is when each group's journal was last written, and drafts holds what has been learnt since.
	saved  map[cloud.GroupID]saved
	drafts map[cloud.GroupID]draft
	// changed wakes a roller that has steps in flight, and prompted wakes any.
	changed, prompted timers.Signal
	passBegan         atomic.Pointer[time.Time]
}

// New returns a roller once it has a copy of the cluster, which it keeps current until ctx ends.
func New(ctx context.Context, config Config) (*Roller, error) {
	r := &Roller{
		Config:    config,
		drainer:   drain.Drainer{Client: config.Kube},
		retries:   timers.NewRetries(config.Settings.Interval),
		runs:      map[cloud.GroupID]*run{},
		evictions: newEvictions(),
		watched:   map[cloud.GroupID]time.Time{},
		saved:     map[cloud.GroupID]saved{},
		drafts:    map[cloud.GroupID]draft{},
		changed:   timers.NewSignal(),
		prompted:  timers.NewSignal(),
	}
	r.clouds = newClouds(ctx, config, r.changed)
	r.gate = &prober{gates: config.Gates, done: r.prompted}
	r.orders = &orderBook{}
	if config.Kube == nil {
		return r, nil
	}
	var err error
	if r.cache, err = cluster.Watch(ctx, config.Kube, r.changed.Raise); err != nil {
		return nil, err
	}
	return r, r.watchRecords(ctx)
}

// Run makes passes until ctx ends.
func (r *Roller) Run(ctx context.Context) {
	r.RunUntil(ctx, func(*planner.Plan) bool { return false })
}

// Unwind makes passes until nothing of the roller's is left, which is what becomes of groups that no setting selects.
// It finds them by their journals and marks, and among the former groups.
func (r *Roller) Unwind(ctx context.Context, former []cloud.GroupID) bool {
	r.former = former
	return r.RunUntil(ctx, func(plan *planner.Plan) bool { return len(plan.Groups) == 0 && len(plan.Marks)+len(plan.Restores) == 0 })
}

// RunUntil makes passes until one's plan is done, and reports whether that came before the end of ctx.
func (r *Roller) RunUntil(ctx context.Context, done func(*planner.Plan) bool) bool {
	defer r.running.Wait()
	if history := r.Reporter.History; history != nil {
		recording, stop := context.WithCancel(ctx)
		defer stop()
		r.running.Go(func() { history.Run(recording) })
	}
	for ctx.Err() == nil {
		began := time.Now()
		r.passBegan.Store(&began)
		plan, next, err := r.pass(ctx)
		r.passBegan.Store(nil)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			r.outage = time.Now()
			clear(r.watched)
			next = timers.Schedule{Rest: time.Until(r.passFailed(err))}
		case done(plan) && len(r.runs)+len(r.drafts) == 0:
			return true
		default:
			r.retries.Clear(wholePass, began, true)
			r.Reporter.Metrics.PassDone(time.Since(began))
		}
		next.Sleep(ctx, r.changed, r.prompted)
	}
	return false
}

// wedgedAfter is far beyond the time limits of all the calls in a pass together.
const wedgedAfter = 30 * time.Minute

// Wedged reports whether a pass has hung. Failing calls do not count, since a restart would not help.
func (r *Roller) Wedged() bool {
	began := r.passBegan.Load()
	return began != nil && time.Since(*began) > wedgedAfter
}

// Question is what a preview assumes.
type Question struct {
	// AssumeOutdated treats every instance as outdated.
	AssumeOutdated bool
	// Orders, unless nil, changes the standing orders for this preview alone.
	Orders func(*orders.Orders)
}

// Preview returns what a pass would do to every outdated node, and writes nothing.
func (r *Roller) Preview(ctx context.Context, q Question) (*planner.Plan, error) {
	r.gate.checkNow(ctx)
	snapshot, err := r.observe(ctx, true, nil)
	if err != nil {
		return nil, err
	}
	snapshot.Thorough, snapshot.AssumeOutdated = true, q.AssumeOutdated
	if q.Orders != nil {
		q.Orders(&snapshot.Orders)
		r.orders.touched.Store(true) // the change may have reached the maps of the standing orders
	}
	if plan := planner.Make(snapshot); !r.involves(plan) {
		return plan, nil
	}
	return r.Preview(ctx, q)
}

func (r *Roller) pass(ctx context.Context) (*planner.Plan, timers.Schedule, error) {
	if r.Settings.DryRun {
		plan, err := r.Preview(ctx, Question{})
		if err == nil {
			r.Reporter.dryRun(plan)
		}
		return plan, timers.Schedule{At: time.Now().Add(r.Settings.Interval)}, err
	}
	r.collect(ctx)
	snapshot, plan, took, err := r.plan(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, timers.Schedule{}, err
	}
	if plan.WantsGate {
		r.gate.check(ctx)
	}
	again := r.act(ctx, snapshot, plan)
	for _, g := range plan.Groups {
		r.readScales(ctx, snapshot.Cluster, g.Journal)
		r.watched[g.ID] = cmp.Or(r.watched[g.ID], snapshot.Now)
		if g.Journal == nil {
			delete(r.watched, g.ID)
		}
	}
	r.complete(plan, snapshot.Groups)
	r.Reporter.standing(plan)
	return plan, r.schedule(plan, again, took), nil
}

// complete adds the last plan of each group that was too busy to get a new one.
func (r *Roller) complete(plan *planner.Plan, groups []cloud.Group) {
	latest := lo.KeyBy(plan.Groups, func(g *planner.GroupPlan) cloud.GroupID { return g.ID })
	for _, g := range groups {
		if last := r.last[g.ID]; latest[g.ID] == nil && last != nil {
			latest[g.ID] = &planner.GroupPlan{ID: g.ID, Selected: last.Selected, Report: report.Report{Status: last.Status, Lost: last.Lost, Blocking: last.Blocking}}
			plan.Groups = append(plan.Groups, latest[g.ID])
		}
	}
	r.last = latest
}

// plan plans again whenever the plan itself calls for a closer look. It also returns what planning cost.
func (r *Roller) plan(ctx context.Context) (planner.Snapshot, *planner.Plan, time.Duration, error) {
	read := r.clouds.reads.Due(r.clouds.news.Load())
	for latest := slices.SortedFunc(maps.Values(r.last), func(a, b *planner.GroupPlan) int { return cmp.Compare(a.ID, b.ID) }); ; {
		snapshot, err := r.observe(ctx, read, latest)
		if err != nil {
			return snapshot, nil, 0, err
		}
		plan := planner.Make(snapshot)
		took := time.Since(snapshot.Now)
		if r.involves(plan) || !read && r.clouds.reads.Due(wantsRead(plan) || r.asked()) {
			read, latest = true, append(latest, plan.Groups...)
			continue
		}
		// A pause that was given a moment ago must hold before the next eviction, whatever the informer knows.
		// And what looks like a timeout may be an outage of the API server.
		if slices.ContainsFunc(plan.Groups, grave) {
			changed, err := r.orders.refresh(ctx)
			if err != nil {
				return snapshot, nil, 0, err
			}
			if changed {
				continue
			}
		}
		return snapshot, plan, took, nil
	}
}

// grave reports whether the plan disrupts a pod or raises an alarm.
func grave(g *planner.GroupPlan) bool {
	return len(g.Evictions) > 0 || len(g.Terminations) > 0 ||
		slices.ContainsFunc(g.Transitions, func(t news.Transition) bool { return t.Reason.Holds() })
}
