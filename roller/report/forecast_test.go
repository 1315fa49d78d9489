package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/turn/turntest"
)

func forecast(given ...func(*scene)) status.Forecast {
	return of(turntest.Play(append([]func(*scene){thorough, oldInA}, given...)...)).Status.Nodes[0].Forecast
}

func TestWhatAPlanWarnsOf(t *testing.T) {
	replica := func(s *scene, options ...placementtest.Option) *cluster.Pod {
		s.Pod("web-2", "elsewhere")
		return s.Pod("web-1", "old", options...)
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"nothing for one of two replicas", func(s *scene) { replica(s) }, none},
		{"nor for a pod whose successor starts first", func(s *scene) { s.Sole("web-1", "old") }, none},
		{"a single replica is down for a while", func(s *scene) { s.Member("db-0", "old") }, reason.Downtime.Because("has one replica").Fix("run two replicas")},
		{"so is one whose successor has no room beside it", func(s *scene) {
			s.Sole("web-1", "old", placementtest.On(corev1.LabelTopologyZone, "a"), placementtest.Apart("web", corev1.LabelTopologyZone))
		}, reason.Downtime.Because("has one replica").Fix("room for a second pod")},
		{"a bare pod does not come back", func(s *scene) { s.Pod("bare", "old", fleettest.OwnedBy("")) }, reason.Downtime.Because("nothing recreates it")},
		{"a job keeps its node", func(s *scene) { s.Pod("backup-1", "old", turntest.Job) }, reason.JobsRunning.Because("left to finish")},
		{"a pinned replica needs its operator", func(s *scene) { replica(s).Pinned = true }, reason.Pinned.Because("web-1")},
		{"so does a budget over a primary", func(s *scene) {
			s.Wants(replica(s), 2)
			s.Pods[0].Labels["app"] = "standby"
			s.Budget("web", 1, 0).Name = "primary"
		}, reason.BudgetNeverOpen.Because("the budget primary").Fix("unless an operator moves the pod")},
		{"a Deployment with a disk has to be recreated", func(s *scene) { s.Disk("data", "a"); replica(s, placementtest.Mounts("data")) }, reason.NeedsRecreate.Because("Multi-Attach")},
		{"what a pod writes to its node ends with it", func(s *scene) { replica(s).HostPaths = []cluster.HostPath{{Name: "data", Path: "/data"}} }, reason.HostPath.Because("/data")},
		{"a constraint cannot be judged", func(s *scene) { replica(s).Unjudged = "another scheduler" }, reason.Unjudged.Because("another scheduler")},
		{"a move changes the architecture", func(s *scene) {
			replica(s)
			s.NodeNamed("old").Labels[corev1.LabelArchStable] = "amd64"
			s.Move().Current("g1", "a", corev1.LabelArchStable+"=arm64")
		}, reason.Unjudged.Because("the nodes of asg/green are arm64")},
	} {
		t.Run(c.rule, func(t *testing.T) {
			findings := forecast(func(s *scene) { s.Node("elsewhere", "b") }, c.given).Findings
			turntest.Says(t, lo.FirstOrEmpty(findings).Reason, c.want)
		})
	}
}

func TestAPlanSaysWhatBecomesOfEachPod(t *testing.T) {
	pods := func(s *scene) {
		s.Member("db-0", "old")
		s.Sole("web-1", "old").EmptyDirs = []cluster.EmptyDir{{Name: "shm", InMemory: true}}
	}
	f := forecast(pods)
	turntest.Equal(t, "it restarts", fmt.Sprint(f.Restarts), "[apps/db-0]")
	turntest.Equal(t, "it starts first", fmt.Sprint(f.StartsFirst), "[Deployment apps/web]")
	turntest.Equal(t, "it discards", lo.FirstOrEmpty(f.Discarded),
		status.Discard{Kind: "emptyDir", Namespace: "apps", Workload: "Deployment/web", Pod: "web-1", Volume: "shm", Rule: "it is in memory"})
	turntest.Equal(t, "restarts that the service foresees", len(forecast(pods, func(s *scene) { s.Thorough = false }).Restarts), 0)
}

func TestWhereAPlanLaunches(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  cluster.Zone
	}{
		{"in the node's zone", func(*scene) {}, "a"},
		{"where a step has launched already", func(s *scene) { s.Step("old", fleet.Launching); s.Borrow(s.Launching("new", "c"), "old") }, "c"},
		{"nowhere for a blocked node", func(s *scene) { s.Pod("api-1", "old", turntest.Protected) }, ""},
		{"nowhere beforehand without a surge", func(s *scene) { s.Set("ROLLER_MAX_SURGE=0"); s.Current("n2", "b") }, ""},
		{"in a receiver only if that lacks room", func(s *scene) { s.Move().Current("g1", "b") }, ""},
		{"and then in one of its zones", func(s *scene) { s.Move().Zones = []cluster.Zone{"b"} }, "b"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "the zone", forecast(func(s *scene) { s.Pod("web-1", "old") }, c.given).LaunchZone, c.want)
		})
	}
}

func TestWhatARollWillCost(t *testing.T) {
	minutes := func(n time.Duration) int { return int((n * time.Minute).Seconds()) }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  status.Estimate
	}{
		{"three minutes a node, and the soak", func(*scene) {}, status.Estimate{Seconds: minutes(14), ExtraInstances: 1}},
		{"the first goes alone, and the others in waves", func(s *scene) { s.Set("ROLLER_MAX_SURGE=2") }, status.Estimate{Seconds: minutes(11), ExtraInstances: 2}},
		{"the members of a quorum go in turn, whatever the surge", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3", "ROLLER_SETTLE=10m")
			s.Member("db-0", "n1")
			s.Member("db-1", "n2")
			s.Member("db-2", "n3")
		}, status.Estimate{Seconds: minutes(2 + 3*11 + 5), ExtraInstances: 3}},
		{"a blocked node costs nothing", func(s *scene) { s.Pod("web-1", "n1", turntest.Protected) }, status.Estimate{Seconds: minutes(11), ExtraInstances: 1}},
		{"without a surge nothing is borrowed", func(s *scene) { s.Set("ROLLER_MAX_SURGE=0") }, status.Estimate{Seconds: minutes(14)}},
		{"a move says how large its receiver ends", func(s *scene) {
			s.Move()
			s.Big("web-1", "n1")
			s.Big("web-2", "n2")
		}, status.Estimate{Seconds: minutes(14), ExtraInstances: 1, ReceiverNodes: 2}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Equal(t, "the estimate", of(turntest.Play(thorough, allDue(3, day), c.given)).Status.Estimate, c.want)
		})
	}
}
