// Package apiserver is a Kubernetes API server that lives in the test process. Clients reach it as
// an http.RoundTripper, so it needs no socket and runs on virtual time.
package apiserver

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"zoneroller/test/kube"
)

// Version is the server's Kubernetes version.
const Version = "v1.34.1"

// Server implements kube.Cluster for the world, and http.RoundTripper for clients.
type Server struct {
	store   kube.Store
	changed func(*kube.Kind)

	mu       sync.Mutex // orders writes
	kinds    []*kube.Kind
	revision int
	feeds    map[*kube.Kind]*feed
	listings map[string]listing // by continue token
}

// New returns a server of the built-in kinds. It calls changed, which must not block, on each write.
func New(changed func(*kube.Kind)) *Server {
	s := &Server{changed: changed, revision: 1, feeds: map[*kube.Kind]*feed{}, listings: map[string]listing{}}
	s.Serve(kube.Builtin...)
	return s
}

// Serve adds kinds, as installing their CustomResourceDefinitions would.
func (s *Server) Serve(kinds ...*kube.Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds = slices.Concat(s.kinds, kinds)
	for _, k := range kinds {
		s.feeds[k] = &feed{}
	}
}

// Cache returns the database itself, which is never stale.
func (s *Server) Cache() *kube.Store { return &s.store }

// Create implements kube.Cluster.
func (s *Server) Create(k *kube.Kind, o kube.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.create(k, o) // it exists, or admission refuses it
}

// Edit implements kube.Cluster.
func (s *Server) Edit(k *kube.Kind, o kube.Object, _ kube.Part, edit func(kube.Object)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if live := s.same(k, o); live != nil {
		s.edit(k, live, edit)
	}
}

// Delete implements kube.Cluster.
func (s *Server) Delete(k *kube.Kind, o kube.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if live := s.same(k, o); live != nil {
		s.delete(k, live)
	}
}

func (s *Server) same(k *kube.Kind, o kube.Object) kube.Object {
	if live := s.store.Get(k, o.GetNamespace(), o.GetName()); live != nil && live.GetUID() == o.GetUID() {
		return live
	}
	return nil
}

func (s *Server) create(k *kube.Kind, o kube.Object) (kube.Object, error) {
	if o.GetName() == "" {
		o.SetName(fmt.Sprintf("%s%05d", o.GetGenerateName(), s.revision))
	}
	if s.store.Get(k, o.GetNamespace(), o.GetName()) != nil {
		return nil, apierrors.NewAlreadyExists(k.GroupResource(), o.GetName())
	}
	if pod, ok := o.(*core.Pod); ok {
		if err := Admit(s, pod); err != nil {
			return nil, err
		}
	}
	o.SetUID(types.UID("uid-" + strconv.Itoa(s.revision)))
	o.SetCreationTimestamp(meta.Now())
	o.SetGeneration(1)
	s.commit(k, watch.Added, nil, o)
	return o, nil
}

func (s *Server) edit(k *kube.Kind, live kube.Object, edit func(kube.Object)) {
	next := live.DeepCopyObject().(kube.Object)
	edit(next)
	s.replace(k, live, next)
}

func (s *Server) replace(k *kube.Kind, live, next kube.Object) {
	if next.GetDeletionTimestamp() != nil && len(live.GetFinalizers()) > 0 && len(next.GetFinalizers()) == 0 {
		s.commit(k, watch.Deleted, live, next)
		return
	}
	if (k.Group == apps.GroupName || k.Kind == "NodePool") && !reflect.DeepEqual(spec(live), spec(next)) {
		next.SetGeneration(live.GetGeneration() + 1)
	}
	s.commit(k, watch.Modified, live, next)
}

func spec(o kube.Object) any {
	if custom, is := o.(*unstructured.Unstructured); is {
		return custom.Object["spec"]
	}
	return reflect.ValueOf(o).Elem().FieldByName("Spec").Interface()
}

func (s *Server) delete(k *kube.Kind, live kube.Object) {
	switch {
	case len(live.GetFinalizers()) == 0:
		s.commit(k, watch.Deleted, live, live.DeepCopyObject().(kube.Object))
	case live.GetDeletionTimestamp() == nil:
		s.edit(k, live, func(o kube.Object) { o.SetDeletionTimestamp(new(meta.Now())) })
	}
}

func (s *Server) commit(k *kube.Kind, how watch.EventType, old, o kube.Object) {
	s.revision++
	o.SetResourceVersion(strconv.Itoa(s.revision))
	o.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	if how == watch.Deleted {
		s.store.Remove(k, o)
	} else {
		s.store.Put(k, o)
	}
	s.feeds[k].add(change{how, s.revision, old, o})
	s.changed(k)
}

// precondition refuses a write that was meant for another incarnation or version of an object.
func precondition(k *kube.Kind, live kube.Object, uid types.UID, version string) error {
	switch {
	case uid != "" && uid != live.GetUID():
		return apierrors.NewConflict(k.GroupResource(), live.GetName(),
			fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s)", uid, live.GetUID()))
	case version != "" && version != live.GetResourceVersion():
		return apierrors.NewConflict(k.GroupResource(), live.GetName(),
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	return nil
}
