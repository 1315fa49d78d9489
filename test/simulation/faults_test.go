package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// weather is the faults that are in force.
type weather struct {
	spells     []spell
	staleUntil time.Time
	// hinderedFrom and hinderedUntil span the last faults that kept the roller from acting.
	hinderedFrom, hinderedUntil time.Time
	cordoned                    []string
}

// spell is a time during which some requests go wrong.
type spell struct {
	until   time.Time
	percent int
	fate    world.Fate
	hits    func(world.Request) bool
}

// A fault reports whether it found something to act on.
type fault struct {
	name   string
	weight int
	inject func(*roll, *group) bool
}

var faults = []fault{
	{"kill", 5, func(r *roll, _ *group) bool {
		r.hinder(r.Timing.Restart)
		oneOf(r.dice, r.replicas...).Crash()
		return true
	}},
	{"kill-after-write", 5, (*roll).killAfterWrite},
	{"throttling", 4, func(r *roll, _ *group) bool {
		aws := r.chance(60)
		return r.cast(world.Throttled, 50, func(q world.Request) bool { return q.AWS == aws })
	}},
	{"lost-replies", 6, func(r *roll, _ *group) bool {
		return r.cast(world.ReplyLost, 40, func(q world.Request) bool { return q.Write })
	}},
	{"aws-outage", 2, func(r *roll, _ *group) bool {
		return r.cast(world.Unavailable, 100, func(q world.Request) bool { return q.AWS })
	}},
	{"api-outage", 2, func(r *roll, _ *group) bool {
		long := r.seconds(1, 12)
		r.hinder(long)
		r.APIOutage(long)
		return true
	}},
	{"stale-reads", 5, func(r *roll, _ *group) bool {
		r.staleUntil, r.AWS.Staleness = time.Now().Add(r.seconds(5, 30)), r.staleness
		r.Note("reads of AWS are stale for %s", time.Until(r.staleUntil))
		return true
	}},
	{"no-capacity", 3, (*roll).emptyZone},
	{"spot-loss", 4, (*roll).loseInstance},
	{"scale-up", 3, (*roll).scaleUp},
	{"scale-down", 3, (*roll).scaleDown},
	{"autoscaler", 3, (*roll).burst},
	{"terraform", 4, (*roll).reset},
	{"cordon", 3, (*roll).cordon},
	{"template-change", 2, (*roll).release},
	{"template-revert", 2, func(r *roll, g *group) bool {
		r.revert(g, r.between(1, len(g.Template.Versions)-1))
		return true
	}},
	{"pause", 1, func(r *roll, g *group) bool { return r.order(g, "pause") }},
	{"abort", 1, func(r *roll, g *group) bool { return r.order(g, "abort") }},
	{"closed-gate", 6, (*roll).closeGate},
}

var poolFaults = []fault{
	{"pool-no-capacity", 5, (*roll).emptyPoolZone},
	{"pool-cordon", 4, (*roll).cordonPool},
	{"pool-template-change", 4, (*roll).releasePool},
}

func (r *roll) faults() []fault {
	if r.pool != nil {
		return slices.Concat(faults, poolFaults)
	}
	return faults
}

// storm injects faults, most of them right after a write, where they do the most harm.
func (r *roll) storm(choices []fault) {
	r.Intercept = r.fate
	for range r.between(1, 8) {
		writes := r.Writes + r.between(1, 14)
		r.Until(r.seconds(1, 12), func() bool { return r.Writes >= writes })
		if r.chance(30) {
			r.Sleep(time.Duration(r.between(1, 3000)) * time.Millisecond)
		}
		r.serveOperator()
		f := weighted(r.dice, choices, func(f fault) int { return f.weight })
		if f.inject(r, oneOf(r.dice, r.groups...)) {
			r.tally.Faults[f.name]++
		}
	}
	r.Until(r.seconds(5, 20), func() bool { return false })
}

// calm ends every fault, and undoes what people did by hand.
func (r *roll) calm() {
	r.Note("the faults stop")
	r.spells, r.staleUntil, r.AWS.Staleness = nil, lo.Earliest(r.staleUntil, time.Now()), nil
	clear(r.AWS.NoCapacity)
	if r.pool != nil {
		clear(r.pool.karpenter.NoCapacity)
	}
	r.openGate()
	r.stopAutoscalers()
	for _, node := range r.cordoned {
		r.uncordon(node)
	}
}

func (r *roll) seconds(low, high int) time.Duration {
	return time.Duration(r.between(low, high)) * time.Second
}

func (r *roll) hinder(long time.Duration) {
	if !r.unread(r.hinderedUntil) {
		r.hinderedFrom = time.Now()
	}
	r.hinderedUntil = lo.Latest(r.hinderedUntil, time.Now().Add(long))
}

func (r *roll) cast(fate world.Fate, percent int, hits func(world.Request) bool) bool {
	long := r.seconds(2, 15)
	r.hinder(long)
	r.spells = append(r.spells, spell{time.Now().Add(long), percent, fate, hits})
	return true
}

