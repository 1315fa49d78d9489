package watch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// strikes is how many relapses of a workload, or crashes of a pod, are harm.
const strikes = 3

// Memory is for how long a relapse counts. A roll that a blocked node keeps open for weeks would otherwise add up
// every restart in the cluster.
func Memory(patience time.Duration) time.Duration { return 4 * patience }

// Facts are what the watch of one revision needs of a snapshot.
type Facts struct {
	Now time.Time
	// Patience is how long a relapse may last.
	Patience time.Duration
	// Stale is true while the snapshot may be out of date. Nothing is harm for having lasted then.
	Stale  bool
	Census *Census
	// Nodes are those of the revision that have joined and are not being taken away, and OldNodes the outdated ones.
	Nodes, OldNodes []*cluster.Node
	// GivenUp are the nodes of the revisions that the roll has turned away from.
	GivenUp []*cluster.Node
	// Leaving are the pods that are about to be moved.
	Leaving []*cluster.Pod
	// MemberAway is true while a stateful pod is being moved, and MemberBack is when one was back, or zero.
	MemberAway bool
	MemberBack time.Time
	// Peers are the watches of the other groups, whose pods may land here.
	Peers []State
}

// Watch is the next state, with what has been found.
type Watch struct {
	State
	// Relapse holds drains and terminations, and Calm is when the last that is over ended.
	Relapse reason.Wait
	Calm    time.Time
	// Bystanders have fallen during the roll, on other nodes. Bystander holds drains for one of them.
	Bystanders []cluster.Workload
	Bystander  reason.Wait

	facts Facts
	// relapsed are the pods that are in a relapse, and failing is when the oldest began.
	relapsed []*cluster.Pod
	failing  time.Time
}

// Follow looks at the revision's nodes and pods.
func Follow(s State, f Facts) Watch {
	w := Watch{State: s.Clone(), facts: f}
	if s.Since.IsZero() {
		return w
	}
	w.MembersBack = lo.Latest(w.MembersBack, f.MemberBack)
	w.Hurt = slices.DeleteFunc(w.Hurt, func(h Hurt) bool {
		pod := h.Find(f.Census.cluster)
		return pod == nil || pod.ReadyFor(w.brief(), f.Now) && f.Census.cluster.Node(h.Node).Ready
	})
	fallen := w.followNodes()
	failing := w.followGivenUp()
	own := lo.Keyify(lo.Map(f.Nodes, func(n *cluster.Node, _ int) types.NodeName { return n.Name }))
	troubled := lo.KeyBy(f.Census.troubled(), func(c *cohort) Key { return c.key })
	for _, c := range f.Census.troubled() {
		if !failing[c.key] {
			w.followControl(c)
		}
		w.followCohort(c, lo.Filter(c.anew, func(pod *cluster.Pod, _ int) bool { return lo.HasKey(own, pod.Node) }))
	}
	for _, c := range f.Census.short(w.Old) {
		if !failing[c.key] {
			w.followBystander(c)
		}
	}
	for _, tallies := range []map[Key]Tally{w.Old, w.New} {
		for key, t := range tallies {
			switch {
			case troubled[key] != nil, fallen[key]:
			case !t.Ended.IsZero() && f.Now.Sub(t.Ended) > Memory(f.Patience):
				delete(tallies, key)
			default:
				tallies[key] = t.follow(nil, f.Now, 0)
			}
		}
	}
	for key, t := range w.New { // a pod that is Ready again, and has not crashed, no longer shows its relapse
		if troubled[key] == nil && t.Count > w.usual(w.habit(&cohort{key: key}), t) {
			w.Calm = lo.Latest(w.Calm, t.Ended)
		}
	}
	w.remember(failing)
	if len(w.Harms) > 0 {
		w.hurt(w.relapsed)
	}
	return w
}

// brief is as long as a pod's longest back-off, on default settings.
func (w Watch) brief() time.Duration { return w.facts.Patience / 3 }

// together is how far apart the probes of several pods notice one cause.
func (w Watch) together() time.Duration { return w.facts.Patience / 30 }

// counts is false for what happened before the watch, or has been pardoned.
func (w Watch) counts(at time.Time) bool {
	return !at.Before(lo.Latest(w.Since, w.Pardoned).Truncate(time.Second))
}

func (w Watch) lasted(since time.Time) bool {
	return !w.facts.Stale && !w.facts.Now.Before(since.Add(w.facts.Patience))
}

