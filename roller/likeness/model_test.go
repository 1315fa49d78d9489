package likeness_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/likeness"
)

// scene is the node old of the group blue, beside the empty group green.
type scene struct {
	*ft.Builder
	blue, green *ft.Group
	old         *ft.Instance
}

func newScene() *scene {
	b := ft.New()
	s := &scene{Builder: b, blue: b.ASG("blue"), green: b.ASG("green")}
	s.old = s.blue.Outdated("old", "a", "team=data", "pool=blue", "kubernetes.io/arch=arm64", "eks.amazonaws.com/nodegroup=blue")
	return s
}

func asItIs(*scene) {}

func (s *scene) model(doubted bool) *cluster.Node {
	f := s.Join()
	return likeness.Model(f.Of(s.green), f.Member("old"), doubted)
}

// withoutDrivers takes them from the node that was added last.
func (s *scene) withoutDrivers() { s.CSINodes[len(s.CSINodes)-1].Spec.Drivers = nil }

func TestWhichNodeShowsWhatAGroupLaunches(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"an outdated one, for want of a better", asItIs, "old"},
		{"an up-to-date one before that", func(s *scene) { s.blue.Current("new", "a") }, "new"},
		{"of those the oldest, which has all that comes late", func(s *scene) {
			s.blue.Current("young", "a").Node.CreationTimestamp.Time = s.Now
			s.blue.Current("settled", "a")
		}, "settled"},
		{"never one that is not Ready", func(s *scene) { s.blue.Current("sick", "a").Node.Status.Conditions = nil }, "old"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if got := likeness.Sample(s.Join().Of(s.blue)); string(got.ID) != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestReplacementIsLikeTheNodeThatItReplaces(t *testing.T) {
	s := newScene()
	s.blue.Current("other", "a")
	f := s.Join()
	if got := likeness.Model(f.Of(s.blue), f.Member("old"), false); got.Name != "old" {
		t.Errorf("it is like %s", got.Name)
	}
}

func TestLabelsThatAReceiverIsTakenToGive(t *testing.T) {
	pool := func(s *scene) { s.green = s.NodePool("green") }
	for _, c := range []struct {
		rule      string
		given     func(*scene)
		doubted   bool
		key, want string
	}{
		{"one that has a node gives what that has", func(s *scene) { s.green.Current("new", "a", "team=web") }, false, "team", "web"},
		{"an empty one is believed to give the old node's", asItIs, false, "team", "data"},
		{"until a launch has shown otherwise", asItIs, true, "team", ""},
		{"those of the kubelet are never in doubt", asItIs, true, "kubernetes.io/arch", "arm64"},
		{"a NodePool gives only what it lists", pool, false, "team", ""},
		{"a label that names the old group names the new", asItIs, false, "pool", "green"},
		{"only a managed node group has the labels of EKS", asItIs, false, "eks.amazonaws.com/nodegroup", ""},
		{"and then under its own name", func(s *scene) { s.green.Managed, s.green.Aliases = true, []string{"workers"} }, false, "eks.amazonaws.com/nodegroup", "workers"},
		{"only a NodePool has those of Karpenter", func(s *scene) { s.old.Node.Labels["karpenter.sh/capacity-type"] = "spot" }, false, "karpenter.sh/capacity-type", ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if got := s.model(c.doubted).Object.Labels[c.key]; got != c.want {
				t.Errorf("%s is %q, want %q", c.key, got, c.want)
			}
		})
	}
}

func TestEmptyReceiverHasItsOwnSizeAndTaints(t *testing.T) {
	s := newScene()
	s.old.Node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	s.green.Template.Capacity = cluster.Resources{MilliCPU: 8000, Memory: 8 << 30}
	if got := s.model(false); got.Allocatable.MilliCPU != 8000 || got.Allocatable.Memory != 8<<30 || len(got.Object.Spec.Taints) > 0 {
		t.Errorf("its node has %+v and the taints %v", got.Allocatable, got.Object.Spec.Taints)
	}
	if len(s.old.Node.Spec.Taints) != 1 || s.old.Node.Labels["pool"] != "blue" {
		t.Errorf("the old node has been changed to %+v", s.old.Node)
	}
}

func TestYoungNodeMayHaveYetToRegisterItsDrivers(t *testing.T) {
	for age, drivers := range map[time.Duration]int{time.Minute: 1, time.Hour: 0} {
		s := newScene()
		s.green.Current("new", "a").Node.CreationTimestamp.Time = s.Ago(age)
		if s.withoutDrivers(); len(s.model(false).Drivers) != drivers {
			t.Errorf("after %s without a driver, the next node is taken to have %v", age, s.model(false).Drivers)
		}
	}
}

// The old node has 4 CPUs, and the group's smallest type 2.
func TestPredictedNodeIsNoLargerThanTheOneInstanceType(t *testing.T) {
	for instanceType, want := range map[string]int64{"m7i.large": 2000, "": 4000} {
		s := newScene()
		s.blue.Template.Capacity = cluster.Resources{MilliCPU: 2000, Memory: 8 << 30}
		s.blue.Template.Labels = map[string]string{corev1.LabelInstanceTypeStable: instanceType}
		f := s.Join()
		if got := likeness.Predict(f.Of(s.blue), 0, f.Member("old").Node, "c"); got.Allocatable.MilliCPU != want || got.Zone != "c" {
			t.Errorf("with the type %q it has %+v in %s, want %d in c", instanceType, got.Allocatable, got.Zone, want)
		}
	}
}

func TestWhenNewNodesAreSmaller(t *testing.T) {
	node := func(cpus, gib, pods int64) *fleet.Member {
		return &fleet.Member{Node: &cluster.Node{Allocatable: cluster.Resources{MilliCPU: cpus * 1000, Memory: gib << 30, Pods: pods}}}
	}
	for _, c := range []struct {
		rule  string
		nodes []*fleet.Member
		want  bool
	}{
		{"a little less memory is the same type", []*fleet.Member{node(4, 15, 110)}, false},
		{"half the CPUs is smaller", []*fleet.Member{node(2, 16, 110)}, true},
		{"so is half the pods", []*fleet.Member{node(4, 16, 58)}, true},
		{"two halves make a whole", []*fleet.Member{node(2, 8, 58), node(2, 8, 58)}, false},
		{"nothing is known of those that have not joined", []*fleet.Member{nil, {}}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if likeness.Smaller(c.nodes, node(4, 16, 110)) != c.want {
				t.Errorf("want %t", c.want)
			}
		})
	}
}
