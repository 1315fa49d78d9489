package install

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

// ResolveNodes is Resolve for the commands that take a group only by flag, unlike all others.
func (v View) ResolveNodes(all lookup.Nodes, names []string) (lookup.Nodes, error) {
	nodes, err := all.Resolve(names)
	if err != nil && slices.ContainsFunc(names, func(name string) bool { return len(lookup.Match(name, v.Groups)) > 0 }) {
		return nil, exit.Usage.Errorf("%w; for a group, give --group", err)
	}
	return nodes, err
}

// RequireManaged refuses a node that is in none of the service's groups. It trusts one while not all members are known.
func (v View) RequireManaged(nodes lookup.Nodes) error {
	groups := v.Groups
	members := lo.FlatMap(groups, func(g status.Group, _ int) []types.NodeName { return g.Members })
	if len(members) == 0 || slices.ContainsFunc(groups, isUnreadable) {
		return nil
	}
	for _, node := range nodes {
		if !slices.Contains(members, types.NodeName(node.Name)) {
			return exit.Usage.Errorf("node %s is in none of the service's groups, which are %s",
				node.Name, lookup.Join(lookup.IDs(groups), ", "))
		}
	}
	return nil
}

func isUnreadable(g status.Group) bool {
	return g.Reason.Code == reason.GroupUnreadable || g.Reason.Code == reason.JournalLost
}

// RequireRolled refuses an order to replace nodes that the service would never follow.
func (v View) RequireRolled(groups []cloud.GroupID, nodes lookup.Nodes) error {
	for _, g := range v.Groups {
		if !slices.Contains(groups, g.ID) && len(nodes.MembersOf(g)) == 0 {
			continue
		}
		switch code := g.Reason.Code; {
		case g.OnlyByOrder && g.ReplaceWith == "":
			return exit.Usage.Errorf("%s is a managed node group, whose nodes EKS replaces; update it through EKS, "+
				"or move its pods with zoneroller replace --group %s --with GROUP", g.Title(), text.Quote(g.ID))
		case code == reason.GroupMissing, code == reason.GroupDropped, code == reason.ManagedElsewhere && !g.Updating:
			return exit.Usage.Errorf("%s", g.Reason)
		}
	}
	return nil
}

// Replaces reports whether a request stands for any of the nodes or groups.
func (v View) Replaces(nodes lookup.Nodes, groups []cloud.GroupID) bool {
	return lo.SomeBy(nodes, func(node *corev1.Node) bool { return v.Orders.Replace[node.UID] != "" }) ||
		lo.SomeBy(groups, func(group cloud.GroupID) bool {
			order := v.Orders.For(group)
			return !order.ReplaceThrough.IsZero() || order.ReplaceWith != ""
		})
}
