package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
)

// orderResult is what every command that gives an order prints.
type orderResult struct {
	Order  string          `json:"order"`
	All    bool            `json:"all,omitempty"`
	Groups []cloud.GroupID `json:"groups,omitempty"`
	Nodes  []string        `json:"nodes,omitempty"`
	// With is the receiver of a move.
	With cloud.GroupID `json:"with,omitempty"`
	// Revisions are those approved.
	Revisions map[cloud.GroupID]cloud.Revision `json:"revisions,omitempty"`
}

// beginOrder is approach for a command that gives an order, which an earlier release would take for a reason to stop.
func (a *app) beginOrder(ctx context.Context, names ...string) (context.Context, install.View, error) {
	ctx, in, err := a.approach(ctx, names)
	if err == nil && in.OlderService() {
		err = exit.Usage.Errorf("the service in %s is of an earlier release, and would not understand this order; "+
			"upgrade it first, or use that release's command", in.Namespace)
	}
	return ctx, in, err
}

// approach connects, learns of the groups or nodes that are named, and refuses a namespace that is evidently the wrong one.
func (a *app) approach(ctx context.Context, names []string) (context.Context, install.View, error) {
	ctx, err := a.connectCluster(ctx)
	if err != nil {
		return ctx, install.View{}, err
	}
	in, err := a.records().Read(ctx)
	if _, unknown := lookup.Groups(names, in.Groups); err == nil && in.Leaseless() && (len(in.Groups) == 0 || unknown != nil) {
		in.Groups, err = a.records().Complete(ctx, in.Groups)
	}
	if err != nil || in.HasService() {
		return ctx, in, err
	}
	others := a.records().Elsewhere(ctx)
	if in.Empty() && len(others) > 0 {
		return ctx, in, exit.Usage.Errorf("nothing is on record in namespace %s, but zoneroller has groups in %s; give --namespace %[2]s",
			in.Namespace, others[0].Namespace)
	}
	return ctx, in, install.RequireUnclaimed(lookup.IDs(in.Groups), others)
}

// requireManaged has the service look again before it refuses a node, which may only just have joined.
func (a *app) requireManaged(ctx context.Context, in install.View, nodes lookup.Nodes) error {
	refusal := in.RequireManaged(nodes)
	if refusal == nil || in.Leader == "" && !in.Leaseless() {
		return refusal
	}
	var err error
	if in.Groups, _, err = a.records().Refresh(ctx, in.Groups, install.ProbeFor); err != nil {
		return err
	}
	return in.RequireManaged(nodes)
}

// give stores an order with its line in the log, and warns if nobody is there to follow it.
func (a *app) give(ctx context.Context, in install.View, result orderResult, said []string, edit func(*orders.Orders)) error {
	given := orders.Given{
		At: time.Now().UTC(), By: a.user(ctx), Order: result.Order,
		All: result.All, Groups: result.Groups, Nodes: result.Nodes, With: result.With, Revisions: result.Revisions,
	}
	err := orders.Give(ctx, a.records().ConfigMaps(), func(o *orders.Orders) {
		edit(o)
		o.Note(given)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", result.Order, err)
	}
	if alive, err := a.records().Runs(ctx, in); err == nil && !alive {
		a.log.Warn().Msgf("the order is stored, but zoneroller is not running in namespace %s; it is followed once it does", a.settings.Namespace)
	}
	return a.printer().Print(result, func(p *show.Page) { lo.ForEach(said, func(line string, _ int) { p.Line("%s", line) }) })
}
