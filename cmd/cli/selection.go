package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
	"zoneroller/roller"
)

// selectionFlags are those of every command that reads the groups itself.
func (a *app) selectionFlags(cmd *cobra.Command) {
	cmd.Flags().Var(a.groupsFlag("ROLLER_ASG", cloud.ASG), "asg", "Auto Scaling groups by name, as ROLLER_ASG")
	cmd.Flags().Var(a.listFlag("ROLLER_ASG_TAGS"), "asg-tags", "Auto Scaling groups by tag, as ROLLER_ASG_TAGS")
	cmd.Flags().Var(a.groupsFlag("ROLLER_NODEPOOLS", cloud.NodePool), "nodepools", "NodePools by name, or *, as ROLLER_NODEPOOLS")
	a.localSettingsFlag(cmd)
	cmd.PreRun = func(*cobra.Command, []string) {
		a.selectedByFlag = slices.ContainsFunc([]string{"asg", "asg-tags", "nodepools"}, cmd.Flags().Changed)
	}
}

func (a *app) localSettingsFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.localSettings, "local-settings", false, "do not start from the settings that the service has published")
}

func (a *app) requireGroups() error {
	if err := a.settings.RequireGroups(); err != nil {
		return exit.Usage.Errorf("%w; or use --asg, --asg-tags or --nodepools", err)
	}
	return nil
}

// readSelected reads the groups that the settings choose.
func (a *app) readSelected(ctx context.Context) ([]cloud.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	if len(a.settings.NodePools) > 0 { // their informers would wait for a missing right
		if err := a.requireReads(ctx); err != nil {
			return nil, err
		}
	}
	config, err := a.rollerConfig(ctx)
	if err != nil {
		return nil, err
	}
	var all []cloud.Group
	for kind, provider := range config.Providers(ctx, func() {}) {
		groups, err := provider.Read(ctx, nil)
		if err != nil {
			return nil, fmt.Errorf("read the groups of kind %s: %w", kind, err)
		}
		all = append(all, groups...)
	}
	return all, nil
}

// narrowTo is lookup.AmongSelected for a command's arguments. It refuses "--asg a, b", which would leave a out without a word.
func (a *app) narrowTo(names []string, selected []cloud.Group) ([]cloud.GroupID, error) {
	ids, err := lookup.AmongSelected(names, selected)
	for _, id := range ids {
		if a.selectedByFlag && !slices.ContainsFunc(selected, func(g cloud.Group) bool { return g.ID == id }) {
			return nil, exit.Usage.Errorf("%s is not among the groups that the flags select; name all groups as arguments, or all in the flag with no spaces", id)
		}
	}
	return ids, err
}

// selectAlso adds groups to the settings. One that is selected already stays as it was found, by name or by tag.
func (a *app) selectAlso(ids []cloud.GroupID, selected []cloud.Group) {
	for _, id := range ids {
		switch {
		case slices.ContainsFunc(selected, func(g cloud.Group) bool { return g.ID == id }):
		case id.Kind() == cloud.ASG:
			a.settings.ASG = append(a.settings.ASG, id.Name())
		case !slices.Contains(a.settings.NodePools, "*"):
			a.settings.NodePools = append(a.settings.NodePools, id.Name())
		}
	}
}

// commandRoller builds a roller for a command that only looks or undoes.
func (a *app) commandRoller(ctx context.Context) (*roller.Roller, error) {
	config, err := a.commandConfig(ctx)
	if err != nil {
		return nil, err
	}
	return roller.New(ctx, config)
}

// commandConfig wires a roller for a command. Unlike the service, it fails at once if the cluster cannot be read.
func (a *app) commandConfig(ctx context.Context) (roller.Config, error) {
	if err := a.requireReads(ctx); err != nil {
		return roller.Config{}, err
	}
	return a.rollerConfig(ctx)
}

func (a *app) requireReads(ctx context.Context) error {
	if a.kube == nil {
		return nil
	}
	if err := (doctor.Doctor{Settings: a.settings, Kube: a.kube}).RequireReads(ctx); err != nil {
		return fmt.Errorf("read the cluster: %w", err)
	}
	return nil
}

// knownGroups are those that the service has published, and those that the settings name,
// so that a group can be paused before the service has first seen it. With nothing to check it against, a full ID is trusted.
func (a *app) knownGroups(published []status.Group, names []string) []status.Group {
	known := slices.Clone(published)
	for _, name := range lookup.Split(names) {
		if len(published) == 0 && lookup.IsID(name) {
			known = append(known, status.Group{ID: cloud.GroupID(name)})
		}
	}
	for _, name := range a.settings.ASG {
		known = append(known, status.Group{ID: cloud.ASG.Group(name)})
	}
	for _, name := range lo.Without(a.settings.NodePools, "*") {
		known = append(known, status.Group{ID: cloud.NodePool.Group(name)})
	}
	return known
}

func (a *app) completeGroups(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), watchEvery)
	defer cancel()
	ctx, err := a.connectCluster(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	published, err := a.records().Published(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return lo.Map(published, func(g status.Group, _ int) cobra.Completion {
		return cobra.CompletionWithDesc(text.Plain(string(g.ID)), text.Plain(strings.Join(append(slices.Clone(g.Aliases), string(g.State)), ", ")))
	}), cobra.ShellCompDirectiveNoFileComp
}
