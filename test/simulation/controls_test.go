package simulation

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// controls are the settings that say when a roll may run.
type controls struct {
	gate *gate
	// windowShut is when a minute without a window begins, or zero.
	windowShut  time.Time
	maxDraining int
	soak        time.Duration
	manual      bool
}

// orders are what an operator has told one group, and what has come of it.
type orders struct {
	// order is "pause" or "abort", and has stood since ordered.
	order             string
	ordered           time.Time
	approved, aborted bool
	retargeted        bool
}

type gate struct {
	shut  atomic.Bool
	since time.Time
}

func (g *gate) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: lo.Ternary(g.shut.Load(), http.StatusServiceUnavailable, http.StatusOK), Body: http.NoBody}, nil
}

func (r *roll) setControls() {
	if r.chance(15) {
		r.gate = &gate{}
		r.Web, r.Env["ROLLER_GATE_URL"] = r.gate, "http://gate.invalid/healthy"
	}
	if r.chance(10) {
		r.Sleep(r.seconds(30, 60))
		r.windowShut = time.Now().Truncate(time.Minute).Add(time.Minute).UTC()
		r.Env["ROLLER_WINDOWS"] = r.windowShut.Add(time.Minute).Format("15:04") + "-" + r.windowShut.Format("15:04")
	}
	if r.chance(20) {
		r.maxDraining = r.between(1, 2)
		r.Env["ROLLER_MAX_DRAINING"] = fmt.Sprint(r.maxDraining)
	}
	r.soak = oneOf(r.dice, 0, 10*time.Second, readyTimeout/3, readyTimeout/3)
	r.Env["ROLLER_SOAK"] = r.soak.String()
	if r.manual = r.chance(10); r.manual {
		r.Env["ROLLER_APPROVAL"] = "manual"
	}
	if g := oneOf(r.dice, r.groups...); len(r.groups) > 1 && r.chance(25) {
		g.priority, g.Tags["zoneroller/priority"] = 1, "1"
		r.Note("%s has priority", g.Name)
	}
}

func (r *roll) closeGate(*group) bool {
	if r.gate == nil || r.gate.shut.Swap(true) {
		return false
	}
	r.Note("the gate closes")
	r.gate.since = time.Now()
	r.After(r.seconds(5, 40), r.openGate)
	return true
}

func (r *roll) openGate() {
	if r.gate != nil && r.gate.shut.Swap(false) {
		r.Note("the gate opens")
	}
}

// order reports whether the command got through, which it does not in an outage.
func (r *roll) order(g *group, verb string) bool {
	before := g.order
	g.order, g.aborted = "", g.aborted || verb == "abort"
	r.resumed = r.resumed || verb == "resume"
	if r.Command(verb, g.Name).Code != 0 {
		g.order = before
		return false
	}
	if verb != "resume" {
		g.order, g.ordered = verb, time.Now()
	}
	return true
}

// serveOperator now and then gives the order that a group waits for.
func (r *roll) serveOperator() {
	for _, g := range r.groups {
		if g.order != "" && r.chance(30) {
			r.order(g, "resume")
		}
		if r.manual && !g.approved && r.chance(70) {
			r.approve(g)
		}
	}
}

func (r *roll) approve(g *group) {
	before := g.approved
	g.approved = true // the roller may act before the command has returned
	g.approved = r.Command("approve", g.Name).Code == 0 || before
}

// watchControls judges the cordons and exclusions of, and evictions from, the original instances. Those are never spares,
// whose return no control holds up.
func (r *roll) watchControls() {
	seen := map[string]bool{}
	r.OnWrite(func(q world.Request) {
		node, patch, _ := strings.Cut(q.Object, " ")
		for done, mark := range map[string]string{"cordoned": `"unschedulable":true`, "excluded": core.LabelNodeExcludeBalancers + `":"true"`} {
			if i := r.AWS.Instance(node); i != nil && i.Founding && i.Outdated() && !seen[node+done] && strings.Contains(patch, mark) {
				seen[node+done] = true
				if why := r.forbidden(r.groupOf(i), node); why != "" {
					r.Fault("%s was %s although %s", node, done, why)
				}
			}
		}
	})
	r.OnEviction(func(p *core.Pod) {
		i := r.AWS.Instance(p.Spec.NodeName)
		if i == nil {
			return
		}
		g := r.groupOf(i)
		r.Expect(g.order != "pause" || !r.known(g.ordered), "no pod is evicted during a pause, as %s was", p.Name)
		r.Expect(r.maxDraining == 0 || len(r.draining()) <= r.maxDraining, "at most %d nodes drain at once, not %v", r.maxDraining, r.draining())
	})
	r.watchSoak()
	r.watchHalts()
}

// forbidden says what keeps a node from going now. The hard rules come first, since a deadline sets only the others aside.
func (r *roll) forbidden(g *group, node string) string {
	first, outranked := lo.Find(r.groups, func(other *group) bool {
		return other.priority > g.priority && !other.aborted && !other.retargeted && len(other.Outdated()) > 0
	})
	switch {
	case g.order != "" && r.known(g.ordered):
		return "an operator had ordered: " + g.order
	case r.manual && !g.approved:
		return "no revision was approved"
	case r.gate != nil && r.gate.shut.Load() && r.known(r.gate.since.Add(10*time.Second)): // an answer is good for that long
		return "the gate was closed"
	case r.Urgent(node):
		return ""
	case r.neverOpen, time.Now().Before(r.windowShut.Add(time.Minute)) && r.known(r.windowShut):
		return "no window was open"
	case outranked && r.known(time.Time{}):
		return first.Name + " had priority"
	}
	return ""
}

// known reports whether the roller's present actions must take account of what has held since a moment.
// After a hindrance it may still be carrying out what it decided before.
func (r *roll) known(since time.Time) bool {
	const backoff = 30 * time.Second
	return time.Since(since) > time.Second+r.WatchLag && time.Since(r.hinderedUntil) > backoff
}

// draining lists the live nodes on which an evicted pod is shutting down. One that outlasts its grace period is stuck,
// and holds up no other node.
func (r *roll) draining() []string {
	return lo.Uniq(lo.FilterMap(kube.Pods.List(r), func(p *core.Pod, _ int) (string, bool) {
		i, n := r.AWS.Instance(p.Spec.NodeName), kube.Nodes.Named(r, p.Spec.NodeName)
		stopping := p.DeletionTimestamp != nil && time.Now().Before(p.DeletionTimestamp.Time)
		return p.Spec.NodeName, stopping && kube.Workload(p) && i != nil && i.Alive() && n != nil && n.Spec.Unschedulable
	}))
}

func (r *roll) groupOf(i *account.Instance) *group {
	g, _ := lo.Find(r.groups, func(g *group) bool { return g.Group.Group == i.Group })
	return g
}
