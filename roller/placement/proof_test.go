package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
	pt "zoneroller/roller/placement/placementtest"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

// drain prefers the nodes whose name starts with "new", and takes every Pending pod for a successor.
func drain(state *cluster.State, name types.NodeName) placement.Drain {
	d := placement.Drain{Node: state.Node(name), MayMove: func(pod *cluster.Pod) bool { return pod.Labels["app"] != "fixed" }}
	d.Pods = slices.Concat(d.Node.Pods, state.Pending)
	for _, node := range state.Nodes {
		if strings.HasPrefix(string(node.Name), "new") {
			d.Prefer = append(d.Prefer, node.Name)
		}
	}
	return d
}

func describe(proof placement.Proof, refusal *placement.Refusal) string {
	if refusal != nil {
		return refusal.Pod.Name + ": " + refusal.String()
	}
	names := func(pods []*cluster.Pod) []string {
		return lo.Map(pods, func(pod *cluster.Pod, _ int) string { return pod.Name })
	}
	text := strings.Join(lo.Map(proof.Routes, func(m placement.Route, _ int) string {
		return fmt.Sprintf("%s>%s after%v with%v avoid%v", m.Pod.Name, m.To, names(m.After), names(m.With), m.AwayFrom)
	}), "; ")
	return strings.NewReplacer(" after[]", "", " with[]", "", " avoid[]", "").Replace(text) + lo.Ternary(proof.UsesLastResort, " (last resort)", "")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

type proofCase struct {
	name  string
	build func(*pt.Builder)
	want  string
}

// drainOld starts each case with the nodes old and new in zone c.
func drainOld(t *testing.T, cases []proofCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			var b pt.Builder
			b.Node("old", "c")
			b.Node("new", "c")
			c.build(&b)
			state := b.State()
			m := placement.New(state)
			// The second answer shows that the first changed nothing.
			expect(t, describe(m.Try(drain(state, "old"))), c.want)
			expect(t, describe(m.Prove(drain(state, "old"))), c.want)
		})
	}
}

func TestOrder(t *testing.T) {
	drainOld(t, []proofCase{
		{"pods under way, then the most constrained, then the largest", func(b *pt.Builder) {
			b.Disk("data", "c")
			b.Pod("a", "old")
			b.Pod("big", "old", pt.CPU(900))
			b.Pod("db", "old", pt.Mounts("data"))
			b.Pod("gone", "old", pt.Terminating)
		}, "gone>new; db>new; big>new; a>new"},
		{"a pod that fails goes to the front", func(b *pt.Builder) {
			b.Node("small", "c")
			b.Pod("filler", "small", pt.CPU(2500))
			b.Pod("big", "old", pt.CPU(3000))
			b.Pod("port", "old", pt.CPU(1500), pt.Port(80))
		}, "big>new; port>small"},
		{"the drained node stays an empty domain of a spread by host", func(b *pt.Builder) {
			b.Pod("web-1", "old", pt.Spread(host))
			b.Pod("web-2", "old", pt.Spread(host))
		}, "web-2: 0/2 nodes are available: 1 node(s) were unschedulable, 1 node(s) didn't match pod topology spread constraints (kubernetes.io/hostname)"},
		{"unless the spread honours taints", func(b *pt.Builder) {
			for _, name := range []string{"web-1", "web-2"} {
				b.Pod(name, "old", pt.Spread(host)).Spread[0].NodeTaintsPolicy = lo.ToPtr(corev1.NodeInclusionPolicyHonor)
			}
		}, "web-1>new; web-2>new"},
		{"a pod's old copy does not repel it", func(b *pt.Builder) {
			b.Pod("db-1", "old", pt.Apart("db", zone))
		}, "db-1>new"},
	})
}

