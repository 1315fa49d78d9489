// Package operators holds everything the roller knows about particular operators and sidecars.
package operators

import (
	"slices"
	"strings"
)

// Operator is one row of the table.
type Operator struct {
	Name string
	// Scratch names emptyDir volumes that it rebuilds at start. These match in every pod,
	// since a sidecar runs in other products' pods, so each has to hold the product's own name.
	Scratch []string
	// OwnScratch names further ones, which match only in its own pods: those with OwnLabel or RoleLabel.
	OwnScratch []string
	OwnLabel   string
	// OwnPrefixes, if there are any, hold one that the value of OwnLabel must start with.
	OwnPrefixes []string
	// RoleLabel has one of the Primary values on the member that takes writes.
	RoleLabel string
	Primary   []string
	// QuorumLabel names the database, where its members have several controllers.
	QuorumLabel string
}

// QuorumLabel makes any pods with the same value one quorum.
const QuorumLabel = "zoneroller/quorum"

// The first row is for everyone else, and outranks the rest.
var table = [...]Operator{
	{Name: "Any workload", RoleLabel: "zoneroller/role", Primary: []string{"primary"}, QuorumLabel: QuorumLabel},
	{
		Name: "Istio", Scratch: []string{"istio-envoy", "istio-data"},
		OwnScratch: []string{"workload-socket", "credential-socket", "workload-certs"}, OwnLabel: "service.istio.io/canonical-name",
	},
	{Name: "Linkerd", Scratch: []string{"linkerd-proxy-init-xtables-lock", "linkerd-identity-end-entity"}},
	{
		Name: "CloudNativePG", OwnScratch: []string{"scratch-data", "shm", "plugins"}, OwnLabel: "cnpg.io/cluster",
		RoleLabel: "cnpg.io/instanceRole", Primary: []string{"primary"},
	},
	{
		Name: "Strimzi", Scratch: []string{"strimzi-tmp"}, OwnScratch: []string{"rack-volume"}, OwnLabel: "strimzi.io/cluster",
		QuorumLabel: "strimzi.io/cluster",
	},
	{
		Name: "Zalando Postgres (Spilo)", OwnScratch: []string{"postgresql-run"}, OwnLabel: "application", OwnPrefixes: []string{"spilo"},
		RoleLabel: "spilo-role", Primary: []string{"master", "primary"},
	},
	{
		Name:      "Crunchy and Percona Postgres",
		RoleLabel: "postgres-operator.crunchydata.com/role", Primary: []string{"master", "primary"},
		QuorumLabel: "postgres-operator.crunchydata.com/cluster",
	},
	{Name: "Patroni", RoleLabel: "role", Primary: []string{"master", "primary"}},
	{
		Name: "Elastic Cloud on Kubernetes", OwnLabel: "common.k8s.elastic.co/type", OwnPrefixes: []string{"elasticsearch"},
		OwnScratch: []string{
			"elastic-internal-elasticsearch-bin-local", "elastic-internal-elasticsearch-config-local",
			"elastic-internal-elasticsearch-plugins-local", "elasticsearch-logs",
		},
		QuorumLabel: "elasticsearch.k8s.elastic.co/cluster-name",
	},
	{Name: "Kibana", OwnLabel: "common.k8s.elastic.co/type", OwnPrefixes: []string{"kibana"}, OwnScratch: []string{
		"elastic-internal-kibana-config-local", "kibana-data", "kibana-logs", "kibana-plugins",
	}},
	{Name: "Longhorn", OwnLabel: "app", OwnPrefixes: []string{"longhorn-ui"}, OwnScratch: []string{"nginx-config"}},
	{
		Name: "Argo CD", OwnLabel: "app.kubernetes.io/name", OwnPrefixes: []string{"argocd-"},
		OwnScratch: []string{
			"argocd-home", "argocd-application-controller-tmp", "gpg-keyring", "helm-working-dir", "plugins", "plugins-home", "static-files",
		},
	},
	{Name: "Flux", OwnLabel: "app", OwnPrefixes: []string{"source-controller"}, OwnScratch: []string{"data"}},
	{Name: "Kyverno", OwnLabel: "app.kubernetes.io/part-of", OwnPrefixes: []string{"kyverno"}, OwnScratch: []string{"sigstore"}},
	{Name: "Velero", OwnLabel: "app.kubernetes.io/name", OwnPrefixes: []string{"velero"}, OwnScratch: []string{"plugins", "scratch"}},
	{Name: "Grafana", OwnLabel: "app.kubernetes.io/name", OwnPrefixes: []string{"grafana"}, OwnScratch: []string{
		"sc-alerts-volume", "sc-dashboard-volume", "sc-datasources-volume", "sc-notifiers-volume", "sc-plugins-volume", "search",
	}},
	{
		Name: "Rook", OwnLabel: "app", OwnPrefixes: []string{"rook-ceph-operator", "rook-ceph-mgr", "rook-ceph-mds", "rook-ceph-rgw"},
		OwnScratch: []string{"rook-config", "default-config-dir", "ceph-daemon-data"},
	},
	{Name: "Mountpoint for Amazon S3", OwnLabel: "s3.csi.aws.com/mountpoint-version", OwnScratch: []string{"local-cache"}},
}

// Known lists the table, for the docs.
func Known() []Operator { return slices.Clone(table[:]) }

// DisposableVolumes names the emptyDir volumes that are known to hold nothing of value.
func DisposableVolumes() []string {
	var names []string
	for _, operator := range table {
		names = append(names, operator.Scratch...)
	}
	return names
}

// Rebuilder names the product that fills an emptyDir of one of its own pods anew at each start, or returns nothing.
func Rebuilder(labels map[string]string, volume string) string {
	for i := range table {
		if operator := &table[i]; slices.Contains(operator.OwnScratch, volume) && operator.owns(labels) {
			return operator.Name
		}
	}
	return ""
}

func (o *Operator) owns(labels map[string]string) bool {
	value, labelled := labels[o.OwnLabel]
	starts := func(prefix string) bool { return strings.HasPrefix(value, prefix) }
	return labelled && (o.OwnPrefixes == nil || slices.ContainsFunc(o.OwnPrefixes, starts)) || labels[o.RoleLabel] != ""
}

// IsPrimary reports whether a pod's labels mark it as the primary of its database.
func IsPrimary(labels map[string]string) bool {
	return slices.ContainsFunc(table[:], func(operator Operator) bool {
		return slices.Contains(operator.Primary, labels[operator.RoleLabel])
	})
}

// Quorum names, within a namespace, the database that a pod belongs to whatever its controller.
// It is empty when the controller is all that is known.
func Quorum(labels map[string]string) string {
	for i := range table {
		if key := table[i].QuorumLabel; key != "" && labels[key] != "" {
			return labels[key]
		}
	}
	return ""
}
