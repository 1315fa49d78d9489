package cli

import (
	"cmp"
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

// clerk checks an order against what the service has published, and stores it. It needs Kubernetes alone.
type clerk struct {
	*session
	view install.View
	out  show.Printer
	// nodes are all of the cluster's, once they have been read.
	nodes lookup.Nodes
}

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
	Deadline  time.Time                        `json:"deadline,omitzero"`
	// Reason is why consent was given, and Consent what that comes to.
	Reason string `json:"reason,omitempty"`
	show.Consent
}

// openClerk takes the groups and nodes that the order names.
func (inv *invocation) openClerk(ctx context.Context, names ...string) (context.Context, *clerk, error) {
	ctx, s, err := inv.openCluster(ctx)
	if err != nil {
		return ctx, nil, err
	}
	c, err := newClerk(ctx, s, inv.printer(), names)
	return ctx, c, err
}

func newClerk(ctx context.Context, s *session, out show.Printer, names []string) (*clerk, error) {
	view, err := s.records().Approach(ctx, names)
	if err == nil && view.OlderService() {
		err = exit.Usage.Errorf("the service in %s is of an earlier release, and would not understand this order; "+
			"upgrade it first, or use that release's command", view.Namespace)
	}
	return &clerk{session: s, view: view, out: out}, err
}

// groups also finds those that only the settings name.
func (c *clerk) groups(names ...string) ([]cloud.GroupID, error) {
	return lookup.Groups(names, c.knownGroups(c.view.Groups, names))
}

// readNodes also has the next order prune those for nodes that are gone.
func (c *clerk) readNodes(ctx context.Context) (_ lookup.Nodes, err error) {
	c.nodes, err = c.records().Nodes(ctx)
	return c.nodes, err
}

// requireManaged has the service look again before it refuses a node, which may only just have joined.
func (c *clerk) requireManaged(ctx context.Context, nodes lookup.Nodes) (err error) {
	if c.view.RequireManaged(nodes) != nil && c.view.MayRun() {
		c.view.Groups, _, err = c.records().Refresh(ctx, c.view.Groups, install.ProbeFor)
	}
	return cmp.Or(err, c.view.RequireManaged(nodes))
}

// store writes an order with its line in the log.
func (c *clerk) store(ctx context.Context, result orderResult, edit func(*orders.Orders)) error {
	given := orders.Given{
		At: time.Now().UTC(), By: c.user(ctx), Order: result.Order,
		All: result.All, Groups: result.Groups, Nodes: result.Nodes, With: result.With, Revisions: result.Revisions,
		Deadline: result.Deadline, Reason: result.Reason,
	}
	err := orders.Give(ctx, c.records().ConfigMaps(), func(o *orders.Orders) {
		if edit(o); c.nodes != nil {
			o.KeepNodes(c.nodes.UIDs())
		}
		o.Note(given)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", result.Order, err)
	}
	return nil
}

// give stores an order, warns if nobody is there to follow it, and prints it.
func (c *clerk) give(ctx context.Context, result orderResult, said []string, edit func(*orders.Orders)) error {
	if err := c.store(ctx, result, edit); err != nil {
		return err
	}
	if alive, err := c.records().Runs(ctx, c.view); err == nil && !alive {
		c.log.Warn().Msgf("the order is stored, but zoneroller is not running in namespace %s; it is followed once it does", c.view.Namespace)
	}
	return c.out.Print(result, func(p *show.Page) {
		lo.ForEach(said, func(line string, _ int) { p.Line("%s", line) })
		result.Write(p)
	})
}
