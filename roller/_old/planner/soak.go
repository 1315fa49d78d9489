package planner

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// A revision soaks from when a moved pod is back on it. Until then, and until ROLLER_SOAK has passed without a relapse,
// one node with pods goes at a time. That node is the canary.

// soaking reports whether the revision has yet to get through ROLLER_SOAK with its canary.
func (g *group) soaking() bool { return g.settings.Soak > 0 && !g.journal.Roll.Soaked }

// beginSoak starts the soak, or starts it again for a pod that is back later.
func (s *step) beginSoak() {
	if g := s.group; !g.journal.Roll.Soaked && s.bringsRevision() {
		s.Tried, g.journal.Roll.SoakEnds, g.journal.Roll.Canary = g.now, g.now.Add(g.settings.Soak), s.Instance
	}
}

func (g *group) concludeSoak() {
	roll, found := g.journal.Roll, g.watch()
	if roll.Soaked || roll.SoakEnds.IsZero() {
		return
	}
	roll.SoakEnds = lo.Latest(roll.SoakEnds, found.Calm.Add(g.settings.Soak))
	starting := slices.ContainsFunc(g.steps, func(s *step) bool {
		return slices.ContainsFunc(s.Moves, func(m *journal.Move) bool { return !m.Gone.IsZero() && m.Ready > 0 && m.Bound > 0 })
	})
	if !g.now.Before(roll.SoakEnds) && !starting && !found.Relapse.Holds() && !g.halt().Holds() {
		roll.Soaked, roll.Watch = true, roll.Watch.Soaked()
	}
}

// soakWait lasts from the beginning of the soak to its end.
func (g *group) soakWait() reason.Wait {
	if roll := g.journal.Roll; roll.Soaked || roll.SoakEnds.IsZero() {
		return reason.Wait{}
	}
	return reason.Soaking.Because("the first pods on revision %s have to last for ROLLER_SOAK (%s)", g.target(), reason.Span(g.settings.Soak)).
		Till(g.journal.Roll.SoakEnds)
}

// soaked keeps the canary's old node, also where another revision has come since.
func (s *step) soaked() reason.Wait {
	g := s.group
	if s.Tried.IsZero() && s.Instance != g.journal.Roll.Canary || s.Mends {
		return reason.Wait{}
	}
	if wait := g.soakWait(); wait.Holds() || s.Tried.IsZero() || g.lasted(s.Tried, g.settings.Soak) {
		return wait
	}
	return reason.Soaking.Because("the pods of %s have to last for ROLLER_SOAK (%s)", s, reason.Span(g.settings.Soak)).Till(s.Tried.Add(g.settings.Soak))
}

// seesPods is false where no pod is moved, so that only time can try a revision.
func (g *group) seesPods() bool { return g.settings.Kubernetes && g.settings.Drain }

// proves reports whether the node has a pod that would show whether the revision works.
func (m *member) proves() bool {
	g := m.group
	return (m.purpose == journal.Replace || m.purpose == journal.Transfer) && (!g.seesPods() || slices.ContainsFunc(m.load().pods, func(pod *cluster.Pod) bool {
		return pod.Ready && !pod.Pinned && g.pass.workloads.ID(pod).Kind != ""
	}))
}

// isCanary reports whether the step is trying the revision, and is not held up by something else.
func (s *step) isCanary() bool {
	return s.bringsRevision() && !s.Abandoned && !s.slow() && (len(s.Moves) > 0 || s.Phase != journal.Recovering && s.old != nil && s.old.proves())
}

// awaitsCanary holds a node with pods while one of the steps that count is the canary, and through the soak.
func (m *member) awaitsCanary(counts func(*step) bool) reason.Wait {
	g := m.group
	if g.journal.Roll.Soaked || m.suspect() || !m.proves() {
		return reason.Wait{}
	}
	if canary, found := lo.Find(g.steps, func(s *step) bool { return s.old != m && counts(s) && s.isCanary() }); found {
		return reason.Queued.Because("%s is the canary of revision %s", canary, g.target()).Wait()
	}
	return g.soakWait()
}

// lastStays keeps the pod if it is the last of its workload on an old node, and no other has lasted on a new one yet.
func (p *pass) lastStays(pod *cluster.Pod) reason.Wait {
	m, w := p.members[pod.Node], p.workloads.Owning(pod)
	if m == nil || m.step == nil || !m.step.bringsRevision() || m.step.Mends || m.group.watch().Since.IsZero() {
		return reason.Wait{}
	}
	others := lo.Filter(w.Moves, func(move *journal.Move, _ int) bool { return move.UID != pod.UID && move.Standing() })
	return m.group.watch().LastStays(pod, m.group.settings.Soak, len(others) > 0, func(other *cluster.Pod) bool {
		return slices.ContainsFunc(others, func(move *journal.Move) bool { return move.UID == other.UID })
	})
}
