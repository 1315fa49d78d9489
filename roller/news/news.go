// Package news carries what the parts have to say in one pass. Logs, Events, metrics and the history all come from it.
package news

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// Event names a transition in logs and Kubernetes Events. A warning is named by its reason's code.
type Event string

// The events of a whole roll.
const (
	RollStarted    Event = "RollStarted"
	RollHalted     Event = "RollHalted"
	RollBlocked    Event = "RollBlocked"
	RollFinished   Event = "RollFinished"
	RollInherited  Event = "RollInherited"
	RollRetargeted Event = "RollRetargeted"
	RollResumed    Event = "RollResumed"
	MoveCancelled  Event = "MoveCancelled"
)

// The events of an extra instance.
const (
	Launched           Event = "Launched"
	Raised             Event = "Raised"
	LaunchRouteChanged Event = "LaunchRouteChanged"
	Usable             Event = "Usable"
	ReplacementLost    Event = "ReplacementLost"
	SpareAssigned      Event = "SpareAssigned"
	Rescuing           Event = "Rescuing"
	Rescued            Event = "Rescued"
	TrialBegan         Event = "TrialBegan"
	TrialJudged        Event = "TrialJudged"
)

// The events of a step.
const (
	StepStarted   Event = "StepStarted"
	Cordoned      Event = "Cordoned"
	Drained       Event = "Drained"
	PodArrived    Event = "PodArrived"
	Uncordoned    Event = "Uncordoned"
	Kept          Event = "Kept"
	TakenBack     Event = "TakenBack"
	Discarded     Event = "Discarded"
	Terminating   Event = "Terminating"
	Replaced      Event = "Replaced"
	SpareReturned Event = "SpareReturned"
	Recovered     Event = "Recovered"
	StepAbandoned Event = "StepAbandoned"
)

// The events of a workload.
const (
	Evicted    Event = "Evicted"
	BlocksNode Event = "BlocksNode"
)

// Transition is something that has just happened, and is reported once.
type Transition struct {
	Event    Event
	Message  string
	Node     types.NodeName
	Instance cloud.InstanceID
	Zone     cluster.Zone
	// Reason makes it a warning.
	Reason reason.Reason
	// Ended is the phase that it concludes, if any, and Took how long that lasted.
	Ended status.NodeState
	Took  time.Duration
}

// Say words the event.
func (e Event) Say(format string, args ...any) Transition {
	return Transition{Event: e, Message: fmt.Sprintf(format, args...)}
}

// Warning is the transition that reports a reason.
func Warning(why reason.Reason) Transition {
	return Transition{Event: Event(why.Code), Message: why.Message, Reason: why}
}

// For makes it a warning.
func (t Transition) For(why reason.Reason) Transition {
	t.Reason = why
	return t
}

// About names what it has happened to.
func (t Transition) About(id cloud.InstanceID, node types.NodeName, zone cluster.Zone) Transition {
	t.Instance, t.Node, t.Zone = id, node, zone
	return t
}

// News is one group's, in the order in which it arose. The parts only add to it.
type News struct {
	Told    []Transition
	History []history.Entry
	// Warnings stand for as long as each pass repeats them.
	Warnings []reason.Reason
	// Waits tell the loop when to read, check the gates, or plan again.
	Waits []reason.Wait
}

// Tell reports transitions.
func (n *News) Tell(told ...Transition) { n.Told = append(n.Told, told...) }

// Record enters what has happened in the history. The time, the group and its revisions are added later.
func (n *News) Record(entry history.Entry) { n.History = append(n.History, entry) }

// Warn adds a standing warning.
func (n *News) Warn(why reason.Reason) { n.Warnings = append(n.Warnings, why) }

// Await asks the loop for whatever would end the wait, and reports whether there is one.
func (n *News) Await(wait reason.Wait) bool {
	if wait.Read || wait.Gates || !wait.Until.IsZero() {
		n.Waits = append(n.Waits, wait)
	}
	return wait.Holds()
}

// Wake returns the earliest time after now at which a wait ends, be it one of these or the one that ends at sooner.
func (n *News) Wake(now, sooner time.Time) time.Time {
	for _, wait := range n.Waits {
		if wait.Until.After(now) && (sooner.IsZero() || wait.Until.Before(sooner)) {
			sooner = wait.Until
		}
	}
	return sooner
}

// WantsRead reports whether something is ready but for a fresh read of the group.
func (n *News) WantsRead() bool {
	return slices.ContainsFunc(n.Waits, func(w reason.Wait) bool { return w.Read })
}

// WantsGates reports whether something is ready but for a check of the health gates.
func (n *News) WantsGates() bool {
	return slices.ContainsFunc(n.Waits, func(w reason.Wait) bool { return w.Gates })
}
