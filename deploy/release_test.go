//go:build e2e

package deploy_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/internal/stored"
	"zoneroller/roller/journal"
	"zoneroller/test/controlplane"
)

const namespace = "kube-system"

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func TestLifeOfARelease(t *testing.T) {
	ctx, plane := t.Context(), controlplane.Start(t)
	t.Setenv("KUBECONFIG", plane.Kubeconfig)
	admin := kubernetes.NewForConfigOrDie(plane.Config)
	config := rest.CopyConfig(plane.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:zoneroller"
	roller := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(namespace)

	own := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: journal.Name("asg/general"), Labels: map[string]string{stored.Label: "journal"},
	}}
	foreign := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "aws-auth"}}
	update := func(object *corev1.ConfigMap) error {
		_, err := roller.Update(ctx, object, metav1.UpdateOptions{})
		return err
	}
	deploy := func(args ...string) {
		run(t, "helm", append([]string{"upgrade", "--install", "zoneroller", "chart", "-n", namespace, namedGroups}, args...)...)
	}

	deploy()
	eventually(t, "the roller can create its journal", func() bool {
		_, err := roller.Create(ctx, own, metav1.CreateOptions{})
		return err == nil
	})
	lo.Must(admin.CoreV1().ConfigMaps(namespace).Create(ctx, foreign, metav1.CreateOptions{}))
	if errOwn, errForeign := update(own), update(foreign); errOwn != nil || !apierrors.IsForbidden(errForeign) {
		t.Fatalf("with named groups, its journal: %v; another ConfigMap: %v", errOwn, errForeign)
	}

	deploy("--set", "asg={other}")
	if role := run(t, "kubectl", "get", "role", "zoneroller", "-n", namespace, "-o", "yaml"); !strings.Contains(role, own.Name) {
		t.Errorf("the journal of a dropped group is out of reach:\n%s", role)
	}

	deploy("--set", "asgTags={team}")
	eventually(t, "the admission policy guards other ConfigMaps", func() bool {
		return apierrors.IsInvalid(update(foreign)) && update(own) == nil
	})

	uninstall := exec.CommandContext(ctx, "helm", "uninstall", "zoneroller", "-n", namespace)
	if err := uninstall.Start(); err != nil {
		t.Fatal(err)
	}
	pod := awaitCleanupPod(t, admin)
	_, err := admin.AppsV1().Deployments(namespace).Get(ctx, "zoneroller", metav1.GetOptions{})
	_, renewal := kubernetes.NewForConfigOrDie(config).CoordinationV1().Leases(namespace).
		Update(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "zoneroller"}}, metav1.UpdateOptions{})
	if !apierrors.IsNotFound(err) || !apierrors.IsForbidden(renewal) {
		t.Errorf("cleanup started while a roller could still lead (the Deployment: %v; the Lease: %v)", err, renewal)
	}

	// No kubelet runs here.
	cleanup := exec.CommandContext(ctx, os.Getenv("ZONEROLLER_BINARY"), pod.Spec.Containers[0].Args...)
	if err := roller.Delete(ctx, own.Name, metav1.DeleteOptions{}); err != nil {
		t.Errorf("cleanup may not delete the journal: %v", err)
	}
	if output, err := cleanup.CombinedOutput(); err != nil {
		t.Fatalf("cleanup: %v\n%s", err, output)
	}
	run(t, "kubectl", "patch", "pod", pod.Name, "-n", namespace, "--subresource=status", "-p", `{"status":{"phase":"Succeeded"}}`)
	if err := uninstall.Wait(); err != nil {
		t.Fatal(err)
	}
	const kinds = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,jobs,validatingadmissionpolicies"
	if left := run(t, "kubectl", "get", kinds, "-A", "-l", "app.kubernetes.io/name=zoneroller", "-o", "name"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func awaitCleanupPod(t *testing.T, admin kubernetes.Interface) corev1.Pod {
	t.Helper()
	var pods *corev1.PodList
	eventually(t, "the cleanup Job has a pod", func() bool {
		pods = lo.Must(admin.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=cleanup"}))
		return len(pods.Items) > 0
	})
	return pods.Items[0]
}
