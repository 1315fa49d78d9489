package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	admission "k8s.io/api/admissionregistration/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func neverRestarted(t *core.PodTemplateSpec) { t.Spec.RestartPolicy = core.RestartPolicyNever }

func readinessProbe(t *core.PodTemplateSpec) {
	t.Spec.Containers[0].ReadinessProbe = &core.Probe{ProbeHandler: core.ProbeHandler{Exec: &core.ExecAction{Command: []string{"true"}}}}
}

// keepsUp expects the workloads together to have so many Ready pods from now on.
func keepsUp(w *world.World, least int, apps ...string) {
	w.Settle()
	w.Control(func(*alarm.Clock) {
		w.Expect(lo.SumBy(apps, func(app string) int { return readyCount(w, app) }) >= least, "%v keep %d Ready pods", apps, least)
	})
}

// selfRestarting is a database whose operator replaces its members itself, so that they look like jobs.
func selfRestarting(w *world.World, options ...world.Option) {
	threeGroupsInOneZone(w)
	w.Operated("etcd", []string{a, a, a}, append(options, neverRestarted, world.ApartFrom("etcd"))...)
	keepsUp(w, 2, "etcd")
}

var _ = add("probed-members-are-no-jobs", embeddedOnly, func(w *world.World) {
	selfRestarting(w, readinessProbe)
	w.Begin()
	w.Expect(w.Until(50*time.Minute, w.Rolled), "nothing waits for the members to finish")
	w.Finish()
})

var _ = add("overdue-members-go-one-at-a-time", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "10m"
	selfRestarting(w)
	w.Begin()
	w.Finish()
	expectMovesOf(w, "etcd", 3)
})

var _ = add("overdue-members-have-to-recover", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_JOB_TIMEOUT"] = "10m"
	selfRestarting(w)
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "etcd" && !w.AWS.Instance(p.Spec.NodeName).Founding }
	w.Begin()
	w.Says("RollHalted", "etcd")
})

var _ = add("quorum-label-on-a-shared-file-system", embeddedOnly, func(w *world.World) {
	groups := threeGroupsInOneZone(w)
	for _, group := range groups {
		w.SharedDisk(group)
		w.Deployment(group, 1, world.On(group), world.Claim(group), world.Label("zoneroller/quorum", "voters"))
	}
	keepsUp(w, 2, groups...)
	w.Control(func(*alarm.Clock) {
		for _, group := range groups {
			w.Expect(readyCount(w, group) <= 1, "no member runs twice")
		}
	})
	w.Begin()
	w.Finish()
})

func ownSet(w *world.World, set string) {
	kube.StatefulSets.Edit(w, kube.StatefulSets.Get(w, world.Namespace, set), func(s *apps.StatefulSet) {
		s.OwnerReferences = []meta.OwnerReference{{APIVersion: "example.com/v1", Kind: "RedisCluster", Name: "cache", UID: "cache", Controller: new(true)}}
	})
}

// Leaders and followers are two StatefulSets of one owner, each with its own budget.
var _ = add("two-sets-of-one-owner", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	for _, set := range []string{"cache-leader", "cache-follower"} {
		w.StatefulSet(set, abc)
		w.MaxUnavailable(set, "1")
		ownSet(w, set)
	}
	keepsUp(w, 5, "cache-leader", "cache-follower")
	w.Begin()
	w.Finish()
})

// voterWithoutAPod has three voters with a controller each, and admission refuses the pod of one.
func voterWithoutAPod(voter func(w *world.World, name, zone string)) func(*world.World) {
	return func(w *world.World) {
		w.Group("general", abc...)
		voters := []string{"va", "vb", "vc"}
		for n, name := range voters {
			voter(w, name, abc[n])
		}
		w.Settle()
		lift := w.RefusePods("vc", "denied by policy")
		kube.Pods.Delete(w, w.Pods("vc")[0])
		w.Want("vc", 0)
		w.Sleep(5 * time.Minute)
		keepsUp(w, 2, voters...)
		w.Begin()
		awaitAdvice(w, "MemberDown", "default/va")
		w.Sleep(30 * time.Minute)
		lift()
		w.Want("vc", 1)
		w.Finish()
	}
}

var (
	_ = add("member-set-without-a-pod", embeddedOnly, voterWithoutAPod(func(w *world.World, name, zone string) {
		w.StatefulSet(name, []string{zone})
		ownSet(w, name)
	}))
	_ = add("member-deployment-without-a-pod", embeddedOnly, voterWithoutAPod(func(w *world.World, name, zone string) {
		w.Disk(name, zone)
		w.Deployment(name, 1, world.Claim(name), world.Label("zoneroller/quorum", "voters"))
	}))
)

