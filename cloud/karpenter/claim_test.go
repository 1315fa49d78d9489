package karpenter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

func TestCapacityTypeIsKept(t *testing.T) {
	for _, c := range []struct{ was, allowed, want string }{
		{"on-demand", "spot, on-demand", "[on-demand]"},
		{"on-demand", "spot", "[spot]"},
		{"reserved", "spot, on-demand, reserved", "[on-demand reserved]"},
		{"spot", "spot, on-demand", "[on-demand spot]"},
	} {
		run(t, c.was+" in a pool of "+c.allowed, func(f *fixture) {
			f.pool("general", requiring("{key: karpenter.sh/capacity-type, operator: In, values: ["+c.allowed+"]}"))
			f.claim("old", "metadata: {labels: {karpenter.sh/capacity-type: "+c.was+"}}")
			ids, err := f.provider.Launch(f.Context(), general, cloud.Launch{Token: "token", Zone: "b", Replaces: "old"})
			f.must(err)
			f.equal("requirement", requirementsOf(f.stored(string(ids[0])))[0], "capacity-type In "+c.want)
		})
	}
}

func TestRefill(t *testing.T) {
	const capacity = "{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}"
	refill := func(f *fixture) {
		needs := cluster.Resources{MilliCPU: 3500, Extended: map[corev1.ResourceName]int64{"example.com/fuse": 20}}
		ids, err := f.provider.Launch(f.Context(), general, cloud.Launch{Token: "token", Zone: "b", Needs: needs})
		f.must(err)
		claim := f.stored(string(ids[0]))
		f.contains(strings.Join(requirementsOf(claim), "; "), "capacity-type In [on-demand]")
		f.contains(strings.Join(requirementsOf(claim), "; "), "arch In [amd64]")
		asked := cluster.ResourcesOf(decodeClaim(claim).Spec.Resources.Requests)
		f.equal("requests", fmt.Sprint(asked.MilliCPU, asked.Extended), "3500 map[]")
	}
	run(t, "resembles the claim that has gone, within the pool's limit", func(f *fixture) {
		f.pool("general", requiring(capacity), "spec: {limits: {cpu: 8}}")
		f.claim("another", "metadata: {labels: {karpenter.sh/capacity-type: spot, kubernetes.io/arch: arm64}}")
		f.claim("old", "metadata: {labels: {karpenter.sh/capacity-type: on-demand}}")
		f.group()
		f.must(f.provider.Terminate(f.Context(), general, "old", false))
		f.wait(time.Minute)
		refill(f)
	}, "general")
	run(t, "resembles a neighbour after a restart", func(f *fixture) {
		f.pool("general", requiring(capacity))
		f.claim("far", "metadata: {labels: {karpenter.sh/capacity-type: spot, topology.kubernetes.io/zone: a}}")
		f.claim("near", "metadata: {labels: {karpenter.sh/capacity-type: on-demand}}")
		refill(f)
	}, "general")
}

func TestClaimKeepsConvertedKubeletSettings(t *testing.T) {
	run(t, "Karpenter 1.0", func(f *fixture) {
		f.pool("general", `metadata: {annotations: {`+kubeletAnnotation+`: '{"maxPods":110}'}}`)
		f.equal("annotation", f.mustLaunch(1).GetAnnotations()[kubeletAnnotation], `{"maxPods":110}`)
	})
}

func TestSplit(t *testing.T) {
	// asks launches for twelve CPUs of pods and one of DaemonSets, while Karpenter deletes every claim.
	asks := func(f *fixture, allowedType string, pauses ...time.Duration) string {
		f.pool("general", requiring("{key: node.kubernetes.io/instance-type, operator: In, values: ["+allowedType+"]}"))
		f.claim("old")
		pods := slices.Repeat([]*cluster.Pod{{Spec: &cluster.Spec{Requests: cluster.Resources{MilliCPU: 2000, Pods: 1}}}}, 6)
		var asked []string
		for n, pause := range pauses {
			f.wait(pause)
			ids, err := f.provider.Launch(f.Context(), general, cloud.Launch{
				Token: cloud.Token(fmt.Sprint(n)), Zone: "b", Replaces: "old", Pods: pods, Needs: cluster.Resources{MilliCPU: 13000, Pods: 7},
			})
			f.must(err)
			asked = append(asked, fmt.Sprint(amount(decodeClaim(f.stored(string(ids[0]))).Spec.Resources.Requests, corev1.ResourceCPU)))
			f.must(f.provider.resource(nodeClaims).Delete(f.Context(), string(ids[0]), metav1.DeleteOptions{}))
			f.wait(0)
		}
		return strings.Join(asked, " ")
	}
	const soon = 10 * time.Minute
	run(t, "halves down to the largest pod, and starts over", func(f *fixture) {
		f.equal("thousandths of a CPU", asks(f, "small", soon, soon, soon, soon, soon, soon), "13000 7000 4000 3000 13000 7000")
	})
	run(t, "only after three losses while the old type is allowed", func(f *fixture) {
		f.equal("thousandths of a CPU", asks(f, "medium", soon, soon, soon, soon, soon), "13000 13000 13000 7000 4000")
	})
	run(t, "forgets a shortage", func(f *fixture) {
		f.equal("thousandths of a CPU", asks(f, "small", soon, lossRemembered), "13000 13000")
	})
}

func TestAWholeClaimAsksOnlyForWhatATypeCanHave(t *testing.T) {
	extended := map[corev1.ResourceName]int64{"nvidia.com/gpu": 4, "example.com/fuse": 20, "example.com/dongle": 1}
	pod := &cluster.Pod{Spec: &cluster.Spec{Requests: cluster.Resources{Extended: map[corev1.ResourceName]int64{"example.com/dongle": 1}}}}
	asked := cluster.ResourcesOf(sizable(cloud.Launch{Needs: cluster.Resources{MilliCPU: 3800, Extended: extended}, Pods: []*cluster.Pod{pod}}))
	if got := fmt.Sprint(asked.MilliCPU, asked.Extended); got != "3800 map[example.com/dongle:1 nvidia.com/gpu:4]" {
		t.Errorf("the claim asks for %s", got)
	}
}
