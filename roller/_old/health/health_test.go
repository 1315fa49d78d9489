package health_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
	pt "zoneroller/roller/placement/placementtest"
)

var (
	noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	web  = journal.Workload{Namespace: pt.Namespace, Kind: "Deployment", Name: "web"}
)

const (
	quiet   = time.Minute
	unknown = -1
)

var states = map[string]pt.Option{
	"ready":    func(*cluster.Pod) {},
	"starting": func(p *cluster.Pod) { p.Ready = false },
	"pending":  func(p *cluster.Pod) { p.Ready, p.Node = false, "" },
	"stopping": pt.Terminating,
	"released": func(p *cluster.Pod) { p.Release = &cluster.Release{} },
}

// deployment has the pods of web, written like "a:ready b:pending", and a ReplicaSet unless its size is unknown.
func deployment(wants int32, pods string, options ...pt.Option) *pt.Builder {
	var b pt.Builder
	b.Node("node", "a")
	for pod := range strings.FieldsSeq(pods) {
		name, state, _ := strings.Cut(pod, ":")
		b.Pod("web-"+name, "node", append(options, states[state])...).UID = types.UID(name)
	}
	if wants != unknown {
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "web-1"}}
		set.Spec.Replicas, set.Spec.Template.Labels = &wants, map[string]string{cluster.HashLabel: "1"}
		b.ReplicaSets = append(b.ReplicaSets, set)
	}
	return &b
}

// moveOf begins the move of the first pod.
func moveOf(b *pt.Builder) *journal.Move {
	pod := b.Pods[0]
	move := &journal.Move{Pod: pod.Name, UID: pod.UID, From: pod.Node, Workload: web, Owner: journal.Owner(pod.Controller)}
	health.Of(b.State()).Expect(move, pod)
	return move
}

func follow(move *journal.Move, b *pt.Builder, now time.Time) string {
	ws := health.Of(b.State())
	ws.Follow([]*journal.Move{move}, now, quiet)
	switch _, unplaced := ws.Successor(move); {
	case !move.HasLeft():
		return "there"
	case unplaced:
		return "unplaced"
	case move.Missing():
		return "missing"
	}
	return "back"
}

func TestFollow(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		wants         int32
		release       bool
		want          string
	}{
		"not evicted yet":                {"a:ready b:ready", "a:ready b:ready", 2, false, "there"},
		"no successor yet":               {"a:ready b:ready", "a:stopping b:ready", 2, false, "unplaced"},
		"successor without a node":       {"a:ready b:ready", "b:ready c:pending", 2, false, "unplaced"},
		"successor starting":             {"a:ready b:ready", "b:ready c:starting", 2, false, "missing"},
		"successor Ready":                {"a:ready b:ready", "a:stopping b:ready c:ready", 2, false, "back"},
		"scaled down":                    {"a:ready b:ready", "b:ready", 1, false, "back"},
		"scaled up":                      {"a:ready", "b:ready c:pending", 2, false, "back"},
		"a sibling was sick before":      {"a:ready b:starting", "b:starting c:ready", 2, false, "back"},
		"the pod itself was sick":        {"a:starting b:ready", "b:ready c:starting", 2, false, "back"},
		"a released pod does not count":  {"a:ready", "a:released b:starting", 1, true, "missing"},
		"its successor does":             {"a:ready", "a:released b:ready", 1, true, "back"},
		"an eviction is not its release": {"a:released b:ready", "a:released b:ready", 1, false, "there"},
	} {
		move := moveOf(deployment(2, c.before))
		move.Release = c.release
		if got := follow(move, deployment(c.wants, c.after), noon); got != c.want {
			t.Errorf("%s: the pod is %s, not %s", name, got, c.want)
		}
	}
}

func TestShortfallIsPutDownToTheLatestMove(t *testing.T) {
	earlier := moveOf(deployment(2, "a:ready b:ready"))
	follow(earlier, deployment(2, "b:ready c:starting"), noon)
	later := moveOf(deployment(2, "b:ready c:ready"))
	health.Of(deployment(2, "c:ready d:starting").State()).Follow([]*journal.Move{earlier, later}, noon.Add(time.Second), quiet)
	if earlier.Missing() || !later.Missing() {
		t.Errorf("the earlier pod is missing: %t; the later: %t", earlier.Missing(), later.Missing())
	}
}

func TestMemberIsGivenUpWithItsClaim(t *testing.T) {
	for claim, want := range map[string]string{"data-a": "unplaced", "data-b": "back"} {
		after := deployment(unknown, "")
		after.Claim(claim, "")
		move := &journal.Move{UID: "a", From: "node", Workload: journal.Workload{Namespace: pt.Namespace, Kind: "Cluster", Name: "db"}}
		move.Claim, move.Bound, move.Ready = "data-a", 1, 1
		follow(move, after, noon)
		if got := follow(move, after, noon.Add(quiet)); got != want {
			t.Errorf("with only the claim %s left, the pod is %s, not %s", claim, got, want)
		}
	}
}

