package world

import (
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// Failure is how a pod fails once it has started.
type Failure struct {
	// Up is how long it is Ready each time, and Down how long it then waits for its restart. A pod with no Down stays down.
	Up, Down time.Duration
	// Probe means that it only fails its probe, and is not restarted.
	Probe bool
}

// Fails has the chosen pods of a workload fail, again and again.
func (w *World) Fails(app string, how Failure, chosen func(*core.Pod) bool) {
	w.failures = append(w.failures, func(p *core.Pod) (Failure, bool) { return how, p.Labels[appLabel] == app && chosen(p) })
}

// Flaky has all pods of a workload fail wherever they run. The judge expects nothing of its health.
func (w *World) Flaky(app string, how Failure) {
	w.Fails(app, how, func(*core.Pod) bool { return true })
	w.Ails(app)
	w.Want(app, 0)
}

// Runs picks the pods on the nodes of a version.
func (g *Group) Runs(v *account.Version) func(*core.Pod) bool {
	return func(p *core.Pod) bool {
		i := g.world.AWS.Instance(p.Spec.NodeName)
		return i != nil && i.Group == g.Group && i.Image == v.Image
	}
}

// NodesFail has the nodes of a version go NotReady, with their pods, a while after they have joined.
func (g *Group) NodesFail(v *account.Version, after time.Duration) {
	w := g.world
	w.Control(func(clock *alarm.Clock) {
		for _, i := range g.Live() {
			if n := kube.Nodes.Named(w, i.Node); n != nil && i.Image == v.Image && kube.NodeReady(n) && clock.Passed(n.CreationTimestamp.Time, after) {
				w.Note("%s fails", n.Name)
				w.failed[n.Name] = true
				kube.Nodes.EditStatus(w, n, func(n *core.Node) { n.Status.Conditions = readiness(false) })
			}
		}
	})
}

// runFailure plays the next turn of a running pod's failure, and reports whether it has one.
func (w *World) runFailure(p *core.Pod) bool {
	for _, failure := range w.failures {
		how, fails := failure(p)
		switch since := kube.Condition(p, core.PodReady).LastTransitionTime.Time; {
		case !fails:
			continue
		case kube.Ready(p) && w.clock.Passed(since, how.Up):
			w.report(p, core.PodRunning, false)
			w.crash(p, how, true)
		case !kube.Ready(p) && how.Down > 0 && w.clock.Passed(since, how.Down):
			w.report(p, core.PodRunning, true)
			w.crash(p, how, false)
		}
		return true
	}
	return false
}

// crash reports the container as a kubelet would: in back-off, or running again.
func (w *World) crash(p *core.Pod, how Failure, down bool) {
	if how.Probe {
		return
	}
	kube.Pods.EditStatus(w, p, func(p *core.Pod) {
		c := lo.FirstOr(p.Status.ContainerStatuses, core.ContainerStatus{Name: p.Spec.Containers[0].Name})
		if c.Ready = !down; down {
			c.State = core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
			c.LastTerminationState.Terminated = &core.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", FinishedAt: meta.Now()}
		} else {
			c.State, c.RestartCount = core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: meta.Now()}}, c.RestartCount+1
		}
		p.Status.ContainerStatuses = []core.ContainerStatus{c}
	})
}

// CannotPull keeps the chosen pods from starting, for want of their image. It takes the place of Stuck.
func (w *World) CannotPull(chosen func(*core.Pod) bool) {
	w.Stuck = chosen
	w.Control(func(*alarm.Clock) {
		for _, p := range kube.Pods.Where(w, func(p *core.Pod) bool { return p.Spec.NodeName != "" && p.Status.Phase == core.PodPending && chosen(p) }) {
			if len(p.Status.ContainerStatuses) == 0 {
				kube.Pods.EditStatus(w, p, func(p *core.Pod) {
					waiting := core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
					p.Status.ContainerStatuses = []core.ContainerStatus{{Name: p.Spec.Containers[0].Name, State: waiting}}
				})
			}
		}
	})
}
