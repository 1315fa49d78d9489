package controllers

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/fit"
	"zoneroller/test/kube"
)

func childOf(owner kube.Object) []meta.OwnerReference {
	return []meta.OwnerReference{*meta.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())}
}

func newPod(owner kube.Object, template *core.PodTemplateSpec) *core.Pod {
	t := template.DeepCopy()
	t.Namespace, t.GenerateName, t.OwnerReferences = owner.GetNamespace(), owner.GetName()+"-", childOf(owner)
	return &core.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec, Status: core.PodStatus{Phase: core.PodPending}}
}

func active(p *core.Pod) bool { return p.DeletionTimestamp == nil && !kube.Finished(p) }

// syncStatefulSet follows the Parallel policy and the OnDelete strategy. A member returns only once its old pod is gone.
func syncStatefulSet(c kube.Cluster, set *apps.StatefulSet, pods []*core.Pod) {
	var names []string
	for ordinal := range *set.Spec.Replicas {
		name := fmt.Sprint(set.Name, "-", ordinal)
		if names = append(names, name); kube.Pods.Get(c, set.Namespace, name) == nil {
			createMember(c, set, name)
		}
	}
	for _, p := range pods {
		if !slices.Contains(names, p.Name) {
			kube.Pods.Delete(c, p)
		}
	}
	total, ready := int32(len(pods)), int32(lo.CountBy(pods, kube.Ready))
	if set.Status.ObservedGeneration != set.Generation || set.Status.Replicas != total || set.Status.ReadyReplicas != ready {
		kube.StatefulSets.EditStatus(c, set, func(set *apps.StatefulSet) {
			set.Status = apps.StatefulSetStatus{
				ObservedGeneration: set.Generation, UpdateRevision: hashOf(&set.Spec.Template),
				Replicas: total, ReadyReplicas: ready, AvailableReplicas: ready,
			}
		})
	}
}

func createMember(c kube.Cluster, set *apps.StatefulSet, name string) {
	p := newPod(set, &set.Spec.Template)
	p.Name, p.Labels[apps.StatefulSetPodNameLabel] = name, name
	p.Labels[apps.StatefulSetRevisionLabel] = hashOf(&set.Spec.Template)
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name, claim.Status.Phase = set.Namespace, template.Name+"-"+name, core.ClaimPending
		kube.Claims.Create(c, claim)
		p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: template.Name, VolumeSource: core.VolumeSource{
			PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
	}
	kube.Pods.Create(c, p)
}

func syncDaemonSet(c kube.Cluster, set *apps.DaemonSet, pods []*core.Pod) {
	spec := &set.Spec.Template.Spec
	byNode := lo.KeyBy(pods, func(p *core.Pod) string { return p.Spec.NodeName })
	for _, n := range kube.Nodes.List(c) {
		if lo.HasKey(byNode, n.Name) || !fit.Selects(spec, n) || fit.Repels(n, spec) {
			continue
		}
		p := newPod(set, &set.Spec.Template)
		p.Spec.NodeName = n.Name
		kube.Pods.Create(c, p)
	}
}

func syncJob(c kube.Cluster, job *batch.Job, pods []*core.Pod) {
	left := int(*job.Spec.Completions) - lo.CountBy(pods, kube.Finished)
	for range min(left, int(*job.Spec.Parallelism)) - lo.CountBy(pods, active) {
		kube.Pods.Create(c, newPod(job, &job.Spec.Template))
	}
}
