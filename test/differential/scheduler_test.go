//go:build e2e

package differential_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/storage/volume"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
	"zoneroller/test/controlplane"
)

type client struct {
	kubernetes.Interface
	t      *testing.T
	pods   listers.PodLister
	claims listers.PersistentVolumeClaimLister
}

func connect(t *testing.T) *client {
	config := rest.CopyConfig(controlplane.Start(t, controlplane.SchedulerOnly).Config)
	config.ContentType = runtime.ContentTypeProtobuf
	c := &client{Interface: kubernetes.NewForConfigOrDie(config), t: t}
	factory := informers.NewSharedInformerFactory(c, 0)
	core := factory.Core().V1()
	c.pods, c.claims = core.Pods().Lister(), core.PersistentVolumeClaims().Lister()
	factory.Start(t.Context().Done())
	return c
}

type creator[T any] interface {
	Create(context.Context, *T, metav1.CreateOptions) (*T, error)
}

// create replaces each object with what the API server made of it.
func create[T any, C creator[T]](c *client, objects []*T, api func(*T) C) []*T {
	each(c, objects, func(object *T) error {
		created, err := api(object).Create(c.t.Context(), object, metav1.CreateOptions{})
		if err == nil {
			*object = *created
		}
		return err
	})
	return objects
}

func each[T any](c *client, items []T, call func(T) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return call(item) })
	}
	if err := group.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

func createGlobal[T any](c *client, objects []*T, api creator[T]) []*T {
	return create(c, objects, func(*T) creator[T] { return api })
}

func (c *client) createPods(pods []*corev1.Pod) []*corev1.Pod {
	return create(c, pods, func(p *corev1.Pod) creator[corev1.Pod] { return c.CoreV1().Pods(p.Namespace) })
}

func gather[T any](trials []*trial, of func(*trial) []T) []T {
	return lo.FlatMap(trials, func(t *trial, _ int) []T { return of(t) })
}

func (c *client) claimsAPI(claim *corev1.PersistentVolumeClaim) creator[corev1.PersistentVolumeClaim] {
	return c.CoreV1().PersistentVolumeClaims(claim.Namespace)
}

// build creates everything, with the subjects gated. The pods come last, which gives the scheduler time to see the rest.
func (c *client) build(trials []*trial) (o cluster.Objects) {
	createGlobal(c, []*nodev1.RuntimeClass{sandbox}, c.NodeV1().RuntimeClasses())
	o.Namespaces = createGlobal(c, lo.Map(namespaces, func(name string, _ int) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}), c.CoreV1().Namespaces())
	o.Classes = createGlobal(c, classes(), c.StorageV1().StorageClasses())
	o.Nodes = createGlobal(c, gather(trials, func(t *trial) []*corev1.Node { return t.nodes }), c.CoreV1().Nodes())
	o.CSINodes = createGlobal(c, gather(trials, func(t *trial) []*storagev1.CSINode { return t.csiNodes }), c.StorageV1().CSINodes())
	o.Volumes = createGlobal(c, gather(trials, func(t *trial) []*corev1.PersistentVolume { return t.volumes }), c.CoreV1().PersistentVolumes())
	o.Claims = create(c, gather(trials, func(t *trial) []*corev1.PersistentVolumeClaim { return t.claims }), c.claimsAPI)
	subjects := c.createPods(gather(trials, func(t *trial) []*corev1.Pod { return t.subjects }))
	create(c, lo.FlatMap(subjects, ephemeralClaims), c.claimsAPI)
	for _, pod := range append(c.createPods(gather(trials, func(t *trial) []*corev1.Pod { return t.bound })), subjects...) {
		o.Pods = append(o.Pods, cluster.NewPod(pod))
	}
	return o
}

// verdict is the scheduler's: a node, or why there is none.
type verdict struct {
	node    types.NodeName
	message string
}

// schedule ungates the pods, and waits for a verdict on each. A refused pod is deleted, or it might land later.
func (c *client) schedule(moves []placement.Route) map[*cluster.Pod]verdict {
	each(c, moves, c.ungate)
	verdicts, open := map[*cluster.Pod]verdict{}, moves
	err := wait.PollUntilContextTimeout(c.t.Context(), 250*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		open = lo.Filter(open, func(move placement.Route, _ int) bool {
			verdicts[move.Pod] = c.verdict(move.Pod)
			return verdicts[move.Pod] == verdict{}
		})
		return len(open) == 0, nil
	})
	if err != nil {
		pod, _ := c.pods.Pods(open[0].Pod.Namespace).Get(open[0].Pod.Name)
		c.t.Fatalf("no verdict on %d pods, such as %s: %+v", len(open), open[0].Pod.Name, lo.FromPtr(pod).Status.Conditions)
	}
	each(c, lo.Filter(lo.Keys(verdicts), func(pod *cluster.Pod, _ int) bool { return verdicts[pod].node == "" }), func(pod *cluster.Pod) error {
		return c.CoreV1().Pods(pod.Namespace).Delete(c.t.Context(), pod.Name, metav1.DeleteOptions{})
	})
	return verdicts
}

// ungate nominates the move's destination, if it has one. The scheduler takes that node if it passes every filter.
func (c *client) ungate(move placement.Route) error {
	patch := func(text string, subresources ...string) error {
		_, err := c.CoreV1().Pods(move.Pod.Namespace).
			Patch(c.t.Context(), move.Pod.Name, types.MergePatchType, []byte(text), metav1.PatchOptions{}, subresources...)
		return err
	}
	if move.To != "" {
		if err := patch(fmt.Sprintf(`{"status":{"nominatedNodeName":%q}}`, move.To), "status"); err != nil {
			return err
		}
	}
	return patch(`{"spec":{"schedulingGates":null}}`)
}

// verdict is zero while there is none. Nothing provisions volumes here, so the choice of a node for a claim counts as one.
func (c *client) verdict(subject *cluster.Pod) verdict {
	pod, err := c.pods.Pods(subject.Namespace).Get(subject.Name)
	if err != nil {
		return verdict{}
	}
	node := pod.Spec.NodeName
	for _, mounted := range cluster.NewPod(pod).Claims {
		if claim, err := c.claims.PersistentVolumeClaims(pod.Namespace).Get(mounted.Name); err == nil && node == "" {
			node = claim.Annotations[volume.AnnSelectedNode]
		}
	}
	for _, condition := range pod.Status.Conditions {
		early := strings.Contains(condition.Message, "ephemeral volume controller") || strings.Contains(condition.Message, `" not found`)
		if node == "" && condition.Reason == corev1.PodReasonUnschedulable && !early {
			return verdict{message: condition.Message}
		}
	}
	return verdict{node: types.NodeName(node)}
}
