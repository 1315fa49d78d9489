package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
	"zoneroller/internal/window"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/room"
	"zoneroller/roller/turn"
)

func (r *reporter) status() status.Group {
	g, f, standby := r.Group, r.room.Fleet, r.Group.OnStandby()
	// No roll gets to those that are left to EKS, nor to those on standby.
	uncounted := lo.Union(slices.DeleteFunc(behind(g), (*fleet.Member).Outdated), standby)
	s := status.Group{
		ID: g.ID, Revision: g.Revision, Changes: g.Changes, Aliases: g.Aliases, TaggedReplaceWith: f.Tagged(g), Owes: r.Owes, Leaving: retiring(f, r.stock),
		Outdated: r.stock.Outdated() + len(uncounted), Replaced: r.Roll.Replaced, Started: r.Roll.Started, LastProgress: r.Roll.LastProgress,
		Warnings: r.warnings(), Nodes: append(r.nodes(), lo.Map(standby, standbyRow)...), Zones: r.zones(uncounted), Estimate: r.estimate(),
		// Each of these may hide an order to replace nodes, whichever hold the group shows.
		Doubt:       cmp.Or(r.BadOrders, g.Settings.Hold, g.BadOrder, g.OrderAhead()),
		OnlyByOrder: g.OnlyByOrder, Updating: g.Updating(), Created: g.Created, LatestRoll: r.Roll.Latest, Emptiest: emptiest(g),
		Members: lo.Compact(lo.Map(g.Members, func(m *fleet.Member, _ int) types.NodeName { return m.NodeName() })),
		Controls: status.Controls{
			Surge: r.stock.Surge(), NoSurge: g.Policy.Surge.None(), Priority: g.Policy.Priority, MaxDraining: g.Settings.MaxDraining,
			Windows:  lo.Ternary(g.Policy.Windows.String() == window.Set{}.String(), "", g.Policy.Windows.String()),
			Soak:     lo.Ternary(g.Settings.Soak > 0, reason.Span(g.Settings.Soak), ""),
			Approval: g.Settings.Approval == settings.Manual, Gated: r.Turns.Gate != nil,
		},
	}
	slices.Sort(s.Members)
	s.State, s.Reason = r.state(standby)
	s.Deadline = r.deadline(s.State, s.Reason)
	if g.Receiver != nil {
		s.ReplaceWith, s.Updating = g.Receiver.ID, s.Updating || g.Receiver.Updating()
	} else if g.OnlyByOrder {
		// Its nodes are judged, and no roll of them is foreseen.
		s.Estimate = status.Estimate{}
		for i := range s.Nodes {
			s.Nodes[i].LaunchZone = ""
		}
	}
	return s
}

// state is the one place that says how a group stands.
func (r *reporter) state(standby []*fleet.Member) (status.GroupState, reason.Reason) {
	g, left, behind := r.Group, r.stock.Outdated(), behind(r.Group)
	halt := r.Roll.Halted(g).Reason
	if g.Receiver != nil {
		halt = cmp.Or(halt, r.Turns.Decisions[g.Receiver].Fault)
	}
	waits, blocked := cmp.Or(g.Failure.Reason, r.decision.Hold.Reason, r.queue.Waiting), r.queue.AllBlocked()
	if refilling := r.queue.Refilling(); refilling.Remedy != "" {
		waits = cmp.Or(waits, refilling)
	}
	switch idle := len(g.Steps) == 0 && len(r.stock.Extras) == 0; {
	case halt.Holds():
		return status.Halted, halt
	case waits.Code == reason.Soaking, waits.Code == reason.Refilling && waits.Remedy == "": // they are part of a roll
		return status.Rolling, waits
	case waits.Code == reason.ManagedElsewhere && waits == g.StandBack && !g.Updating() && left+len(behind) > 0:
		return status.NotRolled, waits
	case waits.Holds():
		return status.Waiting, waits
	case len(behind) > 0 && (g.AssumeOutdated || idle && left == 0):
		return status.NotRolled, leftToEKS(g, behind)
	case blocked.Holds() && len(g.Steps) == 0:
		return lo.Ternary(blocked.Code == reason.OwnerHold, status.Waiting, status.Blocked), blocked
	case left > 0 || !idle:
		return status.Rolling, reason.Reason{}
	case len(standby) > 0:
		return status.Blocked, standbyRow(standby[0], 0).Reason
	case g.Receiver != nil:
		return status.Moved, reason.Reason{}
	}
	return status.UpToDate, reason.Reason{}
}

// behind are the instances that are outdated, and that only EKS may replace.
func behind(g *fleet.Group) []*fleet.Member {
	if !g.OnlyByOrder || !g.Selected || g.Receiver != nil {
		return nil
	}
	return lo.FilterMap(g.Instances, func(i cloud.Instance, _ int) (*fleet.Member, bool) {
		m := g.Instance(i.ID)
		return m, (i.Drift != "" || g.EndOf(m).Why != "") && m.State != cloud.Leaving
	})
}

// leftToEKS names an instance that will be taken undrained, if there is one.
func leftToEKS(g *fleet.Group, behind []*fleet.Member) reason.Reason {
	why := reason.ManagedElsewhere.Because("%s has outdated instances, but belongs to the EKS managed node group %q, which EKS rolls itself", g.ID, g.Aliases[0])
	remedy := "update it through EKS"
	if m, found := lo.Find(behind, func(m *fleet.Member) bool { return g.EndOf(m).Why != "" }); found {
		why.Message += fmt.Sprintf("; %s has to go, since %s", m, g.EndOf(m).Why)
		remedy = "name the group in ROLLER_ASG"
	}
	return why.Fix("%s, or move its pods with zoneroller replace --group %s --with GROUP", remedy, text.Quote(g.Aliases[0]))
}

