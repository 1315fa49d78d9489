package supply

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/setback"
)

// Facts are what the other parts' states mean for a group's supply.
type Facts struct {
	// OwnMax is the maximum size that its owners have set.
	OwnMax cloud.Units
	// Balances is true if AZRebalance runs on it, or will again.
	Balances bool
	// Removed counts the nodes that the roll has made it smaller by.
	Removed int
	// APIServer is nil when its version is unknown.
	APIServer *version.Version
}

// Stock is what one group has borrowed, and could.
type Stock struct {
	State
	Facts
	Group *fleet.Group
	// Current is true when the reading shows all that the ledger knows.
	Current bool

	narrowed map[*fleet.Member]*cluster.Node
}

// Stocks holds that of every group.
type Stocks map[*fleet.Group]*Stock

// Extra returns nil for one of its group's own instances.
func (s Stocks) Extra(m *fleet.Member) *Extra { return s[m.Group].Extra(m.ID) }

// For returns a step's extras.
func (s Stocks) For(w *fleet.Work) []*Extra { return s[w.Supplier].For(w.Instance) }

// Replacements are the instances of a step's extras.
func (s Stocks) Replacements(w *fleet.Work) []*fleet.Member {
	return lo.FilterMap(s.For(w), func(e *Extra, _ int) (*fleet.Member, bool) {
		m := w.Supplier.Instance(e.Instance)
		return m, m != nil && m != w.Old
	})
}

// Coming says how far an extra has got that is not usable. old is whose pods it is for, or nil.
func (s *Stock) Coming(extra *Extra, old *fleet.Member) reason.Reason {
	g := s.Group
	switch m := g.Instance(extra.Instance); {
	case m != nil:
		return reason.Booting.Because("replacement %s in %s %s", m.ID, m.Zone, s.Unusable(m, old))
	case extra.Stage == Awaited && g.Backfills() && g.Scaling.LaunchFailure != "":
		return boot.FailureCode(g.Scaling.LaunchFailureCode).
			Because("%s has not launched the replacement wanted in %s: %s", g.ID, extra.Zone, g.Scaling.LaunchFailure).
			Fix("the group keeps trying, and nothing is evicted meanwhile")
	}
	return reason.Booting.Because("a replacement is being launched in %s", extra.Zone)
}

// Outdated counts what the roll has yet to remove. An outdated extra is returned, not replaced.
func (s *Stock) Outdated() int {
	return s.Group.Going - lo.CountBy(s.Extras, func(e *Extra) bool { m := s.Group.Live(e.Instance); return m != nil && m.Outdated() })
}

// Surge is the number of steps in flight that the group's policy allows.
func (s *Stock) Surge() int {
	own := len(s.Group.Members) - lo.CountBy(s.Extras, func(e *Extra) bool { return s.Group.Live(e.Instance) != nil })
	return min(s.Group.Policy.Surge.Of(own+s.Removed), fleet.MaxSurge)
}

// Raises reports whether the only way to an instance is to raise desired capacity and see where it lands.
func (s *Stock) Raises() bool {
	g := s.Group
	return g.Backfills() && (!g.LaunchesInZone || !g.Policy.LaunchInstances || s.NoZonalLaunch)
}

// Desired is the desired capacity by the books, which may be ahead of the reading.
func (s *Stock) Desired() cloud.Units {
	if s.Ledger.Open || !s.Group.Backfills() {
		return s.Ledger.Expected
	}
	return s.Group.Scaling.Desired
}

// OwnSize is the size that the group's owners want.
func (s *Stock) OwnSize() cloud.Units { return s.Desired() - s.Ledger.Borrowed }

// Promised is the desired capacity once the launches under way have been answered.
// The room that this pass's terminations free is not counted on, since they may fail.
func (s *Stock) Promised() cloud.Units {
	return s.Desired() + s.Ledger.Raise.Units + lo.SumBy(s.Where(Is(Requested)), func(e *Extra) cloud.Units { return e.Units })
}

