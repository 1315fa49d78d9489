package supply

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/news"
)

// Books enter what the other parts want, and what has happened, in a group's stock.
type Books struct {
	*Stock
	calls Calls
	news  *news.News
}

// Open takes the state over. The books' State is the next one.
func Open(state State, g *fleet.Group, facts Facts, n *news.News) *Books {
	return &Books{Stock: &Stock{State: state, Group: g, Facts: facts, narrowed: map[*fleet.Member]*cluster.Node{}}, news: n}
}

// Retarget forgets what was known of the last revision. It returns since when that one's boots have failed, or now.
func (b *Books) Retarget() (failing time.Time) {
	failing = b.Group.Now
	for _, extra := range b.Extras {
		if extra.Stage == Booting && !b.Boots.Proven && extra.Revision != "" {
			failing = lo.Earliest(failing, extra.Since)
		}
		extra.Revision = "" // so that a revert does not make its instance look outdated at birth
	}
	b.Boots, b.NoZonalLaunch, b.Shortages = boot.State{}, false, nil
	return failing
}

// Resume forgives the revision its useless instances.
func (b *Books) Resume() { b.Boots = b.Boots.Resume() }

// Close keeps only what outlasts a roll.
func (b *Books) Close() { b.State = State{Retired: b.Retired, Inherited: b.Inherited} }

// Recall books instances as borrowed that the journal had lost.
func (b *Books) Recall(members ...*fleet.Member) {
	for _, m := range members {
		revision := lo.Ternary(m.Drift == "", b.Group.Revision, "")
		b.Extras = append(b.Extras, &Extra{Stage: Booting, Instance: m.ID, Zone: m.Zone, Units: m.Weight, Revision: revision, Since: b.Group.Now})
		b.Ledger.Borrow(m.Weight)
	}
}

// Inherit takes over from aws-asg-roller, which works with one instance above the capacity in its tag.
func (b *Books) Inherit() {
	g := b.Group
	if !g.Settings.OriginalDesiredOnTag || !g.Backfills() || g.Scaling.InheritedDesired == nil || b.Inherited {
		return
	}
	b.Inherited = true
	m, found := lo.Find(g.Members, func(m *fleet.Member) bool { return !m.Outdated() })
	if found && g.Scaling.Desired == *g.Scaling.InheritedDesired+1 && len(b.Extras) == 0 {
		b.Recall(m)
		b.news.Tell(m.About(news.RollInherited.Say("took over the roll that aws-asg-roller began, and its surplus instance")))
	}
}

// Ending is how a step has let go of its instance.
type Ending int

// The endings. The zero value is none.
const (
	// GivenUp leaves the instance where it is, and Vanished means that someone else has removed it.
	GivenUp Ending = iota + 1
	Vanished
	Terminated
)

// End closes the accounts of one of the group's own steps. The extras that do not take its instance's place become spares.
func (b *Books) End(w *fleet.Work, how Ending) {
	g := b.Group
	switch {
	case how == Vanished && !w.Goal.Undoes():
		b.fillGap(w)
	case how == Terminated && w.Goal.Shrinks():
		b.Removed++
	case how == Terminated:
		b.settle(w)
	}
	if how == Terminated || how == Vanished && (w.Old == nil || w.Old.State != cloud.Standby) {
		b.retire(w.Instance, w.Node, g.Now)
	}
	if w.Goal.Then == fleet.Refill && (how == Terminated || how == Vanished && g.Backfills()) {
		old := lo.FromPtr(w.Old)
		gap := &Gap{Instance: w.Instance, Size: lo.FromPtr(cmp.Or(old.Node, g.Cluster.Node(w.Node))).Allocatable}
		b.Extras = append(b.Extras, &Extra{Stage: Awaited, Refills: gap, Zone: w.Zone, Units: max(old.Weight, 1), Revision: g.Revision, Since: g.Now})
	}
	for _, extra := range b.For(w.Instance) {
		extra.For = ""
	}
}

// fillGap leaves the replacement in the place of an instance that someone else removed. The extra is now the instance
// that the group launches to fill the gap, if it does.
func (b *Books) fillGap(w *fleet.Work) {
	for _, extra := range b.For(w.Instance) {
		switch {
		case extra.Instance == "" || extra.Stage == Faulty:
		case b.Group.Backfills():
			extra.await(b.Group.Now)
		default:
			b.drop(extra)
		}
	}
}

