// Package blocker says why a node cannot go, however long it waits for its turn.
package blocker

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/room"
)

// Blocker is why, with the pod that is the cause, if one is.
type Blocker = room.Blocker

// Checks remembers what it has found in one pass.
type Checks struct {
	room  *room.Room
	pacer *eviction.Pacer
	// found and examined are by a member's index.
	found    []Blocker
	examined []bool
}

// New has found nothing.
func New(r *room.Room, pacer *eviction.Pacer) *Checks {
	return &Checks{room: r, pacer: pacer, found: make([]Blocker, r.Fleet.Size()), examined: make([]bool, r.Fleet.Size())}
}

// Found is what Glance and Examine have found.
func (c *Checks) Found(m *fleet.Member) Blocker { return c.found[m.Index] }

// Blocked reports whether that is anything.
func (c *Checks) Blocked(m *fleet.Member) bool { return c.found[m.Index].Holds() }

// Glance makes the checks that are cheap enough for every node, unless the roll bars it anyway.
func (c *Checks) Glance(m *fleet.Member, bar reason.Reason) {
	found := Blocker{Reason: bar}
	if !bar.Holds() {
		found = c.Pods(m)
	}
	if !found.Holds() {
		found.Reason = c.Setback(m)
	}
	c.found[m.Index] = found
}

// Examine makes the dearer checks too, once, for a node that is among the next.
func (c *Checks) Examine(m *fleet.Member) Blocker {
	if !c.examined[m.Index] && !c.Blocked(m) {
		c.examined[m.Index] = true
		c.found[m.Index] = lo.FirstOrEmpty(c.dear(m))
	}
	return c.Found(m)
}

// All lists everything that has to be cleared before the node can go.
func (c *Checks) All(m *fleet.Member, first Blocker) []Blocker {
	all := slices.Concat([]Blocker{first}, c.pods(m))
	if c.room.Stocks.Extra(m) == nil {
		all = slices.Concat(all, c.dear(m), c.room.Of(m).Homeless())
	}
	// Two proofs may count the nodes differently, and yet refuse the same pod.
	return lo.UniqBy(all, func(b Blocker) Blocker {
		return lo.Ternary(b.Code == reason.NoDestination && b.Pod != nil, Blocker{Pod: b.Pod}, b)
	})
}

// list collects blockers.
type list []Blocker

func (l *list) add(why reason.Reason, pod *cluster.Pod) {
	if why.Holds() {
		*l = append(*l, Blocker{Reason: why, Pod: pod})
	}
}

func (c *Checks) dear(m *fleet.Member) list {
	// Whether a second pod has room decides whether its budget is in the way.
	at := c.room.Of(m)
	lack := at.BlockerAtBest()
	all := c.budgets(m)
	if all.add(lack.Reason, lack.Pod); !lack.Holds() && m.Goal.Ordered() && !m.Goal.Launches() {
		// An earlier node that is blocked stays in the zone anyway.
		all.add(lo.FirstOrEmpty(at.OutOfReach(func(other *fleet.Member) bool { return c.Examine(other).Holds() })).Objection, nil)
	}
	all.add(c.AtMinimum(m), nil)
	return all
}

// Pods says why the node's pods may not be evicted, or the node may not end.
func (c *Checks) Pods(m *fleet.Member) Blocker { return lo.FirstOrEmpty(c.pods(m)) }

func (c *Checks) pods(m *fleet.Member) list {
	g, all := m.Group, c.node(m)
	pods := m.Load().Pods
	for _, pod := range pods {
		if !pod.Terminating() && !g.Consent.Awaited(pod) {
			for _, why := range g.Consent.Objections(pod) {
				all.add(why, pod)
			}
		}
	}
	if c.room.Recovery.Suspect(m) {
		return all
	}
	for _, pod := range pods {
		// A member that the roller took down is a wait, not a block.
		if why := g.Consent.MustStay(pod); why.Holds() && len(g.Workloads.Owning(pod).Trips) == 0 && !g.Consent.Awaited(pod) {
			all.add(why, pod)
		}
	}
	all.add(c.behindSlowPeer(m), nil)
	pod, held := m.Held(pods)
	all.add(held.Reason, pod)
	return all
}

// Node says why the node itself may not end, whatever becomes of its pods.
func (c *Checks) Node(m *fleet.Member) Blocker { return lo.FirstOrEmpty(c.node(m)) }

func (c *Checks) node(m *fleet.Member) (all list) {
	if m.Node == nil || m.Work != nil && m.Work.Goal.Then == fleet.Stay {
		return nil
	}
	g, borrowed := m.Group, c.room.Stocks.Extra(m) != nil
	record, err := m.Record()
	if err != nil {
		all.add(BadMarks(m.Node, err), nil)
	}
	// In a NodePool the roller sets that annotation itself, and a claim has it from its launch.
	if ours := record.Keep == cloud.DoNotDisrupt || g.KeepAnnotation == cloud.DoNotDisrupt && borrowed; !ours && !lo.HasKey(g.Consent.Allowed, m.Node.Name) {
		all.add(consent.NodeProtected(m.Node), nil)
	}
	if g.Settings.Drain && !g.Settings.IgnoreDaemonSets {
		if daemon, found := lo.Find(m.Node.Pods, (*cluster.Pod).Daemon); found {
			all.add(reason.DaemonSetPod.Because("pod %s belongs to a DaemonSet", daemon.Key()).Fix("set ROLLER_IGNORE_DAEMONSETS=true"), daemon)
		}
	}
	for _, loss := range m.LocalVolumes(borrowed) {
		all.add(loss.Objection, loss.Pod)
	}
	return all
}

// BadMarks words why a node's record cannot be read.
func BadMarks(node *cluster.Node, err error) reason.Reason {
	return reason.BadMarks.Because("the annotation %s of node %s cannot be used, since %v", marks.Annotation, node.Name, err).
		Fix("run the release that wrote it, or remove it with the marks that it stood for")
}

// Budgets names a pod that Kubernetes would never let go.
func (c *Checks) Budgets(m *fleet.Member) Blocker { return lo.FirstOrEmpty(c.budgets(m)) }

func (c *Checks) budgets(m *fleet.Member) (all list) {
	rules := m.Group.Consent
	for _, pod := range m.Load().Pods {
		if pod.Terminating() || rules.Awaited(pod) {
			continue
		}
		why := rules.TwoBudgets(pod)
		if !why.Holds() && m.Load().Immovable && !c.room.Of(m).StartsFirst(pod) {
			why = rules.Sealed(pod)
		}
		all.add(why, pod)
	}
	return all
}

// behindSlowPeer blocks a node whose member would wait for a slow step, so that it holds no place and no capacity meanwhile.
func (c *Checks) behindSlowPeer(m *fleet.Member) reason.Reason {
	for _, w := range m.Load().Quorums {
		for _, pod := range w.Members {
			if peer := c.room.Fleet.On(pod.Node); peer != nil && peer != m && peer.InFlight() && peer.Work.Slow() {
				return reason.MemberDown.Because("the member of %s on %s has to stay up until pod %s has left %s", w.ID, m, pod.Key(), peer).
					Fix("see to what that node waits for")
			}
		}
	}
	return reason.Reason{}
}
