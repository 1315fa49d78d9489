package karpenter

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

const oldHash = `metadata: {annotations: {karpenter.sh/nodepool-hash: "111"}}`

func driftedBy(why string) string {
	return `status: {conditions: [{type: Initialized, status: "True"}, {type: Drifted, status: "True", reason: ` + why + `}]}`
}

func notFound() error  { return apierrors.NewNotFound(schema.GroupResource{}, "") }
func forbidden() error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")) }

func TestSelection(t *testing.T) {
	run(t, "nothing to read makes no call", func(f *fixture) {
		f.equal("groups", len(f.read("asg/general")), 0)
		f.equal("calls", len(f.client.Actions()), 0)
	})
	run(t, "named, missing and dropped", func(f *fixture) {
		f.pool("general", `metadata: {annotations: {zoneroller/max-surge: "2"}}`)
		f.pool("dropped")
		f.pool("other")
		f.claim("one")
		groups := f.read("nodepool/dropped")
		f.equal("groups", len(groups), 3)
		f.equal("dropped is selected", groups[0].Selected, false)
		f.equal("overrides", groups[1].Overrides, map[string]string{"max-surge": "2"})
		f.equal("instances", groups[1].Instances, []cloud.Instance{{ID: "one", Machine: "i-one", Zone: "b", State: cloud.InService, Weight: 1, Healthy: true}})
		f.equal("typo", groups[2].Unread.Code, reason.GroupMissing)
	}, "typo", "general")
	run(t, "a star follows new pools, and wakes only for what matters", func(f *fixture) {
		f.equal("groups", len(f.read()), 0)
		f.wait(time.Second)
		f.pool("general")
		f.equal("selected", f.group().Selected, true)
		f.patch(nodePools.at("v1"), "general", `{metadata: {resourceVersion: "9"}, status: {resources: {cpu: "8"}}}`)
		f.wait(time.Second)
		f.equal("wakes", f.wakes.Load(), int32(1))
	}, "*")
	run(t, "a damaged pool stops no other", func(f *fixture) {
		f.pool("bad", `spec: {limits: {cpu: lots}}`)
		f.pool("good")
		groups := f.read()
		f.contains(groups[0].Unread.Message, "NodePool bad cannot be decoded")
		f.equal("good", groups[1].Unread, reason.Reason{})
	}, "*")
}

func TestTroubleIsNamedAndRecovers(t *testing.T) {
	for message, applies := range map[string]func(clienttesting.Action) error{
		"no CRD":               func(clienttesting.Action) error { return notFound() },
		"access to nodepools":  func(clienttesting.Action) error { return forbidden() },
		"has not yet listed":   func(clienttesting.Action) error { return errors.New("down") },
		"access to nodeclaims": failing(forbidden(), func(a clienttesting.Action) bool { return a.Matches("watch", "nodeclaims") }),
		"v1beta1":              failing(notFound(), func(a clienttesting.Action) bool { return a.GetResource().Version == "v1" }),
	} {
		run(t, message, func(f *fixture) {
			f.pool("general")
			f.failWith(applies)
			f.read()
			f.wait(time.Minute)
			f.equal("group", f.group().ID, cloud.GroupID("nodepool/*"))
			f.contains(f.group().Unread.Message, message)

			f.failWith(func(clienttesting.Action) error { return nil })
			f.wait(2 * time.Minute)
			f.equal("group", f.group().ID, general)
			f.equal("unread", f.group().Unread, reason.Reason{})
		}, "*")
	}
}

func failing(err error, when func(clienttesting.Action) bool) func(clienttesting.Action) error {
	return func(a clienttesting.Action) error {
		if when(a) {
			return err
		}
		return nil
	}
}

func TestDrift(t *testing.T) {
	for name, c := range map[string]struct {
		patches []string
		want    string
	}{
		"current":               {},
		"another AMI":           {[]string{driftedBy("AMIDrift")}, "Karpenter reports AMIDrift"},
		"not yet marked":        {[]string{oldHash}, "NodePool template 111, wants 222"},
		"marked, then reverted": {[]string{driftedBy("NodePoolDrifted")}, ""},
		"younger than the hash": {[]string{oldHash, `metadata: {creationTimestamp: "2000-01-01T00:00:09Z"}`}, ""},
		"another hash version":  {[]string{oldHash, `metadata: {annotations: {karpenter.sh/nodepool-hash-version: v2}}`}, ""},
	} {
		run(t, name, func(f *fixture) {
			f.pool("general")
			f.claim("one", c.patches...)
			f.equal("drift", f.group().Instances[0].Drift, c.want)
		}, "general")
	}
	run(t, "a node that Karpenter disrupts is leaving", func(f *fixture) {
		f.pool("general")
		f.claim("one", `status: {conditions: [{type: Initialized, status: "True"}, {type: DisruptionReason, status: "True"}]}`)
		f.equal("state", f.group().Instances[0].State, cloud.Leaving)
	}, "general")
}

