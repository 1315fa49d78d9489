package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

// state is the one place that says how a group stands.
func (g *group) state() (status.GroupState, reason.Reason) {
	halt := g.halt()
	if g.successor != nil {
		halt = cmp.Or(halt, g.successor.halt())
	}
	waits, blocked := cmp.Or(g.failure().Reason, g.hold.Reason, g.waiting), g.allBlocked()
	behind, standby := len(g.behind()), g.onStandby()
	switch idle := len(g.steps) == 0 && len(g.journal.Extras) == 0; {
	case halt.Holds():
		return status.Halted, halt
	case waits.Code == reason.Soaking: // it is part of every roll
		return status.Rolling, waits
	case waits.Code == reason.ManagedElsewhere && waits == g.StandBack && !g.Updating() && g.outdatedLeft()+behind > 0:
		return status.NotRolled, waits
	case waits.Holds():
		return status.Waiting, waits
	case behind > 0 && (g.pass.snapshot.AssumeOutdated || idle && g.outdatedLeft() == 0):
		return status.NotRolled, reason.ManagedElsewhere.
			Because("%s has outdated instances, but belongs to the EKS managed node group %q, which EKS rolls itself", g.ID, g.Aliases[0]).
			Fix("update it through EKS, or move its pods with zoneroller replace --group %s --with GROUP", text.Quote(g.Aliases[0]))
	case blocked.Holds() && len(g.steps) == 0:
		return status.Blocked, blocked
	case g.outdatedLeft() > 0 || !idle:
		return status.Rolling, reason.Reason{}
	case len(standby) > 0:
		return status.Blocked, standby[0].Reason
	case g.successor != nil:
		return status.Moved, reason.Reason{}
	}
	return status.UpToDate, reason.Reason{}
}

// doubt is what may hide an order to replace nodes, whichever hold the group shows.
func (g *group) doubt() reason.Reason {
	return cmp.Or(g.pass.snapshot.badOrders(), g.settings.Hold, g.badOrder, g.orderAhead())
}

func (g *group) orderAhead() reason.Reason {
	if !g.ordersAhead() {
		return reason.Reason{}
	}
	return reason.BadOrder.
		Because("the nodes of %s are to be replaced through %s, which is in the future, so none is", g.ID, g.order.ReplaceThrough.Format(time.RFC3339)).
		Fix("set the clock right where the order was given, and give it again")
}

// behind are the instances that are outdated, and that only EKS may replace.
func (g *group) behind() []*member {
	if !g.OnlyByOrder || !g.Selected || g.successor != nil {
		return nil
	}
	return lo.FilterMap(g.Instances, func(i cloud.Instance, _ int) (*member, bool) {
		m := g.byID[i.ID]
		return m, i.Drift != "" && m.State != cloud.Leaving
	})
}

// onStandby are the instances that have to go, and cannot until they are back in service.
func (g *group) onStandby() (nodes []status.Node) {
	for _, instance := range g.Instances {
		m := g.byID[instance.ID]
		if m.State != cloud.Standby || m.step != nil {
			continue
		}
		if _, why := g.whyOutdated(m); why != "" {
			nodes = append(nodes, status.Node{
				Name: m.nodeName(), Instance: m.ID, Zone: m.Zone, Why: why, State: status.NodeBlocked,
				Reason: reason.Standby.Because("instance %s is outdated, but on standby", m.ID).
					Fix("put it back in service with aws autoscaling exit-standby --auto-scaling-group-name %s --instance-ids %s", text.Quote(g.ID.Name()), m.ID),
			})
		}
	}
	return nodes
}

// uncounted are the outdated instances that no roll will get to: those that are left to EKS, and those on standby.
func (g *group) uncounted(standby []status.Node) []*member {
	left := slices.DeleteFunc(g.behind(), func(m *member) bool { return m.outdated != "" })
	return lo.Union(left, lo.Map(standby, func(n status.Node, _ int) *member { return g.byID[n.Instance] }))
}
