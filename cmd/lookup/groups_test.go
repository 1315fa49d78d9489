package lookup

import (
	"slices"
	"strings"
	"testing"

	"zoneroller/cloud"
	"zoneroller/internal/status"
)

func TestResolveGroups(t *testing.T) {
	known := []status.Group{{ID: "asg/general"}, {ID: "nodepool/general"}, {ID: "asg/team/db"}, {ID: "nodepool/batch", Aliases: []string{"jobs"}}}
	got, err := Groups([]string{"batch, team/db,", "nodepool/general\r", "jobs"}, known)
	if want := []cloud.GroupID{"nodepool/batch", "asg/team/db", "nodepool/general"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for name, want := range map[string]string{"general": "asg/general or nodepool/general", "asg/batch": "nodepool/batch"} {
		if got, err := Groups([]string{"batch", name}, known); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v and %v, want an error with %q", name, got, err, want)
		}
	}
}

func TestANameMayHoldAComma(t *testing.T) {
	known := []status.Group{{ID: "asg/a"}, {ID: "asg/b"}, {ID: "asg/web, spot"}}
	got, err := Groups([]string{"web, spot", "a,b", "asg/web, spot"}, known)
	if want := []cloud.GroupID{"asg/web, spot", "asg/a", "asg/b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