func (r *roll) fate(q world.Request) world.Fate {
	// Events throw no dice, since client-go retries them at times that no seed decides.
	event := strings.HasSuffix(q.Action, " events")
	for _, s := range r.spells {
		if q.Replica != nil && time.Now().Before(s.until) && s.hits(q) && (event || r.luck.chance(s.percent)) {
			return s.fate
		}
	}
	return world.Delivered
}

func (r *roll) staleness() time.Duration {
	if time.Now().Before(r.staleUntil) && r.luck.chance(60) {
		return time.Duration(r.luck.Int64N(int64(maxStaleness)))
	}
	return 0
}

func (r *roll) killAfterWrite(*group) bool {
	k := r.Writes + r.between(1, 6)
	r.OnWrite(func(q world.Request) {
		if r.Writes == k && q.Replica != nil {
			r.tally.Faults["kill-after-write"]++
			r.hinder(r.Timing.Restart)
			q.Replica.Crash()
		}
	})
	return false // it is counted if that write comes
}

func (r *roll) emptyZone(*group) bool { return r.exhaust(r.AWS.NoCapacity) }

func (r *roll) exhaust(noCapacity map[string]bool) bool {
	zone := oneOf(r.dice, zones...)
	r.Note("%s runs out of capacity", zone)
	noCapacity[zone] = true
	r.After(r.seconds(5, 40), func() {
		r.Note("%s has capacity", zone)
		delete(noCapacity, zone)
	})
	return true
}

func (r *roll) loseInstance(g *group) bool {
	if len(g.Live()) == 0 {
		return false
	}
	r.Lose(oneOf(r.dice, g.Live()...))
	g.strangers = true
	return true
}

func (r *roll) scaleUp(g *group) bool {
	delta := min(r.between(1, 2), g.Max-g.Desired, g.Want.Max-g.Want.Desired)
	if delta <= 0 || g.scaler != nil {
		return false
	}
	g.Scale(delta)
	r.noteChange(g, change{delta: delta})
	return true
}

// scaleDown does as cluster-autoscaler does: it taints and terminates an empty node that is not annotated, with a decrement.
func (r *roll) scaleDown(g *group) bool {
	idle, found := lo.Find(g.Live(), func(i *account.Instance) bool {
		n := kube.Nodes.Named(r, i.Node)
		return n != nil && n.Annotations[world.ScaleDownDisabled] != "true" && len(r.podsOn(i.Node)) == 0
	})
	if !found || g.scaler != nil || min(g.Desired, g.Want.Desired) <= max(g.Min, 1) {
		return false
	}
	r.noteRemoval(g, idle)
	g.TaintForRemoval(idle)
	g.Scale(-1)
	r.noteChange(g, change{delta: -1})
	r.Lose(idle)
	return true
}

// reset spares a group whose roll has ended. To lower that one's desired capacity is an ordinary scale-in.
func (r *roll) reset(g *group) bool {
	grew := r.Logged(g.Name, "GroupGrew") || r.Logged(g.Name, `"Resized"`)
	if g.borrowed() > 0 && grew && !slices.ContainsFunc(g.Live(), func(i *account.Instance) bool { return i.Protected }) {
		return false
	}
	if g.scaler != nil {
		return false
	}
	if taken := g.borrowed(); taken > 0 {
		r.noteChange(g, change{delta: -taken, reset: true})
	}
	oneOf(r.dice, g.ResetDesired, g.Terraform)()
	return true
}

func (r *roll) cordon(g *group) bool { return r.cordonOneOf(nodesOf(g.Live())) }

// cordonOneOf leaves alone a node that is cordoned already, where it would change nothing that anyone could see.
func (r *roll) cordonOneOf(nodes []string) bool {
	open := lo.Filter(nodes, func(node string, _ int) bool {
		n := kube.Nodes.Named(r, node)
		return n != nil && !n.Spec.Unschedulable
	})
	if len(open) == 0 {
		return false
	}
	node := oneOf(r.dice, open...)
	r.Cordon(node, true)
	r.cordoned = append(r.cordoned, node)
	r.After(r.seconds(5, 40), func() { r.uncordon(node) })
	return true
}

func (r *roll) uncordon(node string) {
	if lo.Contains(r.cordoned, node) {
		r.cordoned = lo.Without(r.cordoned, node)
		r.Cordon(node, false)
	}
}

func (r *roll) release(g *group) bool {
	g.Version, g.retargeted, r.retargeted = "$Latest", true, true
	if g.Release().Broken = r.chance(20); g.target().Broken {
		r.Note("that version is broken")
	}
	return true
}

// target is the version that the group launches.
func (g *group) target() *account.Version {
	n := len(g.Template.Versions)
	_, _ = fmt.Sscan(g.Version, &n) // $Latest leaves n as it is
	return g.Template.Versions[n-1]
}
