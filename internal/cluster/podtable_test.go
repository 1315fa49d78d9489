package cluster

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TestPodTableFollowsEvents compares snapshots with a filing from scratch, once all later events have been applied too.
func TestPodTableFollowsEvents(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	st, pods := newStore(), map[string]*Pod{}
	// The state has no node b.
	st.nodes.Put(NewNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}))
	var got []*State
	var want []podsByNode
	labels := []map[string]string{{"app": "a"}, {"app": "b"}}
	for range 2000 {
		pod := &Pod{Spec: &Spec{}, Node: []types.NodeName{"", "a", "b"}[dice.IntN(3)], Ready: dice.IntN(2) == 0, Finished: dice.IntN(8) == 0}
		pod.Name, pod.Labels = fmt.Sprint("pod-", dice.IntN(12)), labels[dice.IntN(2)]
		if dice.IntN(8) == 0 {
			pod.DeletionTimestamp = &metav1.Time{}
		}
		old := pods[pod.Name]
		if old != nil && old.Node != "" {
			pod.Node = old.Node
		}
		pods[pod.Name] = pod
		switch roll := dice.IntN(30); {
		case roll == 0:
			st.pods.Empty()
			fill(st.pods, lo.Values(pods), whole)
		case roll < 10:
			delete(pods, pod.Name)
			st.pods.Drop(pod)
		default:
			st.pods.Put(pod)
		}
		if dice.IntN(4) == 0 {
			got, want = append(got, st.snapshot()), append(want, filed(pods))
		}
	}
	for i := range want {
		byNode := lo.OmitBy(lo.Assign(got[i].Orphans, podsByNode{"": got[i].Pending, "a": got[i].Node("a").Pods}),
			func(_ types.NodeName, pods []*Pod) bool { return len(pods) == 0 })
		if !reflect.DeepEqual(byNode, want[i]) {
			t.Fatalf("snapshot %d holds %v, not %v", i, byNode, want[i])
		}
		if ailing := lo.Reject(want[i]["a"], func(pod *Pod, _ int) bool { return pod.Ready }); !lo.ElementsMatch(got[i].Ailing(), ailing) {
			t.Fatalf("snapshot %d has the ailing pods %v, not %v", i, got[i].Ailing(), ailing)
		}
		sets := got[i].Space("").Siblings
		wanted := lo.PartitionBy(slices.SortedFunc(slices.Values(slices.Concat(want[i][""], want[i]["a"])), byKey),
			func(pod *Pod) string { return pod.Labels["app"] })
		if !slices.EqualFunc(sets, wanted, slices.Equal) {
			t.Fatalf("snapshot %d has the siblings %v, not %v", i, sets, wanted)
		}
	}
}

func filed(pods map[string]*Pod) podsByNode {
	byNode := podsByNode{}
	for _, pod := range pods {
		if abandoned := pod.Node == "" && pod.Terminating(); !pod.Finished && !abandoned {
			byNode[pod.Node] = append(byNode[pod.Node], pod)
			slices.SortFunc(byNode[pod.Node], byKey)
		}
	}
	return byNode
}

func TestWhatIsDerivedLastsUntilItsNamespaceChanges(t *testing.T) {
	st := newStore()
	put := func(namespace, name string) { st.pods.Put(&Pod{Spec: &Spec{}, Namespace: namespace, Name: name}) }
	count := func(s *State, namespace string) *int {
		return Derive(s.Space(namespace), func(siblings [][]*Pod) *int { return new(len(lo.Flatten(siblings))) })
	}
	put("busy", "a")
	put("calm", "a")
	before := st.snapshot()
	count(before, "busy")
	put("busy", "b")
	after := st.snapshot()
	if count(before, "calm") != count(after, "calm") || *count(before, "busy") != 1 || *count(after, "busy") != 2 || *count(after, "none") != 0 {
		t.Errorf("busy had %d pods, and has %d, or calm was counted again", *count(before, "busy"), *count(after, "busy"))
	}
}
