package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/old/watch"
)

// maxWaysBack bounds how often hurt pods are taken off one node, since they may land there again.
const maxWaysBack = 3

// hurt reports whether the pod has failed on a node that a roll gave it, and so has nothing to lose by another move.
func (g *group) hurt(pod *cluster.Pod) bool {
	p := g.pass
	return p.hurt[pod.UID] || len(p.harmed) > 0 && !pod.Ready && p.harmed[p.workloads.ID(pod)]
}

// gatherHurt indexes what all journals hold of harm, since a pod may land on another group's node.
func (p *pass) gatherHurt() {
	p.hurt, p.harmed = map[types.UID]bool{}, map[journal.Workload]bool{}
	for _, g := range p.groups {
		roll := lo.FromPtr(g.journal.Roll)
		for _, h := range roll.Watch.Hurt {
			p.hurt[h.Pod] = true
		}
		for _, h := range roll.Harmed {
			p.harmed[h.Workload] = true
		}
	}
}

// suspect reports whether the node has a hurt pod.
func (m *member) suspect() bool {
	return len(m.group.pass.hurt)+len(m.group.pass.harmed) > 0 && len(m.hurtPods()) > 0
}

func (m *member) hurtPods() []*cluster.Pod {
	return lo.Filter(lo.FromPtr(m.node).Pods, func(pod *cluster.Pod, _ int) bool { return pod.Movable() && m.group.hurt(pod) })
}

// shunBadNodes keeps pods off the nodes of a revision that has halted for harm or has been given up, while any of them has a hurt pod.
func (g *group) shunBadNodes() {
	roll := g.journal.Roll
	if roll == nil || len(g.pass.hurt)+len(g.pass.harmed) == 0 {
		return
	}
	bad := g.givenUp()
	if g.halt().Code == reason.NotRecovered {
		bad = append(bad, g.newNodes()...)
	}
	goesBack := func(m *member) bool { return m.suspect() || m.step != nil && len(m.step.Only) > 0 }
	if slices.ContainsFunc(bad, goesBack) {
		for _, m := range bad {
			m.faulty = true
		}
	}
}

// givenUp returns the nodes of the revisions that this roll has turned away from.
func (g *group) givenUp() []*member {
	roll := g.journal.Roll
	return lo.Filter(cmp.Or(g.successor, g).members, func(m *member, _ int) bool {
		return !roll.Watch.Since.IsZero() && m.Drift != "" && m.joinedAfter(roll.Watch.Since) && (m.Revision != roll.From || roll.From == "")
	})
}

// takeBack moves the hurt pods of bad nodes to good ones, as far as those have room. All other pods stay.
func (g *group) takeBack() {
	if g.frozen() || g.journal.Roll == nil || !g.Selected || g.mayStillEvict() {
		return
	}
	for _, m := range g.members {
		if !m.faulty || m.step != nil || g.journal.Roll.WaysBack[m.ID] >= maxWaysBack || m.setback().Holds() {
			continue
		}
		if pods := m.canGoBack(); len(pods) > 0 {
			g.journal.Roll.WaysBack = lo.Assign(g.journal.Roll.WaysBack, map[cloud.InstanceID]int{m.ID: g.journal.Roll.WaysBack[m.ID] + 1})
			s := m.begin(journal.Return, "taking %s back from %s", reason.Count(len(pods), "hurt pod"), m)
			s.Only, m.cached = pods, nil
			s.advance(journal.Launching)
		}
	}
}

// canGoBack returns the hurt pods that may be evicted, and fit on good nodes together.
func (m *member) canGoBack() (uids []types.UID) {
	g, d := m.group, m.drain()
	hurt := lo.Filter(d.Pods, func(pod *cluster.Pod, _ int) bool { return g.hurt(pod) && !g.consent.Objection(pod).Holds() })
	d.Pods, d.MayMove = nil, func(*cluster.Pod) bool { return false }
	for _, pod := range hurt {
		d.Pods = append(d.Pods, pod)
		if _, refusal := g.pass.placement().Try(d); refusal != nil {
			d.Pods = d.Pods[:len(d.Pods)-1]
		} else {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

// spares reports whether the pod stays, while a step takes its hurt neighbours back.
func (m *member) spares(pod *cluster.Pod) bool {
	return m.inFlight() && len(m.step.Only) > 0 && !slices.Contains(m.step.Only, pod.UID)
}

// sendsBack reports whether hurt pods are about to look for a node.
func (s *step) sendsBack() bool { return len(s.Only) > 0 && s.Phase.Cordons() && !s.slow() }

// goingBack holds the queue, whose steps would take the good nodes that hurt pods are about to return to.
func (g *group) goingBack() reason.Wait {
	m, found := lo.Find(g.members, func(m *member) bool {
		return m.inFlight() && len(m.step.Only) > 0 && !m.step.slow() || m.faulty && m.step == nil && m.extra() != nil && m.suspect() && !m.setback().Holds()
	})
	if !found {
		return reason.Wait{}
	}
	return reason.Recovering.Because("the hurt pods of %s go back first", m).Wait()
}

// mendsDespiteAbort reports whether the node is replaced although the roll is aborted: an abort undoes what a roll
// has done, and only a newer revision can undo the harm to its pods.
func (m *member) mendsDespiteAbort() bool {
	g := m.group
	return g.onlyAborted() && m.purpose == journal.Replace && m.faulty && m.suspect() && !m.unapproved().Holds() && g.policy.Windows.Open(g.now)
}

func (g *group) onlyAborted() bool { return g.hold.Code == reason.Aborted && !g.impediment().Holds() }

// turnWatch gives up the last revision. If it has hurt pods, the nodes that were kept for them are uncordoned.
func (g *group) turnWatch() {
	roll := g.journal.Roll
	var failing []time.Time
	for _, extra := range g.journal.ExtrasWhere(journal.Is(journal.Booting)) {
		failing = append(failing, lo.Ternary(roll.Proven || extra.Revision == "", g.now, extra.Since))
	}
	for _, s := range g.steps {
		for _, move := range s.Moves {
			failing = append(failing, lo.Ternary(move.Missing() && !move.Superseded, cmp.Or(move.Gone, g.now), g.now))
			move.Superseded = true
		}
	}
	hurt := len(roll.Watch.Hurt)
	roll.Watch = roll.Watch.Retarget(g.pass.census, nodesOf(g.givenUp()), lo.Earliest(append(failing, g.now)...), g.now)
	for _, s := range g.steps {
		s.Harmful = s.Harmful || len(roll.Watch.Hurt) > hurt && s.Phase.Cordons() && !s.Mends
	}
}

// noteHurt has the workloads of hurt pods awaited, as those are that have not recovered from a move.
func (g *group) noteHurt() {
	down := lo.FilterMap(g.journal.Roll.Watch.Hurt, func(h watch.Hurt, _ int) (*cluster.Pod, bool) {
		pod := h.Find(g.cluster)
		return pod, pod != nil && !pod.Ready && g.pass.workloads.ID(pod).Kind != ""
	})
	for _, pods := range lo.PartitionBy(down, g.pass.workloads.ID) {
		g.noteHarm(g.pass.workloads.Fallen(pods, g.now))
	}
}
