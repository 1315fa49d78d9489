//go:build e2e

package karpenter

import (
	"fmt"
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/test/controlplane"
)

// A real API server judges a claim by the rules of the AWS provider's oldest and newest CRDs.
func TestClaimPassesTheCRDs(t *testing.T) {
	var claim *unstructured.Unstructured
	run(t, "build", func(f *fixture) {
		f.pool("general", "spec: {limits: {cpu: 100, memory: 400Gi}, template: {metadata: {labels: {team: data}}, spec: {expireAfter: 720h}}}",
			requiring(`{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}, {key: tier, operator: Exists},
  {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand], minValues: 2}`))
		claim = f.mustLaunch(1500, &cluster.Pod{Spec: &cluster.Spec{NodeSelector: map[string]string{
			"karpenter.k8s.aws/ec2nodeclass": "default", "karpenter.k8s.aws/instance-family": "m6i", poolLabel: "general",
			"beta.kubernetes.io/arch": "amd64", corev1.LabelHostname: "old", zoneIDLabel: "use2-az2",
		}}})
	})
	for _, version := range []string{"1.0.8", "1.15.3"} {
		t.Run(version, func(t *testing.T) {
			plane := controlplane.Start(t, controlplane.SchedulerOnly)
			for _, verb := range [][]string{{"create", "--validate=false"}, {"wait", "--for=condition=Established"}} {
				crd := fmt.Sprintf("testdata/nodeclaims-%s.yaml", version)
				args := append([]string{"--kubeconfig", plane.Kubeconfig, "--cache-dir", t.TempDir()}, verb[0], verb[1], "-f", crd)
				if out, err := exec.CommandContext(t.Context(), "kubectl", args...).CombinedOutput(); err != nil {
					t.Fatalf("kubectl %s: %v: %s", verb[0], err, out)
				}
			}
			claims := dynamic.NewForConfigOrDie(plane.Config).Resource(nodeClaims.at("v1"))
			strict := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
			if _, err := claims.Create(t.Context(), claim, strict); err != nil {
				t.Errorf("the claim is refused: %v", err)
			}

			bad := claim.DeepCopy()
			bad.SetName(claimName(general, cloud.Token("bad")))
			bad.Object["spec"].(map[string]any)["requirements"] = []any{map[string]any{"key": "karpenter.k8s.aws/unlisted", "operator": "Exists"}}
			if _, err := claims.Create(t.Context(), bad, strict); !apierrors.IsInvalid(err) {
				t.Errorf("a restricted key: got %v, so the CRD's rules are not in force", err)
			}
		})
	}
}
