package supply

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
)

// OwnCounts is how the group's own instances are spread.
func (s *Stock) OwnCounts() fleet.Counts {
	counts := s.Group.Counts()
	for _, extra := range s.Extras {
		if m := s.Group.Live(extra.Instance); m != nil {
			counts[m.Zone]--
		}
	}
	return counts
}

// FinalCounts is how it will be spread when the steps in flight have ended and the spares are returned.
func (s *Stock) FinalCounts() fleet.Counts {
	counts := s.OwnCounts()
	for _, extra := range s.Extras {
		if !extra.Spare() && (extra.For == "" || extra.For != extra.Instance) {
			counts[extra.Zone]++
		}
	}
	for _, w := range s.Group.Steps {
		if w.Old != nil && w.Old.Live() && !w.Goal.Undoes() && (len(s.For(w.Instance)) > 0 || w.Goal.Shrinks() && !w.Abandoned) {
			counts[w.Zone]--
		}
	}
	return counts
}

// EmptiestFirst lists the zones that the group can launch in.
func (s *Stock) EmptiestFirst() []cluster.Zone {
	counts, zones := s.FinalCounts(), slices.Clone(s.Group.Zones)
	if zones == nil {
		zones = lo.Without(lo.UniqMap(s.Group.Cluster.Nodes, func(n *cluster.Node, _ int) cluster.Zone { return n.Zone }), "")
	}
	slices.SortFunc(zones, func(a, b cluster.Zone) int { return cmp.Or(counts[a]-counts[b], cmp.Compare(a, b)) })
	return zones
}

// StaysEven reports whether AZRebalance would have no more cause to act, if one of counts were in another zone, or in none.
func (s *Stock) StaysEven(counts fleet.Counts, from, to cluster.Zone) bool {
	after := lo.Assign(counts)
	after[from]--
	after[to]++
	return !s.Balances || s.Group.Skew(after) <= max(s.Group.Skew(counts), 1)
}

// Shortage says why nothing is launched in the zone just now.
func (s *Stock) Shortage(zone cluster.Zone) reason.Reason {
	if shortage := s.Shortages[zone]; s.Group.Now.Before(shortage.Until) {
		return shortage.Reason
	}
	return reason.Reason{}
}
