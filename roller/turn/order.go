package turn

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
)

// place is what decides a node's place in the queue.
type place struct {
	*fleet.Member
	hurt, ailing bool
	setbacks     int
	// born is when the oldest node of its revision joined, and volumes the zone that it is tied to.
	born    time.Time
	volumes cluster.Zone
	// fullness is how many nodes its zone has when it goes for good.
	fullness int
}

// firm is the part of the order that nothing overrides: hurt pods, then deadlines, with the nodes that go last at the end.
func firm(a, b place) int {
	if order := fleet.Compare(b.hurt, a.hurt); order != 0 {
		return order
	}
	if order := a.Goal.By.Compare(b.Goal.By); order != 0 && a.Goal.Pressed && b.Goal.Pressed {
		return order
	}
	return cmp.Or(fleet.Compare(b.Goal.Pressed, a.Goal.Pressed), precedence(a.Load(), b.Load()), a.setbacks-b.setbacks,
		fleet.Compare(a.Goal.By.IsZero(), b.Goal.By.IsZero()), a.Goal.By.Compare(b.Goal.By))
}

// wise puts early the nodes with pods that are down. The oldest revision goes before newer ones, or frequent revisions
// would move the same pods again and again. Stateful nodes come early, because they go one at a time, and those whose
// drain may well time out come late, where they hold up no other.
func wise(a, b place) int {
	return cmp.Or(firm(a, b), fleet.Compare(a.Load().Immovable, b.Load().Immovable), fleet.Compare(b.ailing, a.ailing), a.born.Compare(b.born),
		fleet.Compare(len(b.Load().Quorums) > 0, len(a.Load().Quorums) > 0), cmp.Compare(a.volumes, b.volumes), cmp.Compare(a.ID, b.ID))
}

// fill orders the outdated instances, and makes the cheap checks.
func (q *Queue) fill() {
	t, g := q.turns, q.group
	if g.Going == 0 {
		return
	}
	born := map[cloud.Revision]time.Time{}
	for _, m := range g.Members {
		born[m.Revision] = lo.Earliest(cmp.Or(born[m.Revision], g.Now), cmp.Or(m.Joined(), g.Now))
	}
	places := lo.Map(g.Where(func(m *fleet.Member) bool { return m.Outdated() && m.Work == nil && q.stock.Extra(m.ID) == nil }), func(m *fleet.Member, _ int) place {
		t.Checks.Glance(m, q.decision.Bars(m))
		return place{
			Member: m, hurt: t.recovery.Suspect(m), ailing: q.ailing(m), setbacks: q.setbacks()[m.ID].Count,
			born: born[m.Revision], volumes: lo.Ternary(t.Room.Of(m).Zonal(), m.Zone, ""),
		}
	})
	slices.SortFunc(places, wise)
	q.takeZonesInTurn(places)
	q.Members = lo.Map(places, func(p place, _ int) *fleet.Member { return p.Member })
}

// ailing reports whether a pod has stopped being Ready on a node that a roll may just have brought.
func (q *Queue) ailing(m *fleet.Member) bool {
	return !q.decision.LastProgress.IsZero() && m.JoinedAfter(q.group.Now.Add(-24*time.Hour)) &&
		slices.ContainsFunc(m.Load().Pods, func(pod *cluster.Pod) bool { return !pod.FellAt().IsZero() })
}

// takeZonesInTurn has the nodes that go for good come from the fullest zone each time, so that the group is even
// wherever that stops. It keeps the order within a zone.
func (q *Queue) takeZonesInTurn(places []place) {
	if !slices.ContainsFunc(places, func(p place) bool { return p.Goal.Shrinks() }) {
		return
	}
	counts := q.stock.FinalCounts()
	for i, p := range places {
		if p.Goal.Shrinks() && !q.turns.Checks.Blocked(p.Member) {
			places[i].fullness = counts[p.Zone]
			counts[p.Zone]--
		}
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Or(firm(a, b), b.fullness-a.fullness) })
}

// Steady orders nodes that are not about to go. Their places in the queue change with each pod that flaps.
func Steady(a, b *fleet.Member) int {
	return cmp.Or(fleet.Compare(a.Goal.By.IsZero(), b.Goal.By.IsZero()), a.Goal.By.Compare(b.Goal.By), cmp.Compare(a.ID, b.ID))
}
