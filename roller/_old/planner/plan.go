package planner

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/stranded"
)

// Plan is what to do now, and what to say about the rest.
type Plan struct {
	Groups []*GroupPlan
	// Marks and Warnings belong to no group.
	Marks    []marks.Change
	Warnings []reason.Reason
	Stranded []stranded.Finding
	// Restores are of the pods that no drain needs released any more.
	Restores []Restore
	// Involved are the groups of moves and removals. The plan holds only if their providers were asked for them by name.
	Involved []cloud.GroupID
	// WantsGate says that something is ready but for a check of the gates.
	WantsGate bool
	// Wake is when a wait ends that should end on time. It may be zero.
	Wake time.Time
}

// GroupPlan is one group's part of a plan. Its journal is saved first, and the actions follow in the order of the fields.
type GroupPlan struct {
	ID cloud.GroupID
	// Selected is false for a group that is only being cleaned up.
	Selected bool
	// Journal is nil when it must be left as it is.
	Journal *journal.Journal
	// Forget is set when the group has been cleaned up and is no longer wanted, so its journal is deleted.
	Forget bool
	// WantsRead says that something is ready but for a fresh read.
	WantsRead   bool
	Status      status.Group
	Transitions []Transition
	History     []history.Entry
	// Lost are the nodes that someone else is terminating undrained, and Blocking the pods that hold a node up.
	Lost     []Transition
	Blocking []Blocking

	Marks        []marks.Change
	Guards       []guards.Change
	Evictions    []Evictions
	Raise        *Raise
	Terminations []Termination
	Launches     []Launch
}

// Acts reports whether the plan writes anything for the group, beyond its journal and marks.
func (p *GroupPlan) Acts() bool {
	return len(p.Guards) > 0 || len(p.Launches) > 0 || p.Raise != nil || len(p.Evictions) > 0 || len(p.Terminations) > 0
}

// Evictions are those of one step, in their order.
type Evictions struct {
	Node types.NodeName
	// Judged are the pods that the plan knew on the node. Any other there voids it.
	Judged []*cluster.Pod
	Pods   []eviction.Eviction
}

// Raise raises desired capacity.
type Raise struct{ From, To cloud.Units }

// Termination terminates an instance.
type Termination struct {
	Instance  cloud.InstanceID
	Decrement bool
	// Node has to be drained still. It is nil when there is none to check.
	Node *cluster.Node
}

// Launch launches into a zone.
type Launch struct {
	cloud.Launch
	// LookUp is set for a token that is too old to replay.
	LookUp bool
	// Examine asks for findings on how the provider behaves.
	Examine bool
}

// String lists the actions, one a line.
func (p *GroupPlan) String() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	for _, change := range p.Marks {
		line("%s", change)
	}
	for _, change := range p.Guards {
		line("%s", change)
	}
	for _, batch := range p.Evictions {
		for _, e := range batch.Pods {
			line("%s", e)
		}
	}
	if p.Raise != nil {
		line("raise desired capacity from %d to %d", p.Raise.From, p.Raise.To)
	}
	for _, t := range p.Terminations {
		line("terminate %s, decrement %t", t.Instance, t.Decrement)
	}
	for _, launch := range p.Launches {
		line("launch in %s", launch.Zone)
	}
	return text.String()
}
