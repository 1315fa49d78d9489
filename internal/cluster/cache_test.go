package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/test/apiserver"
	"zoneroller/test/kube"
)

// server is the embedded API server, with answers of the test's own for some paths.
type server struct {
	*apiserver.Server
	answers sync.Map
}

type answer func(*http.Request) (*http.Response, error)

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if a, ok := s.answers.Load(r.URL.Path); ok {
		return a.(answer)(r)
	}
	return s.Server.RoundTrip(r)
}

func (s *server) answer(path string, a answer) { s.answers.Store(path, a) }

func says(body string) answer {
	return func(*http.Request) (*http.Response, error) {
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func newServer() *server { return &server{Server: apiserver.New(func(*kube.Kind) {})} }

func (s *server) watch(t *testing.T) *Cache {
	c, err := Watch(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://kubernetes.invalid", Transport: s, QPS: -1}), func() {})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (s *server) replicaSet(hash string, replicas int32) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "web-" + hash, Finalizers: []string{"test"}}}
	set.Spec.Replicas, set.Spec.Template.Labels = &replicas, map[string]string{"pod-template-hash": hash}
	kube.ReplicaSets.Create(s, set)
	return set
}

var web = Controller{"apps/v1", "Deployment", "web"}

func expectSize(t *testing.T, state *State, c Controller, want string) {
	t.Helper()
	size, known := state.SizeOf("apps", c)
	if got := fmt.Sprintf("{%d %s} %t", size.Replicas, size.Failure, known); got != want {
		t.Errorf("%s has the size %s, want %s", c.Name, got, want)
	}
}

func TestSizeFollowsReplicaSets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		old, next := s.replicaSet("a", 2), s.replicaSet("b", 1)
		s.replicaSet("c", 0)
		c := s.watch(t)
		before := c.State()
		kube.ReplicaSets.EditStatus(s, next, func(set *appsv1.ReplicaSet) {
			set.Status.Conditions = []appsv1.ReplicaSetCondition{
				{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: strings.Repeat("é", 9000)},
			}
		})
		kube.ReplicaSets.Delete(s, old)
		synctest.Wait()
		expectSize(t, before, web, "{3 } true")
		expectSize(t, c.State(), web, "{1 "+strings.Repeat("é", maxFailure)+"...} true")
		expectSize(t, c.State(), Controller{"apps/v1", "Deployment", "gone"}, "{0 } true")
		expectSize(t, c.State(), Controller{"apps/v1", "StatefulSet", "gone"}, "{0 } true")
		expectSize(t, c.State(), Controller{"apps.kruise.io/v1beta1", "StatefulSet", "db"}, "{0 } false")
	})
}

func TestStateIsStaleWhileAKindHasNoWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path = "/api/v1/nodes"
		s := newServer()
		connection, cut := context.WithCancel(t.Context())
		s.answer(path, func(r *http.Request) (*http.Response, error) {
			if connection.Err() != nil {
				return nil, syscall.ECONNREFUSED
			}
			return s.Server.RoundTrip(r.WithContext(connection))
		})
		c := s.watch(t)
		expect := func(when string, stale bool, nodes int) {
			time.Sleep(2 * time.Minute)
			if state := c.State(); state.Stale != stale || len(state.Nodes) != nodes {
				t.Errorf("%s, it is stale: %t, and has %d nodes", when, state.Stale, len(state.Nodes))
			}
		}
		expect("at first", false, 0)
		cut()
		synctest.Wait()
		kube.Nodes.Create(s, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "unseen"}})
		expect("without the watch", true, 0)
		s.answers.Delete(path)
		expect("once it is back", false, 1)
	})
}

