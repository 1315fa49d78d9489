package cluster

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestOwnerOf(t *testing.T) {
	meta := func(name, apiVersion, kind, owner string, labels map[string]string) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: "apps", Name: name, UID: types.UID("uid-" + name), Labels: labels}
		if owner != "" {
			m.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner, UID: types.UID("uid-" + owner), Controller: new(true)}}
		}
		return m
	}
	hashed, rolled := map[string]string{HashLabel: "a"}, map[string]string{rolloutHashLabel: "a"}
	set := func(m metav1.ObjectMeta) *appsv1.ReplicaSet {
		return &appsv1.ReplicaSet{ObjectMeta: m, Spec: appsv1.ReplicaSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: m.Labels}}}}
	}
	state := NewState(Objects{
		Deployments: []*appsv1.Deployment{{ObjectMeta: meta("web", "", "", "", nil)}},
		ReplicaSets: []*appsv1.ReplicaSet{
			set(meta("shop-a", "argoproj.io/v1alpha1", "Rollout", "shop", rolled)), set(meta("orphan-a", "", "", "", hashed)),
		},
	})
	released := meta("p", "", "", "", nil)
	released.Annotations = map[string]string{ReleasedAnnotation: `{"deployment": "web", "hash": "a"}`}
	for _, c := range []struct {
		pod  metav1.ObjectMeta
		want string
	}{
		{meta("p", appsV1, "ReplicaSet", "web-a", hashed), "apps/v1 Deployment web uid-web"},
		{released, "apps/v1 Deployment web uid-web"},
		{meta("p", appsV1, "Deployment", "manager", nil), "apps/v1 Deployment manager uid-manager"},
		{meta("p", appsV1, "ReplicaSet", "shop-a", rolled), "argoproj.io/v1alpha1 Rollout shop uid-shop"},
		{meta("p", appsV1, "ReplicaSet", "orphan-a", hashed), "apps/v1 ReplicaSet orphan-a uid-orphan-a"},
		{meta("p", appsV1, "ReplicaSet", "plain", nil), "apps/v1 ReplicaSet plain uid-plain"},
		{meta("p", appsV1, "StatefulSet", "db", nil), "apps/v1 StatefulSet db uid-db"},
		{meta("p", "db.example/v1", "Cluster", "main", nil), "db.example/v1 Cluster main uid-main"},
		{meta("p", appsV1, "ReplicaSet", "deleted-a", hashed), "v1 Pod p uid-p"},
		{meta("p", "", "", "", nil), "v1 Pod p uid-p"},
	} {
		owner := state.OwnerOf(NewPod(&corev1.Pod{ObjectMeta: c.pod}))
		if got := fmt.Sprint(owner.APIVersion, " ", owner.Kind, " ", owner.Name, " ", owner.UID); got != c.want || owner.Namespace != "apps" {
			t.Errorf("the owner is %s in %q, want %s", got, owner.Namespace, c.want)
		}
	}
}
