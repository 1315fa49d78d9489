package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"zoneroller/cloud"
	"zoneroller/cmd/lookup"
)

// refuseBlanks catches an unset variable in a script. To leave out what it stood for would mean every group, or another cluster.
func refuseBlanks(cmd *cobra.Command, args []string) (err error) {
	blank := func(value string) bool { return strings.TrimSpace(value) == "" }
	if slices.ContainsFunc(args, blank) || len(args) > 0 && len(lookup.Split(args)) == 0 {
		return errors.New("an argument is empty, as from a variable that is not set; name a group or a node, or give --all where a command has it")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if slices.ContainsFunc(values, func(value string) bool { return len(lookup.Split([]string{value})) == 0 }) {
			err = fmt.Errorf("--%s is empty, as from a variable that is not set", flag.Name)
		}
	})
	return err
}

// envFlag is a flag that stands for a setting, so that both are checked by the same rules.
type envFlag struct {
	env  map[string]string
	name string
	// list makes a repeat of the flag add to it.
	list, set bool
	// kind, unless empty, may stand before each name, as it does in the output of commands.
	kind cloud.Kind
}

func (inv *invocation) envFlag(name string) *envFlag { return &envFlag{env: inv.Env, name: name} }

func (inv *invocation) listFlag(name string) *envFlag {
	return &envFlag{env: inv.Env, name: name, list: true}
}

func (inv *invocation) groupsFlag(name string, kind cloud.Kind) *envFlag {
	return &envFlag{env: inv.Env, name: name, list: true, kind: kind}
}

func (f *envFlag) String() string { return lo.Ternary(f.set, f.env[f.name], "") }

func (f *envFlag) Type() string { return "string" }

func (f *envFlag) Set(value string) error {
	if f.list && len(lookup.Split([]string{value})) == 0 {
		return errors.New("expected at least one name") // or the service's groups would stand in for it
	}
	if f.kind != "" {
		names := lo.Map(lookup.Split([]string{value}), func(name string, _ int) string { return strings.TrimPrefix(name, string(f.kind)+"/") })
		value = strings.Join(names, ",")
	}
	if f.list && f.set {
		value = f.env[f.name] + "," + value
	}
	f.env[f.name], f.set = value, true
	return nil
}