func TestReadScale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const scale = "/apis/db.example/v1/namespaces/apps/clusters/main/scale"
		s := newServer()
		s.answer("/apis/db.example/v1", says(`{"kind": "APIResourceList", "apiVersion": "v1", "resources": [
			{"name": "clusters/scale", "kind": "Scale"}, {"name": "clusters", "kind": "Cluster", "namespaced": true},
			{"name": "agents", "kind": "Agent", "namespaced": true}]}`))
		c, db := s.watch(t), Controller{"db.example/v1", "Cluster", "main"}
		read := func(controller Controller) *State {
			c.ReadScale(t.Context(), "apps", controller)
			return c.State()
		}
		for want, controller := range map[string]Controller{
			"{0 } false": {"db.example/v1", "Agent", "unscalable"}, "{0 } true": {"db.example/v1", "Cluster", "deleted"},
		} {
			expectSize(t, read(controller), controller, want)
		}
		s.answer(scale, says(`{"kind": "Scale", "apiVersion": "autoscaling/v1", "spec": {"replicas": 3}}`))
		expectSize(t, read(db), db, "{3 } true")

		s.answer(scale, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		time.Sleep(scaleRest)
		began := time.Now()
		read(db)
		expectSize(t, read(db), db, "{3 } true")
		if waited := time.Since(began); waited != scaleTimeout {
			t.Errorf("two reads from a silent server took %s", waited)
		}
		time.Sleep(scaleLife)
		expectSize(t, c.State(), db, "{0 } false")
	})
}

func TestSnapshotsFollowTheClusterAndThenStandStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		named := func(namespace, name string) metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: namespace, Name: name}
		}
		node := func(name string) *corev1.Node {
			n := &corev1.Node{ObjectMeta: named("", name), Spec: corev1.NodeSpec{ProviderID: "aws:///z/i-" + name}}
			kube.Nodes.Create(s, n)
			return n
		}
		b, late := node("b"), node("c")
		kube.Namespaces.Create(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "apps", Annotations: map[string]string{HoldUntil: "2030-01-01", "other": "x"}}})
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: named("apps", "all"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
		kube.Budgets.Create(s, budget)
		c := s.watch(t)
		before := c.State()

		node("a")
		kube.Nodes.Delete(s, b)
		kube.Budgets.Delete(s, budget)
		kube.Namespaces.Edit(s, kube.Namespaces.Named(s, "apps"), func(n *corev1.Namespace) { n.Annotations = nil })
		kube.Attachments.Create(s, &storagev1.VolumeAttachment{ObjectMeta: named("", "disk"), Spec: storagev1.VolumeAttachmentSpec{NodeName: "c"}})
		synctest.Wait()
		late = late.DeepCopy()
		late.ResourceVersion, late.Spec.Unschedulable = "1000", true
		c.Wrote(late)

		pod := NewPod(&corev1.Pod{ObjectMeta: named("apps", "web")})
		for want, state := range map[string]*State{
			"b true false 0 1 map[zoneroller/hold-until:2030-01-01]": before, "a false true 1 0 map[]": c.State(),
		} {
			n := state.NodeOf("i-c")
			got := fmt.Sprintln(state.Nodes[0].Name, state.Node("b") != nil, n.Cordoned(), len(n.Attachments), len(state.BudgetsOf(pod)), state.Namespaces["apps"].Annotations)
			if got != want+"\n" {
				t.Errorf("got %swant %s", got, want)
			}
		}
	})
}

func TestListsInPagesWhereTheServerCannotStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, pages := newServer(), 0
		add := func(i int) {
			kube.Pods.Create(s, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: fmt.Sprint("web-", i)}})
		}
		for i := range 2*pageSize + 1 {
			add(i)
		}
		s.answer("/api/v1/pods", func(r *http.Request) (*http.Response, error) {
			switch query := r.URL.Query(); {
			case query.Has("sendInitialEvents"):
				return apiserver.Refuse(r, apierrors.NewBadRequest("sendInitialEvents is forbidden")), nil
			case !query.Has("watch"):
				pages++
				add(-pages) // only the watch can bring those that come after the first page
			}
			return s.Server.RoundTrip(r)
		})
		c := s.watch(t)
		synctest.Wait()
		if got := len(c.State().Pending); pages != 3 || got != 2*pageSize+4 {
			t.Errorf("%d pods in %d pages", got, pages)
		}
	})
}
