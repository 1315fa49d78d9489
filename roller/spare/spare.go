// Package spare chooses what a group gives back: the instances that no step uses, and what it holds beyond them.
// What cannot be drained is kept, and the group then says so.
package spare

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/news"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
)

// State lasts as long as a roll.
type State struct {
	// ExcessSince is when the group was first found to hold more than its extras account for.
	ExcessSince time.Time `json:"excessSince,omitzero"`
	// Reviewed is when it last looked whether what the group was left is still needed.
	Reviewed time.Time `json:"reviewed,omitzero"`
}

// Facts are what the other parts know of the group.
type Facts struct {
	Turns *turn.Turns
	Group *fleet.Group
	Roll  roll.State
	// Protected are the instances that the roller has protected from scale-in.
	Protected []cloud.InstanceID
	// Uneven means that resuming AZRebalance would make it terminate a node.
	Uneven bool
	// Trial is true from the beginning of a trial to its end, and Trying while it uses its instance.
	Trial, Trying bool
	// Rescuing is true while a node is being got for a stranded pod.
	Rescuing bool
	News     *news.News
}

// Act is one thing to do about an instance. Any of its parts may be zero.
type Act struct {
	supply.Verdict
	// Failure keeps the instance from being chosen again, and Goal gives it a step.
	Failure setback.Failure
	Goal    fleet.Goal
}

var goBack = fleet.Goal{Why: "spare", Then: fleet.Repay}

// chooser makes one group's choices. Each is carried out by do before the next is made.
type chooser struct {
	State
	Facts
	room     *room.Room
	checks   *blocker.Checks
	stock    *supply.Stock
	decision *roll.Decision
	do       func(Act)
}

func choose(s State, f Facts, do func(Act)) *chooser {
	t := f.Turns
	return &chooser{s, f, t.Room, t.Checks, t.Room.Stocks[f.Group], t.Decisions[f.Group], do}
}

func (c *chooser) setbacks() setback.State { return c.room.Setbacks[c.Group.ID] }

func (c *chooser) decide(fate supply.Fate, m *fleet.Member) {
	act := Act{Verdict: supply.Verdict{Fate: fate, Member: m}}
	if fate == supply.Return || fate == supply.Reclaim {
		act.Goal = goBack
	}
	c.do(act)
}

// Return returns the spares that nothing will use, or keeps those that have turned out to be needed.
// It says why each of the others has to stay for now.
func Return(s State, f Facts, do func(Act)) (blocked map[*fleet.Member]reason.Reason) {
	c, g := choose(s, f, do), f.Group
	if c.decision.Frozen() || g.MayStillEvict() {
		return nil
	}
	blocked = map[*fleet.Member]reason.Reason{}
	holdsOn := sync.OnceValue(func() bool { return c.holdsOvershoot() || c.sharesSpares() || f.Trying })
	// The empty ones go first, so that no other's pods count on them, and then hop from spare to spare.
	empty, others := lo.FilterReject(c.stock.Where((*supply.Extra).Spare), func(e *supply.Extra, _ int) bool {
		m := g.Live(e.Instance)
		return m == nil || m.Empty()
	})
	for _, extra := range append(empty, others...) {
		m, faulty := g.Live(extra.Instance), extra.Stage == supply.Faulty
		switch {
		case m == nil || m.Work != nil || holdsOn() && !faulty && !m.Outdated():
		case m.Empty() && !m.Outdated() && !c.room.Recovery.Bad(m) && g.HasStep(takesPodsBack): // they may count on it
		case c.staysWithReceiver(m):
			c.decide(supply.Keep, m)
		case c.futile(m):
			blocked[m] = c.keepIfNeeded(m, c.setbacks()[m.ID].Reason)
		case c.checks.Setback(m).Holds():
			blocked[m] = c.checks.Setback(m)
		case m.Node == nil && g.Settings.Kubernetes && !faulty:
			// One that is about to join is returned once it has, by way of a cordon.
		default:
			if why := c.cannotReturn(m); why.Holds() {
				blocked[m] = c.keepIfNeeded(m, why)
			} else {
				c.decide(supply.Return, m)
			}
		}
	}
	c.evenOut()
	return blocked
}