func TestUnits(t *testing.T) {
	broker := func(b *pt.Builder, leader, key string) {
		b.Node("a1", "a")
		b.Node("c1", "c")
		b.Node("c2", "c")
		b.Pod("filler", "c2", pt.CPU(2500))
		b.Disk("log", "c")
		b.Pod("broker", "old", pt.Beside(leader, key), pt.Mounts("log"), pt.CPU(1000))
	}
	sharers := func(b *pt.Builder, first string) {
		b.Node("c1", "c")
		b.Disk("data", "c")
		b.Pod("one", first, pt.Mounts("data"), pt.CPU(1500)).Ready = first == "old"
		b.Pod("two", "old", pt.Mounts("data"), pt.CPU(1000))
	}
	drainOld(t, []proofCase{
		{"the leader avoids other zones, and nodes too full for both", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "old", pt.CPU(1000))
		}, "front>new avoid[a1 c2]; broker>new after[front]"},
		{"a tie by zone needs only the zone", func(b *pt.Builder) {
			broker(b, "front", zone)
			b.Pod("front", "old", pt.CPU(1000))
		}, "front>new avoid[a1]; broker>new after[front]"},
		{"a leader in flight is still steered", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "")
		}, "front>new avoid[a1]; broker>new after[front]"},
		{"a leader that has landed is not awaited", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "c1")
		}, "broker>c1"},
		{"a leader in the wrong zone is moved", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "a1")
		}, "front>new avoid[a1]; broker>new after[front]"},
		{"unless it may not be", func(b *pt.Builder) {
			broker(b, "fixed", host)
			b.Pod("fixed", "a1")
		}, "broker: 0/5 nodes are available: 3 node(s) didn't match pod affinity rules, 1 node(s) were unschedulable, " +
			"1 node(s) had volume node affinity conflict (claim log in c)"},
		{"another leader makes steering needless", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front-1", "old")
			b.Pod("front-2", "c1")
		}, "front-1>new; broker>new after[front-1]"},
		{"steering taints do not hide their own cause", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "old")
			b.Nodes[2].Spec.Taints = []corev1.Taint{{Key: "zoneroller/steer", Effect: corev1.TaintEffectNoSchedule}}
		}, "front>new avoid[a1]; broker>new after[front]"},
		{"the replacement is passed over when only the leader fits", func(b *pt.Builder) {
			broker(b, "front", host)
			b.Pod("front", "old")
			b.Pod("tenant", "new", pt.CPU(3500))
		}, "front>c1 avoid[a1 new]; broker>c1 after[front]"},
		{"a chain is steered for its last link", func(b *pt.Builder) {
			broker(b, "middle", host)
			b.Pod("middle", "old", pt.Beside("top", zone))
			b.Pod("top", "old")
		}, "top>new avoid[a1]; middle>new after[top]; broker>new after[middle]"},
		{"sharers of a volume go to one node", func(b *pt.Builder) { sharers(b, "old") },
			"one>new with[two] avoid[c1]; two>new with[one] avoid[c1]"},
		{"a sharer follows one that has landed", func(b *pt.Builder) { sharers(b, "c1") }, "two>c1 avoid[new]"},
		{"or fetches it from a node without room", func(b *pt.Builder) {
			sharers(b, "c1")
			b.Pod("filler", "c1", pt.CPU(2000))
		}, "one>new with[two] avoid[c1]; two>new with[one] avoid[c1]"},
		{"a volume for many nodes ties nothing", func(b *pt.Builder) {
			sharers(b, "old")
			b.Volumes[0].Spec.AccessModes[0] = corev1.ReadWriteMany
		}, "one>new; two>new"},
		{"pods that require their own kind leave together", func(b *pt.Builder) {
			b.Pod("pack-1", "old", pt.Beside("pack", host))
			b.Pod("pack-2", "old", pt.Beside("pack", host))
		}, "pack-1>new with[pack-2]; pack-2>new with[pack-1]"},
		{"two that require only each other can never start", func(b *pt.Builder) {
			b.Pod("hen", "old", pt.Beside("egg", host))
			b.Pod("egg", "old", pt.Beside("hen", host))
		}, "hen: 0/2 nodes are available: 1 node(s) were unschedulable, 1 node(s) didn't match pod affinity rules"},
	})
}

