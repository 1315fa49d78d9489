package guards_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/orders"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn/turntest"
)

func marksFor(held *guards.State, p *turntest.Pass) []marks.Change {
	all := guards.Marks(p.Turns, map[*fleet.Group]*guards.State{p.General: held})
	return append(all[p.General], all[nil]...)
}

// marked lists the nodes that end with a mark, by name.
func marked(changes []marks.Change) string {
	words := lo.FilterMap(changes, func(c marks.Change, _ int) (string, bool) {
		return strings.TrimPrefix(c.String(), "mark "), !strings.HasSuffix(c.String(), "[]")
	})
	slices.Sort(words)
	return strings.Join(words, ", ")
}

func TestTheMarksOfARoll(t *testing.T) {
	draining := func(s *scene) { s.Step("n1", fleet.Draining) }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"there are none before a step begins", func(*scene) {}, ""},
		{"the autoscaler keeps off all nodes, and pods off the outdated ones", func(s *scene) { s.Step("n1", fleet.Launching) },
			"current [keep], n1 [avoid keep], n2 [avoid keep]"},
		{"a drain cordons its node, and takes it out of the load balancers", draining, "current [keep], n1 [avoid cordon exclude keep], n2 [avoid keep]"},
		{"unless a pod is reached only through it", func(s *scene) { draining(s); s.Pod("web-1", "n1"); s.LocalService("web") },
			"current [keep], n1 [avoid cordon keep], n2 [avoid keep]"},
		{"in a pause only the nodes of its steps are marked", func(s *scene) { draining(s); s.Mode(orders.Pause) }, "n1 [cordon exclude keep]"},
		{"a wait for a job lets the autoscaler have the others", func(s *scene) { s.Step("n1", fleet.Draining, turntest.ForAJob) },
			"n1 [avoid cordon exclude keep], n2 [avoid]"},
		{"they stay while a roll without surge waits for its refill", func(s *scene) { s.Refill("n0", "a") }, "current [keep], n1 [avoid keep], n2 [avoid keep]"},
		{"pods keep off a spare", func(s *scene) { s.Borrow(s.Current("spare", "a"), "") }, "spare [avoid keep]"},
		{"a new node is kept before any reading lists it", func(s *scene) {
			s.Node("newborn", "a")
			s.Book(&supply.Extra{Stage: supply.Booting, Instance: "newborn", For: "n1", Zone: "a"})
		}, "newborn [keep]"},
		{"a drain may steer its pod away from any node", func(s *scene) {
			s.Node("outside", "a")
			s.Mode(orders.Pause)
			s.Step("n1", fleet.Draining, func(w *fleet.Work) { w.Drain.Steer = &eviction.Steer{AwayFrom: []types.NodeName{"outside"}} })
		}, "n1 [cordon exclude keep], outside [steer]"},
		{"hurt pods on their way back are kept off the other bad nodes", func(s *scene) {
			s.Current("bad", "a")
			s.Harm(s.Pod("web-1", "bad"))
			s.Step("bad", fleet.Draining, turntest.TakingBack("web-1"))
		}, "bad [avoid cordon exclude keep], current [avoid steer]"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(func(s *scene) {
				s.Outdated("n1", "a")
				s.Outdated("n2", "b")
				s.Current("current", "c")
			}, c.given)
			turntest.Equal(t, "the marks", marked(marksFor(&guards.State{}, p)), c.want)
		})
	}
}

func TestWhichCordonsAreLiftedAfterARoll(t *testing.T) {
	cordon := func(s *scene, owner string) {
		node := s.NodeNamed("n1")
		*node = *marks.Reader{}.Set(node, owner, marks.Wanted{Group: s.ID, Cordon: true})
	}
	for _, c := range []struct {
		rule   string
		given  func(*scene)
		lifted bool
	}{
		{"the roller's own", func(s *scene) { cordon(s, "kube-system") }, true},
		{"not an operator's", func(s *scene) { s.NodeNamed("n1").Spec.Unschedulable = true }, false},
		{"not another installation's", func(s *scene) { cordon(s, "elsewhere") }, false},
		{"not that of a node which is shutting down", func(s *scene) {
			cordon(s, "kube-system")
			s.Retired = map[cloud.InstanceID]time.Time{"n1": s.Now}
			s.Stock(func(stock *supply.Stock) { stock.Retired = []supply.Retired{{Instance: "n1", Node: "n1", At: s.Now}} })
		}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			changes := marksFor(nil, turntest.Play(func(s *scene) { s.Current("n1", "a") }, c.given))
			turntest.Equal(t, "lifted", lo.SomeBy(changes, func(c marks.Change) bool { return !c.To.Spec.Unschedulable }), c.lifted)
		})
	}
}

func TestAPassMarksTwoHundredNodesAndThoseOfItsStepsFirst(t *testing.T) {
	changes := marksFor(&guards.State{}, turntest.Play(func(s *scene) {
		for i := range 201 {
			s.Current(fmt.Sprint("n", i), "a")
		}
		rolling(s)
	}))
	turntest.Equal(t, "changes", len(changes), 200)
	turntest.Equal(t, "the first", changes[0].To.Name, "old")
}
