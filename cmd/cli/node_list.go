package cli

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/status"
)

// nodeList is some or all of the cluster's nodes.
type nodeList []*corev1.Node

// find takes a node's name, with or without "node/", or its instance's ID. It returns nil when there is none.
func (l nodeList) find(name string) *corev1.Node {
	found, _ := lo.Find(l, func(node *corev1.Node) bool {
		return node.Name == strings.TrimPrefix(name, "node/") || cluster.MachineOf(node.Spec.ProviderID) == cluster.Machine(name)
	})
	return found
}

func (l nodeList) resolve(names []string) (found nodeList, err error) {
	for _, name := range splitNames(names) {
		node := l.find(name)
		if node == nil {
			return nil, usageError("the cluster has no node %q", name)
		}
		found = append(found, node)
	}
	return lo.Uniq(found), nil
}

func (l nodeList) names() []string {
	return lo.Map(l, func(node *corev1.Node, _ int) string { return node.Name })
}

func (l nodeList) membersOf(g status.Group) nodeList {
	return lo.Filter(l, func(node *corev1.Node, _ int) bool { return slices.Contains(g.Members, types.NodeName(node.Name)) })
}

// amend returns an order's nodes with some added or taken out, and without those that have left the cluster.
func (l nodeList) amend(ordered map[types.UID]types.NodeName, nodes nodeList, add bool) map[types.UID]types.NodeName {
	ordered = lo.PickByKeys(ordered, lo.Map(l, func(node *corev1.Node, _ int) types.UID { return node.UID }))
	for _, node := range nodes {
		delete(ordered, node.UID)
		if add {
			ordered[node.UID] = types.NodeName(node.Name)
		}
	}
	return ordered
}
