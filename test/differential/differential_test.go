//go:build e2e

// Package differential_test compares placement with the real kube-scheduler, on seeded random cases.
package differential_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
)

var (
	cases     = flag.Int("cases", 400, "how many cases to compare")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first case")

	sandbox = &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox",
		Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{"cpu": resource.MustParse("750m")}},
	}
)

// refusals are phrases of the scheduler. Each must turn up, or the cases do not reach that filter.
var refusals = []string{
	"Insufficient cpu", "Insufficient memory", "Insufficient " + gpu, "Too many pods", "untolerated taint", "free ports",
	"pod affinity rules", "pod anti-affinity rules", "existing pods anti-affinity", "topology spread",
	"PersistentVolume's node affinity", "volume zone", "available persistent volumes", "max volume count", "unbound immediate",
}

// TestPlacementAgreesWithTheScheduler gives the scheduler each case's pods one by one. Where placement has a proof for
// all of them, the scheduler must accept its order and its nodes. Elsewhere it chooses freely.
// The model never reads the cluster again, so it judges each pod by its own account of those before.
func TestPlacementAgreesWithTheScheduler(t *testing.T) {
	trials := lo.Times(*cases, func(i int) *trial { return newTrial(*firstSeed + uint64(i)) })
	c := connect(t)
	state := cluster.NewState(c.build(trials))
	j := &comparison{t: t, state: state, model: placement.New(state)}
	queues := lo.Map(trials, func(trial *trial, _ int) []placement.Route { return j.order(trial) })
	for len(queues) > 0 {
		verdicts := c.schedule(lo.Map(queues, func(queue []placement.Route, _ int) placement.Route { return queue[0] }))
		queues = lo.FilterMap(queues, func(queue []placement.Route, _ int) ([]placement.Route, bool) {
			inStep := j.compare(queue[0], verdicts[queue[0].Pod])
			return queue[1:], inStep && len(queue) > 1
		})
	}

	t.Logf("%d cases, %d with a proof for all their pods. Of the pods, both fit %d, both refuse %d, "+
		"and placement rejects the scheduler's choice for %d, for a missing driver", len(trials), j.proofs, j.fits, len(j.refused), j.stricter)
	if j.proofs < len(trials)/8 || min(j.fits, len(j.refused)) < len(trials)/2 {
		t.Error("one outcome is too rare")
	}
	for _, phrase := range refusals {
		if !lo.SomeBy(j.refused, func(message string) bool { return strings.Contains(message, phrase) }) {
			t.Errorf("the scheduler never said %q", phrase)
		}
	}
}

type comparison struct {
	t                      *testing.T
	state                  *cluster.State
	model                  *placement.Model
	proofs, fits, stricter int
	// refused holds the scheduler's messages.
	refused []string
}

func anywhere(pods ...*cluster.Pod) placement.Drain {
	return placement.Drain{Node: cluster.NewNode(&corev1.Node{}), Pods: pods}
}

// order returns moves without destinations when there is no proof.
func (j *comparison) order(t *trial) []placement.Route {
	pods := lo.Filter(j.state.Pending, func(pod *cluster.Pod, _ int) bool { return pod.Labels[caseLabel] == t.name })
	proof, refusal := j.model.Try(anywhere(pods...))
	if refusal != nil {
		return lo.Map(pods, func(pod *cluster.Pod, _ int) placement.Route { return placement.Route{Pod: pod} })
	}
	j.proofs++
	return proof.Routes
}

// compare seats the pod where the scheduler has. It is false if the model could not follow.
func (j *comparison) compare(move placement.Route, theirs verdict) bool {
	pod, d := move.Pod, anywhere(move.Pod)
	if move.To != "" && move.To != theirs.node {
		j.t.Errorf("%s: the proof sends it to %s, but the scheduler says: %+v", pod.Name, move.To, theirs)
		return false
	}
	if theirs.node == "" {
		if proof, refusal := j.model.Try(d); refusal == nil {
			j.t.Errorf("%s: placement says that it fits on %s, but the scheduler says: %s", pod.Name, proof.Routes[0].To, theirs.message)
		}
		j.refused = append(j.refused, theirs.message)
		return true
	}
	d.Prefer, d.Rank = []types.NodeName{theirs.node}, func(*cluster.Node) placement.Rank { return placement.Excluded }
	_, objection := j.model.Prove(d)
	switch {
	case objection == nil:
		j.fits++
	case lo.EveryBy(placement.Drivers(j.state, pod), j.state.Node(theirs.node).HasDriver):
		j.t.Errorf("%s: the scheduler chose %s, which has the drivers, but placement says: %s", pod.Name, theirs.node, objection)
	default:
		j.stricter++
	}
	return objection == nil
}