// One chart's sets take turns, and the third, which is sick, blocks neither.
var _ = add("sets-of-one-release-take-turns", embeddedOnly, func(w *world.World) {
	release := world.Label("app.kubernetes.io/instance", "shop")
	w.Group("general", a, b)
	w.StatefulSet("master", []string{a}, release)
	w.StatefulSet("replicas", []string{a, b}, release)
	w.StatefulSet("search", []string{b}, release)
	keepsUp(w, 2, "master", "replicas")
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "search" }
	w.Want("search", 0)
	w.Begin()
	w.Finish()
})

// availableBeside expects every eviction to leave another pod of the workloads that has been Ready for so long.
func availableBeside(w *world.World, long time.Duration, apps ...string) {
	w.OnEviction(func(evicted *core.Pod) {
		pods := lo.FlatMap(apps, func(app string, _ int) []*core.Pod { return w.Pods(app) })
		w.Expect(slices.ContainsFunc(pods, func(p *core.Pod) bool {
			return p.UID != evicted.UID && p.DeletionTimestamp == nil && kube.Ready(p) &&
				time.Since(kube.Condition(p, core.PodReady).LastTransitionTime.Time) > long-time.Second
		}), "another pod is available when %s goes", evicted.Name)
	})
}

var _ = add("turns-last-for-min-ready", embeddedOnly, func(w *world.World) {
	const copies = 8 * time.Minute
	w.Group("general", a)
	for _, set := range []string{"master", "replicas"} {
		w.StatefulSet(set, []string{a}, world.Label("app.kubernetes.io/instance", "shop"))
		kube.StatefulSets.Edit(w, kube.StatefulSets.Get(w, world.Namespace, set), func(s *apps.StatefulSet) { s.Spec.MinReadySeconds = int32(copies.Seconds()) })
	}
	w.Settle()
	w.Sleep(time.Hour)
	availableBeside(w, copies, "master", "replicas")
	w.Begin()
	w.Finish()
})

var _ = add("last-replica-waits-for-min-ready", embeddedOnly, func(w *world.World) {
	const warm = 25 * time.Minute
	w.Group("general", a)
	w.Deployment("shop", 2)
	kube.Deployments.Edit(w, kube.Deployments.Get(w, world.Namespace, "shop"), func(d *apps.Deployment) { d.Spec.MinReadySeconds = int32(warm.Seconds()) })
	w.Settle()
	for _, set := range kube.ReplicaSets.List(w) {
		kube.ReplicaSets.Edit(w, set, func(s *apps.ReplicaSet) { s.Spec.MinReadySeconds = int32(warm.Seconds()) })
	}
	w.Sleep(time.Hour)
	availableBeside(w, warm, "shop")
	w.Begin()
	w.Finish()
	w.Expect(!w.Logged("DrainTimeout"), "no drain times out")
})

// Only the active member of three is Ready, by design. The standbys vote all the same.
var _ = add("unready-members-vote", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.StatefulSet("safe", abc, world.StartsIn(6*time.Minute))
	w.Settle()
	w.Control(func(*alarm.Clock) {
		running := lo.CountBy(w.Pods("safe"), func(p *core.Pod) bool { return p.Status.Phase == core.PodRunning && p.DeletionTimestamp == nil })
		w.Expect(running >= 2, "two of the three voters run at all times")
	})
	w.Sick = func(p *core.Pod) bool { return p.Labels["app"] == "safe" && p.Name != "safe-0" }
	w.Want("safe", 1)
	w.Begin()
	w.Await("the standbys' nodes are replaced", func() bool { return len(g.Outdated()) == 1 })
	awaitAdvice(w, "MemberDown", "default/safe-0")
	expectLaunchCount(w, 2)
})

