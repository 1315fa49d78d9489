package fleet

import (
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
)

// MaxSurge keeps a journal far below the size limit of a ConfigMap.
const MaxSurge = 100

// The times that an estimate assumes.
const (
	usualBoot  = 2 * time.Minute
	usualDrain = time.Minute
)

// Estimate says how long it takes to replace the members that were added to it.
type Estimate struct {
	group *Group
	nodes int
	// turns sums for each quorum one turn for each node that it is on, and longest is the highest sum.
	turns   map[*health.Workload]time.Duration
	longest time.Duration
}

// Estimate begins with those members.
func (g *Group) Estimate(members ...*Member) *Estimate {
	e := &Estimate{group: g, turns: map[*health.Workload]time.Duration{}}
	for _, m := range members {
		e.Add(m)
	}
	return e
}

// Add counts one more. It does not ask for the member's Load, which is only right once the steps are posted.
func (e *Estimate) Add(m *Member) {
	g := e.group
	e.nodes++
	stateful := lo.Filter(m.Pods(), func(pod *cluster.Pod, _ int) bool { return pod.Movable() && g.takesTurns(pod) })
	for _, pod := range lo.UniqBy(stateful, g.Workloads.Owning) {
		quorum := g.Workloads.Owning(pod)
		e.turns[quorum] += usualDrain + g.Workloads.MinReady(pod.Namespace, pod.Controller, true, g.Settings.Settle)
		e.longest = max(e.longest, e.turns[quorum])
	}
}

// Takes is one soak, and the longest of the boots in waves, the drains under their cap, and the turns of the slowest quorum.
// The first node goes alone.
func (e *Estimate) Takes() time.Duration {
	g, s := e.group, e.group.Settings
	surge := min(g.Policy.Surge.Of(len(g.Members)), MaxSurge)
	waves, drains := (e.nodes-1+surge-1)/surge+1, 0
	if s.MaxDraining > 0 {
		drains = (e.nodes + s.MaxDraining - 1) / s.MaxDraining
	}
	drain := max(usualDrain, s.DeregisterDelay)
	return max(time.Duration(waves)*(usualBoot+drain), time.Duration(drains)*drain, usualBoot+e.longest) + s.Soak
}
