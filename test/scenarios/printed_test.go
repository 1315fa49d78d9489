package scenarios

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

// printedGroup is a group in the JSON of plan and status. It is spelled out here, and not
// imported, so that a change to that format fails a scenario.
type printedGroup struct {
	Group, Revision, State, Order string
	Reason                        printedReason
	Replaced, Outdated            int
	SecondsLeft                   *int
	Controls                      struct {
		Surge, Priority, MaxDraining int
		Windows, Soak                string
		Approval, Gated              bool
	}
	Zones []struct {
		Zone                                  string
		Current, Outdated, Blocked, Replacing int
	}
	Nodes []printedNode
}

type printedNode struct {
	Node, Zone, Why, State, LaunchZone string
	Reason                             printedReason
	Restarts                           []string
	Discarded                          []printedDiscard
	Findings                           []printedReason
}

type printedDiscard struct{ Namespace, Pod, Volume string }

type printedReason struct{ Code, Message, Remedy string }

func (g printedGroup) node(name string) printedNode {
	found, _ := lo.Find(g.Nodes, func(n printedNode) bool { return n.Node == name })
	return found
}

// printed runs plan or status, and returns what it says of an Auto Scaling group.
func printed(w *world.World, group string, args ...string) printedGroup {
	var result struct{ Groups []printedGroup }
	err := json.Unmarshal([]byte(succeeds(w, append(args, "-o", "json")...)), &result)
	found, ok := lo.Find(result.Groups, func(g printedGroup) bool { return g.Group == "asg/"+group })
	w.Expect(err == nil && ok, "%v prints %s as JSON: %v", args, group, err)
	return found
}

// succeeds runs a command, and returns its output.
func succeeds(w *world.World, args ...string) string {
	result := w.Command(args...)
	w.Expect(result.Code == 0, "%v exits with 0, not %d", args, result.Code)
	return result.Stdout
}

func expectWords(w *world.World, text string, words ...string) {
	for _, word := range words {
		w.Expect(strings.Contains(text, word), "%q is in:\n%s", word, text)
	}
}

// bothShow expects the words in the text of plan and in that of status, once the roller has had time to publish.
func bothShow(w *world.World, words ...string) {
	w.Sleep(w.AWhile())
	expectWords(w, succeeds(w, "plan"), words...)
	expectWords(w, succeeds(w, "status"), words...)
}

// bothHold expects plan and status to give one reason why a whole group does not roll.
func bothHold(w *world.World, group, code string, words ...string) {
	bothShow(w, words...)
	for _, command := range []string{"plan", "status"} {
		got := printed(w, group, command).Reason.Code
		w.Expect(got == code, "%s gives the reason %s for %s, not %q", command, code, group, got)
	}
}

// recordRequests collects all that the product asks from now on, whatever the answer.
func recordRequests(w *world.World) *[]world.Request {
	var requests []world.Request
	w.Intercept = func(r world.Request) world.Fate {
		requests = append(requests, r)
		return world.Delivered
	}
	return &requests
}

func expectNoRequest(w *world.World, requests *[]world.Request, what string, match func(world.Request) bool) {
	found := lo.Filter(*requests, func(r world.Request, _ int) bool { return match(r) })
	w.Expect(len(found) == 0, "no %s, but there were %d: %v", what, len(found), lo.Uniq(lo.Map(found, func(r world.Request, _ int) string { return r.Action })))
}

func isWrite(r world.Request) bool { return r.Write }

func linesOf(w *world.World, event string) []world.Line {
	return slices.DeleteFunc(slices.Clone(w.Log), func(line world.Line) bool { return line.Event != event })
}

// inThreeZones is a group with a node in each zone, and two stateless pods of its own on each node.
func inThreeZones(w *world.World, name string) *world.Group {
	g := w.Group(name, abc...)
	w.Deployment(name, 6, world.On(name))
	return g
}

func awaitEviction(w *world.World) {
	before := len(w.Moves)
	w.Await("a pod is evicted", func() bool { return len(w.Moves) > before })
}
