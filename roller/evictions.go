package roller

import (
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/planner"
	"zoneroller/roller/step"
)

// evictions is what the loop shares with the evictions that run beside it. They do so because a webhook or a
// contended budget can keep the API server from answering for seconds.
type evictions struct {
	mu      sync.Mutex
	answers map[cloud.GroupID]map[types.UID]eviction.Answer
	// draining holds the nodes that each group's latest plan is draining.
	draining map[cloud.GroupID][]types.NodeName
}

func newEvictions() *evictions {
	return &evictions{answers: map[cloud.GroupID]map[types.UID]eviction.Answer{}, draining: map[cloud.GroupID][]types.NodeName{}}
}

func (e *evictions) set(group cloud.GroupID, pod types.UID, answer eviction.Answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.answers[group] == nil {
		e.answers[group] = map[types.UID]eviction.Answer{}
	}
	e.answers[group][pod] = answer
}

func (e *evictions) all() map[types.UID]eviction.Answer {
	e.mu.Lock()
	defer e.mu.Unlock()
	return lo.Assign(lo.Values(e.answers)...)
}

func (e *evictions) pending(group cloud.GroupID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.answers[group]) > 0
}

// forget drops the final answers that a plan has seen, once the group's journal holds them.
func (e *evictions) forget(group cloud.GroupID, seen map[types.UID]eviction.Answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.answers[group], func(pod types.UID, _ eviction.Answer) bool {
		answer, found := seen[pod]
		return found && !answer.Pending
	})
}

// void answers evictions that will not be sent.
func (e *evictions) void(g *planner.GroupPlan) {
	for _, batch := range g.Evictions {
		for _, one := range batch.Pods {
			e.set(g.ID, one.Pod.UID, eviction.Answer{Void: one.First})
		}
	}
}

// confine calls off the queued evictions of the nodes that the plan no longer drains.
func (e *evictions) confine(g *planner.GroupPlan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.draining[g.ID] = lo.FilterMap(lo.FromPtr(g.Journal).Steps, func(s step.Step, _ int) (types.NodeName, bool) {
		return s.Node, s.Phase == fleet.Draining
	})
}

func (e *evictions) wanted(group cloud.GroupID, node types.NodeName) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Contains(e.draining[group], node)
}
