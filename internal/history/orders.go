package history

import (
	"context"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
)

// Orders reads the log of orders, as an entry for each group or node that an order named.
// That log is short, and only its copy in the history lasts.
func Orders(ctx context.Context, client typedcorev1.ConfigMapInterface) (entries []Entry, err error) {
	object, err := orders.Fetch(ctx, client)
	if err != nil {
		return nil, err
	}
	standing, _ := orders.Decode(object) // the roller reports orders that cannot be read
	for _, given := range standing.Log {
		entry := Entry{At: given.At, Event: Ordered, Order: given.Order, By: given.By, Message: given.Reason}
		if given.With != "" {
			entry.Order += " --with " + string(given.With)
		}
		if !given.Deadline.IsZero() {
			entry.Order += " --by " + given.Deadline.Format(time.RFC3339)
		}
		if given.All {
			entries = append(entries, entry)
		}
		entries = append(entries, lo.Map(given.Groups, func(group cloud.GroupID, _ int) Entry {
			of := entry
			of.Group, of.Revision = group, given.Revisions[group]
			return of
		})...)
		entries = append(entries, lo.Map(given.Nodes, func(node string, _ int) Entry {
			of := entry
			of.Node = types.NodeName(node)
			return of
		})...)
	}
	return entries, nil
}
