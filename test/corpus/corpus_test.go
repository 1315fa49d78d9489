package corpus

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/cmd/cli"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

var update = flag.Bool("update", false, "rewrite the table in "+page)

const (
	page   = "README.md"
	header = "| Add-on | Pod | Owner and budget | In a roll | `emptyDir` volumes given up |\n|---|---|---|---|---|\n"
)

func TestCorpusRollsOnDefaultSettings(t *testing.T) {
	var table string
	outcome := world.Virtual(t, cli.Main, func(w *world.World) { table = roll(w) })
	if outcome.Check(t); t.Failed() {
		return
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	documented := regexp.MustCompile(regexp.QuoteMeta(header) + `(\|.*\n)*`)
	if *update {
		err = os.WriteFile(page, documented.ReplaceAllLiteral(text, []byte(table)), 0o600)
	} else if string(documented.Find(text)) != table {
		t.Errorf("%s is out of date; run go test ./test/corpus -update. It should say:\n%s", page, table)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// roll returns the table of what happened.
func roll(w *world.World) string {
	// Only what ties the roller to the test world is kept, and not its short timeouts.
	maps.DeleteFunc(w.Env, func(key, _ string) bool {
		return strings.HasSuffix(key, "_TIMEOUT") || key == "ROLLER_INTERVAL" || key == "ROLLER_DEREGISTER_DELAY"
	})
	w.Limits.Wait, w.Limits.Silence = 2*time.Hour, 15*time.Minute
	general, seen := w.Group("general", slices.Concat(zones, zones)...), map[string]*sighting{}
	for _, s := range lo.FlatMap(addOns, func(a addOn, _ int) []shape { return a.shapes }) {
		group := "general"
		if s.holdsData {
			group = w.Group(s.name, world.A).Name
		}
		s.owner.install(w, s.name, append([]world.Option{world.CPU("50m"), world.On(group)}, s.options...))
		seen[s.name] = &sighting{}
	}
	w.Begin()
	w.Control(func(*alarm.Clock) { observe(w, seen) })
	w.Await("every node without data is replaced", func() bool { return len(general.Outdated()) == 0 && w.Healthy() })
	w.Holds(time.Minute)

	table, blocks := header, blocks(w)
	for _, a := range addOns {
		for i, s := range a.shapes {
			name, fate, lost := a.name, seen[s.name].fate(w.MovesOf(s.name)), seen[s.name].emptyDirs()
			if i > 0 {
				name = ""
			}
			if s.holdsData {
				why := blocks["asg/"+s.name]
				w.Expect(w.MovesOf(s.name) == 0 && strings.Contains(why.Message, s.name) && why.Remedy != "", "%s blocks its node: %+v", s.name, why)
				fate, lost = "**Blocks its node** as `"+why.Code+"`", ""
			}
			table += fmt.Sprintf("| %s | `%s` | %s | %s | %s |\n", name, s.name, s.owner.text, fate, lost)
		}
	}
	return table
}

// sighting is what has been seen of a shape's pods since the roll began.
type sighting struct {
	example                  *core.Pod
	down, finished, released bool
}

func observe(w *world.World, seen map[string]*sighting) {
	byApp := lo.GroupBy(kube.Pods.List(w), func(p *core.Pod) string { return p.Labels["app"] })
	for app, s := range seen {
		s.example = lo.FirstOr(byApp[app], s.example)
		s.down = s.down || !slices.ContainsFunc(byApp[app], kube.Ready)
		s.released = s.released || slices.ContainsFunc(byApp[app], func(p *core.Pod) bool { return p.Annotations["zoneroller/released"] != "" })
		s.finished = s.finished || slices.ContainsFunc(byApp[app], kube.Finished)
	}
}

func (s *sighting) fate(evictions int) string {
	switch {
	case evictions > 0 && kube.Owner(s.example).Kind == "InstanceManager":
		return "Evicted last"
	case evictions > 0 && s.down:
		return "Moves, and is down meanwhile"
	case evictions > 0 && s.released:
		return "Its successor starts first"
	case evictions > 0:
		return "Moves"
	case s.finished:
		return "Left to finish"
	case kube.Owner(s.example).Kind == "DaemonSet":
		return "Ends with its node"
	}
	return "Removed by its operator"
}

func (s *sighting) emptyDirs() string {
	return strings.Join(lo.Uniq(lo.FilterMap(s.example.Spec.Volumes, func(v core.Volume, _ int) (string, bool) {
		return "`" + v.Name + "`", v.EmptyDir != nil
	})), ", ")
}

type printedReason struct{ Code, Message, Remedy string }

// blocks returns the reason that status gives for the first node of each group.
func blocks(w *world.World) map[string]printedReason {
	var status struct {
		Groups []struct {
			Group string
			Nodes []struct{ Reason printedReason }
		}
	}
	err := json.Unmarshal([]byte(w.Command("status", "-o", "json").Stdout), &status)
	w.Expect(err == nil, "status prints JSON: %v", err)
	found := map[string]printedReason{}
	for _, g := range status.Groups {
		found[g.Group] = lo.FirstOrEmpty(g.Nodes).Reason
	}
	return found
}
