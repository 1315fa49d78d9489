package planner

import (
	"slices"

	"zoneroller/internal/reason"
	"zoneroller/roller/journal"
)

// slow reports whether it waits for something that may take hours, and so should hold up no other node.
func (s *step) slow() bool {
	code := s.Waits.Code
	return code == reason.PodStuck || code == reason.Detaching && s.Waits.Remedy != "" ||
		code == reason.JobsRunning && !slices.ContainsFunc(s.Moves, (*journal.Move).Missing)
}
