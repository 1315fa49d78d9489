package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/test/account"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// pardon is an outcome that breaks a promise, and that the simulation lets pass. This file holds them all.
// One is counted only for a roll that would have failed without it.
type pardon string

const (
	lostNode      pardon = "lost-node"
	lostRoom      pardon = "lost-room"
	takenByOthers pardon = "taken-by-others"
	overwritten   pardon = "overwritten"
)

var excuses = map[pardon]string{
	lostNode:      "someone took a node away and stranded a pod, which the roller names and had no node for; the only pardon outside the limit",
	lostRoom:      "someone took a node away, and a pod waits for room, which the roller leaves to an autoscaler",
	takenByOthers: "the group ends larger, and says so, because pods that the roller did not move took a new node and fit on no other",
	overwritten:   "desired capacity has no compare-and-set, so the roller's raise overwrote a write that no read could show",
}

// readEvery is how often the roller reads a group that is rolling.
const readEvery = 5 * time.Second

// change is one that an outsider made to desired capacity.
type change struct {
	delta int
	reset bool
	at    time.Time
}

// doubts are the outsiders' moves on one group, and what could not be known of them.
type doubts struct {
	changes []change
	// slack is how much larger the larger reading of those changes can make the group. The roller has to report that it took it.
	slack int
	// returned counts the removed instances that the roller had borrowed at some time, and perhaps still had.
	returned int
	// buried holds by how much each write that a raise of the roller's overwrote may leave the group off what its owners want.
	buried []int
	// raised is when the roller last wrote desired capacity.
	raised time.Time
	// decrements are when the roller lowered desired capacity.
	decrements []time.Time
	// strangers is set once the group has launched an instance that the roller did not ask for.
	strangers bool
	// scaler is nil unless cluster-autoscaler runs for the group.
	scaler *world.ClusterAutoscaler
}

func (g *group) borrowed() int { return max(g.Desired-g.Want.Desired, 0) }

// sum adds up the changes whose time matches: those that were resets, and the others.
func (g *group) sum(matches func(time.Time) bool) (resets, others int) {
	for _, c := range g.changes {
		switch {
		case !matches(c.at):
		case c.reset:
			resets += c.delta
		default:
			others += c.delta
		}
	}
	return resets, others
}

// hidden reports whether even a read just made may be older than something that happened at a moment.
func (r *roll) hidden(moment time.Time) bool {
	return time.Since(moment) < time.Second || time.Since(moment) <= maxStaleness && moment.Before(r.staleUntil)
}

// unread reports whether the roller may have had no read yet that shows what happened at a moment.
func (r *roll) unread(moment time.Time) bool {
	if moment.IsZero() {
		return false
	}
	if r.hinderedFrom.Before(moment.Add(readEvery + maxStaleness)) {
		moment = lo.Latest(moment, r.hinderedUntil)
	}
	if moment.Before(r.staleUntil) {
		moment = moment.Add(maxStaleness)
	}
	return time.Since(moment) <= readEvery+time.Second
}

// unbooked reports whether the roller may have had no read yet that it could trust to show what happened at a moment.
func (r *roll) unbooked(moment time.Time) bool { return r.unread(moment.Add(stallTimeout)) }

// noteChange follows an outsider's write. It may have been meant to cover what is borrowed, or have come before a decrement.
func (r *roll) noteChange(g *group, c change) {
	c.at = time.Now()
	if c.delta != 0 && !c.reset {
		g.slack += g.borrowed() + lo.CountBy(g.decrements, r.unbooked)
	}
	g.changes, g.strangers = append(g.changes, c), g.strangers || c.delta > 0
}

// noteRemoval comes before the decrement. Whoever removes a borrowed instance has returned it, and wants no smaller group.
func (r *roll) noteRemoval(g *group, i *account.Instance) {
	switch {
	case i.Founding || g.borrowed() == 0:
	case !g.strangers:
		g.Want.Desired++
	case r.Logged(`"Launched"`, i.ID):
		g.returned++
	}
}

func (r *roll) watchPardons() {
	r.cures = append(r.cures, r.liftMaximum)
	r.OnWrite(func(q world.Request) {
		for _, g := range r.groups {
			r.noteRollersWrite(g, q)
		}
	})
	r.OnTermination(func(i *account.Instance, by account.Actor) {
		if by == account.Outsider && r.askedToTerminate(i) {
			r.groupOf(i).slack++ // that looks like the roller's termination, and a rise
		}
		if by == account.Outsider || by == account.ScaleIn && r.takenByReset(i) {
			r.Disturb()
			r.noteLoss(i)
		}
		if by == account.Caller {
			r.noteDeprived(i.Node)
		}
	})
	r.OnEviction(func(p *core.Pod) {
		if time.Since(r.robbedAt) < time.Second+r.WatchLag {
			r.rob(p)
		}
	})
}

