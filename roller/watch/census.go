package watch

import (
	"cmp"
	"hash/crc32"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Key stands for one version of a workload. What its owners roll out later has another, and starts with no past.
type Key uint32

// KeyOf takes the version zero for all of them.
func KeyOf(workload cluster.Workload, version cluster.Version) Key {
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
	// stateful holds the sets that may be so, by workload, for the namespaces that have been asked about.
	stateful map[string]map[cluster.Workload][][]*cluster.Pod
	troubled func() []*cohort
	// ailing holds the cohorts that have a pod which is not Ready, or has ever failed.
	ailing  func() map[Key]bool
	cohorts map[Key]*cohort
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
	c := &Census{
		cluster: state, identify: identify, place: place, cohorts: map[Key]*cohort{}, stateful: map[string]map[cluster.Workload][][]*cluster.Pod{},
	}
	c.troubled = sync.OnceValue(func() []*cohort {
		return c.withAiling(func(pod *cluster.Pod) bool {
			return (!pod.Ready || pod.Failures.LastCrash.After(since)) && !relapsedAt(pod).IsZero()
		})
	})
	c.ailing = sync.OnceValue(func() map[Key]bool {
		return lo.SliceToMap(state.Ailing(), func(pod *cluster.Pod) (Key, bool) { return KeyOf(identify(pod), pod.Version), true })
	})
	return c
}

// withAiling returns the cohorts that have such a pod, among those that are not Ready or have ever failed.
func (c *Census) withAiling(such func(*cluster.Pod) bool) []*cohort {
	pods := lo.Filter(c.cluster.Ailing(), func(pod *cluster.Pod, _ int) bool { return !pod.Terminating() && such(pod) })
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return lo.Compact(lo.Uniq(lo.Map(pods, func(pod *cluster.Pod, _ int) *cohort { return c.cohortOf(pod) })))
}

// short returns those of the tallied cohorts that have a pod which is not Ready.
func (c *Census) short(tallied map[Key]Tally) []*cohort {
	if len(tallied) == 0 {
		return nil
	}
	return c.withAiling(func(pod *cluster.Pod) bool {
		return !pod.Ready && lo.HasKey(tallied, KeyOf(c.identify(pod), pod.Version))
	})
}

// all yields a workload's pods. It comes to those that may be stateful last, since they are dearer to find.
func (c *Census) all(workload cluster.Workload) iter.Seq[*cluster.Pod] {
	return func(yield func(*cluster.Pod) bool) {
		kinds := c.cluster.Space(workload.Namespace).Kinds()
		for _, set := range kinds.Stateless[workload] {
			if c.identify(set[0]) == workload && !lo.EveryBy(set, yield) {
				return
			}
		}
		if c.stateful[workload.Namespace] == nil {
			c.stateful[workload.Namespace] = lo.GroupBy(kinds.MayBeStateful, func(set []*cluster.Pod) cluster.Workload { return c.identify(set[0]) })
		}
		for _, set := range c.stateful[workload.Namespace][workload] {
			if !lo.EveryBy(set, yield) {
				return
			}
		}
	}
}

// inControl reports whether the pod is in the control of its cohort.
func (c *Census) inControl(pod *cluster.Pod) bool {
	place := c.place(pod.Node)
	return !pod.Terminating() && (place == Outside || place == Outdated)
}

// hasPeer reports whether the pod's workload has another on the control that is such. It gathers no cohort.
func (c *Census) hasPeer(pod *cluster.Pod, such func(*cluster.Pod) bool) bool {
	for other := range c.all(c.identify(pod)) {
		if other != pod && such(other) && c.inControl(other) {
			return true
		}
	}
	return false
}

// podsOf leaves out those that are terminating.
func (c *Census) podsOf(workload cluster.Workload) (pods []*cluster.Pod) {
	for pod := range c.all(workload) {
		if !pod.Terminating() {
			pods = append(pods, pod)
		}
	}
	return pods
}

// cohortOf returns nil for a pod of which nothing is expected.
func (c *Census) cohortOf(pod *cluster.Pod) *cohort {
	if workload := c.identify(pod); workload.Kind != "" {
		return c.cohort(workload, pod.Version)
	}
	return nil
}

func (c *Census) cohort(workload cluster.Workload, version cluster.Version) *cohort {
	key := KeyOf(workload, version)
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
