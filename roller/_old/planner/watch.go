package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/old/watch"
)

func (p *pass) place(name types.NodeName) watch.Place {
	switch m, node := p.members[name], p.snapshot.Cluster.Node(name); {
	case node == nil || !node.Ready:
		return watch.Away
	case m == nil:
		return watch.Outside
	case !m.serves(), m.outdated != "" && m.suspect():
		return watch.Away
	case m.outdated != "":
		return watch.Outdated
	case m.watched:
		return watch.New
	}
	return watch.Outside
}

// serves is false for an instance that has yet to become usable, and for one that AWS is taking away.
func (m *member) serves() bool {
	extra := m.extra()
	return m.node != nil && m.Live() && !m.Doomed && (extra == nil || extra.State == journal.Usable)
}

// newNodes are those of the revision that the group rolls to. Where that is the one it had, they are those of this roll.
func (g *group) newNodes() []*member {
	since := g.journal.Roll.Watch.Since
	differs := g.successor != nil || slices.ContainsFunc(g.members, func(m *member) bool { return m.Drift != "" })
	return lo.Filter(cmp.Or(g.successor, g).members, func(m *member, _ int) bool {
		return !since.IsZero() && m.outdated == "" && m.serves() && (differs || m.joinedAfter(since))
	})
}

func (m *member) joinedAfter(t time.Time) bool {
	return m.node != nil && !m.node.Object.CreationTimestamp.Time.Before(t.Truncate(time.Second))
}

func nodesOf(members []*member) []*cluster.Node {
	return lo.FilterMap(members, func(m *member, _ int) (*cluster.Node, bool) { return m.node, m.node != nil })
}

// followWatches looks at every revision that is being rolled out.
func (p *pass) followWatches() {
	rolling := lo.Filter(p.groups, func(g *group, _ int) bool { return g.journal.Roll != nil })
	states := lo.Map(rolling, func(g *group, _ int) watch.State { return g.journal.Roll.Watch })
	for _, g := range rolling {
		if slices.ContainsFunc(g.steps, (*step).bringsRevision) {
			g.journal.Roll.Watch = g.journal.Roll.Watch.Begin(g.now)
		}
		for _, m := range g.newNodes() {
			m.watched = true
		}
	}
	p.watches = map[cloud.GroupID]watch.Watch{}
	for _, g := range rolling {
		facts := watch.Facts{
			Now: g.now, Patience: g.patience(), Stale: !g.caughtUp(), Census: p.census, Peers: states, Nodes: nodesOf(g.newNodes()),
			OldNodes: nodesOf(lo.Filter(g.members, func(m *member, _ int) bool { return m.outdated != "" })),
		}
		for _, s := range g.steps {
			if s.old != nil && s.old.node != nil && s.Phase != journal.Recovering {
				facts.Leaving = append(facts.Leaving, s.old.node.Pods...)
			}
		}
		p.watches[g.ID] = watch.Follow(g.journal.Roll.Watch, facts)
	}
}

// watch is zero for a group that has no roll.
func (g *group) watch() watch.Watch { return g.pass.watches[g.ID] }

// patience is ROLLER_READY_TIMEOUT, unless earlier revisions have used that up.
func (g *group) patience() time.Duration {
	return lo.FromPtr(g.journal.Roll).Watch.Patience(g.settings.ReadyTimeout)
}

// bringsRevision reports whether the step moves pods to what the group rolls to.
func (s *step) bringsRevision() bool {
	return s.Purpose == journal.Replace || s.Purpose == journal.Transfer
}

// judgeRevision enters what the watch and the moves have shown, and halts for harm.
func (g *group) judgeRevision() {
	roll := g.journal.Roll
	if roll == nil {
		return
	}
	known := len(roll.Watch.Harms)
	roll.Watch = g.watch().State
	g.noteHurt()
	for _, s := range g.steps {
		s.concludeMoves()
	}
	if len(roll.Watch.Harms) > known {
		g.haltForHarm()
	}
	g.forgetHealed()
	g.concludeSoak()
	if wait := reason.First(func() reason.Wait { return g.watch().Relapse }, g.staysCalm); wait.Holds() && g.Selected {
		g.waiting = wait.Reason
		g.await(wait)
	}
}

// staysCalm puts off the end of a roll until the last relapse has not come back for a soak.
func (g *group) staysCalm() reason.Wait {
	until := g.watch().Calm.Add(g.settings.Soak)
	if g.outdatedLeft() > 0 || !g.now.Before(until) {
		return reason.Wait{}
	}
	return reason.Soaking.Because("a pod has failed on a new node, and has to last for ROLLER_SOAK (%s)", reason.Span(g.settings.Soak)).Till(until)
}

// calm holds drains and terminations while something has failed on a new node, but not those that put that right.
func (s *step) calm() reason.Wait {
	if s.Purpose == journal.Return || s.Mends {
		return reason.Wait{}
	}
	return s.group.watch().Relapse
}

// haltForHarm names all that has been harmed, and whatever else is down.
func (g *group) haltForHarm() {
	const listed = 20
	harms := g.journal.Roll.Watch.Harms
	for _, id := range g.down() {
		harms = append(slices.Clip(harms), watch.Harm{Subject: id.String(), Cause: g.pass.workloads.Trouble(g.pass.workloads.Named(id))})
	}
	named := lo.Map(lo.UniqBy(harms, func(h watch.Harm) string { return h.Subject }), func(h watch.Harm, _ int) string { return h.String() })
	if len(named) > listed {
		named = append(named[:listed], reason.Count(len(named)-listed, "other"))
	}
	if g.halt().Code != reason.NotRecovered {
		g.journal.Halt = nil
	}
	g.haltRevision(reason.NotRecovered.Because("it has harmed %s", strings.Join(named, ", ")).
		Fix("find out why; the hurt pods go back to the good nodes that have room"))
}
