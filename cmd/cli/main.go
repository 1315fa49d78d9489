// Package cli holds the commands, and wires the service together.
//
// A command opens the least that it needs from its invocation: a session for the settings and clients, a selection
// to read groups as the service would, or a clerk to give an order.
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
	inv := &invocation{Process: p}
	if inv.Env = maps.Clone(p.Env); inv.Env == nil {
		inv.Env = map[string]string{}
	}
	root := rootCommand(inv)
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
	case !inv.parsed:
		code = exit.Usage
	}
	return int(cmp.Or(exit.CodeOf(err), code))
}

func rootCommand(inv *invocation) *cobra.Command {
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
			inv.parsed = true
			if output := cmd.Flags().Lookup("output"); output != nil {
				inv.format = output.Value.(*choice)
			}
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), inv) },
	}
	if strings.HasPrefix(inv.Program, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl zoneroller"}
	}
	flags := root.PersistentFlags()
	flags.StringVar(&inv.cluster.kubeconfig, "kubeconfig", "", "the kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or in-cluster)")
	flags.StringVar(&inv.cluster.context, "context", "", "the kubeconfig context")
	flags.VarP(inv.envFlag("ROLLER_NAMESPACE"), "namespace", "n", "where the roller runs (default: $ROLLER_NAMESPACE, or kube-system)")

	for _, cmd := range []*cobra.Command{
		planCommand(inv), rollCommand(inv), handoverCommand(inv), waitCommand(inv), statusCommand(inv), historyCommand(inv),
		pauseCommand(inv), resumeCommand(inv), abortCommand(inv),
		approveCommand(inv), replaceCommand(inv), removeCommand(inv), allowCommand(inv),
		cleanupCommand(inv), doctorCommand(inv), versionCommand(inv),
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
