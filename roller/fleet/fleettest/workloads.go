package fleettest

import (
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement/placementtest"
)

// Deployment says how many pods an app wants, and returns its ReplicaSet. Without one it counts as scaled to zero.
func (b *Builder) Deployment(app string, replicas int32) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: named(app + "-1")}
	set.Spec.Replicas, set.Spec.Template.Labels = &replicas, map[string]string{cluster.HashLabel: "1"}
	b.ReplicaSets, b.Deployments = append(b.ReplicaSets, set), append(b.Deployments, &appsv1.Deployment{ObjectMeta: named(app)})
	return set
}

// Budget covers an app that has so many pods, all healthy, and allows so many evictions.
func (b *Builder) Budget(app string, pods, allowed int32) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: named(app),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: pods, CurrentHealthy: pods, DesiredHealthy: pods - allowed, DisruptionsAllowed: allowed},
	}
	b.Budgets = append(b.Budgets, budget)
	return budget
}

// OwnedBy gives a pod a controller of another kind, such as StatefulSet or DaemonSet. The empty kind leaves it none.
func OwnedBy(kind string) placementtest.Option {
	return func(pod *cluster.Pod) { pod.Controller.Kind, pod.RunsOnce = kind, kind == "Job" }
}

// Annotated adds an annotation to a pod.
func Annotated(key, value string) placementtest.Option {
	return func(pod *cluster.Pod) { pod.Annotations = lo.Assign(pod.Annotations, map[string]string{key: value}) }
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: placementtest.Namespace, Name: name}
}
