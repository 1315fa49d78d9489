// Package lookup finds the groups and the nodes that people name.
package lookup

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/internal/status"
)

// Split takes names as people type them: apart, or joined by commas.
func Split(args []string) []string {
	names := strings.Split(strings.Join(args, ","), ",")
	return lo.Uniq(lo.Compact(lo.Map(names, func(name string, _ int) string { return strings.TrimSpace(name) })))
}

// namesAmong is Split, but keeps an argument whole if a group has a comma in its name and answers to it.
func namesAmong(args []string, known []status.Group) []string {
	return lo.Uniq(lo.FlatMap(args, func(arg string, _ int) []string {
		if whole := strings.TrimSpace(arg); len(Match(whole, known)) > 0 {
			return []string{whole}
		}
		return Split([]string{arg})
	}))
}

// One is for a flag that takes a single group.
func One(flag string, groups []cloud.GroupID, err error) (cloud.GroupID, error) {
	if err == nil && len(groups) != 1 {
		err = exit.Usage.Errorf("%s takes one group", flag)
	}
	return lo.FirstOrEmpty(groups), err
}

// IsID reports whether a name has its kind, as asg/general does.
func IsID(name string) bool {
	id := cloud.GroupID(name)
	return id.Name() != "" && (id.Kind() == cloud.ASG || id.Kind() == cloud.NodePool)
}

// Match finds a group by its ID, such as asg/general, or else all that have the name or the alias.
func Match(name string, known []status.Group) []cloud.GroupID {
	if slices.Contains(IDs(known), cloud.GroupID(name)) {
		return []cloud.GroupID{cloud.GroupID(name)}
	}
	return IDs(lo.Filter(known, func(g status.Group, _ int) bool { return g.ID.Name() == name || slices.Contains(g.Aliases, name) }))
}

// Groups fails unless each name is that of exactly one group.
func Groups(args []string, known []status.Group) ([]cloud.GroupID, error) {
	var groups []cloud.GroupID
	for _, name := range namesAmong(args, known) {
		switch matches := Match(name, known); {
		case len(matches) == 1:
			groups = append(groups, matches[0])
		case len(matches) > 1:
			return nil, exit.Usage.Errorf("%q could be %s", name, Join(matches, " or "))
		case len(known) == 0:
			return nil, exit.Usage.Errorf("no group %q is on record, nor any other; check --namespace, or write asg/NAME or nodepool/NAME", name)
		default:
			return nil, exit.Usage.Errorf("no group %q is on record; there are %s", name, titles(known))
		}
	}
	return lo.Uniq(groups), nil
}

// NamedOrAll returns the groups that were named, or all if none was.
func NamedOrAll(names []string, groups []status.Group) ([]status.Group, error) {
	chosen, err := Groups(names, groups)
	return lo.Filter(groups, func(g status.Group, _ int) bool { return len(chosen) == 0 || slices.Contains(chosen, g.ID) }), err
}

// IDs names each group once.
func IDs(groups []status.Group) []cloud.GroupID {
	return lo.Uniq(lo.Map(groups, func(g status.Group, _ int) cloud.GroupID { return g.ID }))
}

// ByID is zero for a group that is not among them.
func ByID(groups []status.Group, id cloud.GroupID) status.Group {
	found, _ := lo.Find(groups, func(g status.Group) bool { return g.ID == id })
	return found
}

func titles(groups []status.Group) string {
	return strings.Join(lo.Map(IDs(groups), func(id cloud.GroupID, _ int) string { return ByID(groups, id).Title() }), ", ")
}

// Join writes groups as a list.
func Join(groups []cloud.GroupID, separator string) string {
	return strings.Join(lo.Map(groups, func(id cloud.GroupID, _ int) string { return string(id) }), separator)
}

// IDsRead is IDs for what a provider has read.
func IDsRead(groups []cloud.Group) []cloud.GroupID {
	return lo.Map(groups, func(g cloud.Group, _ int) cloud.GroupID { return g.ID })
}

// AmongSelected looks for names among the selected groups. Any other is an ID, or else that of an Auto Scaling group.
func AmongSelected(names []string, selected []cloud.Group) (ids []cloud.GroupID, err error) {
	known := lo.Map(selected, func(g cloud.Group, _ int) status.Group { return status.Group{ID: g.ID, Aliases: g.Aliases} })
	for _, name := range namesAmong(names, known) {
		switch matches := Match(name, known); {
		case len(matches) > 1:
			return nil, exit.Usage.Errorf("%q could be %s", name, Join(matches, " or "))
		case len(matches) == 1:
			ids = append(ids, matches[0])
		case IsID(name):
			ids = append(ids, cloud.GroupID(name))
		default:
			ids = append(ids, cloud.ASG.Group(name))
		}
	}
	return lo.Uniq(ids), nil
}
