// Package setback remembers what has failed, and when to try it again.
package setback

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// Setback is a failure, and when to try again.
type Setback struct {
	Reason reason.Reason `json:"reason,omitzero"`
	Count  int           `json:"count"`
	Until  time.Time     `json:"until"`
	// ByBudget ends it early, once the disruption budgets over the node's pods allow an eviction.
	ByBudget bool `json:"byBudget,omitempty"`
	// ReleaseDenied means that starting a successor first has proved to be no way past those budgets.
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

// State holds back single instances of a group.
type State map[cloud.InstanceID]Setback

// Groups holds the state of each group.
type Groups map[cloud.GroupID]State

// Failure is what a step or a return has just met. The zero value is none.
type Failure struct {
	Setback
	// First is how long it keeps the instance out of the queue, if that is its first.
	First time.Duration
}

// maxSetbacks keeps a journal far below the size limit of a ConfigMap.
const maxSetbacks = 200

// Lasts is how long a failure would hold the instance back.
func (s State) Lasts(id cloud.InstanceID, f Failure) time.Duration {
	return Backoff(s[id].Count, f.First, 4*f.First)
}

// With enters a failure. Beyond the limit, the setback that would end first is forgotten.
func (s State) With(id cloud.InstanceID, f Failure, now time.Time, resumes int) State {
	if !f.Reason.Holds() {
		return s
	}
	f.Count, f.Until, f.Resumes = s[id].Count+1, now.Add(s.Lasts(id, f)), resumes
	next := lo.Assign(s, State{id: f.Setback})
	if len(next) > maxSetbacks {
		delete(next, slices.MinFunc(slices.Sorted(maps.Keys(s)), func(a, b cloud.InstanceID) int { return s[a].Until.Compare(s[b].Until) }))
	}
	return next
}

// Among forgets the instances that are no longer listed.
func (s State) Among(listed func(cloud.InstanceID) bool) State {
	return lo.PickBy(s, func(id cloud.InstanceID, _ Setback) bool { return listed(id) })
}

// Lessons returns what earlier drains have taught: the budgets that stayed shut, and the pod that made this instance's
// own fail. An order to resume wipes that out.
func (s State) Lessons(own cloud.InstanceID, resumes int) (stayedShut [][]string, refused types.UID) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		switch setback := s[id]; {
		case setback.Resumes != resumes:
		case len(setback.StayedShut) > 0:
			stayedShut = append(stayedShut, setback.StayedShut)
		case id == own && !setback.ByBudget:
			refused = setback.Pod
		}
	}
	return stayedShut, refused
}
