package placement

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// moves describes a unit that has just been seated. For tied pods it replays the seating from start,
// because what each must wait for and keep away from depends on who has moved before it.
func (s *search) routes(u unit, start checkpoint) []Route {
	if r := u.members[0]; len(u.members) == 1 && len(affinityTerms(r.Pod))+len(s.m.sharers(r)) == 0 {
		return []Route{{Pod: r.listed, To: r.host.Name}}
	}
	hosts := lo.Map(u.members, func(r *resident, _ int) *host { return r.host })
	s.m.rollback(start)
	routes := make([]Route, len(u.members))
	for i, r := range u.members {
		f := s.evict(u, i)
		routes[i] = Route{
			Pod: r.listed, To: hosts[i].Name, With: podsOf(u.with[r]),
			AwayFrom: s.awayFrom(u, i, f, hosts[i]), After: podsOf(lo.Without(s.awaited(f, hosts[i]), u.with[r]...)),
		}
		s.m.seat(r, hosts[i])
	}
	return routes
}

func podsOf(residents []*resident) (pods []*cluster.Pod) {
	for _, r := range residents {
		pods = append(pods, r.listed)
	}
	return pods
}

// awaited returns the leaders that must land before the pod can, and keeps later units from pulling its leader away.
func (s *search) awaited(f *fit, h *host) []*resident {
	leaders := f.attraction.beside(h)
	landed := attraction{terms: f.attraction.terms}
	for _, leader := range leaders {
		if leader.moved {
			continue
		}
		set(s.m, &leader.followed, true)
		for _, term := range landed.terms {
			landed.domains.add(term.TopologyKey, leader.host)
		}
		if landed.allows(h) {
			return nil
		}
	}
	leaders = lo.Filter(leaders, func(leader *resident, _ int) bool { return leader.moved })
	for _, leader := range leaders {
		set(s.m, &leader.followed, true)
	}
	return leaders
}

// awayFrom returns the nodes that the scheduler must not choose for a member that has been lifted.
func (s *search) awayFrom(u unit, i int, f *fit, to *host) (names []types.NodeName) {
	suspects, harmful := s.m.hosts, func(*host) bool { return true }
	// The scheduler knows nothing of shared volumes, so pods that have one are left a single choice.
	if len(u.with[f.r])+len(f.holders) == 0 {
		suspects, harmful = s.suspects(u, i, f), s.strands(u, i)
	}
	for _, h := range suspects {
		if h != to && !h.predicted && f.schedulable(h) && harmful(h) {
			names = append(names, h.Name)
		}
	}
	slices.Sort(names)
	return names
}

// suspects narrows down where a member could do harm. If the later members can do without it,
// that is only where it would take their room.
func (s *search) suspects(u unit, i int, f *fit) []*host {
	defer s.m.rollback(s.m.checkpoint())
	if i+1 < len(u.members) && (f.attraction.first || !s.land(u, i+1, nil)) {
		return s.m.hosts
	}
	return lo.Uniq(lo.Map(u.members[i+1:], func(r *resident, _ int) *host { return r.host }))
}

// strands returns a test of whether a member on that node leaves a later one without a destination.
// It stops trying in a domain whose first nodes all gave the same answer.
func (s *search) strands(u unit, i int) func(*host) bool {
	type outcome struct {
		domain  string
		strands bool
	}
	seen := map[outcome]int{}
	return func(h *host) bool {
		domain := u.domain(h)
		if bad, good := seen[outcome{domain, true}], seen[outcome{domain, false}]; min(bad, good) == 0 && bad+good == triesPerDomain {
			return bad > 0
		}
		defer s.m.rollback(s.m.checkpoint())
		s.m.seat(u.members[i], h)
		strands := !s.land(u, i+1, nil)
		seen[outcome{domain, strands}]++
		return strands
	}
}
