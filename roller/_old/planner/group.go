package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/timers"
)

// group joins one reading with its journal and its nodes.
type group struct {
	cloud.Group
	pass     *pass
	now      time.Time
	settings *settings.Settings
	cluster  *cluster.State
	consent  eviction.Consent
	order    orders.Order
	policy   settings.Policy
	// fresh means read just now, and current that the reading shows all that the ledger knows.
	fresh, current bool
	// unknown says why nothing can be decided for the group. Its journal and marks are then left alone.
	unknown reason.Reason
	// badOrder says why its policy or its orders are not what their owner meant.
	badOrder reason.Reason
	// needsApproval is true while its revision would be rolled out unapproved.
	needsApproval bool
	// successor is the group that takes its pods. It is nil unless they are being moved.
	successor *group
	// endsWith is how many nodes it has once it has made room for the pods that move in.
	endsWith int

	journal *journal.Journal
	out     *GroupPlan
	// members are the live instances, and byID finds every one that was read.
	members []*member
	byID    map[cloud.InstanceID]*member
	steps   []*step
	// queue holds the outdated instances that have no step, in their order.
	queue []*member

	hold hold
	// waiting says why the queue stands although nothing holds the group.
	waiting reason.Reason
	// aboutToStart is set when a step will start shortly, so that the guards stay up in between.
	aboutToStart bool
	// rescuing is set while a node is being got for a stranded pod.
	rescuing bool
}

func newGroup(p *pass, reading cloud.Group) *group {
	in := p.snapshot
	g := &group{
		Group: reading, pass: p, now: in.Now, settings: &in.Settings, cluster: in.Cluster, order: in.Orders.For(reading.ID),
		fresh: in.Fresh[reading.ID], unknown: reading.Unread, journal: journal.New(),
		out: &GroupPlan{ID: reading.ID, Selected: reading.Selected}, byID: map[cloud.InstanceID]*member{},
	}
	g.Warnings, g.order.ReplaceWith = slices.Clone(g.Warnings), g.order.Successor(g.Created)
	if g.OnlyByOrder && in.AssumeOutdated && g.Backfills() {
		// Its pods are judged as for a move, which launches nothing here.
		g.Scaling = new(*g.Scaling)
		g.Scaling.Max = math.MaxInt32
	}
	policy, err := g.settings.For(g.Overrides, g.OtherKeys...)
	if err != nil {
		g.badOrder = reason.BadOverride.Because("%s: %v", g.ID, err).Fix("correct or remove it")
	}
	g.policy = policy
	g.consent = eviction.Consent{Now: g.now, Cluster: g.cluster, Settings: g.settings, DeleteLocalData: policy.DeleteLocalData, Self: in.Self}
	g.consent.Workloads = p.workloads

	switch entry := in.Journals[g.ID]; {
	case entry.TooNew():
		g.unknown = reason.JournalTooNew.Because("%v", entry.Trouble).Fix("run that release again, or its cleanup command")
	case entry.Journal != nil && g.unknown.Code != reason.GroupMissing:
		g.journal = entry.Journal.Clone()
	}
	retired := lo.KeyBy(g.journal.Retired, func(r journal.Retired) cloud.InstanceID { return r.Instance })
	for _, instance := range g.Instances {
		if r, gone := retired[instance.ID]; gone && !g.shows(r.At) {
			instance.State = cloud.Leaving
		}
		if g.OnlyByOrder {
			instance.Drift = "" // it is EKS's to mend, and only Instances still shows it
		}
		g.add(instance)
	}
	return g
}

func (g *group) add(instance cloud.Instance) {
	m := &member{Instance: instance, group: g, node: g.cluster.NodeOf(instance.Machine)}
	m.faulty = g.halt().Holds() && slices.Contains(g.journal.Halt.Suspects, m.ID)
	g.byID[m.ID] = m
	if m.node != nil {
		g.pass.members[m.node.Name], m.Zone = m, cmp.Or(m.Zone, m.node.Zone)
	}
	if m.Live() {
		g.members = append(g.members, m)
	}
}

// planned is false, too, while a group that its steps borrow from is busy, since they write to that journal.
func (g *group) planned() bool {
	busy := g.pass.snapshot.Busy
	return !g.unknown.Holds() && !busy[g.ID] && (g.successor == nil || !busy[g.successor.ID]) &&
		!slices.ContainsFunc(g.steps, func(s *step) bool { return busy[s.source.ID] })
}

// clockSkew is how far the clock of a command may be ahead of the service's.
const clockSkew = 5 * time.Minute

func (g *group) ordersAhead() bool { return g.order.ReplaceThrough.After(g.now.Add(clockSkew)) }

func (g *group) whyOutdated(m *member) (journal.Purpose, string) {
	in := g.pass.snapshot
	switch {
	case !g.Selected:
		return "", ""
	case m.node != nil && in.Orders.Remove[m.node.Object.UID] != "":
		return journal.Remove, "removal requested"
	case g.successor != nil:
		return journal.Transfer, "its pods move to " + string(g.successor.ID)
	case g.OnlyByOrder && !in.AssumeOutdated || g.successorName() != "":
		return "", ""
	case m.Drift != "":
		return journal.Replace, m.Drift
	case in.AssumeOutdated:
		return journal.Replace, "assumed outdated"
	case m.node == nil:
		return "", ""
	}
	created, maxAge := m.node.Object.CreationTimestamp.Time, g.settings.MaxNodeAge
	switch through := g.order.ReplaceThrough; {
	case in.Orders.Replace[m.node.Object.UID] != "", !through.IsZero() && !created.After(through) && !g.ordersAhead():
		return journal.Replace, "replacement requested"
	case maxAge > 0 && g.now.Sub(created) > maxAge:
		return journal.Replace, "older than " + reason.Span(maxAge)
	}
	return "", ""
}

// outdatedLeft counts what the roll has yet to remove. An outdated extra is returned, not replaced.
func (g *group) outdatedLeft() int {
	return lo.CountBy(g.members, func(m *member) bool { return m.outdated != "" && m.extra() == nil })
}

func (g *group) backingOff() bool { return g.now.Before(g.failure().RetryAt) }

func (g *group) failure() timers.Failure { return g.pass.snapshot.Failures[g.ID] }
