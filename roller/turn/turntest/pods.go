package turntest

import (
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/health"
	"zoneroller/roller/placement/placementtest"
)

// Big adds a pod that takes three of a node's four CPUs, so that no two share a node.
func (s *Scene) Big(name, node string, options ...placementtest.Option) *cluster.Pod {
	return s.Pod(name, node, append(options, placementtest.CPU(3000))...)
}

// Member adds a pod of a StatefulSet, with a volume in its node's zone.
func (s *Scene) Member(name, node string, options ...placementtest.Option) *cluster.Pod {
	s.Disk(name, s.NodeNamed(node).Labels[corev1.LabelTopologyZone])
	return s.Pod(name, node, append(options, placementtest.Mounts(name), fleettest.OwnedBy("StatefulSet"))...)
}

// Stranded adds a Pending pod of a StatefulSet, with a volume in the zone.
func (s *Scene) Stranded(name, zone string) *cluster.Pod {
	s.Disk(name, zone)
	return s.Pod(name, "", placementtest.Mounts(name), fleettest.OwnedBy("StatefulSet"))
}

// Sole adds a pod with the Deployment that wants just that one, so that its successor can start first.
func (s *Scene) Sole(name, node string, options ...placementtest.Option) *cluster.Pod {
	pod := s.Pod(name, node, options...)
	pod.Labels[cluster.HashLabel] = s.Deployment(pod.Controller.Name, 1).Spec.Template.Labels[cluster.HashLabel]
	return pod
}

// Wants adds the pod's StatefulSet or Deployment, with its size. A workload without one counts as scaled to zero.
func (s *Scene) Wants(pod *cluster.Pod, replicas int32) {
	if !pod.StatefulSetMember() {
		s.Deployment(pod.Controller.Name, replicas)
		return
	}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Controller.Name}
	s.StatefulSets = append(s.StatefulSets, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}})
}

// Protected is for a pod that may not be disrupted.
func Protected(pod *cluster.Pod) { fleettest.Annotated(cluster.DoNotDisrupt, "true")(pod) }

// Held is for a pod that its owners hold for three days.
func Held(pod *cluster.Pod) { fleettest.Annotated(cluster.HoldUntil, "2026-01-04T12:00:00Z")(pod) }

// Primary is for the member that takes writes.
func Primary(pod *cluster.Pod) { pod.Labels["zoneroller/role"] = "primary" }

// Job is for a pod that is left to finish.
func Job(pod *cluster.Pod) { fleettest.OwnedBy("Job")(pod) }

// Unready is for a pod that neither serves nor runs.
func Unready(pod *cluster.Pod) { pod.Ready, pod.Running = false, false }

// Released is for a pod of Sole that has left its ReplicaSet, by this installation's doing.
func Released(pod *cluster.Pod) {
	pod.Release = &cluster.Release{Owner: "kube-system", Deployment: pod.Controller.Name, Hash: "1"}
}

// Stopping has a pod begin to shut down that long ago, with a grace period of 30 seconds.
func (s *Scene) Stopping(ago time.Duration) placementtest.Option {
	return func(pod *cluster.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(s.Ago(ago-30*time.Second))), new(int64(30))
	}
}

// LocalService adds a load balancer that reaches the pods of an app only through their own nodes.
func (s *Scene) LocalService(app string) {
	s.Services = append(s.Services, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: placementtest.Namespace, Name: app},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal, Selector: map[string]string{"app": app},
		},
	})
}

// LocalDisk adds a bound claim whose data is on the node.
func (s *Scene) LocalDisk(claim, node string) {
	volume := s.Disk(claim, "")
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	volume.Spec.NodeAffinity.Required = placementtest.Requiring(corev1.LabelHostname, node)
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: placementtest.Namespace, Name: claim}, corev1.VolumeBound
}

// IdleDisk adds a bound volume in the zone that no pod mounts.
func (s *Scene) IdleDisk(claim, zone string) {
	volume := s.Disk(claim, zone)
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: placementtest.Namespace, Name: claim}, corev1.VolumeBound
}

// Asked returns the trip of a pod whose eviction was asked for a moment ago. Its workload Wants the pods that it has now.
func (s *Scene) Asked(pod *cluster.Pod) *health.Trip {
	pods := lo.CountBy(s.Pods, func(other *cluster.Pod) bool { return other.Controller == pod.Controller })
	s.Wants(pod, int32(pods))
	return &health.Trip{
		Pod: pod.Name, UID: pod.UID, From: pod.Node, Owner: health.Owner(pod.Controller), Asked: s.Ago(10 * time.Second), Bound: pods, Ready: pods,
		Workload: cluster.Workload{Namespace: pod.Namespace, Kind: pod.Controller.Kind, Name: pod.Controller.Name},
		Stateful: pod.StatefulSetMember(), Zonal: len(pod.Claims) > 0,
	}
}

// Evicted is Asked, for a pod that has gone since. The test adds its successor, if it has one.
func (s *Scene) Evicted(pod *cluster.Pod) *health.Trip {
	trip := s.Asked(pod)
	trip.Left, trip.Gone = trip.Asked, trip.Asked
	s.Pods = slices.DeleteFunc(s.Pods, func(other *cluster.Pod) bool { return other == pod })
	return trip
}

// Following gives a step its trips.
func Following(trips ...*health.Trip) func(*fleet.Work) {
	return func(w *fleet.Work) { w.Drain.Trips = trips }
}

// TakingBack makes a step the way back for these pods.
func TakingBack(pods ...types.UID) func(*fleet.Work) {
	return func(w *fleet.Work) { w.Goal = fleet.Goal{Why: "its pods are hurt", Then: fleet.Stay, Only: pods} }
}
