package planner

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/guards"
	"zoneroller/roller/old/journal"
)

type wantedMarks = map[types.NodeName]guards.Node

func (p *pass) planMarks() {
	in, wanted := p.snapshot, wantedMarks{}
	p.each(func(g *group) { g.wantMarks(wanted) })
	for _, s := range p.steps() {
		for _, name := range lo.FromPtr(s.Steer).AwayFrom {
			want := wanted[name]
			want.Steer = cmp.Or(want.Steer, corev1.TaintEffectPreferNoSchedule)
			if s.Steer.Hard {
				want.Steer = corev1.TaintEffectNoSchedule
			}
			wanted[name] = want
		}
	}
	for _, change := range guards.Mark(in.Cluster.Nodes, p.records, in.Settings.Namespace, wanted, p.mayMark) {
		list := &p.plan.Marks
		if m := p.members[types.NodeName(change.From.Name)]; m != nil {
			list = &m.group.out.Marks
		}
		*list = append(*list, change)
	}
}

// mayMark leaves alone a record that is not this installation's, and the nodes of a group that is not being planned.
func (p *pass) mayMark(node *cluster.Node) bool {
	record, err := p.records.Read(node.Object)
	if err != nil || record.Owner != "" && record.Owner != p.snapshot.Settings.Namespace {
		return false
	}
	if m := p.members[node.Name]; m != nil {
		return m.group.planned()
	}
	return !slices.ContainsFunc(p.groups, func(g *group) bool {
		return (g.ID == record.Group || g.ID == record.Group.Kind().Group("*")) && !g.planned() && g.unknown.Code != reason.GroupMissing
	})
}

func badMarks(node *cluster.Node, err error) reason.Reason {
	return reason.BadMarks.Because("the annotation %s of node %s cannot be used, since %v", marks.Annotation, node.Name, err).
		Fix("run the release that wrote it, or remove it with the marks that it stood for")
}

// keepAnnotation is empty where every node has it from the group's own template.
func (g *group) keepAnnotation() cloud.KeepAnnotation {
	if eviction.IsTrue(g.Template.Annotations[string(g.KeepAnnotation)]) {
		return ""
	}
	return g.KeepAnnotation
}

func (g *group) wantMarks(wanted wantedMarks) {
	j := g.journal
	// Lifting the cordon of a node that is shutting down would invite pods onto it.
	for _, retired := range j.Retired {
		if m := g.byID[retired.Instance]; g.nodeRemains(retired) && (m == nil || !m.Live()) {
			wanted[retired.Node] = guards.Node{Leave: true}
		}
	}
	if j.Roll == nil {
		return
	}
	// A paused roll marks only the nodes of its steps, so that autoscaling goes on.
	all, protected := g.rolling() && g.hold.effect != freeze, lo.Keyify(j.Guards.Protected)
	// A node has one owner's marks, so an installation that stands back keeps only those that it needs to undo its work.
	yields := g.hold.Code == reason.OtherInstallation
	// Nor does a roll that only waits for jobs need the other nodes to stay.
	keepsAll := all && !g.lingers()
	for _, m := range g.members {
		if m.node != nil && (!yields || m.inFlight() || m.extra() != nil) {
			wanted[m.node.Name] = m.wantedMarks(all, keepsAll, lo.HasKey(protected, m.ID))
		}
	}
	for _, s := range g.leavingEarly() {
		want := wanted[s.old.node.Name]
		want.Exclude = true
		wanted[s.old.node.Name] = want
	}
	// A node can join before any reading lists its instance.
	newborn := guards.Node{Wanted: marks.Wanted{Group: g.ID, Keep: g.keepAnnotation()}, Urgent: true}
	for _, extra := range j.Extras {
		if node := g.cluster.NodeOf(cluster.Machine(extra.Instance)); node != nil && g.byID[extra.Instance] == nil {
			wanted[node.Name] = newborn
		}
	}
	if g.SizesLaunches() && len(j.Extras) > 0 {
		for _, node := range g.cluster.Nodes {
			if g.pass.members[node.Name] == nil && marks.Of(node.Object).Group == g.ID && !wanted[node.Name].Leave {
				wanted[node.Name] = newborn
			}
		}
	}
}

func (m *member) wantedMarks(all, keepsAll, protected bool) guards.Node {
	g, extra := m.group, m.extra()
	want := guards.Node{Wanted: marks.Wanted{Group: g.ID, Memo: m.memo(protected)}, Urgent: m.inFlight() || extra != nil}
	if keepsAll || want.Urgent {
		want.Keep = g.keepAnnotation()
	}
	want.Avoid = all && m.outdated != "" || m.faulty || extra != nil && extra.Spare() && extra.NeededSince.IsZero() && !g.receives()
	if m.inFlight() && m.step.Phase.Cordons() {
		want.Cordon, want.Exclude = true, !m.step.staysTarget().Holds()
	} else if m.faulty && slices.ContainsFunc(g.steps, (*step).sendsBack) {
		want.Steer = corev1.TaintEffectNoSchedule // a preference would not do, since the good nodes are mostly avoided too
	}
	return want
}

// memo is what a node's marks hold against the loss of the journal. The maximum may change with each launch,
// so only the nodes that are being worked on carry it.
func (m *member) memo(protected bool) marks.Memo {
	held, extra := m.group.journal.Guards, m.extra()
	memo := marks.Memo{Protected: protected, ProtectsNew: held.New.Lasts()}
	if held.Rebalance != nil {
		memo.Rebalance = &marks.Suspension{Skew: held.Rebalance.Skew}
	}
	if extra != nil && (extra.Spare() || m.group.receives()) {
		memo.Extras = append(memo.Extras, m.ID)
	}
	if m.step != nil && m.step.source == m.group {
		memo.Extras = lo.Union(memo.Extras, lo.Compact(lo.Map(m.step.extras(), func(e *journal.Extra, _ int) cloud.InstanceID { return e.Instance })))
	}
	if held.Max != nil && (m.step != nil || extra != nil) {
		memo.Max = &marks.RaisedMax{Original: held.Max.Original, Values: held.Max.Values}
	}
	return memo
}
