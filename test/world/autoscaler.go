package world

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
)

// ToBeDeleted is the taint of a node that cluster-autoscaler has begun to remove.
const ToBeDeleted = "ToBeDeletedByClusterAutoscaler"

// ClusterAutoscaler behaves towards one group as cluster-autoscaler 1.36 was seen to. Its fields may be set at any time.
type ClusterAutoscaler struct {
	// Scan is the time between two loops, and Cache that between two reads of the group.
	Scan, Cache time.Duration
	// Provision is how long an instance may go without a node, and Unneeded how long a node may be under-used. Zero is for ever.
	Provision, Unneeded time.Duration
	// Repeats has it ask again in each loop for the same pods, until it next reads the group.
	Repeats bool
	// OnWrite, unless nil, sees the change that each of its writes has made to desired capacity, and the change that it meant.
	OnWrite func(made, meant int)
	// Writes counts its changes to desired capacity.
	Writes int

	group *Group
	// read is when it learnt desired, most and known. asked is what it has added to desired since.
	read                 time.Time
	desired, most, asked int
	known                []*account.Instance
	underUsed            map[*account.Instance]time.Time
	tainted              *account.Instance
	stopped              bool
}

// ClusterAutoscaler starts one with its default timings, but for scale-down, which is off.
func (g *Group) ClusterAutoscaler() *ClusterAutoscaler {
	s := &ClusterAutoscaler{Scan: 10 * time.Second, Cache: 65 * time.Second, Provision: 15 * time.Minute, group: g}
	s.refresh()
	scanned := time.Now()
	g.world.Control(func(clock *alarm.Clock) {
		for !s.stopped && clock.Passed(scanned, s.Scan) {
			scanned = time.Now()
			s.loop()
		}
	})
	return s
}

// Stop ends it.
func (s *ClusterAutoscaler) Stop() { s.stopped = true }

func (s *ClusterAutoscaler) loop() {
	if time.Since(s.read) >= s.Cache {
		s.refresh()
	}
	s.removeUnregistered()
	s.scaleUp()
	s.scaleDown()
}

func (s *ClusterAutoscaler) refresh() {
	g := s.group
	s.read, s.desired, s.most, s.asked, s.known = time.Now(), g.Desired, g.Max, 0, g.Live()
}

func (s *ClusterAutoscaler) node(i *account.Instance) *core.Node {
	return kube.Nodes.Named(s.group.world, i.Node)
}

func (s *ClusterAutoscaler) wrote(made, meant int) {
	if s.Writes++; s.OnWrite != nil {
		s.OnWrite(made, meant)
	}
}

// removeUnregistered pays no heed to protection from scale-in.
func (s *ClusterAutoscaler) removeUnregistered() {
	g := s.group
	for _, i := range s.known {
		if s.Provision > 0 && i.Alive() && s.node(i) == nil && time.Since(i.Born) > s.Provision && g.Desired > g.Min {
			g.world.Note("the autoscaler removes %s, which has not joined", i.ID)
			g.Desired--
			g.Want.Desired = min(g.Want.Desired, g.Desired)
			g.world.Lose(i)
			s.wrote(-1, 0)
			s.refresh()
		}
	}
}

// scaleUp writes the size that it believes in, plus what the Pending pods need beyond the nodes that it expects.
func (s *ClusterAutoscaler) scaleUp() {
	g := s.group
	coming := s.desired - lo.CountBy(s.known, func(i *account.Instance) bool { return s.node(i) != nil || !i.Alive() })
	if s.Repeats {
		coming -= s.asked
	}
	to := min(s.desired+s.nodesNeeded()-max(coming, 0), s.most)
	if to <= s.desired || to > g.Max || to < g.Min {
		return
	}
	g.world.Note("the autoscaler believes %d, and sets the desired capacity of %s from %d to %d", s.desired, g.Name, g.Desired, to)
	made, meant := to-g.Desired, to-s.desired
	switch {
	case g.Desired <= g.Want.Desired: // nothing is borrowed, so the size stands as written
		g.Want.Desired = to
	case made != 0: // otherwise the write leaves no trace for anyone to honour
		g.Want.Desired = min(g.Want.Desired+meant, to)
	}
	g.Desired, s.desired, s.asked = to, to, s.asked+meant
	g.noteWrite()
	g.world.Disturb()
	s.wrote(made, meant)
}

