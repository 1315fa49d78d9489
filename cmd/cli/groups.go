package cli

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/status"
)

// splitNames takes names as people type them: apart, or joined by commas.
func splitNames(args []string) []string {
	names := strings.Split(strings.Join(args, ","), ",")
	return lo.Uniq(lo.Compact(lo.Map(names, func(name string, _ int) string { return strings.TrimSpace(name) })))
}

// namesAmong is splitNames, but keeps an argument whole if a group has a comma in its name and answers to it.
func namesAmong(args []string, known []status.Group) []string {
	return lo.Uniq(lo.FlatMap(args, func(arg string, _ int) []string {
		if whole := strings.TrimSpace(arg); len(matchGroups(whole, known)) > 0 {
			return []string{whole}
		}
		return splitNames([]string{arg})
	}))
}

// one is for a flag that takes a single group.
func one(flag string, groups []cloud.GroupID, err error) (cloud.GroupID, error) {
	if err == nil && len(groups) != 1 {
		err = usageError("%s takes one group", flag)
	}
	return lo.FirstOrEmpty(groups), err
}

func isGroupID(name string) bool {
	id := cloud.GroupID(name)
	return id.Name() != "" && (id.Kind() == cloud.ASG || id.Kind() == cloud.NodePool)
}

// matchGroups finds a group by its ID, such as asg/general, or else all that have the name or the alias.
func matchGroups(name string, known []status.Group) []cloud.GroupID {
	if slices.Contains(idsOf(known), cloud.GroupID(name)) {
		return []cloud.GroupID{cloud.GroupID(name)}
	}
	return idsOf(lo.Filter(known, func(g status.Group, _ int) bool { return g.ID.Name() == name || slices.Contains(g.Aliases, name) }))
}

// resolveGroups fails unless each name is that of exactly one group.
func resolveGroups(args []string, known []status.Group) ([]cloud.GroupID, error) {
	var groups []cloud.GroupID
	for _, name := range namesAmong(args, known) {
		switch matches := matchGroups(name, known); {
		case len(matches) == 1:
			groups = append(groups, matches[0])
		case len(matches) > 1:
			return nil, usageError("%q could be %s", name, joinGroups(matches, " or "))
		case len(known) == 0:
			return nil, usageError("no group %q is on record, nor any other; check --namespace, or write asg/NAME or nodepool/NAME", name)
		default:
			return nil, usageError("no group %q is on record; there are %s", name, titles(known))
		}
	}
	return lo.Uniq(groups), nil
}

// namedOrAll returns the groups that were named, or all if none was.
func namedOrAll(names []string, groups []status.Group) ([]status.Group, error) {
	chosen, err := resolveGroups(names, groups)
	return lo.Filter(groups, func(g status.Group, _ int) bool { return len(chosen) == 0 || slices.Contains(chosen, g.ID) }), err
}

func idsOf(groups []status.Group) []cloud.GroupID {
	return lo.Uniq(lo.Map(groups, func(g status.Group, _ int) cloud.GroupID { return g.ID }))
}

// groupOf is zero for a group that is not among them.
func groupOf(groups []status.Group, id cloud.GroupID) status.Group {
	found, _ := lo.Find(groups, func(g status.Group) bool { return g.ID == id })
	return found
}

func titles(groups []status.Group) string {
	return strings.Join(lo.Map(idsOf(groups), func(id cloud.GroupID, _ int) string { return groupOf(groups, id).Title() }), ", ")
}

func joinGroups(groups []cloud.GroupID, separator string) string {
	return strings.Join(lo.Map(groups, func(id cloud.GroupID, _ int) string { return string(id) }), separator)
}

func idsRead(groups []cloud.Group) []cloud.GroupID {
	return lo.Map(groups, func(g cloud.Group, _ int) cloud.GroupID { return g.ID })
}

// findNamed looks for names among the selected groups. Any other is an ID, or else that of an Auto Scaling group.
func findNamed(names []string, selected []cloud.Group) (ids []cloud.GroupID, err error) {
	known := lo.Map(selected, func(g cloud.Group, _ int) status.Group { return status.Group{ID: g.ID, Aliases: g.Aliases} })
	for _, name := range namesAmong(names, known) {
		switch matches := matchGroups(name, known); {
		case len(matches) > 1:
			return nil, usageError("%q could be %s", name, joinGroups(matches, " or "))
		case len(matches) == 1:
			ids = append(ids, matches[0])
		case isGroupID(name):
			ids = append(ids, cloud.GroupID(name))
		default:
			ids = append(ids, cloud.ASG.Group(name))
		}
	}
	return lo.Uniq(ids), nil
}
