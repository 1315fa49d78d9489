package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

var zones = []string{world.A, world.B, world.C}

// group is a group with what the simulation has done to it.
type group struct {
	*world.Group
	priority int
	orders
	doubts
}

// raises reports whether the group refuses LaunchInstances.
func (g *group) raises() bool { return g.MixesSpot || g.WarmPool || g.LaunchConfiguration }

func (r *roll) buildCluster() {
	r.Env["ROLLER_MAX_SURGE"] = oneOf(r.dice, "1", "1", "2", "3", "50%")
	r.Env["ROLLER_CAN_INCREASE_MAX"] = fmt.Sprint(r.chance(50))
	r.Env["ROLLER_LEADER_ELECT"] = fmt.Sprint(r.chance(5))
	count := oneOf(r.dice, 1, 1, 1, 2, 2, 3)
	for _, name := range []string{"general", "data", "batch"}[:count] {
		r.addGroup(name, r.between(1, 5-count))
	}
	if r.hasPool {
		r.addPool()
	}
}

func (r *roll) addGroup(name string, size int) {
	g := &group{Group: r.Group(name)}
	r.groups = append(r.groups, g)
	switch r.IntN(10) {
	case 0, 1:
		g.MixesSpot = true
	case 2:
		g.LaunchConfiguration = true
	}
	// Only a group whose owner has suspended AZRebalance can be uneven for long.
	uneven, offset := r.chance(20), r.IntN(len(zones))
	if uneven {
		g.Suspended["AZRebalance"] = true
	}
	g.Grow(lo.Times(size, func(n int) string {
		return lo.Ternary(uneven, oneOf(r.dice, zones...), zones[(offset+n)%len(zones)])
	})...)
	r.homes = append(r.homes, home{name, lo.Map(g.Instances, func(i *account.Instance, _ int) string { return i.Zone }), g})
	g.Min, g.Max = oneOf(r.dice, 0, 1, size), size+oneOf(r.dice, 0, 1, 2, 3, 6, 6, 10, 10)
	r.Note("%s has the nodes %v, a size of %d to %d, raises=%t, suspended=%v", name,
		nodesOf(g.Instances), g.Min, g.Max, g.raises(), g.Suspended)
}

// home is a group or the pool, with the zones of its nodes.
type home struct {
	name  string
	zones []string
	group *group // nil for the pool
}

// workload is what a builder needs: a name, a group, the zones of some of its nodes, and the options that go with them.
type workload struct {
	app     string
	home    home
	zones   []string
	options []world.Option
}

func (l workload) with(options ...world.Option) []world.Option {
	return slices.Concat(l.options, options)
}

type builder struct {
	kind   string
	weight int
	// room is the most thousandths of a CPU that it can take on one node.
	room  int64
	build func(*roll, workload)
}