// nodesNeeded packs the unschedulable pods that may use the group on new nodes, by their CPU.
func (s *ClusterAutoscaler) nodesNeeded() int {
	g := s.group
	version := g.Template.Versions[len(g.Template.Versions)-1]
	like := &core.Node{}
	like.Labels = lo.Assign(map[string]string{"pool": g.Name}, version.Labels)
	size := SizeOf(version.InstanceType)
	var free []int64
	for _, p := range kube.Pods.Where(g.world, kube.Unschedulable) {
		request := fit.Request(p, core.ResourceCPU)
		if !kube.Workload(p) || len(kube.ClaimNames(p)) > 0 || !fit.Selects(&p.Spec, like) || request > size.Cpu().MilliValue() {
			continue
		}
		n := slices.IndexFunc(free, func(room int64) bool { return room >= request })
		if n < 0 {
			n, free = len(free), append(free, size.Cpu().MilliValue())
		}
		free[n] -= request
	}
	return len(free)
}

// scaleDown taints one node in a loop, and drains and removes it in the next, whatever it has been annotated with since.
func (s *ClusterAutoscaler) scaleDown() {
	g, w := s.group, s.group.world
	if i := s.tainted; i != nil && i.Alive() {
		for _, p := range workloadOn(w, i.Node) {
			kube.Pods.Delete(w, p)
		}
		g.Desired, g.Want.Desired = g.Desired-1, g.Want.Desired-1
		w.Lose(i)
		s.wrote(-1, -1)
		s.refresh()
	}
	s.tainted = nil
	if s.Unneeded == 0 {
		return
	}
	s.underUsed = lo.SliceToMap(lo.Filter(g.Live(), s.dispensable), func(i *account.Instance) (*account.Instance, time.Time) {
		return i, lo.ValueOr(s.underUsed, i, time.Now())
	})
	for _, i := range g.Live() {
		if since, under := s.underUsed[i]; under && time.Since(since) >= s.Unneeded && g.Desired > g.Min {
			s.tainted = i
			g.TaintForRemoval(i)
			return
		}
	}
}

// dispensable is true for a node without the annotation that has at most one small stateless pod, which fits elsewhere.
func (s *ClusterAutoscaler) dispensable(i *account.Instance, _ int) bool {
	w, n := s.group.world, s.node(i)
	pods := workloadOn(w, i.Node)
	if n == nil || n.Annotations[ScaleDownDisabled] == "true" || len(pods) > 1 {
		return false
	}
	return lo.EveryBy(pods, func(p *core.Pod) bool {
		f := fit.For(w, p)
		return kube.Owner(p).Kind == "ReplicaSet" && len(kube.ClaimNames(p)) == 0 && 2*fit.Request(p, core.ResourceCPU) < n.Status.Allocatable.Cpu().MilliValue() &&
			slices.ContainsFunc(kube.Nodes.List(w), func(other *core.Node) bool { return other.Name != n.Name && f.Refusal(other) == "" })
	})
}

// TaintForRemoval marks a node as cluster-autoscaler does before it terminates it.
func (g *Group) TaintForRemoval(i *account.Instance) {
	g.world.Note("the autoscaler taints %s", i.Node)
	g.world.Disturb()
	g.world.EditNode(i.Node, func(n *core.Node) {
		n.Spec.Taints = append(n.Spec.Taints, core.Taint{Key: ToBeDeleted, Effect: core.TaintEffectNoSchedule})
	})
}
