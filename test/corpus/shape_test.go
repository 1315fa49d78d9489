package corpus

import (
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// shape is one kind of pod of an add-on, reduced to what bears on a roll.
type shape struct {
	name    string
	owner   owner
	options []world.Option
	// holdsData puts it on a node of its own, which is expected to stay.
	holdsData bool
}

type addOn struct {
	name   string
	shapes []shape
}

func pod(name string, o owner, options ...world.Option) shape {
	return shape{name, o, append(options, world.Rebuilds), false}
}

func podWithData(name string, o owner, options ...world.Option) shape {
	return shape{name, o, options, true}
}

// owner is how a shape's pods come to be.
type owner struct {
	text    string
	install func(w *world.World, name string, options []world.Option)
}

var zones = []string{world.A, world.B, world.C}

func deployment(replicas int) owner {
	return owner{"Deployment of " + strconv.Itoa(replicas), func(w *world.World, name string, options []world.Option) {
		w.Deployment(name, replicas, options...)
	}}
}

var deploymentWithDisk = owner{"Deployment of 1, with a disk", func(w *world.World, name string, options []world.Option) {
	w.Disk(name, world.B)
	w.Deployment(name, 1, append(options, world.Claim(name))...)
}}

var daemonSet = owner{"DaemonSet", func(w *world.World, name string, options []world.Option) { w.DaemonSet(name, options...) }}

func statefulSet(members int) owner {
	return owner{"StatefulSet of " + strconv.Itoa(members) + ", with disks", func(w *world.World, name string, options []world.Option) {
		w.StatefulSet(name, zones[:members], options...)
	}}
}

var statefulSetWithoutDisk = owner{"StatefulSet of 1", func(w *world.World, name string, options []world.Option) {
	w.StatefulSetWithoutClaim(name, 1, options...)
}}

var operated = owner{"Its operator's 3, with disks", func(w *world.World, name string, options []world.Option) {
	w.Operated(name, zones, options...)
}}

var workflowStep = owner{"A Workflow's step", func(w *world.World, name string, options []world.Option) {
	w.BarePod(name, append(options, world.OwnedBy("Workflow", name), world.RunsFor(time.Minute))...)
	w.Want(name, 0)
}}

var longBuild = owner{"A Job of 90 minutes", func(w *world.World, name string, options []world.Option) {
	w.Job(name, 90*time.Minute, options...)
}}

func workersOf(manager string) owner {
	return owner{"3 that the manager's Deployment owns", func(w *world.World, name string, options []world.Option) {
		w.Workers(name, manager, 3, options...)
	}}
}

func storageAgent(user string) owner {
	return owner{"One a node, each under a shut budget", func(w *world.World, name string, options []world.Option) {
		w.StorageAgent(name, user, options...)
	}}
}

func mountHelper(user string) owner {
	return owner{"None; pinned beside each user", func(w *world.World, name string, options []world.Option) {
		w.MountHelper(name, user, options...)
	}}
}

func companion(user string) owner {
	return owner{"A pinned Deployment a node", func(w *world.World, name string, options []world.Option) {
		w.Companion(name, user, options...)
	}}
}

func (o owner) and(text string, also func(w *world.World, name string)) owner {
	return owner{o.text + ", " + text, func(w *world.World, name string, options []world.Option) {
		o.install(w, name, options)
		also(w, name)
	}}
}

func (o owner) oneUnavailable() owner {
	return o.and("`maxUnavailable: 1`", func(w *world.World, name string) { w.MaxUnavailable(name, "1") })
}

func (o owner) minAvailable(amount string) owner {
	return o.and("`minAvailable: "+amount+"`", func(w *world.World, name string) { w.MinAvailable(name, amount) })
}

// switchover keeps a shut budget over the primary, and promotes another member when the primary's node is cordoned.
func switchover(w *world.World, name string) {
	const role = "cnpg.io/instanceRole"
	kube.Budgets.Create(w, &policy.PodDisruptionBudget{
		ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: name + "-primary"},
		Spec: policy.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &meta.LabelSelector{MatchLabels: map[string]string{role: "primary"}},
		},
	})
	w.Control(func(*alarm.Clock) {
		fit := func(p *core.Pod) bool {
			return kube.Ready(p) && !kube.Nodes.Named(w, p.Spec.NodeName).Spec.Unschedulable
		}
		primary, _ := lo.Find(w.Pods(name), func(p *core.Pod) bool { return p.Labels[role] == "primary" })
		next, found := lo.Find(w.Pods(name), fit)
		if !found || primary != nil && fit(primary) {
			return
		}
		if primary != nil {
			kube.Pods.Edit(w, primary, func(p *core.Pod) { p.Labels[role] = "replica" })
		}
		kube.Pods.Edit(w, next, func(p *core.Pod) { p.Labels[role] = "primary" })
	})
}

var (
	dir, memory, label, annotation = world.EmptyDirAt, world.MemoryDir, world.Label, world.Annotation
	critical                       = world.Tolerate("CriticalAddonsOnly")
)

func named(name string) world.Option { return label("app.kubernetes.io/name", name) }

func hostPath(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		t.Spec.Volumes = append(t.Spec.Volumes, core.Volume{Name: name, VolumeSource: core.VolumeSource{
			HostPath: &core.HostPathVolumeSource{Path: path},
		}})
		alsoAt(name, path)(t)
	}
}

// alsoAt mounts a volume once more in the main container.
func alsoAt(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		main := &t.Spec.Containers[0]
		main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{Name: name, MountPath: path})
	}
}

func mounting(name, path string) core.Container {
	return core.Container{Image: "app", VolumeMounts: []core.VolumeMount{{Name: name, MountPath: path}}}
}

// sidecar adds a container that mounts a volume of the pod.
func sidecar(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		c := mounting(name, path)
		c.Name = "sidecar-" + strconv.Itoa(len(t.Spec.Containers))
		t.Spec.Containers = append(t.Spec.Containers, c)
	}
}

// filled adds an init container that writes to an emptyDir, and the emptyDir unless the pod has it.
func filled(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		c := mounting(name, path)
		c.Name = "init-" + strconv.Itoa(len(t.Spec.InitContainers))
		t.Spec.InitContainers = append(t.Spec.InitContainers, c)
		if !slices.ContainsFunc(t.Spec.Volumes, func(v core.Volume) bool { return v.Name == name }) {
			t.Spec.Volumes = append(t.Spec.Volumes, core.Volume{Name: name, VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}})
		}
	}
}

// nativeSidecar is filled by an init container that keeps running.
func nativeSidecar(name, path string) world.Option {
	return func(t *core.PodTemplateSpec) {
		filled(name, path)(t)
		t.Spec.InitContainers[len(t.Spec.InitContainers)-1].RestartPolicy = new(core.ContainerRestartPolicyAlways)
	}
}

func restart(policy core.RestartPolicy) world.Option {
	return func(t *core.PodTemplateSpec) { t.Spec.RestartPolicy = policy }
}

func probed(t *core.PodTemplateSpec) {
	t.Spec.Containers[0].LivenessProbe = &core.Probe{ProbeHandler: core.ProbeHandler{Exec: &core.ExecAction{Command: []string{"true"}}}}
}