func takesPodsBack(w *fleet.Work) bool { return w.Goal.Then == fleet.Stay && w.Busy() }

// holdsOvershoot keeps what a raise put in other zones while the roll goes on, or the next raise would land there again.
func (c *chooser) holdsOvershoot() bool {
	return c.stock.Raises() && (c.Rescuing || slices.ContainsFunc(c.Group.Served(), func(w *fleet.Work) bool {
		return w.Phase == fleet.Launching || w.Phase == fleet.Draining && !w.Slow() || c.Turns.Queue(w.Group).GoesOn()
	}))
}

// sharesSpares reports whether a move is under way, any of whose pods may land on any spare.
func (c *chooser) sharesSpares() bool {
	return slices.ContainsFunc(c.Group.Givers, func(giver *fleet.Group) bool {
		return c.Turns.Queue(giver).AboutToStart || giver.HasStep(func(w *fleet.Work) bool { return w.Supplier == c.Group && w.Active() })
	})
}

// staysWithReceiver reports whether a spare is kept for its pods, even if they fit elsewhere:
// the rest of the move will need the room, or a stateful pod would restart again.
func (c *chooser) staysWithReceiver(m *fleet.Member) bool {
	return !m.Empty() && !m.Outdated() && !c.room.Recovery.Bad(m) && c.stock.MayKeep(m) &&
		slices.ContainsFunc(c.Group.Givers, func(giver *fleet.Group) bool { return c.room.Stocks[giver].Outdated() > 0 || len(m.Load().Quorums) > 0 })
}

// maxFailedReturns is how often the return of a spare may fail before the group keeps it.
const maxFailedReturns = 2

// futile reports whether another drain would fail as the last one did.
func (c *chooser) futile(m *fleet.Member) bool {
	last := c.setbacks()[m.ID]
	return last.Count >= maxFailedReturns && !m.Empty() || last.ByBudget && m.Load().Immovable || m.Load().KeepsGetting(last.Pod)
}

// obstacle says why the node cannot be returned just now.
func (c *chooser) obstacle(m *fleet.Member) reason.Reason {
	return cmp.Or(c.checks.Setback(m), c.cannotReturn(m))
}

func (c *chooser) cannotReturn(m *fleet.Member) reason.Reason {
	if why := cmp.Or(c.staysNeeded(m), c.checks.Pods(m).Reason, c.checks.Budgets(m).Reason); why.Holds() || m.Empty() {
		return why
	}
	d := c.room.Of(m).Drain()
	if len(c.Group.Served()) > 0 { // its pods stay off the nodes that are about to go, and off their replacements
		d.Rank = c.room.Excluding(func(other *fleet.Member) bool {
			return other.Outdated() || lo.FromPtr(c.room.Stocks.Extra(other)).For != ""
		})
	}
	return room.NoDestination(c.room.Refuses(d)).Reason
}

// staysNeeded says why the node is not to be returned, although its pods might fit elsewhere.
// What its owners have scaled away has to go, and costs a member a restart if need be.
func (c *chooser) staysNeeded(m *fleet.Member) reason.Reason {
	g, r := c.Group, c.room.Recovery
	for _, pod := range m.Load().Pods {
		if pod.Ready && !pod.Terminating() && g.Cluster.Stateful(pod) && !g.Consent.Awaited(pod) && !r.Hurt(pod) && c.stock.Ledger.Surplus() <= 0 {
			return reason.NoDestination.Because("pod %s is stateful, and is not restarted only to return a node", pod.Key()).
				Fix("to move it all the same, run zoneroller remove %s", m.Node.Name)
		}
	}
	if r.Bad(m) {
		return reason.Reason{}
	}
	at := c.room.Of(m)
	return cmp.Or(at.Anchor(), at.Strands(at.WantedBy()...))
}

