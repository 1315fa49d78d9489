package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// pardon is an outcome that breaks a promise, and that the simulation lets pass. This file holds them all.
// One is counted only for a roll that would have failed without it.
type pardon string

const (
	lostNode        pardon = "lost-node"
	lostRoom        pardon = "lost-room"
	takenByOthers   pardon = "taken-by-others"
	zonesUneven     pardon = "zones-uneven"
	raiseHidReset   pardon = "raise-hid-reset"
	twinRaises      pardon = "twin-raises"
	overwritten     pardon = "overwritten"
	loanRemoved     pardon = "loan-removed"
	likeScaleDown   pardon = "like-scale-down"
	decrementedBoth pardon = "repaid-twice"
	twinRemovals    pardon = "twin-removals"
)

var excuses = map[pardon]string{
	lostNode:        "someone took a node away and stranded a pod, which the roller names; the only pardon outside the limit",
	lostRoom:        "someone took a node away, and a pod waits for room, which the roller leaves to an autoscaler",
	takenByOthers:   "the group ends larger, and says so, because pods that the roller did not move took a new node and fit on no other",
	zonesUneven:     "AZRebalance stays suspended, and the roller says so, because it would terminate a node undrained",
	raiseHidReset:   "someone's raise came before any read could prove a reset, and hid it",
	twinRaises:      "someone else raised desired capacity while the answer to the roller's own raise was lost",
	overwritten:     "desired capacity has no compare-and-set, so the roller's raise overwrote a change that its read did not show",
	loanRemoved:     "an autoscaler removed a new instance that passed for a borrowed one, so the group ends on the large side",
	likeScaleDown:   "desired capacity fell as an instance that was not borrowed went, which is just what a scale-down looks like",
	decrementedBoth: "a reset and the roller's decrement fell between two reads",
	twinRemovals:    "someone else took the instance whose termination had had no answer, which looks like that and a scale-up",
}

// readEvery is how often the roller reads a group that is rolling.
const readEvery = 5 * time.Second

// doubt lets desired capacity end so far from what the group's owners want.
type doubt struct {
	pardon
	off int
}

// change is one that an outsider made to desired capacity.
type change struct {
	delta int
	reset bool
	at    time.Time
}

// doubts are the outsiders' moves on one group, and what could not be known of them.
type doubts struct {
	open    []doubt
	changes []change
	// lostAt is when an outsider last terminated an instance without a decrement.
	lostAt time.Time
	// raisedAt is when the roller last raised desired capacity.
	raisedAt time.Time
	// strangers is set once the group has launched an instance that the roller did not ask for.
	strangers bool
}

func (g *group) borrowed() int { return max(g.Desired-g.Want.Desired, 0) }

func (g *group) doubt(why pardon, off int) {
	if off != 0 {
		g.open = append(g.open, doubt{why, off})
	}
}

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

// unproved adds up the resets that no read can have proved yet. Until the stall timeout is up, one that shows the
// roller's raise undone may just be older than the raise.
func (r *roll) unproved(g *group) int {
	resets, _ := g.sum(func(at time.Time) bool {
		return r.unread(at) || !at.Before(g.raisedAt) && r.unread(g.raisedAt.Add(stallTimeout))
	})
	return resets
}

func (r *roll) noteRaise(g *group, delta int) {
	g.doubt(raiseHidReset, -min(delta, -r.unproved(g)))
	if g.raises() && r.unread(r.hinderedUntil) {
		g.doubt(twinRaises, -delta)
		g.doubt(twinRaises, g.borrowed())
	}
	g.changes, g.strangers = append(g.changes, change{delta: delta, at: time.Now()}), true
}

// noteRemoval comes before the decrement. Whoever removes a borrowed instance has returned it, and wants no smaller group.
func (r *roll) noteRemoval(g *group, i *account.Instance) {
	switch {
	case i.Founding || g.borrowed() == 0:
	case g.strangers:
		g.doubt(loanRemoved, 1)
	default:
		g.Want.Desired++
	}
	g.changes = append(g.changes, change{delta: -1, at: time.Now()})
}

func (r *roll) noteReset(g *group) {
	taken := g.borrowed()
	if taken == 0 {
		return
	}
	_, raised := g.sum(r.unread)
	g.doubt(raiseHidReset, -min(taken, max(raised, 0)))
	if r.unread(g.lostAt) {
		g.doubt(likeScaleDown, -1)
	}
	g.changes = append(g.changes, change{delta: -taken, reset: true, at: time.Now()})
}

func (r *roll) watchPardons() {
	r.OnWrite(func(q world.Request) {
		for _, g := range r.groups {
			if q.Action == "SetDesiredCapacity" && strings.Contains(q.Object, "="+g.Name+" ") {
				g.raisedAt = time.Now()
				resets, others := g.sum(r.hidden)
				g.doubt(overwritten, -resets)
				g.doubt(overwritten, -others)
			}
		}
	})
	r.OnTermination(func(i *account.Instance, by account.Actor) {
		g := r.groupOf(i)
		if resets, _ := g.sum(r.hidden); by == account.Caller && resets < 0 {
			g.doubt(decrementedBoth, -1)
		}
		if r.unproved(g) < 0 && (by == account.ScaleIn && g.strangers || by == account.Outsider) {
			g.doubt(likeScaleDown, -1)
		}
		if by == account.Outsider && r.askedToTerminate(i) {
			g.doubt(twinRemovals, 1)
		}
		if by == account.Outsider || by == account.ScaleIn && r.takenByReset(i) {
			r.Disturb()
			r.noteLoss(i)
		}
	})
	r.OnEviction(func(p *core.Pod) {
		if time.Since(r.robbedAt) < time.Second+r.WatchLag {
			r.rob(p)
		}
	})
}

// askedToTerminate reports whether the roller has set about terminating a running instance, and cannot know yet that it failed.
func (r *roll) askedToTerminate(i *account.Instance) bool {
	return slices.ContainsFunc(r.Log, func(line world.Line) bool {
		return line.Event == "Terminating" && line.Instance == i.ID && r.unread(line.At.Add(stallTimeout))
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

func (r *roll) rob(p *core.Pod) {
	r.robbed[appOf(p)]++
	r.troubled[appOf(p)] = true
}

// robbedOf reports whether outsiders account for every pod that a workload lacks, and those pods have nowhere to go.
func (r *roll) robbedOf(app string, missing int) bool {
	return missing <= r.robbed[app] && missing <= lo.CountBy(r.Pods(app), kube.Unschedulable)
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

// doubted returns the pardons that together cover a difference in desired capacity, or none if they do not.
func (g *group) doubted(off int) (needed []pardon) {
	left := off
	for _, d := range g.open {
		if d.off*off > 0 && left*off > 0 {
			needed, left = append(needed, d.pardon), left-d.off
		}
	}
	if left*off > 0 {
		return nil
	}
	return needed
}

// keptSuspended reports whether the roller has left AZRebalance suspended for a true reason, and has said so.
func (r *roll) keptSuspended(g *group) bool {
	return g.Suspended[azRebalance] && !g.Want.Suspended[azRebalance] && g.skew(nil) > 1 && r.Logged(g.Name, "ZonesUneven")
}
