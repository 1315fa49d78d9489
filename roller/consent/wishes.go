package consent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/window"
)

// Wishes are when the owners of pods and namespaces let their pods be moved, for one snapshot.
type Wishes struct {
	// namespaces holds the annotations of those that have a wish.
	namespaces map[string]map[string]string
	windows    map[string]window.Set
	// openings holds when each of those is next open for long enough, and zero if it never is.
	openings map[string]time.Time
	times    map[string]time.Time
}

// WishesOf finds the namespaces that have a wish. Pods are read when they are asked about.
func WishesOf(state *cluster.State) *Wishes {
	w := &Wishes{
		namespaces: map[string]map[string]string{}, windows: map[string]window.Set{},
		openings: map[string]time.Time{}, times: map[string]time.Time{},
	}
	for name, namespace := range state.Namespaces {
		if len(namespace.Annotations) > 0 { // the cache keeps no others
			w.namespaces[name] = namespace.Annotations
		}
	}
	return w
}

// wish is one pod's. The zero value lets it go at any time.
type wish struct {
	pod     *cluster.Pod
	windows window.Set
	// written is those windows as their annotation has them.
	written string
	until   time.Time
	// windowsBy and untilBy say whose annotations those are.
	windowsBy, untilBy string
	// unreadable holds the pod, since whoever wrote it meant to at some time.
	unreadable reason.Reason
}

// annotation prefers the pod's to its namespace's.
func (w *Wishes) annotation(pod *cluster.Pod, key string) (value, who string, found bool) {
	if value, found = pod.Annotations[key]; found {
		return strings.TrimSpace(value), "pod " + pod.Key().String(), true
	}
	if value, found = w.namespaces[pod.Namespace][key]; found {
		return strings.TrimSpace(value), "the namespace of pod " + pod.Key().String(), true
	}
	return "", "", false
}

func (w *Wishes) of(pod *cluster.Pod) (found wish) {
	if value, who, said := w.annotation(pod, cluster.Windows); said {
		set, known := w.windows[value]
		if known || value != "" && set.UnmarshalText([]byte(value)) == nil {
			w.windows[value] = set
		} else {
			found.unreadable = reason.OwnerHold.Because(unreadable, who, cluster.Windows, quotable(value)).
				Fix(`write windows such as "Mon-Fri 22:00-06:00 Europe/Berlin", or always`)
		}
		found.pod, found.windows, found.written, found.windowsBy = pod, set, value, who
	}
	if value, who, said := w.annotation(pod, cluster.HoldUntil); said {
		until, readable := w.times[value]
		if !readable {
			until, readable = window.ParseTime(value)
		}
		if readable {
			w.times[value] = until // a zone is dear to load
		} else {
			found.unreadable = reason.OwnerHold.Because(unreadable, who, cluster.HoldUntil, quotable(value)).
				Fix("write a date or a time, such as 2027-03-01 or 2027-03-01T18:00:00Z")
		}
		found.pod, found.until, found.untilBy = pod, until, who
	}
	for _, meant := range [...]struct{ key, slip string }{
		{cluster.Windows, cluster.Windows + cluster.Misspelt}, {cluster.HoldUntil, cluster.HoldUntil + cluster.Misspelt},
	} {
		// What a pod says itself wins over its namespace's slip too.
		if typed, who, said := w.annotation(pod, meant.slip); said && (lo.HasKey(pod.Annotations, meant.slip) || !lo.HasKey(pod.Annotations, meant.key)) {
			found.pod, found.unreadable = pod, reason.OwnerHold.
				Because("%s is annotated %q, which is very like %s, and so counts as a refusal", who, typed, meant.key).Fix("correct or remove it")
		}
	}
	return found
}

func (w wish) holds(now time.Time) reason.Wait {
	switch {
	case w.unreadable.Holds():
		return w.unreadable.Wait()
	case now.Before(w.until):
		return reason.OwnerHold.Because("%s is annotated %s=%s", w.untilBy, cluster.HoldUntil, w.until.UTC().Format(time.RFC3339)).Till(w.until)
	case !w.windows.Open(now):
		return w.outside().Till(w.windows.NextOpening(now))
	}
	return reason.Wait{}
}