// keepIfNeeded lets a group end larger, once nothing in flight could still free the spare. Until then it returns why.
func (c *chooser) keepIfNeeded(m *fleet.Member, why reason.Reason) reason.Reason {
	g, stock := c.Group, c.stock
	c.decide(supply.Needed, m)
	exchange := Act{Verdict: supply.Verdict{Fate: supply.Exchange, Member: m}, Failure: setback.Failure{Setback: setback.Setback{Reason: why}, First: g.Settings.StallTimeout}}
	switch {
	case g.Receives() && stock.MayKeep(m) && !m.Outdated():
		c.decide(supply.Keep, m)
	case !g.Lasted(stock.Extra(m.ID).NeededSince, g.Lag()) || !stock.Current:
	case why.Code == reason.MemberDown || len(g.Served()) > 0 || c.Turns.Queue(g).AboutToStart || stock.Returning(c.setbacks()):
		return why
	case c.standIn() != nil:
		other := c.standIn()
		c.do(exchange)
		c.decide(supply.Return, other)
	case stock.MayKeep(m) && !c.anotherCanGo(m) && !c.awaitsNode():
		c.do(Act{Verdict: supply.Verdict{Fate: supply.Grow, Member: m, Cause: why.Message}})
	case c.checks.Setback(m).Holds():
		c.decide(supply.Exchange, m)
	default: // what is still owed is then returned on merit
		c.do(exchange)
	}
	return reason.Reason{}
}

// standIn returns a node that a NodePool has gained in this roll, and can return in the place of a spare that is needed.
// A group with a ledger finds one on merit.
func (c *chooser) standIn() *fleet.Member {
	g, started := c.Group, c.Roll.Started
	if g.Backfills() || g.Receives() || started.IsZero() {
		return nil
	}
	other, _ := lo.Find(c.byMerit(g.Members), func(m *fleet.Member) bool {
		return !m.Outdated() && m.JoinedAfter(started) && c.idle(m) && c.setbacks()[m.ID].Count == 0 && !c.cannotReturn(m).Holds()
	})
	return other
}

// idle reports whether it is one of the group's own, and has no step.
func (c *chooser) idle(m *fleet.Member) bool { return m.Work == nil && c.stock.Extra(m.ID) == nil }

func (c *chooser) anotherCanGo(m *fleet.Member) bool {
	return c.Group.Backfills() && slices.ContainsFunc(c.candidates(), func(other *fleet.Member) bool {
		return other.Weight == m.Weight && !c.futile(other) && !c.obstacle(other).Holds()
	})
}

// awaitsNode reports whether one of the group's own instances has yet to join. It may bring room, or go itself.
func (c *chooser) awaitsNode() bool {
	g := c.Group
	return g.Backfills() && g.Settings.Kubernetes && !g.Overdue(c.ExcessSince) &&
		g.Has(func(m *fleet.Member) bool { return m.Node == nil && c.stock.Extra(m.ID) == nil })
}

// evenOut evens the zones out with a drain, before AZRebalance is let to do so without one.
// After a removal it does not, nor without a surge, since its owners asked for nothing to be launched.
// Hurt pods come first, and so do the outdated nodes that can go.
func (c *chooser) evenOut() {
	g, stock, queue := c.Group, c.stock, c.Turns.Queue(c.Group)
	busy := len(g.Steps) > 0 || len(stock.Extras) > 0 || queue.AboutToStart || g.Receives() || c.decision.Hold.Holds() || queue.Waiting.Holds()
	goesFirst := func(m *fleet.Member) bool { return m.Outdated() && !c.checks.Blocked(m) || c.room.Recovery.Suspect(m) }
	if busy || !c.Uneven || g.Has(goesFirst) || c.Roll.Removed > 0 || g.Policy.Surge.None() {
		return
	}
	counts, to := g.Counts(), stock.EmptiestFirst()[0]
	m, found := lo.Find(g.Members, func(m *fleet.Member) bool {
		at := c.room.Of(m)
		return m.Node != nil && counts[m.Zone] >= counts[to]+2 && !m.Outdated() && !at.Zonal() &&
			!cmp.Or(stock.Shortage(to), c.checks.Setback(m), c.checks.Pods(m).Reason, limit.Over(stock, at.Want(to, 1))).Holds() &&
			at.WouldFit(to) == nil && !at.Backlog(to).Holds()
	})
	if found {
		c.do(Act{Verdict: supply.Verdict{Member: m}, Goal: fleet.Goal{Why: "its zone is too full", Source: fleet.Itself, Then: fleet.Even}})
	}
}
