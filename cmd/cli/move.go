package cli

import (
	"context"
	"fmt"
	"slices"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
)

func (a *app) move(ctx context.Context, groupNames []string, receiverName string, cancel bool) error {
	names := append(slices.Clone(groupNames), receiverName)
	ctx, in, err := a.beginOrder(ctx, names...)
	if err != nil {
		return err
	}
	known := a.knownGroups(in.Groups, names)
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
		return a.cancelMove(ctx, in, groups, receiver)
	}
	for _, group := range groups {
		if err := in.CheckMove(group, receiver); err != nil {
			return err
		}
	}
	said := fmt.Sprintf("moving the pods of %s to %s", lookup.Join(groups, ", "), receiver)
	return a.give(ctx, in, orderResult{Order: "replace", Groups: groups, With: receiver}, []string{said}, in.SetReceiver(groups, receiver))
}

func (a *app) cancelMove(ctx context.Context, in install.View, groups []cloud.GroupID, receiver cloud.GroupID) error {
	if err := in.RequireMoveByOrder(groups); err != nil {
		return err
	}
	for _, group := range groups {
		if standing := in.Moves()[group]; standing != "" && standing != receiver {
			return exit.Usage.Errorf("%s is moving to %s, not to %s", group, standing, receiver)
		}
	}
	said := "no longer moving the pods of " + lookup.Join(groups, ", ")
	return a.give(ctx, in, orderResult{Order: "cancel-replace", Groups: groups, With: receiver}, []string{said}, in.SetReceiver(groups, ""))
}