// LaunchesAhead reports whether an instance above desired capacity may be AWS's own replacement for another.
func (s *Stock) LaunchesAhead() bool {
	return s.Group.Scaling.LaunchesAhead || s.Group.Has(func(m *fleet.Member) bool { return m.Doomed })
}

// Excess is the capacity that has to go, and that no extra or step accounts for. Less than any instance is none.
func (s *Stock) Excess() cloud.Units {
	g, excess := s.Group, s.Ledger.Extra()
	for _, extra := range s.Where(func(e *Extra) bool { return e.Refills == nil }) {
		excess -= max(extra.Units, lo.FromPtr(g.Instance(extra.Instance)).Weight)
	}
	for _, w := range g.Steps {
		if w.Old != nil && (w.Goal.Rolls() && w.Phase.Cordons() && len(s.For(w.Instance)) == 0 || w.Goal.Shrinks() && w.Active()) {
			excess -= w.Old.Weight
		}
	}
	if excess <= 0 || !g.Has(func(m *fleet.Member) bool { return m.Weight <= excess }) {
		return 0
	}
	return excess
}

// MayKeep reports whether the group may end larger by the instance.
func (s *Stock) MayKeep(m *fleet.Member) bool {
	return !s.Group.Backfills() || s.Ledger.MayKeep(m.Weight, s.Group.Scaling.Max)
}

// FreshRead waits for a reading that was made just now, and shows all of the roller's own writes.
func (s *Stock) FreshRead() reason.Wait {
	if s.Group.Fresh && s.Current {
		return reason.Wait{}
	}
	return s.Group.ReadAgain()
}

// Unseen reports whether a reading may lack the extra's instance only because it is older than the launch.
func (s *Stock) Unseen(extra *Extra) bool {
	g := s.Group
	return extra.Instance != "" && !g.Lists(extra.Instance) && !g.Shows(extra.Since) && (!g.Backfills() || !s.Current)
}

// User returns the step that uses the extra, or nil.
func (s *Stock) User(extra *Extra) *fleet.Work {
	w, _ := lo.Find(s.Group.Touching(), func(w *fleet.Work) bool { return w.Instance == extra.For && w.Supplier == s.Group && w.Active() })
	return w
}

// Unusable says what keeps a member from taking the pods of old, which may be nil or another group's. It completes "it ...".
func (s *Stock) Unusable(m, old *fleet.Member) string {
	switch {
	case old == nil || m.Node == nil:
		return likeness.Unusable(m, nil)
	case old.Group == s.Group || old.Node == nil:
		return likeness.Unusable(m, old.Node)
	case s.narrowed[old] == nil:
		s.narrowed[old] = old.Node
		if sample := likeness.Sample(s.Group); sample != nil && s.Extra(sample.ID) == nil {
			s.narrowed[old] = likeness.Narrowed(old.Node, sample)
		}
	}
	return likeness.Unusable(m, s.narrowed[old])
}

// SpareIn returns a spare that could serve as a replacement in the zone, or nil.
func (s *Stock) SpareIn(zone cluster.Zone) *Extra {
	return s.Find(func(e *Extra) bool {
		m := s.Group.Live(e.Instance)
		return e.Spare() && e.Stage != Faulty && m != nil && m.Zone == zone && !m.Outdated() && m.Work == nil
	})
}

// Returnable counts the spares, but for those whose return has been set back, so that they hold up no other node.
func (s *Stock) Returnable(setbacks setback.State) int {
	return lo.CountBy(s.Extras, func(e *Extra) bool {
		return e.Spare() && !s.Group.Now.Before(setbacks[e.Instance].Until) && e.NeededSince.IsZero()
	})
}

// Returning reports whether capacity that no step uses is on its way back.
func (s *Stock) Returning(setbacks setback.State) bool {
	return s.Group.Returns() > 0 || !s.Raises() && s.Returnable(setbacks) > 0
}
