package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// failsLate makes the group's next version one on which a workload starts, and fails a while later: for good, again and
// again, or with its nodes. The owner goes back to the first version, before or after the roller would halt.
func (r *roll) failsLate(l workload) {
	g, up, kind := l.home.group, r.seconds(2, 45), oneOf(r.dice, "for good", "for good", "in a loop", "with its nodes")
	notice := oneOf(r.dice, 5*time.Second, readyTimeout+30*time.Second, readyTimeout+30*time.Second)
	if r.chance(70) {
		r.Deployment(l.app, r.between(2, 4), l.options...)
	} else {
		r.StatefulSet(l.app, l.zones, l.options...)
	}
	// A dead node that the roller may not drain is its owner's to terminate. So is a bad one, if no roll could ever begin.
	r.cures = append(r.cures, func([]groupStatus) (bool, string) {
		dead, found := lo.Find(g.Live(), func(i *account.Instance) bool {
			failed := func(p *core.Pod) bool {
				return p.Status.Phase == core.PodRunning && !kube.Ready(p)
			}
			return slices.Contains(r.failedNodes(g), i) && slices.ContainsFunc(r.podsOn(i.Node), r.pinned) ||
				i.Outdated() && !i.Founding && !r.Logged("rolling asg/"+g.Name) && slices.ContainsFunc(r.podsOn(i.Node), failed)
		})
		if found {
			r.Lose(dead)
		}
		return found, ""
	})
	// Where the version after it never joins, the owner still has to give the roller a good one.
	r.cures = append(r.cures, func([]groupStatus) (bool, string) {
		stuck := g.target().Broken && r.failedLate[l.app] && r.Missing()[l.app] > 0
		if stuck {
			r.revert(g, 1)
		}
		return stuck, ""
	})
	r.onBegin = append(r.onBegin, func() {
		bad, noticed := g.target(), false
		r.Note("on the next version of %s, %s fails %s after %s", g.Name, l.app, kind, up)
		switch onBad := g.Runs(bad); {
		case kind == "with its nodes":
			g.NodesFail(bad, up+r.Timing.Driver)
		case kind == "in a loop" && up < r.soak:
			r.Fails(l.app, world.Failure{Up: up, Down: 5 * time.Second}, onBad)
		default:
			r.Fails(l.app, world.Failure{Up: up}, onBad)
		}
		r.Control(func(clock *alarm.Clock) {
			for _, p := range kube.Pods.Where(r, g.Runs(bad)) {
				if p.Status.Phase == core.PodRunning && p.DeletionTimestamp == nil && !kube.Ready(p) {
					noticed, r.troubled[appOf(p)], r.failedLate[appOf(p)] = true, true, true
				}
			}
			for _, i := range r.failedNodes(g) {
				noticed, r.failedLate[strings.Split(i.Node, ".")[0]] = true, true
			}
			if g.target() == bad && noticed && clock.Held("late failure", g.Name, notice) {
				r.revert(g, 1)
			}
		})
		r.OnEviction(func(p *core.Pod) {
			others := lo.Reject(r.Pods(l.app), func(other *core.Pod, _ int) bool { return other.UID == p.UID || other.DeletionTimestamp != nil })
			last := appOf(p) == l.app && kube.Ready(p) && !g.Runs(bad)(p) && len(others) > 0 && lo.EveryBy(others, g.Runs(bad))
			r.Expect(!last || g.target() != bad || !r.Logged("rolling asg/"+g.Name) || up+time.Second+r.WatchLag >= r.soak, "%s keeps its last pod on a good node, which %s was", l.app, p.Name)
		})
	})
}

// dropBadNode is the last resort of an owner who allows no surge, once a node on which pods have failed is truly blocked.
func (r *roll) dropBadNode() (objection string) {
	for _, p := range kube.Pods.Where(r, kube.Workload) {
		i := r.AWS.Instance(p.Spec.NodeName)
		if r.noSurge && r.failedLate[appOf(p)] && !kube.Ready(p) && i != nil && i.Outdated() && !i.Founding && r.lacksRoom(i.Node) {
			r.Lose(i)
			return "its owner has had to terminate " + i.Node
		}
	}
	return ""
}

