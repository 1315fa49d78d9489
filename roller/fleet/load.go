package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/operators"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// Load is what removing an instance would disturb.
type Load struct {
	// Pods have to leave. With ROLLER_DRAIN=false there are none.
	Pods    []*cluster.Pod
	Quorums []*health.Workload
	// Zonal is true when a volume ties one of its pods to the zone.
	Zonal     bool
	Primaries int
	// Immovable is true when a pod is under a budget that never allows an eviction.
	Immovable bool
	// Self is true for the node that the roller runs on.
	Self bool
}

// Load is worked out on first use.
func (m *Member) Load() *Load {
	if m.load != nil {
		return m.load
	}
	g, shutIn := m.Group, m.Group.shutIn()
	l := &Load{Pods: make([]*cluster.Pod, 0, len(m.Pods()))}
	for _, pod := range m.Pods() {
		if !pod.Movable() || m.Work != nil && m.Work.leaves(pod) {
			continue
		}
		l.Self = l.Self || pod.Name == g.Self
		l.Immovable = l.Immovable || shutIn[pod.Namespace] && slices.ContainsFunc(g.Cluster.BudgetsOf(pod), consent.NeverOpen)
		if g.Settings.Drain {
			l.Pods = append(l.Pods, pod)
		}
		if len(pod.Claims) > 0 && !l.Zonal {
			_, l.Zonal = placement.Zones(g.Cluster, pod)
		}
		if g.takesTurns(pod) {
			l.Quorums = append(l.Quorums, g.Workloads.Owning(pod))
			if operators.IsPrimary(pod.Labels) {
				l.Primaries++
			}
		}
	}
	m.load = l
	return l
}

// takesTurns reports whether the pod is evicted as one of a quorum.
func (g *Group) takesTurns(pod *cluster.Pod) bool {
	return g.Cluster.Stateful(pod) && !g.Consent.Awaited(pod)
}

// Empty reports whether no pod has to leave.
func (m *Member) Empty() bool { return len(m.Load().Pods) == 0 }

// Find returns nil unless the pod is one that has to leave.
func (l *Load) Find(uid types.UID) *cluster.Pod {
	pod, _ := lo.Find(l.Pods, func(pod *cluster.Pod) bool { return pod.UID == uid })
	return pod
}

// KeepsGetting reports whether that pod is on the node, and a cordon would not keep its successor away.
func (l *Load) KeepsGetting(uid types.UID) bool {
	pod := l.Find(uid)
	return pod != nil && (pod.Pinned || placement.ToleratesCordon(pod))
}

// StuckPod names a pod that is slow to end, or nothing.
func (m *Member) StuckPod() reason.Reason {
	pod, found := lo.Find(m.Load().Pods, m.Group.Stuck)
	if !found {
		return reason.Reason{}
	}
	why := reason.PodStuck.Because("pod %s is still on %s, after its grace period", pod.Key(), m)
	switch {
	case !m.Group.PastGrace(pod):
		return reason.LongShutdown.
			Because("pod %s is still shutting down on %s, and its grace period lasts until %s", pod.Key(), m, pod.DeletionTimestamp.UTC().Format(time.RFC3339)).
			Fix("if it should have ended, check its preStop hook and its logs; the roller never forces it")
	case !m.Node.Ready:
		return why.Fix("the node is not Ready; if it is dead, terminate the instance")
	case len(pod.Finalizers) > 0:
		return why.Fix("see to the controller behind its finalizer %s", pod.Finalizers[0])
	}
	return why.Fix("check its finalizers and the kubelet; if the node is dead, terminate the instance")
}

// LocalVolumes lists the volumes whose data is on the node. Unless it is borrowed, that includes those which may be on any.
func (m *Member) LocalVolumes(borrowed bool) []consent.Loss {
	g := m.Group
	return g.Consent.Allow(m.Node.Name, g.volumes.Local(g.Cluster, m.Node, borrowed)...)
}

// OutOfReach lists a volume that no node could mount once this one is gone, given which other nodes outlast it.
func (m *Member) OutOfReach(outlasts func(*cluster.Node) bool) []consent.Loss {
	g := m.Group
	loss, found := g.volumes.OutOfReach(g.Cluster, m.Node, func(zone cluster.Zone) bool {
		for _, node := range slices.Backward(g.Cluster.NodesIn(zone)) {
			if node != m.Node && outlasts(node) {
				return true
			}
		}
		return false
	})
	if !found {
		return nil
	}
	return g.Consent.Allow(m.Node.Name, loss)
}

// Attached names a volume that has yet to detach. Those of pods that stay to the end do not count.
func (m *Member) Attached() (volume string, mounted bool) {
	g, node := m.Group, m.Node
	if node == nil || !g.Settings.Drain {
		return "", false
	}
	staying := map[string]bool{}
	for _, pod := range node.Pods {
		for _, claim := range pod.Claims {
			if volume := g.Cluster.Volume(pod, claim); volume != nil {
				staying[volume.Name] = true
			}
		}
	}
	attached, excused := lo.FilterReject(node.Attachments, func(a *storagev1.VolumeAttachment, _ int) bool {
		return !staying[lo.FromPtr(a.Spec.Source.PersistentVolumeName)]
	})
	switch {
	case len(attached) > 0:
		first := lo.MinBy(attached, func(a, b *storagev1.VolumeAttachment) bool { return a.Name < b.Name })
		volume = fmt.Sprintf("volume %s (VolumeAttachment %s)", lo.FromPtr(first.Spec.Source.PersistentVolumeName), first.Name)
	case len(node.Object.Status.VolumesAttached) > len(excused):
		volume = "a volume"
	}
	return volume, len(node.Object.Status.VolumesInUse) > len(excused)
}