// settle puts as many extras in the instance's place as make up its weight. The group keeps the others too if the new
// nodes are smaller, when trying to return them would only move pods about.
func (b *Books) settle(w *fleet.Work) {
	owed, extras := lo.FromPtr(w.Old).Weight, b.For(w.Instance)
	slices.SortStableFunc(extras, func(a, b *Extra) int { return fleet.Compare(a.Instance == "", b.Instance == "") })
	var inPlace []*fleet.Member
	for _, extra := range extras {
		switch m := b.Group.Instance(extra.Instance); {
		case extra.Stage == Requested:
		case owed > 0 || len(inPlace) == 0:
			b.drop(extra)
			inPlace, owed = append(inPlace, m), owed-max(extra.Units, lo.FromPtr(m).Weight)
		case m != nil && !m.Empty() && likeness.Smaller(inPlace, w.Old) && b.MayKeep(m):
			b.Decide(Verdict{Fate: Grow, Member: m, Cause: fmt.Sprintf("the pods of %s do not fit on one node of the new size", w)})
		}
	}
}

// Verdict is what becomes of capacity that no step uses. The zero value leaves all as it is.
type Verdict struct {
	Fate Fate
	// Member is nil for what is borrowed beyond the extras, which can only be kept.
	Member *fleet.Member
	// Cause says why a group grows.
	Cause string
}

// Fate is the kind of a verdict.
type Fate int

// The fates.
const (
	// Return gives the instance back, be it a spare or one of the group's own. Reclaim does so with one that it had kept.
	Return Fate = iota + 1
	Reclaim
	// Needed holds on to a spare whose return is impossible for now.
	Needed
	// Exchange makes a spare one of the group's own, and leaves as much to be returned.
	Exchange
	// Keep leaves the capacity to the group for good. Grow does too, although its owners did not ask for it.
	Keep
	Grow
)

// Decide enters a verdict.
func (b *Books) Decide(v Verdict) {
	g, m := b.Group, v.Member
	switch v.Fate {
	case Reclaim:
		b.Ledger.Reclaim(m.Weight)
		b.Kept = max(b.Kept-1, 0)
		fallthrough
	case Return:
		if b.Extra(m.ID) == nil {
			b.Extras = append(b.Extras, &Extra{Stage: Usable, Instance: m.ID, Zone: m.Zone, Units: m.Weight, Since: g.Now})
		}
		b.Extra(m.ID).For, b.Extra(m.ID).NeededSince = m.ID, time.Time{}
	case Needed:
		b.Extra(m.ID).NeededSince = cmp.Or(b.Extra(m.ID).NeededSince, g.Now)
	case Exchange:
		b.drop(b.Extra(m.ID))
	case Keep:
		b.keep(m, b.Ledger.Borrowed)
	case Grow:
		b.Kept++
		b.Ledger.NoteKept(b.keep(m, b.Excess()), g.Now)
		if m == nil {
			b.news.Tell(news.Warning(reason.GroupGrew.Because("%s keeps the borrowed capacity, and so ends larger: %s", g.ID, v.Cause)))
			return
		}
		b.news.Tell(m.About(news.Warning(reason.GroupGrew.Because("%s keeps the borrowed %s, and so ends larger: %s", g.ID, m, v.Cause).
			Fix("an autoscaler can remove it once its pods fit elsewhere"))))
	}
}

// keep makes an extra one of the group's own, or without a member that many units. It returns how much that is.
func (b *Books) keep(m *fleet.Member, units cloud.Units) cloud.Units {
	if m != nil {
		if units = m.Weight; !b.MayKeep(m) {
			return 0
		}
		b.drop(b.Extra(m.ID))
	}
	if b.Group.Backfills() {
		b.Ledger.Keep(units)
	}
	return units
}

// EndRescues frees the extras that were launched for these pods, and leaves to the group those that the pods run on.
func (b *Books) EndRescues(pods []types.UID, keep []*fleet.Member) {
	for _, extra := range b.Where(func(e *Extra) bool { return slices.Contains(pods, e.Rescues) }) {
		extra.Rescues = ""
	}
	for _, m := range keep {
		b.keep(m, 0)
	}
}
