// Package cli holds the commands, and wires the service together.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
)

// Main runs a command until it ends or ctx does, and returns the exit code.
func Main(ctx context.Context, p Process) int {
	a := &app{Process: p}
	if a.Env = maps.Clone(p.Env); a.Env == nil {
		a.Env = map[string]string{}
	}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, p.Args...)) // cobra reads os.Args for nil
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(p.Stderr, "zoneroller:", show.PlainLines(err.Error()))
	code := exit.Failed
	switch {
	case errors.Is(err, orders.ErrUnreadable):
		code = exit.Blocked
	case !a.parsed:
		code = exit.Usage
	}
	return int(cmp.Or(exit.CodeOf(err), code))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "zoneroller",
		Short: "Replace outdated nodes without stranding a pod",
		Long: `zoneroller replaces the outdated nodes of EC2 Auto Scaling groups and Karpenter NodePools,
each by a node in the zone of its pods' volumes.

With no command it runs the service, which ROLLER_* environment variables configure.
` + exit.Help,
		Example: `  zoneroller plan general
  zoneroller roll general
  ROLLER_ASG=general zoneroller
  zoneroller status --watch`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			a.parsed = true
			if output := cmd.Flags().Lookup("output"); output != nil {
				a.format = output.Value.(*choice)
			}
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context()) },
	}
	if strings.HasPrefix(a.Program, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl zoneroller"}
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "the kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or in-cluster)")
	flags.StringVar(&a.kubeContext, "context", "", "the kubeconfig context")
	flags.VarP(a.envFlag("ROLLER_NAMESPACE"), "namespace", "n", "where the roller runs (default: $ROLLER_NAMESPACE, or kube-system)")

	for _, cmd := range []*cobra.Command{
		a.planCommand(), a.rollCommand(), a.waitCommand(), a.statusCommand(), a.historyCommand(),
		a.pauseCommand(), a.resumeCommand(), a.abortCommand(),
		a.approveCommand(), a.replaceCommand(), a.removeCommand(), a.cleanupCommand(), a.doctorCommand(), a.versionCommand(),
	} {
		if cmd.Flags().Lookup("output") == nil {
			choose("text", "json").addTo(cmd, "output", "o", "print")
		}
		if !strings.Contains(cmd.Long, exit.Help) {
			cmd.Long += "\n" + exit.Help
		}
		if cmd.Args == nil {
			cmd.Args = cobra.ArbitraryArgs
		}
		cmd.Args = cobra.MatchAll(cmd.Args, refuseBlanks)
		root.AddCommand(cmd)
	}
	return root
}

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

func (a *app) envFlag(name string) *envFlag  { return &envFlag{env: a.Env, name: name} }
func (a *app) listFlag(name string) *envFlag { return &envFlag{env: a.Env, name: name, list: true} }

func (a *app) groupsFlag(name string, kind cloud.Kind) *envFlag {
	return &envFlag{env: a.Env, name: name, list: true, kind: kind}
}

func (f *envFlag) String() string { return lo.Ternary(f.set, f.env[f.name], "") }
func (f *envFlag) Type() string   { return "string" }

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
