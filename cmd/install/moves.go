package install

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

// Moves gives each group that an order or a tag replaces its receiver. An order for a group that has been deleted since is none.
func (v View) Moves() map[cloud.GroupID]cloud.GroupID {
	all := map[cloud.GroupID]cloud.GroupID{}
	for _, g := range v.Groups {
		if g.TaggedReplaceWith != "" {
			all[g.ID] = g.TaggedReplaceWith
		}
	}
	for group, order := range v.Orders.Groups {
		shown := lookup.ByID(v.Groups, group)
		gone := len(v.Groups) > 0 && (shown.ID == "" || shown.Reason.Code == reason.GroupMissing)
		if order.Receiver(shown.Created) != "" && !gone {
			all[group] = order.ReplaceWith
		}
	}
	return all
}

// LiftReceiversHalt goes with resuming a group, whose move may be what halted on the receiver's canary.
func (v View) LiftReceiversHalt(o *orders.Orders, group cloud.GroupID) {
	if receiver := lookup.ByID(v.Groups, group).ReplaceWith; lookup.ByID(v.Groups, receiver).State == status.Halted {
		o.Change(receiver, func(order *orders.Order) { order.LiftHalt(time.Now()) })
	}
}

// RequireMoveByOrder refuses to cancel a move that would go on all the same.
func (v View) RequireMoveByOrder(groups []cloud.GroupID) error {
	for _, group := range groups {
		if receiver := lookup.ByID(v.Groups, group).TaggedReplaceWith; receiver != "" && v.Orders.For(group).ReplaceWith == "" {
			return exit.Usage.Errorf("%s moves to %s because of its tag or annotation zoneroller/replace-with; remove that, or abort the group", group, receiver)
		}
	}
	return nil
}

// CheckMove refuses a move that would have pods move twice, or for ever.
func (v View) CheckMove(old, receiver cloud.GroupID) error {
	for _, group := range []cloud.GroupID{old, receiver} {
		if why := lookup.ByID(v.Groups, group).Reason; why.Code == reason.GroupMissing || why.Code == reason.GroupDropped {
			return exit.Usage.Errorf("%s", why.Message)
		}
	}
	m := v.Moves()
	switch next := m[receiver]; {
	case old == receiver:
		return exit.Usage.Errorf("%s cannot be its own receiver; to replace its nodes, leave --with out", old)
	case next == old:
		return exit.Usage.Errorf("%s is being replaced with %s, so this would be a cycle; first run zoneroller replace --group %s --cancel", receiver, old, text.Quote(receiver))
	case next != "":
		return exit.Usage.Errorf("%s is itself being replaced with %s; name that as the receiver, or cancel that move", receiver, next)
	}
	for _, earlier := range slices.Sorted(maps.Keys(m)) {
		shown := lookup.ByID(v.Groups, earlier)
		if over := shown.Outdated == 0 && len(shown.Zones) == 0 && shown.Revision != "" && !shown.Owes; m[earlier] == old && !over {
			return exit.Usage.Errorf("%s is the receiver of %s; first run zoneroller replace --group %s --cancel", old, earlier, text.Quote(earlier))
		}
	}
	return nil
}

// Move ties a move to the group that the service has published, or else to any that exists by now.
func (v View) Move(o *orders.Orders, groups []cloud.GroupID, receiver cloud.GroupID, deadline time.Time) {
	now := time.Now().UTC()
	for _, group := range groups {
		created := lo.CoalesceOrEmpty(lookup.ByID(v.Groups, group).Created, now)
		o.Change(group, func(order *orders.Order) { order.MoveTo(receiver, created, deadline, now) })
	}
}

// InHandovers names both sides of each handover that has left something unsettled.
func (v View) InHandovers() (groups []cloud.GroupID) {
	for _, source := range slices.Sorted(maps.Keys(v.Orders.Groups)) {
		order := v.Orders.Groups[source]
		if order.Handover && (Unsettled(lookup.ByID(v.Groups, source)) || Unsettled(lookup.ByID(v.Groups, order.ReplaceWith))) {
			groups = append(groups, source, order.ReplaceWith)
		}
	}
	return groups
}
