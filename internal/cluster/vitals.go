package cluster

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Workload names a controller, or a quorum that spans several. Its JSON is a stored format.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Version is equal for the pods that one template of a workload has given.
type Version uint32

func versionOf(pod *corev1.Pod, release *Release) Version {
	hash := cmp.Or(lo.FromPtr(release).Hash, hashOf(pod.Labels), pod.Labels[appsv1.ControllerRevisionHashLabelKey])
	if hash == "" && len(pod.Spec.Containers) > 0 {
		hash = pod.Spec.Containers[0].Image
	}
	return Version(crc32.ChecksumIEEE([]byte(hash)))
}

// Failures is what has gone wrong with a pod's containers.
type Failures struct {
	// Crashes counts those of the container that has had the most, and LastCrash is the latest of any.
	Crashes   int
	LastCrash time.Time
	// PullingSince is set while an image cannot be pulled.
	PullingSince time.Time
}

// failuresOf returns nil for a pod that has had none, as most have.
func failuresOf(pod *corev1.Pod, started time.Time) *Failures {
	var f Failures
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		crashes, last := int(c.RestartCount), c.LastTerminationState.Terminated
		if last != nil {
			f.LastCrash = lo.Latest(f.LastCrash, last.FinishedAt.Time)
		}
		if last != nil && c.State.Waiting != nil {
			crashes++ // it is in back-off, and has not been restarted yet
		}
		f.Crashes = max(f.Crashes, crashes)
		if slices.Contains([]string{"ErrImagePull", "ImagePullBackOff"}, lo.FromPtr(c.State.Waiting).Reason) {
			f.PullingSince = pullBegan(pod, started)
		}
	}
	if f == (Failures{}) {
		return nil
	}
	return &f
}

// pullBegan leaves out the time that the pod has waited for its volumes and its init containers.
func pullBegan(pod *corev1.Pod, started time.Time) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == corev1.PodReadyToStartContainers || c.Type == corev1.PodInitialized) {
			started = lo.Latest(started, c.LastTransitionTime.Time)
		}
	}
	return started
}

// firstReport is how soon after its start a kubelet says of a pod or a node that it is not Ready yet.
const firstReport = 2 * time.Second

// FellAt is when the pod stopped being Ready. It is zero for one that is Ready, or never was.
func (p *Pod) FellAt() time.Time {
	if p.Ready || p.ReadyChanged.Sub(p.Started) <= firstReport {
		return time.Time{}
	}
	return p.ReadyChanged
}

// ReadyFor reports whether the pod has been Ready for so long, without a crash.
func (p *Pod) ReadyFor(long time.Duration, now time.Time) bool {
	return p.Ready && !now.Before(p.SteadySince().Add(long))
}

// SteadySince is when a Ready pod became so, or last crashed.
func (p *Pod) SteadySince() time.Time {
	if p.Failures == nil {
		return p.ReadyChanged
	}
	return lo.Latest(p.ReadyChanged, p.Failures.LastCrash)
}

// FellAt is when the node stopped being Ready. It is zero for one that is Ready, or never was.
func (n *Node) FellAt() time.Time {
	for _, c := range n.Object.Status.Conditions {
		if !n.Ready && c.Type == corev1.NodeReady && c.LastTransitionTime.Sub(n.Object.CreationTimestamp.Time) > firstReport {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}
