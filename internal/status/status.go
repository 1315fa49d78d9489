// Package status describes a group for people and programs. Its JSON is the output of plan and status.
package status

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/stored"
)

// GroupState sums a group up in a word.
type GroupState string

// The states of a group.
const (
	UpToDate GroupState = "up-to-date"
	Rolling  GroupState = "rolling"
	// Waiting means that something holds the whole group, which Reason names.
	Waiting GroupState = "waiting"
	Halted  GroupState = "halted"
	// Blocked means that every outdated node is.
	Blocked GroupState = "blocked"
	// NotRolled means that it has outdated nodes, which are another's to replace.
	NotRolled GroupState = "not-rolled"
	// Moved means that its pods have moved to its receiver, and it has no node left.
	Moved GroupState = "moved"
)

// Words complete "it is ...".
func (s GroupState) Words() string { return strings.ReplaceAll(string(s), "-", " ") }

// Held reports whether something other than a halt keeps the whole group from rolling.
func (s GroupState) Held() bool { return s == Waiting || s == NotRolled }

// Version is the format in which this release stores a Group.
const Version stored.Version = 2

// Group is where one group stands.
type Group struct {
	// Version is set only where it is stored.
	Version  stored.Version  `json:"version,omitempty"`
	ID       cloud.GroupID   `json:"group"`
	Revision cloud.Revision  `json:"revision,omitempty"`
	State    GroupState      `json:"state"`
	Reason   reason.Reason   `json:"reason,omitzero"`
	Warnings []reason.Reason `json:"warnings,omitempty"`
	Controls Controls        `json:"controls,omitzero"`
	// Doubt is a bad order or setting, because of which more nodes may have to go than Outdated says.
	Doubt reason.Reason `json:"doubt,omitzero"`
	// OnlyByOrder is true for a managed node group that EKS rolls, and that the roller only moves or shrinks.
	OnlyByOrder bool `json:"onlyByOrder,omitempty"`
	// Updating is true while EKS is at work on the group, or on its receiver.
	Updating bool `json:"updating,omitempty"`
	// Created tells the group from an earlier one of the same name.
	Created time.Time `json:"created,omitzero"`
	// Changes says how the revision differs from what the outdated nodes run: image, instance type, user data.
	Changes string `json:"changes,omitempty"`
	// Estimate is only in a plan.
	Estimate Estimate `json:"estimate,omitzero"`
	// Deadline is the nearest of its nodes'.
	Deadline Deadline `json:"deadline,omitzero"`
	// Answered is the latest Orders.Asked that the service saw before it began the read behind this status.
	Answered int `json:"answered,omitempty"`
	// Owes is true while a step is in flight, or anything is borrowed or changed.
	Owes bool `json:"owes,omitempty"`
	// Leaving is true while the node of an instance that the roller terminated is still in the cluster.
	Leaving bool `json:"leaving,omitempty"`
	// Aliases are its other names, such as that of its managed node group.
	Aliases []string `json:"aliases,omitempty"`
	// ReplaceWith is the group that takes its pods, by an order or else by TaggedReplaceWith, which its owner set.
	ReplaceWith       cloud.GroupID `json:"replaceWith,omitempty"`
	TaggedReplaceWith cloud.GroupID `json:"taggedReplaceWith,omitempty"`
	// Members are the nodes of its live instances, sorted, so that a command can tell whose a node is without AWS.
	Members []types.NodeName `json:"members,omitempty"`
	// Emptiest answers an order's Pick.
	Emptiest []types.NodeName `json:"emptiest,omitempty"`
	// LatestRoll is the open roll, or else the last.
	LatestRoll Tally `json:"latestRoll,omitzero"`

	Replaced     int       `json:"replaced"`
	Outdated     int       `json:"outdated"`
	Started      time.Time `json:"started,omitzero"`
	LastProgress time.Time `json:"lastProgress,omitzero"`
	Zones        []Zone    `json:"zones,omitempty"`
	// Nodes are those in flight, then those waiting in their order, then the blocked.
	Nodes []Node `json:"nodes,omitempty"`
	// Unlisted counts the nodes left out to keep the status small.
	Unlisted int `json:"unlisted,omitempty"`
}

// Title puts the name that people know first: that of a managed node group, whose Auto Scaling group EKS has named.
func (g Group) Title() string {
	if len(g.Aliases) == 0 || g.Aliases[0] == g.ID.Name() {
		return string(g.ID)
	}
	return g.Aliases[0] + " (" + string(g.ID) + ")"
}

// Controls are the settings in force for a group, after its overrides.
type Controls struct {
	Surge int `json:"surge,omitempty"`
	// NoSurge is true when nothing is borrowed. Surge is then the one node that goes at a time.
	NoSurge     bool   `json:"noSurge,omitempty"`
	Priority    int    `json:"priority,omitempty"`
	MaxDraining int    `json:"maxDraining,omitempty"`
	Windows     string `json:"windows,omitempty"`
	Soak        string `json:"soak,omitempty"`
	Approval    bool   `json:"approval,omitempty"`
	Gated       bool   `json:"gated,omitempty"`
}

