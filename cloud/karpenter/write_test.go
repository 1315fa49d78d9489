package karpenter

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clienttesting "k8s.io/client-go/testing"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

func TestClaim(t *testing.T) {
	run(t, "mirrors the template", func(f *fixture) {
		f.pool("general", `spec: {template: {metadata: {labels: {team: data}, annotations: {note: kept}}, spec: {expireAfter: 48h}}}`, requiring(`
  {key: topology.kubernetes.io/zone, operator: In, values: [a, b], minValues: 2}, {key: tier, operator: In, values: [silver, gold]},
  {key: shard, operator: Gt, values: ["3"]}, {key: shard, operator: NotIn, values: ["4"]}, {key: legacy, operator: DoesNotExist}`))
		f.claim("old")
		claim := f.mustLaunch(1500)
		f.equal("labels", claim.GetLabels(), map[string]string{poolLabel: "general", "karpenter.k8s.aws/ec2nodeclass": "default", "team": "data", "tier": "gold", "shard": "5"})
		f.equal("annotations", claim.GetAnnotations(), map[string]string{"note": "kept", hashAnnotation: "222", hashVersionAnnotation: "v3", doNotDisrupt: "true", marksAnnotation: "keep"})
		f.equal("owner", string(claim.GetOwnerReferences()[0].UID), "pool-uid")
		f.equal("requirements", requirementsOf(claim), []string{"arch In [amd64]", "legacy DoesNotExist []", "shard Gt [3]", "shard NotIn [4]", "tier In [gold silver]", "zone In [b]"})
		f.equal("expiry", decodeClaim(claim).Spec.ExpireAfter, "48h")
		f.equal("requests", amount(decodeClaim(claim).Spec.Resources.Requests, corev1.ResourceCPU), int64(1500))
	})
	run(t, "honours the pods where the pool allows", func(f *fixture) {
		f.pool("general", requiring(`{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}, {key: tier, operator: In, values: [gold, silver]}`))
		term := func(r requirement) corev1.NodeSelectorTerm {
			return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{corev1.NodeSelectorRequirement(r)}}
		}
		claim := f.mustLaunch(1, &cluster.Pod{Spec: &cluster.Spec{
			NodeSelector: map[string]string{capacityTypeLabel: "on-demand", "beta.kubernetes.io/arch": "arm64", "foreign": "x", corev1.LabelHostname: "old"},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term(in("tier", "bronze")), term(in("tier", "silver"))},
			}}},
		}})
		f.equal("requirements", requirementsOf(claim), []string{"capacity-type In [on-demand]", "arch In [arm64]", "tier In [silver]", "zone In [b]"})
		f.equal("tier", claim.GetLabels()["tier"], "silver")
	})
	for family, want := range map[string][]string{
		"m6i": {"instance-family In [m6i]", "arch In [amd64]", "tier In [silver]", "zone In [b]"},
		"m7g": {"instance-family In [m7g]", "tier In [silver]", "zone In [b]"},
	} {
		run(t, "resembles the old node as far as "+family+" allows", func(f *fixture) {
			f.pool("general", requiring(`{key: tier, operator: In, values: [gold, silver]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [`+family+`]}`))
			f.claim("old", "metadata: {labels: {tier: silver, karpenter.k8s.aws/instance-family: m6i}}")
			f.equal("requirements", requirementsOf(f.mustLaunch(1, &cluster.Pod{Node: "node-old", Spec: &cluster.Spec{}})), want)
		})
	}
}

