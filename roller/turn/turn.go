package turn

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/supply"
)

// Facts are what the rules are applied to.
type Facts struct {
	Room      *room.Room
	Checks    *blocker.Checks
	Pacer     *eviction.Pacer
	Decisions roll.Decisions
	// Gate is nil when no health gate is set.
	Gate *Gate
}

// Gate is the last check of the health gates. Its times are zero before the first.
type Gate struct {
	Closed       reason.Reason
	Began, Ended time.Time
}

// Turns are the queues of all groups, and the rules that span them.
type Turns struct {
	Facts
	fleet    *fleet.Fleet
	stocks   supply.Stocks
	recovery *recovery.Recovery
	queues   map[*fleet.Group]*Queue
}

// New lines up the outdated nodes of each group that is planned.
func New(facts Facts) *Turns {
	r := facts.Room
	t := &Turns{Facts: facts, fleet: r.Fleet, stocks: r.Stocks, recovery: r.Recovery, queues: map[*fleet.Group]*Queue{}}
	for _, g := range t.fleet.Groups {
		verdict := t.recovery.Of(g)
		q := &Queue{
			Waiting: verdict.Waiting, Behind: map[*fleet.Member]reason.Reason{},
			turns: t, group: g, stock: t.stocks[g], verdict: verdict, decision: t.Decisions[g],
		}
		if t.queues[g] = q; g.Planned() {
			q.fill()
		}
	}
	return t
}

// Queue returns a group's.
func (t *Turns) Queue(g *fleet.Group) *Queue { return t.queues[g] }

// Gates waits for nothing when a recent check, begun no earlier than since, found the gates open.
// A closed gate stays closed while it is checked again.
func (t *Turns) Gates(since time.Time) reason.Wait {
	if t.Gate == nil {
		return reason.Wait{}
	}
	stale := t.Gate.Ended.Add(min(t.fleet.Settings.Interval, 10*time.Second))
	if t.Gate.Began.Before(since) || !t.fleet.Now.Before(stale) {
		return reason.Wait{Reason: cmp.Or(t.Gate.Closed, reason.Queued.Because("the health gates are being checked")), Gates: true}
	}
	return t.Gate.Closed.Till(stale)
}

// Rolling reports whether a step that takes from the group, or adds to it, is in flight or about to start.
func (t *Turns) Rolling(g *fleet.Group) bool {
	return t.queues[g].AboutToStart || slices.ContainsFunc(g.Givers, func(giver *fleet.Group) bool { return t.queues[giver].AboutToStart }) ||
		slices.ContainsFunc(g.Touching(), func(w *fleet.Work) bool { return w.Active() && !w.Goal.Undoes() })
}

// Foreseen returns the queued nodes that will move into the group, which only a thorough plan makes room for.
func (t *Turns) Foreseen(g *fleet.Group) (queued []*fleet.Member) {
	for _, giver := range g.Givers {
		queued = append(queued, lo.Filter(t.queues[giver].Members, func(m *fleet.Member, _ int) bool { return g.Thorough && t.WillMove(m) })...)
	}
	return queued
}

// WillMove disregards the groups' limits, since who asks how large the receiver ends will lift them.
func (t *Turns) WillMove(m *fleet.Member) bool {
	code := t.Checks.Found(m).Code
	return m.Goal.Moves() && (code == "" || code == reason.AtMaximum || code == reason.AtMinimum)
}

// goesAfter names an outdated node that has to go before this one, and is still to be waited for.
// A primary follows its replicas, so that a roll costs one switchover. The roller's own node follows its group.
func (t *Turns) goesAfter(m *fleet.Member, pending func(*fleet.Member) bool) reason.Reason {
	if t.recovery.Suspect(m) {
		return reason.Reason{}
	}
	ahead := func(peer *fleet.Member) bool {
		return peer != nil && peer.Outdated() && peer.Live() && precedence(peer.Load(), m.Load()) < 0 && t.stocks.Extra(peer) == nil &&
			(!m.Goal.Pressed || peer.Goal.Pressed && !peer.Goal.By.After(m.Goal.By)) && !t.Decisions[peer.Group].Hold.Holds() && pending(peer) &&
			(peer.Work != nil || !t.Checks.Examine(peer).Holds())
	}
	if m.Load().Self {
		if peer, found := lo.Find(m.Group.Members, ahead); found {
			return reason.Queued.Because("the roller's own node goes after %s", peer)
		}
	}
	for _, w := range m.Load().Quorums {
		for _, pod := range w.Members {
			if peer := t.fleet.On(pod.Node); m.Load().Primaries > 0 && ahead(peer) {
				return reason.Queued.Because("a primary goes last, after pod %s on %s", pod.Key(), peer)
			}
		}
	}
	return reason.Reason{}
}

// precedence puts primaries late and the roller's own node last. It holds across groups.
func precedence(a, b *fleet.Load) int {
	return cmp.Or(fleet.Compare(a.Self, b.Self), a.Primaries-b.Primaries)
}

// proved reports whether more than one of the group's steps may start. A move's first launch is in the receiver, unless it needs none.
func (t *Turns) proved(g *fleet.Group) bool {
	if g.Receiver == nil {
		return t.stocks[g].Boots.Proven
	}
	return t.stocks[g.Receiver].Boots.Proven || t.stocks[g].Removed > 0
}
