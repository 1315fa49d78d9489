package fleet

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/news"
)

// Member is an instance, with its node.
type Member struct {
	cloud.Instance
	Group *Group
	// Node is nil until it has joined.
	Node *cluster.Node
	Goal Goal
	// Work is nil unless it has a step.
	Work *Work
	// Index numbers the instances of the fleet, so that a part can keep its notes on them in a slice.
	Index int
	load  *Load
}

func (m *Member) String() string { return label(m.NodeName(), m.ID) }

func label(node types.NodeName, id cloud.InstanceID) string {
	if node != "" {
		return "node " + string(node)
	}
	return "instance " + string(id)
}

// NodeName is empty until it has joined.
func (m *Member) NodeName() types.NodeName {
	if m.Node == nil {
		return ""
	}
	return m.Node.Name
}

// Pods are all that its node has, or none.
func (m *Member) Pods() []*cluster.Pod {
	if m.Node == nil {
		return nil
	}
	return m.Node.Pods
}

// About makes a transition the instance's.
func (m *Member) About(t news.Transition) news.Transition { return t.About(m.ID, m.NodeName(), m.Zone) }

// Record is what the node's marks say, or zero without a node.
func (m *Member) Record() (marks.Record, error) {
	if m.Node == nil {
		return marks.Record{}, nil
	}
	return m.Group.Records.Read(m.Node.Object)
}

// Outdated reports whether it has a goal.
func (m *Member) Outdated() bool { return m.Goal.Holds() }

// Old also holds for a node of an earlier revision that has no goal, because its group has been dropped.
func (m *Member) Old() bool { return m.Outdated() || !m.Group.Selected && m.Drift != "" }

// InFlight reports whether a step is at work on it.
func (m *Member) InFlight() bool { return m.Work != nil && m.Work.Active() }

// Supplier is the group whose books hold what is launched for it.
func (m *Member) Supplier() *Group {
	if m.Goal.Moves() {
		return m.Group.Receiver
	}
	return m.Group
}

// Joined is zero until it has.
func (m *Member) Joined() time.Time {
	if m.Node == nil {
		return time.Time{}
	}
	return m.Node.Object.CreationTimestamp.Time
}

// JoinedAfter allows for a node's age being in whole seconds.
func (m *Member) JoinedAfter(t time.Time) bool {
	return m.Node != nil && !m.Joined().Before(t.Truncate(time.Second))
}

// Young reports whether it may still be booting.
func (m *Member) Young() bool {
	return m.Node == nil || !m.Group.Lasted(m.Joined(), m.Group.Settings.ReadyTimeout)
}

// Proves reports whether it has a pod that would show whether the revision works.
func (m *Member) Proves() bool {
	g := m.Group
	return m.Goal.BringsRevision() && (!g.SeesPods() || slices.ContainsFunc(m.Load().Pods, func(pod *cluster.Pod) bool {
		return pod.Ready && !pod.Pinned && g.Workloads.ID(pod).Kind != ""
	}))
}

// Held names one of these pods that its owners do not let move now. That is a soft rule.
func (m *Member) Held(pods []*cluster.Pod) (*cluster.Pod, reason.Wait) {
	if m.Goal.Pressed {
		return nil, reason.Wait{}
	}
	return m.Group.Consent.Held(pods, m.Goal.Since)
}

// NodesOf leaves out the members that have not joined.
func NodesOf(members []*Member) []*cluster.Node {
	return lo.FilterMap(members, func(m *Member, _ int) (*cluster.Node, bool) { return m.Node, m.Node != nil })
}

// Compare orders what is false before what is true.
func Compare(a, b bool) int { return lo.Ternary(a, 1, 0) - lo.Ternary(b, 1, 0) }
