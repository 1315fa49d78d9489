package cli

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
)

// elsewhere reads the other namespaces that have journals, as far as the user may, to catch a forgotten --namespace.
func (a *app) elsewhere(ctx context.Context) (others []installation) {
	if a.kube == nil {
		return nil
	}
	list, err := a.kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: journal.Selector})
	if err != nil {
		return nil
	}
	namespaces := lo.UniqMap(list.Items, func(object corev1.ConfigMap, _ int) string { return object.Namespace })
	for _, namespace := range lo.Without(namespaces, a.settings.Namespace) {
		there := *a
		there.settings.Namespace = namespace
		in, _ := there.readInstallation(ctx) // its groups say enough, if the rest is forbidden
		others = append(others, in)
	}
	return others
}

// hasService is also true for one that is stopped, and false for what a finished roll command leaves.
func (in installation) hasService() bool { return in.leader != "" || in.settings != nil }

// unsettled reports whether a group's journal holds something that must not be forgotten.
func unsettled(g status.Group) bool { return g.Owes || g.State == status.Halted }

// requireUnclaimed refuses groups that belong in another namespace, where their Lease, orders and settings are.
func requireUnclaimed(groups []cloud.GroupID, others []installation) error {
	for _, other := range others {
		for _, g := range other.groups {
			if slices.Contains(groups, g.ID) && (other.hasService() || unsettled(g)) {
				return exit.Usage.Errorf("%s belongs to the zoneroller in namespace %s; give --namespace %[2]s, or if that one is gone, run cleanup there",
					g.ID, other.namespace)
			}
		}
	}
	return nil
}
