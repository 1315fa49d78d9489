package cloud

import (
	"fmt"

	"zoneroller/internal/reason"
	"zoneroller/internal/text"
)

// Backfills reports whether the group keeps itself at a desired capacity: it replaces an instance that goes, and
// scales in one that is too many. Such a group has Scaling.
func (g Group) Backfills() bool { return g.Scaling != nil }

// SizesLaunches reports whether the caller chooses the size of what it launches, by Launch.Needs and Launch.Pods.
func (g Group) SizesLaunches() bool { return g.ID.Kind() == NodePool }

// Updating reports whether EKS is at work on the group's managed node group, which ends by itself.
func (g Group) Updating() bool { return g.Other != "" && g.StandBack.Code == reason.ManagedElsewhere }

// Size names one of a group's sizes.
type Size struct{ eks, flag string }

// The sizes.
var (
	MinSize     = Size{"minSize", "min-size"}
	MaxSize     = Size{"maxSize", "max-size"}
	DesiredSize = Size{"desiredSize", "desired-capacity"}
)

// ResizeCommand is what an operator runs to change a size of a group that Backfills.
func (g Group) ResizeCommand(size Size, to Units) string {
	if g.Managed {
		return fmt.Sprintf("aws eks update-nodegroup-config --cluster-name %s --nodegroup-name %s --scaling-config %s=%d",
			text.Quote(g.EKSCluster), text.Quote(g.Aliases[0]), size.eks, to)
	}
	return fmt.Sprintf("aws autoscaling update-auto-scaling-group --auto-scaling-group-name %s --%s %d", text.Quote(g.ID.Name()), size.flag, to)
}
