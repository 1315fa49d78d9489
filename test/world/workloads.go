package world

import (
	"fmt"
	"slices"
	"time"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	storage "k8s.io/api/storage/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/test/kube"
)

// install adds what every EKS cluster has.
func (w *World) install() {
	kube.CSIDrivers.Create(w, &storage.CSIDriver{ObjectMeta: meta.ObjectMeta{Name: Driver}})
	w.DaemonSet("agent", CPU("100m"), EmptyDir("state"))
	w.OnEviction(w.judgeConsent)
	w.OnEviction(w.judgeHold)
}

// Pods returns the pods of a workload, by name.
func (w *World) Pods(app string) []*core.Pod {
	return kube.Pods.Where(w, func(p *core.Pod) bool { return p.Labels[appLabel] == app })
}

// MovesOf counts the evictions of a workload's pods.
func (w *World) MovesOf(app string) (n int) {
	for _, m := range w.Moves {
		if m.Pod.Labels[appLabel] == app {
			n++
		}
	}
	return n
}

// Want sets how many Ready pods of a workload Healthy asks for. The builders call it.
func (w *World) Want(app string, ready int) { w.wanted[app] = ready }

// Deployment creates a Deployment.
func (w *World) Deployment(app string, replicas int, options ...Option) {
	w.Want(app, replicas)
	kube.Deployments.Create(w, &apps.Deployment{ObjectMeta: named(app), Spec: apps.DeploymentSpec{
		Replicas: new(int32(replicas)), Selector: selector(app), Template: template(app, options),
	}})
}

// Redeploy changes a Deployment's template, which starts a rollout.
func (w *World) Redeploy(app string, options ...Option) {
	w.Note("someone changes the template of %s", app)
	kube.Deployments.Edit(w, kube.Deployments.Get(w, Namespace, app), func(d *apps.Deployment) {
		for _, option := range options {
			option(&d.Spec.Template)
		}
	})
}

// HoldPod puts a finalizer on a pod, so that it stays Terminating until release is called.
func (w *World) HoldPod(p *core.Pod) (release func()) {
	kube.Pods.Edit(w, p, func(p *core.Pod) { p.Finalizers = []string{Finalizer} })
	return func() {
		w.Note("the finalizer of pod %s is removed", p.Name)
		kube.Pods.Edit(w, p, func(p *core.Pod) { p.Finalizers = nil })
	}
}

// Finalizer is the one that HoldPod sets.
const Finalizer = "example.com/backup"

// StatefulSet has one member for each of zones, with an EBS volume called data-APP-N there.
func (w *World) StatefulSet(app string, zones []string, options ...Option) {
	for n, zone := range zones {
		w.Disk(fmt.Sprintf("data-%s-%d", app, n), zone)
	}
	w.StatefulSetOfClass(app, len(zones), "", options...)
}

// StatefulSetOfClass has its members' volumes provisioned by a storage class.
func (w *World) StatefulSetOfClass(app string, replicas int, class string, options ...Option) {
	w.Want(app, replicas)
	kube.StatefulSets.Create(w, &apps.StatefulSet{ObjectMeta: named(app), Spec: apps.StatefulSetSpec{
		Replicas: new(int32(replicas)), Selector: selector(app), Template: template(app, options), PodManagementPolicy: apps.ParallelPodManagement,
		VolumeClaimTemplates: []core.PersistentVolumeClaim{{ObjectMeta: meta.ObjectMeta{Name: "data"}, Spec: claimSpec(class, "")}},
	}})
}

// StatefulSetWithoutClaim has members with no volume but those of the options.
func (w *World) StatefulSetWithoutClaim(app string, replicas int, options ...Option) {
	w.Want(app, replicas)
	kube.StatefulSets.Create(w, &apps.StatefulSet{ObjectMeta: named(app), Spec: apps.StatefulSetSpec{
		Replicas: new(int32(replicas)), Selector: selector(app), Template: template(app, options), PodManagementPolicy: apps.ParallelPodManagement,
	}})
}

// DaemonSet creates a DaemonSet that tolerates everything.
func (w *World) DaemonSet(app string, options ...Option) {
	kube.DaemonSets.Create(w, &apps.DaemonSet{ObjectMeta: named(app), Spec: apps.DaemonSetSpec{
		Selector: selector(app), Template: template(app, append(slices.Clone(options), Tolerate(""))),
	}})
}

// Job creates a Job whose one pod succeeds after running for d.
func (w *World) Job(app string, d time.Duration, options ...Option) {
	t := template(app, append(slices.Clone(options), Annotation(runsFor, d.String())))
	t.Spec.RestartPolicy = core.RestartPolicyNever
	kube.Jobs.Create(w, &batch.Job{ObjectMeta: named(app), Spec: batch.JobSpec{Completions: new(int32(1)), Parallelism: new(int32(1)), Template: t}})
}

// BarePod creates a pod without a controller. Healthy asks for it until Want says otherwise.
func (w *World) BarePod(app string, options ...Option) {
	w.Want(app, 1)
	kube.Pods.Create(w, newPod(app, app, options))
}

func newPod(app, name string, options []Option) *core.Pod {
	t := template(app, options)
	t.Namespace, t.Name = Namespace, name
	return &core.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec, Status: core.PodStatus{Phase: core.PodPending}}
}

// MaxUnavailable gives a workload a disruption budget, as a number or a percentage.
func (w *World) MaxUnavailable(app, amount string) {
	w.budget(app+"-max", policy.PodDisruptionBudgetSpec{Selector: selector(app), MaxUnavailable: new(intstr.Parse(amount))})
}

// MinAvailable gives a workload a disruption budget. It is the only form that works for Operated.
func (w *World) MinAvailable(app, amount string) {
	w.budget(app+"-min", policy.PodDisruptionBudgetSpec{Selector: selector(app), MinAvailable: new(intstr.Parse(amount))})
}

func (w *World) budget(name string, spec policy.PodDisruptionBudgetSpec) {
	if old := kube.Budgets.Get(w, Namespace, name); old != nil {
		kube.Budgets.Edit(w, old, func(b *policy.PodDisruptionBudget) { b.Spec = spec })
		return
	}
	kube.Budgets.Create(w, &policy.PodDisruptionBudget{ObjectMeta: named(name), Spec: spec})
}

// Shut has a budget refuse every eviction of a workload, until MaxUnavailable replaces it. Nobody can tell that it will
// not open by itself, since it also covers a pod that is not Ready yet. So a drain begins, and stands still.
func (w *World) Shut(app string) {
	other := newPod("gated-"+app, "gated-"+app, []Option{On("no-such-group")})
	other.Spec.SchedulingGates = []core.PodSchedulingGate{{Name: "example.com/hold"}}
	kube.Pods.Create(w, other)
	both := meta.LabelSelectorRequirement{Key: appLabel, Operator: meta.LabelSelectorOpIn, Values: []string{app, other.Name}}
	w.budget(app+"-max", policy.PodDisruptionBudgetSpec{
		Selector: &meta.LabelSelector{MatchExpressions: []meta.LabelSelectorRequirement{both}}, MinAvailable: new(intstr.FromInt(w.wanted[app])),
	})
}
