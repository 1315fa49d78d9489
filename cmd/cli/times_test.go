package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestSince(t *testing.T) {
	now := time.Date(2026, 2, 7, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"7d", " 168h\r", "2026-01-31", "2026-01-31 00:00", "2026-01-31 00:00:00", "2026-01-31T01:00:00+01:00"} {
		if from, err := parseSince(text, now); err != nil || !from.Equal(now.AddDate(0, 0, -7)) {
			t.Errorf("%q: got %v, %v", text, from, err)
		}
	}
	for _, text := range []string{"7", "-1h", "01/02/2026", "yesterday"} {
		if from, err := parseSince(text, now); err == nil {
			t.Errorf("%q: got %v", text, from)
		}
	}
}

func TestDeadline(t *testing.T) {
	now := time.Date(2026, 7, 10, 12, 0, 0, 0, time.UTC)
	for want, texts := range map[string][]string{
		"2026-07-10T18:00:00Z": {
			"6h", "in 6h", "+5h 60m", "6H", "18:00", " 6 PM\r", "today 18:00", "Today at 6pm", "20:00 Europe/Berlin", "2026-07-10 18:00",
			"2026-7-10, 18:00 UTC", "2026-07-10T18:00:00Z", "2026-07-10t18:00:00.250z", "2026-07-10T20:00:00+02:00", "2026-07-10 11:00 -0700",
		},
		"2026-07-11T06:00:00Z": {"06:00", "6:00", "6am", "tomorrow 06:00"},
		"2026-07-10T23:59:59Z": {"today", "2026-07-10"},
		"2026-07-11T21:59:59Z": {"tomorrow Europe/Berlin", "2026-07-11 +02:00"},
		"2026-07-12T12:00:00Z": {"2d"},
	} {
		for _, typed := range texts {
			if got, err := parseDeadline(typed, now); err != nil || got.Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v, want %s", typed, got, err, want)
			}
		}
	}
	for want, texts := range map[string][]string{
		"has passed": {"-1h", "0s", "today 11:00", "2026-07-09", "2025-07-10T18:00:00Z"},
		"expected":   {"6", "soon", "UTC", "25:00", "13pm", "07/10/2026", "2026-02-30", "18:00 EST", "18:00 Mars/Base", "2026-07-10 18"},
	} {
		for _, typed := range texts {
			if got, err := parseDeadline(typed, now); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, %v, want %q", typed, got, err, want)
			}
		}
	}
}

func TestTimeoutTakesDays(t *testing.T) {
	for _, command := range []func(*invocation) *cobra.Command{waitCommand, handoverCommand, rollCommand, cleanupCommand, doctorCommand} {
		cmd := command(&invocation{})
		if err := cmd.Flags().Set("timeout", "1d"); err != nil || cmd.Flag("timeout").Value.String() != "24h0m0s" {
			t.Errorf("%s: got %s, %v", cmd.Name(), cmd.Flag("timeout").Value, err)
		}
	}
}
