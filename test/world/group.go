package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// Group is an Auto Scaling group, with what its owners expect of it.
type Group struct {
	*account.Group
	// Want is what a finished roll must leave. Settle takes it from the group, and the outsiders'
	// methods keep it up to date.
	Want Settings
	// MayGrow lets the group end larger, provided that the roller reports it.
	MayGrow bool
	// Leeway is how much more than Want an outsider last wrote. The group may end so much larger, if the roller reports it.
	Leeway int
	// Most, unless zero, replaces the usual bound on the desired capacity that the roller may ask for.
	Most int
	// Unmanaged groups are not expected to roll.
	Unmanaged bool
	// Taints go on the nodes that join from now on.
	Taints []core.Taint

	world     *World
	founded   int             // desired capacity before the roll
	protected map[string]bool // by instance, as others set it
}

// Settings are the parts of a group that a roll may borrow.
type Settings struct {
	Min, Max, Desired int
	Suspended         map[string]bool
	Tags              map[string]string
	ProtectNew        bool
}

// Group creates a group that spans the three zones, with one node in each of zones. Its nodes are
// labelled pool=name. To shape the group first, give no zones, and call Grow later.
func (w *World) Group(name string, zones ...string) *Group {
	g := &Group{Group: w.AWS.AddGroup(name, []string{A, B, C}), world: w}
	w.groups = append(w.groups, g)
	g.Grow(zones...)
	return g
}

// Grow adds a running node of the current version in each of zones.
func (g *Group) Grow(zones ...string) {
	g.Populate(zones...)
	g.remember()
	w := g.world
	w.runMachines()
	// Pods created next should find all these nodes, and spread over them.
	w.Await("the nodes take pods", func() bool {
		return !slices.ContainsFunc(g.Instances, func(i *account.Instance) bool {
			n := kube.Nodes.Named(w, i.Node)
			return n != nil && kube.NodeReady(n) && slices.ContainsFunc(n.Spec.Taints, func(t core.Taint) bool { return t.Key == core.TaintNodeNotReady })
		})
	})
}

// Release publishes a new version of the group's template, and returns it for further changes.
func (g *Group) Release() *account.Version {
	g.world.Note("%s gets version %d", g.Name, len(g.Template.Versions)+1)
	g.world.Retarget()
	return g.Template.Release()
}

// Scale changes desired capacity from a fresh read, as an autoscaler does.
func (g *Group) Scale(delta int) {
	g.world.Note("someone changes the desired capacity of %s by %+d", g.Name, delta)
	g.Desired, g.Want.Desired = g.Desired+delta, g.Want.Desired+delta
	g.noteWrite()
}

// Set writes a size whatever the group has now, as a scheduled action does.
func (g *Group) Set(size int) {
	g.world.Note("someone sets the desired capacity of %s from %d to %d", g.Name, g.Desired, size)
	g.Desired, g.Want.Desired = size, size
	g.noteWrite()
	g.world.Disturb()
}

// noteWrite follows an outsider's write. Nothing tells how much of it was meant for what the roller had borrowed.
func (g *Group) noteWrite() { g.Leeway = max(g.Desired-g.Want.Desired, 0) }

// ResetDesired writes desired capacity back to what its owners last wanted.
func (g *Group) ResetDesired() {
	g.world.Note("someone puts the desired capacity of %s back from %d to %d", g.Name, g.Desired, g.Want.Desired)
	g.Desired = g.Want.Desired
	g.world.Disturb()
}

// Terraform puts every setting back, as an apply without ignore_changes does.
func (g *Group) Terraform() {
	g.world.Note("Terraform is applied to %s", g.Name)
	g.Min, g.Max, g.Suspended, g.Tags = g.Want.Min, g.Want.Max, maps.Clone(g.Want.Suspended), maps.Clone(g.Want.Tags)
	g.ProtectNew = g.Want.ProtectNew
	g.ResetDesired()
}

// Delete removes the group and its instances.
func (g *Group) Delete() {
	w := g.world
	w.Note("someone deletes %s", g.Name)
	w.AWS.Groups, w.groups = lo.Without(w.AWS.Groups, g.Group), lo.Without(w.groups, g)
	w.Disturb()
}

// Lose takes an instance away without warning, as Spot or a health check does. Its group backfills.
func (w *World) Lose(i *account.Instance) { i.Terminate(account.Outsider) }

// Autoscaler runs cluster-autoscaler's scale-down: nodes that stay empty and unannotated go.
func (g *Group) Autoscaler(unneeded time.Duration) {
	w := g.world
	w.Control(func(clock *alarm.Clock) {
		for _, i := range g.Live() {
			n := kube.Nodes.Named(w, i.Node)
			idle := n != nil && n.Annotations[ScaleDownDisabled] != "true" && len(workloadOn(w, i.Node)) == 0
			if !idle || !clock.Held("unneeded", i.ID, unneeded) || g.Desired <= g.Min {
				continue
			}
			if g.Desired--; g.Desired < g.Want.Desired {
				g.Want.Desired = g.Desired
			} else if !i.Outdated() && len(g.Outdated()) > 0 {
				w.Fault("the autoscaler removed the unprotected replacement %s", i.Node)
			}
			i.Terminate(account.Outsider)
		}
	})
}

func (g *Group) remember() {
	g.Want = Settings{g.Min, g.Max, g.Desired, maps.Clone(g.Suspended), maps.Clone(g.Tags), g.ProtectNew}
	g.founded = g.Desired
	g.protected = lo.SliceToMap(g.Instances, func(i *account.Instance) (string, bool) { return i.ID, i.Protected })
}

// mostFor bounds a group of a size: each node with two replacements, and two nodes for stranded pods.
func mostFor(size int) int { return 3*size + 2 }

// judgeGrowth sees each of the roller's writes that raises desired capacity.
func (g *Group) judgeGrowth(action string) {
	size := max(g.founded, g.Want.Desired)
	most := mostFor(size)
	if action == "SetDesiredCapacity" {
		// AWS fills the emptiest zone first, so every zone may have to grow as large as the one that is wanted.
		most = len(g.Zones) * (2*size + 1)
	}
	most = cmp.Or(g.Most, most)
	if g.Desired > most {
		g.world.Fault("the roller grew %s from %d to %d, past the bound of %d", g.Name, size, g.Desired, most)
	}
}

func (g *Group) leftovers() (found []string) {
	differs := func(what string, got, want any) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			found = append(found, fmt.Sprintf("%s has %s %v, not %v", g.Name, what, got, want))
		}
	}
	over := g.Desired - g.Want.Desired
	grew := over > 0 && (g.MayGrow && g.world.Logged(g.Name, "GroupGrew") || over <= g.Leeway && g.world.Logged(g.Name, "Resized"))
	if !grew {
		differs("desired capacity", g.Desired, g.Want.Desired)
	}
	if g.Max < g.Want.Max || !g.world.Logged(g.Name, "MaximumKept") {
		differs("maximum", g.Max, g.Want.Max)
	}
	differs("minimum", g.Min, g.Want.Min)
	differs("suspended processes", g.Suspended, g.Want.Suspended)
	differs("protection of new instances", g.ProtectNew, g.Want.ProtectNew)
	differs("tags", g.Tags, g.Want.Tags)
	if slices.ContainsFunc(g.Live(), func(i *account.Instance) bool { return g.Capacity()-i.Weight() >= g.Desired }) {
		differs("capacity", g.Capacity(), g.Desired)
	}
	for _, i := range g.Live() {
		differs("protection of "+i.ID, i.Protected, lo.ValueOr(g.protected, i.ID, g.Want.ProtectNew))
	}
	return found
}
