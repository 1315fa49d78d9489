package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// unit is a set of pods whose destinations depend on each other. Most have one member.
type unit struct {
	// members are in eviction order, each after those that it follows.
	members []*resident
	// with holds, for a member, the others that are evicted at the same moment.
	with map[*resident][]*resident
	// keys are the topology keys that tie the members.
	keys []string
}

// The limits on moving pods of other nodes.
const (
	// pullDepth is the longest chain of them.
	pullDepth = 2
	// pullChoices is how many of a follower's possible leaders are tried.
	pullChoices = 4
)

// units groups the pods, most constrained first.
func (s *search) units(pods []*resident) []unit {
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, byConstraint)
	// Followers of one leader are tied too, even when it is on another node: it may have to move for all of them.
	ties := make(map[*resident][]*resident, len(pods))
	tie := func(a, b *resident) { ties[a], ties[b] = append(ties[a], b), append(ties[b], a) }
	for _, r := range pods {
		for i, other := range slices.Concat(s.m.leaders(r), s.m.sharers(r)) {
			if i == 0 && other.Movable() || slices.Contains(pods, other) {
				tie(r, other)
			}
		}
	}
	var units []unit
	for len(pods) > 0 {
		tied := reachable(pods[0], func(r *resident) []*resident { return ties[r] })
		var members []*resident
		members, pods = lo.FilterReject(pods, func(r *resident, _ int) bool { return slices.Contains(tied, r) })
		units = append(units, s.newUnit(members, false))
	}
	slices.SortStableFunc(units, func(a, b unit) int {
		return cmp.Or(trueFirst(a.members[0].underWay(), b.members[0].underWay()), trueFirst(len(a.members) > 1, len(b.members) > 1))
	})
	return units
}

// reachable includes the start.
func reachable(start *resident, next func(*resident) []*resident) []*resident {
	found := []*resident{start}
	for i := 0; i < len(found); i++ {
		for _, r := range next(found[i]) {
			if !slices.Contains(found, r) {
				found = append(found, r)
			}
		}
	}
	return found
}

func (r *resident) underWay() bool { return r.Node == "" || r.Terminating() }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// byConstraint guesses from the spec which pod has fewer nodes to choose from. Counting them would take a scan.
func byConstraint(a, b *resident) int {
	weight := func(r *resident) (sum int) {
		for _, constrained := range []bool{
			r.Unjudged != "", len(affinityTerms(r.Pod)) > 0, len(r.Claims) > 0, len(r.Requests.Extended) > 0,
			len(antiAffinityTerms(r.Pod))+len(r.HostPorts)+len(r.Spread) > 0,
		} {
			sum *= 2
			if constrained {
				sum++
			}
		}
		return sum
	}
	selective := func(r *resident) bool { return len(r.NodeSelector) > 0 || requiredNodeAffinity(r.Pod) != nil }
	return cmp.Or(
		trueFirst(a.underWay(), b.underWay()), cmp.Compare(weight(b), weight(a)), trueFirst(selective(a), selective(b)),
		cmp.Compare(b.Requests.MilliCPU, a.Requests.MilliCPU), cmp.Compare(b.Requests.Memory, a.Requests.Memory),
	)
}

// newUnit orders the pods. With atOnce, pods that follow each other leave together.
func (s *search) newUnit(pods []*resident, atOnce bool) unit {
	if len(pods) == 1 {
		return unit{members: pods}
	}
	u := unit{with: map[*resident][]*resident{}}
	partners := func(r *resident) []*resident {
		sharers := s.m.sharers(r)
		return lo.Filter(pods, func(other *resident, _ int) bool {
			return slices.Contains(sharers, other) || atOnce && s.m.follows(r, other) && s.m.follows(other, r)
		})
	}
	visited := map[*resident]bool{}
	var visit func(*resident)
	visit = func(r *resident) {
		if visited[r] {
			return
		}
		visited[r] = true
		for _, other := range pods {
			// Of two that follow each other, one that selects itself goes first, since it needs no other.
			if s.m.follows(r, other) && (!s.m.follows(other, r) || !s.m.follows(r, r)) {
				visit(other)
			}
		}
		u.members = append(u.members, r)
		if with := reachable(r, partners)[1:]; len(with) > 0 {
			u.with[r], u.keys = with, append(u.keys, corev1.LabelHostname)
		}
		for _, term := range affinityTerms(r.Pod) {
			u.keys = append(u.keys, term.TopologyKey)
		}
	}
	for _, r := range pods {
		visit(r)
	}
	u.keys = lo.Uniq(u.keys)
	return u
}

// domain is equal for nodes that are all the same to the members' ties.
func (u unit) domain(h *host) string {
	if slices.Contains(u.keys, corev1.LabelHostname) {
		return string(h.Name)
	}
	return strings.Join(lo.Map(u.keys, func(key string, _ int) string { return h.Object.Labels[key] }), "/")
}

// place seats a unit in the least disruptive way that works: one by one, all at once, or with pods of other nodes.
func (s *search) place(u unit, depth int) ([]Route, *Refusal) {
	var end deadEnd
	start := s.m.checkpoint()
	if s.land(u, 0, &end) {
		return s.routes(u, start), nil
	}
	stuck := u.members[end.member]
	if len(u.members) > 1 && s.m.follows(stuck, stuck) {
		if atOnce := s.newUnit(u.members, true); s.land(atOnce, 0, nil) {
			return s.routes(atOnce, start), nil
		}
	}
	if depth > 0 && end.refusal.Cause() >= heldElsewhere {
		for _, pulled := range s.pulls(u, stuck) {
			if routes, refusal := s.place(s.newUnit(slices.Concat(pulled, u.members), false), depth-1); refusal == nil {
				return routes, nil
			}
		}
	}
	return nil, end.refusal
}

// pulls returns sets of pods from outside the drain whose move might free the stuck one.
func (s *search) pulls(u unit, stuck *resident) (choices [][]*resident) {
	outside := func(r *resident, _ int) bool {
		return !slices.Contains(u.members, r) && !slices.Contains(s.pods, r) && !r.Terminating()
	}
	movable := func(r *resident) bool {
		return r.Movable() && !r.Gated && r.promise == nil && !r.followed && (r.Node == "" || s.MayMove != nil && s.MayMove(r.listed))
	}
	if sharers := lo.Filter(s.m.sharers(stuck), outside); len(sharers) > 0 && lo.EveryBy(sharers, movable) {
		choices = append(choices, sharers)
	}
	leaders := lo.Filter(s.m.leaders(stuck), outside)
	// A leader that is Pending costs no eviction.
	slices.SortStableFunc(leaders, func(a, b *resident) int { return trueFirst(a.underWay(), b.underWay()) })
	for _, leader := range leaders {
		if len(choices) < pullChoices && movable(leader) {
			choices = append(choices, []*resident{leader})
		}
	}
	return choices
}
