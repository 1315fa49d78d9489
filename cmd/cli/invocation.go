package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/show"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

// invocation is one command line, from which a command opens what it needs.
type invocation struct {
	Process
	cluster clusterFlags
	format  *choice
	// parsed is set once cobra has accepted the command line.
	parsed bool
}

// clusterFlags say where the cluster is.
type clusterFlags struct{ kubeconfig, context string }

// open reads the settings and sets up the log. It returns a context that carries the logger to client-go.
func (inv *invocation) open(ctx context.Context, logFormat settings.LogFormat) (context.Context, *session, error) {
	s := &session{Process: inv.Process, cluster: inv.cluster}
	ctx, err := s.configure(ctx, logFormat)
	return ctx, s, err
}

// openCluster is for a command that needs Kubernetes and nothing else.
func (inv *invocation) openCluster(ctx context.Context) (context.Context, *session, error) {
	ctx, s, err := inv.open(ctx, settings.Console)
	if err != nil {
		return ctx, nil, err
	}
	if !s.settings.Kubernetes {
		return ctx, nil, exit.Usage.Errorf("this command needs a cluster, and ROLLER_KUBERNETES is false")
	}
	return ctx, s, s.connect()
}

// openSelection is for a command that reads the groups itself, with the service's settings under its own.
func (inv *invocation) openSelection(ctx context.Context, flags selectionFlags) (context.Context, *selection, error) {
	ctx, s, err := inv.openLocally(ctx, flags)
	if err != nil {
		return ctx, nil, err
	}
	return ctx, s, s.joinService(ctx)
}

// openLocally is the part of that which needs no cluster.
func (inv *invocation) openLocally(ctx context.Context, flags selectionFlags) (context.Context, *selection, error) {
	ctx, s, err := inv.open(ctx, settings.Console)
	if err == nil && flags.writer != "" && s.settings.DryRun {
		err = exit.Usage.Errorf("%s writes, and ROLLER_DRY_RUN is set", flags.writer)
	}
	return ctx, &selection{session: s, flags: flags}, err
}

func (inv *invocation) printer() show.Printer {
	return show.Printer{Out: inv.Stdout, JSON: inv.format.is("json"), Colours: inv.Env["NO_COLOR"] == ""}
}

// startProgress has to come before the log is set up.
func (inv *invocation) startProgress() (p *show.Progress) {
	p, inv.Stderr = show.NewProgress(inv.printer(), inv.Stderr, inv.Env["TERM"] != "dumb")
	return p
}

func (inv *invocation) completeGroups(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), watchEvery)
	defer cancel()
	ctx, s, err := inv.openCluster(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	published, err := s.records().Published(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return lo.Map(published, func(g status.Group, _ int) cobra.Completion {
		return cobra.CompletionWithDesc(text.Plain(string(g.ID)), text.Plain(strings.Join(append(slices.Clone(g.Aliases), string(g.State)), ", ")))
	}), cobra.ShellCompDirectiveNoFileComp
}
