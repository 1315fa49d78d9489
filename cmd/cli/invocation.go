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

// connectCluster prepares a command that needs Kubernetes and nothing else.
func (a *app) connectCluster(ctx context.Context) (context.Context, error) {
	ctx, err := a.configure(ctx, settings.Console)
	if err != nil {
		return ctx, err
	}
	if !a.settings.Kubernetes {
		return ctx, exit.Usage.Errorf("this command needs a cluster, and ROLLER_KUBERNETES is false")
	}
	return ctx, a.connect()
}

func (a *app) printer() show.Printer {
	return show.Printer{Out: a.Stdout, JSON: a.format.is("json"), Colours: a.Env["NO_COLOR"] == ""}
}

// startProgress has to come before the log is set up.
func (a *app) startProgress() (p *show.Progress) {
	p, a.Stderr = show.NewProgress(a.printer(), a.Stderr, a.Env["TERM"] != "dumb")
	return p
}

func (a *app) completeGroups(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), watchEvery)
	defer cancel()
	ctx, err := a.connectCluster(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	published, err := a.records().Published(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return lo.Map(published, func(g status.Group, _ int) cobra.Completion {
		return cobra.CompletionWithDesc(text.Plain(string(g.ID)), text.Plain(strings.Join(append(slices.Clone(g.Aliases), string(g.State)), ", ")))
	}), cobra.ShellCompDirectiveNoFileComp
}
