package lineage

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/internal/orders"
)

func group(name, lineage, cluster string, day int) cloud.Group {
	return cloud.Group{
		ID: cloud.ASG.Group("eks-" + name), Aliases: []string{name}, Created: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC),
		Overrides: map[string]string{"lineage": lineage}, OtherKeys: []string{"kubernetes.io/cluster/" + cluster},
	}
}

var tagged = []cloud.Group{
	group("first", "general", "prod", 1), group("second", " general", "prod", 2), group("third", "general", "prod", 3), group("fourth", "general", "prod", 4),
	group("staging", "general", "staging", 1), group("gpu", "gpu", "prod", 1), group("twin", "gpu", "prod", 1), group("blank", "", "prod", 1),
}

func TestOnlyOlderGroupsOfTheSameLineageAndClusterAreSources(t *testing.T) {
	for _, name := range []string{"third", "eks-third", "asg/eks-third\r"} {
		h, err := Find(name, tagged)
		if want := []cloud.GroupID{"asg/eks-first", "asg/eks-second"}; err != nil || !slices.Equal(h.Sources(), want) || len(h.Newer) != 1 {
			t.Errorf("%q: got %v and %v", name, h.Sources(), err)
		}
	}
	for name, want := range map[string]string{"blank": "has the tag", "fifth": "has the tag", "first,third": "one group", "twin": "same instant"} {
		if _, err := Find(name, tagged); exit.CodeOf(err) != exit.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

// The exit code of 0 would have that group deleted with its pods.
func TestAnOlderGroupThatIsNearlyOfTheLineageIsRefused(t *testing.T) {
	byKey := func(key string) func(*cloud.Group) {
		return func(g *cloud.Group) { g.Overrides, g.OtherKeys = nil, append(g.OtherKeys, key) }
	}
	for _, c := range []struct {
		rule string
		edit func(*cloud.Group)
		want string
	}{
		{"the case of the value", func(*cloud.Group) {}, `zoneroller/lineage="General"`},
		{"the case of the key", byKey("Zoneroller/lineage"), `"Zoneroller/lineage"`},
		{"a slip in the key", func(g *cloud.Group) { g.Overrides = map[string]string{"linage": "general"} }, `"zoneroller/linage"`},
		{"but not with another value", func(g *cloud.Group) { g.Overrides = map[string]string{"linage": "gpu"} }, ""},
		{"nor another's tag", byKey("lineage"), ""},
		{"nor in another cluster", func(g *cloud.Group) { g.EKSCluster = "staging" }, ""},
		{"nor a newer group", func(g *cloud.Group) { g.Created = g.Created.AddDate(1, 0, 0) }, ""},
	} {
		blue := group("blue", "General", "prod", 1)
		c.edit(&blue)
		_, err := Find("green", []cloud.Group{blue, group("green", "general", "prod", 2)})
		if (err != nil) != (c.want != "") || err != nil && (exit.CodeOf(err) != exit.Usage || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", c.rule, err, c.want)
		}
	}
}

func TestARevertRedirectsTheMovesAndForgetsDeletedGroups(t *testing.T) {
	o := orders.Orders{Groups: map[cloud.GroupID]orders.Order{
		"asg/deleted":   {Handover: true, ReplaceWith: "asg/eks-first"},
		"asg/eks-first": {Handover: true, ReplaceWith: "asg/eks-second"},
		"asg/other":     {Handover: true, ReplaceWith: "asg/eks-gpu"},
	}}
	h := lo.Must(Find("third", tagged))
	if h.Begun(o) {
		t.Error("it has begun without its orders")
	}
	h.Order(&o)
	if got := lo.Keys(o.Groups); !h.Begun(o) || !lo.ElementsMatch(got, []cloud.GroupID{"asg/eks-first", "asg/eks-second", "asg/other"}) {
		t.Errorf("got %v", o.Groups)
	}
}
