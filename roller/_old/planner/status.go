package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/window"
	"zoneroller/roller/old/journal"
)

// finish gives each group's plan its journal and its status.
func (p *pass) finish() *Plan {
	for _, g := range p.groups {
		out := g.out
		out.Status = status.Group{ID: g.ID, Revision: g.Revision, State: status.Waiting, Reason: g.unknown}
		switch {
		case g.unknown.Code == reason.GroupMissing:
			// Whatever the journal held went with the group.
			out.Journal, out.Forget = journal.New(), !g.Selected
		case g.planned():
			out.Journal, out.Forget = g.journal, !g.Selected && !g.journal.Owes() && !g.retiring()
			out.Status, out.Lost = g.status(), g.lost()
		case !g.unknown.Holds():
			continue
		}
		p.plan.Groups = append(p.plan.Groups, out)
	}
	p.plan.Warnings = append(p.plan.Warnings, p.warnings()...)
	return p.plan
}

// retiring reports whether the node of a terminated instance is still in the cluster.
func (g *group) retiring() bool {
	return slices.ContainsFunc(g.journal.Retired, func(r journal.Retired) bool {
		return g.nodeRemains(r) && !g.lasted(r.At, g.settings.DrainTimeout)
	})
}

func (g *group) status() status.Group {
	roll, standby := lo.FromPtr(g.journal.Roll), g.onStandby()
	uncounted := g.uncounted(standby)
	s := status.Group{
		ID: g.ID, Revision: g.Revision, Changes: g.Changes, Aliases: g.Aliases, TaggedReplaceWith: g.tagged(), Owes: g.journal.Owes(), Leaving: g.retiring(),
		Outdated: g.outdatedLeft() + len(uncounted), Replaced: roll.Replaced, Started: roll.Started, LastProgress: g.journal.LastProgress,
		Warnings: g.warnings(), Nodes: append(g.nodeTable(), standby...), Zones: g.zoneTable(uncounted), Estimate: g.estimate(),
		Doubt: g.doubt(), OnlyByOrder: g.OnlyByOrder, Updating: g.Updating(), Created: g.Created, LatestRoll: g.journal.Latest, Emptiest: g.emptiest(),
		Members: lo.Compact(lo.Map(g.members, func(m *member, _ int) types.NodeName { return m.nodeName() })),
		Controls: status.Controls{
			Surge: g.surge(), Priority: g.policy.Priority, MaxDraining: g.settings.MaxDraining,
			Windows:  lo.Ternary(g.policy.Windows.String() == window.Set{}.String(), "", g.policy.Windows.String()),
			Soak:     lo.Ternary(g.settings.Soak > 0, reason.Span(g.settings.Soak), ""),
			Approval: g.settings.Approval == settings.Manual, Gated: g.pass.snapshot.Gate != nil,
		},
	}
	slices.Sort(s.Members)
	s.State, s.Reason = g.state()
	if g.successor != nil {
		s.ReplaceWith, s.Updating = g.successor.ID, s.Updating || g.successor.Updating()
	} else if g.OnlyByOrder {
		// Its nodes are judged, and no roll of them is foreseen.
		s.Estimate = status.Estimate{}
		for i := range s.Nodes {
			s.Nodes[i].LaunchZone = ""
		}
	}
	return s
}

func (g *group) zoneTable(uncounted []*member) []status.Zone {
	zones, left := map[cluster.Zone]status.Zone{}, lo.Keyify(uncounted)
	for _, m := range lo.Union(g.members, uncounted) {
		zone := zones[m.Zone]
		switch zone.Name = m.Zone; {
		case m.inFlight():
			zone.Replacing++
		case m.blocker.Holds() && m.outdated != "", m.State == cloud.Standby:
			zone.Blocked++
		case m.outdated != "", lo.HasKey(left, m):
			zone.Outdated++
		default:
			zone.Current++
		}
		zones[m.Zone] = zone
	}
	return slices.SortedFunc(maps.Values(zones), func(a, b status.Zone) int { return cmp.Compare(a.Name, b.Name) })
}

func (g *group) nodeTable() []status.Node {
	nodes := lo.Map(g.steps, func(s *step, _ int) status.Node { return s.row() })
	lo.ForEach(g.steps, func(s *step, _ int) { s.blameRefusals() })
	spares := lo.Filter(g.members, func(m *member, _ int) bool {
		if m.extra() == nil || m.step != nil {
			return false
		}
		m.blocker.Reason = cmp.Or(m.blocker.Reason, m.setback())
		return m.blocker.Holds()
	})
	blocked, waiting := lo.FilterReject(g.queue, func(m *member, _ int) bool { return m.blocker.Holds() })
	for _, m := range slices.Concat(waiting, blocked, spares) {
		node := status.Node{
			Name: m.nodeName(), Instance: m.ID, Zone: m.Zone, Why: cmp.Or(m.outdated, "spare"),
			State: status.NodeQueued, Reason: m.wait, Forecast: m.forecast(),
		}
		if m.blocker.Holds() {
			node.State, node.Reason, node.Blockers = status.NodeBlocked, m.blocker.Reason, m.allBlockers()
		}
		g.blame(m.blocker)
		nodes = append(nodes, node)
	}
	return nodes
}

func (s *step) lastMoved() time.Time {
	return lo.Latest(append(lo.Map(s.Moves, func(m *journal.Move, _ int) time.Time { return m.Left }), s.Since)...)
}

func (s *step) row() status.Node {
	g := s.group
	node := status.Node{Name: s.Node, Instance: s.Instance, Zone: s.Zone, State: status.NodeState(s.Phase), Since: s.Since, Reason: s.Waits}
	if s.Phase == journal.Recovering {
		return node
	}
	if g.pass.snapshot.Thorough && (s.Phase == journal.Launching || s.Purpose.Shrinks()) && s.Began.Equal(g.now) {
		node.State, node.Since, node.Reason = status.NodeQueued, time.Time{}, reason.Reason{} // a plan starts nothing
	}
	if stall := g.settings.StallTimeout; node.Reason.Holds() && node.Reason.Remedy == "" && g.lasted(s.lastMoved(), stall) {
		node.Reason = node.Reason.Fix("this has not changed for %s (ROLLER_STALL_TIMEOUT), so find out why; the roll goes on by itself once it does", reason.Span(stall))
	}
	if g.frozen() {
		node.Reason = cmp.Or(g.hold.Reason, g.failure().Reason)
	}
	if s.old != nil {
		why := map[journal.Purpose]string{journal.Return: "spare", journal.Rebalance: "its zone is too full"}
		node.Why, node.Forecast = cmp.Or(why[s.Purpose], s.old.outdated), s.old.forecast()
	}
	return node
}
