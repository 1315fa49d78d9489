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
