package fleet

import (
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
)

// Lasted reports whether a clock runs, and has run for this long.
func (s *Scene) Lasted(since time.Time, long time.Duration) bool {
	return !since.IsZero() && !s.Now.Before(since.Add(long))
}

// Lag is how long an obstacle may be a passing one.
func (s *Scene) Lag() time.Duration { return min(s.Settings.StallTimeout, time.Minute) }

// informersCatchUp is the longest that an informer backs off before it reconnects.
const informersCatchUp = time.Minute

// CaughtUp is false after an outage, while the cluster's state may be stale.
func (s *Scene) CaughtUp() bool {
	return !s.Cluster.Stale && !s.Now.Before(s.Outage.Add(informersCatchUp))
}

// SeesPods is false where no pod is moved, so that only time can try a revision.
func (s *Scene) SeesPods() bool { return s.Settings.Kubernetes && s.Settings.Drain }

// Stuck reports whether the pod is past its grace period, or has been using it for long.
func (s *Scene) Stuck(pod *cluster.Pod) bool {
	if !pod.Terminating() {
		return false
	}
	began := pod.DeletionTimestamp.Add(-time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second)
	return s.PastGrace(pod) || s.Lasted(began, min(eviction.LongShutdown, s.Settings.DrainTimeout))
}

// PastGrace goes by the deletion timestamp, which is the end of the pod's own grace period.
func (s *Scene) PastGrace(pod *cluster.Pod) bool {
	return pod.Terminating() && s.Lasted(pod.DeletionTimestamp.Time, min(s.Lag(), s.Settings.DrainTimeout))
}

// Overdue reports whether the group's patience has run out.
func (g *Group) Overdue(since time.Time) bool { return g.Lasted(since, g.Patience) && g.CaughtUp() }

// Shows reports whether the reading is late enough to show a write that was made at that time.
func (g *Group) Shows(written time.Time) bool {
	return !g.ReadAt.Before(written.Add(g.Settings.ReadLag))
}

// ReadAgain waits for the next reading, and asks for it.
func (g *Group) ReadAgain() reason.Wait {
	return reason.Wait{Reason: reason.Queued.Because("%s is about to be read again", g.ID), Read: true}
}

// BackingOff reports whether a call has just failed.
func (g *Group) BackingOff() bool { return g.Now.Before(g.Failure.RetryAt) }

// ClockSkew is how far the clock of a command may be ahead of the service's.
const ClockSkew = 5 * time.Minute

// OrderAhead says that an order to replace nodes cannot be obeyed yet.
func (g *Group) OrderAhead() reason.Reason {
	if !g.Order.ReplaceThrough.After(g.Now.Add(ClockSkew)) {
		return reason.Reason{}
	}
	return reason.BadOrder.
		Because("the nodes of %s are to be replaced through %s, which is in the future, so none is", g.ID, g.Order.ReplaceThrough.Format(time.RFC3339)).
		Fix("set the clock right where the order was given, and give it again")
}

// Unschedulable counts the pods for which an autoscaler would add a node.
func (s *Scene) Unschedulable() int {
	return lo.CountBy(s.Cluster.Pending, wantsNode)
}

func wantsNode(pod *cluster.Pod) bool { return pod.Unschedulable && !pod.Daemon() }