func (r *roll) failedNodes(g *group) []*account.Instance {
	return lo.Filter(g.Live(), func(i *account.Instance, _ int) bool {
		n := kube.Nodes.Named(r, i.Node)
		return n != nil && !kube.NodeReady(n)
	})
}

// flaky has failed as often on the old nodes as it will on the new ones.
func (r *roll) flaky(l workload) {
	r.Deployment(l.app, r.between(1, 3), l.options...)
	r.Settle()
	how := world.Failure{Up: r.seconds(4, 12), Down: r.seconds(1, 3)}
	r.Flaky(l.app, how)
	r.Sleep(3 * (how.Up + how.Down))
}

// badDeploy gets a rollout of its owners' in mid-roll, whose pods fail on any node.
func (r *roll) badDeploy(l workload) {
	r.Deployment(l.app, 2, l.options...)
	after, up := r.seconds(1, 40), r.seconds(0, 5)
	r.onBegin = append(r.onBegin, func() {
		r.Fails(l.app, world.Failure{Up: up}, func(p *core.Pod) bool { return p.Labels["broken"] != "" })
		r.After(after, func() {
			r.Ails(l.app)
			r.Want(l.app, 0)
			r.Redeploy(l.app, world.Label("broken", "true"))
		})
		r.After(after+readyTimeout+30*time.Second, func() {
			r.Redeploy(l.app, func(t *core.PodTemplateSpec) { delete(t.Labels, "broken") })
			r.Want(l.app, 2)
		})
	})
}

// watchHalts accepts a halt for harm only over a workload or a node that has had a trouble. A lost node is none.
func (r *roll) watchHalts() {
	seen := 0
	r.Control(func(*alarm.Clock) {
		for ; seen < len(r.Log); seen++ {
			line := r.Log[seen]
			if line.Event != "RollHalted" || line.Reason != "NotRecovered" {
				continue
			}
			r.tally.Cases["halted for harm"]++
			harmed := slices.Concat(lo.Keys(r.strayed), lo.Keys(r.failedLate), []string{"refused", "stuck"})
			r.Expect(world.Names(line.Message, harmed...), "no false halt, such as: %s", line.Message)
		}
	})
}

// watchSoak requires each node whose pod has moved to the new version to stay until that version has run pods for the soak.
func (r *roll) watchSoak() {
	tried := map[*group]time.Time{}
	runsOnNew := func(p *core.Pod) *group {
		if to := r.AWS.Instance(p.Spec.NodeName); to != nil && !to.Outdated() && kube.Workload(p) && kube.Ready(p) {
			return r.groupOf(to)
		}
		return nil
	}
	r.Control(func(*alarm.Clock) {
		for _, p := range kube.Pods.List(r) {
			if g := runsOnNew(p); g != nil && tried[g].IsZero() {
				tried[g] = time.Now()
			}
		}
	})
	r.OnTermination(func(i *account.Instance, by account.Actor) {
		g := r.groupOf(i)
		if by != account.Caller || !i.Founding || !i.Outdated() || r.retargeted || r.Logged("returning the spare node "+i.Node) {
			return
		}
		for _, p := range kube.Pods.Where(r, func(p *core.Pod) bool { return runsOnNew(p) == g && kube.Owner(p).Kind != "Job" }) {
			served := slices.ContainsFunc(r.Moves, func(m world.Move) bool {
				return r.tookOver(p, m) && m.Pod.Spec.NodeName == i.Node && r.knownReady(m)
			})
			r.Expect(!served || time.Since(tried[g])+time.Second >= r.soak, "the canary %s stays for the soak", i.Node)
		}
	})
}

// tookOver reports whether p is the successor of a moved pod. One that started first is older than the eviction.
func (r *roll) tookOver(p *core.Pod, m world.Move) bool {
	startedFirst := m.Pod.Annotations["zoneroller/released"] != "" && appOf(m.Pod) == appOf(p) &&
		p.CreationTimestamp.After(m.Pod.CreationTimestamp.Time) && !p.CreationTimestamp.After(m.At)
	return startedFirst || m.At.Equal(r.MovedAt(p))
}

// knownReady reports whether the roller had to know that the pod was Ready when it evicted it.
func (r *roll) knownReady(m world.Move) bool {
	return kube.Ready(m.Pod) && m.At.Sub(kube.Condition(m.Pod, core.PodReady).LastTransitionTime.Time) > time.Second+r.WatchLag
}
