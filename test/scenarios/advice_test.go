package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// advised reports whether a line of the log has a reason, a remedy and all the words.
func advised(w *world.World, code string, words ...string) bool {
	return slices.ContainsFunc(w.Log, func(line world.Line) bool {
		return line.Reason == code && line.Remedy != "" &&
			lo.EveryBy(words, func(word string) bool { return strings.Contains(line.Text, word) })
	})
}

func awaitAdvice(w *world.World, code string, words ...string) {
	w.Await(fmt.Sprintf("the log gives the reason %s and a remedy, with %q", code, words), func() bool { return advised(w, code, words...) })
}

// expectNeverHalted outwaits the ready timeout first.
func expectNeverHalted(w *world.World) {
	w.Sleep(6 * w.AWhile())
	w.Expect(len(linesOf(w, "RollHalted")) == 0, "no revision halts")
}

// withDefaultTimeouts takes the compression out of the roller's own clock.
func readyCount(w *world.World, app string) int { return lo.CountBy(w.Pods(app), kube.Ready) }

func isEviction(r world.Request) bool { return r.Action == "POST pods/eviction" }

// avoided reports whether a node has a soft taint of the roller's.
func avoided(w *world.World, node string) bool {
	n := kube.Nodes.Named(w, node)
	return n != nil && slices.ContainsFunc(n.Spec.Taints, func(t core.Taint) bool {
		return strings.HasPrefix(t.Key, "zoneroller/") && t.Effect == core.TaintEffectPreferNoSchedule
	})
}
