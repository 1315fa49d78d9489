package world

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
)

// Pods tell the kubelet how they behave through these annotations.
const (
	startsIn = "world.test/starts-in"
	exitsIn  = "world.test/exits-in"
	runsFor  = "world.test/runs-for"
)

func delay(p *core.Pod, annotation string, usual time.Duration) time.Duration {
	if value, ok := p.Annotations[annotation]; ok {
		return lo.Must(time.ParseDuration(value))
	}
	return usual
}

// runKubelets stands in for every kubelet, and for the collection of pods whose node is gone.
func (w *World) runKubelets() {
	inUse := map[string][]core.UniqueVolumeName{}
	for _, p := range kube.Pods.List(w) {
		if p.Spec.NodeName == "" {
			continue
		}
		disks := kube.Disks(w, p)
		if w.runPod(p, disks); !kube.Finished(p) {
			for _, disk := range disks {
				inUse[p.Spec.NodeName] = append(inUse[p.Spec.NodeName], kube.UniqueName(disk))
			}
		}
	}
	for _, n := range kube.Nodes.List(w) {
		want := slices.Concat(inUse[n.Name], w.stillMounted(n))
		slices.Sort(want)
		if want = slices.Compact(want); !slices.Equal(want, n.Status.VolumesInUse) {
			kube.Nodes.EditStatus(w, n, func(n *core.Node) { n.Status.VolumesInUse = want })
		}
	}
}

func (w *World) stillMounted(n *core.Node) (mounted []core.UniqueVolumeName) {
	for name, hangs := range w.NeverUnmount {
		if disk := kube.Volumes.Named(w, name); hangs && disk != nil && slices.Contains(n.Status.VolumesInUse, kube.UniqueName(disk)) {
			mounted = append(mounted, kube.UniqueName(disk))
		}
	}
	return mounted
}

func (w *World) runPod(p *core.Pod, disks []*core.PersistentVolume) {
	id := string(p.UID)
	switch {
	case kube.Nodes.Named(w, p.Spec.NodeName) == nil:
		if w.clock.Held("orphaned", id, w.Timing.PodStop) {
			kube.Pods.Delete(w, p)
		}
	case p.DeletionTimestamp != nil:
		grace := time.Duration(lo.FromPtr(p.DeletionGracePeriodSeconds)) * time.Second
		if w.clock.Held("stopping", id, min(grace, delay(p, exitsIn, w.Timing.PodStop))) {
			kube.Pods.Delete(w, p)
		}
	case p.Status.Phase == core.PodPending:
		if !w.stuck(p) && w.attached(disks, p.Spec.NodeName) && w.clock.Held("starting", id, delay(p, startsIn, w.Timing.PodStart)) {
			w.report(p, core.PodRunning, w.well(p))
		} else if p.Status.StartTime == nil && kube.Owner(p).Kind == "Job" && w.clock.Held("taken on", id, time.Minute) {
			kube.Pods.EditStatus(w, p, func(p *core.Pod) { p.Status.StartTime = new(meta.NewTime(time.Now().Add(-time.Minute))) })
		}
	case p.Status.Phase == core.PodRunning:
		if life := delay(p, runsFor, 0); life > 0 && w.clock.Held("running", id, life) {
			w.report(p, core.PodSucceeded, false)
		} else if !w.runFailure(p) && w.well(p) != kube.Ready(p) {
			w.report(p, core.PodRunning, w.well(p))
		}
	}
}

func (w *World) stuck(p *core.Pod) bool { return w.Stuck != nil && w.Stuck(p) }
func (w *World) well(p *core.Pod) bool {
	return !w.failed[p.Spec.NodeName] && (w.Sick == nil || !w.Sick(p))
}

func (w *World) attached(disks []*core.PersistentVolume, node string) bool {
	return lo.EveryBy(disks, func(disk *core.PersistentVolume) bool {
		return slices.ContainsFunc(kube.Attachments.List(w), func(a *storage.VolumeAttachment) bool {
			return a.Spec.NodeName == node && *a.Spec.Source.PersistentVolumeName == disk.Name && a.Status.Attached && a.DeletionTimestamp == nil
		})
	})
}

func (w *World) report(p *core.Pod, phase core.PodPhase, ready bool) {
	if kube.Owner(p).Kind != "DaemonSet" {
		w.Note("pod %s is %s on %s%s", p.Name, phase, p.Spec.NodeName, lo.Ternary(phase == core.PodRunning && !ready, ", but not Ready", ""))
	}
	kube.Pods.EditStatus(w, p, func(p *core.Pod) {
		began := p.Status.Phase == core.PodPending
		p.Status.Phase = phase
		kube.SetCondition(p, core.PodCondition{Type: core.PodReady, Status: lo.Ternary(ready, core.ConditionTrue, core.ConditionFalse)})
		if began && !ready { // a real kubelet has said so from the start
			p.Status.Conditions[len(p.Status.Conditions)-1].LastTransitionTime = p.CreationTimestamp
		}
	})
}
