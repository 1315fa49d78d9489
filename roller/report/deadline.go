package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/room"
)

// maxObstacles keeps a status small, unless it is a plan's.
const maxObstacles = 100

// deadline says whether the group's nodes will be gone in time, as things stand.
func (r *reporter) deadline(state status.GroupState, held reason.Reason) (d status.Deadline) {
	g := r.Group
	due := g.Where(func(m *fleet.Member) bool { return !m.Goal.By.IsZero() })
	for _, m := range g.OnStandby() {
		aside := *m // only a live instance is given its goal
		if aside.Goal = g.GoalOf(m); !aside.Goal.By.IsZero() {
			due = append(due, &aside)
		}
	}
	if len(due) == 0 {
		return d
	}
	slices.SortStableFunc(due, func(a, b *fleet.Member) int { return a.Goal.By.Compare(b.Goal.By) })
	d.At, d.Cause, d.Nodes = due[0].Goal.By, due[0].Goal.Why, len(due)
	if state != status.Halted && !state.Held() || passes(held) {
		held = reason.Reason{}
	}
	due = slices.DeleteFunc(due, func(m *fleet.Member) bool { return m.Work != nil && m.Work.Asked && !held.Holds() })
	work, soaked := g.Estimate(), lo.Ternary(r.room.Recovery.Of(g).Soaked, g.Settings.Soak, 0)
	for _, m := range due {
		work.Add(m)
		obstacles := append(r.obstacles(m), jobsAhead(m)...)
		for _, b := range obstacles {
			d.Obstacles = append(d.Obstacles, status.Obstacle{Finding: r.finding(b.Reason, b.Pod), Node: cmp.Or(string(m.NodeName()), string(m.ID))})
		}
		why := cmp.Or(held, lo.FirstOrEmpty(obstacles).Reason)
		if !why.Holds() && g.Now.Add(work.Takes()-soaked).After(m.Goal.By) {
			why = reason.DeadlineMissed.Because("the nodes that have to go by then take longer").Fix("raise ROLLER_MAX_SURGE, or the group's zoneroller/max-surge")
		}
		if why.Holds() && !d.Missed.Holds() {
			d.Missed = reason.DeadlineMissed.Because("%s will not be gone by %s: %s", m, m.Goal.By.UTC().Format(time.RFC3339), why.Message).Fix("%s", why.Remedy)
		}
	}
	slices.SortStableFunc(d.Obstacles, func(a, b status.Obstacle) int { return cmp.Compare(a.Namespace, b.Namespace) })
	if !g.Thorough {
		d.Obstacles, d.Unlisted = lo.Slice(d.Obstacles, 0, maxObstacles), max(len(d.Obstacles)-maxObstacles, 0)
	}
	return d
}

// passes reports whether a reason yields to a deadline, or ends by itself.
func passes(why reason.Reason) bool {
	return why.Remedy == "" || slices.Contains([]reason.Code{reason.OutsideWindow, reason.WindowTooShort, reason.LowerPriority, reason.OwnerHold}, why.Code)
}

// endsBy reports whether a step waits for grace periods that are over by then.
func endsBy(w *fleet.Work, by time.Time) bool {
	return w.Waits.Code == reason.LongShutdown && w.Old != nil &&
		!slices.ContainsFunc(w.Old.Load().Pods, func(pod *cluster.Pod) bool { return pod.Terminating() && pod.DeletionTimestamp.After(by) })
}

// obstacles are what holds the node up, and takes a person to clear.
func (r *reporter) obstacles(m *fleet.Member) []room.Blocker {
	all := []room.Blocker{r.blocker(m)}
	if last := r.room.Setbacks[r.Group.ID][m.ID]; last.Pod != "" && last.Reason == all[0].Reason {
		all[0].Pod = m.Load().Find(last.Pod)
	}
	switch w := m.Work; {
	case m.State == cloud.Standby:
		all[0].Reason = standbyRow(m, 0).Reason
	case w == nil && m.Goal.Then == fleet.Refill && !all[0].Holds(): // it waits for the step in flight, however slow
		if ahead, found := lo.Find(r.Group.Steps, (*fleet.Work).Slow); found && !endsBy(ahead, m.Goal.By) {
			return []room.Blocker{{Reason: ahead.Waits.Code.Because("without a surge it goes after %s: %s", ahead, ahead.Waits.Message).
				Fix("see to that node, or raise ROLLER_MAX_SURGE")}}
		}
	case w != nil && w.Waits.Code == reason.JobsRunning:
		g := r.Group
		stays, found := lo.Find(m.Load().Pods, func(pod *cluster.Pod) bool {
			return g.Consent.Awaited(pod) && (g.Consent.Objection(pod).Holds() || w.Since.Add(g.Settings.JobTimeout).After(m.Goal.By))
		})
		return lo.Ternary(found, []room.Blocker{{Reason: w.Waits.Fix(giveUpJob, w.Node), Pod: stays}}, nil)
	case w != nil && endsBy(w, m.Goal.By):
		return nil
	case w != nil:
		all[0] = room.Blocker{Reason: w.Waits, Pod: refusal(w).Pod}
	case all[0].Holds() && r.Group.Thorough:
		all = r.checks.All(m, all[0])
	}
	return lo.Reject(all, func(b room.Blocker, _ int) bool { return passes(b.Reason) })
}

const giveUpJob = "wait, or give its work up with zoneroller allow %s"

// jobsAhead names a job that says on-completion, until the node's step waits for it. Most others will have ended by then.
func jobsAhead(m *fleet.Member) []room.Blocker {
	rules := m.Group.Consent
	if m.Work != nil && m.Work.Waits.Code == reason.JobsRunning {
		return nil
	}
	pod, found := lo.Find(m.Load().Pods, func(pod *cluster.Pod) bool {
		return pod.OnCompletion() && rules.Awaited(pod) && rules.Objection(pod).Holds()
	})
	if !found {
		return nil
	}
	return []room.Blocker{{Reason: rules.LeftToFinish(pod).Fix(giveUpJob, pod.Node), Pod: pod}}
}
