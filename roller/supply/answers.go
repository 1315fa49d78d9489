package supply

import (
	"errors"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/news"
)

// Answers are what became of a group's calls. An error that is not cloud.ErrRefused leaves the call in doubt,
// and later readings tell.
type Answers struct {
	Group        cloud.GroupID
	At           time.Time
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

// Apply takes the state over, and returns it with the answers entered. stall is ROLLER_STALL_TIMEOUT.
func Apply(s State, calls Calls, a Answers, stall time.Duration) (next State, told []news.Transition) {
	switch raise := calls.Raise; {
	case raise == nil:
	case a.Raise == nil:
		s.Ledger.Raised()
		told = append(told, news.Raised.Say("raised the desired capacity of %s from %d to %d", a.Group, raise.From, raise.To))
	case errors.Is(a.Raise, cloud.ErrRefused):
		if asked := s.Ledger.Raise.At; s.Ledger.RaiseRefused() {
			s.Extras = s.Where(func(e *Extra) bool { return e.Stage != Awaited || e.Refills != nil || !e.Since.Equal(asked) })
		}
	}
	for _, t := range calls.Terminations {
		switch err := a.Terminations[t.Instance]; {
		case err == nil:
			s.Ledger.Terminated(t.Instance, a.At)
			s.retire(t.Instance, t.Name, a.At)
		case errors.Is(err, cloud.ErrRefused):
			s.Ledger.TerminationRefused(t.Instance)
		}
	}
	for _, request := range s.Where(Is(Requested)) {
		switch answer, sent := a.Launches[request.Token]; {
		case sent && answer.Err == nil:
			told = append(told, s.launched(request, answer.Instances, a.At)...)
		case errors.Is(answer.Err, cloud.ErrRefused):
			told = append(told, s.refused(request, answer.Err, a, stall)...)
		}
	}
	return s, told
}

func (s *State) launched(request *Extra, instances []cloud.InstanceID, at time.Time) (told []news.Transition) {
	if len(instances) == 0 {
		s.fail(request, at)
		return nil
	}
	s.drop(request)
	for _, id := range instances {
		extra := *request
		extra.Stage, extra.Instance, extra.Token, extra.Since = Booting, id, "", at
		extra.Units = max(request.Units/cloud.Units(len(instances)), 1)
		s.Extras = append(s.Extras, &extra)
		s.Ledger.Launched(id, extra.Units, at)
		told = append(told, news.Launched.Say("instance %s was launched in %s", id, extra.Zone).About(id, "", extra.Zone))
	}
	return told
}

func (s *State) refused(request *Extra, err error, a Answers, stall time.Duration) []news.Transition {
	s.fail(request, a.At)
	why := reason.LaunchFailed.Because("%s cannot launch in %s: %v", a.Group, request.Zone, err)
	switch {
	case s.NoZonalLaunch:
		return nil
	case errors.Is(err, cloud.ErrNoZonalLaunch):
		s.NoZonalLaunch = true
		return []news.Transition{news.LaunchRouteChanged.Say("%s raises desired capacity until an instance lands in the zone: %v", a.Group, err)}
	case errors.Is(err, cloud.ErrAtMaximum):
		why.Code, why.Remedy = reason.AtMaximum, "raise its maximum size or limits"
	case errors.Is(err, cloud.ErrNoCapacity):
		why = reason.NoCapacity.Because("%s has no capacity in %s: %v", a.Group, request.Zone, err)
	}
	return s.backOff(request.Zone, why, a.At, stall)
}
