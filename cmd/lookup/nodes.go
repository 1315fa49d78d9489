package lookup

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cmd/exit"
	"zoneroller/internal/cluster"
	"zoneroller/internal/status"
)

// Nodes is some or all of the cluster's nodes.
type Nodes []*corev1.Node

// Find takes a node's name, with or without "node/", or its instance's ID. It returns nil when there is none.
func (l Nodes) Find(name string) *corev1.Node {
	found, _ := lo.Find(l, func(node *corev1.Node) bool {
		return node.Name == strings.TrimPrefix(name, "node/") || cluster.MachineOf(node.Spec.ProviderID) == cluster.Machine(name)
	})
	return found
}

// Resolve fails unless each name is that of a node.
func (l Nodes) Resolve(names []string) (found Nodes, err error) {
	for _, name := range Split(names) {
		node := l.Find(name)
		if node == nil {
			return nil, exit.Usage.Errorf("the cluster has no node %q", name)
		}
		found = append(found, node)
	}
	return lo.Uniq(found), nil
}

// Names lists them.
func (l Nodes) Names() []string {
	return lo.Map(l, func(node *corev1.Node, _ int) string { return node.Name })
}

// MembersOf returns those that are in the group.
func (l Nodes) MembersOf(g status.Group) Nodes {
	return lo.Filter(l, func(node *corev1.Node, _ int) bool { return slices.Contains(g.Members, types.NodeName(node.Name)) })
}

// UIDs are how orders know them.
func (l Nodes) UIDs() []types.UID {
	return lo.Map(l, func(node *corev1.Node, _ int) types.UID { return node.UID })
}

// AddTo returns an order's nodes with these added.
func (l Nodes) AddTo(ordered map[types.UID]types.NodeName) map[types.UID]types.NodeName {
	return lo.Assign(ordered, lo.SliceToMap(l, func(node *corev1.Node) (types.UID, types.NodeName) { return node.UID, types.NodeName(node.Name) }))
}

// Listed finds a node among those that have to leave the groups.
func Listed(groups []status.Group, name string) (_ status.Node, found bool) {
	return lo.Find(lo.FlatMap(groups, func(g status.Group, _ int) []status.Node { return g.Nodes }), func(node status.Node) bool { return string(node.Name) == name })
}