func TestRefusalCountsNodesByCause(t *testing.T) {
	var b pt.Builder
	for i := range 15 {
		b.Node(fmt.Sprint("general", i), "a")
	}
	for _, name := range []string{"r1", "r2", "r3"} {
		b.Node(name, "a", "pool=redis")
		b.Pod("redis-"+name, name, pt.On("pool", "redis"), pt.Apart("redis", host))
	}
	state := b.State()
	m, d := placement.New(state), drain(state, "r1")
	expect(t, describe(m.Try(d)), "redis-r1: 0/18 nodes are available: 15 node(s) didn't match Pod's node affinity/selector, "+
		"2 node(s) didn't match pod anti-affinity rules, 1 node(s) were unschedulable")
	d.Predicted = []*cluster.Node{placement.Predict("next", d.Node, "a", cloud.Template{})}
	expect(t, describe(m.Prove(d)), "redis-r1>next")
	// A predicted node's name is free again after its proof.
	second := drain(state, "r2")
	second.Predicted = d.Predicted
	expect(t, describe(m.Prove(second)), "redis-r2>next")
}

func TestRoomIsReserved(t *testing.T) {
	const full = "b: 0/3 nodes are available: 2 node(s) were unschedulable, 1 Insufficient cpu"
	for name, c := range map[string]struct {
		before func(*placement.Model, *cluster.State)
		want   string
	}{
		"not by a try":     {func(m *placement.Model, s *cluster.State) { _, _ = m.Try(own(s, "old1")) }, "b>new"},
		"by a proof":       {func(m *placement.Model, s *cluster.State) { _, _ = m.Prove(own(s, "old1")) }, full},
		"by a reservation": {func(m *placement.Model, _ *cluster.State) { m.Reserve("new", cluster.Resources{MilliCPU: 2000}) }, full},
		"by a Pending pod": {func(m *placement.Model, _ *cluster.State) { m.SeatPending(nil) }, full},
		"not by an excepted one": {func(m *placement.Model, _ *cluster.State) {
			m.SeatPending(func(pod *cluster.Pod) bool { return pod.Name == "urgent" })
		}, "b>new"},
	} {
		t.Run(name, func(t *testing.T) {
			var b pt.Builder
			for _, node := range []string{"old1", "old2", "new"} {
				b.Node(node, "a")
			}
			b.Pod("a", "old1", pt.CPU(3500))
			b.Pod("b", "old2", pt.CPU(3000))
			b.Pod("gated", "", pt.CPU(3000)).Gated = true
			b.Pod("lowly", "", pt.CPU(1000))
			b.Pod("urgent", "", pt.CPU(3500)).Priority = 1
			state := b.State()
			m := placement.New(state)
			m.Cordon("old1")
			c.before(m, state)
			expect(t, describe(m.Try(own(state, "old2"))), c.want)
		})
	}
}

func own(state *cluster.State, name types.NodeName) placement.Drain {
	d := drain(state, name)
	d.Pods = d.Node.Pods
	return d
}

func TestADrainAnswersForPodsPromisedItsNode(t *testing.T) {
	var b pt.Builder
	b.Node("old1", "a")
	b.Node("old2", "a")
	b.Node("other", "b")
	b.Pod("zonal", "old1", pt.On(zone, "a"))
	state := b.State()
	m := placement.New(state)
	expect(t, describe(m.Prove(drain(state, "old1"))), "zonal>old2")
	expect(t, describe(m.Prove(drain(state, "old2"))),
		"zonal: 0/3 nodes are available: 2 node(s) were unschedulable, 1 node(s) didn't match Pod's node affinity/selector")
}

func TestRanks(t *testing.T) {
	var b pt.Builder
	for _, node := range []string{"old", "n1", "n2"} {
		b.Node(node, "a")
	}
	b.Pod("web", "old")
	state := b.State()
	for want, ranks := range map[string]map[types.NodeName]placement.Rank{
		"web>n2":               {"n1": placement.LastResort},
		"web>n1 (last resort)": {"n1": placement.LastResort, "n2": placement.Excluded},
		"web: 0/3 nodes are available: 2 node(s) were set aside by the roll, 1 node(s) were unschedulable": {"n1": placement.Excluded, "n2": placement.Excluded},
	} {
		d := drain(state, "old")
		d.Rank = func(node *cluster.Node) placement.Rank { return ranks[node.Name] }
		expect(t, describe(placement.New(state).Try(d)), want)
	}
}
