package cli

import (
	"slices"
	"strings"
	"testing"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

func TestResolveGroups(t *testing.T) {
	known := []status.Group{{ID: "asg/general"}, {ID: "nodepool/general"}, {ID: "asg/team/db"}, {ID: "nodepool/batch", Aliases: []string{"jobs"}}}
	got, err := resolveGroups([]string{"batch, team/db,", "nodepool/general\r", "jobs"}, known)
	if want := []cloud.GroupID{"nodepool/batch", "asg/team/db", "nodepool/general"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for name, want := range map[string]string{"general": "asg/general or nodepool/general", "asg/batch": "nodepool/batch"} {
		if got, err := resolveGroups([]string{"batch", name}, known); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v and %v, want an error with %q", name, got, err, want)
		}
	}
}

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	const message = "denied\x1b[2J\r\nall\tis\u009bwell"
	var p page
	p.reason(red, "blocked", reason.EvictionRefused.Because("%s", message))
	p.table("NODE,WHY", [][]string{{"n", message}})
	want := "  blocked: denied [2J  all is well\n\n  NODE  WHY\n  n     denied [2J  all is well\n"
	if p.String() != want {
		t.Errorf("got %q, want %q", p.String(), want)
	}
}

func TestANameMayHoldAComma(t *testing.T) {
	known := []status.Group{{ID: "asg/a"}, {ID: "asg/b"}, {ID: "asg/web, spot"}}
	got, err := resolveGroups([]string{"web, spot", "a,b", "asg/web, spot"}, known)
	if want := []cloud.GroupID{"asg/web, spot", "asg/a", "asg/b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
