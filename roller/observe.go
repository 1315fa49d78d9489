package roller

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
	"zoneroller/roller/timers"
)

// callLimit bounds each call to Kubernetes. The providers bound their own.
const callLimit = 35 * time.Second

// observe takes a snapshot. The groups are read if asked, and otherwise are those of the last reading.
// The latest plans say which are active. Without any, or once in an interval, all are read.
func (r *Roller) observe(ctx context.Context, read bool, latest []*planner.GroupPlan) (planner.Snapshot, error) {
	journals, err := r.loadJournals(ctx)
	if err != nil {
		return planner.Snapshot{}, err
	}
	if err := r.orders.refreshIfTouched(ctx); err != nil {
		return planner.Snapshot{}, err
	}
	if read {
		whole := len(latest) == 0 || r.clouds.reads.WholeDue() || r.asked()
		r.answered = r.orders.standing.Asked
		r.readAPIServer(ctx, journals)
		r.clouds.read(ctx, lo.Union(r.unfinished(journals), r.involved), lo.Union(active(latest), r.involved), whole)
		if journals, err = r.loadJournals(ctx); err != nil {
			return planner.Snapshot{}, err
		}
	}
	if err := r.recallHalts(ctx, journals); err != nil {
		return planner.Snapshot{}, err
	}
	snapshot := planner.Snapshot{
		Now:      time.Now().UTC(),
		Settings: r.Settings,
		Cluster:  r.state(),
		Groups:   slices.Clone(r.clouds.groups),
		Fresh:    map[cloud.GroupID]bool{},
		Busy:     lo.MapValues(r.runs, func(*run, cloud.GroupID) bool { return true }),
		Watched:  r.watched,
		Outage:   r.outage,
		Failures: r.retries.All(),
		Journals: r.withDrafts(journals),
		Halts:    r.halts,
		Answers:  r.evictions.all(),
		Orders:   r.orders.standing, OrdersTrouble: r.orders.trouble,
		Gate:      r.gate.last(),
		APIServer: r.apiServer,
		Self:      r.Self,
	}
	for _, g := range snapshot.Groups {
		why, outdated := r.clouds.outdated[g.ID]
		snapshot.Fresh[g.ID] = read && r.clouds.fresh[g.ID]
		if outdated {
			snapshot.Failures[g.ID] = timers.Failure{Reason: why, RetryAt: snapshot.Now.Add(r.Settings.Interval)}
		}
	}
	r.trial.confine(&snapshot)
	return snapshot, nil
}

// active lists the groups that are being changed or are about to be, and those that they take room from.
func active(plans []*planner.GroupPlan) (groups []cloud.GroupID) {
	for _, g := range plans {
		if g.WantsRead || g.Status.Owes || g.Status.State == status.Rolling {
			groups = append(groups, g.ID, g.Status.ReplaceWith)
			for _, s := range lo.FromPtr(g.Journal).Steps {
				if s.Goal.Moves() {
					groups = append(groups, s.Goal.Source)
				}
			}
		}
	}
	return lo.Compact(lo.Uniq(groups))
}

// involves notes the groups of the plan's moves and removals, and reports whether one has yet to be read as such.
func (r *Roller) involves(plan *planner.Plan) (unread bool) {
	unread = !lo.Every(r.involved, plan.Involved)
	if unread {
		r.involved = lo.Union(r.involved, plan.Involved)
	} else {
		r.involved = plan.Involved
	}
	return unread
}

// readScales keeps current the sizes of the custom controllers whose pods are about to be moved, or have been.
func (r *Roller) readScales(ctx context.Context, state *cluster.State, j *journal.Journal) {
	if r.cache == nil || j == nil || !j.Roll.Open {
		return
	}
	for _, harm := range j.Recovery.Harmed {
		r.cache.ReadScale(ctx, harm.Workload.Namespace, cluster.Controller(harm.Trip.Owner))
	}
	for _, step := range j.Steps {
		for _, trip := range step.Drain.Trips {
			r.cache.ReadScale(ctx, trip.Workload.Namespace, cluster.Controller(trip.Owner))
		}
		for _, pod := range lo.FromPtr(state.Node(step.Node)).Pods {
			r.cache.ReadScale(ctx, pod.Namespace, pod.Controller)
		}
	}
}

func (r *Roller) state() *cluster.State {
	if r.cache == nil {
		return cluster.NewState(cluster.Objects{})
	}
	return r.cache.State()
}

func (r *Roller) loadJournals(ctx context.Context) (map[cloud.GroupID]journal.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return r.Journals.Load(ctx, lo.FilterMap(r.clouds.groups, func(g cloud.Group, _ int) (cloud.GroupID, bool) { return g.ID, !g.Unread.Holds() }))
}

// unfinished lists the groups to read whether or not the settings select them: those with a roll under way,
// and those that only a journal or a node's marks still speak of.
func (r *Roller) unfinished(journals map[cloud.GroupID]journal.Entry) (groups []cloud.GroupID) {
	selected := map[cloud.GroupID]bool{}
	for _, g := range r.clouds.groups {
		selected[g.ID] = g.Selected && !g.Unread.Holds()
	}
	for id, entry := range journals {
		if !selected[id] || entry.Journal == nil || entry.Journal.Roll.Open {
			groups = append(groups, id)
		}
	}
	if !r.clouds.reads.Complete() {
		groups = append(groups, r.former...)
		for _, node := range r.state().Nodes {
			if record := marks.Of(node.Object); record.Owner == r.Settings.Namespace && record.Group != "" {
				groups = append(groups, record.Group)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// readAPIServer keeps the version current while a replacement may be judged by it. Without one, none is.
func (r *Roller) readAPIServer(ctx context.Context, journals map[cloud.GroupID]journal.Entry) {
	unproven := func(e journal.Entry) bool {
		return e.Journal != nil && e.Journal.Roll.Open && !e.Journal.Supply.Boots.Proven
	}
	if r.Kube == nil || r.apiServer != nil && !slices.ContainsFunc(lo.Values(journals), unproven) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if info, err := discovery.ToDiscoveryInterfaceWithContext(r.Kube.Discovery()).ServerVersionWithContext(ctx); err == nil {
		r.apiServer, _ = version.ParseMajorMinor(info.GitVersion)
	}
}
