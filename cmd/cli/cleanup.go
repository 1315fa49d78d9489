package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cloud/karpenter"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/history"
	"zoneroller/internal/leader"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/news"
)

type cleanupResult struct {
	// Groups are those that had a journal.
	Groups []cloud.GroupID `json:"groups"`
	// HeldBudgets are the NodePools whose drift Karpenter will go on ignoring.
	HeldBudgets []cloud.GroupID `json:"heldBudgets,omitempty"`
	// KeptSuspended are the groups whose AZRebalance stays suspended, because their zones are uneven.
	KeptSuspended map[cloud.GroupID]reason.Reason `json:"keptSuspended,omitempty"`
	HistoryKept   bool                            `json:"historyKept,omitempty"`
}

func cleanupCommand(inv *invocation) *cobra.Command {
	var leaseWait, limit time.Duration
	flags := selectionFlags{writer: "cleanup"}
	var withHistory, ifUninstalled bool
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove everything that the roller owns",
		Long: `Removes the roller's marks, protections, journals, orders, published settings and Lease, and nothing else.
Borrowed instances are drained and returned. The history stays, unless you give --history.
Stop the service first: this refuses to run beside a leader. It is safe to run again.`,
		Example: "  zoneroller cleanup\n  zoneroller cleanup --wait 2m --timeout 30m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit <= 0 || leaseWait < 0 {
				return exit.Usage.Errorf("--timeout has to be positive, and --wait cannot be negative")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), limit)
			defer cancel()
			if ifUninstalled {
				if installed, err := stillInstalled(ctx, inv); err != nil {
					return err
				} else if installed {
					return inv.printer().Print(cleanupResult{}, func(p *show.Page) { p.Line("zoneroller is still installed, so nothing was removed") })
				}
			}
			ctx, s, err := inv.openSelection(ctx, flags)
			if err != nil {
				return err
			}
			result, err := cleaner{s, leaseWait, withHistory}.clean(ctx)
			if err == nil && ifUninstalled {
				err = deleteAccount(ctx, s.session)
			}
			if err != nil {
				return err
			}
			if !ifUninstalled {
				for _, other := range s.records().Elsewhere(ctx) {
					s.log.Warn().Msgf("zoneroller still has groups in namespace %s, which this has not touched", other.Namespace)
				}
			}
			return inv.printer().Print(result, result.write)
		},
	}
	cmd.Flags().Var(newSpan(&leaseWait, 20*time.Second), "wait", "how long to wait for the last leader's Lease to run out")
	cmd.Flags().Var(newSpan(&limit, 20*time.Minute), "timeout", "how long to try in all")
	cmd.Flags().BoolVar(&ifUninstalled, "if-uninstalled", false,
		"for the chart's Job: do nothing while its Deployment exists, and otherwise delete its ServiceAccount too")
	cmd.Flags().BoolVar(&withHistory, "history", false, "remove the history too")
	flags.addLocalTo(cmd)
	return cmd
}

// cleaner removes what the roller owns.
type cleaner struct {
	*selection
	// leaseWait is how long the last leader's Lease has to run out.
	leaseWait   time.Duration
	withHistory bool
}

func (c cleaner) clean(ctx context.Context) (cleanupResult, error) {
	if !c.settings.Kubernetes {
		return c.cleanTags(ctx)
	}
	return c.cleanCluster(ctx)
}

