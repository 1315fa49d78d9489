package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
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
