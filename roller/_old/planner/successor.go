package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// successorName is the group that an order or a tag names to take this one's pods, or empty.
func (g *group) successorName() string {
	return cmp.Or(string(g.order.ReplaceWith), g.policy.ReplaceWith)
}

func (p *pass) named(name string) []*group {
	return lo.Filter(p.groups, func(g *group, _ int) bool {
		return g.Selected && (string(g.ID) == name || g.ID.Name() == name || slices.Contains(g.Aliases, name))
	})
}

// tagged is the successor that the group's owners have named, whatever the orders say.
func (g *group) tagged() cloud.GroupID {
	if named := g.pass.named(g.policy.ReplaceWith); len(named) == 1 {
		return named[0].ID
	}
	return cloud.GroupID(g.policy.ReplaceWith)
}

func (g *group) findSuccessor() {
	name := g.successorName()
	if name == "" || !g.Selected {
		return
	}
	named := g.pass.named(name)
	bad := reason.BadOrder.Because("%s is to be replaced with %q, ", g.ID, name)
	switch {
	case len(named) == 0:
		bad.Message += "which is not among the roller's groups"
	case len(named) > 1:
		bad.Message += "which is the name of " + string(named[0].ID) + " and of " + string(named[1].ID)
	case named[0] == g:
		bad.Message += "which is the same group"
	case named[0].unknown.Code == reason.GroupMissing:
		bad.Message += "which does not exist"
	case named[0].successorName() != "" && len(g.members) > 0: // a move that is over keeps no other from beginning
		bad.Message += "which is itself being replaced"
	default:
		g.successor = named[0]
		return
	}
	g.badOrder = bad.Fix("name another group, or take back the order or zoneroller/replace-with")
}

// target is what a roll and its halt are about. For a move that is the successor's revision, and not the group's own.
func (g *group) target() cloud.Revision {
	switch to := g.successor; {
	case to != nil && !to.unknown.Holds():
		return cloud.Revision(fmt.Sprintf("%s at %s", to.ID, to.Revision))
	case g.successorName() != "" && g.journal.Roll != nil:
		return g.journal.Roll.Revision
	}
	return g.Revision
}

// proven reports whether more than one step may start. A move's canary is in the successor, unless it needs none.
func (g *group) proven() bool {
	if g.successor == nil {
		return g.journal.Roll.Proven
	}
	return lo.FromPtr(g.successor.journal.Roll).Proven || g.journal.Roll.Removed > 0
}

// predecessors are the groups whose moves into this one are not over.
func (g *group) predecessors() []*group {
	return lo.Filter(g.pass.groups, func(other *group, _ int) bool {
		return other.successor == g && (other.outdatedLeft() > 0 || other.journal.Roll != nil)
	})
}

func (g *group) receives() bool { return len(g.predecessors()) > 0 }

// lends reports whether the successor has yet to keep or return an instance, without which a move is not over.
func (g *group) lends() bool { return g.successor != nil && len(g.successor.journal.Extras) > 0 }

// served returns the steps in flight that get their room from the group: its own, and those of groups that move into it.
func (g *group) served() []*step {
	return lo.Filter(g.pass.steps(), func(s *step, _ int) bool {
		return s.source == g && s.Purpose != journal.Return && s.Phase != journal.Recovering
	})
}

// sharesSpares reports whether a move is under way, any of whose pods may land on any spare.
func (g *group) sharesSpares() bool {
	return slices.ContainsFunc(g.predecessors(), func(old *group) bool {
		return old.aboutToStart || slices.ContainsFunc(old.steps, func(s *step) bool { return s.source == g && s.Phase != journal.Recovering })
	})
}

// staysWithSuccessor reports whether a spare is kept for its pods, even if they fit elsewhere:
// the rest of the move will need the room, or a stateful pod would restart again.
func (m *member) staysWithSuccessor() bool {
	return len(m.load().pods) > 0 && m.outdated == "" && !m.faulty && m.mayKeep() &&
		slices.ContainsFunc(m.group.predecessors(), func(old *group) bool { return old.outdatedLeft() > 0 || len(m.load().quorums) > 0 })
}

// involve lists the groups of moves and removals, which are read as fully as outdated ones although none of their nodes is.
// Karpenter's budget for drift matters to them only once there is something to replace.
func (p *pass) involve() {
	for _, g := range p.groups {
		if !g.receives() && !slices.ContainsFunc(g.members, func(m *member) bool { return m.purpose.Shrinks() }) {
			continue
		}
		p.plan.Involved = append(p.plan.Involved, g.ID)
		replaces := slices.ContainsFunc(g.members, func(m *member) bool { return m.Drift != "" || m.purpose == journal.Replace })
		if g.StandBack.Code == reason.DriftBudgetOpen && !replaces {
			g.StandBack = reason.Reason{}
		}
	}
}