func TestTrouble(t *testing.T) {
	for want, b := range map[string]*pt.Builder{
		"pod web-b has no node":               deployment(2, "a:ready b:pending"),
		"pod web-b is not Ready on node node": deployment(2, "a:ready b:starting"),
		"it has no new pod":                   deployment(2, "a:ready"),

		"it has no new pod, and how many it wants cannot be read": deployment(unknown, "a:ready"),
	} {
		ws := health.Of(b.State())
		if got := ws.Trouble(ws.Named(web)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRelapseStartsTheTimeoutAnew(t *testing.T) {
	move, later := moveOf(deployment(1, "a:ready")), noon.Add(time.Hour)
	follow(move, deployment(1, "b:ready"), noon)
	if got := follow(move, deployment(1, "b:starting"), later); got != "missing" || !move.Gone.Equal(later) {
		t.Errorf("the pod is %s since %s", got, move.Gone)
	}
}

func TestWithoutTheSizeOnlyASuccessorProvesAScaleDown(t *testing.T) {
	for between, want := range map[string]string{"b:ready c:starting": "back", "b:ready": "unplaced"} {
		move := moveOf(deployment(unknown, "a:ready b:ready"))
		follow(move, deployment(unknown, between), noon)
		if follow(move, deployment(unknown, "b:ready"), noon.Add(quiet/2)) == "back" {
			t.Errorf("after %q: back before the quiet time is up", between)
		}
		if got := follow(move, deployment(unknown, "b:ready"), noon.Add(quiet)); got != want {
			t.Errorf("after %q: the pod is %s, not %s", between, got, want)
		}
	}
}

func TestMustStay(t *testing.T) {
	member := func(p *cluster.Pod) { p.Controller.Kind = "StatefulSet" }
	onClaim := func(mode corev1.PersistentVolumeAccessMode) *pt.Builder {
		b := deployment(2, "a:ready b:starting", pt.Mounts("files"))
		b.Claim("files", "").Spec.AccessModes[0] = mode
		return b
	}
	refused := deployment(2, "a:ready")
	refused.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{
		{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"},
	}
	for name, c := range map[string]struct {
		cluster *pt.Builder
		want    string
	}{
		"a sick replica":         {deployment(2, "a:ready b:starting"), ""},
		"a sick member":          {deployment(2, "a:ready b:starting", member), "web-b"},
		"a terminating member":   {deployment(2, "a:ready b:stopping", member), "web-b"},
		"down already":           {deployment(2, "a:starting b:starting", member), ""},
		"a shared file system":   {onClaim(corev1.ReadWriteMany), ""},
		"one disk between them":  {onClaim(corev1.ReadWriteOnce), ""},
		"pods cannot be created": {refused, "exceeded quota"},
	} {
		why := health.Of(c.cluster.State()).MustStay(c.cluster.Pods[0])
		if why.Holds() != (c.want != "") || !strings.Contains(why.Message, c.want) {
			t.Errorf("%s: got %q, want %q", name, why, c.want)
		}
	}
}

func TestID(t *testing.T) {
	for name, c := range map[string]struct {
		shape pt.Option
		want  string
	}{
		"a replica":            {func(*cluster.Pod) {}, "web"},
		"a pinned replica":     {func(p *cluster.Pod) { p.Pinned = true }, "web"},
		"a node's agent":       {func(p *cluster.Pod) { p.Pinned, p.Controller.Kind = true, "Agent" }, ""},
		"a task":               {func(p *cluster.Pod) { p.RunsOnce, p.Controller.Kind = true, "Job" }, ""},
		"an awaited replica":   {func(p *cluster.Pod) { p.RunsOnce = true }, "web"},
		"a bare pod":           {func(p *cluster.Pod) { p.Controller = cluster.Controller{} }, ""},
		"one of a quorum":      {func(p *cluster.Pod) { p.Controller.Kind, p.Labels["zoneroller/quorum"] = "StatefulSet", "orders" }, "orders"},
		"a labelled replica":   {func(p *cluster.Pod) { p.Labels["zoneroller/quorum"] = "orders" }, "orders"},
		"an operator's helper": {func(p *cluster.Pod) { p.Labels["strimzi.io/cluster"] = "orders" }, "web"},
	} {
		b := deployment(1, "a:ready", c.shape)
		if got := health.Of(b.State()).ID(b.Pods[0]).Name; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSiblingIsNoSuccessor(t *testing.T) {
	db := journal.Workload{Namespace: pt.Namespace, Kind: "StatefulSet", Name: "db"}
	member := func(p *cluster.Pod) { p.Controller = cluster.Controller{Kind: db.Kind, Name: db.Name} }
	for state, want := range map[string]string{"ready": "", "pending": "db-0", "gone": ""} {
		t.Run(state, func(t *testing.T) {
			var b pt.Builder
			b.Node("node", "a")
			set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name}}
			set.Spec.Replicas, b.StatefulSets = new(int32(2)), []*appsv1.StatefulSet{set}
			b.Pod("db-1", "node", member, states["pending"])
			if state != "gone" {
				b.Pod("db-0", "node", member, states[state])
			}
			move := &journal.Move{Pod: "db-0", UID: "evicted", From: "node", Workload: db, Owner: journal.Owner(b.Pods[0].Controller), Bound: 2, Ready: 2}
			ws := health.Of(b.State())
			ws.Follow([]*journal.Move{move}, noon, quiet)
			pod, unplaced := ws.Successor(move)
			if got := lo.FromPtr(pod).Name; got != want || unplaced != (state != "ready") || !move.Missing() {
				t.Errorf("the successor is %q, unplaced: %v, missing: %v", got, unplaced, move.Missing())
			}
		})
	}
}
