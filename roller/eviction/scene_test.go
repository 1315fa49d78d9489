package eviction_test

import (
	"slices"
	"strings"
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
	"zoneroller/roller/eviction"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
	pt "zoneroller/roller/placement/placementtest"
)

const interval = 30 * time.Second

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// scene is the drain of the node old, which was cordoned at noon, beside the empty node new.
type scene struct {
	pt.Builder
	t          *testing.T
	now        time.Time
	settings   settings.Settings
	drain      eviction.Drain
	stayedShut [][]string
	// awayFrom are the nodes that every pod has to avoid. They count as tainted as soon as that is asked for.
	awayFrom []types.NodeName
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, now: noon, drain: eviction.Drain{Node: "old", State: eviction.State{Cordoned: noon}}}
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

func (s *scene) deployment(app string, replicas int32) {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: app + "-1"}}
	set.Spec.Replicas, set.Spec.Template.Labels = &replicas, map[string]string{cluster.HashLabel: "1"}
	s.ReplicaSets = append(s.ReplicaSets, set)
	s.Deployments = append(s.Deployments, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: app}})
}

// budget is over an app whose pods are all healthy.
func (s *scene) budget(app string, pods, allowed int32) {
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

// pass prepares the pacer as a plan does.
func (s *scene) pass() (*eviction.Pacer, eviction.Drain) {
	c := s.consent()
	c.Workloads.Follow(s.drain.Trips, s.now, time.Minute)
	d := eviction.Drain{State: s.drain.State, Node: "old", Consent: c, StartsFirst: c.StartsFirst, StayedShut: s.stayedShut}
	for _, pod := range c.Cluster.Node("old").Pods {
		if !pod.Terminating() {
			d.Routes = append(d.Routes, placement.Route{Pod: pod, To: "new", AwayFrom: s.awayFrom})
		}
	}
	return eviction.NewPacer(eviction.Facts{
		Now: s.now, Interval: interval, ReadyTimeout: time.Hour, DrainTimeout: time.Hour, Cluster: c.Cluster, Workloads: c.Workloads,
		Drains: []eviction.Drain{s.drain}, Model: func() *placement.Model { return placement.New(c.Cluster) },
		MayTaint: func(*cluster.Node) bool { return s.drain.Steer == nil },
	}), d
}

// sends lets time pass, and expects a pass to evict these pods. A plus sign marks one that is released instead.
func (s *scene) sends(after time.Duration, want string) eviction.Batch {
	s.t.Helper()
	s.now = s.now.Add(after)
	pacer, d := s.pass()
	next, batch := pacer.Evict(d)
	s.drain.State = next
	names := lo.Map(batch.Evictions, func(e eviction.Eviction, _ int) string { return lo.Ternary(e.Release, "+", "") + e.Pod.Name })
	slices.Sort(names)
	if got := strings.Join(names, " "); got != want {
		s.t.Fatalf("after %s it sends %q, not %q, and waits because %s", s.now.Sub(noon), got, want, batch.Wait)
	}
	return batch
}

func (s *scene) answer(pod string, answer eviction.Answer) {
	s.drain.State = s.drain.Answered(map[types.UID]eviction.Answer{types.UID(pod): answer})
}

var (
	byBudget  = eviction.Answer{Refusal: "no", ByBudget: true}
	byWebhook = eviction.Answer{Refusal: "no"}
)

func unready(p *cluster.Pod) {
	p.Ready, p.CreationTimestamp = false, metav1.NewTime(noon.Add(-time.Minute))
}
func member(p *cluster.Pod) { p.Controller.Kind = "StatefulSet" }
func hashed(p *cluster.Pod) { p.Labels[cluster.HashLabel] = "1" }
