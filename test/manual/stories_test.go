package manual

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// stories set the scene of each page, and do what its reader would do with other programs.
var stories = map[string]func(*reader){
	"README.md":                   readme,
	"docs/first-roll.md":          firstRoll,
	"docs/managed-node-groups.md": handover,
	"docs/karpenter.md":           karpenter,
	"docs/bad-image.md":           badImage,
	"docs/deadlines.md":           deadline,
	"docs/blocked.md":             blocked,
	"docs/workloads.md":           owners,
	"docs/moving.md":              moving,
	"docs/commands.md":            commands,
	"docs/runbook.md":             showsStatus,
}

var zones = []string{world.A, world.B, world.C}

// cluster is a group with a node in each zone, a web tier and a database.
func cluster(r *reader, name string) *world.Group {
	g := r.Group(name, zones...)
	r.Deployment("web", 6)
	r.MaxUnavailable("web", "2")
	r.StatefulSet("db", zones)
	r.MaxUnavailable("db", "1")
	r.Settle()
	return g
}

// badRelease has a node without a database, which is the canary, and an image on which the web tier crashes.
func badRelease(r *reader) *world.Group {
	g := r.Group("general", zones...)
	r.StatefulSet("db", zones, world.CPU("3"))
	r.Settle()
	g.Grow(world.A)
	r.Deployment("web", 6, world.CPU("500m"))
	r.MaxUnavailable("web", "2")
	r.Settle()
	r.Fails("web", world.Failure{Up: time.Minute, Down: 20 * time.Second}, g.Runs(g.Release()))
	return g
}

func undone(r *reader, g *world.Group) bool {
	return r.Healthy() && len(g.Current()) == 0 && len(r.Leftovers()) == 0
}

func serve(r *reader) {
	r.Env["ROLLER_LEADER_ELECT"] = "true"
	r.Start()
	r.Sleep(r.Beat)
}

func readme(r *reader) {
	g := badRelease(r)
	r.exits(3, "roll")
	r.Await("the image is undone", func() bool { return undone(r, g) })
	r.runs("plan")
}

func firstRoll(r *reader) {
	g := cluster(r, "general")
	g.Tags["zoneroller/managed"], g.Template.Tags["zoneroller/managed"] = "true", "true"
	r.Deployment("gateway", 1, world.CPU("3"))
	r.Settle()
	r.runs("plan")
	r.Env["ROLLER_APPROVAL"] = "manual"
	serve(r)
	r.runs("doctor")
	g.Release().UserData = "tuned"
	r.Sleep(5 * time.Minute)
	r.runs("plan", "approve", "status", "wait")
	r.Finish()
}

func handover(r *reader) {
	blue := cluster(r, "blue")
	green := r.Group("green", world.A)
	for _, g := range []*world.Group{blue, green} {
		g.Tags["zoneroller/managed"], g.Tags["zoneroller/lineage"], g.Max = "true", "general", 6
	}
	r.Settle()
	blue.Empties()
	blue.Want.Min, green.Want.Desired = 0, 3
	r.runs("plan", "handover")
	r.Expect(len(blue.Live()) == 0, "the old group is empty")
	r.Clean()
}

func karpenter(r *reader) {
	k := r.Karpenter()
	pool := k.NodePool("default", world.B, world.C)
	r.StatefulSet("db", []string{world.B, world.C}, world.On(pool.Name))
	r.Settle()
	r.runs("doctor", "plan")
	serve(r)
	pool.Release()
	r.Sleep(r.Beat)
	r.runs("wait")
	r.Expect(len(pool.Outdated()) == 0, "the pool is rolled")
	k.Finish()
}

func badImage(r *reader) {
	g := badRelease(r)
	serve(r)
	r.Says("RollHalted")
	r.Await("the image is undone", func() bool { return undone(r, g) })
	r.runs("status")
	launched := r.AWS.Launched
	g.Version = "1"
	r.Retarget()
	r.runs("wait", "history")
	r.Expect(r.AWS.Launched == launched, "the good nodes are not replaced")
}

func deadline(r *reader) {
	g := r.Group("general", world.A)
	r.Deployment("ledger", 1, world.Annotation("karpenter.sh/do-not-disrupt", "true"))
	r.Settle()
	g.Grow(world.B)
	r.Settle()
	serve(r)
	r.runs("replace", "plan")
	r.Sleep(time.Hour)
	r.Expect(r.MovesOf("ledger") == 0, "consent does not yield to a deadline")
	r.runs("status", "allow", "wait")
	r.Expect(r.MovesOf("ledger") == 1, "the pod has moved")
}

func blocked(r *reader) {
	r.Group("general", zones...)
	r.Deployment("index", 1, world.Annotation("karpenter.sh/do-not-disrupt", "true"), world.EmptyDir("segments"))
	r.Settle()
	r.runs("plan")
}

// owners has only kubectl's commands, whose annotations have to hold the pods, and whose Events have to say so.
func owners(r *reader) {
	cluster(r, "general")
	for _, command := range r.page.commands("kubectl") {
		if command.args[0] == "annotate" {
			key, value, _ := strings.Cut(lo.LastOrEmpty(command.args), "=")
			r.AnnotateNamespace(key, value)
		}
	}
	r.Begin()
	r.Sleep(time.Hour)
	r.Expect(r.AWS.Launched == 0 && r.Logged("OwnerHold") && !r.Logged("cannot be read"), "the annotations are read, and hold the nodes")
	r.AnnotateNamespace("zoneroller/windows", "00:00-12:00")
	r.AnnotateNamespace("zoneroller/hold-until", "1999-12-31")
	r.Finish()
	for told, workload := range map[string]string{"BlocksNode": "db", "Evicted": "web"} {
		events := kube.Events.Where(r.World, func(e *core.Event) bool { return e.Reason == told && e.InvolvedObject.Name == workload })
		r.Expect(slices.Contains(r.page.spans, told) && len(events) > 0, "%s has the Event %s, which the page names", workload, told)
	}
}

func moving(r *reader) {
	blue := r.Group("blue", zones...)
	r.Deployment("web", 3)
	r.Settle()
	green := r.Group("green", world.A, world.B)
	blue.Min, green.Min = 0, 0
	r.Settle()
	serve(r)
	blue.Empties()
	r.runs("plan", "replace", "wait")
	r.Expect(len(blue.Live()) == 0, "blue is empty")
	green.Want.Desired = 1
	r.runs("remove")
	r.Await("green has shrunk", func() bool { return len(green.Live()) == 1 && r.Healthy() })
}

func showsStatus(r *reader) {
	cluster(r, "general")
	serve(r)
	r.Expect(strings.Contains(r.exits(0, "status").Stdout, "asg/general"), "the status has the group")
}

func commands(r *reader) {
	cluster(r, "general").Release()
	r.runs("roll", "status")
	r.Finish()
}
