package marks

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
)

func mark(node *corev1.Node, want Wanted) *corev1.Node {
	return lo.CoalesceOrEmpty((Reader{}).Set(node, "kube-system", want), node)
}

func TestAnySequenceOfMarksIsUndoneExactly(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	toss := func() bool { return dice.IntN(2) == 0 }
	for range 2000 {
		found := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: toss()}}
		for _, key := range []cloud.KeepAnnotation{cloud.ScaleDownDisabled, cloud.DoNotDisrupt} {
			if toss() {
				metav1.SetMetaDataAnnotation(&found.ObjectMeta, string(key), lo.SampleBy([]string{"true", "false", ""}, dice.IntN))
			}
		}
		if toss() {
			found.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""}
			found.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
		}
		original, node := found.DeepCopy(), found
		for range 1 + dice.IntN(4) {
			want := Wanted{
				Keep:  lo.SampleBy([]cloud.KeepAnnotation{"", cloud.ScaleDownDisabled, cloud.DoNotDisrupt}, dice.IntN),
				Steer: lo.SampleBy([]corev1.TaintEffect{"", corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoSchedule}, dice.IntN),
				Avoid: toss(), Cordon: toss(), Exclude: toss(), Memo: Memo{Protected: toss()},
			}
			node = mark(node, want)
			if direct := mark(original, want); !equality.Semantic.DeepEqual(node.ObjectMeta, direct.ObjectMeta) ||
				node.Spec.Unschedulable != direct.Spec.Unschedulable || !lo.ElementsMatch(node.Spec.Taints, direct.Spec.Taints) {
				t.Fatalf("wanted %+v, and got %+v, but %+v in one step", want, node, direct)
			}
			if want.Cordon && !node.Spec.Unschedulable || want.Exclude && !Excluded(node) ||
				want.Keep != "" && node.Annotations[string(want.Keep)] != "true" ||
				Steered(node) != (want.Steer != "") || (Reader{}).Set(node, "kube-system", want) != nil {
				t.Fatalf("wanted %+v, and got %+v", want, node)
			}
		}
		if node = mark(node, Wanted{}); !equality.Semantic.DeepEqual(node, original) || !reflect.DeepEqual(found, original) {
			t.Fatalf("began as %+v, and ended as %+v", original, node)
		}
	}
}

func TestAValueThatSomeoneChangedStays(t *testing.T) {
	node := mark(&corev1.Node{}, Wanted{Keep: cloud.ScaleDownDisabled})
	node.Annotations[string(cloud.ScaleDownDisabled)] = "false"
	if left := mark(node, Wanted{}).Annotations; !reflect.DeepEqual(left, map[string]string{string(cloud.ScaleDownDisabled): "false"}) {
		t.Errorf("left %v", left)
	}
}

func TestARecordThatIsNotOursIsLeftAlone(t *testing.T) {
	for _, record := range []string{`{"version":2}`, `{"version":1,"own`, `{}`, `{"version":1,"owner":"other","cordon":true}`} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{Annotation: record}}}
		if changed := (Reader{}).Set(node, "kube-system", Wanted{Avoid: true}); changed != nil {
			t.Errorf("%s became %v", record, changed.Annotations)
		}
	}
}

// The text stands for what is stored on nodes, so it never changes.
func TestRecordFormatOneOpensWhole(t *testing.T) {
	const stored = `{"version":1,"owner":"kube-system","group":"asg/general","keep":"karpenter.sh/do-not-disrupt","keepWas":"false",
		"cordon":true,"excluded":true,"memo":{"protected":true,"rebalance":{"skew":1},"max":{"original":3,"values":[4]},"loans":["i-5"]}}`
	want := Record{
		Version: 1, Owner: "kube-system", Group: "asg/general", Keep: cloud.DoNotDisrupt, KeepWas: new("false"), Cordon: true, Excluded: true,
		Memo: Memo{Protected: true, Rebalance: &Suspension{Skew: 1}, Max: &RaisedMax{Original: 3, Values: []cloud.Units{4}}, Extras: []cloud.InstanceID{"i-5"}},
	}
	if got := Of(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"zoneroller/marks": stored}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v", got)
	}
}