func TestTypesAreListedForKwok(t *testing.T) {
	const class = "{nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass}}"
	for name, c := range map[string]struct {
		list     string
		milliCPU int64
		want     string
	}{
		"all that fit":   {"", 1000, "[large medium]"},
		"only the large": {"", 6000, "[large]"},
		"a new type":     {"{key: node.kubernetes.io/instance-type, operator: In, values: [next]}", 1000, "[next]"},
		"a banned type":  {"{key: node.kubernetes.io/instance-type, operator: NotIn, values: [medium]}", 1000, "[large]"},
	} {
		run(t, name, func(f *fixture) {
			f.pool("general", "spec: {template: {spec: "+class+"}}", requiring(c.list))
			f.claim("one", "spec: "+class)
			f.claim("two", "spec: "+class, `{metadata: {labels: {node.kubernetes.io/instance-type: large}}, status: {allocatable: {cpu: "8"}}}`)
			f.equal("requirements", requirementsOf(f.mustLaunch(c.milliCPU, &cluster.Pod{Spec: &cluster.Spec{}})), []string{"instance-type In " + c.want, "zone In [b]"})
		})
	}
}

func TestLimits(t *testing.T) {
	run(t, "count launches that the informer has not seen", func(f *fixture) {
		f.freezeClaims()
		f.pool("general", "spec: {limits: {cpu: 10, nodes: 5}}")
		f.claim("live")
		f.claim("dying", `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`)
		f.equal("requirements", requirementsOf(f.mustLaunch(4000)), []string{"instance-cpu Lt [7]", "arch In [amd64]", "zone In [b]"})
		f.equal("limits", f.group().Limits, []cloud.Limit{{Resource: "cpu", Max: 10000, Used: 8000}, {Resource: "nodes", Max: 5, Used: 2}})

		_, err := f.launch("second", 4000)
		f.equal("at maximum", errors.Is(err, cloud.ErrAtMaximum) && errors.Is(err, cloud.ErrRefused), true)
		_, err = f.launch("token", 4000)
		f.must(err)
	}, "general")
}

func TestLaunchErrors(t *testing.T) {
	for name, c := range map[string]struct {
		verb    string
		err     error
		refused bool
	}{
		"denied":        {"create", forbidden(), true},
		"throttled":     {"create", apierrors.NewTooManyRequests("slow down", 1), false},
		"reply lost":    {"create", errors.New("EOF"), false},
		"cannot search": {"get", forbidden(), false},
	} {
		run(t, name, func(f *fixture) {
			f.pool("general")
			f.failWith(failing(c.err, func(a clienttesting.Action) bool { return a.Matches(c.verb, "nodeclaims") }))
			_, err := f.launch("token", 1)
			f.equal("cause", errors.Is(err, c.err), true)
			f.equal("refused", errors.Is(err, cloud.ErrRefused), c.refused)
		})
	}
	run(t, "a pool that was just edited is only a wait", func(f *fixture) {
		f.pool("general", `status: {conditions: [{type: Ready, status: Unknown}, {type: ValidationSucceeded, status: "True"}, {type: NodeClassReady, status: "True"}]}`)
		f.equal("stands back", f.group().StandBack.Holds(), false)
		_, err := f.launch("token", 1)
		f.equal("may be repeated", err != nil && !errors.Is(err, cloud.ErrRefused), true)
	}, "general")
	run(t, "zone not allowed", func(f *fixture) {
		f.pool("general", requiring("{key: topology.kubernetes.io/zone, operator: NotIn, values: [b]}"))
		_, err := f.launch("token", 1)
		f.equal("refused", errors.Is(err, cloud.ErrRefused), true)
	})
	run(t, "a restarted process finds its claim", func(f *fixture) {
		f.pool("general", "spec: {limits: {nodes: 1}}")
		first := f.mustLaunch(1)
		f.provider = New(f.Context(), f.client, nil, func() {})
		f.equal("name", f.mustLaunch(1).GetName(), first.GetName())
	})
}

