package recovery

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
)

// Soaking reports whether the revision has yet to get through ROLLER_SOAK with its canary.
func (v *Verdict) Soaking() bool { return v.group.Settings.Soak > 0 && !v.Soaked }

// Try starts the soak, or starts it again for a pod that is back later.
func (v *Verdict) Try(w *fleet.Work) {
	v.SoakEnds, v.Canary = v.group.Now.Add(v.group.Settings.Soak), w.Instance
}

// Untried reports whether a drained node has to start the soak, since no trip will. Either no pod is seen, so that only
// time can try the revision, or the node's pods went to another group's, and this one has had a pod only since.
// tried is when the node's last pod was back.
func (v *Verdict) Untried(w *fleet.Work, tried time.Time) bool {
	switch {
	case !v.Soaking() || !w.Goal.BringsRevision():
		return false
	case !v.group.SeesPods():
		return tried.IsZero()
	}
	return v.SoakEnds.IsZero() && tried.After(v.Watch.Pardoned) && !w.Drain.Any((*health.Trip).Standing) && v.found.InUse()
}

func (v *Verdict) concludeSoak() {
	g := v.group
	if v.Soaked || v.SoakEnds.IsZero() {
		return
	}
	// Time alone tries nothing, as after an abort or the loss of the canary's new node.
	if began := v.SoakEnds.Add(-g.Settings.Soak); g.SeesPods() && !v.found.InUseSince(began) {
		v.SoakEnds = time.Time{}
		return
	}
	v.SoakEnds = lo.Latest(v.SoakEnds, v.found.Calm.Add(g.Settings.Soak))
	starting := g.HasStep(func(w *fleet.Work) bool {
		return w.Drain.Any(func(t *health.Trip) bool {
			return !t.Gone.IsZero() && t.Ready > 0 && t.Bound > 0 && !slices.Contains(v.Steps[w.Instance].Over, t)
		})
	})
	if !g.Now.Before(v.SoakEnds) && !starting && !v.found.Relapse.Holds() && v.facts.Halt == "" && !v.Fault.Holds() {
		v.Soaked, v.Watch = true, v.Watch.Soaked()
	}
}

// Soak lasts from the beginning of the soak to its end.
func (v *Verdict) Soak() reason.Wait {
	if v.Soaked || v.SoakEnds.IsZero() {
		return reason.Wait{}
	}
	return reason.Soaking.Because("the first pods on revision %s have to last for ROLLER_SOAK (%s)", v.facts.Target, reason.Span(v.group.Settings.Soak)).
		Till(v.SoakEnds)
}

// Keeps holds the canary's old node, also where another revision has come since. tried is when its last pod was back.
func (v *Verdict) Keeps(w *fleet.Work, tried time.Time) reason.Wait {
	soak := v.group.Settings.Soak
	if tried.IsZero() && w.Instance != v.Canary || w.Mends {
		return reason.Wait{}
	}
	if wait := v.Soak(); wait.Holds() || tried.IsZero() || v.group.Lasted(tried, soak) {
		return wait
	}
	return reason.Soaking.Because("the pods of %s have to last for ROLLER_SOAK (%s)", w, reason.Span(soak)).Till(tried.Add(soak))
}

// IsCanary reports whether the step is trying the revision, and is not held up by something else.
func IsCanary(w *fleet.Work) bool {
	return w.Goal.BringsRevision() && !w.Abandoned && !w.Slow() && (len(w.Drain.Trips) > 0 || w.Active() && w.Old != nil && w.Old.Proves())
}

// AwaitsCanary holds a node with pods while one of the steps that count is the canary, and through the soak.
func (v *Verdict) AwaitsCanary(m *fleet.Member, counts func(*fleet.Work) bool) reason.Wait {
	if v.Soaked || v.all.Suspect(m) || !m.Proves() {
		return reason.Wait{}
	}
	if canary, found := lo.Find(v.group.Steps, func(w *fleet.Work) bool { return w.Old != m && counts(w) && IsCanary(w) }); found {
		return reason.Queued.Because("%s is the canary of revision %s", canary, v.facts.Target).Wait()
	}
	return v.Soak()
}
