package planner

import "zoneroller/internal/reason"

// quorumFree keeps to one cordoned node per workload, since a cordon alone can set off a switchover.
func (s *step) quorumFree() outcome {
	for _, w := range s.old.load().quorums {
		if len(w.Moves) > 0 {
			return waitFor(reason.Queued.Because("%s has yet to recover from the move of pod %s", w.ID, w.Moves[0].Pod))
		}
		if why := s.group.pass.workloads.AwaitsTurn(w); why.Holds() {
			return waitFor(why)
		}
		for _, pod := range w.Members {
			if peer := s.group.pass.members[pod.Node]; peer != nil && peer.step != nil && peer.step.Phase.Cordons() {
				return waitFor(reason.Queued.Because("%s has a member on %s, which is being drained", w.ID, peer))
			}
		}
	}
	return outcome{}
}
