package world

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// Karpenter is the real thing on a real plane, and a model on the embedded one. It offers an
// instance type with 4 CPUs in the three zones. The model also has LargeType, with 16, and Spot, which it prefers.
type Karpenter struct {
	// NoCapacity holds the zones in which the model deletes a claim instead of launching it.
	NoCapacity map[string]bool
	// Stuck keeps the model from launching claims, and from saying why.
	Stuck bool
	// NeverJoins keeps the model's instances from registering, so that it deletes their claims after 15 minutes.
	NeverJoins bool
	// NoDriver keeps the EBS driver from registering on the nodes that join.
	NoDriver bool
	// Launches has the claims that the roller has created, as they were at birth.
	Launches []NodeClaim
	// Removed names the nodes whose claims someone other than the roller has deleted.
	Removed []string

	world *World
	host  karpenterHost
	class classRef
	pools []*NodePool
	// decoded holds the claims that were last listed, since decoding them is much of a simulation's time.
	decoded []NodeClaim
	listed  []custom
	// views holds every version of a pool that has been decoded.
	views   map[custom]poolView
	deleted map[string]bool // by claim: its deletion has been judged
	adopted map[string]bool // by node: Karpenter's marks on it are known
	nodes   map[string]bool // those with a kubelet
}

// karpenterHost is a plane that can run Karpenter.
type karpenterHost interface {
	// runKarpenter keeps it running until the scenario ends, and returns the NodeClass to use.
	runKarpenter(k *Karpenter) classRef
	// provision has Karpenter add a node in each of zones.
	provision(p *NodePool, zones []string)
	// liveClaims is never behind.
	liveClaims() []custom
}

// Karpenter installs Karpenter. Its Begin and Finish take the place of the world's.
func (w *World) Karpenter() *Karpenter {
	k := &Karpenter{
		NoCapacity: map[string]bool{}, world: w, host: w.plane.(karpenterHost),
		views: map[custom]poolView{}, deleted: map[string]bool{}, adopted: map[string]bool{}, nodes: map[string]bool{},
	}
	k.class = k.host.runKarpenter(k)
	w.OnWrite(k.judgeWrite)
	w.Control(k.runMachines)
	w.Control(k.judge)
	return k
}

// Begin settles the cluster, changes the template of every managed pool and group, and starts the roller.
func (k *Karpenter) Begin() *Replica {
	k.world.Settle()
	for _, p := range k.managed() {
		p.Release()
	}
	return k.world.Begin()
}

// Finish expects every pool and group rolled, each pool as large as it was, and nothing left behind.
func (k *Karpenter) Finish() {
	w := k.world
	w.Await("the pools have rolled", func() bool {
		return !slices.ContainsFunc(k.managed(), func(p *NodePool) bool { return len(p.Outdated()) > 0 })
	})
	w.Await("the roll has finished", func() bool { return w.Rolled() && w.Healthy() })
	k.Clean()
}

// Clean is the world's, for claims too.
func (k *Karpenter) Clean() {
	w := k.world
	leftovers := func() []string {
		return lo.FlatMap(k.managed(), func(p *NodePool, _ int) []string { return p.leftovers() })
	}
	if w.Until(w.Limits.Wait, func() bool { return len(leftovers()) == 0 }) {
		w.Clean()
	}
	for _, leftover := range leftovers() {
		w.Fault("left behind: %s", leftover)
	}
}

func (k *Karpenter) managed() []*NodePool {
	return lo.Reject(k.pools, func(p *NodePool, _ int) bool { return p.Unmanaged })
}

// claims returns a slice that is shared: never change it.
func (k *Karpenter) claims() []NodeClaim {
	listed := nodeClaims.List(k.world)
	if slices.Equal(listed, k.listed) {
		return k.decoded
	}
	earlier := make(map[custom]int, len(k.listed))
	for n, raw := range k.listed {
		earlier[raw] = n
	}
	k.listed, k.decoded = listed, lo.Map(listed, func(raw custom, _ int) NodeClaim {
		if n, known := earlier[raw]; known {
			return k.decoded[n]
		}
		return decodeClaim(raw)
	})
	return k.decoded
}

func (k *Karpenter) view(pool custom) poolView {
	if !lo.HasKey(k.views, pool) {
		k.views[pool] = decodeAs[poolView](pool)
	}
	return k.views[pool]
}

// runMachines plays the kubelet and the EBS driver for the nodes that Karpenter creates.
func (k *Karpenter) runMachines(clock *alarm.Clock) {
	w := k.world
	for _, n := range kube.Nodes.Where(w, func(n *core.Node) bool { return n.Labels[poolLabel] != "" && n.DeletionTimestamp == nil }) {
		if !k.nodes[n.Name] {
			k.nodes[n.Name] = true
			k.boot(n)
		}
		if !w.registered[n.Name] && !k.NoDriver && clock.Held("driver", n.Name, w.Timing.Driver) {
			w.RegisterDriver(n.Name, n.Labels[core.LabelTopologyZone])
		}
		if !k.adopted[n.Name] && n.Labels[initializedLabel] == "true" {
			k.adopted[n.Name] = true
			w.foreign[n.Name] = lo.Union(w.foreign[n.Name], lo.Reject(marks(n), func(mark string, _ int) bool { return mayBeRollers(mark) }))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.nodes)) {
		if kube.Nodes.Named(w, name) != nil {
			continue
		}
		delete(k.nodes, name)
		w.Note("%s leaves", name)
		if registration := kube.CSINodes.Named(w, name); registration != nil {
			kube.CSINodes.Delete(w, registration)
		}
	}
}

func (k *Karpenter) boot(n *core.Node) {
	w := k.world
	w.Note("%s joins in %s", n.Name, n.Labels[core.LabelTopologyZone])
	w.EditNode(n.Name, func(n *core.Node) {
		meta.SetMetaDataAnnotation(&n.ObjectMeta, "volumes.kubernetes.io/controller-managed-attach-detach", "true")
	})
	kube.Nodes.EditStatus(w, n, func(n *core.Node) {
		size := sizeOf(n.Labels[core.LabelInstanceTypeStable])
		n.Status.Conditions, n.Status.Capacity, n.Status.Allocatable = readiness(true), size, size
	})
}

// mayBeRollers reports whether a mark on a new node can be the roller's, directly or through the claim.
func mayBeRollers(mark string) bool {
	return slices.ContainsFunc([]string{"cordon", "zoneroller/", DoNotDisrupt, ScaleDownDisabled, core.LabelNodeExcludeBalancers},
		func(word string) bool { return strings.Contains(mark, word) })
}
