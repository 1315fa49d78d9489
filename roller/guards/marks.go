package guards

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/roll"
	"zoneroller/roller/turn"
)

// marker collects the marks that each node should have.
type marker struct {
	turns  *turn.Turns
	fleet  *fleet.Fleet
	wanted map[types.NodeName]Node
}

// Marks returns the changes to nodes, by group. Those of a node that is in none are under nil.
// It takes the guards of the groups that are planned, which are nil for one that has no roll.
func Marks(t *turn.Turns, held map[*fleet.Group]*State) map[*fleet.Group][]marks.Change {
	f := t.Room.Fleet
	k := marker{t, f, map[types.NodeName]Node{}}
	for _, g := range f.Groups {
		if s, planned := held[g]; planned {
			k.group(g, s)
		}
	}
	for w := range f.Steps {
		for _, name := range lo.FromPtr(w.Drain.Steer).AwayFrom {
			want := k.wanted[name]
			want.Steer = lo.Ternary(w.Drain.Steer.Hard, corev1.TaintEffectNoSchedule, cmp.Or(want.Steer, corev1.TaintEffectPreferNoSchedule))
			k.wanted[name] = want
		}
	}
	return lo.GroupBy(mark(f.Cluster.Nodes, f.Records, f.Settings.Namespace, k.wanted, f.MayMark), func(change marks.Change) *fleet.Group {
		return lo.FromPtr(f.On(types.NodeName(change.From.Name))).Group
	})
}

func (k marker) group(g *fleet.Group, s *State) {
	stock := k.turns.Room.Stocks[g]
	// Lifting the cordon of a node that is shutting down would invite pods onto it.
	for _, retired := range stock.Retired {
		if retired.Remains(k.fleet) && g.Live(retired.Instance) == nil {
			k.wanted[retired.Node] = Node{Leave: true}
		}
	}
	if s == nil {
		return
	}
	k.members(g, *s)
	for _, w := range k.turns.LeavingEarly(g) {
		want := k.wanted[w.Node]
		want.Exclude = true
		k.wanted[w.Node] = want
	}
	// A node can join before any reading lists its instance.
	newborn := Node{Wanted: marks.Wanted{Group: g.ID, Keep: g.Keep()}, Urgent: true}
	for _, extra := range stock.Extras {
		if node := g.Cluster.NodeOf(cluster.Machine(extra.Instance)); node != nil && !g.Lists(extra.Instance) {
			k.wanted[node.Name] = newborn
		}
	}
	if g.SizesLaunches() && len(stock.Extras) > 0 {
		for _, node := range g.Cluster.Nodes {
			if k.fleet.On(node.Name) == nil && marks.Of(node.Object).Group == g.ID && !k.wanted[node.Name].Leave {
				k.wanted[node.Name] = newborn
			}
		}
	}
}

func (k marker) members(g *fleet.Group, s State) {
	stock, hold, bad := k.turns.Room.Stocks[g], k.turns.Decisions[g].Hold, k.turns.Room.Recovery.Bad
	// A paused roll marks only the nodes of its steps, so that autoscaling goes on.
	all := (k.turns.Rolling(g) || k.turns.Queue(g).Refilling().Holds()) && hold.Effect != roll.Freeze
	// Nor does a roll that only waits for jobs need the other nodes to stay.
	keepsAll, keep, protected := all && !lingers(g), g.Keep(), lo.Keyify(s.Protected)
	sendsBack := g.HasStep(func(w *fleet.Work) bool { return w.Goal.Then == fleet.Stay && w.Phase.Cordons() && !w.Slow() })
	for _, m := range g.Members {
		extra := stock.Extra(m.ID)
		want := Node{Urgent: m.InFlight() || extra != nil}
		// A node has one owner's marks, so an installation that stands back keeps only those that it needs to undo its work.
		if m.Node == nil || hold.Code == reason.OtherInstallation && !want.Urgent {
			continue
		}
		want.Group, want.Memo, want.Keep = g.ID, s.memo(m, stock, lo.HasKey(protected, m.ID)), lo.Ternary(keepsAll || want.Urgent, keep, "")
		want.Avoid = all && m.Outdated() || bad(m) || extra != nil && extra.Spare() && extra.NeededSince.IsZero() && !g.Receives()
		if m.Work != nil && m.Work.Phase.Cordons() {
			want.Cordon, want.Exclude = true, !k.turns.StaysTarget(m.Work).Holds()
		} else if bad(m) && sendsBack {
			want.Steer = corev1.TaintEffectNoSchedule // a preference would not do, since the good nodes are mostly avoided too
		}
		k.wanted[m.Node.Name] = want
	}
}

// lingers reports whether all that goes on is a wait that may take hours, such as for a job.
func lingers(g *fleet.Group) bool {
	steps := lo.Filter(g.Touching(), func(w *fleet.Work, _ int) bool { return w.Active() })
	return slices.ContainsFunc(steps, (*fleet.Work).Slow) && lo.EveryBy(steps, func(w *fleet.Work) bool {
		return w.Slow() || w.Phase == fleet.Launching && w.Waits.Code != reason.Booting && g.Lasted(w.Since, g.Settings.StallTimeout)
	})
}
