package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
	pt "zoneroller/roller/placement/placementtest"
)

// member adds the pod db-0 on the node "old", and returns the template that its successor will have.
func member(b *pt.Builder) *corev1.PodSpec {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "db"}}
	set.Status.UpdateRevision, set.Spec.Template.Spec.Containers = "two", []corev1.Container{{Name: "main"}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pt.Namespace, Name: "db-0", Labels: map[string]string{"app": "db"},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		},
		Spec:   corev1.PodSpec{NodeName: "old", Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled}}},
	}
	b.StatefulSets, b.Pods = append(b.StatefulSets, set), append(b.Pods, cluster.NewPod(pod))
	return &set.Spec.Template.Spec
}

func TestProofIsForTheSuccessor(t *testing.T) {
	needs := func(b *pt.Builder, cpu string) {
		member(b).Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(cpu)}
	}
	for _, c := range []proofCase{
		{"too large", func(b *pt.Builder) { needs(b, "5") }, "db-0: 0/3 nodes are available: 2 Insufficient cpu, 1 node(s) were unschedulable"},
		{"takes more room", func(b *pt.Builder) { needs(b, "4"); b.Pod("web", "old", pt.CPU(3900)); b.Pod("x", "new") }, "web>new; db-0>other"},
		{"selects another pool", func(b *pt.Builder) { member(b).NodeSelector = map[string]string{"pool": "db"} }, "db-0>other"},
		{"repels a neighbour", func(b *pt.Builder) {
			model := cluster.Pod{Spec: &cluster.Spec{}}
			pt.Apart("web", host)(&model)
			member(b).Affinity = model.Affinity
			b.Pod("web", "old", pt.CPU(0))
		}, "db-0>new; web>other"},
		{"a nominated pod keeps its room", func(b *pt.Builder) {
			b.Pod("web", "old", pt.CPU(1000))
			b.Pod("urgent", "", pt.CPU(3500)).Nominated = "new"
		}, "web>other"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var b pt.Builder
			b.Node("old", "a")
			b.Node("new", "a")
			b.Node("other", "a", "pool=db")
			c.build(&b)
			state := b.State()
			m, d := placement.New(state), drain(state, "old")
			d.Pods = d.Node.Pods
			proof, refusal := m.Try(d)
			expect(t, describe(proof, refusal), c.want)
			expect(t, describe(m.Try(d)), c.want)
			if admitted := m.InFlight(nil).Admit(d.Pods[0], nil); admitted != (refusal == nil) {
				t.Errorf("admitted: %t", admitted)
			}
			for _, route := range proof.Routes {
				if !slices.Contains(d.Pods, route.Pod) {
					t.Errorf("the move of %s does not name the pod that is to be evicted", route.Pod.Name)
				}
			}
		})
	}
}

func TestReplacementMayHaveATaintThatTheSuccessorBears(t *testing.T) {
	var b pt.Builder
	b.Node("old", "a")
	b.Node("new", "a").Spec.Taints = []corev1.Taint{{Key: "db", Effect: corev1.TaintEffectNoSchedule}}
	member(&b).Tolerations = []corev1.Toleration{{Key: "db", Operator: corev1.TolerationOpExists}}
	state := b.State()
	expect(t, placement.Lacks(state, state.Node("new"), state.Node("old"), cloud.Template{}), "")
}

func TestStartsFirstLeavesThePodInPlace(t *testing.T) {
	for key, want := range map[string]string{host: "web>new", zone: "web>other"} {
		var b pt.Builder
		b.Node("old", "a")
		b.Node("new", "a")
		b.Node("other", "b")
		b.Pod("web", "old", pt.Apart("web", key))
		state := b.State()
		m, d := placement.New(state), drain(state, "old")
		d.StartsFirst = func(*cluster.Pod) bool { return true }
		expect(t, describe(m.Try(d)), want)
		d.StartsFirst = nil
		expect(t, describe(m.Try(d)), "web>new")
	}
}

func TestTaintSetByHandIsNotPredicted(t *testing.T) {
	var b pt.Builder
	b.Node("old", "a").Spec.Taints = []corev1.Taint{
		{Key: "team", Effect: corev1.TaintEffectNoSchedule}, {Key: "retiring", Effect: corev1.TaintEffectNoSchedule},
	}
	b.Pod("web", "old").Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
	b.Pod("agent", "old").Pinned = true
	taints := placement.Predict("next", b.State().Node("old"), "a", cloud.Template{}).Object.Spec.Taints
	expect(t, fmt.Sprint(len(taints), taints[0].Key), "1team")
}

