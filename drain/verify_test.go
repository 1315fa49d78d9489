package drain

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/internal/cluster"
)

// The server's cache has yet to see a pod that etcd has on the node.
func TestOnlyATerminationReadsPastTheServersCache(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: corev1.NodeSpec{Unschedulable: true}}
	api := http.NewServeMux()
	api.HandleFunc("/api/v1/nodes/old", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		lo.Must0(json.NewEncoder(w).Encode(node))
	})
	api.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		var pods corev1.PodList
		if r.URL.Query().Get("resourceVersion") != "0" {
			pods.Items = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "late", UID: "late"}}}
		}
		w.Header().Set("Content-Type", "application/json")
		lo.Must0(json.NewEncoder(w).Encode(pods))
	})
	server := httptest.NewServer(api)
	defer server.Close()
	d := Drainer{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}

	if err := d.VerifyPods(t.Context(), "old", nil); err != nil {
		t.Errorf("the check before an eviction did not use the cache: %v", err)
	}
	if err := d.VerifyDrained(t.Context(), cluster.NewNode(node)); !errors.Is(err, ErrStale) {
		t.Errorf("the check before a termination missed the pod: %v", err)
	}
}

// The roller may not read DaemonSets here, as under an older release's role.
func TestWhatMayEndWithANode(t *testing.T) {
	ownedBy := func(apiVersion, kind string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "x", Controller: new(true)}}
	}
	asks := map[string]string{cluster.DaemonSetPod: "true"}
	for name, c := range map[string]struct {
		meta  metav1.ObjectMeta
		phase corev1.PodPhase
		ends  bool
	}{
		"a replica":           {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("apps/v1", "ReplicaSet")}},
		"a bare pod":          {},
		"a finished pod":      {phase: corev1.PodFailed, ends: true},
		"a mirror pod":        {meta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}}, ends: true},
		"a daemon":            {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("apps/v1", "DaemonSet")}, ends: true},
		"OpenKruise's daemon": {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("apps.kruise.io/v1alpha1", "DaemonSet")}, ends: true},
		"a known helper":      {meta: metav1.ObjectMeta{UID: "known", Annotations: asks}, ends: true},
		"a late helper":       {meta: metav1.ObjectMeta{Annotations: asks}},
		"a replica that asks": {meta: metav1.ObjectMeta{UID: "known", Annotations: asks, OwnerReferences: ownedBy("apps/v1", "StatefulSet")}},
	} {
		c.meta.Namespace = "apps"
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/api/v1/pods" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			lo.Must0(json.NewEncoder(w).Encode(corev1.PodList{Items: []corev1.Pod{{ObjectMeta: c.meta, Status: corev1.PodStatus{Phase: c.phase}}}}))
		}))
		d := Drainer{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
		known := &cluster.Pod{}
		known.UID = "known"
		err := d.verifyEmpty(t.Context(), &cluster.Node{Name: "old", Pods: []*cluster.Pod{known}})
		if c.ends && err != nil || !c.ends && !errors.Is(err, ErrStale) {
			t.Errorf("%s: got %v", name, err)
		}
		server.Close()
	}
}
