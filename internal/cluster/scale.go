package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/scale"
)

const (
	scaleTimeout = 2 * time.Second
	// scaleRest is the least time between two reads of one controller, and after a failed read of any.
	scaleRest = 5 * time.Second
	// scaleLife is how long an answer is believed.
	scaleLife = time.Minute
)

// scales holds what the scale subresource said of controllers that no watch follows.
type scales struct {
	client  kubernetes.Interface
	changed func()

	mu       sync.Mutex
	readings map[family]reading
	failed   time.Time
}

type reading struct {
	at    time.Time
	size  Size
	known bool
}

func newScales(client kubernetes.Interface, changed func()) *scales {
	return &scales{client: client, changed: changed, readings: map[family]reading{}}
}

// ReadScale lets the States of the next minute know the size of a controller of a custom kind, if that has a scale
// subresource. Call it on every pass for as long as the size matters: it does nothing for kinds that the cache follows,
// asks the API server at most every few seconds, and gives up after two. It is safe for concurrent use.
func (c *Cache) ReadScale(ctx context.Context, namespace string, controller Controller) {
	f := family{namespace, controller}
	if controller.APIVersion == "" || controller.usesReplicaSets() || controller.is(appsV1, "StatefulSet") || !c.scales.due(f) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, scaleTimeout)
	defer cancel()
	r, err := c.scales.read(ctx, f)
	c.scales.record(f, r, err)
}

func (s *scales) due(f family) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, rest := s.readings[f], scaleRest
	if !last.known {
		// Subresources seldom change.
		rest = scaleLife
	}
	return time.Since(last.at) >= rest && time.Since(s.failed) >= scaleRest
}

// read asks discovery first. Otherwise a kind without the subresource would look like a deleted controller.
func (s *scales) read(ctx context.Context, f family) (reading, error) {
	served, err := s.client.Discovery().ServerResourcesForGroupVersionWithContext(ctx, f.controller.APIVersion)
	if err != nil {
		return reading{}, err
	}
	resource, ok := scalable(served.APIResources, f.controller.Kind)
	if !ok {
		return reading{}, nil
	}
	at := schema.FromAPIVersionAndKind(f.controller.APIVersion, f.controller.Kind).GroupVersion().WithResource(resource.Name)
	found, err := scale.New(s.client.AutoscalingV1().RESTClient(), servedAt(at), dynamic.LegacyAPIPathResolverFunc, nil).
		Scales(lo.Ternary(resource.Namespaced, f.namespace, "")).Get(ctx, at.GroupResource(), f.controller.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return reading{}, err
	}
	return reading{size: Size{Replicas: int(lo.FromPtr(found).Spec.Replicas)}, known: true}, nil
}

// servedAt keeps the scale client to the version that the pod's owner reference names.
type servedAt schema.GroupVersionResource

func (at servedAt) ResourceFor(schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return schema.GroupVersionResource(at), nil
}

func scalable(served []metav1.APIResource, kind string) (metav1.APIResource, bool) {
	for _, resource := range served {
		if resource.Kind == kind && !strings.Contains(resource.Name, "/") {
			return resource, slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/scale" })
		}
	}
	return metav1.APIResource{}, false
}

func (s *scales) record(f family, r reading, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !apierrors.IsNotFound(err) {
		s.failed = time.Now()
		return
	}
	last := s.readings[f]
	r.at = time.Now()
	s.readings[f] = r
	if last.size != r.size || last.known != r.known {
		s.changed()
	}
}

func (s *scales) snapshot() map[family]Size {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.readings, func(_ family, r reading) bool { return time.Since(r.at) >= scaleLife })
	sizes := map[family]Size{}
	for f, r := range s.readings {
		if r.known {
			sizes[f] = r.size
		}
	}
	return sizes
}
