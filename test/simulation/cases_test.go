package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// The workloads that the verdict knows by name.
const (
	hostPath = "files"
	tolerant = "tolerant"
	backlog  = "backlog"
)

// A fieldCase is a workload of a kind that has gone wrong in the field. To add one, write its builder. If it rightly
// blocks a node, teach blocks and pinned; if it needs a person, append to cures.
type fieldCase struct {
	builder
	// needsGroup keeps it off a NodePool.
	needsGroup bool
}

var fieldCases = []fieldCase{
	{builder: builder{"refused", 1, 750, (*roll).refused}},
	{builder: builder{hostPath, 1, 250, (*roll).onHostPath}},
	{builder: builder{tolerant, 1, 250, func(r *roll, l workload) { r.Deployment(l.app, 1, l.with(world.Tolerate(""))...) }}},
	{builder: builder{"twins", 1, 500, (*roll).twins}},
	{builder: builder{"gpu", 1, 750, (*roll).lateGPU}, needsGroup: true},
	{builder: builder{backlog, 1, 0, (*roll).backlog}},
	{builder: builder{"stuck", 1, 750, (*roll).stuck}},
	{builder: builder{"scratch", 1, 500, (*roll).scratch}},
	{builder: builder{"bad-image", 1, 500, (*roll).badImage}, needsGroup: true},
	{builder: builder{"late", 3, 1000, (*roll).failsLate}, needsGroup: true},
	{builder: builder{"flaky", 1, 750, (*roll).flaky}},
	{builder: builder{"bad-deploy", 1, 750, (*roll).badDeploy}},
	{builder: builder{"autoscaled", 1, 1000, (*roll).autoscaled}},
}

func (r *roll) buildFieldCase() {
	c := weighted(r.dice, fieldCases, func(c fieldCase) int { return c.weight })
	homes := lo.Filter(r.homes, func(h home, _ int) bool { return h.group != nil || !c.needsGroup })
	if r.build(c.builder, oneOf(r.dice, homes...)) {
		r.tally.Cases[c.kind]++
	}
}

// A cure is what a person does once told of a trouble. It reports whether it did anything, or why the roller has not told enough.
type cure func(shown []groupStatus) (cured bool, objection string)

// refused has admission refuse its new pods, until the roller halts and names it.
func (r *roll) refused(l workload) {
	r.Deployment(l.app, r.between(2, 3), l.options...)
	r.Settle()
	lift := r.RefusePods(l.app, "the quota is spent")
	r.troubled[l.app] = true
	names := []string{l.app, kube.Owner(r.Pods(l.app)[0]).Name}
	r.cures = append(r.cures, func(shown []groupStatus) (bool, string) {
		if lift == nil || r.Missing()[l.app] == 0 {
			return false, ""
		}
		// An order to resume, or a new target, rightly clears the halt from the status.
		halted := slices.ContainsFunc(shown, func(s groupStatus) bool {
			return s.Reason.Code == "NotRecovered" && world.Names(s.Reason.Message, names...)
		})
		told := slices.ContainsFunc(r.Log, func(line world.Line) bool {
			return line.Reason == "NotRecovered" && world.Names(line.Message, names...)
		})
		lifted := told && (r.resumed || r.retargeted)
		if r.Harmed(l.app) && !halted && !lifted {
			return false, "evictions have left " + l.app + " short of pods, and no halt names it"
		}
		lift()
		lift = nil
		return true, ""
	})
}

func (r *roll) onHostPath(l workload) {
	r.Disk(l.app, l.zones[0])
	kube.Volumes.Edit(r, kube.Volumes.Named(r, l.app), func(v *core.PersistentVolume) {
		v.Spec.PersistentVolumeSource = core.PersistentVolumeSource{HostPath: &core.HostPathVolumeSource{Path: "/srv/files"}}
		v.Spec.NodeAffinity = nil
	})
	r.Deployment(l.app, 1, l.with(world.Claim(l.app))...)
	r.OnEviction(func(p *core.Pod) {
		r.Expect(appOf(p) != l.app || r.Allowed(p.Spec.NodeName), "pod %s stays with the data on its node", p.Name)
	})
}

// twins are two replicas on one node, without a budget.
func (r *roll) twins(l workload) {
	node := kube.Nodes.Where(r, func(n *core.Node) bool { return n.Labels["pool"] == l.home.name })[0]
	shut := func(on bool) {
		for _, other := range kube.Nodes.Where(r, func(n *core.Node) bool { return n.Name != node.Name }) {
			r.EditNode(other.Name, func(n *core.Node) { n.Spec.Unschedulable = on })
		}
	}
	shut(true)
	r.Deployment(l.app, 2, l.with(world.StartsIn(3*time.Second))...)
	r.Sleep(time.Millisecond)
	shut(false)
}

