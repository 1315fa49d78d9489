package planner

import (
	"errors"
	"fmt"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
)

// ErrNotSent is the answer to an action that was never attempted.
var ErrNotSent = fmt.Errorf("not sent: %w", cloud.ErrRefused)

// Answers are what became of a group's actions. An error that is not cloud.ErrRefused leaves the action in doubt,
// and later readings tell.
type Answers struct {
	Group cloud.GroupID
	At    time.Time
	// Guards are the changes that were made.
	Guards       []guards.Change
	Raise        error
	Terminations map[cloud.InstanceID]error
	Launches     map[cloud.Token]Launched
}

// Launched is the answer to a launch.
type Launched struct {
	Instances []cloud.InstanceID
	Findings  []cloud.Finding
	Err       error
}

// Apply returns the plan's journal with the answers entered. The next pass takes the steps further.
func Apply(plan *GroupPlan, a Answers, s *settings.Settings) (*journal.Journal, []Transition) {
	j, told := plan.Journal.Clone(), []Transition(nil)
	for _, change := range a.Guards {
		change.Record(&j.Guards, a.At)
	}
	switch raise := plan.Raise; {
	case raise == nil:
	case a.Raise == nil:
		j.Ledger.Raised()
		told = append(told, tell(raised, "raised the desired capacity of %s from %d to %d", a.Group, raise.From, raise.To))
	case errors.Is(a.Raise, cloud.ErrRefused) && !j.Ledger.Raise.Repeated:
		j.Extras = j.ExtrasWhere(func(e *journal.Extra) bool { return e.State != journal.Awaited || !e.Since.Equal(j.Ledger.Raise.At) })
		j.Ledger.RaiseRefused()
	}
	for _, t := range plan.Terminations {
		switch err := a.Terminations[t.Instance]; {
		case err == nil:
			j.Ledger.Terminated(t.Instance, a.At)
			j.Retire(t.Instance, j.Step(t.Instance).Node, a.At)
		case errors.Is(err, cloud.ErrRefused):
			j.Ledger.TerminationRefused(t.Instance)
			j.Step(t.Instance).Asked = time.Time{}
		}
	}
	for _, extra := range j.ExtrasWhere(journal.Is(journal.Requested)) {
		answer, sent := a.Launches[extra.Token]
		j.Trial.Note(answer.Findings)
		if sent && (answer.Err == nil || errors.Is(answer.Err, cloud.ErrRefused)) {
			told = append(told, applyLaunch(j, extra, a, s)...)
		}
	}
	return j, told
}

func applyLaunch(j *journal.Journal, request *journal.Extra, a Answers, s *settings.Settings) (told []Transition) {
	answer, zone := a.Launches[request.Token], request.Zone
	j.DropExtra(request)
	for _, id := range answer.Instances {
		extra := *request
		extra.State, extra.Instance, extra.Token, extra.Since = journal.Booting, id, "", a.At
		extra.Units = max(request.Units/cloud.Units(len(answer.Instances)), 1)
		j.Extras = append(j.Extras, &extra)
		j.Ledger.Launched(id, extra.Units, a.At)
		told = append(told, tell(launched, "instance %s was launched in %s", id, zone).about(id, "", zone))
	}
	var why reason.Reason
	switch err := answer.Err; {
	case err == nil, j.Roll.NoZonalLaunch:
		return told
	case errors.Is(err, cloud.ErrNoZonalLaunch):
		j.Roll.NoZonalLaunch = true
		return []Transition{tell(launchRouteChanged, "%s raises desired capacity until an instance lands in the zone: %v", a.Group, err)}
	case errors.Is(err, cloud.ErrAtMaximum):
		why = reason.AtMaximum.Because("%s cannot launch in %s: %v", a.Group, zone, err).Fix("raise its maximum size or limits")
	case errors.Is(err, cloud.ErrNoCapacity):
		why = reason.NoCapacity.Because("%s has no capacity in %s: %v", a.Group, zone, err)
	default:
		why = reason.LaunchFailed.Because("%s cannot launch in %s: %v", a.Group, zone, err)
	}
	return backOffZone(j, zone, why, a.At, s)
}
