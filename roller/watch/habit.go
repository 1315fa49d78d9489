package watch

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
)

// Habit is what a workload does on the control. The zero value runs well.
type Habit struct {
	// PerHour is how often its pods relapse, all together.
	PerHour float64 `json:"perHour,omitempty"`
	// OnePod is how often in an hour the worst of them crashes.
	OnePod float64 `json:"onePod,omitempty"`
	// AtStart is how often one pod crashes before it settles.
	AtStart int `json:"atStart,omitempty"`
	// Down is true when half of its pods, or more, are not Ready.
	Down bool `json:"down,omitempty"`
}

const (
	// leeway is how many times as often a workload may relapse on the revision, and still do as it did before.
	leeway = 4
	// rare is a rate per hour that no roll would notice.
	rare = 0.1
)

// expects is how many relapses in so long a time are nothing new.
func (h Habit) expects(long time.Duration) int { return int(leeway * h.PerHour * long.Hours()) }

// crashes is how many of them are nothing new in a pod of that age.
func (h Habit) crashes(age time.Duration) int {
	return h.AtStart + int((leeway*h.OnePod+rare)*age.Hours())
}

// worst takes whether it is down from h alone.
func (h Habit) worst(other Habit) Habit {
	return Habit{max(h.PerHour, other.PerHour), max(h.OnePod, other.OnePod), max(h.AtStart, other.AtStart), h.Down}
}

// within reports whether a relapse is to be expected in so long a time.
func (h Habit) within(long time.Duration) bool { return h.Down || h.PerHour*long.Hours() >= 1 }

