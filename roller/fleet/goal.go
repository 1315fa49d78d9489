package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// Goal says that a node has to go, and how. The zero value lets it stay.
//
//	Work                           Source          Then
//	A roll                         Itself          Repay
//	Evening out the zones          Itself          Even
//	A move or a handover           another group   Shrink
//	A removal                      none            Shrink
//	A roll without surge           none            Refill
//	The return of a spare          none            Repay
//	The way back for hurt pods     none            Stay
type Goal struct {
	Why string `json:"why"`
	// Source is where its pods get new room. Without one they need room that exists.
	Source cloud.GroupID `json:"source,omitempty"`
	Then   Then          `json:"then"`
	// Only, unless empty, holds the pods that leave.
	Only []types.UID `json:"only,omitempty"`

	// Since is when the node became outdated, and By when it has to be gone. The latter may be zero.
	Since, By time.Time `json:"-"`
	// Pressed means that By is so near that the soft rules yield.
	Pressed bool `json:"-"`
}

// Itself is the Source of a goal whose own group makes the room.
const Itself cloud.GroupID = "itself"

// Then is what becomes of the group's size once the pods have left.
type Then string

// The ways to end.
const (
	// Repay gives back what was borrowed. Even does too, and has borrowed in the emptiest zone.
	Repay Then = "repay"
	Even  Then = "even"
	// Shrink leaves the group smaller, and Refill lets it launch the replacement afterwards.
	Shrink Then = "shrink"
	Refill Then = "refill"
	// Stay keeps the instance.
	Stay Then = "stay"
)

// Holds reports whether there is a goal at all.
func (g Goal) Holds() bool { return g.Then != "" }

// Valid reports whether this release knows such a goal.
func (g Goal) Valid() bool { return slices.Contains([]Then{Repay, Even, Shrink, Refill, Stay}, g.Then) }

// Launches reports whether its pods are given new room.
func (g Goal) Launches() bool { return g.Source != "" }

// Shrinks reports whether the group ends smaller by the instance.
func (g Goal) Shrinks() bool { return g.Then == Shrink }

// Moves reports whether its pods go to another group.
func (g Goal) Moves() bool { return g.Shrinks() && g.Launches() }

// Replaces reports whether a node of the same group comes first.
func (g Goal) Replaces() bool { return g.Then == Repay && g.Launches() }

// Rolls reports whether a node of the same group takes its place, before or after.
func (g Goal) Rolls() bool { return g.Replaces() || g.Then == Refill }

// BringsRevision reports whether pods are moved for the sake of what the group rolls to.
func (g Goal) BringsRevision() bool { return g.Rolls() || g.Moves() }

// Undoes reports whether it takes back something that a roll has done, which few holds stop.
func (g Goal) Undoes() bool { return g.Then == Stay || g.Then == Repay && !g.Launches() }

// Ordered reports whether it comes from the group's owners, and not from the roller's own doings.
func (g Goal) Ordered() bool { return g.Rolls() || g.Shrinks() }

// State is what a group remembers of its goals, for as long as it has any.
type State struct {
	// Outdated holds when the nodes became so, whatever has been added to the cause since.
	Outdated []Batch `json:"outdated,omitempty"`
	// Due and Pressed are the latest end of life that has made a node outdated, and the latest deadline that has pressed.
	// Each stays so, although the work that is left gets less.
	Due     time.Time `json:"due,omitzero"`
	Pressed time.Time `json:"pressed,omitzero"`
}

// Batch is the instances that became outdated together, sorted.
type Batch struct {
	Since     time.Time          `json:"since"`
	Instances []cloud.InstanceID `json:"instances"`
}

func (g *Group) setGoals() {
	was, known := g.Goals, map[cloud.InstanceID]time.Time{}
	for _, batch := range was.Outdated {
		for _, id := range batch.Instances {
			known[id] = batch.Since
		}
	}
	g.Goals = State{Due: g.dueThrough(was.Due)}
	batches := map[time.Time][]cloud.InstanceID{}
	for _, m := range g.Members {
		if m.Goal = g.GoalOf(m); !m.Goal.Holds() {
			continue
		}
		g.Going++
		m.Goal.Since = earliest(earliest(m.Goal.Since, g.Now), known[m.ID]).UTC()
		if m.Node != nil {
			batches[m.Goal.Since] = append(batches[m.Goal.Since], m.ID)
		}
	}
	for _, since := range slices.SortedFunc(maps.Keys(batches), time.Time.Compare) {
		g.Goals.Outdated = append(g.Goals.Outdated, Batch{since, slices.Sorted(slices.Values(batches[since]))})
	}
	if g.press(was.Pressed); g.Going == 0 {
		g.Goals = State{}
	}
}

// GoalOf also answers for an instance that is not live, and so has no goal.
func (g *Group) GoalOf(m *Member) Goal {
	var uid types.UID
	if m.Node != nil {
		uid = m.Node.Object.UID
	}
	ends := g.EndOf(m)
	goal := Goal{Then: Shrink, By: earliest(ends.By, g.Orders.Deadlines[uid])}
	switch {
	case !g.Selected:
		return Goal{}
	case g.Orders.Remove[uid] != "":
		goal.Why = "removal requested"
		return goal
	case g.Receiver != nil:
		ordered := lo.Ternary(g.Order.ReplaceWith != "", g.Order.Deadline, g.request(m, uid).By)
		goal.Why, goal.Source, goal.By = "its pods move to "+string(g.Receiver.ID), g.Receiver.ID, earliest(goal.By, ordered)
		return goal
	case g.OnlyByOrder && !g.AssumeOutdated || g.ReceiverName() != "":
		return Goal{}
	}
	if goal.Source, goal.Then = Itself, Repay; g.Policy.Surge.None() {
		goal.Source, goal.Then = "", Refill
	}
	// The first cause is the one that is told, and the nearest deadline the one that counts.
	for _, cause := range [...]Goal{{Why: m.Drift}, {Why: lo.Ternary(g.AssumeOutdated, "assumed outdated", "")}, g.request(m, uid), ends, g.age(m)} {
		goal.Why, goal.Since, goal.By = cmp.Or(goal.Why, cause.Why), earliest(goal.Since, cause.Since), earliest(goal.By, cause.By)
	}
	return lo.Ternary(goal.Why != "", goal, Goal{})
}

func (g *Group) request(m *Member, uid types.UID) Goal {
	const why = "replacement requested"
	switch through := g.Order.ReplaceThrough; {
	case m.Node == nil:
	case !through.IsZero() && !m.Joined().After(through) && !g.OrderAhead().Holds():
		return Goal{Why: why, By: g.Order.Deadline}
	case g.Orders.Replace[uid] != "":
		return Goal{Why: why}
	}
	return Goal{}
}

func (g *Group) age(m *Member) Goal {
	if maxAge := g.Settings.MaxNodeAge; m.Node != nil && maxAge > 0 && g.Now.Sub(m.Joined()) > maxAge {
		return Goal{Why: "older than " + reason.Span(maxAge), Since: m.Joined().Add(maxAge)}
	}
	return Goal{}
}

// earliest passes over a time that is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