func TestFailedLaunch(t *testing.T) {
	start := func(f *fixture) *unstructured.Unstructured {
		f.pool("general")
		claim := f.mustLaunch(1)
		f.patch(nodeClaims.at("v1"), claim.GetName(), "status: {conditions: [{type: Launched, status: Unknown, reason: AwaitingReconciliation}]}")
		f.equal("instance", f.group().Instances, []cloud.Instance{{ID: cloud.InstanceID(claim.GetName()), Zone: "b", State: cloud.Pending, Weight: 1, Healthy: true, LaunchMarked: true}})
		return claim
	}
	run(t, "too slow, and then removed", func(f *fixture) {
		claim := start(f)
		f.wait(launchTimeout)
		f.contains(f.group().Instances[0].Failure, "within 45s")
		f.must(f.provider.Terminate(f.Context(), general, cloud.InstanceID(claim.GetName()), true))
		f.equal("instances", len(f.group().Instances), 0)
	}, "general")
	run(t, "an error", func(f *fixture) {
		f.patch(nodeClaims.at("v1"), start(f).GetName(), "status: {conditions: [{type: Launched, status: Unknown, reason: LaunchFailed, message: no role}]}")
		f.contains(f.group().Instances[0].Failure, "no role")
		f.equal("code", f.group().Instances[0].FailureCode, reason.LaunchFailed)
	}, "general")
	run(t, "deleted by Karpenter", func(f *fixture) {
		f.must(f.provider.resource(nodeClaims).Delete(f.Context(), start(f).GetName(), metav1.DeleteOptions{}))
		lost := f.group().Instances[0]
		f.equal("state", lost.State, cloud.Leaving)
		f.contains(lost.Failure, "deleted before it launched")
		f.equal("code", lost.FailureCode, reason.NoCapacity)

		f.wait(lostShown)
		ids, err := f.launch("token", 1)
		f.must(err)
		f.equal("a repeat", ids, []cloud.InstanceID{lost.ID})
		f.equal("instances", len(f.group().Instances), 0)
	}, "general")
}

func TestTerminate(t *testing.T) {
	run(t, "shows at once, and only if it happened", func(f *fixture) {
		f.freezeClaims()
		f.pool("general")
		f.claim("one")
		f.read()
		f.equal("another pool's claim", errors.Is(f.provider.Terminate(f.Context(), "nodepool/other", "one", true), cloud.ErrRefused), true)
		f.failWith(func(clienttesting.Action) error { return forbidden() })
		f.equal("denied", errors.Is(f.provider.Terminate(f.Context(), general, "one", true), cloud.ErrRefused), true)
		f.equal("state", f.group().Instances[0].State, cloud.InService)

		f.failWith(func(clienttesting.Action) error { return nil })
		f.must(f.provider.Terminate(f.Context(), general, "one", true))
		f.equal("state", f.group().Instances[0].State, cloud.Leaving)
		f.must(f.provider.Terminate(f.Context(), general, "one", true))
	}, "general")
}

func TestClearLaunchMarks(t *testing.T) {
	for template, want := range map[string]string{"{}": "", `{karpenter.sh/do-not-disrupt: "true"}`: "true"} {
		run(t, template, func(f *fixture) {
			f.freezeClaims()
			f.pool("general", "spec: {template: {metadata: {annotations: "+template+"}}}")
			name := f.mustLaunch(1).GetName()
			f.must(f.provider.ClearLaunchMarks(f.Context(), general, cloud.InstanceID(name)))
			f.equal("do-not-disrupt", f.stored(name).GetAnnotations()[doNotDisrupt], want)
			f.equal("the template's", f.group().Template.Annotations[doNotDisrupt], want)
			f.equal("marks", f.stored(name).GetAnnotations()[marksAnnotation], "")
			f.equal("launchMarked", f.group().Instances[0].LaunchMarked, false)
		}, "general")
	}
	run(t, "leaves what others set", func(f *fixture) {
		f.claim("one", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}`)
		f.must(f.provider.ClearLaunchMarks(f.Context(), general, "one"))
		f.must(f.provider.ClearLaunchMarks(f.Context(), general, "gone"))
		f.equal("do-not-disrupt", f.stored("one").GetAnnotations()[doNotDisrupt], "true")
	})
}
