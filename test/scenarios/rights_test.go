package scenarios

import (
	_ "embed"
	"regexp"
	"strings"
	"time"

	"github.com/samber/lo"
	rbac "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"zoneroller/test/world"
)

//go:embed testdata/v1/rbac.yaml
var releasedRBAC string

func releasedRoles() world.Roles {
	rules := map[string][]rbac.PolicyRule{}
	for document := range strings.SplitSeq(releasedRBAC, "\n---\n") {
		var role rbac.Role
		lo.Must0(yaml.Unmarshal([]byte(document), &role))
		rules[role.Kind] = role.Rules
	}
	return world.Roles{Cluster: rules["ClusterRole"], Namespace: rules["Role"]}
}

var _ = add("released-rbac", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	w.Enforce(releasedRoles())
	g := small(w)
	w.Database("pg", abc)
	w.Begin()
	eachNodeOnce(w, g)
	w.Expect(advised(w, "MissingRight", "replicasets"), "a warning names the right that is missing")
	warnings := lo.CountBy(w.Log, func(line world.Line) bool { return strings.Contains(line.Text, "replicasets") })
	w.Expect(warnings <= 3, "the log is not flooded, as by %d lines", warnings)
})

// Without the right to read ReplicaSets, the roller cannot tell a refusal from a scale-down, and takes the harmless side.
var _ = add("released-rbac-creation-refused", embeddedOnly|compressed, func(w *world.World) {
	w.Enforce(releasedRoles())
	inThreeZones(w, "general")
	w.Settle()
	w.RefusePods("general", unsigned)
	w.Begin()
	w.Sleep(10 * time.Minute)
	w.Expect(readyCount(w, "general") >= 4, "one node's pods are lost at most, but %d of 6 are left", readyCount(w, "general"))
	w.Expect(advised(w, "NotRecovered", "default/general"), "the halt names the workload")
})

var _ = add("terminations-denied", embeddedOnly, func(w *world.World) {
	g := small(w)
	r := w.Begin()
	w.Await("a first node is replaced", func() bool { return len(g.Outdated()) == 2 })
	lift := w.DenyAWS("autoscaling:" + terminateCall)
	awaitAdvice(w, "CallFailed", terminateCall)
	w.Sleep(w.AWhile())
	for range 20 {
		w.Sleep(1700 * time.Millisecond)
		shown := printed(w, "general", "status")
		failing := lo.SomeBy(shown.Nodes, func(n printedNode) bool { return n.Reason.Code == "CallFailed" })
		w.Expect(failing || shown.Reason.Code == "CallFailed", "status shows the failure every time")
		w.Expect(!lo.SomeBy(shown.Nodes, func(n printedNode) bool { return n.Reason.Code == "Terminating" }),
			"status does not say that the instance is being terminated")
		w.Expect(shown.SecondsLeft == nil, "status promises no end while the roll is stuck")
	}
	_, metrics := r.Get("/metrics")
	w.Expect(regexp.MustCompile(`(?m)^zoneroller_.*reason="CallFailed".* [1-9]`).MatchString(metrics), "a metric shows the failure")
	lift()
	w.Finish()
})
