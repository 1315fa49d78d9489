package placement

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// worstCase asks whether a pod keeps a node when its rivals, the other pods in flight, land as badly for it as can be.
// A yes is certain. A no only means that the cheap bounds used here could not show it.
type worstCase struct {
	*fit
	mover *mover
	home  *host
	load  load
	// closers counts, by topology key, the rivals that close the domain they land in.
	closers map[string]int
	// balance is a spread constraint over wide domains, and fillers the number of rivals that it counts.
	balance *spread
	fillers int
}

// clashes returns the topology keys at which two pods cannot be together.
func (ro *roster) clashes(a, b *resident) (keys []string) {
	for _, pair := range [][2]*resident{{a, b}, {b, a}} {
		terms := antiAffinityTerms(pair[0].Pod)
		for i := range terms {
			if ro.selects(pair[0], &terms[i], pair[1]) {
				keys = append(keys, terms[i].TopologyKey)
			}
		}
	}
	if portsClash(a.Pod, b.Pod) || ro.needs(a).static && ro.needs(b).static {
		keys = append(keys, corev1.LabelHostname)
	}
	return keys
}

func (m *Model) newWorstCase(r *mover, home *host, rivals []*resident, l load) *worstCase {
	c := &worstCase{fit: m.fit(r.resident, home), mover: r, home: home, load: l, closers: map[string]int{}}
	// Steering passes in seconds, so it matters only to a pod that is about to go.
	c.steered = r.evicted && !r.underWay()
	for _, s := range c.spreads {
		fillers := lo.CountBy(rivals, func(rival *resident) bool { return m.selects(r.resident, &s.term, rival) })
		if fillers > 0 && c.balance == nil && s.TopologyKey != corev1.LabelHostname {
			c.balance, c.fillers = s, fillers
		}
	}
	others := lo.Without(c.spreads, c.balance)
	for _, rival := range rivals {
		keys := m.clashes(r.resident, rival)
		// A landing never lowers the least full domain, so it can close no domain but its own.
		for _, s := range others {
			if m.selects(r.resident, &s.term, rival) {
				keys = append(keys, s.TopologyKey)
			}
		}
		for _, key := range lo.Uniq(keys) {
			c.closers[key]++
		}
	}
	return c
}

func (c *worstCase) keepsNode() bool {
	wide := lo.Without(lo.Keys(c.closers), corev1.LabelHostname)
	switch {
	case c.balance != nil:
		return len(wide) == 0 && c.keepsNodeUnderSpread()
	case len(wide) == 1:
		// Nodes without the key are in no domain. Taking them for one more errs toward waiting.
		domains := lo.GroupBy(c.m.hosts, func(h *host) string { return h.Object.Labels[wide[0]] })
		return lo.CountBy(lo.Values(domains), c.keepsOneOf) > c.closers[wide[0]]
	}
	return len(wide) == 0 && c.keepsOneOf(c.m.candidates(c.r).hosts)
}

// keepsNodeUnderSpread rests on this: the pod may always join a domain that is within headroom of the least full one.
// To stop it, the rivals must raise every domain where it keeps a node too far above one where it may not.
func (c *worstCase) keepsNodeUnderSpread() bool {
	s := c.balance
	c.spreads = lo.Without(c.spreads, s)
	floor, counts := math.MaxInt32, []int{}
	if s.scarce {
		floor = 0
	}
	for domain := range s.domains(nil) {
		if c.keepsOneOf(s.topology.domains[domain]) {
			counts = append(counts, s.counts[domain])
		} else {
			floor = min(floor, s.counts[domain])
		}
	}
	return lo.SumBy(counts, func(count int) int { return max(0, floor+s.headroom+1-count) }) > c.fillers
}

// cost is the least that it takes to leave a node without room for the pod.
type cost struct {
	pods int64
	// part is the smallest part of the rivals' total of any one resource.
	part float64
}

// keepsOneOf stops as soon as the nodes seen so far are enough, so a roomy cluster is not scanned.
func (c *worstCase) keepsOneOf(hosts []*host) bool {
	var costs []cost
	scarce := map[corev1.ResourceName]bool{}
	for _, h := range hosts {
		if h == c.home || !c.destination(h) {
			continue
		}
		costs = append(costs, c.cost(h, scarce))
		if n := len(costs); n&(n-1) == 0 && c.oneStaysOpen(costs, len(scarce)) {
			return true
		}
	}
	return c.oneStaysOpen(costs, len(scarce))
}

// cost also notes the resources that the rivals have enough of to fill the node.
func (c *worstCase) cost(h *host, scarce map[corev1.ResourceName]bool) cost {
	least := cost{c.load.pods + 1, math.Inf(1)}
	for name := range c.mover.demand {
		if s, slack := c.load.shares[name], c.m.slack(c.mover, h, name); s.total > slack {
			scarce[name] = true
			least = cost{min(least.pods, slack/s.largest+1), min(least.part, float64(slack+1)/float64(s.total))}
		}
	}
	return least
}

// oneStaysOpen gives the roomiest nodes to the rivals that close a node by themselves. To fill the rest must then
// take more pods than are left, or more than the whole of every scarce resource.
func (c *worstCase) oneStaysOpen(costs []cost, scarce int) bool {
	closers := c.closers[corev1.LabelHostname]
	open := len(costs) - closers
	if open <= 0 {
		return false
	}
	pods, parts := lo.Map(costs, func(c cost, _ int) int64 { return c.pods }), lo.Map(costs, func(c cost, _ int) float64 { return c.part })
	slices.Sort(pods)
	slices.Sort(parts)
	const roundoff = 1e-9
	return lo.Sum(pods[:open]) > c.load.pods-int64(closers) || lo.Sum(parts[:open]) > float64(scarce)+roundoff
}
