//go:build e2e

package world

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/test/controlplane"
	"zoneroller/test/kube"
)

// Pool lends real control planes to scenarios, one at a time each. Starting a plane costs far more
// than wiping one.
type Pool struct {
	binary string
	idle   chan *slot
	worlds atomic.Uint32
}

type slot struct {
	dir   string
	plane *controlplane.Plane // nil until first needed
}

// NewPool runs up to size planes until the test ends, and the binary named by ZONEROLLER_BINARY on them.
func NewPool(t *testing.T, size int) *Pool {
	p := &Pool{binary: os.Getenv("ZONEROLLER_BINARY"), idle: make(chan *slot, size)}
	if _, err := os.Stat(p.binary); err != nil {
		t.Fatalf("ZONEROLLER_BINARY must be the absolute path of a built zoneroller: %v", err)
	}
	for range size {
		s := &slot{dir: t.TempDir()}
		t.Cleanup(s.stop)
		p.idle <- s
	}
	return p
}

// Play waits for a plane, and plays a scenario on it.
func (p *Pool) Play(scenario func(*World)) Outcome {
	s := <-p.idle
	defer func() { p.idle <- s }()
	w := newWorld(p.worlds.Add(1))
	w.Limits.Wait, w.Limits.Unschedulable, w.Limits.Silence = 3*time.Minute, 20*time.Second, 90*time.Second
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	remote, err := s.connect(ctx, w, p.binary)
	if err != nil {
		s.stop()
		return Outcome{Faults: []string{"preparing a control plane: " + err.Error()}}
	}
	w.began = time.Now()
	return w.run(remote, scenario)
}

func (s *slot) connect(ctx context.Context, w *World, binary string) (*remote, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	if s.plane == nil {
		if s.plane, err = controlplane.Launch(dir); err != nil {
			return nil, err
		}
	}
	r, err := newRemote(w, s.plane.Config, binary, dir)
	if err != nil {
		return nil, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, r.wipe); err != nil {
		return nil, fmt.Errorf("wiping: %w", err)
	}
	if !r.mirror(ctx) {
		return nil, errors.New("the mirror did not fill")
	}
	return r, nil
}

func (s *slot) stop() {
	if s.plane != nil {
		s.plane.Stop()
		s.plane = nil
	}
}

// wipeOnly spares what the API server keeps for itself.
var wipeOnly = map[*kube.Kind]string{
	kube.ConfigMaps.Kind: "zoneroller/record",
	kube.Services.Kind:   "component!=apiserver",
	kube.Leases.Kind:     "!apiserver.kubernetes.io/identity",
}

// wipe deletes what earlier scenarios left, and reports whether there was nothing.
func (r *remote) wipe(ctx context.Context) (empty bool, err error) {
	// The history has no label, and would hand an earlier scenario's halt to this one.
	err = r.clients[kube.ConfigMaps.Kind].Delete().Namespace(RollerNamespace).Resource("configmaps").Name("zoneroller-history").Do(ctx).Error()
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	empty = true
	for _, k := range kube.Builtin {
		if k == kube.Namespaces.Kind {
			continue
		}
		objects, err := r.list(ctx, k, wipeOnly[k])
		if err != nil {
			return false, err
		}
		if k == kube.Events.Kind {
			// Deletions cause events, so they never run out.
			for _, namespace := range []string{Namespace, RollerNamespace} {
				err = errors.Join(err, r.clients[k].Delete().Namespace(namespace).Resource(k.Resource).Do(ctx).Error())
			}
			return empty, err
		}
		for _, o := range objects {
			empty = false
			if r.Delete(k, o); len(o.GetFinalizers()) > 0 {
				r.Edit(k, o, kube.Main, func(o kube.Object) { o.SetFinalizers(nil) })
			}
		}
	}
	return empty, nil
}
