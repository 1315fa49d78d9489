package planner

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// member is an instance, with what the planner knows of it.
type member struct {
	cloud.Instance
	group *group
	// node is nil until it has joined.
	node *cluster.Node
	// outdated says why it has to go, and purpose how. Both are empty for one that stays.
	outdated string
	purpose  journal.Purpose
	step     *step
	// faulty is true for an extra that has failed, and for a node of a revision that has hurt pods.
	faulty bool
	// ailing is what isAiling has said of a queued node.
	ailing bool
	// watched is true for a node of a revision that is being rolled out.
	watched bool

	// blocker says why it cannot go, and wait why it is still queued, where that is not merely the surge.
	blocker  Blocker
	wait     reason.Reason
	examined bool
	// foreseen are the zones in which the successor has to launch for its pods.
	foreseen []cluster.Zone
	// cached is what load has worked out.
	cached *load
	// awaited is what unready has, and expected what expectedOf has.
	awaited  []*member
	expected *cluster.Node
}

func (m *member) String() string { return label(m.nodeName(), m.ID) }

func label(node types.NodeName, id cloud.InstanceID) string {
	if node != "" {
		return "node " + string(node)
	}
	return "instance " + string(id)
}

func (m *member) nodeName() types.NodeName {
	if m.node == nil {
		return ""
	}
	return m.node.Name
}

// extra returns nil for one of the group's own instances.
func (m *member) extra() *journal.Extra {
	extra, _ := lo.Find(m.group.journal.Extras, func(e *journal.Extra) bool { return e.Instance == m.ID })
	return extra
}

func (m *member) record() (marks.Record, error) {
	if m.node == nil {
		return marks.Record{}, nil
	}
	return m.group.pass.records.Read(m.node.Object)
}

// inFlight reports whether a step is at work on the instance.
func (m *member) inFlight() bool { return m.step != nil && m.step.Phase != journal.Recovering }

// source is the group that makes room for its pods.
func (m *member) source() *group {
	if m.purpose == journal.Transfer {
		return m.group.successor
	}
	return m.group
}
