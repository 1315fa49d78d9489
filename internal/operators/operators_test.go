package operators

import (
	"slices"
	"testing"
)

func TestLabels(t *testing.T) {
	const crunchy = "postgres-operator.crunchydata.com/"
	for _, c := range []struct {
		labels  map[string]string
		primary bool
		quorum  string
	}{
		{nil, false, ""},
		{map[string]string{"app": "primary", "zoneroller/role": "", "zoneroller/quorum": ""}, false, ""},
		{map[string]string{"cnpg.io/instanceRole": "primary"}, true, ""},
		{map[string]string{"cnpg.io/instanceRole": "replica"}, false, ""},
		{map[string]string{"spilo-role": "master"}, true, ""},
		{map[string]string{crunchy + "role": "master", crunchy + "cluster": "hippo"}, true, "hippo"},
		{map[string]string{"strimzi.io/cluster": "events"}, false, "events"},
		{map[string]string{"strimzi.io/cluster": "events", "zoneroller/quorum": "mine", "zoneroller/role": "primary"}, true, "mine"},
	} {
		if primary, quorum := IsPrimary(c.labels), Quorum(c.labels); primary != c.primary || quorum != c.quorum {
			t.Errorf("%v: got %v, %q", c.labels, primary, quorum)
		}
	}
}

func TestNamesThatMayHoldDataAreNotDisposable(t *testing.T) {
	for name, want := range map[string]bool{
		"istio-data": true, "scratch-data": false, "workload-certs": false,
		"data": false, "tmp": false, "cache": false, "pgdata": false, "storage-volume": false,
	} {
		if slices.Contains(DisposableVolumes(), name) != want {
			t.Errorf("%s: want disposable = %v", name, want)
		}
	}
}

func TestCommonNamesAreScratchOnlyInTheProductsOwnPods(t *testing.T) {
	for _, c := range []struct{ label, value, volume, want string }{
		{"app.kubernetes.io/name", "argocd-repo-server", "plugins", "Argo CD"},
		{"cnpg.io/cluster", "orders", "plugins", "CloudNativePG"},
		{"cnpg.io/instanceRole", "replica", "scratch-data", "CloudNativePG"},
		{"app", "render", "scratch-data", ""},
		{"app.kubernetes.io/name", "wordpress", "plugins", ""},
		{"app.kubernetes.io/name", "grafana", "storage", ""},
		{"app", "source-controller", "data", "Flux"},
		{"app", "source", "data", ""},
		{"app", "rook-ceph-mon", "ceph-daemon-data", ""},
	} {
		if got := Rebuilder(map[string]string{c.label: c.value}, c.volume); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
