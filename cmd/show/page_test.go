package show

import (
	"testing"

	"zoneroller/internal/reason"
)

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	const message = "denied\x1b[2J\r\nall\tis\u009bwell"
	var p Page
	p.Reason(Red, "blocked", reason.EvictionRefused.Because("%s", message))
	p.Table("NODE,WHY", [][]string{{"n", message}})
	want := "  blocked: denied [2J  all is well\n\n  NODE  WHY\n  n     denied [2J  all is well\n"
	if p.String() != want {
		t.Errorf("got %q, want %q", p.String(), want)
	}
}