// injectorBesideItsPods has the only pod of a webhook that fails open share a node with the pods that it injects.
func injectorBesideItsPods(name string, options ...world.Option) func(*world.World) {
	return func(w *world.World) {
		w.Group("general", a)
		w.Deployment(name, 1, options...)
		kube.Services.Create(w, &core.Service{
			ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: name},
			Spec:       core.ServiceSpec{Selector: map[string]string{"app": name}, Ports: []core.ServicePort{{Port: 443}}},
		})
		kube.Mutators.Create(w, &admission.MutatingWebhookConfiguration{ObjectMeta: meta.ObjectMeta{Name: name}, Webhooks: []admission.MutatingWebhook{{
			Name: "sidecar.example.com", FailurePolicy: new(admission.Ignore),
			ClientConfig: admission.WebhookClientConfig{Service: &admission.ServiceReference{Namespace: world.Namespace, Name: name}},
			Rules: []admission.RuleWithOperations{{
				Operations: []admission.OperationType{admission.Create},
				Rule:       admission.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}}})
		w.Deployment("web", 4)
		w.StatefulSet("queue", []string{a})
		w.Settle()
		seen := map[string]bool{}
		w.Control(func(*alarm.Clock) {
			for _, p := range slices.Concat(w.Pods("web"), w.Pods("queue")) {
				w.Expect(seen[string(p.UID)] || readyCount(w, name) > 0, "pod %s gets its sidecar", p.Name)
				seen[string(p.UID)] = true
			}
		})
		w.Begin()
		w.Finish()
	}
}

var (
	_ = add("injector-starts-first", embeddedOnly, injectorBesideItsPods("injector"))
	_ = add("injector-goes-alone", embeddedOnly|crashed, injectorBesideItsPods("injector", evictedFirst))
	_ = add("injector-goes-alone-and-last", embeddedOnly, injectorBesideItsPods("zipper", evictedFirst))
)

// The workers of a streaming job never end, and are never restarted in place. They belong to their manager's Deployment.
var _ = add("streaming-workers-move", embeddedOnly, func(w *world.World) {
	g := w.Group("general", slices.Concat(abc, abc)...)
	w.Deployment("jobmanager", 1)
	w.Workers("taskmanager", "jobmanager", 6, neverRestarted, world.CPU("2"))
	keepsUp(w, 1, "jobmanager")
	w.Begin()
	w.Expect(w.Until(55*time.Minute, w.Rolled), "six nodes are replaced within the hour, but %d are left", len(g.Outdated()))
	w.Finish()
})

// primaryBesideItsReplica has an operator promote the replica once that is Ready on a node without a cordon.
// protect keeps the pod with the label role=leader from being evicted.
func primaryBesideItsReplica(first string, protect func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		zonalGroup(w, "general")
		w.Operated("pg", []string{a, a})
		protect(w)
		primary := first
		w.Control(func(*alarm.Clock) {
			cordoned, free := lo.FilterReject(w.Pods("pg"), func(p *core.Pod, _ int) bool { return nodeIsCordoned(w, p.Spec.NodeName) })
			if heir, ok := lo.Find(free, kube.Ready); ok && slices.ContainsFunc(cordoned, func(p *core.Pod) bool { return p.Name == primary }) {
				primary = heir.Name
			}
			for _, p := range w.Pods("pg") {
				if want := lo.Ternary(p.Name == primary, "leader", "follower"); p.Labels["role"] != want {
					kube.Pods.Edit(w, p, func(p *core.Pod) { p.Labels["role"] = want })
				}
			}
		})
		keepsUp(w, 1, "pg")
		w.Begin()
		w.Finish()
		w.Expect(len(w.Moves) == 2 && w.Moves[1].Pod.Name == first && !w.Logged("DrainTimeout"), "the replica moves, and then the primary")
	}
}

func budgetOver(w *world.World, name string, labels map[string]string) {
	kube.Budgets.Create(w, &policy.PodDisruptionBudget{ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: name}, Spec: policy.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &meta.LabelSelector{MatchLabels: labels},
	}})
}

func budgetOverTheLeader(w *world.World) {
	budgetOver(w, "pg-leader", map[string]string{"role": "leader"})
}

func webhookOverTheLeader(w *world.World) {
	w.Webhook(func(p *core.Pod) string { return lo.Ternary(p.Labels["role"] == "leader", "it is the leader", "") })
}

var (
	_ = add("primary-beside-its-replica", embeddedOnly|crashed, primaryBesideItsReplica("pg-0", budgetOverTheLeader))
	_ = add("primary-after-its-replica", embeddedOnly, primaryBesideItsReplica("pg-1", budgetOverTheLeader))
	_ = add("primary-behind-a-webhook", embeddedOnly, primaryBesideItsReplica("pg-0", webhookOverTheLeader))
)

