package journal

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// maxSetbacks keeps a journal far below the size limit of a ConfigMap.
const maxSetbacks = 200

// Setback is a failure, and when to try again.
type Setback struct {
	Reason reason.Reason `json:"reason,omitzero"`
	Count  int           `json:"count"`
	Until  time.Time     `json:"until"`
	// ByBudget ends it early, once the disruption budgets over the node's pods allow an eviction.
	ByBudget bool `json:"byBudget,omitempty"`
	// ReleaseDenied means that starting a successor first is no way past those budgets, for want of the right.
	ReleaseDenied bool `json:"releaseDenied,omitempty"`
	// StayedShut names the budgets that did not open although all other pods had left.
	StayedShut []string `json:"stayedShut,omitempty"`
	// Pod ends it early, once that pod has left the node.
	Pod types.UID `json:"pod,omitempty"`
	// Resumes is the group's count of resume orders at the time. Another order ends it early.
	Resumes int `json:"resumes,omitempty"`
}

// Again returns the setback that follows this one, which may be zero. Each lasts twice as long, up to the limit.
func (s Setback) Again(why reason.Reason, now time.Time, first, limit time.Duration) Setback {
	return Setback{Reason: why, Count: s.Count + 1, Until: now.Add(Backoff(s.Count, first, limit))}
}

// Backoff doubles the first wait for each earlier failure, up to the limit.
func Backoff(earlier int, first, limit time.Duration) time.Duration {
	for range earlier {
		first = min(2*first, limit)
	}
	return min(first, limit)
}

// SetBack records an instance's setback. Beyond the limit, the one that would end first is forgotten.
func (j *Journal) SetBack(id cloud.InstanceID, setback Setback) {
	if _, known := j.Setbacks[id]; !known && len(j.Setbacks) >= maxSetbacks {
		delete(j.Setbacks, slices.MinFunc(slices.Sorted(maps.Keys(j.Setbacks)), func(a, b cloud.InstanceID) int {
			return j.Setbacks[a].Until.Compare(j.Setbacks[b].Until)
		}))
	}
	j.Setbacks = lo.Assign(j.Setbacks, map[cloud.InstanceID]Setback{id: setback})
}
