package placement

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// domains is a set of topology domains. It has a key or two, and is asked about every node, so it is no map.
type domains []keyedDomains

type keyedDomains struct {
	key    string
	values map[string]bool
}

func (d *domains) add(key string, h *host) {
	value, ok := h.label(key)
	if !ok {
		return
	}
	if d.of(key) == nil {
		*d = append(*d, keyedDomains{key, map[string]bool{}})
	}
	d.of(key)[value] = true
}

func (d domains) of(key string) map[string]bool {
	keyed, _ := lo.Find(d, func(keyed keyedDomains) bool { return keyed.key == key })
	return keyed.values
}

func (d domains) contain(h *host) bool {
	return slices.ContainsFunc(d, func(keyed keyedDomains) bool {
		value, ok := h.label(keyed.key)
		return ok && keyed.values[value]
	})
}

// attraction is where a pod's required affinity lets it go.
type attraction struct {
	terms []corev1.PodAffinityTerm
	// leaders are the pods that satisfy it. A terminating pod is none, because it will be gone.
	leaders []*resident
	domains domains
	// first is true for the first pod of a set that selects itself, which may go anywhere.
	first bool
}

// leaders returns every other pod that could satisfy the follower's affinity, with or without a place.
func (ro *roster) leaders(follower *resident) (found []*resident) {
	terms := affinityTerms(follower.Pod)
	if len(terms) == 0 {
		return nil
	}
	for r := range ro.selected(follower, &terms[0]) {
		if r != follower && (len(terms) == 1 || ro.follows(follower, r)) {
			found = append(found, r)
		}
	}
	return found
}

func (m *Model) attraction(r *resident) attraction {
	a := attraction{terms: affinityTerms(r.Pod)}
	a.leaders = slices.DeleteFunc(m.leaders(r), func(leader *resident) bool { return !leader.staying() })
	for _, leader := range a.leaders {
		for _, term := range a.terms {
			a.domains.add(term.TopologyKey, leader.host)
		}
	}
	a.first = len(a.domains) == 0 && m.follows(r, r)
	return a
}

func (a *attraction) allows(h *host) bool {
	for i := range a.terms {
		key := a.terms[i].TopologyKey
		if value, ok := h.label(key); !ok || !a.first && !a.domains.of(key)[value] {
			return false
		}
	}
	return true
}

// beside returns the leaders that share a domain with the host.
func (a *attraction) beside(h *host) (found []*resident) {
	for _, leader := range a.leaders {
		if slices.ContainsFunc(a.terms, func(t corev1.PodAffinityTerm) bool {
			return leader.host != nil && leader.host.Object.Labels[t.TopologyKey] == h.Object.Labels[t.TopologyKey]
		}) {
			found = append(found, leader)
		}
	}
	return found
}

// repulsion returns the domains closed to a pod by its own anti-affinity, and by that of other pods.
func (m *Model) repulsion(r *resident, counts func(*resident) bool) (own, others domains) {
	terms := antiAffinityTerms(r.Pod)
	for i := range terms {
		for other := range m.selected(r, &terms[i]) {
			if other != r && counts(other) {
				own.add(terms[i].TopologyKey, other.host)
			}
		}
	}
	m.repellents(r, func(owner *resident, term *corev1.PodAffinityTerm) {
		if owner == r || !counts(owner) {
			return
		}
		// Replicas repel each other, so the domain is mostly closed already.
		if domain, _ := owner.host.label(term.TopologyKey); !own.of(term.TopologyKey)[domain] && m.selects(owner, term, r) {
			others.add(term.TopologyKey, owner.host)
		}
	})
	return own, others
}

// repelledEverywhere spares a look at every node for a pod whose anti-affinity closes whole zones.
func (f *fit) repelledEverywhere() bool {
	return slices.ContainsFunc(f.repelled, func(d keyedDomains) bool {
		nodes := func(value string) int { return len(f.m.nodes.labelled(d.key, []string{value}).hosts) }
		return d.key != corev1.LabelHostname && lo.SumBy(lo.Keys(d.values), nodes) == len(f.m.hosts)
	})
}
