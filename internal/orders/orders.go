// Package orders holds what operators have asked of the roller: pause, resume, abort, approve, replace, remove and allow.
//
// Orders live in a ConfigMap that the roller only reads, so Kubernetes RBAC decides who may give them.
// Their JSON is a stored format.
package orders

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/stored"
)

// Mode says whether a group may roll.
type Mode string

// The modes. In a group's order, the empty mode follows that of all groups.
const (
	Run   Mode = "run"
	Pause Mode = "pause"
	Abort Mode = "abort"
)

// Orders are the standing orders.
type Orders struct {
	Version stored.Version `json:"version"`
	// All also covers groups that appear later.
	All    Order                   `json:"all,omitzero"`
	Groups map[cloud.GroupID]Order `json:"groups,omitempty"`
	// Replace holds single nodes by UID, so that a later node of the same name is left alone.
	Replace map[types.UID]types.NodeName `json:"replace,omitempty"`
	// Deadlines say by when those nodes have to go.
	Deadlines map[types.UID]time.Time `json:"deadlines,omitempty"`
	// Allow holds the nodes with which anything may end.
	Allow map[types.UID]Allowance `json:"allow,omitempty"`
	// Remove holds the nodes that go without a replacement.
	Remove map[types.UID]types.NodeName `json:"remove,omitempty"`
	// ApprovedNodes may be replaced although their group's revision is not approved.
	ApprovedNodes map[types.UID]types.NodeName `json:"approvedNodes,omitempty"`
	// Asked rises when a command needs a status that is newer than itself. The service copies it to each
	// group's status once it has planned on a read that began after it saw the value.
	Asked int `json:"asked,omitempty"`
	// Log says who gave the latest orders, oldest first.
	Log []Given `json:"log,omitempty"`

	// Unknown lists the stored fields that this release does not understand. Give keeps them.
	Unknown []string `json:"-"`
}

// Allowance is consent to all that would end with one node.
type Allowance struct {
	Node   types.NodeName `json:"node"`
	By     string         `json:"by"`
	Reason string         `json:"reason"`
}

// LogLimit is how many orders the log keeps.
const LogLimit = 200

// Given is one order as its command reported it.
type Given struct {
	At time.Time `json:"at"`
	By string    `json:"by"`
	// Order is the command, such as "pause" or "cancel-replace".
	Order  string          `json:"order"`
	All    bool            `json:"all,omitempty"`
	Groups []cloud.GroupID `json:"groups,omitempty"`
	Nodes  []string        `json:"nodes,omitempty"`
	// With is the receiver of a move.
	With     cloud.GroupID `json:"with,omitempty"`
	Deadline time.Time     `json:"deadline,omitzero"`
	// Reason is why consent was given, in its giver's words.
	Reason string `json:"reason,omitempty"`
	// Revisions are those approved.
	Revisions map[cloud.GroupID]cloud.Revision `json:"revisions,omitempty"`
}

// Note adds an order to the log.
func (o *Orders) Note(given Given) {
	o.Log = append(o.Log[max(0, len(o.Log)+1-LogLimit):], given)
}

// Order is what stands for a group.
type Order struct {
	Mode Mode `json:"mode,omitempty"`
	// Resumes counts the resume orders, and Resumed is when the latest was given, by its command's clock.
	Resumes  int            `json:"resumes,omitempty"`
	Resumed  time.Time      `json:"resumed,omitzero"`
	Approved cloud.Revision `json:"approved,omitempty"`
	// ReplaceThrough makes every node that was created by then outdated.
	ReplaceThrough time.Time `json:"replaceThrough,omitzero"`
	// Deadline is when the nodes that ReplaceThrough or ReplaceWith makes outdated have to be gone.
	Deadline time.Time `json:"deadline,omitzero"`
	// Handover lets a move lower the group's minimum size. That is put back if the move halts or is cancelled.
	Handover bool `json:"handover,omitempty"`
	// ReplaceWith makes every node outdated, and names the group that takes their pods.
	ReplaceWith cloud.GroupID `json:"replaceWith,omitempty"`
	// CreatedBy confines ReplaceWith to a group that had been created by then, and spares a later one of the same name.
	CreatedBy time.Time `json:"createdBy,omitzero"`
	// Pick asks the service to publish this many of the group's emptiest nodes. It changes nothing.
	Pick int `json:"pick,omitempty"`
	// Trial asks for one instance to be launched and returned, once.
	Trial cloud.TrialID `json:"trial,omitempty"`
}

// Receiver is ReplaceWith for a group that was created at this time, and empty if the order is older than the group.
func (o Order) Receiver(created time.Time) cloud.GroupID {
	if !o.CreatedBy.IsZero() && created.After(o.CreatedBy) {
		return ""
	}
	return o.ReplaceWith
}

// For merges a group's order with that for all groups.
func (o Orders) For(group cloud.GroupID) Order {
	order := o.Groups[group]
	order.Resumes += o.All.Resumes
	order.Resumed = lo.Latest(order.Resumed, o.All.Resumed)
	if order.Mode == "" {
		order.Mode = o.All.Mode
	}
	return order
}

// Change edits one group's order.
func (o *Orders) Change(group cloud.GroupID, edit func(*Order)) {
	if o.Groups == nil {
		o.Groups = map[cloud.GroupID]Order{}
	}
	order := o.Groups[group]
	edit(&order)
	o.Groups[group] = order
}

// SetAll puts every group in the mode, whatever it was told singly.
func (o *Orders) SetAll(mode Mode, now time.Time) {
	for group := range o.Groups {
		o.Change(group, func(order *Order) { order.Mode = "" })
	}
	o.All.Set(mode, now)
}

// Set changes the mode. Run also lifts a halt.
func (o *Order) Set(mode Mode, now time.Time) {
	if o.Mode = mode; mode == Run {
		o.LiftHalt(now)
	}
}

// LiftHalt counts a resume, and leaves the mode as it is.
func (o *Order) LiftHalt(now time.Time) {
	o.Resumes++
	o.Resumed = now.UTC()
}

// KeepNodes forgets the orders for all other nodes, and the deadlines of nodes that are no longer to be replaced.
func (o *Orders) KeepNodes(nodes []types.UID) {
	o.Replace, o.Remove = lo.PickByKeys(o.Replace, nodes), lo.PickByKeys(o.Remove, nodes)
	o.ApprovedNodes, o.Allow = lo.PickByKeys(o.ApprovedNodes, nodes), lo.PickByKeys(o.Allow, nodes)
	o.Deadlines = lo.PickByKeys(o.Deadlines, lo.Keys(o.Replace))
}

// NextDeadline is the deadline after an order that may give none. One that is still ahead then stays, and one that
// has passed belonged to an earlier roll.
func NextDeadline(standing, given, now time.Time) time.Time {
	if given.IsZero() && standing.After(now) {
		return standing
	}
	return given
}

// MoveTo orders a move of the group that was created at that time. A handover to another receiver ends with it.
func (o *Order) MoveTo(receiver cloud.GroupID, created, deadline, now time.Time) {
	o.Handover = o.Handover && o.Receiver(created) == receiver
	o.ReplaceWith, o.CreatedBy, o.Deadline = receiver, created, NextDeadline(o.Deadline, deadline, now)
}

// CancelMove takes a move back, with its deadline.
func (o *Order) CancelMove() {
	o.ReplaceWith, o.CreatedBy, o.Handover, o.Deadline = "", time.Time{}, false, time.Time{}
}
