// Package fleet says what is there: the groups, their members with their loads, and which of those have to go.
//
// It is joined once in a pass. After that only Post changes it, by which every part sees what the steps are doing.
package fleet

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
)

// Facts are what all groups share.
type Facts struct {
	Now      time.Time
	Settings *settings.Settings
	Cluster  *cluster.State
	Orders   orders.Orders
	// Outage is when the API server last failed to answer. It may be zero.
	Outage time.Time
	// Self is the name of the roller's own pod.
	Self string
	// Thorough examines and forecasts every outdated node, where a pass looks only a little ahead.
	Thorough bool
	// AssumeOutdated treats every instance as outdated.
	AssumeOutdated bool
}

// Scene is the facts, with the indexes that are built on them.
type Scene struct {
	Facts
	Workloads *health.Workloads
	Records   marks.Reader
	volumes   consent.Volumes
	// shutIn holds the namespaces that have a budget which never opens.
	shutIn func() map[string]bool
}

// Fleet is every group that was read.
type Fleet struct {
	*Scene
	Groups []*Group
	// Involved are the groups that have to be read as fully as outdated ones, although none of their instances has drifted.
	Involved []cloud.GroupID
	byNode   map[types.NodeName]*Member
	size     int
}

// Join matches instances to nodes, and gives a goal to each that has to go.
func Join(facts Facts, readings []Reading) *Fleet {
	state := facts.Cluster
	f := &Fleet{byNode: make(map[types.NodeName]*Member, len(state.Nodes)), Scene: &Scene{
		Facts: facts, Workloads: health.Of(state), Records: marks.Reader{},
		shutIn: sync.OnceValue(func() map[string]bool {
			return lo.PickBy(lo.MapValues(state.Budgets, func(budgets []*policyv1.PodDisruptionBudget, _ string) bool {
				return slices.ContainsFunc(budgets, consent.NeverOpen)
			}), func(_ string, shut bool) bool { return shut })
		}),
	}}
	rules := consent.Rules{
		Now: facts.Now, Cluster: state, Workloads: f.Workloads, Settings: facts.Settings, Self: facts.Self,
		Allowed: allowed(facts), Wishes: consent.WishesOf(state),
	}
	for _, reading := range readings {
		f.add(reading, rules)
	}
	for _, g := range f.Groups {
		f.findReceiver(g)
		g.setGoals()
		if g.Receiver != nil && (g.Going > 0 || g.Open) {
			g.Receiver.Givers = append(g.Receiver.Givers, g)
		}
	}
	f.involve()
	f.standBackFromShift()
	return f
}

func allowed(facts Facts) map[types.NodeName]orders.Allowance {
	nodes := map[types.NodeName]orders.Allowance{}
	for uid, a := range facts.Orders.Allow {
		if node := facts.Cluster.Node(a.Node); node != nil && node.Object.UID == uid {
			nodes[a.Node] = a
		}
	}
	return nodes
}

// Group returns nil for one that was not read.
func (f *Fleet) Group(id cloud.GroupID) *Group {
	g, _ := lo.Find(f.Groups, func(g *Group) bool { return g.ID == id })
	return g
}

// On returns the instance of a node, or nil if that is in none of the groups.
func (f *Fleet) On(node types.NodeName) *Member { return f.byNode[node] }

// Size is above the Index of every member.
func (f *Fleet) Size() int { return f.size }

// MayMark leaves alone a record that is not this installation's, and the nodes of a group that is not being planned.
func (f *Fleet) MayMark(node *cluster.Node) bool {
	record, err := f.Records.Read(node.Object)
	if err != nil || record.Owner != "" && record.Owner != f.Settings.Namespace {
		return false
	}
	if m := f.On(node.Name); m != nil {
		return m.Group.Planned()
	}
	return !slices.ContainsFunc(f.Groups, func(g *Group) bool {
		return (g.ID == record.Group || g.ID == record.Group.Kind().Group("*")) && !g.Planned() && g.Unread.Code != reason.GroupMissing
	})
}

func (f *Fleet) involve() {
	for _, g := range f.Groups {
		if g.Receives() || g.Has(func(m *Member) bool { return m.Goal.Shrinks() }) {
			f.Involved = append(f.Involved, g.ID)
		}
	}
}

// impairedZone is the taint that EKS puts on the nodes of a zone from which it has shifted the cluster away.
const impairedZone = "eks-arc-zonal-shift/impaired-zone"

// standBackFromShift holds every group that has work while the cluster is shifted away from a zone.
// The pods there may look Ready, but get no traffic, so the other zones need every pod that they have.
func (f *Fleet) standBackFromShift() {
	why, mayRescue := f.clusterShift(), f.Settings.RescueStranded && len(f.Cluster.Pending) > 0
	for _, g := range f.Groups {
		if g.Going > 0 || g.Receives() || g.Owes || g.Order.Trial != "" || mayRescue {
			g.StandBack = cmp.Or(g.StandBack, why)
		}
	}
}

func (f *Fleet) clusterShift() reason.Reason {
	for _, node := range f.Cluster.Nodes {
		if slices.ContainsFunc(node.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == impairedZone }) {
			return reason.ZonalShift.Because("EKS has shifted the cluster away from %s, whose nodes have the taint %s", node.Zone, impairedZone).
				Fix("wait for it to end; aws arc-zonal-shift list-zonal-shifts and list-autoshifts show it")
		}
	}
	return cmp.Or(lo.Map(f.Groups, func(g *Group, _ int) reason.Reason { return g.ClusterShift })...)
}
