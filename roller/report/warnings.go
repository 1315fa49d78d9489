package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/supply"
)

// maxWarnings keeps a status small however many nodes or pods have the same trouble.
const maxWarnings = 100

// Warnings are those that belong to no group.
func Warnings(f *fleet.Fleet, badOrders reason.Reason) []reason.Reason {
	warnings := []reason.Reason{badOrders}
	for verb, nodes := range map[string]map[types.UID]types.NodeName{"replace": f.Orders.Replace, "remove": f.Orders.Remove} {
		for _, name := range lo.Values(nodes) {
			if node := f.Cluster.Node(name); node != nil && nodes[node.Object.UID] != "" && f.On(name) == nil && !node.Cordoned() {
				warnings = append(warnings, reason.NotManaged.Because("node %s is to be %sd, but is in none of the roller's groups", name, verb).
					Fix("add its group, or run zoneroller %s --cancel %s", verb, name))
			}
		}
	}
	for _, node := range f.Cluster.Nodes {
		if _, err := f.Records.Read(node.Object); err != nil {
			warnings = append(warnings, blocker.BadMarks(node, err))
		}
	}
	slices.SortFunc(warnings, func(a, b reason.Reason) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	return lo.Slice(lo.Compact(warnings), 0, maxWarnings)
}

// BadOrders says why the orders cannot be obeyed. What is not understood may be meant as a pause.
func BadOrders(standing orders.Orders, trouble error) reason.Reason {
	switch {
	case trouble != nil:
		return reason.BadOrder.Because("%v", trouble).Fix("repair or delete that ConfigMap")
	case len(standing.Unknown) > 0:
		return reason.BadOrder.Because("the ConfigMap %s has fields that mean nothing here: %s", orders.Name, strings.Join(standing.Unknown, ", ")).
			Fix("correct or remove them")
	}
	return reason.Reason{}
}

func (r *reporter) warnings() []reason.Reason {
	g, verdict := r.Group, r.room.Recovery.Of(r.Group)
	warnings := append(slices.Concat(g.Warnings, r.News.Warnings, r.limitsAhead(), r.stuckOrphans()), g.Settings.AgeHold, g.OrderAhead())
	if g.Policy.Surge.Of(len(g.Members)) > fleet.MaxSurge && r.stock.Surge() == fleet.MaxSurge && r.stock.Outdated() > 0 {
		warnings = append(warnings, reason.SurgeCapped.
			Because("a surge above %d is refused for %s, to keep its journal within a ConfigMap", fleet.MaxSurge, g.ID).
			Fix("lower ROLLER_MAX_SURGE, or split the group"))
	}
	// A new revision or an order to resume lifts the halt, but mends nothing.
	if r.Roll.Open && len(verdict.Harmed) > 0 && r.Roll.Halted(g).Reason.Code != reason.NotRecovered {
		warnings = append(warnings, reason.NotRecovered.Because("still not recovered from an eviction: %s", verdict.Troubles()).
			Fix("find out why those pods are not Ready, and see to whatever blocks their nodes"))
	}
	// A step shows one reason, and another may hide that a workload is down.
	for _, w := range g.Steps {
		if w.Old != nil && w.Waits != w.Old.StuckPod() {
			warnings = append(warnings, w.Old.StuckPod())
		}
	}
	if owed := r.stock.Find(func(e *supply.Extra) bool { return e.Stage == supply.Awaited && e.Spare() }); owed != nil && g.Scaling.LaunchFailure != "" {
		warnings = append(warnings, reason.NoCapacity.
			Because("%s owes the roller an instance, wanted in %s, that it cannot launch: %s", g.ID, owed.Zone, g.Scaling.LaunchFailure).
			Fix("it is returned when it comes; or lower desired capacity by %d", owed.Units))
	}
	return lo.Compact(warnings)
}

// limitsAhead warns of the limits that a move will meet, so that they can be lifted before it waits for them.
func (r *reporter) limitsAhead() (warnings []reason.Reason) {
	g, to := r.Group, r.Group.Receiver
	if to == nil || r.stock.Outdated() == 0 {
		return nil
	}
	if g.Backfills() && g.Scaling.Min > 0 && !g.HandsOver() {
		warnings = append(warnings, reason.AtMinimum.Because("%s has a minimum size of %d, at which its move stops", g.ID, g.Scaling.Min).
			Fix("run %s", g.ResizeCommand(cloud.MinSize, 0)))
	}
	if !g.Thorough || to.Unknown.Holds() {
		return warnings
	}
	if size := cloud.Units(r.room.EndsWith(to)); to.Backfills() && size > to.Scaling.Max {
		warnings = append(warnings, reason.AtMaximum.Because("%s has a maximum size of %d, and the move needs %d", to.ID, to.Scaling.Max, size).
			Fix("run %s", to.ResizeCommand(cloud.MaxSize, size)))
	}
	if likeness.Sample(to) == nil {
		warnings = append(warnings, reason.Unjudged.Because("%s has no node, so it is taken to launch nodes like those of %s, but for what it says itself", to.ID, g.ID).
			Fix("give it one node for a surer plan"))
	}
	return warnings
}

// stuckOrphans names the pods that keep a moved workload down, although their node has gone.
func (r *reporter) stuckOrphans() (warnings []reason.Reason) {
	g := r.Group
	for _, node := range slices.Sorted(maps.Keys(g.Cluster.Orphans)) {
		for _, pod := range g.Cluster.Orphans[node] {
			if g.Stuck(pod) && len(pod.Finalizers) > 0 && r.Roll.Open && slices.Contains(r.room.Recovery.Of(g).Short(), g.Workloads.ID(pod)) {
				warnings = append(warnings, reason.PodStuck.Because("pod %s has not ended, although its node %s is gone", pod.Key(), node).
					Fix("see to the controller behind its finalizer %s", pod.Finalizers[0]))
			}
		}
	}
	return warnings
}
