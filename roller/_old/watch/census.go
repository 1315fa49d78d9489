package watch

import (
	"hash/crc32"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Key stands for one version of a workload. What its owners roll out later has another, and starts with no past.
type Key uint32

func keyOf(workload cluster.Workload, version cluster.Version) Key {
	return Key(crc32.Update(uint32(version), crc32.IEEETable, []byte(workload.String())))
}

// Place is what a node is to the watch.
type Place int

// The places.
const (
	// Outside is a node that no roll takes, and Outdated one that some roll will. Together they are the control.
	Outside Place = iota
	Outdated
	// New is a node of some group's new revision.
	New
	// Away is a node that is not Ready or is being terminated, so that its pods say nothing about themselves.
	Away
)

// Census finds the pods of each workload in one snapshot, for all groups. It does no work until it is asked.
type Census struct {
	cluster  *cluster.State
	identify func(*cluster.Pod) cluster.Workload
	place    func(types.NodeName) Place
	siblings func() map[cluster.Workload][][]*cluster.Pod
	troubled func() []*cohort
	cohorts  map[Key]*cohort
}

// cohort is the running pods of one version of a workload.
type cohort struct {
	key           Key
	workload      cluster.Workload
	control, anew []*cluster.Pod
}

// NewCensus takes the workload of each pod, which is zero where nothing is expected of it, and the place of each node.
// It overlooks crashes that came before since.
func NewCensus(state *cluster.State, identify func(*cluster.Pod) cluster.Workload, place func(types.NodeName) Place, since time.Time) *Census {
	c := &Census{cluster: state, identify: identify, place: place, cohorts: map[Key]*cohort{}}
	c.siblings = sync.OnceValue(func() map[cluster.Workload][][]*cluster.Pod {
		return lo.GroupBy(state.Siblings(), func(set []*cluster.Pod) cluster.Workload { return c.workloadOf(set[0]) })
	})
	c.troubled = sync.OnceValue(func() (all []*cohort) {
		for _, node := range state.Nodes {
			for _, pod := range node.Pods {
				if (!pod.Ready || pod.Failures != nil && pod.Failures.LastCrash.After(since)) && !pod.Terminating() && !relapsedAt(pod).IsZero() {
					all = append(all, c.cohortOf(pod))
				}
			}
		}
		return lo.Compact(lo.Uniq(all))
	})
	return c
}

// workloadOf counts a DaemonSet too, since a node's agents are the first to fail on a bad image.
func (c *Census) workloadOf(pod *cluster.Pod) cluster.Workload {
	if pod.Daemon() {
		return cluster.Workload{Namespace: pod.Namespace, Kind: pod.Controller.Kind, Name: pod.Controller.Name}
	}
	return c.identify(pod)
}

// podsOf leaves out those that are terminating.
func (c *Census) podsOf(workload cluster.Workload) (pods []*cluster.Pod) {
	for _, set := range c.siblings()[workload] {
		for _, pod := range set {
			if !pod.Terminating() {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// cohortOf returns nil for a pod of which nothing is expected.
func (c *Census) cohortOf(pod *cluster.Pod) *cohort {
	if workload := c.workloadOf(pod); workload.Kind != "" {
		return c.cohort(workload, pod.Version)
	}
	return nil
}

func (c *Census) cohort(workload cluster.Workload, version cluster.Version) *cohort {
	key := keyOf(workload, version)
	if found := c.cohorts[key]; found != nil {
		return found
	}
	found := &cohort{key: key, workload: workload}
	for _, pod := range c.podsOf(workload) {
		if pod.Version != version || pod.Node == "" {
			continue
		}
		switch c.place(pod.Node) {
		case Outside, Outdated:
			found.control = append(found.control, pod)
		case New:
			found.anew = append(found.anew, pod)
		case Away:
		}
	}
	c.cohorts[key] = found
	return found
}

// relapsedAt is when the pod last crashed or stopped being Ready, as far as it shows that. It may be zero.
func relapsedAt(pod *cluster.Pod) time.Time {
	return lo.Latest(pod.FellAt(), lo.FromPtr(pod.Failures).LastCrash)
}

func isDown(pod *cluster.Pod) bool { return !pod.Ready }
