package consent_test

import (
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	pt "zoneroller/roller/placement/placementtest"
)

func giveUpVolumes(s *scene) {
	s.Nodes[0].Annotations = map[string]string{"zoneroller/discard-local-volumes": "true"}
}

// verdict is "blocks", "goes" or, where nothing is at stake, empty.
func verdict(loss consent.Loss) string {
	return lo.Ternary(loss.Objection.Holds(), "blocks", "") + lo.Ternary(loss.Rule != "", "goes", "")
}

func TestLocalVolumes(t *testing.T) {
	on := func(key, node string) func(*scene) {
		return func(s *scene) { s.Volumes[0].Spec.NodeAffinity.Required = pt.Requiring(key, node) }
	}
	nameless := func(s *scene) {
		s.Volumes[0].Spec = corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}
	}
	usedOn := func(node string) func(*scene) { return func(s *scene) { s.pod("wiki-a", node, pt.Mounts("files")) } }
	type steps = []func(*scene)
	here := on(corev1.LabelHostname, "old")
	for name, c := range map[string]struct {
		arrange steps
		isNew   bool
		want    string
	}{
		"in a zone":           {},
		"idle":                {arrange: steps{here}, want: "blocks"},
		"on a new node":       {arrange: steps{here}, isNew: true, want: "blocks"},
		"on another node":     {arrange: steps{on(corev1.LabelHostname, "new")}},
		"given up":            {arrange: steps{here, giveUpVolumes}, want: "goes"},
		"without a claim":     {arrange: steps{here, func(s *scene) { s.Claims = nil }}},
		"a pod's own":         {arrange: steps{here, func(s *scene) { s.Claims[0].OwnerReferences = []metav1.OwnerReference{{Kind: "Pod"}} }}},
		"by a driver's label": {arrange: steps{on("openebs.io/nodeid", "n7"), func(s *scene) { s.Nodes[0].Labels["openebs.io/nodeid"] = "n7" }}, want: "blocks"},
		"used here":           {arrange: steps{nameless, usedOn("old")}, want: "blocks"},
		"used elsewhere":      {arrange: steps{nameless, usedOn("new")}},
		"anywhere":            {arrange: steps{nameless}, want: "blocks"},
		"not on a new node":   {arrange: steps{nameless}, isNew: true},
		"provisioned elsewhere": {arrange: steps{nameless, func(s *scene) {
			s.Claims[0].Annotations = map[string]string{"volume.kubernetes.io/selected-node": "new"}
		}}},
	} {
		s := newScene(t)
		s.Disk("files", "a")
		for _, arrange := range c.arrange {
			arrange(s)
		}
		state := s.State()
		if got := verdict(lo.FirstOrEmpty(new(consent.Volumes).Local(state, state.Node("old"), c.isNew))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOutOfReach(t *testing.T) {
	for name, c := range map[string]struct {
		zones   []string
		keeps   cluster.Zone
		consent bool
		want    string
	}{
		"the last node":           {zones: []string{"a"}, keeps: "b", want: "blocks"},
		"with consent":            {zones: []string{"a"}, consent: true, want: "goes"},
		"another stays":           {zones: []string{"a"}, keeps: "a"},
		"another zone's volume":   {zones: []string{"b"}},
		"reachable from a second": {zones: []string{"a", "b"}, keeps: "b"},
		"the last of two zones":   {zones: []string{"a", "b"}, want: "blocks"},
	} {
		s := newScene(t)
		s.Disk("files", "").Spec.NodeAffinity.Required = pt.Requiring(pt.EBSZoneLabel, c.zones...)
		if c.consent {
			giveUpVolumes(s)
		}
		state := s.State()
		loss, _ := new(consent.Volumes).OutOfReach(state, state.Node("old"), func(zone cluster.Zone) bool { return zone == c.keeps })
		if got := verdict(loss); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSealed(t *testing.T) {
	for name, c := range map[string]struct {
		replicas, expected, allowed int32
		onlyLeader                  bool
		want                        reason.Code
	}{
		"every replica":             {replicas: 2, expected: 2, want: reason.BudgetNeverOpen},
		"one may go":                {replicas: 2, expected: 2, allowed: 1},
		"while one pod is absent":   {replicas: 3, expected: 2},
		"over the leader":           {replicas: 2, expected: 1, onlyLeader: true},
		"by the scale, on a leader": {replicas: 2, expected: 2, onlyLeader: true},
	} {
		s := newScene(t)
		s.deployment(c.replicas)
		s.budget(c.expected, c.allowed)
		leader := s.pod("web-a", "old", hashed, func(p *cluster.Pod) { p.Labels["role"] = "leader" })
		s.pod("web-b", "new", hashed)
		if c.onlyLeader {
			s.Budgets[0].Spec.Selector.MatchLabels["role"] = "leader"
		}
		if got := s.consent().Sealed(leader); got.Code != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The StatefulSets web and ui have one owner, and one pod each. The budget asks for one pod.
func TestSealedOverSomeSetsOfAQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		label, value string
		uiAbsent     bool
		want         reason.Code
	}{
		"over one set":                 {label: "app", value: "web", want: reason.BudgetNeverOpen},
		"over a role, which may move":  {label: "role", value: "leader"},
		"over both, while one is gone": {label: "part-of", value: "shop", uiAbsent: true},
	} {
		s := newScene(t)
		for _, app := range []string{"web", "ui"} {
			set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
				Namespace: pt.Namespace, Name: app, OwnerReferences: []metav1.OwnerReference{{Kind: "Cluster", Name: "shop", Controller: new(true)}},
			}}
			set.Spec.Template.Labels = map[string]string{"app": app, "part-of": "shop"}
			s.StatefulSets = append(s.StatefulSets, set)
		}
		inShop := func(p *cluster.Pod) { p.Labels["part-of"] = "shop" }
		leader := s.pod("web-0", "old", member, inShop, func(p *cluster.Pod) { p.Labels["role"] = "leader" })
		if !c.uiAbsent {
			s.pod("ui-0", "new", member, inShop)
		}
		s.budget(1, 0)
		s.Budgets[0].Spec.Selector.MatchLabels = map[string]string{c.label: c.value}
		if got := s.consent().Sealed(leader); got.Code != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
