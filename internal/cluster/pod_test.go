package cluster

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

func parsePod(t *testing.T, text string) *Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &pod); err != nil {
		t.Fatal(err)
	}
	return NewPod(&pod)
}

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]", apiVersion, kind, name)
}

func TestController(t *testing.T) {
	set := ownedBy("apps/v1", "ReplicaSet", "web-abc")
	for meta, want := range map[string]Controller{
		"":  {},
		set: {"apps/v1", "ReplicaSet", "web-abc"},
		set + ", labels: {pod-template-hash: abc}":             {"apps/v1", "Deployment", "web"},
		set + ", labels: {rollouts-pod-template-hash: abc}":    {"argoproj.io/v1alpha1", "Rollout", "web"},
		ownedBy("apps.kruise.io/v1beta1", "StatefulSet", "db"): {"apps.kruise.io/v1beta1", "StatefulSet", "db"},
	} {
		if got := parsePod(t, "metadata: {"+meta+"}").Controller; got != want {
			t.Errorf("%s: got %v, want %v", meta, got, want)
		}
	}
}

func TestScratch(t *testing.T) {
	at := func(path, more string) string {
		return fmt.Sprintf("{volumeMounts: [{name: v, mountPath: %s}], %s}", path, more)
	}
	member, claim := ownedBy("apps/v1", "StatefulSet", "db"), "{name: d, persistentVolumeClaim: {claimName: d}}"
	for _, c := range []struct{ name, meta, spec, volumes, want string }{
		{name: "unmounted", want: neverWritten},
		{name: "read-only", spec: "containers: [" + at("/data, readOnly: true", "") + "]", want: neverWritten},
		{name: "init", meta: member, spec: "initContainers: [" + at("/data", "") + "]", want: writtenAtInit},
		{name: "sidecar", spec: "initContainers: [" + at("/data", "restartPolicy: Always") + "]"},
		{name: "data", spec: "containers: [" + at("/data", "") + "]"},
		{name: "tmp", spec: "containers: [" + at("/tmp/", "") + "]", want: temporary},
		{name: "cache", spec: "containers: [" + at("/var/cache/nginx", "") + "]", want: temporary},
		{name: "only starts like tmp", spec: "containers: [" + at("/tmpdata", "") + "]"},
		{name: "leaves tmp", spec: "containers: [" + at("/tmp/../data", "") + "]"},
		{name: "tmp and data", spec: "containers: [" + at("/tmp", "") + "," + at("/data", "") + "]"},
		{name: "EBS sockets", spec: "containers: [" + at("/var/lib/csi/sockets/pluginproxy/", "") + "]", want: temporary},
		{name: "named CSI socket", spec: "containers: [" + at("/plugin", "args: [--csi-address=/plugin/csi.sock]") + "]", want: temporary},
		{name: "socket among data", spec: "containers: [" + at("/mysql", "args: [--socket=/mysql/mysql.sock]") + "]"},
		{name: "a folder in tmp", spec: "containers: [" + at("/tmp/kafka-logs", "") + "]"},
		{name: "a folder in var/tmp", spec: "containers: [" + at("/var/tmp/db", "") + "]"},
		{name: "settings without a claim", spec: "containers: [" + at("/opt/db/conf", "") + "]"},
		{name: "settings", spec: "containers: [" + at("/opt/db/conf", "") + "]", volumes: claim, want: besideClaim},
		{name: "logs", spec: "containers: [" + at("/opt/mq/var/log/mq", "") + "]", volumes: claim, want: besideClaim},
		{name: "home", spec: "containers: [" + at("/home/db", "") + "]", volumes: claim, want: besideClaim},
		{name: "a folder in a home", spec: "containers: [" + at("/home/db/wal", "") + "]", volumes: claim},
		{name: "data in tmp beside a claim", spec: "containers: [" + at("/tmp/kafka-logs", "") + "]", volumes: claim},
		{name: "settings and data", spec: "containers: [" + at("/etc/db", "") + "," + at("/wal", "") + "]", volumes: claim},
		{name: "labelled member", meta: "labels: {zoneroller/quorum: db}", spec: "containers: [" + at("/tmp", "") + "]"},
		{name: "member without a claim", meta: member, spec: "containers: [" + at("/tmp", "") + "]"},
		{
			name: "member with a read-only claim", meta: member, spec: "containers: [" + at("/tmp", "") + "]",
			volumes: "{name: d, persistentVolumeClaim: {claimName: d, readOnly: true}}",
		},
		{
			name: "member with a claim", meta: member, spec: "containers: [" + at("/tmp", "") + "]",
			volumes: claim, want: temporary,
		},
	} {
		pod := parsePod(t, fmt.Sprintf("metadata: {%s}, spec: {volumes: [{name: v, emptyDir: {}}, %s], %s}", c.meta, c.volumes, c.spec))
		if got := pod.EmptyDirs[0].Scratch; got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHostPaths(t *testing.T) {
	pod := parsePod(t, `spec: {
		volumes: [{name: a, hostPath: {path: /srv/files}}, {name: b, hostPath: {path: /var/log}}, {name: c, hostPath: {path: /dev/fuse}},
			{name: d, hostPath: {path: /srv/agent, type: Socket}}, {name: e, hostPath: {path: /srv/x.sock}}],
		containers: [{volumeMounts: [{name: a}, {name: b, readOnly: true}, {name: c}, {name: d}, {name: e}]}]}`)
	if got := fmt.Sprint(pod.HostPaths); got != "[{a /srv/files}]" {
		t.Error(got)
	}
}

func TestPinnedAndRunsOnce(t *testing.T) {
	const scheduled = "status: {conditions: [{type: PodScheduled, status: 'True'}]}, "
	managed := func(manager, fields string) string {
		return fmt.Sprintf("metadata: {managedFields: [{manager: %s, fieldsV1: %s}]}, spec: {nodeName: a}", manager, fields)
	}
	requires := func(terms string) string {
		return "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}}"
	}
	named := func(names string) string {
		return "{matchFields: [{key: metadata.name, operator: In, values: [" + names + "]}]}"
	}
	for text, want := range map[string]string{
		scheduled + "spec: {nodeName: a}":                                                   "",
		"spec: {nodeName: a}":                                                               "pinned",
		scheduled + managed("operator", "{'f:spec': {'f:nodeName': {}}}"):                   "pinned",
		scheduled + managed("before-first-apply", "{'f:spec': {'f:nodeName': {}}}"):         "",
		scheduled + managed("operator", "{'f:metadata': {'f:labels': {'f:nodeName': {}}}}"): "",
		"spec: {nodeSelector: {kubernetes.io/hostname: a}}":                                 "pinned",
		requires(named("a")):                                                                "pinned",
		requires(named("a, b")):                                                             "",
		requires(named("a") + "," + named("b")):                                             "",
		requires(named("a") + ", {}"):                                                       "",
		"metadata: {annotations: {" + DaemonSetPod + ": 'True'}}":                           "pinned",
		"metadata: {" + ownedBy("apps/v1", "DaemonSet", "x") + "}, spec: {nodeName: a}":     "",
		"metadata: {" + ownedBy("batch/v1", "Job", "x") + "}":                               "once",
		"metadata: {annotations: {" + SafeToEvict + ": on-completion}}":                     "once",
		"spec: {restartPolicy: Never, containers: [{livenessProbe: {}}]}":                   "once",
		"spec: {restartPolicy: Never, nodeName: a}":                                         "pinnedonce",
		"spec: {restartPolicy: Never, nodeName: a, containers: [{livenessProbe: {}}]}":      "pinned",
	} {
		pod := parsePod(t, text)
		if got := map[bool]string{true: "pinned"}[pod.Pinned] + map[bool]string{true: "once"}[pod.RunsOnce]; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestNeverRestartedButNoJob(t *testing.T) {
	const never, claim, probe = "restartPolicy: Never", "volumes: [{persistentVolumeClaim: {claimName: d}}]", "containers: [{readinessProbe: {}}]"
	for _, c := range []struct {
		meta, spec string
		job        bool
	}{
		{ownedBy("apps/v1", "Deployment", "manager"), "", false},
		{"labels: {zoneroller/quorum: db}", "", false},
		{"labels: {strimzi.io/cluster: events}", claim, false},
		{"labels: {strimzi.io/cluster: events}", "", true},
		{"", claim + ", " + probe, false},
		{"", claim, true},
		{"", probe, true},
		{ownedBy("batch/v1", "Job", "backup") + ", labels: {zoneroller/quorum: db}", claim + ", " + probe, true},
	} {
		if got := parsePod(t, fmt.Sprintf("metadata: {%s}, spec: {%s, %s}", c.meta, never, c.spec)).RunsOnce; got != c.job {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestRestartedOnFailureIsAJobOnlyByItsOwner(t *testing.T) {
	training := ownedBy("kubeflow.org/v1", "PyTorchJob", "train")
	for _, c := range []struct {
		rule, meta, spec string
		job              bool
	}{
		{"a training job", training, "restartPolicy: OnFailure", true},
		{"not if it is always restarted", training, "restartPolicy: Always", false},
		{"not a member", training + ", labels: {zoneroller/quorum: db}", "restartPolicy: OnFailure", false},
		{"not an operator's server", ownedBy("nats.io/v1alpha2", "NatsCluster", "bus"), "restartPolicy: OnFailure", false},
		{"not a bare notebook", "", "restartPolicy: OnFailure", false},
	} {
		if got := parsePod(t, fmt.Sprintf("metadata: {%s}, spec: {%s}", c.meta, c.spec)).RunsOnce; got != c.job {
			t.Errorf("%s: got %t", c.rule, got)
		}
	}
}

func TestDisks(t *testing.T) {
	claim := func(name string, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
		c := &corev1.PersistentVolumeClaim{}
		c.Name, c.Spec.AccessModes = name, []corev1.PersistentVolumeAccessMode{mode}
		return c
	}
	state := NewState(Objects{Claims: []*corev1.PersistentVolumeClaim{claim("ebs", corev1.ReadWriteOnce), claim("efs", corev1.ReadWriteMany)}})
	mounts := func(claim string) string {
		return "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}]}"
	}
	// The answers are Stateful, HasDisk and ShareDisk.
	for text, want := range map[string]string{
		mounts("ebs"):                 "true true true",
		mounts("efs"):                 "false false false",
		mounts("ebs, readOnly: true"): "false true true",
		"metadata: {" + ownedBy("batch/v1", "Job", "x") + "}, " + mounts("ebs"):                       "false true true",
		"metadata: {" + ownedBy("apps.kruise.io/v1beta1", "StatefulSet", "x") + "}, " + mounts("efs"): "true false false",
		"spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {}}}]}":                          "false false false",
	} {
		pod := parsePod(t, text)
		if got := fmt.Sprint(state.Stateful(pod), state.HasDisk(pod), state.ShareDisk(pod, parsePod(t, text))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestReplicasShareTheirSpec(t *testing.T) {
	trimmer := newTrimmer()
	replica := func(cpu string) *Pod {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "general"}, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}}}
		return trimmer.pod(pod)
	}
	first, second, resized := replica("1"), replica("1"), replica("2")
	if first.Spec != second.Spec || first.Requests.MilliCPU != 1000 || resized.Requests.MilliCPU != 2000 {
		t.Errorf("the specs are %+v, %+v and %+v", first.Spec, second.Spec, resized.Spec)
	}
}

func TestAPodIsUnbegunUntilAnyContainerHasRun(t *testing.T) {
	const taken, waits = `phase: Pending, startTime: "2026-01-01T00:00:00Z"`, "state: {waiting: {reason: ImagePullBackOff}}"
	for status, want := range map[string]bool{
		"phase: Pending": false,
		taken:            true,
		taken + ", containerStatuses: [{" + waits + "}]":                                             true,
		taken + ", initContainerStatuses: [{" + waits + "}]":                                         true,
		taken + ", initContainerStatuses: [{state: {running: {}}}]":                                  false,
		taken + ", initContainerStatuses: [{state: {terminated: {exitCode: 0}}}]":                    false,
		taken + ", initContainerStatuses: [{" + waits + ", lastState: {terminated: {exitCode: 1}}}]": false,
		`phase: Running, startTime: "2026-01-01T00:00:00Z"`:                                          false,
	} {
		if got := parsePod(t, "status: {"+status+"}").Unbegun; got != want {
			t.Errorf("%s: unbegun is %t", status, got)
		}
	}
}
