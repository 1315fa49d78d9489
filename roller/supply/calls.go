package supply

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
)

// Calls change a group's size, in the order of the fields.
type Calls struct {
	Raise        *Raise
	Terminations []Termination
	Launches     []Launch
}

// Adds reports whether they make the group larger.
func (c Calls) Adds() bool { return c.Raise != nil || len(c.Launches) > 0 }

// Raise raises desired capacity.
type Raise struct{ From, To cloud.Units }

// Termination terminates an instance.
type Termination struct {
	Instance  cloud.InstanceID
	Name      types.NodeName
	Decrement bool
	// Node has to be drained still. It is nil when there is none to check.
	Node *cluster.Node
}

// Launch launches into a zone.
type Launch struct {
	cloud.Launch
	// LookUp is set for a token that is too old to replay.
	LookUp bool
}

// Fill gets what is wanted: a spare for one of the group's own steps if there is one, and else as many launches as it may.
func (b *Books) Fill(want Want) {
	g := b.Group
	if spare := b.SpareIn(want.Zone); spare != nil && g.Lists(want.For) { // a move has counted on the spares already
		m := g.Instance(spare.Instance)
		// It is judged anew, for what this node's pods rely on.
		spare.For, spare.Stage, spare.NeededSince = want.For, lo.Ternary(b.Unusable(m, want.Like) == "", Usable, Booting), time.Time{}
		if m.Node != nil {
			spare.Since = g.Now
		}
		b.news.Tell(want.Like.About(news.SpareAssigned.Say("the spare %s replaces %s", m, want.Like)))
		return
	}
	for n := 0; n < want.Count && !b.MayBorrow(want).Holds(); n++ {
		extra := &Extra{Stage: Awaited, For: want.For, Rescues: want.Rescues, Zone: want.Zone, Units: b.Units(want.Like), Revision: g.Revision, Since: g.Now}
		if b.Raises() {
			b.raise(b.Uncovered() + extra.Units)
		} else {
			b.raise(b.Uncovered())
			b.request(extra)
		}
		b.Extras = append(b.Extras, extra)
	}
}

func (b *Books) request(extra *Extra) {
	g := b.Group
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", g.ID, extra.For, g.Now.UnixNano(), len(b.Extras)))
	extra.Stage, extra.Token, extra.Revision, extra.Since = Requested, cloud.Token(fmt.Sprintf("%x", sum[:10])), g.Revision, g.Now
}

func (b *Books) raise(units cloud.Units) {
	if units > 0 {
		b.Ledger.AskRaise(units, b.Group.Now)
		b.calls.Raise = &Raise{From: b.Desired(), To: b.Desired() + b.Ledger.Raise.Units}
	}
}

// Terminate decrements desired capacity only when that gives back what is borrowed, or what the owners have given up.
func (b *Books) Terminate(w *fleet.Work) {
	g, weight := b.Group, w.Old.Weight
	t := Termination{Instance: w.Instance, Name: w.Node, Node: lo.Ternary(g.Settings.Drain, w.Old.Node, nil)}
	switch {
	case !g.Backfills():
	case w.Goal.Shrinks():
		t.Decrement = b.Ledger.AskRemoval(w.Instance, weight, g.Now)
	default:
		t.Decrement = len(b.For(w.Instance)) > 0 && b.Ledger.MayDecrement(weight)
		b.Ledger.AskTermination(w.Instance, lo.Ternary(t.Decrement, weight, 0), g.Now)
	}
	b.calls.Terminations = append(b.calls.Terminations, t)
}

// ForgetRefills leaves the gaps to the group, once its roll is halted or undone.
func (b *Books) ForgetRefills() {
	b.Extras = b.Where(func(e *Extra) bool { return e.Refills == nil || e.Stage == Requested })
}

// tokenLife is how long a launch is replayed. AWS forgets a token after eight hours, and would launch again.
const tokenLife = 7 * time.Hour

// Calls adds to those of this pass every launch that has no answer, for the first time or again.
// held means that the group starts nothing.
func (b *Books) Calls(held bool) Calls {
	g, ledger := b.Group, &b.Ledger
	if g.BackingOff() {
		return b.calls
	}
	// For as long as a raise is in doubt, an autoscaler's would pass for it.
	inDoubt := ledger.Raise.Units > 0 && !ledger.Raise.Refused && b.calls.Raise == nil
	switch {
	case !inDoubt || g.Scaling.Desired != ledger.Expected || held:
	case !g.Fresh:
		b.news.Await(g.ReadAgain())
	default:
		ledger.RepeatRaise(g.Now)
		b.calls.Raise = &Raise{From: b.Desired(), To: b.Desired() + ledger.Raise.Units}
	}
	// Without this, AWS would scale in an instance that the group keeps, has paid for twice, or has lost to a stale write.
	if ledger.Owed() > 0 && g.Other != cloud.Deleting && b.calls.Raise == nil && len(b.calls.Terminations) == 0 && !b.news.Await(b.FreshRead()) {
		b.raise(ledger.Owed())
	}
	for _, extra := range b.Extras {
		// The old node counts against a NodePool's limits until it is gone.
		if !g.Backfills() && extra.Stage == Awaited && extra.Refills != nil && !g.Lists(extra.Refills.Instance) && !b.Shortage(extra.Zone).Holds() {
			b.request(extra)
		}
		if extra.Stage == Requested {
			b.calls.Launches = append(b.calls.Launches, Launch{LookUp: g.Lasted(extra.Since, tokenLife), Launch: cloud.Launch{
				Token: extra.Token, Zone: extra.Zone, Units: extra.Units, Replaces: lo.Ternary(g.Lists(extra.For), extra.For, ""),
				Marks: marks.AtLaunch(g.Settings.Namespace, g.ID, g.Keep()),
			}})
		}
	}
	return b.calls
}
