// Package step says what one node does next. It takes a step and returns it changed, with what it wants of the other parts.
package step

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/recovery"
)

// State is a group's steps.
type State []Step

// Step is the removal of one instance.
type Step struct {
	Instance cloud.InstanceID `json:"instance"`
	Node     types.NodeName   `json:"node,omitempty"`
	// Zone is the instance's own.
	Zone  cluster.Zone `json:"zone"`
	Goal  fleet.Goal   `json:"goal"`
	Phase fleet.Phase  `json:"phase"`
	// Began is when the step did, and Since when the phase did.
	Began time.Time `json:"began,omitzero"`
	Since time.Time `json:"since"`
	// Waits is what it waited for when it was last planned.
	Waits reason.Reason  `json:"waits,omitzero"`
	Drain eviction.State `json:"drain,omitzero"`

	// Stalls counts the replacements that it has lost, and RetryAt delays the next.
	Stalls  int       `json:"stalls,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// BlockedSince is when it first met an obstacle that it has not got past.
	BlockedSince time.Time `json:"blockedSince,omitzero"`
	// Progress starts the drain timeout. It is zero while that clock stands still.
	Progress time.Time `json:"progress,omitzero"`
	// CordonSeen is set once the cluster has shown a cordon since the drain began, be that the roller's or someone else's.
	CordonSeen bool `json:"cordonSeen,omitempty"`
	// Excluded is since when the node has been seen out of the load balancers.
	Excluded time.Time `json:"excluded,omitzero"`
	// Tried is when the last of its pods was back on a revision that had yet to soak.
	Tried time.Time `json:"tried,omitzero"`
	// Asked is when termination was last asked for, unless that certainly failed.
	Asked time.Time `json:"asked,omitzero"`

	// Abandoned is set when the instance stays, and only the moved pods remain to be watched.
	Abandoned bool `json:"abandoned,omitempty"`
	// Harmful is set when a workload has not recovered from one of its trips.
	Harmful bool `json:"harmful,omitempty"`
	// Mends is set for a bad node that had hurt pods when the step began.
	Mends bool `json:"mends,omitempty"`
}

// New returns a step for an instance, which Begin starts.
func New(m *fleet.Member, goal fleet.Goal, r *recovery.Recovery) Step {
	mends := r.Bad(m) && r.Suspect(m)
	stored := fleet.Goal{Why: goal.Why, Source: goal.Source, Then: goal.Then, Only: goal.Only}
	return Step{Instance: m.ID, Node: m.NodeName(), Zone: m.Zone, Goal: stored, Phase: fleet.Queued, Began: m.Group.Now, Mends: mends}
}

// Work is what the other parts may know of it.
func (s Step) Work() fleet.Work {
	return fleet.Work{
		Goal: s.Goal, Instance: s.Instance, Node: s.Node, Zone: s.Zone, Phase: s.Phase, Began: s.Began, Since: s.Since, Excluded: s.Excluded,
		Waits: s.Waits, Drain: s.Drain, Asked: !s.Asked.IsZero(), Abandoned: s.Abandoned, Mends: s.Mends,
	}
}

// Of returns the step of an instance, or zero.
func (s State) Of(id cloud.InstanceID) Step {
	found, _ := lo.Find(s, func(one Step) bool { return one.Instance == id })
	return found
}

// With has the step in the place of its earlier self, or not at all once it is done. It takes the state over.
func (s State) With(next Step) State {
	i := slices.IndexFunc(s, func(earlier Step) bool { return earlier.Instance == next.Instance })
	switch {
	case i < 0:
		return append(s, next)
	case next.Phase == fleet.Done:
		return slices.Delete(s, i, i+1)
	}
	s[i] = next
	return s
}

// Refused enters the terminations that certainly had no effect. It takes the state over.
func (s State) Refused(answers map[cloud.InstanceID]error) State {
	for i := range s {
		if errors.Is(answers[s[i].Instance], cloud.ErrRefused) {
			s[i].Asked = time.Time{}
		}
	}
	return s
}

// Check says why a stored state cannot be acted on.
func (s State) Check() error {
	seen := map[cloud.InstanceID]bool{"": true}
	for _, one := range s {
		switch {
		case seen[one.Instance]:
			return errors.New("a step has no instance of its own")
		case !one.Goal.Valid():
			return fmt.Errorf("the step of %s has an unknown goal", one.Instance)
		case !one.Phase.Cordons() && one.Phase != fleet.Launching && one.Phase != fleet.Recovering:
			return fmt.Errorf("the step of %s has the unknown phase %q", one.Instance, one.Phase)
		case slices.Contains(one.Drain.Trips, nil):
			return fmt.Errorf("the step of %s has an empty trip", one.Instance)
		}
		seen[one.Instance] = true
	}
	return nil
}
