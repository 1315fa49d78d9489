package consent

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// Rules answer what the owners of pods, and of one group, allow.
type Rules struct {
	Now             time.Time
	Cluster         *cluster.State
	Workloads       *health.Workloads
	Settings        *settings.Settings
	DeleteLocalData bool
	// Self is the name of the roller's own pod.
	Self string
	// Allowed holds the nodes with which anything may end.
	Allowed map[types.NodeName]orders.Allowance
	Wishes  *Wishes
}

// Allows reports whether an operator has consented to all that would end with the pod's node.
func (c *Rules) Allows(pod *cluster.Pod) bool {
	return len(c.Allowed) > 0 && lo.HasKey(c.Allowed, pod.Node)
}

// MustStay says why the pod's workload cannot spare it.
func (c *Rules) MustStay(pod *cluster.Pod) reason.Reason {
	if c.Allows(pod) {
		return reason.Reason{}
	}
	return c.Workloads.MustStay(pod)
}

// Awaited pods are left to finish on a cordoned node. A cleanup that runs as a Job cannot wait for itself.
func (c *Rules) Awaited(pod *cluster.Pod) bool {
	return (pod.RunsOnce || c.Settings.WaitForPods.Matches(labels.Set(pod.Labels))) && pod.Name != c.Self
}

// startsWithin is longer than the pull of any image.
const startsWithin = time.Hour

// NeverBegan picks the jobs that are not going to start where they are. They have no work or data to lose.
func (c *Rules) NeverBegan(pod *cluster.Pod) bool {
	return pod.Unbegun && pod.RunsOnce && !pod.OnCompletion() && c.Now.Sub(pod.Started) >= startsWithin
}

// Expendable picks the awaited pods that are owed no successor. A member or a replica is, however long it was waited for.
func (c *Rules) Expendable(pod *cluster.Pod) bool {
	return c.Awaited(pod) && !pod.Replicated() && !c.Cluster.Stateful(pod)
}

// Objection is the first of Objections, or nothing.
func (c *Rules) Objection(pod *cluster.Pod) reason.Reason { return lo.FirstOrEmpty(c.Objections(pod)) }

// Objections lists every reason why the pod may not be evicted.
func (c *Rules) Objections(pod *cluster.Pod) (all []reason.Reason) {
	add := func(why reason.Reason) {
		if why.Holds() {
			all = append(all, why)
		}
	}
	if c.Allows(pod) {
		add(c.pinnedDisk(pod))
		return all
	}
	if len(pod.Claims) > 0 {
		add(c.localVolume(pod))
		add(c.pinnedDisk(pod))
	}
	add(c.protected(pod))
	var few [2]Loss // Every outdated pod is asked in every pass, so these stay off the heap.
	for _, loss := range c.appendLosses(few[:0], pod) {
		add(loss.Objection)
	}
	return all
}

// localVolume objects to a pod that could run on no other node, even if its own is to stay.
func (c *Rules) localVolume(pod *cluster.Pod) reason.Reason {
	volume := placement.LocalVolume(c.Cluster, pod)
	if volume == nil || givesUpVolumes(c.Cluster.Node(pod.Node)) {
		return reason.Reason{}
	}
	return usesLocalVolume(pod, volume.Name)
}

// LeftToFinish says for how long an awaited pod is.
func (c *Rules) LeftToFinish(pod *cluster.Pod) reason.Reason {
	switch {
	case c.Objection(pod).Holds():
		return reason.JobsRunning.Because("pod %s is left to finish, however long that takes", pod.Key())
	case c.NeverBegan(pod):
		return reason.JobsRunning.Because("pod %s has not started within %s, so it is evicted", pod.Key(), reason.Span(startsWithin))
	}
	return reason.JobsRunning.Because("pod %s is left to finish, for up to ROLLER_JOB_TIMEOUT (%s)", pod.Key(), reason.Span(c.Settings.JobTimeout))
}
