package world

import (
	"fmt"

	apps "k8s.io/api/apps/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// Workers keeps so many pods that the manager's Deployment owns directly, as Flink does.
func (w *World) Workers(app, manager string, count int, options ...Option) {
	w.Want(app, count)
	owner := meta.NewControllerRef(kube.Deployments.Get(w, Namespace, manager), apps.SchemeGroupVersion.WithKind("Deployment"))
	born := 0
	w.Control(func(*alarm.Clock) {
		for range count - len(w.Pods(app)) {
			born++
			p := newPod(app, fmt.Sprint(app, "-", born), options)
			p.OwnerReferences = []meta.OwnerReference{*owner}
			kube.Pods.Create(w, p)
		}
	})
}
