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

// Amend returns an order's nodes with some added or taken out, and without those that have left the cluster.
func (l Nodes) Amend(ordered map[types.UID]types.NodeName, nodes Nodes, add bool) map[types.UID]types.NodeName {
	ordered = lo.PickByKeys(ordered, lo.Map(l, func(node *corev1.Node, _ int) types.UID { return node.UID }))
	for _, node := range nodes {
		delete(ordered, node.UID)
		if add {
			ordered[node.UID] = types.NodeName(node.Name)
		}
	}
	return ordered
}
