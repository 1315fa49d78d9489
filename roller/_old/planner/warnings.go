package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// maxWarnings keeps a status small however many nodes or pods have the same trouble.
const maxWarnings = 100

// warnings are those that belong to no group.
func (p *pass) warnings() (warnings []reason.Reason) {
	in := p.snapshot
	for _, right := range in.Cluster.Denied {
		warnings = append(warnings, reason.MissingRight.Because("the roller may not %s, and does without", right).
			Fix("upgrade the chart, or add that to its ClusterRole"))
	}
	warnings = append(warnings, in.badOrders())
	for verb, nodes := range map[string]map[types.UID]types.NodeName{"replace": in.Orders.Replace, "remove": in.Orders.Remove} {
		for _, name := range slices.Sorted(maps.Values(nodes)) {
			if node := in.Cluster.Node(name); node != nil && nodes[node.Object.UID] != "" && p.members[name] == nil && !node.Cordoned() {
				warnings = append(warnings, reason.NotManaged.Because("node %s is to be %sd, but is in none of the roller's groups", name, verb).
					Fix("add its group, or run zoneroller %s --cancel %s", verb, name))
			}
		}
	}
	for _, node := range in.Cluster.Nodes {
		if _, err := p.records.Read(node.Object); err != nil {
			warnings = append(warnings, badMarks(node, err))
		}
	}
	slices.SortStableFunc(warnings, func(a, b reason.Reason) int { return strings.Compare(string(a.Code), string(b.Code)) })
	return lo.Slice(lo.Compact(warnings), 0, maxWarnings)
}

// badOrders says why the orders cannot be obeyed. What is not understood may be meant as a pause.
func (s *Snapshot) badOrders() reason.Reason {
	switch {
	case s.OrdersTrouble != nil:
		return reason.BadOrder.Because("%v", s.OrdersTrouble).Fix("repair or delete that ConfigMap")
	case len(s.Orders.Unknown) > 0:
		return reason.BadOrder.Because("the ConfigMap %s has fields that mean nothing here: %s", orders.Name, strings.Join(s.Orders.Unknown, ", ")).
			Fix("correct or remove them")
	}
	return reason.Reason{}
}

func (g *group) warnings() []reason.Reason {
	warnings := append(slices.Concat(g.Warnings, g.limitsAhead(), g.stuckOrphans()), g.settings.AgeHold, g.orderAhead())
	if g.policy.Surge.Of(len(g.members)) > maxSurge && g.surge() == maxSurge && g.outdatedLeft() > 0 {
		warnings = append(warnings, reason.SurgeCapped.
			Because("a surge above %d is refused for %s, to keep its journal within a ConfigMap", maxSurge, g.ID).
			Fix("lower ROLLER_MAX_SURGE, or split the group"))
	}
	// A new revision or an order to resume lifts the halt, but mends nothing.
	if len(lo.FromPtr(g.journal.Roll).Harmed) > 0 && g.halt().Code != reason.NotRecovered {
		warnings = append(warnings, reason.NotRecovered.Because("still not recovered from a move: %s", g.describeHarm()).
			Fix("find out why those pods are not Ready, and see to whatever blocks their nodes"))
	}
	// A step shows one reason, and another may hide that a workload is down.
	for _, s := range g.steps {
		if s.old != nil && s.stuckPod() != nil && s.Waits != s.podStuck(s.stuckPod()) {
			warnings = append(warnings, s.podStuck(s.stuckPod()))
		}
	}
	owed, found := lo.Find(g.journal.ExtrasWhere(journal.Is(journal.Awaited)), (*journal.Extra).Spare)
	if found && g.Scaling.LaunchFailure != "" {
		warnings = append(warnings, reason.NoCapacity.
			Because("%s owes the roller an instance, wanted in %s, that it cannot launch: %s", g.ID, owed.Zone, g.Scaling.LaunchFailure).
			Fix("it is returned when it comes; or lower desired capacity by %d", owed.Units))
	}
	return lo.Compact(warnings)
}

// stuckOrphans names the pods that keep a moved workload down, although their node has gone.
func (g *group) stuckOrphans() (warnings []reason.Reason) {
	for _, node := range slices.Sorted(maps.Keys(g.cluster.Orphans)) {
		for _, pod := range g.cluster.Orphans[node] {
			if g.stuck(pod) && len(pod.Finalizers) > 0 && g.journal.Roll != nil && slices.Contains(g.down(), g.pass.workloads.ID(pod)) {
				warnings = append(warnings, reason.PodStuck.Because("pod %s has not ended, although its node %s is gone", pod.Key(), node).
					Fix("see to the controller behind its finalizer %s", pod.Finalizers[0]))
			}
		}
	}
	return warnings
}

// lost finds the nodes that someone else is terminating with pods on them.
func (g *group) lost() (lost []Transition) {
	if !g.Backfills() || !g.Selected || !g.settings.Drain {
		return nil
	}
	for _, instance := range g.Instances {
		node := g.byID[instance.ID].node
		if instance.State != cloud.Leaving || node == nil || node.Cordoned() {
			continue
		}
		if pods := lo.CountBy(node.Pods, func(pod *cluster.Pod) bool { return pod.Movable() && !pod.Terminating() }); pods > 0 {
			lost = append(lost, Warning(reason.Undrained.
				Because("%s is terminating node %s with %s on it, and not at the roller's request", g.ID, node.Name, reason.Count(pods, "pod")).
				Fix("see the group's activity history; use zoneroller remove to shrink a group safely")).about(instance.ID, node.Name, instance.Zone))
		}
	}
	return lost
}