func standbyRow(m *fleet.Member, _ int) status.Node {
	return status.Node{
		Name: m.NodeName(), Instance: m.ID, Zone: m.Zone, Why: m.Group.GoalOf(m).Why, State: status.NodeBlocked,
		Reason: reason.Standby.Because("instance %s is outdated, but on standby", m.ID).
			Fix("put it back in service with aws autoscaling exit-standby --auto-scaling-group-name %s --instance-ids %s", text.Quote(m.Group.ID.Name()), m.ID),
	}
}

// blocker is why a node without a step cannot go, be it outdated or an extra.
func (r *reporter) blocker(m *fleet.Member) room.Blocker {
	if r.stock.Extra(m.ID) != nil {
		return room.Blocker{Reason: cmp.Or(r.Blocked[m], r.checks.Setback(m))}
	}
	return r.checks.Found(m)
}

func (r *reporter) zones(uncounted []*fleet.Member) []status.Zone {
	zones, left := map[cluster.Zone]status.Zone{}, lo.Keyify(uncounted)
	for _, m := range slices.Concat(r.Group.Members, lo.Reject(uncounted, func(m *fleet.Member, _ int) bool { return m.Live() })) {
		zone := zones[m.Zone]
		switch zone.Name = m.Zone; {
		case m.InFlight():
			zone.Replacing++
		case m.Outdated() && r.blocker(m).Holds() && r.blocker(m).Reason != r.decision.Postpones(m), m.State == cloud.Standby:
			zone.Blocked++
		case m.Outdated(), lo.HasKey(left, m):
			zone.Outdated++
		default:
			zone.Current++
		}
		zones[m.Zone] = zone
	}
	return slices.SortedFunc(maps.Values(zones), func(a, b status.Zone) int { return cmp.Compare(a.Name, b.Name) })
}

func (r *reporter) nodes() []status.Node {
	g := r.Group
	nodes := make([]status.Node, 0, len(g.Steps)+len(r.queue.Members))
	for _, w := range g.Steps {
		nodes = append(nodes, r.stepRow(w))
	}
	spares := g.Where(func(m *fleet.Member) bool { return m.Work == nil && r.stock.Extra(m.ID) != nil && r.blocker(m).Holds() })
	blocked, waiting := lo.FilterReject(r.queue.Members, func(m *fleet.Member, _ int) bool { return r.checks.Blocked(m) })
	if slices.SortFunc(blocked, turn.Steady); r.decision.Hold.Holds() && !g.Thorough {
		slices.SortFunc(waiting, turn.Steady)
	}
	for _, m := range slices.Concat(waiting, blocked, spares) {
		node := status.Node{
			Name: m.NodeName(), Instance: m.ID, Zone: m.Zone, Why: cmp.Or(m.Goal.Why, "spare"), Deadline: m.Goal.By,
			State: status.NodeQueued, Reason: r.queue.Behind[m], Forecast: r.forecast(m),
		}
		if postponed := r.decision.Postpones(m); postponed.Holds() && postponed == r.checks.Found(m).Reason {
			node.Reason = postponed
		} else if b := r.blocker(m); b.Holds() {
			node.State, node.Reason = status.NodeBlocked, b.Reason
			if r.blame(m.String(), b); g.Thorough {
				node.Blockers = lo.Map(r.checks.All(m, b), func(b room.Blocker, _ int) status.Finding { return r.finding(b.Reason, b.Pod) })
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func (r *reporter) stepRow(w *fleet.Work) status.Node {
	g := r.Group
	node := status.Node{Name: w.Node, Instance: w.Instance, Zone: w.Zone, State: status.NodeState(w.Phase), Since: w.Since, Reason: w.Waits}
	if !w.Active() {
		return node
	}
	if g.Thorough && (w.Phase == fleet.Launching || w.Goal.Ordered() && !w.Goal.Replaces()) && w.Began.Equal(g.Now) {
		node.State, node.Since, node.Reason = status.NodeQueued, time.Time{}, reason.Reason{} // a plan starts nothing
	}
	moved := lo.Latest(append(lo.Map(w.Drain.Trips, func(t *health.Trip, _ int) time.Time { return t.Left }), w.Since)...)
	if stall := g.Settings.StallTimeout; node.Reason.Holds() && node.Reason.Remedy == "" && g.Lasted(moved, stall) {
		node.Reason = node.Reason.Fix("this has not changed for %s (ROLLER_STALL_TIMEOUT), so find out why; the roll goes on by itself once it does", reason.Span(stall))
	}
	if r.decision.Frozen() {
		node.Reason = cmp.Or(r.decision.Hold.Reason, g.Failure.Reason)
	}
	if w.Old != nil {
		node.Why, node.Deadline, node.Forecast = w.Why(), w.Old.Goal.By, r.forecast(w.Old)
		r.blame(w.String(), refusal(w))
	}
	return node
}

// refusal is the pod whose eviction a budget or a webhook refuses, if that is what the step waits for.
func refusal(w *fleet.Work) room.Blocker {
	refused := w.Drain.Refused()
	if refused == nil || w.Waits.Code != reason.BudgetSpent && w.Waits.Code != reason.EvictionRefused {
		return room.Blocker{}
	}
	return room.Blocker{Reason: w.Waits, Pod: w.Old.Load().Find(refused.UID)}
}
