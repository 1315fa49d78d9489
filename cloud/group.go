// Package cloud is the one view of Auto Scaling groups and NodePools that the planner has.
package cloud

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Kind tells the providers apart.
type Kind string

// The kinds of group.
const (
	ASG      Kind = "asg"
	NodePool Kind = "nodepool"
)

// GroupID is a kind and a name, such as "asg/general".
type GroupID string

// Group names a group of this kind.
func (k Kind) Group(name string) GroupID { return GroupID(string(k) + "/" + name) }

// Kind is the part before the slash.
func (id GroupID) Kind() Kind {
	kind, _, _ := strings.Cut(string(id), "/")
	return Kind(kind)
}

// Name is the group's name at its provider.
func (id GroupID) Name() string {
	_, name, _ := strings.Cut(string(id), "/")
	return name
}

// Revision names what a group launches today. It is short, readable, and changes only when that does.
type Revision string

// ReadLag is how much older than a reading the answers may be that a provider reuses for it.
const ReadLag = time.Second

// Group is one reading of an Auto Scaling group or a NodePool.
type Group struct {
	ID GroupID
	// Selected is false for a group that the settings do not choose, read only to clean up after a roll.
	Selected bool
	// Managed is true for the Auto Scaling group behind an EKS managed node group.
	Managed bool
	// OnlyByOrder is true for a managed node group that was found by tag. It is never rolled, whatever
	// its instances' Drift: only an order to move or remove may touch it.
	OnlyByOrder bool
	// EKSCluster is the cluster of a managed node group.
	EKSCluster string
	// Aliases are its other names, such as that of its managed node group.
	Aliases []string
	// Created tells it from an earlier group of the same name.
	Created time.Time
	// Unread says why the rest is unknown: reason.GroupMissing or reason.GroupUnreadable.
	Unread reason.Reason
	// ReadAt is when the reading began. The loop sets it.
	ReadAt time.Time
	// StandBack says why the group must not be rolled now, such as an instance refresh.
	StandBack reason.Reason
	// Other is what the party that StandBack waits for does to the group. The roller's guards must not be in its way.
	Other Work
	// ClusterShift is set while its cluster is shifted away from a zone, which holds every group.
	ClusterShift reason.Reason
	Warnings     []reason.Reason

	Revision Revision
	// Image is the machine image that it launches, where that is known and there is just one.
	Image string
	// Changes says in one line how the revision differs from the outdated instances. It is empty when that is unknown.
	Changes   string
	Instances []Instance
	// Zones are where it can launch. Nil allows every zone.
	Zones []cluster.Zone
	// LaunchesInZone is false when only raising desired capacity adds an instance.
	LaunchesInZone bool
	// Scaling is set when the group has a desired capacity. Its provider is then a Scaler.
	Scaling *Scaling
	// Limits cap the summed capacity of its nodes.
	Limits []Limit
	// KeepAnnotation, set to "true" on a node, stops the group's autoscaler from removing it.
	KeepAnnotation KeepAnnotation
	Template       Template
	// Overrides holds the tags or annotations that start with "zoneroller/", without that prefix.
	Overrides map[string]string
	// OtherKeys are the keys of all the others, sorted.
	OtherKeys []string
}

// Work is what someone else is doing to a group.
type Work string

// The kinds of work. Each waits for instances that are protected from scale-in.
const (
	// Changing replaces instances, or resizes the group.
	Changing Work = "changing"
	// Deleting ends every instance, and cannot be called off.
	Deleting Work = "deleting"
)

// KeepAnnotation is the key of a node annotation that an autoscaler honours.
type KeepAnnotation string

// The annotations of cluster-autoscaler and Karpenter.
const (
	ScaleDownDisabled KeepAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	DoNotDisrupt      KeepAnnotation = "karpenter.sh/do-not-disrupt"
)

// Units measure capacity: one per instance, or its weight in a weighted group.
type Units int

// Scaling is the state of a group that keeps itself at a desired capacity.
type Scaling struct {
	Min, Max, Desired Units
	// Rebalances is true while AZRebalance is not suspended.
	Rebalances bool
	// ProtectsNew is true while it protects each instance from scale-in at launch.
	ProtectsNew bool
	// LaunchesAhead is true when the group may hold an instance above Desired by itself, to replace one that is Doomed.
	// That instance is no surplus.
	LaunchesAhead bool
	// Warm is the most instances that its warm pool can hold, or zero without one. They keep the revision that they were made from.
	Warm int
	// LaunchFailure names the cause of the latest failed launch, if that was recent.
	LaunchFailure string
	// LaunchFailureCode goes with LaunchFailure: reason.NoCapacity or reason.LaunchFailed.
	LaunchFailureCode reason.Code
	// InheritedDesired is the original desired capacity that aws-asg-roller left in a tag.
	InheritedDesired *Units
}

// Limit is one of a NodePool's limits. The resource "nodes" counts nodes.
type Limit struct {
	Resource corev1.ResourceName
	// Max and Used are in the units of cluster.Resources: thousandths for CPU, else whole.
	Max, Used int64
}

// Template is what is known of a node before it is launched. It may be incomplete.
type Template struct {
	Labels map[string]string
	// Annotations are on each node from its birth, so they are not the roller's to set or remove.
	Annotations   map[string]string
	Taints        []corev1.Taint
	StartupTaints []corev1.Taint
	// Capacity is the CPU and memory of the instance type, before anything is reserved. Of several types it is
	// the least of each. It is zero when unknown, and is looked up only for a group that is outdated or asked for.
	Capacity cluster.Resources
}
