package scenarios

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// threeGroupsInOneZone roll side by side, since only nodes with volumes in different zones take turns.
func threeGroupsInOneZone(w *world.World) []string {
	names := []string{"blue", "green", "red"}
	for _, name := range names {
		zonalGroup(w, name)
	}
	return names
}

// The judge objects to any eviction while a peer is down.
var _ = add("one-member-at-a-time-across-groups", embeddedOnly|crashed, func(w *world.World) {
	threeGroupsInOneZone(w)
	w.StatefulSet("db", []string{a, a, a}, world.ApartFrom("db"), world.StartsIn(w.AWhile()))
	w.Begin()
	w.Finish()
	expectMovesOf(w, "db", 3)
})

var _ = add("quorum-label", embeddedOnly, func(w *world.World) {
	for _, group := range threeGroupsInOneZone(w) {
		w.StatefulSet(group, []string{a}, world.On(group), world.Label("zoneroller/quorum", "etcd"), world.StartsIn(w.AWhile()))
	}
	w.OnEviction(func(evicted *core.Pod) {
		up := kube.Pods.Where(w, func(p *core.Pod) bool {
			return p.Labels["zoneroller/quorum"] == "etcd" && p.UID != evicted.UID && kube.Ready(p)
		})
		w.Expect(len(up) == 2, "both peers are Ready when %s goes", evicted.Name)
	})
	w.Begin()
	w.Finish()
})

var _ = add("settle", embeddedOnly, func(w *world.World) {
	const settle, start = 45 * time.Second, 10 * time.Second
	w.Env["ROLLER_SETTLE"] = settle.String()
	w.Group("general", a, b)
	w.StatefulSet("db", []string{a, a, b}, world.StartsIn(start))
	w.Begin()
	w.Finish()
	expectMovesOf(w, "db", 3)
	for n := 1; n < len(w.Moves); n++ {
		gap := w.Moves[n].At.Sub(w.Moves[n-1].At)
		w.Expect(gap >= start+settle, "a member is Ready for %s before the next goes, but the evictions are %s apart", settle, gap)
	}
	expectNoHalt(w)
})

// The sick member's own node is replaced, and so is the node without a member.
var _ = add("member-already-down", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.StatefulSet("db", abc)
	w.Settle()
	g.Grow(a)
	w.Sick = func(p *core.Pod) bool { return p.Name == "db-0" }
	w.Want("db", 2)
	w.Begin()
	for _, peer := range w.Pods("db")[1:] {
		w.Says("Blocked", "MemberDown", peer.Spec.NodeName, "default/db-0")
	}
	w.Await("the other nodes are replaced", func() bool { return len(g.Outdated()) == 2 })
	w.Clean()
	expectNoHalt(w)
	expectMovesOf(w, "db", 1)
	w.Sick = nil
	w.Want("db", 3)
	w.Finish()
})

// postgresOperator acts as CloudNativePG does: a budget shields the primary, and a cordon of its node
// promotes the first replica that could serve. It returns the count of those switchovers.
func postgresOperator(w *world.World) (switchovers *int) {
	const role = "cnpg.io/instanceRole"
	w.Operated("pg", abc, world.Label("cnpg.io/cluster", "pg"), world.EmptyDir("scratch-data"), world.Rebuilds)
	kube.Budgets.Create(w, &policy.PodDisruptionBudget{
		ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: "pg-primary"},
		Spec: policy.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &meta.LabelSelector{MatchLabels: map[string]string{role: "primary"}},
		},
	})
	primary, switchovers := "pg-0", new(0)
	w.Control(func(*alarm.Clock) {
		members := w.Pods("pg")
		cordoned, free := lo.FilterReject(members, func(p *core.Pod, _ int) bool { return nodeIsCordoned(w, p.Spec.NodeName) })
		w.Expect(len(cordoned) <= 1, "one node of the database is cordoned at a time")
		if heir, ok := lo.Find(free, kube.Ready); ok && slices.ContainsFunc(cordoned, func(p *core.Pod) bool { return p.Name == primary }) {
			w.Note("the operator switches over from %s to %s", primary, heir.Name)
			primary = heir.Name
			*switchovers++
		}
		for _, p := range members {
			if want := lo.Ternary(p.Name == primary, "primary", "replica"); p.Labels[role] != want {
				kube.Pods.Edit(w, p, func(p *core.Pod) { p.Labels[role] = want })
			}
		}
	})
	return switchovers
}

func rollWithOneSwitchover(surge string) func(*world.World) {
	return func(w *world.World) {
		w.Env["ROLLER_MAX_SURGE"] = surge
		w.Group("general", abc...)
		switchovers := postgresOperator(w)
		w.Begin()
		w.Finish()
		w.Expect(*switchovers == 1, "the roll costs one switchover, not %d", *switchovers)
		expectMovesOf(w, "pg", 3)
	}
}

var (
	_ = add("one-switchover", everywhere, rollWithOneSwitchover("1"))
	_ = add("one-switchover-with-surge", crashed, rollWithOneSwitchover("3"))
)

// Five members, one to a node, with zonal volumes and a hard spread over zones.
var _ = add("nodepool-spread-members", embeddedOnly, func(w *world.World) {
	zones := []string{a, b, c, a, b}
	k := w.Karpenter()
	p := k.NodePool("custom", zones...)
	w.StatefulSet("store", zones, world.On(p.Name), world.CPU("3"), world.Spread(core.LabelTopologyZone))
	k.Begin()
	k.Finish()
	expectOneForOne(w, k, 5)
	expectMovesOf(w, "store", 5)
})
