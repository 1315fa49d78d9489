package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// nodeList is some or all of the cluster's nodes.
type nodeList []*corev1.Node

func (a *app) readNodes(ctx context.Context) (nodeList, error) {
	list, err := a.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the nodes: %w", err)
	}
	return lo.ToSlicePtr(list.Items), nil
}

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

// resolveNodes is resolve for the commands that take a group only by flag, unlike all others.
func (in installation) resolveNodes(all nodeList, names []string) (nodeList, error) {
	nodes, err := all.resolve(names)
	if err != nil && slices.ContainsFunc(names, func(name string) bool { return len(matchGroups(name, in.groups)) > 0 }) {
		return nil, usageError("%w; for a group, give --group", err)
	}
	return nodes, err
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

// requireManaged refuses a node that is in none of the service's groups. It trusts one while not all members are known.
func (a *app) requireManaged(nodes nodeList, groups []status.Group) error {
	members := lo.FlatMap(groups, func(g status.Group, _ int) []types.NodeName { return g.Members })
	if a.force || len(members) == 0 || slices.ContainsFunc(groups, isUnreadable) {
		return nil
	}
	for _, node := range nodes {
		if !slices.Contains(members, types.NodeName(node.Name)) {
			return usageError("node %s is in none of the service's groups, which are %s; if it has only just joined one, give --force",
				node.Name, joinGroups(idsOf(groups), ", "))
		}
	}
	return nil
}

func isUnreadable(g status.Group) bool {
	return g.Reason.Code == reason.GroupUnreadable || g.Reason.Code == reason.JournalLost
}
