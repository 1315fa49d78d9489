//go:build e2e

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

const asRoller = "--as=system:serviceaccount:kube-system:zoneroller"

// trying runs kubectl on the real API server, mostly as a dry run, which RBAC and admission judge like any request.
type trying struct {
	*world.World
	rights *world.Rights
}

// refused waits for the refusal, since roles and policies take a moment to come into force.
func (t trying) refused(cause string, args ...string) {
	t.eventually("refused with "+cause, args, func(output string, ok bool) bool { return !ok && strings.Contains(output, cause) })
}

func (t trying) allowed(args ...string) {
	t.eventually("allowed", args, func(_ string, ok bool) bool { return ok })
}

func (t trying) eventually(what string, args []string, is func(output string, ok bool) bool) {
	var output string
	for range 30 {
		var ok bool
		if output, ok = t.rights.Try("kubectl", args...); is(output, ok) {
			return
		}
		t.Sleep(time.Second)
	}
	t.Expect(false, "kubectl %v is %s, but says: %s", args, what, output)
}

// rollerIsConfined takes who keeps it from aws-auth: RBAC, or else the policy.
func (t trying) rollerIsConfined(cause string) {
	const dry = "--dry-run=server"
	t.allowed(asRoller, "create", "configmap", "zoneroller-any", dry)
	t.refused("only ConfigMaps whose names", asRoller, "create", "configmap", "coredns", dry)
	t.refused(cause, asRoller, "delete", "configmap", "aws-auth", dry)
	t.refused(cause, asRoller, "replace", "--raw", "/api/v1/namespaces/kube-system/configmaps/aws-auth?dryRun=All", "-f", "testdata/aws-auth.json")
	patch := func(body string) []string {
		return []string{asRoller, "patch", "pod", t.Pods("web")[0].Name, "--namespace", world.Namespace, "--type=merge", "--patch", body, dry}
	}
	t.allowed(patch(`{"metadata":{"labels":{"pod-template-hash":null},"annotations":{"zoneroller/released":"{}","argocd.argoproj.io/sync-options":"Prune=false"}}}`)...)
	t.refused("only these labels", patch(`{"metadata":{"labels":{"app":null}}}`)...)
	t.refused("only these labels", patch(`{"metadata":{"labels":{"role":"primary"}}}`)...)
	t.refused("only these annotations", patch(`{"metadata":{"annotations":{"note":"x"}}}`)...)
	t.refused("may not change the spec", patch(`{"spec":{"activeDeadlineSeconds":1}}`)...)
	t.refused("may not change the spec", patch(`{"metadata":{"ownerReferences":null}}`)...)
}

func (t trying) left() string {
	output, _ := t.rights.Try("kubectl", "get", "-o", "name", "-l", "app.kubernetes.io/name=zoneroller",
		"serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings")
	return output
}

// TestChartRights follows what each party may do, through an install, an upgrade and two uninstalls.
func TestChartRights(t *testing.T) {
	t.Parallel()
	report(t, world.NewPool(t, 1).Play(func(w *world.World) {
		w.Group("general", a, b)
		w.Deployment("web", 2)
		w.Settle()
		rights := w.Restrict()
		try := trying{w, rights}
		// kubectl reads a pod before it patches it, which the roller does not.
		try.allowed("create", "clusterrole", "get-pods", "--verb=get", "--resource=pods")
		try.allowed("create", "clusterrolebinding", "get-pods", "--clusterrole=get-pods", "--serviceaccount=kube-system:zoneroller")
		values := func(groups string) []string {
			return []string{"zoneroller", "../../deploy/chart", "--set", "image.repository=zoneroller,replicas=1," + groups +
				",rbac.operators[0].kind=User,rbac.operators[0].name=operator,rbac.planners[0].kind=User,rbac.planners[0].name=planner"}
		}
		expectAllowed := func(who string) {
			// A command looks for an installation in other namespaces, where it may.
			denied := lo.Without(rights.Denied(), "GET /api/v1/configmaps")
			w.Expect(len(denied) == 0, "%s is denied nothing: %v", who, lo.Uniq(denied))
		}

		rights.Helm(append([]string{"install"}, values("asg={general}")...)...)()
		try.allowed("--as=operator", "get", "nodes")
		try.refused("forbidden", "--as=operator", "create", "configmap", "aws-auth")
		try.refused("forbidden", "--as=operator", "apply", "--server-side", "--validate=false", "-f", "testdata/aws-auth.json")
		try.refused("forbidden", "--as=operator", "get", "pods", "--all-namespaces")
		try.allowed("create", "--validate=false", "-f", "testdata/aws-auth.json")
		try.rollerIsConfined("Forbidden")

		rights.OfUser("planner")
		succeeds(w, "plan", "--assume-outdated")
		expectAllowed("a planner")
		rights.OfUser("operator")
		expectWords(w, exits(w, 1, "plan").Stderr, "may not", "list pods")
		succeeds(w, "pause", "--all") // the first order, which creates its ConfigMap
		rights.Denied()

		rights.Helm(append([]string{"upgrade"}, values("asgTags={team=platform}")...)...)()
		try.rollerIsConfined("only ConfigMaps whose names")

		// The Job is still at work when Helm gives up.
		output, ok := rights.Try("helm", "uninstall", "zoneroller", "--timeout", "8s")
		w.Expect(!ok, "the uninstall times out: %s", output)
		try.rollerIsConfined("only ConfigMaps whose names")
		succeeds(w, runAs(w, rights, "cleanup").Spec.Containers[0].Args...)
		expectAllowed("cleanup")
		complete(w, podOf(w, "cleanup"))

		try.allowed("delete", "jobs,pods", "-l", "app.kubernetes.io/name=zoneroller", "--force")

		// The roles that it has left are no obstacle, and the next uninstall takes them along.
		rights.Helm(append([]string{"install", "--replace"}, values("asgTags={team=platform}")...)...)()
		uninstalled := rights.Helm("uninstall", "zoneroller", "--timeout", "90s")
		succeeds(w, runAs(w, rights, "cleanup").Spec.Containers[0].Args...)
		complete(w, podOf(w, "cleanup"))
		uninstalled()
		w.Expect(!strings.Contains(try.left(), "zoneroller"), "no right is left: %s", try.left())
	}))
}
