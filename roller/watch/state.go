// Package watch says whether a revision has harmed anything, and which pods have to go back.
//
// From a roll's first launch to its end, the revision's nodes and their pods are watched. A node that goes NotReady,
// or a pod that crashes or goes unready, is a relapse. One that lasts, or is a workload's or a node's third, is harm.
// All other nodes are the control: what a workload does there too is not held against the revision.
package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// These bound the journal.
const (
	maxKnown   = 5000
	maxHabits  = 500
	maxTallies = 300
	maxHurt    = 1000
	maxHarms   = 50
)

// State is stored in the journal. The zero value watches nothing.
type State struct {
	// Since is when the watch of this revision began, and Pardoned when an operator last lifted its halt.
	Since    time.Time `json:"since,omitzero"`
	Pardoned time.Time `json:"pardoned,omitzero"`
	// MembersBack is when the last stateful pod that a roll had moved was back.
	MembersBack time.Time `json:"membersBack,omitzero"`
	// Known are the workloads that ran well on a node that the roll has taken, oldest first.
	Known []Key `json:"known,omitempty"`
	// Habits outlive the control, for those of them that had any.
	Habits map[Key]Habit `json:"habits,omitempty"`
	// Old and New count the relapses on the control and on the revision.
	Old map[Key]Tally `json:"old,omitempty"`
	New map[Key]Tally `json:"new,omitempty"`
	// Harms are what the revision has done.
	Harms []Harm `json:"harms,omitempty"`
	// Hurt are the pods that have to go back. They outlast the revision.
	Hurt []Hurt `json:"hurt,omitempty"`
	// Spent is how long earlier revisions have failed for, each replaced by the next before its time was up.
	Spent time.Duration `json:"spent,omitempty"`
}

// Harm is a workload or a node that has failed on the revision.
type Harm struct {
	// Subject is a workload or a node, in words.
	Subject string `json:"subject"`
	Cause   string `json:"cause"`
}

func (h Harm) String() string { return h.Subject + " (" + h.Cause + ")" }

// Hurt is a pod that has failed on its node.
type Hurt struct {
	Node types.NodeName `json:"node"`
	Pod  types.UID      `json:"pod"`
}

// Find returns nil once the pod has left.
func (h Hurt) Find(state *cluster.State) *cluster.Pod {
	if node := state.Node(h.Node); node != nil {
		if i := slices.IndexFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.UID == h.Pod && !pod.Terminating() }); i >= 0 {
			return node.Pods[i]
		}
	}
	return nil
}

// Clone returns a copy that shares nothing.
func (s State) Clone() State {
	s.Known, s.Harms, s.Hurt = slices.Clone(s.Known), slices.Clone(s.Harms), slices.Clone(s.Hurt)
	s.Habits, s.Old, s.New = maps.Clone(s.Habits), maps.Clone(s.Old), maps.Clone(s.New)
	return s
}

// Begin starts the watch, unless it runs.
func (s State) Begin(now time.Time) State {
	if s.Since.IsZero() {
		s.Since = now
	}
	return s
}

// Resume forgives what has happened so far.
func (s State) Resume(now time.Time) State {
	s.Pardoned, s.New, s.Harms, s.Hurt, s.Spent = now, nil, nil, nil, 0
	return s
}

// Retarget turns to another revision. The pods that are in a relapse on the nodes of the last one are hurt.
// That one's moves or boots have been failing since a time, which may be now.
func (s State) Retarget(census *Census, nodes []*cluster.Node, failing, now time.Time) State {
	s = s.Clone()
	for _, node := range nodes {
		for _, pod := range node.Pods {
			t := s.New[KeyOf(census.identify(pod), pod.Version)]
			if since := cmp.Or(node.FellAt(), t.Began); !node.FellAt().IsZero() || !relapsedAt(pod).IsZero() && (t.Count > 1 || t.Count > 0 && !pod.Ready) {
				s.hurt([]*cluster.Pod{pod})
				failing = lo.Earliest(failing, since)
			}
		}
	}
	if len(s.Harms) == 0 {
		s.Spent += now.Sub(failing)
	}
	s.Pardoned, s.New, s.Harms = time.Time{}, nil, nil
	return s
}

// Convict enters harm that a move has shown.
func (s State) Convict(workload cluster.Workload, cause string) State {
	s.Harms = slices.Clip(s.Harms)
	s.convict(workload.String(), cause)
	return s
}

// Soaked notes that a revision has worked.
func (s State) Soaked() State {
	s.Spent = 0
	return s
}

// Patience is how long a revision may fail before it halts. It is cut short once its predecessors have used up the
// timeout between them, or bad revisions that follow each other quickly would never halt.
func (s State) Patience(readyTimeout time.Duration) time.Duration {
	if s.Spent >= readyTimeout {
		return readyTimeout / 3
	}
	return readyTimeout
}

func (s *State) hurt(pods []*cluster.Pod) {
	for _, pod := range pods {
		if h := (Hurt{pod.Node, pod.UID}); pod.Movable() && !pod.Terminating() && len(s.Hurt) < maxHurt && !slices.Contains(s.Hurt, h) {
			s.Hurt = append(s.Hurt, h)
		}
	}
}

func (s *State) convict(subject, cause string) {
	if len(s.Harms) < maxHarms && !slices.ContainsFunc(s.Harms, func(h Harm) bool { return h.Subject == subject }) {
		s.Harms = append(s.Harms, Harm{subject, cause})
	}
}

func put[V Habit | Tally](m *map[Key]V, key Key, value V, limit int) {
	if *m == nil {
		*m = map[Key]V{}
	}
	if _, known := (*m)[key]; known || len(*m) < limit {
		(*m)[key] = value
	}
}