// Tally counts a workload's relapses. Pods that fail together have one between them.
type Tally struct {
	Count int `json:"count"`
	// First is when the first began, Began when the latest did, and Ended when that was over.
	First time.Time `json:"first"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	// Crashes is no less than those of any of the pods. It grows in leaps, since each change costs a write.
	Crashes int `json:"crashes,omitempty"`
}

// habitual reports whether it has shown a rate. Counting on would cost a write of the journal for each relapse.
func (t Tally) habitual() bool { return t.Count >= 2*strikes && !t.Ended.IsZero() }

// covers reports whether a relapse lasted at that time, or had done so just before.
func (t Tally) covers(at time.Time, margin time.Duration) bool {
	return t.Count > 0 && (t.Ended.IsZero() || !at.After(t.Ended.Add(margin)))
}

// regular is false for so few relapses, or so short a burst, that they may be mishaps.
func (t Tally) regular(least time.Duration) bool {
	return t.habitual() || t.Count >= strikes && t.Began.Sub(t.First) >= least
}

func (t Tally) perHour(now time.Time, least time.Duration) float64 {
	over := lo.Ternary(t.habitual(), t.Ended.Sub(t.First), max(now.Sub(t.First), least))
	return float64(t.Count) / max(over, time.Second).Hours()
}

// follow enters what the pods show, which have all relapsed at some time.
func (t Tally) follow(pods []*cluster.Pod, now time.Time, together time.Duration) Tally {
	latest := lo.Latest(lo.Map(pods, func(pod *cluster.Pod, _ int) time.Time { return relapsedAt(pod) })...)
	return t.enter(latest, slices.ContainsFunc(pods, isDown), now, together)
}

// enter takes when the latest relapse began, which is zero if none shows, and whether any lasts.
func (t Tally) enter(latest time.Time, down bool, now time.Time, together time.Duration) Tally {
	switch {
	case t.Count == 0 && !latest.IsZero():
		t = Tally{Count: 1, First: latest, Began: latest}
	case t.Count == 0, t.Ended.IsZero():
	case latest.After(t.Ended.Add(together)):
		t.Count, t.Began, t.Ended = t.Count+1, latest, time.Time{}
	case down:
		t.Ended = time.Time{}
	}
	if t.Count > 0 && t.Ended.IsZero() && !down {
		t.Ended = now
	}
	return t
}

// habit is the worst that is known of the cohort. But whether it is down is for its pods to say, while it has any.
func (w Watch) habit(c *cohort) Habit {
	h, witnessed := w.observed(c)
	for _, s := range append(slices.Clip(w.facts.Peers), w.State) {
		past := s.Habits[c.key]
		h = h.worst(past)
		h.Down = h.Down || past.Down && !witnessed
	}
	return h
}

// observed is the habit that the control shows now, if it has a pod that could.
func (w Watch) observed(c *cohort) (h Habit, witnessed bool) {
	var witnesses, down int
	tally := w.Old[c.key]
	// A failed probe leaves no trace, and a sole pod will be moved before it could show a rate.
	soleProbe := len(c.control) == 1 && len(c.anew) == 0 && tally.Crashes == 0
	lately := lo.Ternary(soleProbe || tally.regular(w.brief()), tally.perHour(w.facts.Now, w.brief()), 0)
	for _, pod := range c.control {
		if !pod.Ready && relapsedAt(pod).IsZero() && !w.predates(pod) {
			continue // it is starting, or its move has harmed it
		}
		if witnesses++; !pod.Ready {
			down++
		}
		if f := pod.Failures; f != nil && f.Crashes > 0 {
			// Crashes that have long ceased were a burst, and are no rate.
			span, own := f.LastCrash.Sub(pod.Started), 0.0
			if !pod.Ready || w.facts.Now.Sub(f.LastCrash) <= leeway*span/time.Duration(f.Crashes) {
				own = float64(f.Crashes) / max(w.facts.Now.Sub(pod.Started), time.Second).Hours()
			}
			if h.PerHour += own; f.Crashes > 1 {
				h.OnePod = max(h.OnePod, own, lo.Ternary(f.LastCrash.Before(tally.First), 0, lately))
			}
			if span < w.brief() {
				h.AtStart = max(h.AtStart, f.Crashes)
			}
		}
	}
	if h.PerHour = max(h.PerHour, lately); h.PerHour < rare {
		h.PerHour, h.OnePod = 0, 0
	}
	h.Down = down > 0 && 2*down >= witnesses
	return h, witnesses > 0
}

func (w Watch) predates(pod *cluster.Pod) bool { return !pod.CreationTimestamp.After(w.Since) }

// ranWell reports whether a pod of the cohort has worked on the control, so that the same is owed on the revision.
func (w Watch) ranWell(c *cohort) bool { return slices.ContainsFunc(c.control, w.worked) }

func (w Watch) worked(pod *cluster.Pod) bool {
	return pod.Ready && w.predates(pod) || pod.ReadyFor(w.brief(), w.facts.Now)
}

func (w Watch) known(c *cohort) bool {
	knows := func(s State) bool { return slices.Contains(s.Known, c.key) }
	return w.ranWell(c) || knows(w.State) || slices.ContainsFunc(w.facts.Peers, knows)
}

// remember keeps what the control shows of the pods that are about to leave it, but for the cohorts to skip.
// Most are well and have no past, and then their cohorts need not be gathered.
func (w *Watch) remember(skip map[Key]bool) {
	census, known, seen := w.facts.Census, lo.Keyify(w.Known), make(map[Key]bool, len(w.facts.Leaving))
	for _, pod := range w.facts.Leaving {
		workload := census.identify(pod)
		key := KeyOf(workload, pod.Version)
		if workload.Kind == "" || seen[key] || skip[key] {
			continue
		}
		seen[key] = true
		if !lo.HasKey(known, key) && (w.worked(pod) && census.inControl(pod) || w.ranWell(census.cohortOf(pod))) {
			w.Known = append(w.Known[max(0, len(w.Known)+1-maxKnown):], key)
		}
		if !census.ailing()[key] && !lo.HasKey(w.Habits, key) && !lo.HasKey(w.Old, key) {
			continue
		}
		c := census.cohortOf(pod)
		// A rate drifts by itself, which is no reason for a write.
		past := w.Habits[c.key]
		if h, witnessed := w.observed(c); witnessed && (h.Down != past.Down || h.AtStart > past.AtStart || h.PerHour > 2*past.PerHour || h.OnePod > 2*past.OnePod) {
			put(&w.Habits, c.key, h.worst(past), maxHabits)
		}
	}
}