func (w *Watch) hold(since time.Time, pods []*cluster.Pod, format string, args ...any) {
	w.relapsed = append(w.relapsed, pods...)
	if w.failing.IsZero() || since.Before(w.failing) {
		w.failing = since
		w.Relapse = reason.Relapse.Because(format, args...).
			Fix("nothing more is drained or terminated meanwhile; if it lasts for ROLLER_READY_TIMEOUT, the revision halts").
			Till(since.Add(w.facts.Patience))
	}
}

// followNodes holds nothing against the revision while as many of the old nodes have fallen. Each node has a tally of
// its own, since AWS may take any number away. It returns the keys of those that are down.
func (w *Watch) followNodes() (down map[Key]bool) {
	fell := func(n *cluster.Node, _ int) bool { return w.counts(n.FellAt()) }
	keyOf := func(n *cluster.Node) Key { return KeyOf(cluster.Workload{Kind: "Node", Name: string(n.Name)}, 0) }
	fallen, old := lo.Filter(w.facts.Nodes, fell), lo.Filter(w.facts.OldNodes, fell)
	for _, node := range fallen { // a fall beside an old node's wipes its slate
		if slices.ContainsFunc(old, func(o *cluster.Node) bool { return o.FellAt().Sub(node.FellAt()).Abs() < w.brief() }) {
			delete(w.New, keyOf(node))
		}
	}
	if len(old)*len(w.facts.Nodes) >= len(fallen)*max(len(w.facts.OldNodes), 1) {
		return nil
	}
	down = map[Key]bool{}
	for _, node := range fallen {
		key := keyOf(node)
		t := w.New[key].enter(node.FellAt(), true, w.facts.Now, 0)
		put(&w.New, key, t, maxTallies)
		down[key] = true
		w.hold(node.FellAt(), node.Pods, "the new node %s is no longer Ready", node.Name)
		switch subject := "node " + string(node.Name); {
		case w.lasted(node.FellAt()):
			w.convict(subject, "it went NotReady, and has stayed so")
		case t.Count >= strikes:
			w.convict(subject, fmt.Sprintf("it has gone NotReady %d times", t.Count))
		}
	}
	return down
}

// followGivenUp finds the pods that a revision hurts only after it has been given up. That halts nothing.
// Their nodes are the next revision's control, so they are judged by what was known of them before. It returns the
// cohorts that fail there alone, whose failures must not pass for a habit.
func (w *Watch) followGivenUp() (failing map[Key]bool) {
	failing, givenUp := map[Key]bool{}, map[types.NodeName]bool{}
	for _, node := range w.facts.GivenUp {
		if givenUp[node.Name] = true; w.counts(node.FellAt()) && w.facts.Now.Sub(node.FellAt()) >= w.together() {
			w.hurt(node.Pods)
		}
	}
	for _, c := range w.facts.Census.troubled() {
		before := w.Habits[c.key]
		here, elsewhere := lo.FilterReject(lo.Filter(c.control, func(pod *cluster.Pod, _ int) bool { return !pod.Ready && w.counts(relapsedAt(pod)) }),
			func(pod *cluster.Pod, _ int) bool { return givenUp[pod.Node] })
		if len(here) == 0 || len(elsewhere) > 0 || before.within(w.brief()) || !slices.Contains(w.Known, c.key) {
			continue
		}
		failing[c.key] = true
		w.hurt(lo.Filter(here, func(pod *cluster.Pod, _ int) bool {
			return w.facts.Now.Sub(relapsedAt(pod)) >= w.together() || lo.FromPtr(pod.Failures).Crashes >= strikes+before.AtStart
		}))
	}
	return failing
}

// followControl counts the cohort's relapses on the control, back to before the roll.
func (w *Watch) followControl(c *cohort) {
	pods := lo.Filter(c.control, func(pod *cluster.Pod, _ int) bool {
		at := relapsedAt(pod)
		return !at.IsZero() && (!pod.Ready || at.After(w.Since.Add(-w.facts.Patience)))
	})
	t := w.Old[c.key]
	if !t.habitual() {
		t = t.follow(pods, w.facts.Now, w.together())
	}
	if most := lo.Max(lo.Map(pods, func(pod *cluster.Pod, _ int) int { return lo.FromPtr(pod.Failures).Crashes })); most > t.Crashes {
		t.Crashes = 2*most - 1
	}
	if t.Count > 0 {
		put(&w.Old, c.key, t, maxTallies)
	}
}

