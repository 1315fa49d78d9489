package account

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/alarm"
)

// Sizes are a managed node group's scaling configuration.
type Sizes struct {
	Min     int `json:"minSize"`
	Max     int `json:"maxSize"`
	Desired int `json:"desiredSize"`
}

// Manage makes the group that of an EKS managed node group.
func (g *Group) Manage(nodeGroup string) {
	g.Tags["eks:cluster-name"], g.Tags["eks:nodegroup-name"], g.NodeGroupStatus = Cluster, nodeGroup, "ACTIVE"
	g.stored = g.sizes()
}

func (g *Group) sizes() Sizes { return Sizes{g.Min, g.Max, g.Desired} }

// SizesInEKS are those that DescribeNodegroup shows, and that Terraform would send back.
func (g *Group) SizesInEKS() Sizes { return lo.Ternary(g.SizeLag > 0, g.stored, g.sizes()) }

// DeleteNodeGroup begins EKS's deletion, which sets every size to 0 and ends all the nodes together once grace has passed.
// That is five minutes on AWS. The model drains nothing meanwhile. The group is gone when its last instance is.
func (g *Group) DeleteNodeGroup(grace time.Duration) {
	g.NodeGroupStatus, g.forced = "DELETING", time.Now().Add(grace)
	g.Min, g.Max, g.Desired = 0, 0, 0
}

func (g *Group) deleting() bool { return !g.forced.IsZero() }

// manageNodeGroups is what EKS does by itself.
func (a *Account) manageNodeGroups(clock *alarm.Clock) {
	for _, g := range a.Groups {
		if g.stored != g.sizes() && (g.SizeLag == 0 || clock.Held("sizes", g.Name, g.SizeLag)) {
			g.stored = g.sizes()
		}
		if g.deleting() && clock.Passed(g.forced, 0) {
			for _, i := range g.Instances {
				i.Terminate(EKS)
			}
		}
	}
}

func (a *Account) dropDeleted() {
	gone := func(g *Group) bool { return g.deleting() && len(g.Instances) == 0 }
	if slices.ContainsFunc(a.Groups, gone) {
		a.Groups = slices.DeleteFunc(slices.Clone(a.Groups), gone)
	}
}

func (a *Account) describeNodeGroup(c Call) (string, *Error) {
	g, found := lo.Find(a.Groups, func(g *Group) bool {
		return g.Tags["eks:cluster-name"] == c.Get("cluster") && g.Tags["eks:nodegroup-name"] == c.Get("nodegroup")
	})
	if !found {
		return "", &Error{"ResourceNotFoundException", "No node group found for name: " + c.Get("nodegroup")}
	}
	type nodeGroup struct {
		Name   string `json:"nodegroupName"`
		Status string `json:"status"`
		Sizes  Sizes  `json:"scalingConfig"`
	}
	return toJSON(map[string]nodeGroup{"nodegroup": {c.Get("nodegroup"), g.NodeGroupStatus, g.SizesInEKS()}}), nil
}