// Zone counts a group's nodes in one zone.
type Zone struct {
	Name      cluster.Zone `json:"zone"`
	Current   int          `json:"current"`
	Outdated  int          `json:"outdated"`
	Blocked   int          `json:"blocked"`
	Replacing int          `json:"replacing"`
}

// NodeState is "queued", "blocked", or the phase of the node's step.
type NodeState string

// The states of a node without a step.
const (
	NodeQueued  NodeState = "queued"
	NodeBlocked NodeState = "blocked"
)

// Node is an instance that is to be removed.
type Node struct {
	Name     types.NodeName   `json:"node,omitempty"`
	Instance cloud.InstanceID `json:"instance"`
	Zone     cluster.Zone     `json:"zone"`
	// Why says why it goes, and Reason why it has not gone yet.
	Why    string        `json:"why,omitempty"`
	State  NodeState     `json:"state"`
	Since  time.Time     `json:"since,omitzero"`
	Reason reason.Reason `json:"reason,omitzero"`
	// Deadline is when it has to be gone, if there is such a time.
	Deadline time.Time `json:"deadline,omitzero"`
	// Blockers are all that block the node. Reason is the first. Only a plan has them.
	Blockers []Finding `json:"blockers,omitempty"`
	Forecast
}

// Label is the node's name, or the instance's ID while it has no node.
func (n Node) Label() string {
	if n.Name == "" {
		return string(n.Instance)
	}
	return string(n.Name)
}

// Abridged lists only the head of the queue and of the blocked nodes, so that it fits beside a journal.
func (g Group) Abridged() Group {
	room := map[NodeState]int{NodeQueued: 20, NodeBlocked: 100}
	all := g.Nodes
	g.Nodes = nil
	for _, node := range all {
		switch left, limited := room[node.State]; {
		case !limited:
		case left == 0:
			g.Unlisted++
			continue
		default:
			room[node.State]--
		}
		node.Blockers = nil
		g.Nodes = append(g.Nodes, node)
	}
	g.Warnings = g.Warnings[:min(len(g.Warnings), 20)]
	listed := g.Deadline.Obstacles[:min(len(g.Deadline.Obstacles), 100)]
	g.Deadline.Obstacles, g.Deadline.Unlisted = listed, g.Deadline.Unlisted+len(g.Deadline.Obstacles)-len(listed)
	return g
}

// TimeLeft extends the pace so far to the nodes that are not blocked. It is unknown before the first replacement,
// while a workload is unwell, and while the roll is stuck: a step waits for a person, or nothing has moved for twice
// as long as a node has taken.
func (g Group) TimeLeft(now time.Time) (left time.Duration, known bool) {
	if g.State != Rolling || g.Replaced == 0 || g.unwell() || slices.ContainsFunc(g.Nodes, Node.stuck) {
		return 0, false
	}
	pace := g.LastProgress.Sub(g.Started) / time.Duration(g.Replaced)
	if now.Sub(g.LastProgress) > 2*pace*time.Duration(max(g.Controls.Surge, 1)) {
		return 0, false
	}
	remaining := g.Outdated
	for _, zone := range g.Zones {
		remaining -= zone.Blocked
	}
	return pace * time.Duration(max(remaining, 0)), true
}

// unwell reports whether the roll waits for a workload to come back, which no pace foretells.
func (g Group) unwell() bool {
	ails := func(why reason.Reason) bool {
		return slices.Contains([]reason.Code{reason.Recovering, reason.NotRecovered, reason.Relapse, reason.Bystander}, why.Code)
	}
	return ails(g.Reason) || slices.ContainsFunc(g.Warnings, ails) || slices.ContainsFunc(g.Nodes, func(n Node) bool { return ails(n.Reason) })
}

// stuck goes by the remedy, which a reason has only when time alone may not help.
func (n Node) stuck() bool {
	return n.State != NodeQueued && n.State != NodeBlocked && n.Reason.Remedy != ""
}

// Blocked reports whether something keeps the node from going.
func (n Node) Blocked() bool { return n.State == NodeBlocked }

// HeldByOwner reports whether what blocks it is a window or a hold of a workload, which ends by itself.
func (n Node) HeldByOwner() bool { return n.Blocked() && n.Reason.Code == reason.OwnerHold }

// AllBlockers also covers a node that is blocked by no pod, such as one whose zone has no capacity.
func (n Node) AllBlockers() []Finding {
	if n.Blocked() && len(n.Blockers) == 0 {
		return []Finding{{Reason: n.Reason}}
	}
	return n.Blockers
}
