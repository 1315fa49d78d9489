package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
)

// search is one proof in the making.
type search struct {
	Drain
	m       *Model
	start   checkpoint
	drained *host
	pods    []*resident
	// preferred holds the replacements and the predicted nodes.
	preferred []*host
	// others holds the remaining destinations, ranked once they are needed.
	others map[*nodeSet][]*host
	// effort is the number of nodes that may still be looked at before a unit is given up.
	effort int
}

// The limits of backtracking. Reaching one refuses a unit that might have fitted, and never the reverse.
const (
	baseEffort    = 20_000
	effortPerNode = 30
	// triesPerDomain is how many nodes are tried for a leader in a domain where its followers keep failing.
	triesPerDomain = 8
)

func (m *Model) newSearch(d Drain) *search {
	s := &search{Drain: d, m: m, drained: cmp.Or(m.host(d.Node.Name), &host{Node: d.Node}), others: map[*nodeSet][]*host{}}
	s.pods = lo.Uniq(lo.Map(d.Pods, func(pod *cluster.Pod, _ int) *resident { return m.resident(pod) }))
	s.start = m.checkpoint()
	m.cordon(s.drained)
	for _, r := range s.pods {
		if d.StartsFirst != nil && r.listed.Node == d.Node.Name && d.StartsFirst(r.listed) {
			s.leaveInPlace(r.listed)
		}
	}
	for _, name := range d.Prefer {
		if h := m.host(name); h != nil {
			s.preferred = append(s.preferred, h)
		}
	}
	for _, node := range d.Predicted {
		m.addPredicted(node)
	}
	s.preferred = append(s.preferred, m.predicted...)
	return s
}

// leaveInPlace adds the pod as it will be while its successor is scheduled: on its node, and released.
func (s *search) leaveInPlace(pod *cluster.Pod) {
	released := *pod
	released.Labels = lo.OmitByKeys(pod.Labels, []string{cluster.HashLabel})
	r := newResident(&released)
	r.host, r.followed = s.drained, true
	set(s.m, &s.m.unlisted, append(s.m.unlisted, r))
}

// preferredRank is better than any that a caller gives.
const preferredRank = Welcome - 1

func (s *search) rank(h *host) Rank {
	switch {
	case slices.Contains(s.preferred, h):
		return preferredRank
	case h.predicted:
		return Excluded
	case s.Rank == nil:
		return Welcome
	}
	return s.Rank(h.Node)
}

// ranked returns the hosts that are neither preferred nor excluded, best first.
func (s *search) ranked(hosts []*host) []*host {
	welcome, lastResort := []*host{}, []*host{}
	for _, h := range hosts {
		switch s.rank(h) {
		case Welcome:
			welcome = append(welcome, h)
		case LastResort:
			lastResort = append(lastResort, h)
		}
	}
	return append(welcome, lastResort...)
}

// fallback returns the nodes to try when the preferred ones will not do.
func (s *search) fallback(f *fit) []*host {
	a := &f.attraction
	switch {
	case f.r.Unjudged != "" || !f.nowhere.passed():
		return nil
	case len(f.holders) > 0:
		return s.ranked(f.holders[:1])
	case !a.first && slices.ContainsFunc(a.terms, func(t corev1.PodAffinityTerm) bool { return t.TopologyKey == corev1.LabelHostname }):
		return s.ranked(lo.Uniq(lo.Map(a.leaders, func(leader *resident, _ int) *host { return leader.host })))
	}
	candidates := s.m.candidates(f.r)
	if s.others[candidates] == nil {
		s.others[candidates] = s.ranked(candidates.hosts)
	}
	return s.others[candidates]
}

// destinations yields the nodes that can take the pod, best first.
func (s *search) destinations(f *fit) iter.Seq[*host] {
	return func(yield func(*host) bool) {
		for _, h := range s.preferred {
			s.effort--
			if f.destination(h) && s.alike(f.r, h) && !yield(h) {
				return
			}
		}
		for _, h := range s.fallback(f) {
			s.effort--
			if f.destination(h) && !yield(h) {
				return
			}
		}
	}
}

// alike holds a pod with a constraint that cannot be judged to a replacement no smaller than its node.
func (s *search) alike(r *resident, h *host) bool {
	return r.Unjudged == "" || s.rank(h) == preferredRank && likeForLike(h.Node, s.Node)
}

func (s *search) refuse(f *fit) *Refusal {
	judge := func(h *host) verdict {
		switch v := f.judge(h, true); {
		case !v.passed():
			return v
		case !s.alike(f.r, h):
			return verdict{unlike, f.r.Unjudged}
		}
		return verdict{cause: excluded}
	}
	refusal := &Refusal{Pod: f.r.listed, counts: f.tally(true, judge)}
	refusal.StartsFirst = s.StartsFirst != nil && s.StartsFirst(f.r.listed)
	countRuns(refusal.counts, s.m.predicted, judge)
	return refusal
}

// deadEnd is the furthest that a unit got.
type deadEnd struct {
	member  int
	refusal *Refusal
}

// land seats the members from the given one on, or changes nothing. end may be nil when the cause does not matter.
func (s *search) land(u unit, from int, end *deadEnd) bool {
	s.effort = baseEffort + effortPerNode*len(s.m.hosts)
	return s.backtrack(u, from, end)
}

func (s *search) backtrack(u unit, i int, end *deadEnd) bool {
	if i == len(u.members) {
		return true
	}
	start := s.m.checkpoint()
	f := s.evict(u, i)
	lifted, failures := s.m.checkpoint(), map[string]int{}
	for h := range s.destinations(f) {
		domain := u.domain(h)
		if failures[domain] == triesPerDomain {
			continue
		}
		s.m.seat(f.r, h)
		if s.backtrack(u, i+1, end) {
			return true
		}
		s.m.rollback(lifted)
		failures[domain]++
		if s.effort <= 0 {
			break
		}
	}
	if end != nil && len(failures) == 0 && (end.refusal == nil || i > end.member) {
		*end = deadEnd{i, s.refuse(f)}
	}
	s.m.rollback(start)
	return false
}

// evict lifts a member and those that leave with it. Later members are still where they were, as they will be in fact.
func (s *search) evict(u unit, i int) *fit {
	r := u.members[i]
	s.m.lift(r)
	for _, partner := range u.with[r] {
		if slices.Index(u.members, partner) > i {
			s.m.lift(partner)
		}
	}
	return s.m.fit(r, s.drained)
}
