package fleet

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// ReceiverName is the group that an order or a tag names to take this one's pods, or empty.
func (g *Group) ReceiverName() string {
	return cmp.Or(string(g.Order.ReplaceWith), g.Policy.ReplaceWith)
}

// Receives reports whether a move into the group is under way.
func (g *Group) Receives() bool { return len(g.Givers) > 0 }

// HandsOver reports whether its move may lower its minimum size.
func (g *Group) HandsOver() bool { return g.Receiver != nil && g.Order.Handover }

func (f *Fleet) named(name string) []*Group {
	return lo.Filter(f.Groups, func(g *Group, _ int) bool {
		return g.Selected && (string(g.ID) == name || g.ID.Name() == name || slices.Contains(g.Aliases, name))
	})
}

// Tagged is the receiver that the group's owners have named, whatever the orders say.
func (f *Fleet) Tagged(g *Group) cloud.GroupID {
	if named := f.named(g.Policy.ReplaceWith); len(named) == 1 {
		return named[0].ID
	}
	return cloud.GroupID(g.Policy.ReplaceWith)
}

func (f *Fleet) findReceiver(g *Group) {
	name := g.ReceiverName()
	if name == "" || !g.Selected {
		return
	}
	named := f.named(name)
	bad := reason.BadOrder.Because("%s is to be replaced with %q, ", g.ID, name)
	switch {
	case len(named) == 0:
		bad.Message += "which is not among the roller's groups"
	case len(named) > 1:
		bad.Message += "which is the name of " + string(named[0].ID) + " and of " + string(named[1].ID)
	case named[0] == g:
		bad.Message += "which is the same group"
	case named[0].Unknown.Code == reason.GroupMissing:
		bad.Message += "which does not exist"
	case named[0].ReceiverName() != "" && len(g.Members) > 0: // a move that is over keeps no other from beginning
		bad.Message += "which is itself being replaced"
	default:
		g.Receiver = named[0]
		return
	}
	g.BadOrder = bad.Fix("name another group, or take back the order or zoneroller/replace-with")
}
