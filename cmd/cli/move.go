package cli

import (
	"context"
	"fmt"
	"slices"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
)

func move(ctx context.Context, inv *invocation, groupNames []string, receiverName string, cancel bool) error {
	names := append(slices.Clone(groupNames), receiverName)
	ctx, c, err := inv.openClerk(ctx, names...)
	if err != nil {
		return err
	}
	known := c.knownGroups(c.view.Groups, names)
	groups, err := lookup.Groups(groupNames, known)
	if err != nil {
		return err
	}
	receivers, err := lookup.Groups([]string{receiverName}, known)
	receiver, err := lookup.One("--with", receivers, err)
	if err != nil {
		return err
	}
	if cancel {
		return c.cancelMove(ctx, groups, receiver)
	}
	for _, group := range groups {
		if err := c.view.CheckMove(group, receiver); err != nil {
			return err
		}
	}
	said := fmt.Sprintf("moving the pods of %s to %s", lookup.Join(groups, ", "), receiver)
	return c.give(ctx, orderResult{Order: "replace", Groups: groups, With: receiver}, []string{said}, c.view.SetReceiver(groups, receiver))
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
	return c.give(ctx, orderResult{Order: "cancel-replace", Groups: groups, With: receiver}, []string{said}, c.view.SetReceiver(groups, ""))
}
