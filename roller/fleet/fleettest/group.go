package fleettest

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/roller/fleet"
)

// The revisions of an outdated instance and of every group.
const (
	OldRevision cloud.Revision = "v1"
	NewRevision cloud.Revision = "v2"
)

// Group is a selected group that has just been read. Join fills in ReadAt, Patience and Unknown where they are zero.
type Group struct {
	fleet.Reading
	builder   *Builder
	instances []*Instance
}

// Instance is one of a group's. Node is nil if it has not joined.
type Instance struct {
	cloud.Instance
	Node *corev1.Node
}

// ASG adds an Auto Scaling group in the zones a, b and c, with a maximum of 20. Each instance adds one to its desired capacity.
func (b *Builder) ASG(name string) *Group {
	g := b.group(cloud.ASG.Group(name), cloud.ScaleDownDisabled)
	g.Scaling = &cloud.Scaling{Max: 20, Rebalances: true}
	return g
}

// NodePool adds one in the zones a, b and c, without limits.
func (b *Builder) NodePool(name string) *Group {
	return b.group(cloud.NodePool.Group(name), cloud.DoNotDisrupt)
}

func (b *Builder) group(id cloud.GroupID, keep cloud.KeepAnnotation) *Group {
	g := &Group{builder: b, Reading: fleet.Reading{Fresh: true, Group: cloud.Group{
		ID: id, Selected: true, Created: Yesterday, Revision: NewRevision, Zones: []cluster.Zone{"a", "b", "c"},
		LaunchesInZone: true, KeepAnnotation: keep, Overrides: map[string]string{},
	}}}
	b.groups = append(b.groups, g)
	return g
}

// Launching adds an instance of the group's revision that has no node yet.
func (g *Group) Launching(name, zone string) *Instance {
	i := &Instance{Instance: cloud.Instance{
		ID: cloud.InstanceID(name), Machine: cluster.Machine(name), Zone: cluster.Zone(zone),
		State: cloud.Pending, Weight: 1, Healthy: true, Revision: g.Revision,
	}}
	if g.instances = append(g.instances, i); g.Backfills() {
		g.Scaling.Desired++
	}
	return i
}

// Current adds an instance of the group's revision, whose Ready node joined Yesterday. Labels are written key=value.
func (g *Group) Current(name, zone string, labels ...string) *Instance {
	i := g.Launching(name, zone)
	i.State, i.Node = cloud.InService, g.builder.Node(name, zone, labels...)
	i.Node.UID, i.Node.CreationTimestamp = types.UID(name), metav1.NewTime(Yesterday)
	i.Node.Status.Capacity = i.Node.Status.Allocatable.DeepCopy()
	return i
}

// Outdated is Current, for an instance of OldRevision.
func (g *Group) Outdated(name, zone string, labels ...string) *Instance {
	i := g.Current(name, zone, labels...)
	i.Revision, i.Drift = OldRevision, "its revision is "+string(OldRevision)
	return i
}

// Remove takes an instance away, with its node and its pods. Desired capacity stays as it is.
func (g *Group) Remove(name string) {
	b := g.builder
	g.instances = slices.DeleteFunc(g.instances, func(i *Instance) bool { return string(i.ID) == name })
	b.Nodes = slices.DeleteFunc(b.Nodes, func(node *corev1.Node) bool { return node.Name == name })
	b.Pods = slices.DeleteFunc(b.Pods, func(pod *cluster.Pod) bool { return string(pod.Node) == name })
}

// Order edits what stands for the group.
func (g *Group) Order(edit func(*orders.Order)) { g.builder.Orders.Change(g.ID, edit) }

// MoveTo orders its pods to another group.
func (g *Group) MoveTo(receiver *Group) {
	g.Order(func(o *orders.Order) { o.ReplaceWith = receiver.ID })
}

func (g *Group) read() fleet.Reading {
	r, b := g.Reading, g.builder
	r.ReadAt, r.Patience = cmp.Or(r.ReadAt, b.Now), cmp.Or(r.Patience, b.Settings.ReadyTimeout)
	r.Unknown = cmp.Or(r.Unknown, r.Unread)
	r.Instances = lo.Map(g.instances, func(i *Instance, _ int) cloud.Instance { return i.Instance })
	if r.Backfills() {
		r.Scaling = new(*r.Scaling)
	}
	return r
}