var _ = add("budget-that-can-never-open", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	w.StatefulSet("db", []string{a})
	w.StatefulSet("vault", []string{a})
	w.MinAvailable("vault", "1")
	firstNodeStays(w, g, "BudgetNeverOpen", "default/vault-0", "vault-min")
	w.MinAvailable("vault", "0")
	w.Finish()
	expectMovesOf(w, "db", 1)
})

var _ = add("budget-of-an-owned-set-that-can-never-open", embeddedOnly, func(w *world.World) {
	g := w.Group("general", a)
	for _, set := range []string{"vault", "vault-ui"} {
		w.StatefulSet(set, []string{a})
		ownSet(w, set)
	}
	w.MinAvailable("vault", "1")
	firstNodeStays(w, g, "BudgetNeverOpen", "default/vault-0", "vault-min")
	w.MinAvailable("vault", "0")
	w.Finish()
})

// The neighbour's refusal shows only in the drain, by when the member has moved.
var _ = add("member-stays-on-the-spare", embeddedOnly, func(w *world.World) {
	g := zonalGroup(w, "general")
	g.MayGrow = true
	w.StatefulSet("db", []string{a})
	w.Operated("vault", []string{a})
	w.MinAvailable("vault", "1")
	w.Begin()
	w.Says("DrainTimeout")
	w.Sleep(time.Hour)
	expectMovesOf(w, "db", 1)
	w.Expect(w.Logged("GroupGrew", "default/db-0"), "the group says that it keeps the spare, and for which pod")
})

// The primary's budget never opens, and a cordon sets off no switchover.
var _ = add("primary-never-yields", embeddedOnly, func(w *world.World) {
	g := w.Group("general", abc...)
	w.Limits.Silence = 24 * time.Hour
	w.StatefulSet("pg", abc)
	w.Deployment("web", 6)
	primary := "pg-0"
	w.Control(func(*alarm.Clock) {
		for _, p := range w.Pods("pg") {
			if want := lo.Ternary(p.Name == primary, "master", "replica"); p.Labels["spilo-role"] != want {
				kube.Pods.Edit(w, p, func(p *core.Pod) { p.Labels["spilo-role"] = want })
			}
		}
	})
	budgetOver(w, "pg-master", map[string]string{"spilo-role": "master"})
	w.Begin()
	w.Sleep(time.Hour)
	w.Expect(len(g.Outdated()) == 1 && advised(w, "DrainTimeout", "pg-0") && len(w.Cordoned()) == 0, "the replicas' nodes are replaced, and the primary is named")
	w.Note("the owner switches over")
	primary = "pg-1"
	w.Finish()
})

// Three sets of ingesters, one for each replication zone, are under one budget of one pod.
var _ = add("zone-aware-ingesters", embeddedOnly, func(w *world.World) {
	w.Limits.Wait = 2 * time.Hour
	w.Group("general", slices.Concat(abc, abc, abc, abc)...)
	for n, zone := range abc {
		w.StatefulSet(fmt.Sprint("ingester-", n), []string{zone, zone}, world.Label("rollout-group", "ingester"), world.StartsIn(4*time.Minute))
	}
	kube.Budgets.Create(w, &policy.PodDisruptionBudget{ObjectMeta: meta.ObjectMeta{Namespace: world.Namespace, Name: "ingester"}, Spec: policy.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt32(1)), Selector: &meta.LabelSelector{MatchLabels: map[string]string{"rollout-group": "ingester"}},
	}})
	w.Begin()
	w.Control(func(*alarm.Clock) { w.Expect(len(w.Missing()) <= 1, "one replication zone is down at a time") })
	w.Finish()
	w.Expect(!w.Logged("RollHalted") && !w.Logged("DrainTimeout"), "nothing halts or times out")
})

// A claim was deleted by mistake, and lives on only because a pod still uses it.
var _ = add("claim-being-deleted", embeddedOnly, func(w *world.World) {
	g := small(w)
	w.Settle()
	kube.Claims.Edit(w, kube.Claims.Get(w, world.Namespace, "data-db-1"), func(c *core.PersistentVolumeClaim) {
		c.Finalizers = []string{"kubernetes.io/pvc-protection"}
	})
	kube.Claims.Delete(w, kube.Claims.Get(w, world.Namespace, "data-db-1"))
	w.OnEviction(func(p *core.Pod) { w.Expect(p.Name != "db-1", "the pod that keeps the volume alive stays") })
	w.Begin()
	w.Sleep(40 * time.Minute)
	w.Expect(len(g.Outdated()) == 1 && advised(w, "NoDestination", "db-1"), "the other nodes are replaced, and the pod is named")
})
