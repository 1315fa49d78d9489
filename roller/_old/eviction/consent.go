// Package eviction decides which pods may be evicted, which go next and how fast, and notes what became of them.
package eviction

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/old/health"
	"zoneroller/roller/placement"
)

// Consent answers what the owners of pods, and of one group, allow.
type Consent struct {
	Now             time.Time
	Cluster         *cluster.State
	Workloads       *health.Workloads
	Settings        *settings.Settings
	DeleteLocalData bool
	// Self is the name of the roller's own pod.
	Self string
}

// Awaited pods are left to finish on a cordoned node. A cleanup that runs as a Job cannot wait for itself.
func (c *Consent) Awaited(pod *cluster.Pod) bool {
	return (pod.RunsOnce || c.Settings.WaitForPods.Matches(labels.Set(pod.Labels))) && pod.Name != c.Self
}

// Expendable picks the awaited pods that are owed no successor. A member or a replica is, however long it was waited for.
func (c *Consent) Expendable(pod *cluster.Pod) bool {
	return c.Awaited(pod) && !pod.Replicated() && !c.Cluster.Stateful(pod)
}

// Objection is the first of Objections, or nothing.
func (c *Consent) Objection(pod *cluster.Pod) reason.Reason {
	for why := range c.Objections(pod) {
		return why
	}
	return reason.Reason{}
}

// Objections yields every reason why the pod may not be evicted.
func (c *Consent) Objections(pod *cluster.Pod) iter.Seq[reason.Reason] {
	return func(yield func(reason.Reason) bool) {
		for _, why := range [...]reason.Reason{c.localVolume(pod), c.pinnedDisk(pod), c.protected(pod)} {
			if why.Holds() && !yield(why) {
				return
			}
		}
		for loss := range c.Losses(pod) {
			if loss.Objection.Holds() && !yield(loss.Objection) {
				return
			}
		}
	}
}

// localVolume objects to a pod that could run on no other node, even if its own is to stay.
func (c *Consent) localVolume(pod *cluster.Pod) reason.Reason {
	volume := placement.LocalVolume(c.Cluster, pod)
	if volume == nil || givesUpVolumes(c.Cluster.Node(pod.Node)) {
		return reason.Reason{}
	}
	return usesLocalVolume(pod, volume.Name)
}

// TwoBudgets objects to a pod that Kubernetes would refuse to evict.
func (c *Consent) TwoBudgets(pod *cluster.Pod) reason.Reason {
	over := c.Cluster.BudgetsOf(pod)
	if len(over) < 2 {
		return reason.Reason{}
	}
	return reason.TwoBudgets.
		Because("pod %s is under both the budgets %s and %s, and Kubernetes evicts no such pod", pod.Key(), over[0].Name, over[1].Name).
		Fix("narrow one of their selectors")
}
