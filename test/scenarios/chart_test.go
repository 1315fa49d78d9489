//go:build e2e

package scenarios

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// TestChart has a control plane to itself, because roles and admission policies would outlast a wipe.
func TestChart(t *testing.T) {
	t.Parallel()
	report(t, world.NewPool(t, 1).Play(func(w *world.World) {
		g := w.Group("general", a, b)
		g.Max, g.Tags["zoneroller/managed"] = 2, "true"
		w.StatefulSet("db", []string{a, b})
		enforcePolicy(w)
		rights := w.Restrict()
		expectAllowed := func(who string) {
			denied := rights.Denied()
			w.Expect(len(denied) == 0, "%s is denied nothing: %v", who, lo.Uniq(denied))
		}
		rights.Helm("install", "zoneroller", "../../deploy/chart", "--set", strings.Join([]string{
			"image.repository=zoneroller", "asg={general}", "aws.roleArn=arn:aws:iam::111122223333:role/zoneroller",
			"settings.ROLLER_CAN_INCREASE_MAX=true", "rbac.operators[0].kind=User", "rbac.operators[0].name=operator",
			"rbac.viewers[0].kind=User", "rbac.viewers[0].name=viewer",
		}, ","))()

		delete(w.Env, "ROLLER_LEADER_ELECT")
		runAs(w, rights, "roller")
		r := w.Begin()
		w.Finish()
		w.Expect(w.Leader() == r && w.MovesOf("db") == 2, "the leader moves both members")

		tested := rights.Helm("test", "zoneroller")
		succeeds(w, runAs(w, rights, "doctor").Spec.Containers[0].Args...)
		complete(w, podOf(w, "doctor"))
		tested()

		g.Release()
		awaitEviction(w)
		r.Stop()
		expectAllowed("the roller")

		rights.OfUser("operator")
		succeeds(w, "pause", "general")
		first := rights.Denied()
		w.Expect(slices.Equal(first, []string{"POST /api/v1/namespaces/kube-system/configmaps"}), "the first order may not create just any ConfigMap, and applies its own: %v", first)
		for _, args := range [][]string{{"status"}, {"pause", "--all"}, {"approve", "general"}, {"replace", g.Outdated()[0].Node}} {
			succeeds(w, args...)
		}
		rights.OfUser("viewer")
		succeeds(w, "status")
		expectAllowed("an operator or a viewer")
		w.Expect(w.Command("resume", "--all").Code == 1 && len(rights.Denied()) == 1, "a viewer gives no orders")

		w.Expect(len(w.Leftovers()) > 0, "the release is uninstalled in mid-roll")
		failEvictedJobPods(w)
		uninstalled := rights.Helm("uninstall", "zoneroller")
		succeeds(w, runAs(w, rights, "cleanup").Spec.Containers[0].Args...)
		expectAllowed("cleanup")
		// If cleanup evicted its own pod, this is the successor.
		complete(w, podOf(w, "cleanup"))
		uninstalled()
		expectRecordsGone(w)
		w.Clean()
	}))
}

// TestChartApplied installs as a pipeline without Helm's hooks would: every object at once, and again on each run.
func TestChartApplied(t *testing.T) {
	t.Parallel()
	report(t, world.NewPool(t, 1).Play(func(w *world.World) {
		g := w.Group("general", a, b)
		g.Tags["zoneroller/managed"] = "true"
		w.StatefulSet("db", []string{a, b})
		rights := w.Restrict()
		for _, tag := range []string{"1", "1", "2"} {
			rights.Apply("zoneroller", "../../deploy/chart", "--set", "image.repository=zoneroller,asg={general},replicas=1,image.tag=v"+tag)
		}
		w.Await("each Job has its pod", func() bool { return len(jobPods(w)) == 4 })
		delete(w.Env, "ROLLER_LEADER_ELECT")
		// No leader is there yet to make cleanup refuse.
		shown := w.Command(runAs(w, rights, "cleanup").Spec.Containers[0].Args...)
		w.Expect(shown.Code == 0 && strings.Contains(shown.Stdout, "still installed"), "the cleanup Job does nothing: %+v", shown)
		for _, pod := range jobPods(w) {
			complete(w, pod)
		}

		runAs(w, rights, "roller")
		w.Begin()
		w.Finish()
		denied := rights.Denied()
		w.Expect(w.MovesOf("db") == 2 && len(denied) == 0, "the roller moves both members, and is denied nothing: %v", lo.Uniq(denied))
	}))
}

func jobPods(w *world.World) []*core.Pod {
	return kube.Pods.Where(w, func(p *core.Pod) bool { return kube.Owner(p).Kind == "Job" && kube.Ready(p) })
}

func complete(w *world.World, pod *core.Pod) {
	kube.Pods.EditStatus(w, pod, func(p *core.Pod) { p.Status.Phase = core.PodSucceeded })
}

// podOf waits until one of the chart's pods runs.
func podOf(w *world.World, component string) (pod *core.Pod) {
	w.Await("a pod of the "+component+" runs", func() (found bool) {
		pod, found = lo.Find(kube.Pods.List(w), func(p *core.Pod) bool { return p.Labels["app.kubernetes.io/component"] == component && kube.Ready(p) })
		return found
	})
	return pod
}

// runAs gives the next process the variables and the token of one of the chart's pods.
func runAs(w *world.World, rights *world.Rights, component string) *core.Pod {
	pod := podOf(w, component)
	for _, v := range pod.Spec.Containers[0].Env {
		if v.ValueFrom == nil && v.Name != "ROLLER_HTTP_ADDR" {
			w.Env[v.Name] = v.Value
		}
	}
	w.Env["HOSTNAME"] = pod.Name
	rights.OfServiceAccount(pod.Spec.ServiceAccountName)
	return pod
}

// enforcePolicy also faults a denied call, which the roller might otherwise work around.
func enforcePolicy(w *world.World) {
	var policy struct{ Statement []struct{ Action []string } }
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile("../../deploy/iam/policy.json")), &policy))
	for _, statement := range policy.Statement {
		w.AWS.Allowed = append(w.AWS.Allowed, statement.Action...)
	}
	signedIn := false
	w.Intercept = func(r world.Request) world.Fate {
		if r.Action == "AssumeRoleWithWebIdentity" {
			signedIn = true
		} else if r.AWS {
			allowed := slices.ContainsFunc(w.AWS.Allowed, func(action string) bool { return strings.HasSuffix(action, ":"+r.Action) })
			w.Expect(signedIn && allowed, "%s is called through IRSA, and is in the policy", r.Action)
		}
		return world.Delivered
	}
}

// failEvictedJobPods does as a real kubelet. A Job with a failure policy holds on to such a pod until it has failed.
func failEvictedJobPods(w *world.World) {
	w.Control(func(*alarm.Clock) {
		for _, p := range kube.Pods.List(w) {
			if kube.Owner(p).Kind == "Job" && p.DeletionTimestamp != nil && !kube.Finished(p) {
				kube.Pods.EditStatus(w, p, func(p *core.Pod) { p.Status.Phase = core.PodFailed })
			}
		}
	})
}
