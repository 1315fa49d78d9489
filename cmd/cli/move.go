package cli

import (
	"context"
	"fmt"
	"slices"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
)

func move(ctx context.Context, inv *invocation, asked replacement) error {
	names := append(slices.Clone(asked.groups), asked.with)
	ctx, c, err := inv.openClerk(ctx, names...)
	if err != nil {
		return err
	}
	known := c.knownGroups(c.view.Groups, names)
	groups, err := lookup.Groups(asked.groups, known)
	if err != nil {
		return err
	}
	receivers, err := lookup.Groups([]string{asked.with}, known)
	receiver, err := lookup.One("--with", receivers, err)
	if err != nil {
		return err
	}
	if asked.cancel {
		return c.cancelMove(ctx, groups, receiver)
	}
	for _, group := range groups {
		if err := c.view.CheckMove(group, receiver); err != nil {
			return err
		}
	}
	said := c.withDeadline(fmt.Sprintf("moving the pods of %s to %s", lookup.Join(groups, ", "), receiver), asked.deadline, nil, groups)
	return c.give(ctx, orderResult{Order: "replace", Groups: groups, With: receiver, Deadline: asked.deadline}, said, func(o *orders.Orders) {
		c.view.Move(o, groups, receiver, asked.deadline)
	})
}

func (c *clerk) cancelMove(ctx context.Context, groups []cloud.GroupID, receiver cloud.GroupID) error {
	if err := c.view.RequireMoveByOrder(groups); err != nil {
		return err
	}
	for _, group := range groups {
		if standing := c.view.Moves()[group]; standing != "" && standing != receiver {
			return exit.Usage.Errorf("%s is moving to %s, not to %s", group, standing, receiver)
		}
	}
	said := "no longer moving the pods of " + lookup.Join(groups, ", ")
	return c.give(ctx, orderResult{Order: "cancel-replace", Groups: groups, With: receiver}, []string{said}, func(o *orders.Orders) {
		for _, group := range groups {
			o.Change(group, (*orders.Order).CancelMove)
		}
	})
}
