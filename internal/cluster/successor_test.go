package cluster

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) []*T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), object); err != nil {
		t.Fatal(err)
	}
	return []*T{object}
}

func asks(name, cpu string) string {
	return fmt.Sprintf("{name: %s, resources: {requests: {cpu: %s}}}", name, cpu)
}

func TestSuccessorOfAMember(t *testing.T) {
	const current, updating = "{updateRevision: one}", "{updateRevision: two}"
	builtIn, bigger := ownedBy("apps/v1", "StatefulSet", "db"), "containers: ["+asks("main", "3")+"]"
	for _, c := range []struct{ name, meta, set, spec, template, status, want string }{
		{name: "up to date", template: bigger, status: current, want: "1100 map[pool:old] 1"},
		{name: "on delete", template: bigger, status: updating, want: "3100 map[pool:old] 0"},
		{name: "not yet observed", set: "generation: 2", template: bigger, status: current, want: "3100 map[pool:old] 0"},
		{name: "smaller", template: "containers: [" + asks("main", "200m") + "]", status: updating, want: "300 map[pool:old] 0"},
		{name: "limits only", template: "containers: [{name: main, resources: {limits: {cpu: 2}}}]", status: updating, want: "2100 map[pool:old] 0"},
		{name: "the namespace's default", template: "containers: [{name: main}]", status: updating, want: "1100 map[pool:old] 0"},
		{name: "another pool", template: bigger + ", nodeSelector: {team: x}, tolerations: [{}, {}]", status: updating, want: "3100 map[team:x] 2"},
		{name: "at the partition", spec: "updateStrategy: {rollingUpdate: {partition: 1}}", template: bigger, status: updating, want: "3100 map[pool:old] 0"},
		{name: "below the partition", spec: "updateStrategy: {rollingUpdate: {partition: 2}}", template: bigger, status: updating, want: "1100 map[pool:old] 1"},
		{name: "resized down", meta: builtIn + ", generation: 2", template: bigger, status: current, want: "3100 map[pool:old] 1"},
		{name: "OpenKruise's namesake", meta: ownedBy("apps.kruise.io/v1beta1", "StatefulSet", "db"), template: bigger, status: updating, want: "1100 map[pool:old] 1"},
	} {
		pod := parsePod(t, fmt.Sprintf(`metadata: {name: db-1, labels: {controller-revision-hash: one}, %s},
			spec: {nodeName: a, nodeSelector: {pool: old}, tolerations: [{key: old}], containers: [%s, %s]}`,
			lo.CoalesceOrEmpty(c.meta, builtIn), asks("main", "1"), asks("injected", "100m")))
		next := NewState(Objects{StatefulSets: parse[appsv1.StatefulSet](t, fmt.Sprintf(
			"metadata: {name: db, %s}, spec: {template: {spec: {%s}}, %s}, status: %s", c.set, c.template, c.spec, c.status))}).Successor(pod)
		if got := fmt.Sprint(next.Requests.MilliCPU, next.NodeSelector, len(next.Tolerations)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func webReplicaSet(t *testing.T) []*appsv1.ReplicaSet {
	return parse[appsv1.ReplicaSet](t, `metadata: {name: web-abc},
		spec: {template: {metadata: {labels: {pod-template-hash: abc}}, spec: {containers: [`+asks("main", "2")+`]}}}`)
}

var ofWeb = "labels: {pod-template-hash: abc}, " + ownedBy("apps/v1", "ReplicaSet", "web-abc")

func TestSuccessorOfAResizedPod(t *testing.T) {
	state := NewState(Objects{ReplicaSets: webReplicaSet(t)})
	for _, c := range []struct {
		generation int
		cpu        string
		want       int64
	}{{1, "1", 1000}, {2, "1", 2000}, {2, "3", 3000}} {
		pod := parsePod(t, fmt.Sprintf("metadata: {generation: %d, %s}, spec: {nodeName: a, containers: [%s]}", c.generation, ofWeb, asks("main", c.cpu)))
		if got := state.Successor(pod).Requests.MilliCPU; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestDaemonGetsTheDefaultsOfAPod(t *testing.T) {
	sets := parse[appsv1.DaemonSet](t, `spec: {template: {spec: {hostNetwork: true, containers: [
		{ports: [{containerPort: 9100}], resources: {limits: {cpu: 2, memory: 1k}, requests: {cpu: 1}}}]}}}`)
	daemon := NewState(Objects{DaemonSets: sets}).Daemons[0]
	if got := fmt.Sprint(daemon.Requests.MilliCPU, daemon.Requests.Memory, daemon.HostPorts[0].HostPort); got != "1000 1000 9100" {
		t.Error(got)
	}
	if c := sets[0].Spec.Template.Spec.Containers[0]; len(c.Resources.Requests) != 1 || c.Ports[0].HostPort != 0 {
		t.Error("the cached DaemonSet was changed")
	}
}

func TestBarsSecondPod(t *testing.T) {
	const noSecond = "its Deployment's strategy allows no second pod"
	for _, c := range []struct{ meta, spec, strategy, want string }{
		{meta: ofWeb},
		{meta: ofWeb, strategy: "rollingUpdate: {maxSurge: 1%}"},
		{meta: ofWeb, strategy: "rollingUpdate: {maxSurge: 0%}", want: noSecond},
		{meta: ofWeb, strategy: "rollingUpdate: {maxSurge: 0}", want: noSecond},
		{meta: ofWeb, strategy: "type: Recreate", want: noSecond},
		{meta: ofWeb, spec: "volumes: [{persistentVolumeClaim: {claimName: x, readOnly: true}}]", want: "it has a volume that only one node may mount"},
		{meta: ofWeb, spec: "nodeSelector: {kubernetes.io/hostname: a}", want: "it is pinned to its node"},
		{meta: ownedBy("apps/v1", "StatefulSet", "web"), want: "it does not belong to a Deployment"},
		{meta: "labels: {pod-template-hash: old}, " + ownedBy("apps/v1", "ReplicaSet", "web-old"), want: "its Deployment no longer wants it"},
	} {
		state := NewState(Objects{
			ReplicaSets: webReplicaSet(t),
			Deployments: parse[appsv1.Deployment](t, "metadata: {name: web}, spec: {strategy: {"+c.strategy+"}}"),
		})
		if got := state.BarsSecondPod(parsePod(t, fmt.Sprintf("metadata: {%s}, spec: {%s}", c.meta, c.spec))); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestReleasedPodKeepsItsDeployment(t *testing.T) {
	marked := func(record, more string) *Pod {
		return parsePod(t, fmt.Sprintf("metadata: {annotations: {%s: '%s'}, %s}, spec: {nodeName: a}", ReleasedAnnotation, record, more))
	}
	const record = `{"owner": "ops", "deployment": "web", "hash": "abc"}`
	pod := marked(record, "name: released")
	state := NewState(Objects{ReplicaSets: webReplicaSet(t), Pods: []*Pod{pod, marked(record, "name: back, "+ofWeb), marked("{", "name: corrupt")}})
	if len(state.Released) != 1 || state.Released[0] != pod || pod.Controller != web || state.Unwanted(pod) {
		t.Errorf("released: %v, of %v", state.Released, pod.Controller)
	}
	if !NewState(Objects{}).Unwanted(pod) {
		t.Error("a pod whose ReplicaSet is gone is still wanted")
	}
}

func TestLocalServices(t *testing.T) {
	pod := parsePod(t, "metadata: {namespace: edge, labels: {app: ingress, tier: x}}")
	for service, want := range map[string]int{
		"metadata: {namespace: edge}, spec: {externalTrafficPolicy: Local, selector: {app: ingress}}":   1,
		"metadata: {namespace: edge}, spec: {externalTrafficPolicy: Cluster, selector: {app: ingress}}": 0,
		"metadata: {namespace: edge}, spec: {externalTrafficPolicy: Local, selector: {app: other}}":     0,
		"metadata: {namespace: edge}, spec: {externalTrafficPolicy: Local}":                             0,
		"metadata: {namespace: apps}, spec: {externalTrafficPolicy: Local, selector: {app: ingress}}":   0,
	} {
		if got := len(NewState(Objects{Services: parse[corev1.Service](t, service)}).LocalServices(pod)); got != want {
			t.Errorf("%s: got %d", service, got)
		}
	}
}
