package fleet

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
	"zoneroller/roller/consent"
	"zoneroller/roller/timers"
)

// Reading is a group as its provider described it, with what the loop and the journal add.
type Reading struct {
	cloud.Group
	// Fresh means read just now. Busy means that its last plan is still being carried out, so it gets no new one.
	Fresh, Busy bool
	Failure     timers.Failure
	// Unknown says why nothing can be decided for it. Its journal and marks are then left alone.
	Unknown reason.Reason
	// Retired holds when instances went, which a stale reading may still list.
	Retired map[cloud.InstanceID]time.Time
	// Open and Owes say that the pass began with an open roll, and with something to finish or undo.
	Open, Owes bool
	// Patience is ROLLER_READY_TIMEOUT, unless earlier revisions have used that up.
	Patience time.Duration
	Goals    State
}

// Group joins one reading with its nodes.
type Group struct {
	Reading
	*Scene
	Consent *consent.Rules
	Order   orders.Order
	Policy  settings.Policy
	// BadOrder says why its policy or its orders are not what their owner meant.
	BadOrder reason.Reason
	// Receiver takes its pods in a move, and Givers are the groups whose moves into it are not over.
	Receiver *Group
	Givers   []*Group
	// Members are the live instances, and Going counts those that have a goal.
	Members []*Member
	Going   int
	// Steps take its instances away. guests are those of other groups, which get their room here.
	Steps  []*Work
	guests []*Work
	byID   map[cloud.InstanceID]*Member
}

func (f *Fleet) add(r Reading, rules consent.Rules) {
	g := &Group{Reading: r, Scene: f.Scene, Consent: &rules, Order: f.Orders.For(r.ID), byID: make(map[cloud.InstanceID]*Member, len(r.Instances))}
	g.Order.ReplaceWith = g.Order.Receiver(g.Created)
	if g.OnlyByOrder && f.AssumeOutdated && g.Backfills() {
		// Its pods are judged as for a move, which launches nothing here.
		g.Scaling = new(*g.Scaling)
		g.Scaling.Max = math.MaxInt32
	}
	var err error
	if g.Policy, err = f.Settings.For(g.Overrides, g.OtherKeys...); err != nil {
		g.BadOrder = reason.BadOverride.Because("%s: %v", g.ID, err).Fix("correct or remove it")
	}
	rules.DeleteLocalData = g.Policy.DeleteLocalData
	members := make([]Member, len(g.Instances))
	for i, instance := range g.Instances {
		m := &members[i]
		*m = Member{Instance: instance, Group: g, Node: f.Cluster.NodeOf(instance.Machine), Index: f.size + i}
		if at, gone := g.Retired[m.ID]; gone && !g.Shows(at) {
			m.State = cloud.Leaving
		}
		if g.OnlyByOrder {
			m.Drift = "" // it is EKS's to mend, and only Instances still shows it
		}
		if g.byID[m.ID] = m; m.Node != nil {
			f.byNode[m.Node.Name], m.Zone = m, cmp.Or(m.Zone, m.Node.Zone)
		}
		if m.Live() {
			g.Members = append(g.Members, m)
		}
	}
	f.Groups, f.size = append(f.Groups, g), f.size+len(members)
}

// Instance finds any that was read, live or not, and is otherwise nil.
func (g *Group) Instance(id cloud.InstanceID) *Member { return g.byID[id] }

// Lists reports whether the reading has the instance, live or not.
func (g *Group) Lists(id cloud.InstanceID) bool { return g.byID[id] != nil }

// Live returns nil unless the instance is a member.
func (g *Group) Live(id cloud.InstanceID) *Member {
	if m := g.byID[id]; m != nil && m.Live() {
		return m
	}
	return nil
}

// Has reports whether a member is such.
func (g *Group) Has(such func(*Member) bool) bool { return slices.ContainsFunc(g.Members, such) }

// Where returns the members that are such, in a new slice.
func (g *Group) Where(such func(*Member) bool) []*Member {
	return lo.Filter(g.Members, func(m *Member, _ int) bool { return such(m) })
}

// OnStandby returns the instances that have to go, and cannot until they are back in service.
func (g *Group) OnStandby() []*Member {
	return lo.FilterMap(g.Instances, func(i cloud.Instance, _ int) (*Member, bool) {
		if i.State != cloud.Standby {
			return nil, false
		}
		m := g.byID[i.ID]
		return m, m.State == cloud.Standby && m.Work == nil && g.GoalOf(m).Holds()
	})
}

// Planned is false, too, while a group that its steps get room from is busy.
func (g *Group) Planned() bool {
	return !g.Unknown.Holds() && !g.Busy && (g.Receiver == nil || !g.Receiver.Busy) &&
		!slices.ContainsFunc(g.Steps, func(w *Work) bool { return w.Supplier.Busy })
}

// Keep is the annotation that holds the group's autoscaler off. It is empty where every node has it from the template.
func (g *Group) Keep() cloud.KeepAnnotation {
	if consent.IsTrue(g.Template.Annotations[string(g.KeepAnnotation)]) {
		return ""
	}
	return g.KeepAnnotation
}

// Counts are how a group is spread.
type Counts map[cluster.Zone]int

// Counts is how it is spread now.
func (g *Group) Counts() Counts {
	counts := Counts{}
	for _, m := range g.Members {
		counts[m.Zone]++
	}
	return counts
}

// Skew is the difference between the fullest and the emptiest zone. From 2, AZRebalance acts.
func (g *Group) Skew(counts Counts) int {
	sizes := lo.Map(g.Zones, func(zone cluster.Zone, _ int) int { return counts[zone] })
	return lo.Max(sizes) - lo.Min(sizes)
}

// Allows reports whether it can launch in the zone.
func (g *Group) Allows(zone cluster.Zone) bool {
	return g.Zones == nil || slices.Contains(g.Zones, zone)
}

// RaisesToReach bounds how many instances a group launches until one lands in the zone:
// at worst, every other zone must first hold more than that one.
func (g *Group) RaisesToReach(zone cluster.Zone) int {
	counts, raises := g.Counts(), 1
	for _, other := range lo.Without(g.Zones, zone) {
		raises += max(counts[zone]+1-counts[other], 0)
	}
	return raises
}
