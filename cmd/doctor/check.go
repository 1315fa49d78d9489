package doctor

import (
	"cmp"
	"fmt"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// Outcome is how a check ended. Outcomes and topics appear in JSON output, so they never change.
type Outcome string

// The outcomes.
const (
	Passed       Outcome = "passed"
	Failed       Outcome = "failed"
	NotCheckable Outcome = "notCheckable"
)

// Topic is what a check is about.
type Topic string

const (
	aboutSettings  Topic = "settings"
	aboutRights    Topic = "kubernetes-rights"
	aboutAccess    Topic = "access"
	aboutEvents    Topic = "scheduled-events"
	aboutNodes     Topic = "nodes"
	aboutOthers    Topic = "free-to-roll"
	aboutRoom      Topic = "room"
	aboutTag       Topic = "tag"
	aboutAddresses Topic = "addresses"
	aboutLaunch    Topic = "launch"
	aboutWrites    Topic = "aws-writes"
	aboutTrial     Topic = "trial"
	aboutReturn    Topic = "returned"
)

// Words name the topic for people.
func (t Topic) Words() string {
	return cmp.Or(map[Topic]string{
		aboutRights: "rights in Kubernetes", aboutOthers: "other updates", aboutAddresses: "IP addresses",
		aboutWrites: "changes in AWS", aboutReturn: "after the trial", aboutEvents: "scheduled events",
	}[t], string(t))
}

// Check is one finding.
type Check struct {
	// Group is empty for a check of the whole installation.
	Group cloud.GroupID `json:"group,omitempty"`
	// Alias is the name of its managed node group.
	Alias   string  `json:"alias,omitempty"`
	Topic   Topic   `json:"topic"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
	// Remedy mends a failure, makes a check possible, or improves on a pass.
	Remedy string `json:"remedy,omitempty"`
}

func (t Topic) ended(outcome Outcome, format string, args ...any) Check {
	return Check{Topic: t, Outcome: outcome, Message: fmt.Sprintf(format, args...)}
}

func (t Topic) passed(format string, args ...any) Check { return t.ended(Passed, format, args...) }
func (t Topic) failed(format string, args ...any) Check { return t.ended(Failed, format, args...) }
func (t Topic) unknown(format string, args ...any) Check {
	return t.ended(NotCheckable, format, args...)
}

func (t Topic) because(outcome Outcome, why reason.Reason) Check {
	return Check{Topic: t, Outcome: outcome, Message: why.Message, Remedy: why.Remedy}
}

func (c Check) fix(format string, args ...any) Check {
	c.Remedy = fmt.Sprintf(format, args...)
	return c
}
