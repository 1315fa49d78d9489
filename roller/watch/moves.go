package watch

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// pullLimit is how long a successor may fail to pull its image.
const pullLimit = 5 * time.Minute

// Moved is a pod that has been evicted.
type Moved struct {
	Workload cluster.Workload
	// Member is its name, if its successor has the same.
	Member string
	// Version is zero where it is not known.
	Version cluster.Version
	At      time.Time
}

// Precedes reports whether the same template has given the pod since.
func (m Moved) Precedes(pod *cluster.Pod) bool {
	return (pod.Version == m.Version || m.Version == 0) && !pod.CreationTimestamp.Time.Before(m.At.Truncate(time.Second))
}

func (w Watch) successors(m Moved) []*cluster.Pod {
	return lo.Filter(w.facts.Census.podsOf(m.Workload), func(pod *cluster.Pod, _ int) bool { return m.Precedes(pod) })
}

// CannotPull reports whether a successor has long failed to pull its image, which may be on the old node alone.
func (w Watch) CannotPull(m Moved) bool {
	return slices.ContainsFunc(w.successors(m), func(pod *cluster.Pod) bool {
		since := lo.FromPtr(pod.Failures).PullingSince
		return !since.IsZero() && !w.facts.Stale && w.facts.Now.Sub(since) >= pullLimit
	})
}

// Excused reports whether a workload that is still short of Ready pods would be so without the move: the pods that
// are down are not its successors, or it is as often down on the control. A pod without a node is
// excused only where its name shows that it was not the one to be moved.
func (w Watch) Excused(m Moved) bool {
	successors := w.successors(m)
	if slices.ContainsFunc(successors, func(pod *cluster.Pod) bool { return pod.Name == m.Member && pod.Ready }) &&
		lo.EveryBy(successors, func(pod *cluster.Pod) bool { return pod.Ready || pod.Node == "" }) {
		return true
	}
	if !slices.ContainsFunc(w.facts.Census.podsOf(m.Workload), func(pod *cluster.Pod) bool { return !pod.Ready && pod.Node != "" }) {
		return false
	}
	down := lo.Filter(successors, func(pod *cluster.Pod, _ int) bool { return !pod.Ready })
	habit := w.habit(w.facts.Census.cohort(m.Workload, m.Version))
	return lo.EveryBy(down, func(pod *cluster.Pod) bool {
		return pod.Node != "" && (habit.Down || habit.within(w.facts.Patience) && w.facts.Now.Sub(relapsedAt(pod)) < w.facts.Patience)
	})
}

// Flaky reports whether the workload would not be expected to stay Ready for so long on the control either.
func (w Watch) Flaky(m Moved, long time.Duration) bool {
	return w.habit(w.facts.Census.cohort(m.Workload, m.Version)).within(long)
}

// BackAt is when the successors that are Ready became so, by their own account. It is no later than now.
func (w Watch) BackAt(m Moved) time.Time {
	times := lo.FilterMap(w.successors(m), func(pod *cluster.Pod, _ int) (time.Time, bool) { return pod.ReadyChanged, pod.Ready })
	if at := lo.Latest(times...).Add(time.Second); at.After(m.At) && at.Before(w.facts.Now) { // a pod tells the time in whole seconds
		return at.UTC()
	}
	return w.facts.Now
}

// Landed reports whether the workload has a pod on a new revision, which may be another group's. That pod may still be
// starting, where a sibling has made up the workload's number first.
func (w Watch) Landed(m Moved) bool {
	return slices.ContainsFunc(w.facts.Census.podsOf(m.Workload), w.runsAnew)
}

// InUse reports whether any pod is trying this revision.
func (w Watch) InUse() bool {
	return slices.ContainsFunc(w.facts.Nodes, func(node *cluster.Node) bool {
		return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Ready && w.runsAnew(pod) })
	})
}

// InUseSince reports whether a node of this revision that had joined by then has a pod, Ready or not.
func (w Watch) InUseSince(then time.Time) bool {
	return slices.ContainsFunc(w.facts.Nodes, func(node *cluster.Node) bool {
		return !node.Object.CreationTimestamp.After(then) && slices.ContainsFunc(node.Pods, (*cluster.Pod).Movable)
	})
}

// runsAnew leaves out the pods that come and go, which try nothing for long.
func (w Watch) runsAnew(pod *cluster.Pod) bool {
	return pod.Movable() && w.facts.Census.identify(pod).Kind != "" && w.facts.Census.place(pod.Node) == New
}

// LastStays keeps a workload's last pod on an old node, until another has lasted for the soak on a new revision.
// moving says that some of its pods are on their way, and leaves picks those that have been asked to go.
func (w Watch) LastStays(pod *cluster.Pod, soak time.Duration, moving bool, leaves func(*cluster.Pod) bool) reason.Wait {
	census := w.facts.Census
	if soak == 0 || !pod.Ready || census.place(pod.Node) != Outdated {
		return reason.Wait{}
	}
	if census.hasPeer(pod, func(other *cluster.Pod) bool { return other.Ready && !leaves(other) }) {
		return reason.Wait{}
	}
	c := census.cohortOf(pod)
	if c == nil || w.habit(c).within(soak) {
		return reason.Wait{}
	}
	// The members of a quorum may each have a template of their own.
	anew := lo.Filter(census.podsOf(c.workload), func(other *cluster.Pod, _ int) bool { return w.runsAnew(other) })
	steady := lo.FilterMap(anew, func(other *cluster.Pod, _ int) (time.Time, bool) { return other.SteadySince(), other.Ready })
	why := reason.Soaking.Because("pod %s is the last of %s on an old node, and stays until another has lasted for ROLLER_SOAK (%s) on a new one",
		pod.Key(), c.workload, reason.Span(soak))
	switch until := lo.Earliest(steady...).Add(soak); {
	case len(steady) > 0 && w.facts.Now.Before(until):
		return why.Till(until)
	case len(steady) == 0 && (moving || slices.ContainsFunc(anew, func(other *cluster.Pod) bool { return !w.lasted(other.Started) })):
		return why.Wait()
	}
	return reason.Wait{}
}
