package consent_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/settings"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// scene is the cordoned node old, beside the empty node new.
type scene struct {
	pt.Builder
	t        *testing.T
	now      time.Time
	settings settings.Settings
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, now: noon}
	s.settings.WaitForPods = labels.Nothing()
	s.Node("old", "a").Spec.Unschedulable = true
	s.Node("new", "a")
	return s
}

func (s *scene) pod(name, node string, options ...pt.Option) *cluster.Pod {
	pod := s.Pod(name, node, options...)
	pod.UID = types.UID(name)
	return pod
}

func (s *scene) deployment(replicas int32) {
	const app = "web"
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: app + "-1"}}
	set.Spec.Replicas, set.Spec.Template.Labels = &replicas, map[string]string{cluster.HashLabel: "1"}
	s.ReplicaSets = append(s.ReplicaSets, set)
	s.Deployments = append(s.Deployments, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: app}})
}

// budget is over an app whose pods are all healthy.
func (s *scene) budget(pods, allowed int32) {
	const app = "web"
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: pods, DesiredHealthy: pods - allowed, DisruptionsAllowed: allowed},
	}
	s.Budgets = append(s.Budgets, budget)
}

func (s *scene) consent() *consent.Rules {
	state := s.State()
	return &consent.Rules{Wishes: consent.WishesOf(state), Now: s.now, Cluster: state, Workloads: health.Of(state), Settings: &s.settings}
}

func unready(p *cluster.Pod) {
	p.Ready, p.CreationTimestamp = false, metav1.NewTime(noon.Add(-time.Minute))
}
func member(p *cluster.Pod) { p.Controller.Kind = "StatefulSet" }
func hashed(p *cluster.Pod) { p.Labels[cluster.HashLabel] = "1" }
func pinned(p *cluster.Pod) { p.Pinned = true }
func bare(p *cluster.Pod)   { p.Controller = cluster.Controller{} }

func annotated(key, value string) pt.Option {
	return func(p *cluster.Pod) { p.Annotations = lo.Assign(p.Annotations, map[string]string{key: value}) }
}

func startingFirst(t *testing.T, names ...string) *scene {
	s := newScene(t)
	s.settings.StartFirst = true
	s.deployment(int32(len(names)))
	for _, name := range names {
		s.pod(name, "old", hashed)
	}
	s.budget(int32(len(names)), 0)
	return s
}
