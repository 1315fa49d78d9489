package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"zoneroller/cmd/show"
	"zoneroller/roller/journal"
)

// version is set by the linker.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}

func versionCommand(inv *invocation) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Long: "Prints the version, and the journal format that it writes.",
		Example: "  zoneroller version -o json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version       string `json:"version"`
				Go            string `json:"go"`
				JournalFormat int    `json:"journalFormat"`
			}{buildVersion(), runtime.Version(), journal.Version}
			return inv.printer().Print(v, func(p *show.Page) { p.Line("zoneroller %s (%s, journal format %d)", v.Version, v.Go, v.JournalFormat) })
		},
	}
}
