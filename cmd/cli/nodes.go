package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

func (a *app) readNodes(ctx context.Context) (lookup.Nodes, error) {
	list, err := a.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the nodes: %w", err)
	}
	return lo.ToSlicePtr(list.Items), nil
}

// resolveNodes is resolve for the commands that take a group only by flag, unlike all others.
func (in installation) resolveNodes(all lookup.Nodes, names []string) (lookup.Nodes, error) {
	nodes, err := all.Resolve(names)
	if err != nil && slices.ContainsFunc(names, func(name string) bool { return len(lookup.Match(name, in.groups)) > 0 }) {
		return nil, exit.Usage.Errorf("%w; for a group, give --group", err)
	}
	return nodes, err
}

// requireManaged refuses a node that is in none of the service's groups. It trusts one while not all members are known.
func (a *app) requireManaged(nodes lookup.Nodes, groups []status.Group) error {
	members := lo.FlatMap(groups, func(g status.Group, _ int) []types.NodeName { return g.Members })
	if a.force || len(members) == 0 || slices.ContainsFunc(groups, isUnreadable) {
		return nil
	}
	for _, node := range nodes {
		if !slices.Contains(members, types.NodeName(node.Name)) {
			return exit.Usage.Errorf("node %s is in none of the service's groups, which are %s; if it has only just joined one, give --force",
				node.Name, lookup.Join(lookup.IDs(groups), ", "))
		}
	}
	return nil
}

func isUnreadable(g status.Group) bool {
	return g.Reason.Code == reason.GroupUnreadable || g.Reason.Code == reason.JournalLost
}