func TestStandBack(t *testing.T) {
	budgets := func(list string) string { return "spec: {disruption: {budgets: " + list + "}}" }
	for name, c := range map[string]struct {
		patch string
		code  reason.Code
		text  string
	}{
		"held for all reasons": {patch: budgets(`[{nodes: "10%"}, {nodes: "0%"}]`)},
		"default budget":       {budgets("null"), reason.DriftBudgetOpen, `[{nodes: "0", reasons: [Drifted]}, {nodes: "10%"}]`},
		"another reason":       {budgets(`[{nodes: "0", reasons: [Empty]}]`), reason.DriftBudgetOpen, `add {nodes: "0", reasons: [Drifted]}`},
		"scheduled":            {budgets(`[{nodes: "0", schedule: "@daily", duration: 8h}]`), reason.DriftBudgetOpen, "no schedule"},
		"static":               {"spec: {replicas: 0}", reason.StaticPool, "static"},
		"not ready":            {`status: {conditions: [{type: Ready, status: "False", message: no subnets}]}`, reason.PoolNotReady, "no subnets"},
		"no hash":              {"metadata: {annotations: null}", reason.PoolNotReady, hashAnnotation},
	} {
		run(t, name, func(f *fixture) {
			f.pool("general", c.patch)
			f.claim("one", driftedBy("AMIDrift"))
			f.equal("code", f.group().StandBack.Code, c.code)
			f.contains(f.group().StandBack.String(), c.text)
		}, "general")
	}
	run(t, "an open budget matters only for drift", func(f *fixture) {
		f.pool("general", budgets("null"))
		f.pool("held")
		f.equal("idle", f.group().StandBack, reason.Reason{})
		f.equal("asked for", f.read(general)[0].StandBack, reason.Reason{})
		f.equal("for doctor", f.provider.OpenBudget(general).Code, reason.DriftBudgetOpen)
		held, err := f.provider.HeldBudgets(f.Context())
		f.must(err)
		f.equal("held", held, []cloud.GroupID{"nodepool/held"})

		f.failWith(func(clienttesting.Action) error { return notFound() })
		held, err = f.provider.HeldBudgets(f.Context())
		f.must(err)
		f.equal("held without CRDs", len(held), 0)
	}, "general")
}

func TestZones(t *testing.T) {
	const zone = "{key: topology.kubernetes.io/zone, operator: "
	for list, want := range map[string][]cluster.Zone{
		"":                           nil,
		zone + "NotIn, values: [a]}": {"b"},
		zone + "NotIn, values: [b]}": {},
		zone + "In, values: [c, a, b]}, " + zone + "NotIn, values: [b]}": {"a", "c"},
	} {
		run(t, list, func(f *fixture) {
			f.pool("general", requiring(list))
			f.claim("one")
			f.equal("zones", f.group().Zones, want)
		}, "general")
	}
}

func TestRevision(t *testing.T) {
	run(t, "follows the hash, the requirements and the image", func(f *fixture) {
		classes := classRef{Group: awsGroup, Kind: "EC2NodeClass"}.resource()
		f.pool("general")
		f.add(classes, `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, status: {amis: [{id: ami-1}], subnets: [{zone: c}]}}`)
		f.equal("zones", f.group().Zones, []cluster.Zone{"c"})
		seen := map[cloud.Revision]bool{}
		note := func() { f.wait(time.Minute); seen[f.group().Revision] = true }
		note()
		f.patch(classes, "default", "status: {amis: [{id: ami-2}]}")
		note()
		f.patch(nodePools.at("v1"), "general", requiring("{key: team, operator: Exists}"))
		note()
		f.patch(nodePools.at("v1"), "general", oldHash)
		note()
		f.equal("revisions", len(seen), 4)

		f.patch(nodePools.at("v1"), "general", `spec: {limits: {cpu: 9}}`)
		f.failWith(func(clienttesting.Action) error { return errors.New("down") })
		note()
		f.equal("revisions after a new limit and an outage", len(seen), 4)
	}, "general")
	run(t, "needs no access to the NodeClass", func(f *fixture) {
		f.pool("general")
		f.failWith(failing(forbidden(), func(a clienttesting.Action) bool { return a.Matches("get", "ec2nodeclasses") }))
		f.contains(string(f.group().Revision), "222-")
	}, "general")
}

func TestExpiry(t *testing.T) {
	run(t, "counts from the claim's creation", func(f *fixture) {
		f.pool("general")
		f.claim("limited", "spec: {expireAfter: 25h30m}")
		f.claim("never", "spec: {expireAfter: Never}")
		all := f.group().Instances
		f.equal("life", all[0].Born.Format(time.RFC3339)+" "+all[0].Expires.Format(time.RFC3339), "1999-12-31T00:00:00Z 2000-01-01T01:30:00Z")
		f.equal("never", all[1].Born.IsZero() && all[1].Expires.IsZero(), true)
	}, "general")
	run(t, "is not held by an open budget, which keeps the drift", func(f *fixture) {
		f.pool("general", "spec: {disruption: {budgets: null}}")
		f.claim("drifted", driftedBy("AMIDrift"))
		f.claim("old", "spec: {expireAfter: 30h}")
		f.equal("early", f.group().StandBack.Code, reason.DriftBudgetOpen)
		f.wait(3 * time.Hour)
		g := f.group()
		f.equal("in its last tenth", g.StandBack, reason.Reason{})
		f.equal("drift", g.Instances[0].Drift, "")
		f.equal("warning", g.Warnings[0].Code, reason.DriftBudgetOpen)
	}, "general")
}
