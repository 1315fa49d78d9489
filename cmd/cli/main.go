// Package cli holds the commands, and wires the service together.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"zoneroller/cmd/exit"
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
