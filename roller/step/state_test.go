package step_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"zoneroller/cloud"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/health"
	"zoneroller/roller/step"
	"zoneroller/roller/turn/turntest"
)

func TestAnInstanceHasOneStepUntilThatIsDone(t *testing.T) {
	s := step.State{}.With(step.Step{Instance: "n1", Phase: fleet.Launching}).With(step.Step{Instance: "n2", Phase: fleet.Launching})
	s = s.With(step.Step{Instance: "n1", Phase: fleet.Draining}).With(step.Step{Instance: "n2", Phase: fleet.Done})
	turntest.Equal(t, "steps", len(s), 1)
	turntest.Equal(t, "the phase of n1", s.Of("n1").Phase, fleet.Draining)
}

func TestOnlyARefusalLetsATerminationBeAskedForAgain(t *testing.T) {
	for answer, again := range map[error]bool{nil: false, errors.New("timeout"): false, fmt.Errorf("denied: %w", cloud.ErrRefused): true} {
		s := step.State{{Instance: "old", Asked: fleettest.Noon}}.Refused(map[cloud.InstanceID]error{"old": answer})
		turntest.Equal(t, fmt.Sprint("again after ", answer), s.Of("old").Asked.IsZero(), again)
	}
}

func TestWhichStoredStepsCanBeActedOn(t *testing.T) {
	for _, c := range []struct {
		rule string
		edit func(*step.Step)
		want string
	}{
		{"those of two instances", func(*step.Step) {}, "<nil>"},
		{"not two of one", func(s *step.Step) { s.Instance = "n1" }, "no instance of its own"},
		{"not one of none", func(s *step.Step) { s.Instance = "" }, "no instance of its own"},
		{"not one with a later release's goal", func(s *step.Step) { s.Goal.Then = "hibernate" }, "unknown goal"},
		{"not one in a phase that is never stored", func(s *step.Step) { s.Phase = fleet.Queued }, "unknown phase"},
		{"not one with an empty trip", func(s *step.Step) { s.Drain.Trips = []*health.Trip{nil} }, "empty trip"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := step.State{{Instance: "n1", Goal: replace, Phase: fleet.Launching}, {Instance: "n2", Goal: goBack, Phase: fleet.Watching}}
			c.edit(&s[1])
			if got := fmt.Sprint(s.Check()); !strings.Contains(got, c.want) {
				t.Errorf("the error is %s, want %s", got, c.want)
			}
		})
	}
}