var builders = []builder{
	{"web", 6, 1000, func(r *roll, l workload) {
		r.Deployment(l.app, r.between(2, 4), l.options...)
		r.MaxUnavailable(l.app, oneOf(r.dice, "1", "50%"))
	}},
	{"heavy", 3, 2000, func(r *roll, l workload) { r.Deployment(l.app, len(l.zones), l.with(world.CPU("2"))...) }},
	{"slow", 2, 500, func(r *roll, l workload) {
		r.Deployment(l.app, 2, l.with(world.StartsIn(4*time.Second), world.ExitsIn(6*time.Second))...)
	}},
	{"db", 6, 750, func(r *roll, l workload) {
		if r.StatefulSet(l.app, l.zones, l.options...); r.chance(50) {
			r.MaxUnavailable(l.app, "1")
		}
	}},
	{"postgres", 4, 750, func(r *roll, l workload) {
		r.Operated(l.app, l.zones, l.with(world.Label("cnpg.io/cluster", l.app), world.EmptyDirAt("scratch-data", "/controller"), world.Rebuilds)...)
		r.MinAvailable(l.app, fmt.Sprint(len(l.zones)-1))
	}},
	{"store", 3, 250, func(r *roll, l workload) {
		r.Disk(l.app, l.zones[0])
		r.Deployment(l.app, 1, l.with(world.Claim(l.app))...)
	}},
	{"apart", 3, 250, func(r *roll, l workload) { r.Deployment(l.app, len(l.zones), l.with(world.ApartFrom(l.app))...) }},
	{"pair", 2, 500, func(r *roll, l workload) {
		r.Deployment(l.app, 1, l.options...)
		r.Deployment(l.app+"-sidekick", 1, l.with(world.Beside(l.app))...)
	}},
	{"spread", 3, 1000, func(r *roll, l workload) {
		r.Deployment(l.app, r.between(2, 4), l.with(world.Spread(oneOf(r.dice, core.LabelTopologyZone, core.LabelHostname)))...)
	}},
	{"ingress", 1, 250, func(r *roll, l workload) { r.Deployment(l.app, len(l.zones), l.with(world.HostPort(443))...) }},
	{"zonal", 1, 250, func(r *roll, l workload) {
		r.Deployment(l.app, 1, l.with(world.NodeAffinity(core.LabelTopologyZone, l.zones[0]))...)
	}},
	{"cache", 2, 250, func(r *roll, l workload) {
		r.Env["ROLLER_DELETE_LOCAL_DATA"] = fmt.Sprint(r.chance(60))
		r.Deployment(l.app, 1, l.with(world.EmptyDir(keptDir))...)
	}},
	{"job", 2, 250, func(r *roll, l workload) { r.Job(l.app, oneOf(r.dice, 20*time.Second, time.Hour), l.options...) }},
	{"bare", 1, 250, func(r *roll, l workload) {
		r.BarePod(l.app, l.options...)
		r.Want(l.app, 0) // nothing brings it back if its instance is lost
	}},
	{"locked", 1, 250, func(r *roll, l workload) {
		startsFirst := r.chance(40)
		r.Deployment(l.app, 1, l.with(world.Annotation("zoneroller/start-first", fmt.Sprint(startsFirst)))...)
		r.MaxUnavailable(l.app, "0")
		r.immovable[l.app] = !startsFirst
	}},
	{"guarded", 2, 250, (*roll).guarded},
	{"idle", 3, 0, (*roll).idle},
	{"restarting", 3, 750, (*roll).restarting},
	{"build", 2, 250, (*roll).longBuild},
	{protected, 1, 250, func(r *roll, l workload) {
		r.Deployment(l.app, 1, l.with(world.Annotation(safeToEvict, oneOf(r.dice, "false", "no")))...)
		r.immovable[l.app] = true
	}},
}

// protected is the workload whose owners refuse its eviction.
const protected = "protected"

// keptDir is an emptyDir that is not disposable.
const keptDir = "cache"

// guarded has a webhook that denies its evictions: the first few, as during a switchover, or all.
func (r *roll) guarded(l workload) {
	r.Deployment(l.app, 1, l.options...)
	denials := r.between(1, 3)
	r.immovable[l.app] = r.chance(25)
	r.Webhook(func(p *core.Pod) string {
		if appOf(p) != l.app || denials <= 0 && !r.immovable[l.app] {
			return ""
		}
		denials--
		return "a switchover is under way"
	})
}

func appOf(p *core.Pod) string { return p.Labels["app"] }

// buildWorkloads uses each kind at most once, and only one that may never leave, so that a quiet moment comes.
func (r *roll) buildWorkloads() {
	left := builders
	for range r.between(1, 4) {
		b := weighted(r.dice, left, func(b builder) int { return b.weight })
		left = lo.Reject(left, func(other builder, _ int) bool {
			return other.kind == b.kind || lo.Every([]string{"locked", "guarded"}, []string{b.kind, other.kind})
		})
		r.build(b, oneOf(r.dice, r.homes...))
	}
	if r.hasFieldCase {
		r.buildFieldCase()
	}
}

// build reports whether it did, which it does only if the pods fit wherever the scheduler may put them.
func (r *roll) build(b builder, h home) bool {
	l := workload{app: b.kind, home: h, zones: h.zones[:r.between(1, min(3, len(h.zones)))]}
	if r.chance(50) {
		l.options = append(l.options, world.On(h.name))
	}
	f := fit.For(r, &core.Pod{})
	if slices.ContainsFunc(kube.Nodes.List(r), func(n *core.Node) bool { return f.Free(n, core.ResourceCPU) < b.room }) {
		return false
	}
	r.Note("workload %s is for %v, and selects %s: %t", l.app, l.zones, h.name, len(l.options) > 0)
	b.build(r, l)
	r.Sleep(time.Millisecond)
	return true
}

func weighted[T any](d dice, choices []T, weight func(T) int) T {
	n := d.IntN(lo.SumBy(choices, weight))
	chosen, _ := lo.Find(choices, func(choice T) bool {
		n -= weight(choice)
		return n < 0
	})
	return chosen
}

func (r *roll) podsOn(node string) []*core.Pod {
	return kube.Pods.Where(r, func(p *core.Pod) bool { return p.Spec.NodeName == node && kube.Workload(p) })
}