// unwind runs a roller that is given no groups, and so undoes every roll that it finds.
func (c cleaner) unwind(ctx context.Context, former []cloud.GroupID) (keptSuspended map[cloud.GroupID]reason.Reason, err error) {
	c.settings.ASG, c.settings.ASGTags, c.settings.NodePools = nil, nil, nil
	c.settings.Interval = min(c.settings.Interval, 5*time.Second)
	r, err := c.commandRoller(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	keptSuspended = map[cloud.GroupID]reason.Reason{}
	r.Reporter.Told = func(group cloud.GroupID, t news.Transition) {
		if t.Reason.Code == reason.ZonesUneven {
			mu.Lock()
			defer mu.Unlock()
			keptSuspended[group] = t.Reason
		}
	}
	if !r.Unwind(ctx, former) {
		return nil, errors.New("cleanup was interrupted, or did not finish within --timeout; the log above says what is left")
	}
	return keptSuspended, nil
}

// cleanTags needs the settings to find the groups, since each holds its own journal.
func (c cleaner) cleanTags(ctx context.Context) (result cleanupResult, err error) {
	if err := c.settings.RequireGroups(); err != nil {
		return result, exit.Usage.Wrap(err)
	}
	config, err := c.rollerConfig(ctx)
	if err != nil {
		return result, err
	}
	groups, err := config.Providers(ctx, func() {})[cloud.ASG].Read(ctx, nil)
	if err != nil {
		return result, err
	}
	result.Groups = lookup.IDsRead(groups)
	result.KeptSuspended, err = c.unwind(ctx, result.Groups)
	return result, err
}

func (c cleaner) cleanCluster(ctx context.Context) (result cleanupResult, err error) {
	if err := c.awaitNoLeader(ctx); err != nil {
		return result, err
	}
	published, err := c.records().Published(ctx)
	if err != nil {
		return result, err
	}
	result.Groups = lo.Map(published, func(g status.Group, _ int) cloud.GroupID { return g.ID })
	c.adoptLoosening(ctx, lookup.IDs(lo.Filter(published, func(g status.Group, _ int) bool { return g.Owes })))
	if result.KeptSuspended, err = c.unwind(ctx, nil); err != nil {
		return result, err
	}
	if !c.withHistory {
		c.keepOrders(ctx)
	}
	if err := errors.Join(
		unlessGone(c.kube.CoreV1().ConfigMaps(c.settings.Namespace).Delete(ctx, orders.Name, metav1.DeleteOptions{})),
		unlessGone(c.kube.CoordinationV1().Leases(c.settings.Namespace).Delete(ctx, leader.LeaseName, metav1.DeleteOptions{})),
	); err != nil {
		return result, fmt.Errorf("remove the orders and the Lease: %w", err)
	}
	if _, err := c.sweep(ctx, install.SettingsName, true); err != nil {
		return result, err
	}
	if result.HistoryKept, err = c.sweep(ctx, history.Name, c.withHistory); err != nil {
		return result, err
	}
	// Without the right to read NodePools, the roller was never given any.
	if result.HeldBudgets, err = karpenter.New(ctx, c.dynamic, nil, func() {}).HeldBudgets(ctx); err != nil && !apierrors.IsForbidden(err) {
		c.log.Warn().Err(err).Msg("the NodePools' drift budgets could not be checked")
	}
	return result, nil
}

// keepOrders copies the log of orders to the history, before it is deleted.
func (c cleaner) keepOrders(ctx context.Context) {
	ordered, err := history.Orders(ctx, c.records().ConfigMaps())
	if len(ordered) > 0 {
		err = history.Append(ctx, c.records().ConfigMaps(), ordered)
	}
	if err != nil {
		c.warnUnwritten(history.Name, "the latest orders are missing from the history", err)
	}
}

// sweep reports whether a ConfigMap is left.
func (c cleaner) sweep(ctx context.Context, name string, remove bool) (left bool, err error) {
	_, err = c.records().ConfigMaps().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err == nil && remove {
		err = unlessGone(c.records().ConfigMaps().Delete(ctx, name, metav1.DeleteOptions{}))
	}
	if err != nil {
		return true, fmt.Errorf("clean up ConfigMap %s: %w", name, err)
	}
	return !remove, nil
}

func (c cleaner) awaitNoLeader(ctx context.Context) error {
	var holder string
	until := time.Now().Add(c.leaseWait)
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (done bool, err error) {
		in, err := c.records().Read(ctx)
		if err != nil {
			return false, err
		}
		if holder, err = c.records().Runner(ctx, in); apierrors.IsForbidden(err) {
			return true, nil // the chart's Job may not ask, and runs only once the service is gone
		}
		return holder == "" || !time.Now().Before(until), err
	})
	if err == nil && holder != "" {
		return fmt.Errorf("zoneroller is running as %s; stop it first, or use abort", holder)
	}
	return err
}

func unlessGone(err error) error { return lo.Ternary(apierrors.IsNotFound(err), nil, err) }

func (r cleanupResult) write(p *show.Page) {
	for _, group := range r.Groups {
		p.Line("cleaned up %s", group)
	}
	for _, group := range slices.Sorted(maps.Keys(r.KeptSuspended)) {
		p.Reason(show.Yellow, "left as it is", r.KeptSuspended[group])
	}
	p.Line("nothing%s of zoneroller's is left%s", lo.Ternary(len(r.KeptSuspended) > 0, " else", ""), lo.Ternary(r.HistoryKept, " but the history, which --history removes", ""))
	for _, pool := range r.HeldBudgets {
		p.Styled(show.Yellow, "%s still has a drift budget of zero, so nothing will replace its drifted nodes; remove that budget to hand them back to Karpenter", pool)
	}
}