// holds also passes over a window that is too short for a boot, in which an instance would only be launched and returned.
func (c *Rules) holds(w wish) reason.Wait {
	wait := w.holds(c.Now)
	if w.written == "" || w.unreadable.Holds() || c.Now.Before(w.until) {
		return wait
	}
	least := min(window.Shortest, c.Settings.ReadyTimeout)
	opening, known := c.Wishes.openings[w.written]
	if !known {
		opening, _ = w.windows.NextLasting(c.Now, least)
		c.Wishes.openings[w.written] = opening
	}
	switch {
	case opening.IsZero():
		return w.outside().Fix("make a window last %s, which a replacement needs to become usable", reason.Span(least)).Wait()
	case opening.After(c.Now):
		return w.outside().Till(opening)
	}
	return wait
}

func (w wish) outside() reason.Reason {
	return reason.OwnerHold.Because("%s is annotated %s, and may move only in %s", w.windowsBy, cluster.Windows, w.windows)
}

// Held names a pod that its owners do not let move now. ROLLER_MAX_HOLD counts from since, and never ends if that is zero.
func (c *Rules) Held(pods []*cluster.Pod, since time.Time) (*cluster.Pod, reason.Wait) {
	limit := since.Add(c.Settings.MaxHold)
	if c.Settings.MaxHold == 0 || !since.IsZero() && !c.Now.Before(limit) {
		return nil, reason.Wait{}
	}
	var wishes []wish
	for _, pod := range pods {
		if len(pod.Annotations)+len(c.Wishes.namespaces) == 0 || pod.Terminating() || c.Awaited(pod) && c.work(pod).Objection.Holds() || c.Allows(pod) {
			continue
		}
		if w := c.Wishes.of(pod); w.pod != nil {
			wishes = append(wishes, w)
		}
	}
	// An unreadable wish comes first, so that its owners hear of it.
	slices.SortStableFunc(wishes, func(a, b wish) int { return cmp.Compare(b.unreadable.Code, a.unreadable.Code) })
	held, found := lo.Find(wishes, func(w wish) bool { return c.holds(w).Holds() })
	if !found {
		return nil, reason.Wait{}
	}
	wait := c.holds(held)
	if apart := neverTogether(wishes, c.Now); apart != "" && !held.unreadable.Holds() {
		wait = reason.OwnerHold.Because("the windows of %s never overlap, and they share node %s", apart, held.pod.Node).
			Fix("give them a window in common, in %s", cluster.Windows).Wait()
	}
	if wait.Remedy == "" {
		wait.Remedy = fmt.Sprintf("wait, or change the annotation; zoneroller allow %s sets it aside", held.pod.Node)
	}
	if !since.IsZero() {
		wait.Message += fmt.Sprintf("; ROLLER_MAX_HOLD ends that at %s", limit.UTC().Format(time.RFC3339))
		wait.Until = lo.Earliest(cmp.Or(wait.Until, limit), limit)
	}
	return held.pod, wait
}

// neverTogether names the pods, if no moment of the next weeks is in the windows of all.
func neverTogether(wishes []wish, now time.Time) string {
	const fortnight = 14 * 24 * time.Hour
	wishes = lo.UniqBy(lo.Filter(wishes, func(w wish, _ int) bool { return w.windows.String() != window.Set{}.String() }),
		func(w wish) string { return w.windows.String() })
	for t := now; t.Before(now.Add(fortnight)); {
		next := lo.Latest(lo.Map(wishes, func(w wish, _ int) time.Time { return w.windows.NextOpening(t) })...)
		if !next.After(t) {
			return ""
		}
		t = next
	}
	slices.SortFunc(wishes, func(a, b wish) int { return cmp.Compare(a.pod.Key().String(), b.pod.Key().String()) })
	return strings.Join(lo.Map(wishes, func(w wish, _ int) string { return fmt.Sprintf("pod %s (%s)", w.pod.Key(), w.windows) }), " and ")
}
