// Package report says what people read of a pass: each group's status, the forecast of a plan, warnings and the history.
package report

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/blocker"
	"zoneroller/roller/fleet"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
	"zoneroller/roller/roll"
	"zoneroller/roller/room"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
)

// Facts are what the parts have made of one group.
type Facts struct {
	Turns *turn.Turns
	Group *fleet.Group
	// Roll is its state at the end of the pass, and Owes whether anything is in flight, borrowed or changed then.
	Roll roll.State
	Owes bool
	// Blocked holds the spares that cannot be returned just now.
	Blocked   map[*fleet.Member]reason.Reason
	BadOrders reason.Reason
	News      *news.News
}

// Report is all that is said of a group.
type Report struct {
	Status      status.Group
	Transitions []news.Transition
	History     []history.Entry
	// Lost are the nodes that someone else is terminating undrained, and Blocking the pods that hold a node up.
	Lost     []news.Transition
	Blocking []Blocking
}

// Blocking is a pod that holds a node up, with its workload, and its budgets if those are the cause. Their owners are told.
type Blocking struct {
	room.Blocker
	Node    string
	Owner   corev1.ObjectReference
	Budgets []*policyv1.PodDisruptionBudget
}

// reporter writes one group's report.
type reporter struct {
	Facts
	room     *room.Room
	checks   *blocker.Checks
	stock    *supply.Stock
	queue    *turn.Queue
	decision *roll.Decision
	blocking []Blocking
}

// Make changes nothing.
func Make(f Facts) Report {
	t, g := f.Turns, f.Group
	r := &reporter{Facts: f, room: t.Room, checks: t.Checks, stock: t.Room.Stocks[g], queue: t.Queue(g), decision: t.Decisions[g]}
	shown := r.status()
	return Report{Status: shown, Transitions: f.News.Told, History: r.history(), Lost: lost(g), Blocking: r.blocking}
}

// Unknown is the report on a group for which nothing can be decided.
func Unknown(g *fleet.Group) Report {
	return Report{Status: status.Group{ID: g.ID, Revision: g.Revision, State: status.Waiting, Reason: g.Unknown}}
}

// history completes the entries with what the group rolls to, and from.
func (r *reporter) history() []history.Entry {
	g, good := r.Group, sync.OnceValue(func() *fleet.Member { return roll.LastGood(r.stock) })
	return lo.Map(r.News.History, func(entry history.Entry, _ int) history.Entry {
		entry.At, entry.Group, entry.Revision, entry.Image = cmp.Or(entry.At, g.Now), g.ID, g.Revision, g.Image
		if m := cmp.Or(g.Instance(entry.Instance), good()); m != nil && entry.Workload == "" {
			entry.FromRevision, entry.FromImage = m.Revision, m.Image
		}
		return entry
	})
}

func (r *reporter) blame(node string, b room.Blocker) {
	if b.Pod == nil {
		return
	}
	blocking := Blocking{Blocker: b, Node: node, Owner: r.Group.Cluster.OwnerOf(b.Pod)}
	if b.Code == reason.TwoBudgets || b.Code == reason.BudgetSpent || b.Code == reason.BudgetNeverOpen {
		blocking.Budgets = r.Group.Cluster.BudgetsOf(b.Pod)
	}
	r.blocking = append(r.blocking, blocking)
}

func (r *reporter) finding(why reason.Reason, pod *cluster.Pod) status.Finding {
	f := status.Finding{Reason: why}
	if pod != nil {
		w := r.Group.Workloads.ID(pod)
		f.Namespace, f.Pod, f.Workload = pod.Namespace, pod.Name, cmp.Or(w.Kind, pod.Controller.Kind, "Pod")+"/"+cmp.Or(w.Name, pod.Controller.Name, pod.Name)
		if budgets := r.Group.Cluster.BudgetsOf(pod); len(budgets) > 0 && (why.Code == reason.TwoBudgets || why.Code == reason.BudgetNeverOpen) {
			f.Budget = budgets[0].Name
		}
	}
	return f
}

// lost finds the nodes that someone else is terminating with pods on them.
func lost(g *fleet.Group) (lost []news.Transition) {
	for _, instance := range g.Instances {
		if instance.State != cloud.Leaving || !g.Backfills() || !g.Selected || !g.Settings.Drain {
			continue
		}
		m := g.Instance(instance.ID)
		if pods := lo.CountBy(m.Pods(), func(pod *cluster.Pod) bool { return pod.Movable() && !pod.Terminating() }); pods > 0 && !m.Node.Cordoned() {
			lost = append(lost, m.About(news.Warning(reason.Undrained.
				Because("%s is terminating node %s with %s on it, and not at the roller's request", g.ID, m.Node.Name, reason.Count(pods, "pod")).
				Fix("see the group's activity history; use zoneroller remove to shrink a group safely"))))
		}
	}
	return lost
}

// JournalLost tells what has become of a group's stored journal, unless all is well. marked says that its nodes have marks.
func JournalLost(g *fleet.Group, entry journal.Entry, marked bool) []news.Transition {
	const remedy = "check the group's desired capacity, since a launch in flight at that moment cannot be recovered"
	var why reason.Reason
	switch {
	case entry.Trouble != nil && entry.Journal != nil:
		why = reason.JournalLost.Because("%v; it is restored from memory", entry.Trouble)
	case entry.Trouble != nil:
		why = reason.JournalLost.Because("%v; it is rebuilt from the marks on the nodes", entry.Trouble).Fix(remedy)
	case marked:
		why = reason.JournalLost.Because("%s has marked nodes but no journal; it is rebuilt from those marks", g.ID).Fix(remedy)
	default:
		return nil
	}
	return []news.Transition{news.Warning(why)}
}

// retiring reports whether the node of a terminated instance is still in the cluster.
func retiring(f *fleet.Fleet, stock *supply.Stock) bool {
	return slices.ContainsFunc(stock.Retired, func(r supply.Retired) bool { return r.Remains(f) && !f.Lasted(r.At, f.Settings.DrainTimeout) })
}