// lateGPU needs a device that a new node offers only long after it is Ready.
func (r *roll) lateGPU(l workload) {
	const gpu = "nvidia.com/gpu"
	l.home.group.Offer(gpu, "3", r.seconds(15, 40))
	r.Deployment(l.app, len(l.zones), l.with(world.Needs(gpu, "1"))...)
}

// backlog has more Pending pods than any roll has new nodes. It is built last, so it takes only the room that is left.
func (r *roll) backlog(l workload) {
	r.Deployment(l.app, 30, world.On(l.home.name), world.CPU(oneOf(r.dice, "2", "3800m")))
	r.Want(l.app, 0)
}

// stuck has a member that never finishes terminating, until the roller names it.
func (r *roll) stuck(l workload) {
	r.StatefulSet(l.app, l.zones, l.options...)
	r.Settle()
	held := oneOf(r.dice, r.Pods(l.app)...)
	release := r.HoldPod(held)
	r.troubled[l.app] = true
	r.cures = append(r.cures, func([]groupStatus) (bool, string) {
		p := kube.Pods.Get(r, held.Namespace, held.Name)
		if p == nil || p.UID != held.UID || p.DeletionTimestamp == nil {
			return false, ""
		}
		if r.Harmed(l.app) && !r.Logged("PodStuck", held.Name) {
			return false, "pod " + held.Name + " does not end, and nothing says so"
		}
		release()
		return true, ""
	})
}

// scratch has emptyDirs whose names say nothing, and whose use shows that they hold nothing of worth.
func (r *roll) scratch(l workload) {
	path := oneOf(r.dice, "/tmp", "/var/run/app", "/var/cache/app", "/var/lib/csi/sockets/pluginproxy/")
	r.Deployment(l.app, 2, l.with(world.EmptyDirAt("work", path))...)
}

// badImage makes the group's next version one whose nodes start no pods. The owner goes back to the first,
// before or after the roller would halt.
func (r *roll) badImage(l workload) {
	r.Deployment(l.app, 2, l.options...)
	g, notice := l.home.group, oneOf(r.dice, 5*time.Second, 30*time.Second, readyTimeout+30*time.Second)
	r.onBegin = append(r.onBegin, func() {
		bad, noticed := g.target(), false
		g.StartsNoPods(bad)
		r.Control(func(clock *alarm.Clock) {
			stuck := kube.Pods.Where(r, r.Stuck)
			for _, p := range stuck {
				// Another group may halt over a pod that it sent there. This one's good version may not.
				r.strayed[appOf(p)] = g
			}
			// The roller may have brought the pods back by itself before the owner looks.
			noticed = noticed || len(stuck) > 0
			if g.target() == bad && noticed && clock.Held("bad image", g.Name, notice) {
				r.revert(g, 1)
			}
		})
	})
}

// repairBadNodes is the owner's last resort, once the outdated nodes on which pods do not start are truly blocked.
func (r *roll) repairBadNodes() (objection string) {
	if r.Stuck == nil {
		return ""
	}
	stuck := kube.Pods.Where(r, r.Stuck)
	if len(stuck) == 0 || !lo.EveryBy(stuck, func(p *core.Pod) bool { return r.outdated(p.Spec.NodeName) }) {
		return ""
	}
	for _, p := range stuck {
		if r.Harmed(appOf(p)) && !r.Logged("NotRecovered", "/"+appOf(p)) {
			return "evictions have left " + appOf(p) + " short of pods, and nothing says so"
		}
	}
	r.Note("the owner repairs the bad nodes by hand")
	r.tally.Faults["owner-repairs-nodes"]++
	r.Stuck = func(*core.Pod) bool { return false }
	return "pods do not start on the repaired nodes"
}

// autoscaled is scaled down, as by an HPA, just after its first pod has been evicted.
func (r *roll) autoscaled(l workload) {
	r.Deployment(l.app, 4, l.with(world.StartsIn(3*time.Second))...)
	to, after := r.between(1, 3), time.Duration(r.between(0, 3000))*time.Millisecond
	r.OnEviction(func(p *core.Pod) {
		if appOf(p) != l.app || r.MovesOf(l.app) > 1 {
			return
		}
		r.After(after, func() {
			r.Note("an HPA scales %s to %d", l.app, to)
			r.Want(l.app, to)
			d := kube.Deployments.Get(r, world.Namespace, l.app)
			kube.Deployments.Edit(r, d, func(d *apps.Deployment) { d.Spec.Replicas = new(int32(to)) })
		})
	})
}

func (r *roll) revert(g *group, version int) {
	g.Version, g.retargeted, r.retargeted = fmt.Sprint(version), true, true
	r.Note("%s goes back to version %s", g.Name, g.Version)
	r.Retarget()
}
