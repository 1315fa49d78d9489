package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/history"
	"zoneroller/internal/status"
)

func historyCommand(inv *invocation) *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "history [GROUP...]",
		Short: "Show past rolls, orders, halts and downtime",
		Long: fmt.Sprintf(`Shows each roll with its revisions and images, who ordered or approved what, each node with its replacement,
each halt, each workload that was moved, what was given up, and how long workloads were down or ran without one of their members.
The latest %d entries are kept, oldest first.
It needs only Kubernetes access, and no running service.`, history.Limit),
		Example: `  zoneroller history
  zoneroller history database --since 30d -o csv > database.csv`,
		ValidArgsFunction: inv.completeGroups,
		RunE: func(cmd *cobra.Command, names []string) error {
			from, err := parseSince(since, time.Now())
			if err != nil {
				return err
			}
			ctx, s, err := inv.openCluster(cmd.Context())
			if err != nil {
				return err
			}
			entries, err := readHistory(ctx, s, names)
			if err != nil {
				return err
			}
			result := show.History{Entries: lo.Reject(entries, func(e history.Entry, _ int) bool { return e.At.Before(from) })}
			if inv.format.is("csv") {
				return result.WriteCSV(inv.Stdout)
			}
			return inv.printer().Print(result, func(p *show.Page) {
				if len(entries) > 0 && len(result.Entries) == 0 {
					p.Line("Nothing is on record since %s UTC.", from.UTC().Format(time.DateTime))
				} else {
					result.Write(p, s.settings.Namespace)
				}
			})
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "only from this long ago, such as 36h or 7d, or from this date or time, such as 2026-01-31 (UTC unless it says)")
	choose("text", "json", "csv").addTo(cmd, "output", "o", "print")
	return cmd
}

func readHistory(ctx context.Context, s *session, names []string) ([]history.Entry, error) {
	stored, err := history.Read(ctx, s.records().ConfigMaps())
	if err != nil {
		return nil, err
	}
	ordered, err := history.Orders(ctx, s.records().ConfigMaps())
	entries := history.Merge(stored, ordered)
	if err != nil || len(names) == 0 || len(entries) == 0 {
		return entries, err
	}
	known, err := s.records().Published(ctx)
	if err != nil {
		return nil, err
	}
	// A group that has been deleted still has its history, and each of its nodes the orders that named it.
	for _, entry := range entries {
		if entry.Group != "" {
			known = append(known, status.Group{ID: entry.Group, Members: []types.NodeName{entry.Node}})
		}
	}
	chosen, err := lookup.NamedOrAll(names, s.knownGroups(known, names))
	groups, nodes := lookup.IDs(chosen), lo.Keyify(lo.FlatMap(chosen, func(g status.Group, _ int) []types.NodeName { return g.Members }))
	return lo.Filter(entries, func(e history.Entry, _ int) bool {
		return slices.Contains(groups, e.Group) || e.Group == "" && (e.Node == "" || lo.HasKey(nodes, e.Node))
	}), err
}