// noteRollersWrite allows for a change of the roller's own that falls between an outsider's and the next read.
func (r *roll) noteRollersWrite(g *group, q world.Request) {
	named := strings.Contains(q.Object, "="+g.Name+" ")
	decrement := strings.Contains(q.Object, "ShouldDecrementDesiredCapacity=true") && slices.ContainsFunc(g.Instances, func(i *account.Instance) bool {
		return strings.Contains(q.Object, i.ID)
	})
	switch {
	case decrement:
		g.decrements = append(g.decrements, time.Now())
	case named && q.Action == "SetDesiredCapacity":
		// A raise overwrites only what was written since the one before.
		resets, others := g.sum(func(at time.Time) bool { return r.hidden(at) && !at.Before(g.raised) })
		g.buried, g.raised = append(g.buried, -resets, -others), time.Now()
		return
	case !named || q.Action != "LaunchInstances":
		return
	}
	if slices.ContainsFunc(g.changes, func(c change) bool { return r.unbooked(c.at) }) {
		g.slack++
	}
}

// askedToTerminate reports whether the roller has set about terminating a running instance, and cannot know yet that it failed.
func (r *roll) askedToTerminate(i *account.Instance) bool {
	return slices.ContainsFunc(r.Log, func(line world.Line) bool {
		return line.Event == "Terminating" && line.Instance == i.ID && r.unbooked(line.At)
	})
}

// takenByReset reports whether a reset has just cost a new instance. Its room is then an outsider's doing, but a pod
// on it is a fault all the same.
func (r *roll) takenByReset(i *account.Instance) bool {
	inService := i.Born.Add(r.Timing.Pending)
	resets, _ := r.groupOf(i).sum(func(at time.Time) bool { return time.Since(lo.Latest(at, inService)) <= r.Timing.React })
	return resets < 0 && !i.Founding && r.unread(inService)
}

// losses are the pods that outsiders have cost a node.
type losses struct {
	// robbed counts them by workload, since it was last whole.
	robbed   map[string]int
	robbedAt time.Time
	// deprived holds the pods that were waiting when the roller removed a node that could have taken them.
	deprived []types.UID
	// settled is what it took to accept the sizes from before an owner evened out the zones.
	settled ending
	// scaled is set once a group has an autoscaler.
	scaled bool
}

// noteLoss counts the pods on an instance that an outsider takes, and those that are between nodes and may have needed it.
func (r *roll) noteLoss(i *account.Instance) {
	missing := r.Missing()
	if time.Since(r.robbedAt) > 2*r.Timing.Shutdown {
		maps.DeleteFunc(r.robbed, func(app string, _ int) bool { return missing[app] == 0 })
	}
	r.robbedAt = time.Now()
	for _, p := range kube.Pods.Where(r, kube.Workload) {
		if p.Spec.NodeName == i.Node || p.Spec.NodeName == "" || p.DeletionTimestamp != nil {
			r.rob(p)
		}
	}
}

// noteDeprived sees each node that the roller is about to remove, which it may have cordoned itself.
func (r *roll) noteDeprived(node string) {
	n := kube.Nodes.Named(r, node)
	if n == nil || !kube.NodeReady(n) || slices.Contains(r.cordoned, node) || r.hidden(r.robbedAt.Add(r.WatchLag)) {
		return
	}
	n = n.DeepCopy()
	n.Spec = core.NodeSpec{}
	for _, p := range kube.Pods.Where(r, kube.Unschedulable) {
		if len(kube.ClaimNames(p)) > 0 && fit.For(r, p).Refusal(n) == "" {
			r.deprived = append(r.deprived, p.UID)
		}
	}
}

func (r *roll) rob(p *core.Pod) {
	r.robbed[appOf(p)]++
	r.troubled[appOf(p)] = true
}

// robbedOf reports whether outsiders account for every pod that a workload lacks, those pods have nowhere to go,
// and the roller has taken no node from them.
func (r *roll) robbedOf(app string, missing int) bool {
	return missing <= r.robbed[app] && missing <= lo.CountBy(r.Pods(app), func(p *core.Pod) bool {
		return kube.Unschedulable(p) && !slices.Contains(r.deprived, p.UID)
	})
}

// lossOf tells a workload whose every unschedulable pod the roller has called stranded from one that lacks room.
func (r *roll) lossOf(app string) pardon {
	for _, p := range r.Pods(app) {
		if kube.Unschedulable(p) && !r.Logged(`"Stranded"`, "/"+p.Name+" ") {
			return lostRoom
		}
	}
	return lostNode
}

// overwrote reports whether the writes that the roller's raises overwrote cover a difference in desired capacity.
func (g *group) overwrote(off int) bool {
	covered := lo.Sum(lo.Filter(g.buried, func(by, _ int) bool { return by*off > 0 }))
	return covered*off >= off*off
}

// keptSuspended reports whether the roller has left AZRebalance suspended for a true reason, and has said so.
func (r *roll) keptSuspended(g *group) bool {
	return g.Suspended[azRebalance] && !g.Want.Suspended[azRebalance] && g.skew(nil) > 1 && r.Logged(g.Name, "ZonesUneven")
}
