package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/internal/window"
)

const (
	overridePrefix = "zoneroller/"
	managedTag     = overridePrefix + "managed"
	windowsTag     = overridePrefix + "windows"
	// LineageKey is the tag, after "zoneroller/", that successive groups of one purpose share.
	LineageKey = "lineage"
)

// Policy is the part of the settings that one group may override.
type Policy struct {
	Surge           Surge
	Priority        int
	Windows         window.Set
	DeleteLocalData bool
	LaunchInstances bool
	// ReplaceWith names the group that takes this one's pods, as its owner wrote it: a name, or an ID such as asg/green.
	ReplaceWith string
}

// Override describes one tag of an Auto Scaling group, or annotation of a NodePool.
type Override struct {
	Key string
	// Help has code in single quotes, as that of a Variable has.
	Help string

	set func(p *Policy, value string) error
}

// Overrides lists every key that For knows.
func Overrides() []Override {
	return []Override{
		{overridePrefix + "max-surge", "Replaces 'ROLLER_MAX_SURGE'. '0' is for a group that cannot grow.",
			func(p *Policy, value string) error { return p.Surge.UnmarshalText([]byte(value)) }},
		{overridePrefix + "priority", "A whole number, '0' by default. A group finishes before those with a lower one start.",
			func(p *Policy, value string) (err error) { p.Priority, err = parseInt(value); return err }},
		{windowsTag, "Replaces 'ROLLER_WINDOWS'. 'always' lifts them.",
			func(p *Policy, value string) error { return p.Windows.UnmarshalText([]byte(value)) }},
		{overridePrefix + "delete-local-data", "Replaces 'ROLLER_DELETE_LOCAL_DATA'.",
			func(p *Policy, value string) (err error) { p.DeleteLocalData, err = parseBool(value); return err }},
		{overridePrefix + "launch-instances", "Replaces 'ROLLER_LAUNCH_INSTANCES'.",
			func(p *Policy, value string) (err error) { p.LaunchInstances, err = parseBool(value); return err }},
		{overridePrefix + "replace-with", "Names the group that takes over this group's pods.",
			func(p *Policy, value string) error { p.ReplaceWith = value; return nil }},
		{overridePrefix + LineageKey, "Groups with the same value succeed each other: 'zoneroller handover' moves the older ones' pods to a newer.",
			func(*Policy, string) error { return nil }},
		{managedTag, "Changes nothing in the roller. The IAM policy allows writes only to groups where it is 'true'.",
			func(*Policy, string) error { return nil }},
	}
}

// For applies a group's overrides, whose keys come without "zoneroller/". An empty value overrides nothing,
// but is bad for windows, as it is in the environment.
// The error is one line that names every bad key. The policy then has the good ones applied, so
// that a step in flight can still end. One of the group's other keys is bad if it is nearly an override's.
func (s Settings) For(overrides map[string]string, otherKeys ...string) (Policy, error) {
	policy := Policy{Surge: s.MaxSurge, Windows: s.Windows, DeleteLocalData: s.DeleteLocalData, LaunchInstances: s.LaunchInstances}
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if err := policy.override(overridePrefix+key, strings.TrimSpace(overrides[key])); err != nil {
			problems = append(problems, err.Error())
		}
	}
	for _, key := range otherKeys {
		if meant := overrideMeantBy(key); meant != "" {
			problems = append(problems, fmt.Sprintf("%q is not an override, but is very like %s", key, meant))
		}
	}
	if len(problems) > 0 {
		return policy, errors.New(strings.Join(problems, "; "))
	}
	return policy, nil
}

func (p *Policy) override(key, value string) error {
	known := lo.KeyBy(Overrides(), func(o Override) string { return o.Key })
	override, ok := known[key]
	if !ok {
		return fmt.Errorf("%q is not an override (the nearest is %s)", key, nearest(key, slices.Sorted(maps.Keys(known))))
	}
	if value == "" {
		if key == windowsTag {
			return fmt.Errorf("%s is empty, as from a variable that is not set; write windows, or always", key)
		}
		return nil
	}
	changed := *p
	if err := override.set(&changed, value); err != nil {
		return fmt.Errorf("%s=%q: %w", key, value, err)
	}
	*p = changed
	return nil
}
