package planner

import (
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/old/watch"
	"zoneroller/roller/placement"
)

// pass is what the groups share while one plan is made.
type pass struct {
	snapshot *Snapshot
	plan     *Plan
	groups   []*group
	// members finds the instance of a node, among the groups that were read.
	members   map[types.NodeName]*member
	workloads *health.Workloads
	pacer     *eviction.Pacer
	census    *watch.Census
	// hurt holds the pods that a revision has harmed, and harmed the workloads that have not recovered.
	hurt    map[types.UID]bool
	harmed  map[journal.Workload]bool
	watches map[cloud.GroupID]watch.Watch
	records marks.Reader
	volumes eviction.Volumes
	// shutIn holds the namespaces that have a budget which never opens.
	shutIn func() map[string]bool
	// model is built on first use, so that an idle pass costs little.
	model *placement.Model
}

func newPass(snapshot *Snapshot) *pass {
	p := &pass{snapshot: snapshot, plan: &Plan{}, members: map[types.NodeName]*member{}, workloads: health.Of(snapshot.Cluster)}
	p.records = marks.Reader{}
	p.shutIn = sync.OnceValue(func() map[string]bool {
		return lo.MapValues(snapshot.Cluster.Budgets, func(budgets []*policyv1.PodDisruptionBudget, _ string) bool {
			return slices.ContainsFunc(budgets, eviction.NeverOpen)
		})
	})
	for _, reading := range snapshot.Groups {
		p.groups = append(p.groups, newGroup(p, reading))
	}
	for _, g := range p.groups {
		g.findSuccessor()
		for _, m := range g.members {
			m.purpose, m.outdated = g.whyOutdated(m)
		}
		for _, entry := range g.journal.Steps {
			g.track(entry)
		}
	}
	p.census = watch.NewCensus(snapshot.Cluster, p.workloads.Lasting, p.place, snapshot.Now.Add(-watch.Memory(snapshot.Settings.ReadyTimeout)))
	p.involve()
	p.standBackFromShift()
	return p
}

// each gives every group that can be planned its turn, first the one that has waited longest for a drain.
func (p *pass) each(stage func(*group)) {
	turns := lo.Filter(p.groups, func(g *group, _ int) bool { return g.planned() })
	slices.SortStableFunc(turns, func(a, b *group) int { return a.journal.LastCordon.Compare(b.journal.LastCordon) })
	for _, g := range turns {
		stage(g)
	}
}

// group returns nil for one that was not read.
func (p *pass) group(id cloud.GroupID) *group {
	g, _ := lo.Find(p.groups, func(g *group) bool { return g.ID == id })
	return g
}

// steps are those of all groups, planned or not.
func (p *pass) steps() (all []*step) {
	for _, g := range p.groups {
		all = append(all, g.steps...)
	}
	return all
}

// await asks the loop for whatever would end the wait.
func (g *group) await(wait reason.Wait) {
	plan := g.pass.plan
	g.out.WantsRead, plan.WantsGate = g.out.WantsRead || wait.Read, plan.WantsGate || wait.Gates
	if wait.Until.After(g.now) && (plan.Wake.IsZero() || wait.Until.Before(plan.Wake)) {
		plan.Wake = wait.Until
	}
}

// lasted reports whether a clock runs, and has run for this long.
func (g *group) lasted(since time.Time, long time.Duration) bool {
	return !since.IsZero() && !g.now.Before(since.Add(long))
}

// informersCatchUp is the longest that an informer backs off before it reconnects.
const informersCatchUp = time.Minute

// overdue reports whether ROLLER_READY_TIMEOUT has passed.
func (g *group) overdue(since time.Time) bool {
	return g.lasted(since, g.patience()) && g.caughtUp()
}

// caughtUp is false after an outage, while the cluster's state may be stale.
func (g *group) caughtUp() bool { return !g.now.Before(g.pass.snapshot.Outage.Add(informersCatchUp)) }
