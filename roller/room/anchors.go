package room

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	storagev1 "k8s.io/api/storage/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/placement"
)

// A node may be needed for what is not on it: a volume in its zone, or a pod that is about to want it.

// OutOfReach lists a bound volume for which this is the last node. stays picks the nodes that are ordered out and
// cannot go, and may be nil.
//
// A spare was not there before the roll, so its return takes nothing away, unless it stands in for another group's node.
func (c *Case) OutOfReach(stays func(*fleet.Member) bool) []consent.Loss {
	if c.Node == nil || c.room.Stocks.Extra(c.Member) != nil && !c.Group.Receives() {
		return nil
	}
	return c.Member.OutOfReach(func(node *cluster.Node) bool { return c.outlastedBy(node, stays) })
}

// Anchor says why the node's zone has to keep a node.
func (c *Case) Anchor() reason.Reason { return lo.FirstOrEmpty(c.OutOfReach(nil)).Objection }

// outlastedBy puts the nodes that are all to go in one order, so that only the last of them is held for the zone.
func (c *Case) outlastedBy(node *cluster.Node, stays func(*fleet.Member) bool) bool {
	switch other := c.room.Fleet.On(node.Name); {
	case !node.Ready || other != nil && !other.Live():
		return false
	case other != nil && other.InFlight():
		return c.InFlight() && !other.Work.Asked && c.room.Stocks.Extra(other) == nil &&
			cmp.Or(other.Work.Began.Compare(c.Work.Began), cmp.Compare(other.ID, c.ID)) > 0
	case other != nil && other.Goal.Shrinks() && c.Goal.Shrinks() && !c.InFlight():
		return !node.Cordoned() && (other.ID > c.ID || other.Group == c.Group && stays != nil && stays(other))
	}
	return !node.Cordoned()
}

// VolumeLosses lists the PersistentVolumes that end, or go out of reach, with the node.
func (c *Case) VolumeLosses() []consent.Loss {
	if c.Node == nil {
		return nil
	}
	losses := c.LocalVolumes(c.room.Stocks.Extra(c.Member) != nil)
	if c.Goal.Ordered() && !c.Goal.Replaces() || c.Work != nil && c.Work.Phase.Cordons() {
		losses = append(losses, c.OutOfReach(nil)...)
	}
	return losses
}

// maxDependents bounds the proofs that are spent on a backlog.
const maxDependents = 8

// Dependents are the pods without a node of their own that would need one elsewhere, if this one went with nothing in its place.
func (c *Case) Dependents() []*cluster.Pod {
	if (!c.Outdated() || c.Goal.Replaces()) && (c.Work == nil || !c.Work.Goal.Undoes()) {
		return nil
	}
	if c.wanted == nil {
		c.wanted = append([]*cluster.Pod{}, c.WantedBy()...)
	}
	return c.wanted
}

// WantedBy returns the members that are restarting here, and the Pending pods that the node could take, if the roller
// has moved them or a volume ties them to a zone.
func (c *Case) WantedBy() []*cluster.Pod {
	g := c.Group
	if c.Node == nil {
		return nil
	}
	zonal := func(pod *cluster.Pod) bool {
		_, tied := placement.Zones(g.Cluster, pod)
		return tied && placement.LocalVolume(g.Cluster, pod) == nil
	}
	restarting := lo.Filter(c.Load().Pods, func(pod *cluster.Pod, _ int) bool {
		return pod.Terminating() && !pod.Pinned && g.Workloads.ID(pod).Kind != "" && zonal(pod)
	})
	var pending []*cluster.Pod
	tried := 0
	for _, pod := range append(c.room.shutOut(), g.Cluster.Pending...) {
		counts := len(pod.Claims) > 0 && zonal(pod) || (pod.Unschedulable || pod.Terminating()) && g.Workloads.OnItsWay(pod)
		if !counts || pod.Gated || !placement.CouldTake(g.Cluster, c.Node, pod) {
			continue
		}
		if with := append(slices.Clone(pending), pod); c.couldHold(with) {
			pending = with
		}
		if tried++; tried == maxDependents {
			break
		}
	}
	return append(restarting, pending...)
}

// shutOut returns the pods that steps which were given up have evicted, and whose successors cannot come back to
// the same node, since that stays cordoned or is not Ready.
func (r *Room) shutOut() (pods []*cluster.Pod) {
	for w := range r.Fleet.Steps {
		if !w.Abandoned || w.Old == nil || w.Old.Node == nil {
			continue
		}
		if record, _ := w.Old.Record(); w.Old.Node.Ready && (record.Cordon || !w.Old.Node.Cordoned()) {
			continue
		}
		for _, trip := range w.Drain.Trips {
			if pod, _ := r.Fleet.Workloads.Successor(trip); pod != nil && pod.Terminating() {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// couldHold reports whether the pods would fit the node if it were empty, and had all their drivers.
func (c *Case) couldHold(pods []*cluster.Pod) bool {
	twin := placement.Predict("twin", c.Node, c.Zone, cloud.Template{})
	for _, pod := range pods {
		for _, driver := range placement.Drivers(c.Group.Cluster, pod) {
			if !twin.HasDriver(driver) && c.Young() {
				twin.Drivers = append(slices.Clone(twin.Drivers), storagev1.CSINodeDriver{Name: string(driver)})
			}
		}
	}
	nowhereElse := func(*cluster.Node) placement.Rank { return placement.Excluded }
	return c.room.Refuses(placement.Drain{Node: c.Node, Pods: pods, Predicted: []*cluster.Node{twin}, Rank: nowhereElse}) == nil
}

// Strands names one of these pods that no other node has room for.
func (c *Case) Strands(pods ...*cluster.Pod) reason.Reason {
	if len(pods) == 0 {
		return reason.Reason{}
	}
	return NoDestination(c.room.Refuses(placement.Drain{Node: c.Node, Pods: pods, Rank: c.room.Excluding(shrinks)})).Reason
}

// AwaitsPending leaves a new node to the pods that it was launched for, or an autoscaler would launch another, for ever.
func (c *Case) AwaitsPending() reason.Wait {
	g, like := c.Group, c.Node
	if like == nil || !c.Young() || len(g.Cluster.Pending) == 0 || !c.Empty() {
		return reason.Wait{}
	}
	if peer, found := lo.Find(fleet.NodesOf(g.Members), func(peer *cluster.Node) bool { return len(peer.Drivers) > len(like.Drivers) }); found {
		like = peer
	}
	if pod := c.room.Model().Backlog(likeness.Predict(g, 0, like, c.Zone), g.Workloads.OnItsWay); pod != nil {
		return reason.Booting.Because("%s is new, and goes once the Pending pod %s has a node", c, pod.Key()).Wait()
	}
	return reason.Wait{}
}