// The room that is left shows where SeatPending has put the replicas.
func TestSeatPendingKeepsTheRulesBetweenReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		rule pt.Option
		left int
	}{
		"none": {func(*cluster.Pod) {}, 0}, "one a host": {pt.Apart("batch", host), 15}, "one a zone": {pt.Apart("batch", zone), 18},
		"spread": {pt.Spread(zone), 11}, "one host": {pt.Beside("batch", host), 16},
	} {
		var b pt.Builder
		for i, where := range []string{"a", "a", "a", "a", "b"} {
			b.Node(fmt.Sprint("n", i), where)
		}
		b.Node("old", "c").Spec.Unschedulable = true
		b.Nodes[5].Labels = nil
		for i := range 30 {
			b.Pod(fmt.Sprint("batch-", i), "", pt.CPU(1000), c.rule)
			b.Pod(fmt.Sprint("probe-", i), "old", pt.CPU(1000))
		}
		state := b.State()
		m, old, left := placement.New(state), state.Node("old"), 0
		m.SeatPending(nil)
		for _, probe := range old.Pods {
			if _, refusal := m.Prove(placement.Drain{Node: old, Pods: []*cluster.Pod{probe}}); refusal == nil {
				left++
			}
		}
		if left != c.left {
			t.Errorf("%s: %d CPUs are left, want %d", name, left, c.left)
		}
	}
}

// A selector is looked up in an index, while the same demand in a negation is put to every node.
func TestRefusalCountsTheSameWithAndWithoutTheIndex(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b pt.Builder
		for i := range 30 {
			node := b.Node(fmt.Sprint("n", i), "a", "pool="+[]string{"x", "y", "y", "y"}[random.IntN(4)])
			node.Spec.Unschedulable = random.IntN(5) == 0
			if random.IntN(4) == 0 {
				node.Spec.Taints = []corev1.Taint{{Key: fmt.Sprint("t", random.IntN(2)), Effect: corev1.TaintEffectNoSchedule}}
			}
			if random.IntN(6) == 0 {
				node.Status.Conditions = nil
			}
		}
		indexed, scanned := b.Pod("big", "", pt.CPU(9000), pt.On("pool", "x")), b.Pod("big-2", "", pt.CPU(9000))
		negation := pt.Requiring("pool", "y")
		negation.NodeSelectorTerms[0].MatchExpressions[0].Operator = corev1.NodeSelectorOpNotIn
		scanned.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: negation}}
		state := b.State()
		m := placement.New(state)
		m.Cordon(types.NodeName(fmt.Sprint("n", random.IntN(30))))
		refusal := func(pod *cluster.Pod) string {
			_, refusal := m.Try(placement.Drain{Node: state.Node("n0"), Pods: []*cluster.Pod{pod}})
			return refusal.String()
		}
		expect(t, refusal(indexed), refusal(scanned))
	}
}

func TestBacklog(t *testing.T) {
	big := func(b *pt.Builder, name string, options ...pt.Option) *cluster.Pod {
		return b.Pod(name, "", append(options, pt.CPU(3000))...)
	}
	for _, c := range []proofCase{
		{"none is Pending", func(*pt.Builder) {}, ""},
		{"it has a seat elsewhere", func(b *pt.Builder) { b.Pod("batch", "", pt.CPU(500)) }, ""},
		{"it has no seat", func(b *pt.Builder) { big(b, "batch") }, "batch"},
		{"too large for the new node too", func(b *pt.Builder) { b.Pod("batch", "", pt.CPU(9000)) }, ""},
		{"it wants another pool", func(b *pt.Builder) { big(b, "batch", pt.On("pool", "db")) }, ""},
		{"its zone is taken", func(b *pt.Builder) { big(b, "batch", pt.Apart("web", zone)) }, ""},
		{"gated", func(b *pt.Builder) { big(b, "batch").Gated = true }, ""},
		{"a placeholder", func(b *pt.Builder) { big(b, "batch").Priority = -1 }, ""},
		{"a replica of a placeholder", func(b *pt.Builder) { big(b, "batch-0").Priority = -1; big(b, "batch-1") }, "batch-1"},
		{"the first replica is excepted", func(b *pt.Builder) { big(b, "batch-0"); big(b, "batch-1") }, "batch-1"},
		{"the only one is excepted", func(b *pt.Builder) { big(b, "batch-0") }, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var b pt.Builder
			b.Node("old", "a")
			b.Pod("web", "old", pt.CPU(3000))
			c.build(&b)
			state := b.State()
			m, next := placement.New(state), placement.Predict("next", state.Node("old"), "a", cloud.Template{})
			m.SeatPending(nil)
			for range 2 {
				got := ""
				if pod := m.Backlog(next, func(pod *cluster.Pod) bool { return pod.Name == "batch-0" }); pod != nil {
					got = pod.Name
				}
				expect(t, got, c.want)
			}
		})
	}
}
