package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/old/journal"
)

type zoneCounts map[cluster.Zone]int

func (g *group) allows(zone cluster.Zone) bool {
	return g.Zones == nil || slices.Contains(g.Zones, zone)
}

// zoneCounts is how the group is spread now.
func (g *group) zoneCounts() zoneCounts {
	return lo.CountValuesBy(g.members, func(m *member) cluster.Zone { return m.Zone })
}

// finalCounts is how it will be spread when the steps in flight have ended and the spares are returned.
func (g *group) finalCounts() zoneCounts {
	counts := g.zoneCounts()
	for _, extra := range g.journal.Extras {
		if m := g.byID[extra.Instance]; m != nil && m.Live() {
			counts[m.Zone]--
		}
		if !extra.Spare() && extra.For != extra.Instance {
			counts[extra.Zone]++
		}
	}
	for _, s := range g.steps {
		if s.old != nil && s.old.Live() && s.Purpose != journal.Return && (len(s.extras()) > 0 || s.Purpose.Shrinks() && !s.Abandoned) {
			counts[s.Zone]--
		}
	}
	return counts
}

// skew is the difference between the fullest and the emptiest zone. From 2, AZRebalance acts.
func (g *group) skew(counts zoneCounts) int {
	sizes := lo.Map(g.Zones, func(zone cluster.Zone, _ int) int { return counts[zone] })
	return lo.Max(sizes) - lo.Min(sizes)
}

// launchZone is the zone of the instance's replacement: its own, unless that fails and its pods can do without.
func (m *member) launchZone() (cluster.Zone, reason.Reason) {
	g := m.source()
	if m.purpose == journal.Transfer {
		return m.successorZone()
	}
	if m.step != nil && m.step.Purpose == journal.Rebalance {
		zone := g.emptiestFirst()[0]
		return zone, g.shortage(zone)
	}
	why := g.shortage(m.Zone)
	if !g.allows(m.Zone) {
		why = reason.ZoneNotAllowed.Because("%s does not launch in %s, where the pods of %s have to stay", g.ID, m.Zone, m).
			Fix("allow that zone, or move the volumes")
	}
	if !why.Holds() || m.load().zonal {
		return m.Zone, why
	}
	for _, zone := range g.emptiestFirst() {
		if zone != m.Zone && !g.shortage(zone).Holds() && (!g.allows(m.Zone) || g.staysBalanced(m.Zone, zone)) && m.wouldFit(zone) == nil {
			return zone, reason.Reason{}
		}
	}
	return m.Zone, why
}

// emptiestFirst lists the zones that the group can launch in.
func (g *group) emptiestFirst() []cluster.Zone {
	counts, zones := g.finalCounts(), slices.Clone(g.Zones)
	if zones == nil {
		zones = lo.Without(lo.UniqMap(g.cluster.Nodes, func(n *cluster.Node, _ int) cluster.Zone { return n.Zone }), "")
	}
	slices.SortFunc(zones, func(a, b cluster.Zone) int { return cmp.Or(counts[a]-counts[b], cmp.Compare(a, b)) })
	return zones
}

func (g *group) staysBalanced(from, to cluster.Zone) bool {
	if !g.Backfills() || !g.Scaling.Rebalances && g.journal.Guards.Rebalance == nil {
		return true
	}
	counts := g.finalCounts()
	before := g.skew(counts)
	counts[from]--
	counts[to]++
	return g.skew(counts) <= max(before, 1)
}

// raisesToReach bounds how many instances a group launches until one lands in the zone:
// at worst, every other zone must first hold more than that one.
func (g *group) raisesToReach(zone cluster.Zone) int {
	counts, raises := g.zoneCounts(), 1
	for _, other := range lo.Without(g.Zones, zone) {
		raises += max(counts[zone]+1-counts[other], 0)
	}
	return raises
}

// shortage says why nothing is launched in the zone just now.
func (g *group) shortage(zone cluster.Zone) reason.Reason {
	if setback := g.journal.Shortages[zone]; g.now.Before(setback.Until) {
		return setback.Reason
	}
	return reason.Reason{}
}

func (g *group) backOff(zone cluster.Zone, why reason.Reason) {
	g.report(backOffZone(g.journal, zone, why, g.now, g.settings)...)
}

// backOffZone counts launches that fail together once.
func backOffZone(j *journal.Journal, zone cluster.Zone, why reason.Reason, now time.Time, s *settings.Settings) []Transition {
	earlier := j.Shortages[zone]
	if now.Before(earlier.Until) {
		return nil
	}
	switch {
	case why.Remedy != "":
	case why.Code == reason.NoCapacity:
		why.Remedy = "the launch is retried, and nothing is evicted meanwhile; more instance types would make it likelier to succeed"
	default:
		why.Remedy = "correct that; the launch is retried"
	}
	j.Shortages = lo.Assign(j.Shortages, map[cluster.Zone]journal.Setback{zone: earlier.Again(why, now, launchBackoff(0, s), s.StallTimeout)})
	return []Transition{Warning(why).about("", "", zone)}
}

func launchBackoff(earlier int, s *settings.Settings) time.Duration {
	return journal.Backoff(earlier, s.StallTimeout/16, s.StallTimeout)
}

// retriesSoon reports whether a zone's backoff is still too short to be worth releasing the guards for.
func (g *group) retriesSoon(zone cluster.Zone) bool {
	return g.shortage(zone).Holds() && launchBackoff(g.journal.Shortages[zone].Count-1, g.settings) <= g.settings.StallTimeout/4
}

// uneven reports whether resuming AZRebalance would make it terminate a node, where it would not have before the roll.
func (g *group) uneven() bool {
	suspension := g.journal.Guards.Rebalance
	return suspension != nil && g.skew(g.zoneCounts()) > max(suspension.Skew, 1)
}

// rebalance evens the zones out with a drain, before AZRebalance is let to do so without one.
// After a removal it does not, since its owners asked for nothing to be launched.
func (g *group) rebalance() {
	busy := len(g.steps) > 0 || len(g.journal.Extras) > 0 || g.aboutToStart || g.receives()
	if busy || g.hold.Holds() || g.waiting.Holds() || !g.uneven() || g.journal.Roll.Removed > 0 {
		return
	}
	counts, to := g.zoneCounts(), g.emptiestFirst()[0]
	m, found := lo.Find(g.members, func(m *member) bool {
		return m.node != nil && counts[m.Zone] >= counts[to]+2 && !m.load().zonal && m.outdated == "" &&
			!cmp.Or(g.shortage(to), m.setback(), m.podsBlocker().Reason, g.overLimit(m, to, 1)).Holds() &&
			m.wouldFit(to) == nil && !m.backlog(to).Holds()
	})
	if found {
		m.begin(journal.Rebalance, "moving %s to %s, to even out the zones", m, to).advance(journal.Launching)
	}
}
