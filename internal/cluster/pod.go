package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"
	"k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// The pod annotations that matter to a drain. All others are dropped from the cache.
const (
	SafeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	SafeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	DoNotDisrupt       = "karpenter.sh/do-not-disrupt"
	StartFirst         = "zoneroller/start-first"
	// Windows and HoldUntil may be on a namespace too.
	Windows   = "zoneroller/windows"
	HoldUntil = "zoneroller/hold-until"
)

// Pod is what a roll needs of a pod, at a fraction of its size. It is shared, so never change it.
// What a pass reads of every pod comes first, within one line of the processor's cache.
type Pod struct {
	*Spec
	DeletionTimestamp *metav1.Time
	// Failures is nil unless a container has crashed, or cannot be pulled.
	Failures *Failures
	// Release is nil unless the roller has taken the pod from its ReplicaSet. Controller is then still its Deployment.
	Release *Release
	Node    types.NodeName
	Version Version

	Mirror, Gated, Ready bool
	// Running means that its containers run, Ready or not.
	Running bool
	// Unbegun means that its kubelet has taken it on, and has yet to start any of its containers.
	Unbegun bool
	// Pinned means that it belongs to one host, so that no successor could run elsewhere. It is false unless Movable.
	Pinned bool
	// LikeDaemon means that it is annotated with DaemonSetPod. It is false unless Movable.
	LikeDaemon bool
	// RunsOnce means that it ends by itself, and that an eviction would throw its work away.
	RunsOnce bool
	// Finished means Succeeded or Failed.
	Finished bool
	// Unschedulable is true once the scheduler has found no node for it.
	Unschedulable bool
	// edited is true once its spec has been changed in place, as by a resize.
	edited bool

	// Controller is zero for a bare pod. A Deployment stands in for its ReplicaSets.
	Controller          Controller
	Labels, Annotations map[string]string
	Claims              []Claim
	Namespace, Name     string
	UID                 types.UID
	ResourceVersion     string
	// Nominated is the node on which the scheduler is making room for a Pending pod.
	Nominated types.NodeName

	DeletionGracePeriodSeconds *int64
	CreationTimestamp          metav1.Time
	// Started is when its kubelet took it on, or when it was created if none has.
	Started time.Time
	// ReadyChanged is when it last became Ready, or stopped being so.
	ReadyChanged time.Time
}

// Spec is the part of a pod that its replicas share. A copy of a Pod shares it too.
type Spec struct {
	// Requests counts init and sidecar containers and overhead, and one pod.
	Requests Resources
	Priority int32

	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	// Spread holds only the DoNotSchedule constraints.
	Spread    []corev1.TopologySpreadConstraint
	HostPorts []corev1.ContainerPort
	EmptyDirs []EmptyDir
	// HostPaths are the folders and files of its node that it can write to, but for sockets and devices.
	HostPaths []HostPath
	// InlineDrivers are the CSI drivers of the volumes that it mounts without a claim.
	InlineDrivers []Driver
	// Unjudged names a constraint that only the pod's own scheduler can judge.
	Unjudged   string
	Finalizers []string

	// owner is the UID of its own controller, which for a Deployment's pod is the ReplicaSet.
	owner types.UID
	// containers are kept only if its successor may differ from it.
	containers []container
}

// clone has a Spec of its own.
func (p *Pod) clone() *Pod {
	other := *p
	other.Spec = new(*p.Spec)
	return &other
}

// Key is the pod's namespace and name.
func (p *Pod) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// Terminating reports whether its deletion has begun.
func (p *Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Daemon reports whether it belongs to a DaemonSet.
func (p *Pod) Daemon() bool { return p.Controller.Kind == "DaemonSet" }

// StatefulSetMember reports whether it belongs to a StatefulSet, be that Kubernetes' own or OpenKruise's.
func (p *Pod) StatefulSetMember() bool { return p.Controller.Kind == "StatefulSet" }

// Movable reports whether a drain has to get it off its node.
func (p *Pod) Movable() bool { return !p.Daemon() && !p.Mirror && !p.Finished }

// NewPod reduces a pod.
func NewPod(pod *corev1.Pod) *Pod {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	p := &Pod{
		Spec: &Spec{
			Requests:     ResourcesOf(resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true})),
			Priority:     corev1helpers.PodPriority(pod),
			NodeSelector: pod.Spec.NodeSelector,
			Affinity:     pod.Spec.Affinity,
			Tolerations:  pod.Spec.Tolerations,
			HostPorts:    hostPorts(&pod.Spec),
			Unjudged:     unjudged(pod),
			Finalizers:   pod.Finalizers,
			owner:        controllerUID(pod),
		},
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		Labels: pod.Labels, Annotations: trimWishing(pod.ObjectMeta, podAnnotations...).Annotations,
		CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp, DeletionGracePeriodSeconds: pod.DeletionGracePeriodSeconds,

		Controller: controllerOf(pod),
		Node:       types.NodeName(pod.Spec.NodeName),
		Release:    releaseOf(pod),
		edited:     pod.Generation > 1,
		Started:    pod.CreationTimestamp.Time,
		Mirror:     mirror,
		Running:    running(pod),
		Unbegun:    unbegun(pod),
		Gated:      len(pod.Spec.SchedulingGates) > 0,
		Finished:   pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	p.Requests.Pods = 1
	if p.Node == "" {
		p.Nominated = types.NodeName(pod.Status.NominatedNodeName)
	}
	if p.Release != nil {
		p.Controller = Controller{appsV1, "Deployment", p.Release.Deployment}
	}
	if p.edited || p.StatefulSetMember() {
		p.containers = containersOf(&pod.Spec)
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			p.Spread = append(p.Spread, spread)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			p.Ready, p.ReadyChanged = c.Status == corev1.ConditionTrue, c.LastTransitionTime.Time
		}
		p.Unschedulable = p.Unschedulable || c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	}
	if pod.Status.StartTime != nil {
		p.Started = pod.Status.StartTime.Time
	}
	p.Version, p.Failures = versionOf(pod, p.Release), failuresOf(pod, p.Started)
	p.addVolumes(pod)
	p.LikeDaemon = p.Movable() && markedAsDaemon(pod)
	p.Pinned = p.Movable() && p.pinned(pod)
	p.RunsOnce = p.Controller.Kind == "Job" || runsOnce(pod, p.Pinned)
	return p
}

func hostPorts(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	collect := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if sidecar(&spec.InitContainers[i]) {
			collect(&spec.InitContainers[i])
		}
	}
	return ports
}

// sidecar reports whether an init container keeps running beside the others.
func sidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func unjudged(pod *corev1.Pod) string {
	switch spec := &pod.Spec; {
	case spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName:
		return "the scheduler " + spec.SchedulerName
	case len(spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil:
		return "resource claims"
	case spec.SchedulingGroup != nil:
		return "its scheduling group"
	}
	info := &featuretypes.PodInfo{Spec: &pod.Spec}
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(info) {
			return "the node feature " + feature.Name()
		}
	}
	return ""
}
