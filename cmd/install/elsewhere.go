package install

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
)

// Elsewhere reads the other namespaces that have journals, as far as the user may, to catch a forgotten --namespace.
func (n Namespace) Elsewhere(ctx context.Context) (others []View) {
	if n.Kube == nil {
		return nil
	}
	list, err := n.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: journal.Selector})
	if err != nil {
		return nil
	}
	namespaces := lo.Uniq(lo.Map(list.Items, func(object corev1.ConfigMap, _ int) string { return object.Namespace }))
	for _, namespace := range lo.Without(namespaces, n.Name) {
		v, _ := Namespace{n.Kube, namespace}.Read(ctx) // its groups say enough, if the rest is forbidden
		others = append(others, v)
	}
	return others
}

// HasService is also true for one that is stopped, and false for what a finished roll command leaves.
func (v View) HasService() bool { return v.Leader != "" || v.Settings != nil }

// Unsettled reports whether a group's journal holds something that must not be forgotten.
func Unsettled(g status.Group) bool { return g.Owes || g.State == status.Halted }

// RequireUnclaimed refuses groups that belong in another namespace, where their Lease, orders and settings are.
func RequireUnclaimed(groups []cloud.GroupID, others []View) error {
	for _, other := range others {
		for _, g := range other.Groups {
			if slices.Contains(groups, g.ID) && (other.HasService() || Unsettled(g)) {
				return exit.Usage.Errorf("%s belongs to the zoneroller in namespace %s; give --namespace %[2]s, or if that one is gone, run cleanup there",
					g.ID, other.Namespace)
			}
		}
	}
	return nil
}

// Approach is Read for a command that names groups or nodes. It refuses a namespace that is evidently the wrong one.
func (n Namespace) Approach(ctx context.Context, names []string) (View, error) {
	v, err := n.Read(ctx)
	if _, unknown := lookup.Groups(names, v.Groups); err == nil && v.Leaseless() && (len(v.Groups) == 0 || unknown != nil) {
		v.Groups, err = n.complete(ctx, v.Groups)
	}
	if err != nil || v.HasService() {
		return v, err
	}
	others := n.Elsewhere(ctx)
	if v.Empty() && len(others) > 0 {
		return v, exit.Usage.Errorf("nothing is on record in namespace %s, but zoneroller has groups in %s; give --namespace %[2]s",
			v.Namespace, others[0].Namespace)
	}
	return v, RequireUnclaimed(lookup.IDs(v.Groups), others)
}
