package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/settings"
)

// selection is a session whose settings choose groups, for the commands that read those themselves.
type selection struct {
	*session
	flags selectionFlags
	// service is nil unless the settings start from the service's.
	service settings.Published
	// lackingGates are the variables of the service's gates that this command has no value for.
	lackingGates []string
}

// selectionFlags are what the command line says of that choice.
type selectionFlags struct {
	// writer names the command, if it has no dry run.
	writer string
	// local leaves the service's settings out, and chosen is true if a flag names the groups.
	local, chosen bool
}

func (f *selectionFlags) addTo(cmd *cobra.Command, inv *invocation) {
	cmd.Flags().Var(inv.groupsFlag("ROLLER_ASG", cloud.ASG), "asg", "Auto Scaling groups by name, as ROLLER_ASG")
	cmd.Flags().Var(inv.listFlag("ROLLER_ASG_TAGS"), "asg-tags", "Auto Scaling groups by tag, as ROLLER_ASG_TAGS")
	cmd.Flags().Var(inv.groupsFlag("ROLLER_NODEPOOLS", cloud.NodePool), "nodepools", "NodePools by name, or *, as ROLLER_NODEPOOLS")
	f.addLocalTo(cmd)
	cmd.PreRun = func(*cobra.Command, []string) {
		f.chosen = slices.ContainsFunc([]string{"asg", "asg-tags", "nodepools"}, cmd.Flags().Changed)
	}
}

func (f *selectionFlags) addLocalTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.local, "local-settings", false, "do not start from the settings that the service has published")
}

func (s *selection) requireGroups() error {
	if err := s.settings.RequireGroups(); err != nil {
		return exit.Usage.Errorf("%w; or use --asg, --asg-tags or --nodepools", err)
	}
	return nil
}

// narrowTo is lookup.AmongSelected for a command's arguments. It refuses "--asg a, b", which would leave a out without a word.
func (s *selection) narrowTo(names []string, selected []cloud.Group) ([]cloud.GroupID, error) {
	ids, err := lookup.AmongSelected(names, selected)
	for _, id := range ids {
		if s.flags.chosen && !slices.ContainsFunc(selected, func(g cloud.Group) bool { return g.ID == id }) {
			return nil, exit.Usage.Errorf("%s is not among the groups that the flags select; name all groups as arguments, or all in the flag with no spaces", id)
		}
	}
	return ids, err
}

// selectAlso adds groups to the settings. One that is selected already stays as it was found, by name or by tag.
func (s *selection) selectAlso(ids []cloud.GroupID, selected []cloud.Group) {
	for _, id := range ids {
		switch {
		case slices.ContainsFunc(selected, func(g cloud.Group) bool { return g.ID == id }):
		case id.Kind() == cloud.ASG:
			s.settings.ASG = append(s.settings.ASG, id.Name())
		case !slices.Contains(s.settings.NodePools, "*"):
			s.settings.NodePools = append(s.settings.NodePools, id.Name())
		}
	}
}
