package bench

import (
	"errors"
	"fmt"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
	"zoneroller/test/kube"
)

// A shape is a kind of cluster. All but the first tempt a pass into work that grows with the square of the size.
type shape struct {
	name string
	// build also gives the snapshot its groups and journals.
	build func(size int, s *planner.Snapshot) fleet
	// check fails when the plan shows that the pass was spared the shape's work.
	check func(size int, plan *planner.Plan) error
}

var shapes = []shape{
	{"ordinary", func(size int, s *planner.Snapshot) fleet { return newFleet(size).rolling(s) }, evicts},
	{"budgets", func(size int, s *planner.Snapshot) fleet {
		return fleet{size: size, crowded: true}.populated().rolling(s)
	}, evicts},
	{"pending-replicas", func(size int, s *planner.Snapshot) fleet { return newFleet(size).withBacklog().rolling(s) }, evicts},
	{"pending-workloads", func(size int, s *planner.Snapshot) fleet { return newFleet(size).withCrowdedZones().rolling(s) }, strands},
	{"blocked-by-label", func(size int, s *planner.Snapshot) fleet { return newFleet(size).blocked(s, needsOldLabel) }, blocks},
	{"blocked-by-size", func(size int, s *planner.Snapshot) fleet { return newFleet(size).blocked(s, needsOldSize) }, blocks},
	{"preview", func(size int, s *planner.Snapshot) fleet { return newFleet(size).previewed(s) }, forecasts},
}

func (f fleet) rolling(s *planner.Snapshot) fleet {
	s.Groups, s.Journals = f.midRoll(s.Now)
	return f
}

// previewed has every node outdated, and asks for the pass of a dry run or of the plan command.
func (f fleet) previewed(s *planner.Snapshot) fleet {
	s.Thorough = true
	for first := 0; first < f.size; first += groupSize {
		s.Groups = append(s.Groups, groupOf(first, func(int) bool { return true }))
	}
	return f
}

func forecasts(size int, plan *planner.Plan) error {
	forecast := lo.SumBy(plan.Groups, func(g *planner.GroupPlan) int {
		return lo.CountBy(g.Status.Nodes, func(n status.Node) bool { return n.LaunchZone != "" })
	})
	if forecast != size {
		return fmt.Errorf("%d of %d nodes have a forecast", forecast, size)
	}
	return nil
}

func replicaOf(app string, serial, node int) *core.Pod {
	p := pod("team-0", app, fmt.Sprintf("%s-%s-%05x", app, hash, serial), meta.OwnerReference{Kind: "ReplicaSet", Name: app + "-" + hash}, node)
	p.Labels["pod-template-hash"], p.Spec.Affinity = hash, apart(app)
	return p
}

func pending(p *core.Pod) *core.Pod {
	p.Spec.NodeName, p.Status = "", core.PodStatus{Phase: core.PodPending, Conditions: []core.PodCondition{
		{Type: core.PodScheduled, Status: core.ConditionFalse, Reason: core.PodReasonUnschedulable},
	}}
	return p
}

// withBacklog adds one Deployment with a Pending pod for each node, of which no two may share a node.
func (f fleet) withBacklog() fleet {
	for n := range f.size {
		kube.Pods.Create(f, pending(replicaOf("backlog", n, 0)))
	}
	return f
}

// withCrowdedZones adds a Pending pod for each node, ten to a Deployment that has a pod in every zone and allows no second.
func (f fleet) withCrowdedZones() fleet {
	for app := range f.size / 10 {
		for n := range len(zones) + 10 {
			p := replicaOf(fmt.Sprint("zonal-", app), n, 3*app%(groupSize/3-2)+app*10/groupSize*groupSize+n)
			p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = core.LabelTopologyZone
			if n >= len(zones) {
				pending(p)
			}
			kube.Pods.Create(f, p)
		}
	}
	return f
}

// blockedPerGroup are the outdated nodes of a blocked fleet.
const blockedPerGroup = groupSize * 2 / 5

// blocked puts a pod on each outdated node that no other node can take, so that every one is examined in every pass.
func (f fleet) blocked(s *planner.Snapshot, obstruct func(fleet, *core.Pod, *cloud.Template)) fleet {
	s.Journals = map[cloud.GroupID]journal.Entry{}
	for first := 0; first < f.size; first += groupSize {
		g := groupOf(first, func(n int) bool { return n < blockedPerGroup })
		for n := first; n < first+blockedPerGroup; n++ {
			p := replicaOf("legacy", n, n)
			obstruct(f, p, &g.Template)
			kube.Pods.Create(f, p)
		}
		s.Groups, s.Journals[g.ID] = append(s.Groups, g), journal.Entry{Journal: journal.New()}
	}
	return f
}

// needsOldLabel selects only the outdated nodes, on each of which a replica repels it.
func needsOldLabel(f fleet, p *core.Pod, template *cloud.Template) {
	kube.Nodes.Edit(f, kube.Nodes.Named(f, p.Spec.NodeName), func(n *core.Node) { n.Labels["generation"] = "1" })
	p.Spec.NodeSelector["generation"], template.Labels = "1", map[string]string{"generation": "2"}
}

// needsOldSize selects every node, and is too large for the new instance type and for what the others have left.
func needsOldSize(_ fleet, p *core.Pod, template *cloud.Template) {
	p.Spec.Affinity, p.Spec.Containers[0].Resources.Requests = nil, core.ResourceList{"cpu": resource.MustParse("15")}
	template.Labels = map[string]string{core.LabelInstanceTypeStable: "r6i.2xlarge"}
	template.Capacity = cluster.Resources{MilliCPU: 8000, Memory: 64 << 30}
}

func evicts(_ int, plan *planner.Plan) error {
	if !lo.SomeBy(plan.Groups, func(g *planner.GroupPlan) bool { return len(g.Evictions) > 0 }) {
		return errors.New("it evicts nothing")
	}
	return nil
}

func strands(size int, plan *planner.Plan) error {
	if len(plan.Stranded) != size {
		return fmt.Errorf("%d pods are stranded", len(plan.Stranded))
	}
	return evicts(size, plan)
}

func blocks(_ int, plan *planner.Plan) error {
	for _, g := range plan.Groups {
		if n := lo.CountBy(g.Status.Nodes, func(n status.Node) bool { return n.Reason.Code == reason.NoDestination }); n != blockedPerGroup {
			return fmt.Errorf("%d nodes of %s have no destination", n, g.Status.ID)
		}
	}
	return nil
}
