package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

func (a *app) move(ctx context.Context, groupNames []string, successorName string, cancel bool) error {
	names := append(slices.Clone(groupNames), successorName)
	ctx, in, err := a.beginOrder(ctx, names...)
	if err != nil {
		return err
	}
	known := a.knownGroups(in.groups, names)
	groups, err := lookup.Groups(groupNames, known)
	if err != nil {
		return err
	}
	successors, err := lookup.Groups([]string{successorName}, known)
	successor, err := lookup.One("--with", successors, err)
	if err != nil {
		return err
	}
	if cancel {
		return a.cancelMove(ctx, in, groups, successor)
	}
	for _, group := range groups {
		if err := in.checkMove(group, successor); err != nil {
			return err
		}
	}
	said := fmt.Sprintf("moving the pods of %s to %s", lookup.Join(groups, ", "), successor)
	return a.give(ctx, in, orderResult{Order: "replace", Groups: groups, With: successor}, []string{said}, in.setSuccessor(groups, successor))
}

func (a *app) cancelMove(ctx context.Context, in installation, groups []cloud.GroupID, successor cloud.GroupID) error {
	if err := in.requireMoveByOrder(groups); err != nil {
		return err
	}
	for _, group := range groups {
		if standing := in.moves()[group]; standing != "" && standing != successor {
			return exit.Usage.Errorf("%s is moving to %s, not to %s", group, standing, successor)
		}
	}
	said := "no longer moving the pods of " + lookup.Join(groups, ", ")
	return a.give(ctx, in, orderResult{Order: "cancel-replace", Groups: groups, With: successor}, []string{said}, in.setSuccessor(groups, ""))
}

// setSuccessor ties a move to the group that the service has published, or else to any that exists by now.
func (in installation) setSuccessor(groups []cloud.GroupID, successor cloud.GroupID) func(*orders.Orders) {
	return func(o *orders.Orders) {
		for _, group := range groups {
			created := lo.CoalesceOrEmpty(lookup.ByID(in.groups, group).Created, time.Now().UTC())
			o.Change(group, func(order *orders.Order) {
				order.ReplaceWith, order.CreatedBy = successor, lo.Ternary(successor == "", time.Time{}, created)
			})
		}
	}
}

// moves gives each group that an order or a tag replaces its successor. An order for a group that has been deleted since is none.
func (in installation) moves() map[cloud.GroupID]cloud.GroupID {
	all := map[cloud.GroupID]cloud.GroupID{}
	for _, g := range in.groups {
		if g.TaggedReplaceWith != "" {
			all[g.ID] = g.TaggedReplaceWith
		}
	}
	for group, order := range in.orders.Groups {
		shown := lookup.ByID(in.groups, group)
		gone := len(in.groups) > 0 && (shown.ID == "" || shown.Reason.Code == reason.GroupMissing)
		if order.Successor(shown.Created) != "" && !gone {
			all[group] = order.ReplaceWith
		}
	}
	return all
}

// liftSuccessorsHalt goes with resuming a group, whose move may be what halted on the successor's canary.
func (in installation) liftSuccessorsHalt(o *orders.Orders, group cloud.GroupID) {
	if successor := lookup.ByID(in.groups, group).ReplaceWith; lookup.ByID(in.groups, successor).State == status.Halted {
		o.Change(successor, func(order *orders.Order) { order.LiftHalt(time.Now()) })
	}
}

// requireMoveByOrder refuses to cancel a move that would go on all the same.
func (in installation) requireMoveByOrder(groups []cloud.GroupID) error {
	for _, group := range groups {
		if successor := lookup.ByID(in.groups, group).TaggedReplaceWith; successor != "" && in.orders.For(group).ReplaceWith == "" {
			return exit.Usage.Errorf("%s moves to %s because of its tag or annotation zoneroller/replace-with; remove that, or abort the group", group, successor)
		}
	}
	return nil
}

// checkMove refuses a move that would have pods move twice, or for ever.
func (in installation) checkMove(old, successor cloud.GroupID) error {
	for _, group := range []cloud.GroupID{old, successor} {
		if why := lookup.ByID(in.groups, group).Reason; why.Code == reason.GroupMissing || why.Code == reason.GroupDropped {
			return exit.Usage.Errorf("%s", why.Message)
		}
	}
	m := in.moves()
	switch next := m[successor]; {
	case old == successor:
		return exit.Usage.Errorf("%s cannot be its own successor; to replace its nodes, leave --with out", old)
	case next == old:
		return exit.Usage.Errorf("%s is being replaced with %s, so this would be a cycle; first run zoneroller replace --group %s --cancel", successor, old, text.Quote(successor))
	case next != "":
		return exit.Usage.Errorf("%s is itself being replaced with %s; name that as the successor, or cancel that move", successor, next)
	}
	for _, earlier := range slices.Sorted(maps.Keys(m)) {
		shown := lookup.ByID(in.groups, earlier)
		if over := shown.Outdated == 0 && len(shown.Zones) == 0 && shown.Revision != "" && !shown.Owes; m[earlier] == old && !over {
			return exit.Usage.Errorf("%s is the successor of %s; first run zoneroller replace --group %s --cancel", old, earlier, text.Quote(earlier))
		}
	}
	return nil
}