// followBystander looks at a cohort that has relapsed on the control. While none is Ready, a pod that was made after
// that, and has not started for a while, has fallen too.
func (w *Watch) followBystander(c *cohort) {
	t := w.Old[c.key]
	since := lo.Ternary(t.First.After(w.Since) || t.Count >= strikes, t.First, t.Began)
	whollyDown := lo.EveryBy(c.control, isDown)
	fallen := lo.CountBy(c.control, func(pod *cluster.Pod) bool {
		replaced := whollyDown && pod.CreationTimestamp.After(since) && w.facts.Now.Sub(pod.Started) > w.together()
		return !pod.Ready && (w.predates(pod) && !relapsedAt(pod).IsZero() || replaced)
	})
	if !since.After(w.Since) || 2*fallen <= len(w.facts.Census.podsOf(c.workload)) {
		return
	}
	w.Bystanders = append(w.Bystanders, c.workload)
	if until := since.Add(w.facts.Patience); w.facts.Now.Before(until) && !w.Bystander.Holds() {
		w.Bystander = reason.Bystander.Because("most pods of %s have stopped being Ready since the roll began, although they were not moved", c.workload).
			Fix("find out whether they depend on a pod that was; drains wait for ROLLER_READY_TIMEOUT at most").Till(until)
	}
}

// usual is how many of a tally's relapses the habit explains.
func (w Watch) usual(habit Habit, t Tally) int {
	return habit.expects(w.facts.Now.Sub(lo.Latest(w.Since, t.First.Add(-Memory(w.facts.Patience)))))
}

// mayMissMember reports whether a stateless pod has failed only at its start, while the roll had a database down.
func (w Watch) mayMissMember(pod *cluster.Pod, at time.Time) bool {
	return at.Sub(pod.Started) < w.brief() && !w.facts.Census.cluster.Stateful(pod) &&
		(w.facts.MemberAway || !at.After(w.MembersBack.Add(w.together())))
}

// followCohort judges those of a cohort's pods that are on the revision.
func (w *Watch) followCohort(c *cohort, pods []*cluster.Pod) {
	if len(pods) == 0 && w.New[c.key].Count == 0 {
		return
	}
	habit, now := w.habit(c), w.facts.Now
	answers := !habit.Down && w.known(c)
	pods = lo.Filter(pods, func(pod *cluster.Pod, _ int) bool {
		settling := pod.FellAt().IsZero() && lo.FromPtr(pod.Failures).Crashes <= habit.AtStart
		return answers && w.counts(relapsedAt(pod)) && !settling
	})
	// Of a workload that relapses all the time, only a pod that stays down or crashes far more often says anything.
	t := w.New[c.key].follow(lo.Ternary(habit.within(w.brief()), nil, pods), now, w.together())
	if t.Count > 0 {
		put(&w.New, c.key, t, maxTallies)
	}
	usual, control := w.usual(habit, t), w.Old[c.key]
	if t.Count > usual {
		w.Calm = lo.Latest(w.Calm, t.Ended)
	}
	for _, pod := range pods {
		since := cmp.Or(pod.FellAt(), pod.Started)
		shared := control.covers(relapsedAt(pod), w.brief())
		if habit.PerHour == 0 && t.Ended.IsZero() && !shared {
			since = t.Began // pods that fail by turns are one long relapse
		}
		if !pod.Ready && (t.Count > usual || now.Sub(since) > w.brief()) {
			w.hold(since, []*cluster.Pod{pod}, "pod %s of %s has failed on the new node %s", pod.Key(), c.workload, pod.Node)
		}
		var cause string
		// What has just befallen the control is allowed on top, since the cause may be the same.
		switch f := lo.FromPtr(pod.Failures); {
		case f.Crashes >= strikes+habit.crashes(now.Sub(pod.Started))+lo.Ternary(control.covers(f.LastCrash, w.brief()), control.Crashes, 0) &&
			!w.mayMissMember(pod, f.LastCrash):
			cause = fmt.Sprintf("has crashed %d times", f.Crashes)
		case !pod.Ready && w.lasted(since):
			cause = "has failed, and not come back,"
		case t.Count >= strikes+usual+control.Count && !relapsedAt(pod).Before(t.Began) && !w.mayMissMember(pod, relapsedAt(pod)):
			cause = fmt.Sprintf("has failed, which makes %d relapses,", t.Count)
		default:
			continue
		}
		w.convict(c.workload.String(), fmt.Sprintf("pod %s %s on node %s", pod.Name, cause, pod.Node))
		w.hurt([]*cluster.Pod{pod})
	}
}
