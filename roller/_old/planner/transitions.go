package planner

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// Event names a transition in logs and Kubernetes Events. A warning is named by its reason's code.
type Event string

// The events that have a metric or a notification.
const (
	RollStarted  Event = "RollStarted"
	RollHalted   Event = "RollHalted"
	RollBlocked  Event = "RollBlocked"
	RollFinished Event = "RollFinished"
	Replaced     Event = "Replaced"
)

const (
	rollInherited  Event = "RollInherited"
	rollRetargeted Event = "RollRetargeted"
	rollResumed    Event = "RollResumed"

	launched           Event = "Launched"
	raised             Event = "Raised"
	launchRouteChanged Event = "LaunchRouteChanged"
	usable             Event = "Usable"
	replacementLost    Event = "ReplacementLost"
	spareAssigned      Event = "SpareAssigned"
	spareReturned      Event = "SpareReturned"
	rescuing           Event = "Rescuing"
	rescued            Event = "Rescued"

	stepStarted   Event = "StepStarted"
	cordoned      Event = "Cordoned"
	drained       Event = "Drained"
	podArrived    Event = "PodArrived"
	uncordoned    Event = "Uncordoned"
	kept          Event = "Kept"
	takenBack     Event = "TakenBack"
	terminating   Event = "Terminating"
	recovered     Event = "Recovered"
	stepAbandoned Event = "StepAbandoned"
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
	Ended journal.Phase
	Took  time.Duration
}

func tell(event Event, format string, args ...any) Transition {
	return Transition{Event: event, Message: fmt.Sprintf(format, args...)}
}

// Warning is the transition that reports a reason.
func Warning(why reason.Reason) Transition {
	return Transition{Event: Event(why.Code), Message: why.Message, Reason: why}
}

func (t Transition) about(id cloud.InstanceID, node types.NodeName, zone cluster.Zone) Transition {
	t.Instance, t.Node, t.Zone = id, node, zone
	return t
}

func (g *group) report(told ...Transition) { g.out.Transitions = append(g.out.Transitions, told...) }

func (m *member) report(t Transition) { m.group.report(t.about(m.ID, m.nodeName(), m.Zone)) }

func (s *step) report(t Transition) { s.group.report(t.about(s.Instance, s.Node, s.Zone)) }
