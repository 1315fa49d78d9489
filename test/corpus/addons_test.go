package corpus

import (
	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

const csiSockets = "/var/lib/csi/sockets/pluginproxy/"

// addOns were written by a model, after the products' charts and source. They are not the products.
var addOns = []addOn{
	{"CoreDNS", []shape{pod("coredns", deployment(2).oneUnavailable(), critical, dir("tmp", "/tmp"))}},
	{"VPC CNI and kube-proxy", []shape{
		pod("aws-node", daemonSet, hostPath("cni-bin-dir", "/opt/cni/bin"), hostPath("log-dir", "/var/log/aws-routed-eni")),
		pod("kube-proxy", daemonSet, hostPath("varlog", "/var/log")),
	}},
	{"EBS driver", []shape{
		pod("ebs-csi-controller", deployment(2).oneUnavailable(), critical, dir("socket-dir", csiSockets), sidecar("socket-dir", "/csi")),
		pod("ebs-csi-node", daemonSet, hostPath("kubelet-dir", "/var/lib/kubelet"), dir("probe-dir", "/var/lib/kubelet/plugins/probe")),
	}},
	{"EFS driver", []shape{
		pod("efs-csi-controller", deployment(2), dir("socket-dir", csiSockets), sidecar("socket-dir", "/csi"), world.HostPort(9909)),
		pod("efs-csi-node", daemonSet, hostPath("efs-utils-config", "/var/amazon/efs")),
	}},
	{"Mountpoint for Amazon S3", []shape{
		pod("bucket-reader", deployment(2)),
		pod("mountpoint", mountHelper("bucket-reader"), label("s3.csi.aws.com/mountpoint-version", "1"),
			annotation("cluster-autoscaler.kubernetes.io/daemonset-pod", "true"), restart(core.RestartPolicyOnFailure),
			memory("comm"), dir("local-cache", "/local-cache")),
	}},
	{"metrics-server", []shape{pod("metrics-server", deployment(1), dir("tmp-dir", "/tmp"))}},
	{"AWS Load Balancer Controller", []shape{pod("aws-load-balancer-controller", deployment(2))}},
	{"Cluster Autoscaler", []shape{pod("cluster-autoscaler", deployment(1).oneUnavailable())}},
	{"ExternalDNS", []shape{pod("external-dns", deployment(1))}},
	{"Cilium", []shape{
		pod("cilium", daemonSet, dir("tmp", "/tmp"), hostPath("cni-path", "/opt/cni/bin")),
		pod("cilium-operator", deployment(2), world.Tolerate(""), world.ApartFrom("cilium-operator"), world.HostPort(9963)),
	}},
	{"cert-manager", []shape{pod("cert-manager", deployment(1)), pod("cert-manager-webhook", deployment(1))}},
	{"ingress-nginx", []shape{pod("ingress-nginx-controller", deployment(2).minAvailable("1"))}},
	{"Argo CD", []shape{
		pod("argocd-application-controller", statefulSetWithoutDisk, named("argocd-application-controller"),
			dir("argocd-home", "/home/argocd"), dir("argocd-application-controller-tmp", "/tmp")),
		pod("argocd-repo-server", deployment(1), named("argocd-repo-server"), filled("var-files", "/var/run/argocd"), dir("tmp", "/tmp"),
			dir("gpg-keyring", "/app/config/gpg/keys"), dir("helm-working-dir", "/helm-working-dir"),
			dir("plugins", "/home/argocd/cmp-server/plugins")),
		pod("argocd-server", deployment(1), named("argocd-server"), dir("plugins-home", "/home/argocd"), dir("tmp", "/tmp")),
		pod("argocd-dex-server", deployment(1), named("argocd-dex-server"),
			dir("static-files", "/shared"), filled("static-files", "/shared"), dir("dexconfig", "/tmp")),
	}},
	{"Argo Workflows", []shape{
		pod("argo-server", deployment(1), dir("tmp", "/tmp")),
		pod("workflow-step", workflowStep, restart(core.RestartPolicyNever),
			dir("var-run-argo", "/var/run/argo"), dir("input-artifacts", "/argo/inputs/artifacts")),
	}},
	{"Flux", []shape{pod("source-controller", deployment(1), dir("data", "/data"), dir("tmp", "/tmp"))}},
	{"Kyverno", []shape{
		pod("kyverno-admission-controller", deployment(3).minAvailable("1"), label("app.kubernetes.io/part-of", "kyverno"), dir("sigstore", "/.sigstore")),
	}},
	{"Velero", []shape{
		pod("velero", deployment(1), named("velero"), filled("plugins", "/target"), dir("plugins", "/plugins"), dir("scratch", "/scratch")),
	}},
	{"kube-prometheus-stack", []shape{
		pod("prometheus", statefulSet(2), memory("config-out")),
		podWithData("prometheus-without-storage", statefulSetWithoutDisk, memory("config-out"), dir("prometheus-db", "/prometheus")),
		podWithData("alertmanager-without-storage", statefulSetWithoutDisk, memory("config-out"), dir("alertmanager-db", "/alertmanager")),
		pod("grafana", deploymentWithDisk, named("grafana"), dir("search", "/var/lib/grafana-search"),
			dir("sc-dashboard-volume", "/tmp/dashboards"), dir("sc-datasources-volume", "/etc/grafana/provisioning/datasources")),
		podWithData("grafana-without-storage", deployment(1), named("grafana"), dir("storage", "/var/lib/grafana")),
		pod("node-exporter", daemonSet, world.HostPort(9100)),
	}},
	{"Istio", []shape{
		pod("istiod", deployment(2).minAvailable("1"), memory("local-certs")),
		pod("meshed-app", deployment(3), label("service.istio.io/canonical-name", "meshed-app"),
			memory("istio-envoy"), nativeSidecar("istio-data", "/var/lib/istio/data"),
			nativeSidecar("workload-socket", "/var/run/secrets/workload-spiffe-uds"),
			nativeSidecar("workload-certs", "/var/run/secrets/workload-spiffe-credentials")),
	}},
	{"CloudNativePG with Barman", []shape{
		pod("postgres", operated.and("a shut budget over the primary", switchover), label("cnpg.io/cluster", "postgres"), memory("shm"),
			dir("scratch-data", "/run"), alsoAt("scratch-data", "/controller"), dir("plugins", "/plugins"), nativeSidecar("plugins", "/plugins")),
	}},
	{"Bitnami PostgreSQL", []shape{
		pod("postgresql", statefulSet(2).oneUnavailable(), alsoAt("data", "/bitnami/postgresql"), memory("dshm"), dir("empty-dir", "/tmp"),
			alsoAt("empty-dir", "/opt/bitnami/postgresql/conf"), alsoAt("empty-dir", "/opt/bitnami/postgresql/tmp")),
	}},
	{"Flink", []shape{
		pod("jobmanager", deployment(1)),
		pod("taskmanager", workersOf("jobmanager"), restart(core.RestartPolicyNever)),
	}},
	{"A CI runner", []shape{pod("build", longBuild, annotation("karpenter.sh/do-not-disrupt", "true"), dir("workspace", "/builds"))}},
	{"Strimzi", []shape{
		pod("kafka", operated.minAvailable("2"), label("strimzi.io/cluster", "events"), memory("strimzi-tmp"),
			dir("rack-volume", "/opt/kafka/init"), filled("rack-volume", "/opt/kafka/init")),
	}},
	{"Elastic Cloud on Kubernetes", []shape{
		pod("elasticsearch", statefulSet(3).minAvailable("2"),
			label("common.k8s.elastic.co/type", "elasticsearch"), label("elasticsearch.k8s.elastic.co/cluster-name", "logs"),
			dir("elastic-internal-elasticsearch-bin-local", "/usr/share/elasticsearch/bin"),
			dir("elastic-internal-elasticsearch-config-local", "/usr/share/elasticsearch/config"),
			dir("elastic-internal-elasticsearch-plugins-local", "/usr/share/elasticsearch/plugins"),
			dir("elasticsearch-logs", "/usr/share/elasticsearch/logs"), dir("tmp-volume", "/tmp")),
		pod("kibana", deployment(1), label("common.k8s.elastic.co/type", "kibana"),
			dir("elastic-internal-kibana-config-local", "/usr/share/kibana/config"), dir("kibana-data", "/usr/share/kibana/data"),
			dir("kibana-plugins", "/usr/share/kibana/plugins"), dir("kibana-logs", "/usr/share/kibana/logs"), dir("temp-volume", "/tmp")),
	}},
	{"Longhorn", []shape{
		pod("longhorn-manager", daemonSet, hostPath("longhorn", "/var/lib/longhorn")),
		pod("longhorn-ui", deployment(2), dir("nginx-cache", "/var/cache/nginx/"), dir("nginx-config", "/var/config/nginx/"), dir("var-run", "/var/run/")),
		pod("instance-manager", storageAgent("prometheus"), restart(core.RestartPolicyNever), probed, hostPath("host", "/")),
	}},
	{"Rook", []shape{
		pod("rook-ceph-operator", deployment(1), dir("rook-config", "/var/lib/rook"), dir("default-config-dir", "/etc/ceph")),
		pod("rook-ceph-mgr", deployment(1), dir("ceph-daemon-data", "/var/lib/ceph/mgr/ceph-a"), hostPath("log", "/var/lib/rook/log")),
		pod("rook-ceph-osd", deploymentWithDisk.oneUnavailable(), hostPath("bridge", "/var/lib/rook/bridge")),
		pod("rook-ceph-crashcollector", companion("rook-ceph-osd"), hostPath("crash", "/var/lib/rook/crash")),
	}},
}
